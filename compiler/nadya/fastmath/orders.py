"""Chooses the order of a loop's reductions. It does not look at the CPU, so that every machine gives the same bits."""

from nadya.fastmath.cost import work_of
from nadya.fastmath.loops import LoopBody
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Float

_VECTOR_BYTES = 32
# Two pipes with a latency of four are busy with eight operations that do not wait for one another.
_OPERATIONS_IN_FLIGHT = 8
_FEWEST_VECTORS = 2
_ITERATIONS_PER_PIECE = 4096
_WORK_OF_A_CALL = 8


def choose_order(body: LoopBody, order: ir.Order, forks: bool) -> tuple[ir.Order, str]:
    """Also gives what keeps the loop from having lanes, if anything does."""
    obstacle, exposed = body.obstacle(), {local for local, _ in order.totals}
    strict = [place for updates in body.reductions if (place := updates[0].statement.place).local not in exposed]
    if strict and not obstacle:
        obstacle = f"the updates of `{strict[0]}` must stay in order"
    if obstacle:
        return order._replace(grain=int(forks)), obstacle
    nodes = [node for statement in body.statements for node in walk.descendants(statement)]
    work = sum(work_of(node.op) for node in nodes if isinstance(node, ir.Apply) and type(node.type) is Float)
    has_calls = any(isinstance(statement, ir.Call) for statement in body.statements)
    lanes = _VECTOR_BYTES * 8 // max(32, *(local.type.bits for local in exposed if isinstance(local.type, Float)))
    vectors = _OPERATIONS_IN_FLIGHT
    while vectors > _FEWEST_VECTORS and vectors * (work + _WORK_OF_A_CALL * has_calls) > 2 * _OPERATIONS_IN_FLIGHT:
        vectors //= 2
    # A call may take any time, so even a few iterations are worth sharing out.
    grain = 0 if not forks else 1 if has_calls else _ITERATIONS_PER_PIECE
    return order._replace(widths=(lanes * vectors, lanes), grain=grain), ""
