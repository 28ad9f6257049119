"""Helps the memory system along: aligned vectors, and stores that bypass the caches."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.nodes import Counter, Loop, Put
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Access, Around
from nadya.regions.symbolic import ZERO

_SHARED_CACHE_BYTES = 32 << 20
"""About what one core can use. A CPU reports that of its whole socket."""
SHORTEST_ALIGNED = 1536
"""In iterations. A shorter loop would spend more on its masked ends than it saves."""
_LARGEST_ALIGNED_BODY = 24
"""In instructions. A longer one waits for arithmetic, and not for memory."""


def bypass_caches(plan: Plan, block: ir.Block) -> ir.Block:
    """Marks each store that fills a result once. It runs before tiling, while a nest's size is plain to see."""
    if plan.is_short or not plan.target.has("sse2"):
        return block
    reads, _, temporaries = trees.effects_of(block)

    def mark(loop: Loop, _: Around) -> ir.Block:
        accesses = trees.accesses_in([loop])
        once = [access for access in accesses if _touches_each_once(access) and access.array not in temporaries]
        traffic = sum(
            (trees.total_count(a.around) * (a.array.element.bits // 8) for a in {a.array: a for a in once}.values()),
            ZERO,
        )
        stores = [access.array for access in accesses if access.writes]
        filled = [a.array for a in once if a.writes and a.array not in reads and stores.count(a.array) == 1]
        excess = traffic - _SHARED_CACHE_BYTES
        if (excess.known or 0) < 0:
            return [loop]
        return trees.transformed(
            [loop], lambda n: walk.changed(n, excess=excess) if type(n) is Put and n.array in filled else n
        )

    return trees.map_loops(block, mark)


def _touches_each_once(access: Access) -> bool:
    bounds = [symbol for loop in access.around for symbol in loop.count.symbols()]
    is_counted = all(indices.mentions(access.indices, [loop.counter]) for loop in access.around)
    return is_counted and not any(isinstance(symbol, Counter) for symbol in bounds)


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
