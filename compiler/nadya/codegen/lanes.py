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
        is_long = width <= 2 * order.widths[-1]
        bits = width * max(total.type.bits for total in totals)
        properties = _as_whole_vectors(frame, 1 if is_long else max(1, bits // frame.linkage.target.vector_bits))
        rounds = frame.udiv(frame.sub(end, first), word(width))
        with frame.count(rounds, frame.as_written(), is_hot=end is ends[0]) as round_:
            start = frame.add(first, frame.mul(round_, word(width), flags=["nuw"]), flags=["nuw"])
            with frame.independently(properties) as with_accesses, frame.count(word(width), with_accesses) as lane:
                iterate_on([total.lane(lane) for total in totals], frame.add(start, lane, flags=["nuw"]))

    def one_by_one() -> None:
        """A version that is seldom run gets only one copy of the body."""
        with frame.count(count, frame.as_written()) as position:
            mask = word(order.widths[-1] - 1)
            for width, end in reversed(list(zip(order.widths, ends))[:-1]):
                mask = frame.select(frame.icmp_unsigned("<", position, end), word(width - 1), mask)
            lane, is_dealt = frame.and_(position, mask), frame.icmp_unsigned("<", position, ends[-1])
            iterate_on([frame.select(is_dealt, total.lane(lane), total.rest) for total in totals], position)

    # A short loop pays for nothing but this test.
    with frame.if_then(frame.unequal(ends[-1], 0)):
        for total in totals:
            total.clear_lanes()
        for bounds in zip(order.widths, [word(0), *ends], ends) if is_fast else ():
            in_rounds(*bounds)
        for total in totals if is_fast else ():
            total.fold_lanes()
    if is_fast:
        with frame.count(frame.sub(count, ends[-1]), frame.as_written()) as position:
            iterate_on([total.rest for total in totals], frame.add(ends[-1], position))
    else:
        one_by_one()
        with frame.if_then(frame.unequal(ends[-1], 0)):
            for total in totals:
                total.fold_lanes()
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
        self.lanes, self.folded = frame.slot(self.vector), frame.slot(self.number, self.neutral)
        self.rest = frame.slot(self.number, self.current())

    def lane(self, position: Value) -> Value:
        return self.frame.offset(self.lanes, position, self.number, inbounds=True)

    def current(self) -> Value:
        return self.frame.get(self.number, self.frame.slot_of(self.local))

    def clear_lanes(self) -> None:
        self.frame.store(self.vector([self.neutral] * self.vector.count), self.lanes)

    def fold_lanes(self) -> None:
        lanes = self.frame.get(self.vector, self.lanes)
        self.frame.store(floats.fold_by_halves(self.frame, self.op, self.type, lanes), self.folded)

    def finish(self) -> None:
        parts = [self.frame.get(self.number, slot) for slot in (self.rest, self.folded)]
        self.frame.define(self.local, floats.compute(self.frame, self.op, self.type, parts))
