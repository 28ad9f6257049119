"""Splits a loop around the one iteration that overwrites an element which all of them read.

    for j: a[j] <- a[j] - a[k]    =>    for the j below k: …; for j = k: …; for the j above k: …

The iterations on either side are then independent. Shortest paths and elimination have such loops.
"""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices, trees
from nadya.kernels.dependence import is_independent
from nadya.kernels.indices import larger, smaller
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import variable


def split_at_pivot(plan: Plan, loop: Loop, around: Around) -> ir.Block | None:
    accesses, counter = trees.accesses_in(loop.body), variable(loop.counter)
    written = {access.array for access in accesses if access.writes and access.indices[-1:] == (counter,)}
    fixed = [a for a in accesses if a.array in written and not indices.mentions(a.indices, [loop.counter])]
    if len(pivots := {access.indices[-1] for access in fixed}) != 1 or loop.order or trees.carried_scalars(loop):
        return None
    pivot = pivots.pop()
    # One that is read under a condition may be any `idx`, so it is cut to the loop before anything is added to it.
    first = smaller(larger(pivot, loop.start), loop.stop)
    end = larger(smaller(pivot, loop.stop) + 1, loop.start)
    below, above = walk.changed(loop, stop=first), walk.changed(loop, start=end)
    if not (is_independent(plan, below, around) and is_independent(plan, above, around)):
        return None
    plan.note(loop.span, "Split around the iteration that overwrites an element which the others read.")
    parts = below, walk.changed(loop, start=first, stop=smaller(end, loop.stop), hints=trees.SERIAL), above
    return [new for part in parts for new in trees.duplicated([part])]
