"""The edits that might put a diagnostic right, beyond those that the checker itself suggests."""

from collections.abc import Iterator

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Edit, Fix, Span, enclosing
from nadya.ide.assist.modules import modules_offering
from nadya.ide.names.index import index_of
from nadya.ide.names.resolution import path_to, symbol_at
from nadya.ide.names.symbols import Cursor, Role
from nadya.query.engine import Database
from nadya.semantics.sources import file_imports, file_items, item_text, parsed
from nadya.syntax import tree

_LONGEST_CHAIN = 8


def candidate_fixes(workspace: Workspace, diagnostic: Diagnostic) -> Iterator[Fix]:
    database, (code, span, *_) = workspace.database, diagnostic
    if code is Code.UNKNOWN_NAME:
        yield from _imports(workspace, span)
    yield from diagnostic.fixes
    if code is Code.TYPE_MISMATCH and diagnostic.hint.endswith("`&mut`"):
        for fix in diagnostic.fixes:
            yield from (
                Fix(f"{fix.title}, and {_lower(more.title)}", fix.edits + more.edits)
                for more in _writable(database, span)
            )
        yield from _writable(database, span)
    elif code in (Code.IMMUTABLE_ASSIGN, Code.MISSING_MUT):
        yield from _writable(database, span)
    elif code is Code.NOT_COPYABLE:
        yield from (enclosing("Move it", span, "move(", ")"), enclosing("Borrow it", span, "&"))
    elif code in (Code.USE_AFTER_MOVE, Code.MOVE_OUT_OF_BORROW, Code.BORROW_CONFLICT):
        yield from _without_moves(
            database, [note.span for note in diagnostic.related] if code is Code.USE_AFTER_MOVE else [span]
        )
    for loan in [note.span for note in diagnostic.related[:1] if code is Code.BORROW_CONFLICT]:
        if isinstance(node := _node_of(database, loan), tree.Borrow) and not node.mutable:
            yield Fix("Copy, and do not borrow", (Edit(loan._replace(end=node.operand.start), ""),))


def _lower(title: str) -> str:
    return title[0].lower() + title[1:]


def _nodes_at(database: Database, span: Span) -> list[tree.Node]:
    return tree.nodes_at(parsed(database, span.item).statements, span.start)


def _node_of(database: Database, span: Span) -> tree.Node | None:
    return next((node for node in reversed(_nodes_at(database, span)) if (node.start, node.end) == span[1:]), None)


def _insertion(span: Span, offset: int, text: str) -> Edit:
    return Edit(Span(span.item, offset, offset), text)


def _without_moves(database: Database, spans: list[Span]) -> Iterator[Fix]:
    copies, borrows = list[Edit](), list[Edit]()
    for span in dict.fromkeys(spans):
        match _node_of(database, span):
            case (
                tree.Call(callee=tree.Name(text="move") as name, arguments=[moved])
                | tree.Apply(callee=tree.Name(text="move") as name, argument=moved)
            ):
                copies.append(Edit(span._replace(end=name.end), "copy"))
                borrows.append(Edit(span, "&" + item_text(database, span.item)[moved.start : moved.end]))
    if copies:
        yield from (Fix("Copy, and do not move", tuple(copies)), Fix("Borrow, and do not move", tuple(borrows)))


def _writable(database: Database, span: Span, depth: int = 0) -> Iterator[Fix]:
    """The ways to let a place be stored to, or to make a borrow exclusive, back along what it is borrowed from."""
    node = _node_of(database, span)
    if depth > _LONGEST_CHAIN or node is None:
        return
    if isinstance(node, tree.Borrow):
        own = () if node.mutable else (_insertion(span, node.start + 1, "mut "),)
        yield from [Fix("Borrow with `&mut`", own)] * bool(own)
        for more in _writable(database, Span(span.item, node.operand.start, node.operand.end), depth + 1):
            yield Fix(f"Borrow with `&mut`, and {_lower(more.title)}", own + more.edits) if own else more
        return
    found = symbol_at(database, Cursor(span.item, _root_of(node).start))
    if found and (definition := found[1].span):
        yield from _of_definition(database, found[0].text, definition, depth)


def _root_of(node: tree.Node) -> tree.Node:
    while isinstance(node := tree.ungrouped(node), tree.Index | tree.Member):
        node = node.base
    return node


def _of_definition(database: Database, name: str, span: Span, depth: int) -> Iterator[Fix]:
    nodes = _nodes_at(database, span)
    match next((node for node in reversed(nodes) if isinstance(node, tree.Let | tree.Parameter | tree.For)), None):
        case tree.Let() as let:
            for binder, value in zip(let.binders, let.values):
                if binder.start == span.start and isinstance(value := tree.ungrouped(value), tree.Borrow):
                    yield from _writable(database, Span(span.item, value.start, value.end), depth + 1)
                    return
            if not let.mutable:
                yield Fix(f"Add `mut` to `{name}`", (_insertion(span, let.binders[0].start, "mut "),))
        case tree.Parameter(type=tree.Borrow(mutable=None) as type_):
            yield Fix(f"Take `{name}` as `&mut`", (_insertion(span, type_.start + 1, "mut "),))
        case tree.Parameter(mutable=None, type=None) as receiver:
            yield Fix(f"Take `{name}` as `&mut`", (Edit(span._replace(start=receiver.start), f"&mut {name}"),))
        case tree.Parameter(mutable=None, type=tree.Node() as type_) as parameter:
            yield Fix(f"Add `mut` to `{name}`", (_insertion(span, parameter.start, "mut "),))
            yield Fix(f"Take `{name}` as `&mut`", (_insertion(span, type_.start, "&mut "),))


def _imports(workspace: Workspace, span: Span) -> Iterator[Fix]:
    database, index = workspace.database, index_of(workspace.database, span.item)
    root = index.at(span.start)
    if root is None or root.role is Role.MEMBER:
        return
    last = root
    for name in index.occurrences:
        last = name if name.base is last and name.role is Role.MEMBER else last
    segments = path_to(last)[1]
    for length in range(min(len(segments), _LONGEST_CHAIN), 0, -1):
        yield _import(database, span.item.path, segments[:length])
    for module, is_named_so in modules_offering(workspace, span.item.path, root.text):
        if is_named_so and len(module) > 1:
            yield _import(database, span.item.path, module, f" as {root.text}")
        elif not is_named_so:
            fix, path = _import(database, span.item.path, module), "::".join(module)
            yield Fix(f"Import `{root.text}` from `{path}`", (*fix.edits, _insertion(span, root.start, f"{path}::")))


def _import(database: Database, path: str, segments: tuple[str, ...], alias: str = "") -> Fix:
    """It goes after the last import, or else above the first statement and its comment."""
    written = "::".join(segments) + alias
    for item, _, end in [found.span for found in file_imports(database, path)[-1:]]:
        text = item_text(database, item)
        line_end = text.find("\n", end) % (len(text) + 1)
        return Fix(f"Import `{written}`", (Edit(Span(item, line_end, line_end), f"\nmodule {written}"),))
    item = next(item for item in file_items(database, path) if parsed(database, item).statements)
    text = item_text(database, item)
    start = text.rfind("\n", 0, parsed(database, item).statements[0].start) + 1
    while start and text[(above := text.rfind("\n", 0, start - 1) + 1) : start].lstrip().startswith("///"):
        start = above
    return Fix(f"Import `{written}`", (Edit(Span(item, start, start), f"module {written}\n\n"),))
