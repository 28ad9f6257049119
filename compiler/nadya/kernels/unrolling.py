"""Writes out loops of a few iterations, so that the loop around them can be vectorised."""

from nadya.ir import nodes as ir
from nadya.kernels import costs, trees
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around

_MOST_ITERATIONS, _LARGEST = 7, 160
"""The second is in instructions."""


def remove_single_iterations(block: ir.Block, around: Around) -> ir.Block:
    return [new for statement in block for new in _unrolled(statement, most=1)]


def unroll_short_loops(plan: Plan, block: ir.Block, around: Around) -> ir.Block:
    results = [(statement, _unrolled(statement, _MOST_ITERATIONS)) for statement in block]
    for loop in [s for s, result in results if isinstance(s, Loop) and s not in result and s.hints != trees.AS_IT_IS]:
        plan.note(loop.span, "Unrolled in full.")
    return [new for _, result in results for new in result]


def _unrolled(loop: ir.Statement, most: int) -> ir.Block:
    if not isinstance(loop, Loop) or (count := loop.count.known) is None or count > most:
        return [loop]
    if loop.order and count >= max(loop.order.shortest, 1):
        return [loop]
    if count > 1:
        is_wanted = not (loop.is_parallel or loop.hints.unroll == 1 or trees.loops_in(loop.body))
        if not is_wanted or count * costs.size_of(loop.body) > _LARGEST:
            return [loop]
    copies = [trees.duplicated(loop.body, {loop.counter: loop.start + done}) for done in range(count)]
    body = [statement for copy in copies for statement in copy]
    return trees.map_blocks_upwards(body, remove_single_iterations)
