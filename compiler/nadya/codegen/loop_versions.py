"""Turns a loop's hints into LLVM's loop properties, and into a second version for unit strides."""

from collections.abc import Callable, Sequence
from functools import reduce

from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, Value, word
from nadya.codegen.places import view_of
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import F32, Tensor, target_of

EmitLoop = Callable[[Sequence[Value], bool], None]
"""Takes the properties of the innermost loop, and whether this is its fast version."""


def emit_versions(frame: Frame, hints: ir.LoopHints, emit_loop: EmitLoop) -> None:
    if hints.cold:
        emit_loop(frame.as_written(), False)
        return
    if not hints.unit_strides:
        _emit_fast(frame, hints, emit_loop)
        return
    assumed, holds = dict[ir.Local, list[Value]](), []
    for local, row_length in hints.unit_strides:
        tensor = target_of(local.type)
        assert isinstance(tensor, Tensor)
        strides = view_of(frame, build.target(ir.whole(local))).strides
        for stride, elements in zip(reversed(strides), (1, row_length) if row_length else (1,)):
            # A stride that LLVM finds to be constant, such as a broadcast's 0, is as good as a unit one.
            is_constant = frame.intrinsic("is.constant", stride, result=I1)
            unit = word(elements * tensor.element.bits // 8)
            assumed.setdefault(local, []).insert(0, frame.select(is_constant, stride, unit))
            # Comparing with the assumed stride would let LLVM put the unknown one back in its place.
            holds.append(frame.or_(is_constant, frame.equal(stride, unit)))
    with frame.if_else(reduce(frame.and_, holds)) as (adjacent, strided):
        with adjacent:
            frame.last_strides = assumed
            _emit_fast(frame, hints, emit_loop)
            frame.last_strides = {}
        with strided:
            emit_loop(frame.as_written(), False)


def _emit_fast(frame: Frame, hints: ir.LoopHints, emit_loop: EmitLoop) -> None:
    properties = [frame.unrolling(hints.unroll)] if hints.unroll else []
    if vectors := hints.vectorize * F32.bits // frame.linkage.target.vector_bits or hints.interleave:
        properties.append(frame.interleaving(vectors))
    if hints.vectorize == 1:
        properties.append(frame.not_vectorised())
    if hints.independent:
        with frame.independently(properties) as with_accesses:
            emit_loop(with_accesses, True)
    else:
        emit_loop(properties, True)
