"""Chooses the order of a loop's reductions. It does not look at the CPU, so that every machine gives the same bits."""

from nadya.fastmath.cost import work_of
from nadya.fastmath.loops import LoopBody
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS
from nadya.ir.types import Float

_VECTOR_BYTES = 32
_ITERATIONS_PER_PIECE = 4096


def choose_order(body: LoopBody, order: ir.Order, forks: bool) -> tuple[ir.Order, str]:
    """Also gives what keeps the loop from having lanes, if anything does."""
    obstacle, exposed = body.obstacle(), {local for local, _ in order.totals}
    strict = [place for updates in body.reductions if (place := updates[0].statement.place).local not in exposed]
    if strict and not obstacle:
        obstacle = f"the updates of `{strict[0]}` must stay in order"
    if obstacle:
        return order._replace(grain=int(forks)), obstacle
    nodes = [node for statement in body.statements for node in walk.descendants(statement)]
    ops = [node.op for node in nodes if isinstance(node, ir.Apply) and type(node.type) is Float]
    has_calls = any(isinstance(statement, ir.Call) for statement in body.statements)
    elements = {walk.structure(node) for node in nodes if isinstance(node, ir.Place) and node.is_view}
    work = sum(map(work_of, ops)) + len(elements)
    # The less an iteration does, the more it takes to hide an addition's latency. A transcendental is all latency.
    is_one_chain = has_calls or sum(op in TRANSCENDENTALS for op in ops) == 1
    vectors = 4 if is_one_chain else 8 if work <= 2 else 4 if work <= 8 else 2
    lanes = _VECTOR_BYTES * 8 // max(32, *(local.type.bits for local in exposed if isinstance(local.type, Float)))
    # A call may take any time, so even a few iterations are worth sharing out.
    grain = 0 if not forks else 1 if has_calls else _ITERATIONS_PER_PIECE
    return order._replace(widths=(lanes * vectors, lanes), grain=grain), ""
