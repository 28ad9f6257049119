"""Vectorises a loop that acts only when it finds a new extreme, such as a search for where the largest element is.

    for i: if (x[i] > top) { top <- x[i]; at <- i }    =>    for each block: if (any x[i] > top) the block as written

If no condition holds for the scalars that a block starts with, then none of its iterations changes anything.
"""

from functools import partial, reduce

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import as_extreme
from nadya.kernels.nodes import Get, Lanes, Loop, Set
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import ZERO, Value, constant

_VECTORS, _SHORTEST_LONG = 2, 512


def with_blocks_skipped(plan: Plan, loop: Loop) -> ir.Block | None:
    lets = [statement for statement in loop.body if isinstance(statement, Set) and statement.declares]
    branches = [s for s in loop.body[len(lets) :] if isinstance(s, ir.If) and _finds_extreme(s)]
    if loop.order or trees.loops_in(loop.body) or not branches or len(lets) + len(branches) != len(loop.body):
        return None
    span, found = loop.span, build.temporary(BOOL, loop.span, mutable=True)
    holds = reduce(partial(build.binary, Op.OR), [trees.get(found), *(branch.condition for branch in branches)])
    test = [*lets, Set(span, found, holds)]
    size = _VECTORS * costs.lanes_for(test, plan.target)
    walks = [costs.walk_of(access.array, access.indices, loop.counter) for access in trees.accesses_in(test)]
    if costs.Walk.FAR in walks or (loop.count.known or 2 * size) < 2 * size:
        return None
    blocks = indices.divided(indices.larger(loop.count, 0), size)

    def block(number: Value) -> ir.Block:
        part = walk.changed(loop, start=loop.start + number * size, stop=loop.start + (number + 1) * size)
        tested = walk.changed(part, body=test, lanes=Lanes((size,), 1), is_whole=True, hints=trees.AS_IT_IS)
        as_written = trees.duplicated([walk.changed(part, hints=trees.COLD)])
        start = Set(span, found, ir.Const(BOOL, span, False), declares=True)
        return [start, *trees.duplicated([tested]), ir.If(span, trees.get(found), as_written, [])]

    plan.note(span, f"Vectorised as a search: {size} iterations are skipped at a time unless one finds a new extreme.")
    rest = walk.changed(loop, start=loop.start + blocks * size, hints=trees.COLD)
    return [trees.counting(span, ZERO, blocks, block, hints=trees.SERIAL), rest]


def has_long_search(plan: Plan, loop: Loop) -> ir.Expr | None:
    """The test for that, if it holds a search. Most blocks of a short one find something, so there rows do better."""
    for inner in loop.body:
        if isinstance(inner, Loop) and not as_extreme(inner) and with_blocks_skipped(plan.trying()[0], inner):
            return trees.compared(Op.GE, inner.count, constant(_SHORTEST_LONG), loop.span)
    return None


def _finds_extreme(branch: ir.If) -> bool:
    """Its condition then seldom holds."""
    compared = [
        operand
        for test in walk.descendants(branch.condition)
        if isinstance(test, ir.Apply) and test.op in (Op.LT, Op.GT, Op.LE, Op.GE)
        for operand in test.operands
    ]
    assigned = trees.assigned_in(branch.then)
    return not branch.otherwise and any(isinstance(side, Get) and side.local in assigned for side in compared)
