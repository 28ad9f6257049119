"""Gives a batch of contractions a second version, for when each is so small that packing it would not pay."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import constant

_MOST_UPDATES = 256
"""Of a vector, or of a scalar where a vector would have to be gathered."""


def unless_tiny(
    plan: Plan, found: Contraction, as_written: Loop, all_columns: list[Loop], packed: ir.Block
) -> ir.Block:
    body, span = trees.band_of(as_written)[1], as_written.span
    accesses = trees.accesses_in(body)
    walks = [costs.walk_of(access.array, access.indices, found.columns[-1].counter) for access in accesses]
    width = 1 if costs.Walk.FAR in walks else costs.lanes_for(body, plan.target)
    updates = trees.total_count([*found.rows, *all_columns[:-1], *found.depth])
    updates *= indices.divided_up(indices.larger(all_columns[-1].count, 0), width)
    is_one_size = not indices.mentions([updates], [loop.counter for loop in found.batch])
    is_simple = trees.is_plain(body) and len(trees.loops_in(body)) == len(found.depth) == 1
    if not (found.batch and is_one_size and is_simple) or (updates.known or 0) > _MOST_UPDATES:
        return packed
    *outer, last = [walk.changed(loop, hints=trees.AS_IT_IS) for loop in (*found.rows, *found.columns)]
    lanes = costs.lanes_of((), width, [access.array for access in accesses], plan.target)
    nest = (
        [*outer, walk.changed(last, lanes=lanes)]
        if width > 1
        else [walk.changed(loop, hints=trees.SERIAL) for loop in (*outer, last)]
    )
    direct = trees.duplicated(trees.nested([*found.batch, *nest], body))
    return [ir.If(span, trees.compared(Op.LE, updates, constant(_MOST_UPDATES), span), direct, packed)]
