"""Skips the rest of a long `any` or `all` once its answer is known. Nothing in a kernel can fail, so no one can tell.

for i: found <- found | test(i)    =>    for each block: if (!found) for i in the block: found <- found | test(i)
"""

from functools import partial

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL
from nadya.kernels import trees
from nadya.kernels.dependence import exact_reductions
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.kernels.tiling import in_blocks
from nadya.kernels.trees import Around

_BLOCK = 16_384


def exit_early(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    if trees.loops_in(loop.body):
        return [loop if loop.lanes or loop.copies else trees.inside(loop, partial(exit_early, plan), around)]
    effects = trees.effects_of(loop.body)
    match list(exact_reductions(loop).items()):
        case [(total, Op.OR | Op.AND as op)] if total.type is BOOL and loop.lanes:
            if effects.writes.keys() - effects.declared.keys() != {total} or (loop.count.known or _BLOCK) < _BLOCK:
                return [loop]
        case _:
            return [loop]
    is_open = build.negated(trees.get(total)) if op is Op.OR else trees.get(total)
    plan.note(loop.span, f"It stops once its answer is known, which it asks every {_BLOCK:,} iterations.")
    blocks = in_blocks(loop, _BLOCK, lambda part: [ir.If(loop.span, is_open, [part], [])])
    return [walk.changed(blocks, hints=trees.SERIAL)]
