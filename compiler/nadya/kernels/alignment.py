"""Shifts the vectors of a long, light loop, so that those of one access do not straddle cache lines."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around

SHORTEST_ALIGNED = 1536
"""In iterations. A shorter loop would spend more on its masked ends than it saves."""
_LARGEST_ALIGNED_BODY = 24
"""In instructions. A longer one waits for arithmetic, and not for memory."""


def align_vectors(plan: Plan, block: ir.Block) -> ir.Block:
    """Not those of several passes over a row, which is in the nearest cache for all but the first."""

    def rewrite(loop: Loop, around: Around) -> ir.Block:
        if not loop.lanes:
            has_passes = not loop.copies and len([s for s in trees.loops_in(loop.body) if s.lanes]) > 1
            is_left = loop.hints == trees.AS_IT_IS or (has_passes and loop.hints == ir.LoopHints())
            return [loop if is_left else trees.inside(loop, rewrite, around)]
        if not (loop.lanes.widths and _is_worth_aligning(plan, loop)):
            return [loop]
        rows = [a for a in trees.accesses_in(loop.body) if a.array.place and costs.goes_forwards(a, loop)]
        if not rows:
            return [loop]
        array, at, _, inner = max(rows, key=lambda access: (len(access.indices), access.writes))
        for own in reversed(inner):
            at = tuple(indices.replaced(index, {own.counter: own.start}) for index in at)
        return [walk.changed(loop, lanes=loop.lanes._replace(aligned=(array, at)))]

    return block if plan.is_short else trees.map_loops(block, rewrite)


def _is_worth_aligning(plan: Plan, loop: Loop) -> bool:
    accesses = trees.accesses_in([loop])
    has_masks = all(plan.target.can_mask(access.array.element.bits) for access in accesses)
    is_light = costs.size_of(loop.body) <= _LARGEST_ALIGNED_BODY and not costs.is_heavy(loop.body)
    is_straight = not any(costs.walk_of(*access[:2], loop.counter) is Walk.FAR for access in accesses)
    is_straight &= not any(access.indices and costs.as_repeated(access.indices, loop.counter) for access in accesses)
    return has_masks and is_light and is_straight and (loop.count.known or SHORTEST_ALIGNED) >= SHORTEST_ALIGNED
