"""Gives each piece of a long reduction its own subtotals, as its `Order` says. Runs at every level, after the rewriter.

    for i: s += x[i]    =>    for each piece: { part = -0; for i in the piece: part += x[i]; s += part }

No lane then grows long, and the pieces can go to any threads. Those of a parallel loop are left to its Fork.
"""

from functools import partial

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.optimize.loop_nests import NestBuilder


def cut_pieces(function: ir.Function) -> ir.Function:
    return walk.with_body(function, _block(function.body)) if function.has_scopes else function


def _block(block: ir.Block) -> ir.Block:
    return [new for statement in block for new in _cut(walk.map_blocks(statement, _block))]


def _cut(loop: ir.Statement) -> ir.Block:
    """It counts up by 1, from a constant that is not negative."""
    if not (isinstance(loop, ir.For) and loop.order and loop.order.grain) or loop.is_parallel:
        return [loop]
    span, nest, order = loop.span, NestBuilder(loop.span), loop.order
    exact, size, one = partial(build.binary, proved=True), build.index(order.grain, span), build.index(1, span)
    stop = nest.computed(loop.stop)
    last = exact(Op.SUB, exact(Op.SUB, exact(Op.MAX, stop, loop.start), loop.start), one)
    with nest.loops([exact(Op.ADD, exact(Op.DIV, last, size), one)], independent=False) as (piece,):
        first = nest.bind(exact(Op.ADD, loop.start, exact(Op.MUL, piece, size)))
        starts = {total: ir.Const(total.type, span, build.neutral(op)) for total, op in order.totals}
        parts = {total: nest.bind(start, mutable=True).place.local for total, start in starts.items()}
        own = order._replace(totals=tuple((parts[total], op) for total, op in order.totals), grain=0)
        body = walk.map_statements(loop.body, partial(walk.with_locals, locals_=parts))
        nest.block.append(
            walk.changed(loop, start=first, stop=exact(Op.MIN, exact(Op.ADD, first, size), stop), body=body, order=own)
        )
        for total, op in order.totals:
            nest.assign(ir.whole(total), build.binary(op, build.read(total, span), build.read(parts[total], span)))
    return [
        walk.changed(s, hints=s.hints._replace(cold=loop.hints.cold, one_thread=loop.hints.one_thread))
        if type(s) is ir.For
        else s
        for s in nest.block
    ]
