"""Lets the stores of a large result bypass the caches, which its loop would flush anyway."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices, trees
from nadya.kernels.nodes import Loop, Put, varies
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Access, Around
from nadya.regions.symbolic import ZERO

_SHARED_CACHE_BYTES = 32 << 20
"""About what one core can use. A CPU reports that of its whole socket."""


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
    is_counted = all(indices.mentions(access.indices, [loop.counter]) for loop in access.around)
    return is_counted and not any(varies(loop.count) for loop in access.around)
