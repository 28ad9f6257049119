"""The edits that might put a diagnostic right: those that the checker suggests, and those that need the text."""

import re
from collections.abc import Iterator
from itertools import pairwise

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Edit, Fix, Span, enclosing
from nadya.ide.assist.import_fixes import new_imports, respelt_imports
from nadya.ide.assist.mutability_fixes import borrowed_exclusively, node_of, nodes_around, writable
from nadya.semantics.sources import item_text
from nadya.syntax import tree

_FOREIGN_STORE = re.compile(r"(?P<target>[\w.]+(?:\[.*?\])?)\s*(?P<operator>[-+*/]?)=(?!=)\s*(?P<value>.+)")
_ASSERTION = re.compile(r"`(assert\([^`]*\))` before this")


def candidate_fixes(workspace: Workspace, diagnostic: Diagnostic) -> Iterator[Fix]:
    code, span, notes = diagnostic.code, diagnostic.span, [note.span for note in diagnostic.related]
    if code is Code.UNKNOWN_NAME:
        yield from new_imports(workspace, span)
    yield from (_for_application(workspace, span, fix) for fix in diagnostic.fixes)
    match code:
        case Code.IMPORT_ERROR:
            yield from respelt_imports(workspace, span)
        case Code.SYNTAX:
            yield from _store(workspace, span)
        case Code.TYPE_MISMATCH if diagnostic.hint.endswith("`&mut`"):
            fixes = (borrowed_exclusively if diagnostic.fixes else writable)(workspace, span)
            yield from (_for_application(workspace, span, fix) for fix in fixes)
        case Code.IMMUTABLE_ASSIGN | Code.MISSING_MUT:
            yield from writable(workspace, span)
        case Code.NOT_COPYABLE:
            yield from (enclosing("Move it", span, "move(", ")"), enclosing("Borrow it", span, "&"))
        case Code.USE_AFTER_MOVE:
            yield from _without_moves(workspace, notes)
        case Code.MOVE_OUT_OF_BORROW:
            yield from _without_moves(workspace, [span])
        case Code.DATA_RACE if diagnostic.hint.startswith("allow that with `opt:`"):
            for node in [node for node in nodes_around(workspace, span) if isinstance(node, tree.Assign)][-1:]:
                value = span._replace(start=node.value.start, end=node.value.end)
                yield enclosing("Allow any order with `opt:`", value, "opt:(", ")")._replace(is_risky=True)
        case Code.BORROW_CONFLICT:
            yield from _without_moves(workspace, [span])
            yield from _without_borrow(workspace, notes[0])
            yield from _assertion(workspace, span, diagnostic.hint)


def _for_application(workspace: Workspace, span: Span, fix: Fix) -> Fix:
    """In `f &t` the `&` would be an operator."""
    applications = [node for node in nodes_around(workspace, span) if isinstance(node, tree.Apply)]
    is_borrow = fix.edits[0].text in ("&", "&mut ")
    if not (is_borrow and any(node.argument.start == span.start for node in applications)):
        return fix
    opening, closing = enclosing("", span, "(", ")").edits
    return fix._replace(edits=(opening, *fix.edits, closing))


def _without_moves(workspace: Workspace, spans: list[Span]) -> Iterator[Fix]:
    copies, borrows = list[Edit](), list[Edit]()
    for span in dict.fromkeys(spans):
        match node_of(workspace, span):
            case (
                tree.Call(callee=tree.Name(text="move") as name, arguments=[moved])
                | tree.Apply(callee=tree.Name(text="move") as name, argument=moved)
            ):
                copies.append(Edit(span._replace(end=name.end), "copy"))
                borrows.append(Edit(span, "&" + item_text(workspace.database, span.item)[moved.start : moved.end]))
    if copies:
        yield from (Fix("Copy, and do not move", tuple(copies)), Fix("Borrow, and do not move", tuple(borrows)))


def _without_borrow(workspace: Workspace, loan: Span) -> Iterator[Fix]:
    """Not in a `let mut`, where a store through the borrow would then be lost."""
    is_alias = any(isinstance(node, tree.Let) and node.mutable for node in nodes_around(workspace, loan))
    if isinstance(node := node_of(workspace, loan), tree.Borrow) and not (node.mutable or is_alias):
        yield Fix("Copy, and do not borrow", (Edit(loan._replace(end=node.operand.start), ""),), is_risky=True)


def _assertion(workspace: Workspace, span: Span, hint: str) -> Iterator[Fix]:
    text, nodes = item_text(workspace.database, span.item), nodes_around(workspace, span)
    statement = [nodes[0], *(inner for outer, inner in pairwise(nodes) if isinstance(outer, tree.Block))][-1]
    indent = text[text.rfind("\n", 0, statement.start) + 1 : statement.start]
    if (advice := _ASSERTION.search(hint)) and not indent.strip():
        start = Span(span.item, statement.start, statement.start)
        yield Fix(f"Add `{advice[1]}`", (Edit(start, f"{advice[1]}\n{indent}"),), is_risky=True)


def _store(workspace: Workspace, span: Span) -> Iterator[Fix]:
    """For `x = 1` and `x += 1`."""
    for node in nodes_around(workspace, span)[-1:]:
        written = _FOREIGN_STORE.fullmatch(item_text(workspace.database, span.item), node.start, node.end)
        if written and isinstance(node, tree.Broken):
            target, operator, value = written.groups()
            operand = value if re.fullmatch(r"[\w.]+(\[[^\]]*\])?", value) else f"({value})"
            store = f"{target} <- " + (f"{target} {operator} {operand}" if operator else value)
            yield Fix("Store with `<-`", (Edit(Span(span.item, node.start, node.end), store),), is_risky="(" in target)
