"""Gives a contraction a second version, for when its rows, or all in its batch, are too small for packing to pay."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.jamming import can_go_in_step
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import constant

_MOST_UPDATES, _MOST_IN_A_ROW = 256, 32
"""Of a vector, or of a scalar where a vector would have to be gathered. The first is for one of a batch."""
_ROWS_IN_STEP, _LARGEST_IN_STEP = 8, 12
"""The second is in instructions. With more, the copies would take too long to compile."""
_THREADED_AS_IT_IS = trees.AS_IT_IS._replace(vectorize=1)


def unless_tiny(
    plan: Plan, found: Contraction, as_written: Loop, all_columns: list[Loop], packed: ir.Block
) -> ir.Block:
    body, span = trees.band_of(as_written)[1], as_written.span
    accesses = trees.accesses_in(body)
    walks = [costs.walk_of(access.array, access.indices, found.columns[-1].counter) for access in accesses]
    width = 1 if costs.Walk.FAR in walks else costs.lanes_for(body, plan.target)
    rows, most = (found.rows, _MOST_UPDATES) if found.batch else ([], _MOST_IN_A_ROW)
    updates = trees.total_count([*rows, *all_columns[:-1], *found.depth])
    updates *= indices.divided_up(indices.larger(all_columns[-1].count, 0), width)
    is_one_size = not indices.mentions([updates], [loop.counter for loop in found.batch])
    is_simple = trees.is_plain(body) and len(trees.loops_in(body)) == len(found.depth) == 1
    if not (is_one_size and is_simple) or (updates.known or 0) > most:
        return packed
    if not found.batch and (width == 1 or costs.size_of(body) > _LARGEST_IN_STEP or costs.is_heavy(body)):
        return packed
    *outer, last = [walk.changed(loop, hints=trees.AS_IT_IS) for loop in (*found.rows, *found.columns)]
    lanes = costs.lanes_of((), width, [access.array for access in accesses], plan.target)
    nest = (
        [*outer, walk.changed(last, lanes=lanes)]
        if width > 1
        else [walk.changed(loop, hints=trees.SERIAL) for loop in (*outer, last)]
    )
    (whole,) = trees.duplicated(trees.nested([*found.batch, *nest], body))
    assert isinstance(whole, Loop)
    if not found.batch:
        copies = (_ROWS_IN_STEP,) * can_go_in_step(whole, trees.loops_in(whole.body))
        whole = walk.changed(whole, hints=_THREADED_AS_IT_IS, copies=copies)
    return [ir.If(span, trees.compared(Op.LE, updates, constant(most), span), [whole], packed)]
