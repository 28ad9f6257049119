"""Makes `replace` on a local tensor exchange its memory, and not its elements. Part of `lower_tensors`.

    r = &mut t; old = copy(r); r <- move(new)    =>    old = move(t); t <- move(new)

The exclusive borrow of all of it shows that no other is live. But a parallel loop shares only the elements of a tensor
from outside it.
"""

from collections import Counter
from functools import partial

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import Tensor


def swap_tensors(function: ir.Function) -> ir.Function:
    if not any(isinstance(statement, ir.Store) for statement in walk.statements(function.body)):
        return function
    return walk.with_body(function, _block(function.body, walk.count_mentions(function.body)))


def _block(block: ir.Block, mentions: Counter[ir.Local], own: set[ir.Local] | None = None) -> ir.Block:
    """`own` are the locals of the parallel loop that it lies in."""
    result: list[ir.Statement] = []
    for statement in block:
        inside = walk.defined_in(statement.body) if isinstance(statement, ir.For) and statement.is_parallel else own
        result.append(walk.map_blocks(statement, partial(_block, mentions=mentions, own=inside)))
        match result[-3:]:
            case [
                ir.Let(local=borrow, value=ir.Borrow(exclusive=True, place=tensor)),
                ir.Let(value=ir.Read(type=Tensor()) as old) as let,
                ir.Store(value=ir.Move(type=Tensor())) as store,
            ] if mentions[borrow] == 2 and tensor.is_owned and (own is None or tensor.local in own):
                if all(walk.are_alike(place, build.target(ir.whole(borrow))) for place in (old.place, store.place)):
                    taken = walk.changed(let, value=ir.Move(old.type, old.span, tensor))
                    result[-3:] = [taken, walk.changed(store, place=tensor, refills=True)]
    return result
