"""The passes over a kernel, in order."""

from functools import partial

from nadya.ir import nodes as ir
from nadya.kernels import trees
from nadya.kernels.alignment import align_vectors
from nadya.kernels.borders import split_borders
from nadya.kernels.contractions import as_contraction
from nadya.kernels.early_exit import exit_early
from nadya.kernels.fusion import fuse_loops
from nadya.kernels.guards import Refusal
from nadya.kernels.interchange import interchange
from nadya.kernels.jamming import jam_loops
from nadya.kernels.joining import join_rows
from nadya.kernels.nodes import Loop
from nadya.kernels.packing import lower_contraction
from nadya.kernels.plan import Plan
from nadya.kernels.producers import forward_producers
from nadya.kernels.reuse import reuse_buffers
from nadya.kernels.row_passes import overlap_passes
from nadya.kernels.separation import with_column_updates_apart, with_contractions_apart
from nadya.kernels.shrinking import shrink_arrays
from nadya.kernels.streaming import bypass_caches
from nadya.kernels.threading import thread_loops
from nadya.kernels.time_tiling import tile_in_time
from nadya.kernels.trees import Around
from nadya.kernels.unrolling import remove_single_iterations, unroll_short_loops
from nadya.kernels.vectorising import vectorise


def schedule(plan: Plan, block: ir.Block) -> ir.Block:
    block = trees.map_blocks_upwards(block, remove_single_iterations)
    block = trees.map_blocks_upwards(block, partial(forward_producers, plan))
    block = interchange(plan, block)
    block = trees.map_blocks_upwards(block, partial(fuse_loops, plan))
    block = shrink_arrays(plan, block)
    block = reuse_buffers(plan, block)
    block = bypass_caches(plan, block)
    block = trees.map_loops(block, partial(split_borders, plan, around_vectors=True))
    block = trees.map_loops(block, partial(_lower_contractions, plan))
    block = trees.map_loops(block, partial(with_column_updates_apart, plan))
    block = trees.map_loops(block, partial(tile_in_time, plan))
    block = trees.map_loops(block, partial(split_borders, plan))
    block = trees.map_loops(block, partial(join_rows, plan))
    block = trees.map_blocks_upwards(block, partial(unroll_short_loops, plan))
    block = shrink_arrays(plan, block)
    block = vectorise(plan, block)
    if any(loop.order and not loop.lanes for loop in trees.loops_in(block)):
        raise Refusal("its total is added up in lanes, and the rest of it cannot run in them")
    block = jam_loops(plan, block)
    block = align_vectors(plan, trees.map_loops(block, partial(overlap_passes, plan)))
    _note_vectors(plan, block)
    block = trees.map_loops(block, partial(exit_early, plan))
    return thread_loops(plan, block)


def _note_vectors(plan: Plan, block: ir.Block) -> None:
    """Last, since jamming narrows them. Of the parts that a loop of the text has become, the deepest stands for all."""
    parts = [loop for loop in trees.loops_in(block) if loop.lanes and loop.hints != trees.AS_IT_IS]
    for loop in {part.span: part for part in sorted(parts, key=lambda part: len(trees.loops_in(part.body)))}.values():
        assert loop.lanes
        inner, width = trees.loops_in(loop.body), max((*loop.lanes.widths, loop.lanes.tail))
        how = " around its inner loops" * bool(inner)
        how += ", whose rows are transposed in registers" * any(own.copies for own in inner)
        tail = "one by one" if loop.lanes.tail == 1 else "under a mask"
        plan.note(loop.span, f"Vectorised{how}, {width} iterations at a time, and the last few {tail}.")


def _lower_contractions(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    if found := as_contraction(plan, loop, around):
        return lower_contraction(plan, found, loop)
    return [trees.inside(with_contractions_apart(plan, loop, around), partial(_lower_contractions, plan), around)]
