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

    if is_fast:
        for width, first, end in zip(order.widths, [word(0), *ends], ends):
            with frame.count(
                frame.udiv(frame.sub(end, first), word(width)), frame.as_written(), is_hot=end is ends[0]
            ) as round_:
                start = frame.add(first, frame.mul(round_, word(width), flags=["nuw"]), flags=["nuw"])
                with (
                    frame.independently(
                        _as_whole_vectors(frame, width * max(total.type.bits for total in totals))
                    ) as properties,
                    frame.count(word(width), properties) as lane,
                ):
                    iterate_on([total.lane(lane) for total in totals], frame.add(start, lane, flags=["nuw"]))
        with frame.count(frame.sub(count, ends[-1])) as position:
            iterate_on([total.rest for total in totals], frame.add(ends[-1], position))
    else:
        with frame.count(count, frame.as_written()) as position:
            mask = word(order.widths[-1] - 1)
            for width, end in reversed(list(zip(order.widths, ends))[:-1]):
                mask = frame.select(frame.icmp_unsigned("<", position, end), word(width - 1), mask)
            lane, is_dealt = frame.and_(position, mask), frame.icmp_unsigned("<", position, ends[-1])
            iterate_on([frame.select(is_dealt, total.lane(lane), total.rest) for total in totals], position)
    for total in totals:
        frame.define(total.local, frame.get(total.number, total.rest))
    with frame.if_then(frame.unequal(ends[-1], 0)):
        for total in totals:
            frame.define(total.local, total.combine(total.current(), total.folded()))


def _as_whole_vectors(frame: Frame, bits: int) -> list[Value]:
    """It is unrolled only once it has been vectorised, and then its lanes can stay in registers."""
    metadata = frame.module.add_metadata
    afterwards = metadata(["llvm.loop.vectorize.followup_vectorized", metadata(["llvm.loop.isvectorized", I32(1)])])
    vectors = max(1, bits // frame.linkage.vector_bits)
    return [frame.interleaving(vectors), metadata(["llvm.loop.unroll.disable"]), afterwards]


class _Total:
    def __init__(self, frame: Frame, local: ir.Local, op: Op, width: int) -> None:
        assert isinstance(local.type, Float)
        self.frame, self.local, self.op, self.type, self.number = frame, local, op, local.type, llvm_type(local.type)
        self.vector = llvm.VectorType(self.number, width)
        self.lanes = frame.slot(self.vector, self.vector([scalars.constant(build.neutral(op), self.type)] * width))
        self.rest = frame.slot(self.number, self.current())

    def lane(self, position: Value) -> Value:
        return self.frame.offset(self.lanes, position, self.number, inbounds=True)

    def current(self) -> Value:
        return self.frame.get(self.number, self.frame.slot_of(self.local))

    def combine(self, x: Value, y: Value) -> Value:
        return floats.compute(self.frame, self.op, self.type, [x, y])

    def folded(self) -> Value:
        return floats.fold_by_halves(self.frame, self.op, self.type, self.frame.get(self.vector, self.lanes))
