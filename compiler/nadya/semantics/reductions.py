"""Finds `s <- s + e` in a parallel loop. The race check then decides whether the loop only updates `s` that way."""

from contextlib import ExitStack

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import ACCUMULATING, Op
from nadya.ir.types import UNKNOWN, Scalar, element_of
from nadya.semantics.context import Context
from nadya.semantics.fast_math import inside
from nadya.semantics.mutability import require_writable
from nadya.semantics.names import is_unshadowed
from nadya.semantics.operators import agree, check_operands
from nadya.semantics.places import check_place
from nadya.semantics.values import coerce
from nadya.syntax import tree


def check_reduction(context: Context, node: tree.Assign, place: ir.Place) -> bool:
    """Whether the store has this form, and so has been checked."""
    is_outer = context.in_scope.get(place.local, -1) < (context.parallel_loop or 0)
    scopes, value = _within_scopes(node.value)
    operator = _operator(context, value)
    if not (is_outer and operator and isinstance(place.type, Scalar)) or place.is_view:
        return False
    if operands := _operands(context, value, operator, node.target):
        with ExitStack() as entered:
            for scope in scopes:
                entered.enter_context(inside(context, scope))
            _accumulate(context, node, place, Op(operator), operands)
    return bool(operands)


def _within_scopes(node: tree.Node) -> tuple[list[tree.FastMath], tree.Node]:
    scopes = []
    while type(node := tree.ungrouped(node)) is tree.FastMath:
        scopes.append(node)
        node = (
            node.body.statements[0] if type(node.body) is tree.Block and len(node.body.statements) == 1 else node.body
        )
    return scopes, node


def _accumulate(context: Context, node: tree.Assign, place: ir.Place, op: Op, operands: list[tree.Node]) -> None:
    span = context.span(node)
    check_place(context, operands[0])
    first = len(context.block)
    values = check_operands(context, operands[1:], place.type)
    updates = [inner for inner in walk.statements(context.block[first:]) if isinstance(inner, ir.Accumulate)]
    if any(update.place.local is place.local and update.place.path == place.path for update in updates):
        context.bind(build.read(place, context.span(operands[0])))  # So the order of the two updates matters.
    agreed = agree(context, op, [build.read(place, span), *values], context.span(node.value))
    if agreed and require_writable(context, place, context.span(node.target), "store to"):
        for value in agreed[1:]:
            value = coerce(context, value, element_of(value.type))
            if value.type is not UNKNOWN:
                context.emit(ir.Accumulate(span, place, op, value, context.scope_for(value)))
    if not agreed:
        context.bind(context.invalid(span))


def _operator(context: Context, node: tree.Node) -> str | None:
    match tree.ungrouped(node):
        case tree.Binary(operator=token) if token.kind in ACCUMULATING:
            return token.kind
        case tree.Call(callee=tree.Name(text=name), arguments=[_, _]) if name in ACCUMULATING:
            return name if is_unshadowed(context, name) else None
    return None


def _operands(context: Context, node: tree.Node, operator: str, target: tree.Node) -> list[tree.Node]:
    """The target and then what is applied to it, in order: all three of `s + a + b`, but `a + b + s` has two."""
    node = tree.ungrouped(node)
    if _is_same(node, target):
        return [node]
    if _operator(context, node) != operator:
        return []
    assert isinstance(node, tree.Binary | tree.Call)
    left, right = (node.left, node.right) if isinstance(node, tree.Binary) else node.arguments
    if operands := _operands(context, left, operator, target):
        return [*operands, right]
    return [right, left] if _is_same(right, target) else []


def _is_same(first: tree.Node, second: tree.Node) -> bool:
    first, second = tree.ungrouped(first), tree.ungrouped(second)
    if isinstance(first, tree.Name | tree.Number) and isinstance(second, tree.Name | tree.Number):
        return first.text == second.text
    parts = list(tree.children(first)), list(tree.children(second))
    is_path = type(first) is type(second) and isinstance(first, tree.Member | tree.Index)
    return is_path and len(parts[0]) == len(parts[1]) and all(map(_is_same, *parts))
