"""A loop whose reductions add to several lanes, in the order that `ir.Order` defines.

The lanes of one round are an inner loop with independent iterations, which LLVM turns into whole vectors. So the
order is ours, and no instruction needs a fast-math flag.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir as llvm

from nadya.codegen import floats, scalars
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I32, Value, llvm_type, word
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import Float


def emit_in_lanes(frame: Frame, order: ir.Order, count: Value, iterate: Callable[[Value], None], is_fast: bool) -> None:
    """`iterate` emits the body for the iteration with a number."""
    totals = [_Total(frame, local, op, order.widths[0]) for local, op in order.totals]
    ends = [frame.and_(count, word(-width)) for width in order.widths]

    def iterate_on(addresses: Sequence[Value], position: Value) -> None:
        for total, address in zip(totals, addresses):
            frame.define(total.local, frame.mark_access(frame.get(total.number, address)))
        iterate(position)
        for total, address in zip(totals, addresses):
            frame.mark_access(frame.put(address, total.current()))

    def in_rounds(width: int, first: Value, end: Value) -> None:
        # A long body has the fewest lanes, and no registers for two vectors side by side.
        is_long = width <= order.widths[-1]
        bits = width * max(total.type.bits for total in totals)
        properties = _as_whole_vectors(frame, 1 if is_long else max(1, bits // frame.linkage.target.vector_bits))
        rounds = frame.udiv(frame.sub(end, first), word(width))
        with frame.count(rounds, frame.as_written(), is_hot=end is ends[0]) as round_:
            start = frame.add(first, frame.mul(round_, word(width), flags=["nuw"]), flags=["nuw"])
            with frame.independently(properties) as with_accesses, frame.count(word(width), with_accesses) as lane:
                iterate_on([total.lane(lane) for total in totals], frame.add(start, lane, flags=["nuw"]))

    def one_by_one(first: Value) -> None:
        """A version that is seldom run gets only this copy of the body."""
        with frame.count(frame.sub(count, first), frame.as_written()) as done:
            position = frame.add(first, done)
            mask = frame.select(frame.icmp_unsigned("<", position, ends[0]), *[word(w - 1) for w in order.widths])
            iterate_on([total.lane(frame.and_(position, mask)) for total in totals], position)

    with frame.if_else(frame.icmp_unsigned("<", count, word(order.shortest))) as (short, long):
        with short, frame.count(count if order.shortest else word(0), frame.as_written()) as position:
            if order.shortest:
                iterate(position)
        with long:
            for total in totals:
                total.start()
            for bounds in zip(order.widths, [word(0), *ends], ends) if is_fast else ():
                in_rounds(*bounds)
            one_by_one(ends[-1] if is_fast else word(0))
            for total in totals:
                total.finish()


def _as_whole_vectors(frame: Frame, side_by_side: int) -> list[Value]:
    """It is unrolled only once it has been vectorised, and then its lanes can stay in registers."""
    metadata = frame.module.add_metadata
    afterwards = metadata(["llvm.loop.vectorize.followup_vectorized", metadata(["llvm.loop.isvectorized", I32(1)])])
    return [frame.interleaving(side_by_side), metadata(["llvm.loop.unroll.disable"]), afterwards]


class _Total:
    def __init__(self, frame: Frame, local: ir.Local, op: Op, width: int) -> None:
        assert isinstance(local.type, Float)
        self.frame, self.local, self.op, self.type, self.number = frame, local, op, local.type, llvm_type(local.type)
        self.vector, self.neutral = llvm.VectorType(self.number, width), scalars.constant(build.neutral(op), self.type)
        self.lanes = frame.slot(self.vector)

    def lane(self, position: Value) -> Value:
        return self.frame.offset(self.lanes, position, self.number, inbounds=True)

    def current(self) -> Value:
        return self.frame.get(self.number, self.frame.slot_of(self.local))

    def start(self) -> None:
        self.before = self.current()
        self.frame.store(self.vector([self.neutral] * self.vector.count), self.lanes)

    def finish(self) -> None:
        folded = floats.fold_by_halves(self.frame, self.op, self.type, self.frame.get(self.vector, self.lanes))
        self.frame.define(self.local, floats.compute(self.frame, self.op, self.type, [self.before, folded]))
