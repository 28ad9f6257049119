"""The ways to let a place be stored to, back along all that it is borrowed from."""

from collections.abc import Iterator
from itertools import islice

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Edit, Fix, Span, enclosing
from nadya.ide.names.references import references_to
from nadya.ide.names.resolution import Resolver, symbol_at
from nadya.ide.names.symbols import CALLED, Cursor
from nadya.ir.types import SCALARS, Reference
from nadya.semantics.sources import nodes_at
from nadya.semantics.templates import SELF
from nadya.syntax import tree

_LONGEST_CHAIN = 4


def nodes_around(workspace: Workspace, span: Span) -> list[tree.Node]:
    return nodes_at(workspace.database, span.item, span.start)


def node_of(workspace: Workspace, span: Span) -> tree.Node | None:
    return next((node for node in reversed(nodes_around(workspace, span)) if (node.start, node.end) == span[1:]), None)


def writable(workspace: Workspace, span: Span, depth: int = 0) -> Iterator[Fix]:
    """For a place, or for a borrow that should be exclusive."""
    node = node_of(workspace, span)
    if depth > _LONGEST_CHAIN or node is None:
        return
    if isinstance(node, tree.Borrow):
        further = writable(workspace, _span(span, node.operand), depth + 1)
        yield from (
            further
            if node.mutable
            else _alone_and_with(_insertion("Borrow with `&mut`", span, node.start + 1), further)
        )
    elif (found := symbol_at(workspace.database, Cursor(span.item, _root_of(node).start))) and found[1].span:
        yield from _of_definition(workspace, found[0].text, found[1].span, depth + 1)


def borrowed_exclusively(workspace: Workspace, span: Span, depth: int = 0) -> Iterator[Fix]:
    """For a place where an exclusive borrow is needed."""
    return _alone_and_with(enclosing("Borrow with `&mut`", span, "&mut "), writable(workspace, span, depth))


def _alone_and_with(fix: Fix, further: Iterator[Fix]) -> Iterator[Fix]:
    yield fix
    for more in further:
        yield Fix(f"{fix.title}, and {more.title[0].lower()}{more.title[1:]}", fix.edits + more.edits, more.is_risky)


def _span(near: Span, node: tree.Node) -> Span:
    return Span(near.item, node.start, node.end)


def _insertion(title: str, near: Span, offset: int, text: str = "mut ") -> Fix:
    return Fix(title, (Edit(Span(near.item, offset, offset), text),))


def _root_of(node: tree.Node) -> tree.Node:
    while isinstance(node := tree.ungrouped(node), tree.Index | tree.Member):
        node = node.base
    return node


def _of_definition(workspace: Workspace, name: str, span: Span, depth: int) -> Iterator[Fix]:
    nodes, taking = nodes_around(workspace, span), f"Take `{name}` as `&mut`"
    match next((node for node in reversed(nodes) if isinstance(node, tree.Let | tree.Parameter | tree.For)), None):
        case tree.Let() as let:
            yield from _of_let(workspace, name, span, let, depth)
        case tree.Parameter(mutable=None, type=None) as receiver:
            yield Fix(taking, (Edit(span._replace(start=receiver.start), f"&mut {name}"),))
        case tree.Parameter(type=tree.Borrow(mutable=None) as type_):
            yield from _with_callers(workspace, _insertion(taking, span, type_.start + 1), span, depth)
        case tree.Parameter(mutable=None, type=tree.Node() as type_) as parameter:
            is_scalar = tree.path_text(type_) in SCALARS
            own = _insertion(
                f"Add `mut` to `{name}`" + ", which changes only a copy" * (not is_scalar), span, parameter.start
            )
            yield from [own] * is_scalar
            yield from _with_callers(workspace, _insertion(taking, span, type_.start, "&mut "), span, depth)
            yield from [own._replace(is_risky=True)] * (not is_scalar)


def _of_let(workspace: Workspace, name: str, span: Span, let: tree.Let, depth: int) -> Iterator[Fix]:
    value = next((tree.ungrouped(v) for binder, v in zip(let.binders, let.values) if binder.start == span.start), None)
    if isinstance(value, tree.Borrow):
        yield from writable(workspace, _span(span, value), depth)
    elif not let.mutable:
        yield _insertion(f"Add `mut` to `{name}`", span, let.binders[0].start)
        if isinstance(value, tree.Index) and any(isinstance(node, tree.Range) for node in tree.descendants(value)):
            yield from borrowed_exclusively(workspace, _span(span, value), depth)  # A subview may have been meant.


def _with_callers(workspace: Workspace, fix: Fix, parameter: Span, depth: int) -> Iterator[Fix]:
    """The calls in the same file change too: first only their arguments, and then also what those come from."""
    function = next(node for node in reversed(nodes_around(workspace, parameter)) if isinstance(node, tree.Function))
    explicit = [written.name.start for written in function.parameters if written.name.text != SELF]
    from_end = explicit.index(parameter.start) - len(explicit) if parameter.start in explicit else 0
    found = symbol_at(workspace.database, Cursor(parameter.item, function.name.start))
    choices = []
    for call in references_to(workspace, found[1], [parameter.item.path]) if found and from_end else ():
        around = [node for node in nodes_around(workspace, call.span) if isinstance(node, tree.Call)]
        if call.name.marks & CALLED and around and len(around[-1].arguments) >= -from_end:
            choices.append(
                list(_passed_exclusively(workspace, _span(call.span, around[-1].arguments[from_end]), depth))
            )
    for choice in range(2):
        chosen = [fixes[min(choice, len(fixes) - 1)] for fixes in choices if fixes]
        yield fix._replace(edits=tuple(dict.fromkeys([*fix.edits, *(edit for own in chosen for edit in own.edits)])))


def _passed_exclusively(workspace: Workspace, span: Span, depth: int) -> Iterator[Fix]:
    resolver, node = Resolver(workspace.database, span.item), node_of(workspace, span)
    name = resolver.index.at(span.start) if isinstance(node, tree.Name) else None
    is_borrow = isinstance(node, tree.Borrow) or isinstance(name and resolver.declared_type(name), Reference)
    return islice((writable if is_borrow else borrowed_exclusively)(workspace, span, depth), 2)
