"""Chooses the order of a loop's reductions. It does not look at the CPU, so that every machine gives the same bits."""

from collections.abc import Iterator

from nadya.fastmath.cost import work_of
from nadya.fastmath.derivations import Reduced
from nadya.fastmath.loops import LoopBody, is_reorderable
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.ir.types import Float

_VECTOR_BYTES = 32
_FEWEST_WORTH_LANES = 8
_ITERATIONS_PER_PIECE = 4096
_ITERATIONS_PER_PIECE_UNASKED = 1 << 15


def choose_order(body: LoopBody, order: ir.Order, forks: bool, is_outermost: bool) -> ir.Order:
    if _obstacle(body, order):
        return order._replace(grain=int(forks))
    nodes = list(body.nodes())
    ops = [node.op for node in nodes if isinstance(node, ir.Apply) and type(node.type) is Float]
    has_calls = any(isinstance(statement, ir.Call) for statement in body.statements)
    elements = {walk.structure(node) for node in nodes if isinstance(node, ir.Place) and node.is_view}
    work = sum(map(work_of, ops)) + len(elements)
    # The less an iteration does, the more it takes to hide an addition's latency. A transcendental is all latency.
    is_one_chain = has_calls or sum(op in TRANSCENDENTALS for op in ops) == 1
    vectors = 4 if is_one_chain else 8 if work <= 5 and len(order.totals) == 1 else 4 if work <= 8 else 2
    lanes = (
        _VECTOR_BYTES * 8 // max(32, *(local.type.bits for local, _ in order.totals if isinstance(local.type, Float)))
    )
    shortest = 0 if any(op in TRANSCENDENTALS for op in ops) else _FEWEST_WORTH_LANES
    # A call may take any time, so even a few iterations are worth sharing out.
    grain = 0 if not forks else 1 if has_calls else _ITERATIONS_PER_PIECE
    if not body.is_parallel and _may_be_long(body.loop, is_outermost):
        grain = _ITERATIONS_PER_PIECE_UNASKED
    return order._replace(widths=(lanes * vectors, 2 * lanes), shortest=shortest, grain=grain)


def _may_be_long(loop: ir.For | ir.Loop, is_outermost: bool) -> bool:
    """A loop without a name is that of a `sum`, along a whole axis."""
    match loop:
        case ir.For(start=ir.Const(value=int(start)), step=ir.Const(value=1)):
            return start >= 0 and (is_outermost or not loop.variable.name)
    return False


def explain_order(body: LoopBody, order: ir.Order | None) -> Iterator[Reduced]:
    """For each reduction in a scope, unless a loop inside this one has more to say of it."""
    for updates in body.reductions:
        first, scope = updates[0].statement, updates[0].operations[0].scope
        if not scope or (first in body.in_inner_loops and not (order and order.grain)):
            continue
        obstacle = _obstacle(body, order) if all(map(is_reorderable, updates)) else "the scope does not list it"
        yield Reduced(first.span, scope, str(first.place), updates[0].op, order, obstacle)
    for addition, place in body.other_recurrences() if body.is_innermost else ():
        why = (
            "iterations may meet in one element"
            if place.is_view
            else f"it is not only used as `{place} <- {place} + …`"
        )
        assert addition.scope
        yield Reduced(addition.span, addition.scope, str(place), Op.ADD, None, why)


def _obstacle(body: LoopBody, order: ir.Order | None) -> str:
    exposed = {local for local, _ in order.totals} if order else set()
    for updates in [updates for updates in body.reductions if updates[0].statement.place.local not in exposed][:1]:
        why = all(map(is_reorderable, updates)) and body.why_not_held(updates)
        return body.obstacle() or why or f"the updates of `{updates[0].statement.place}` must stay in order"
    return body.obstacle()
