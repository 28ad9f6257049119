"""Emits the nodes that only a kernel has. All the others are emitted as for a CPU."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir as llvm

from nadya.codegen import expressions, places, runtime, scalars
from nadya.codegen.frame import Frame
from nadya.codegen.gpu import failures
from nadya.codegen.gpu.frame import DeviceFrame
from nadya.codegen.layout import I1, I8, I32, I64, POINTER, VOID, Value, llvm_type, word
from nadya.codegen.statements import FunctionEmitter
from nadya.ir import build, device
from nadya.ir import nodes as ir
from nadya.ir.device import WARP_THREADS, Axis
from nadya.ir.types import BOOL, WIDE, Aggregate, Scalar, Tensor

_REGISTERS = {Axis.THREAD: "tid", Axis.THREADS: "ntid", Axis.BLOCK: "ctaid", Axis.BLOCKS: "nctaid"}
_SHARED_SPACE, _ALIGNMENT = 3, 16
_EXCHANGE_BYTES = device.MOST_EXCHANGED * WIDE.bits // 8
"""Through which threads pass scalars. It is free between any two statements."""


class KernelEmitter(FunctionEmitter):
    frame: DeviceFrame

    def statement(self, statement: ir.Statement) -> None:
        frame = self.frame
        match statement:
            case device.Abort():
                frame.abort(statement)
            case device.Iteration():
                position = failures.INNER if statement.is_inner else failures.OUTER
                frame.put(failures.at(frame, frame.context, position), frame.evaluate(statement.number))
            case device.StoreAdjacent():
                self._store_adjacent(statement)
            case device.Alone():
                self._alone(statement)
            case device.Phase():
                self._phase(lambda: self.block(statement.body))
            case device.Combine():
                self._combine(statement)
            case _:
                super().statement(statement)

    def _store_adjacent(self, store: device.StoreAdjacent) -> None:
        frame = self.frame
        vector = llvm.VectorType(llvm_type(store.place.type), len(store.values))(None)
        for lane, value in enumerate(store.values):
            vector = frame.insert_element(vector, frame.evaluate(value), I32(lane))
        frame.put(places.address_of(frame, store.place), vector)

    def _phase(self, emit_body: Callable[[], None]) -> None:
        frame = self.frame
        landing, end, has_failed = frame.append_basic_block(), frame.append_basic_block(), frame.slot(I1, I1(0))
        with frame.landing_at(landing):
            emit_body()
        if not frame.block.is_terminated:
            frame.branch(end)
        frame.position_at_end(landing)
        frame.store(I1(1), has_failed)
        frame.branch(end)
        frame.position_at_end(end)
        if not frame.has_landed:
            _barrier(frame)
            return
        any_failed = frame.external("llvm.nvvm.barrier.cta.red.or.aligned.all", I1, I32(0), frame.get(I1, has_failed))
        with frame.if_then(any_failed, likely=False):
            frame.ret(runtime.FAILED)

    def _alone(self, alone: device.Alone) -> None:
        frame, layout = self.frame, llvm.LiteralStructType([llvm_type(local.type) for local in alone.results])
        exchanged = [(frame.slot_of(local), llvm_type(local.type), at) for at, local in enumerate(alone.results)]

        def in_first_thread() -> None:
            with frame.if_then(frame.equal(_register(frame, Axis.THREAD), 0)):
                self.block(alone.body)
                for slot, type_, at in () if frame.block.is_terminated else exchanged:
                    frame.put(frame.member(_exchange(frame), layout, at), frame.get(type_, slot))

        self._phase(in_first_thread)
        for slot, type_, at in exchanged:
            frame.put(slot, frame.get(type_, frame.member(_exchange(frame), layout, at)))
        if exchanged:
            _barrier(frame)

    def _combine(self, combine: device.Combine) -> None:
        frame, total = self.frame, combine.total
        number, operand = llvm_type(total.type), build.read(total, combine.span)
        node, address = (
            ir.Apply(total.type, combine.span, combine.op, [operand] * 2, True),
            places.address_of(frame, total),
        )
        value, distance = frame.get(number, address), WARP_THREADS
        while distance := distance // 2:
            value = scalars.compute(frame, node, [value, _from_other_lane(frame, value, total.type, distance)])
        thread, warps = _register(frame, Axis.THREAD), frame.udiv(_register(frame, Axis.THREADS), word(WARP_THREADS))
        with frame.if_then(frame.equal(frame.urem(thread, word(WARP_THREADS)), 0)):
            frame.put(frame.offset(_exchange(frame), frame.udiv(thread, word(WARP_THREADS)), number), value)
        _barrier(frame)
        frame.put(address, frame.get(number, _exchange(frame)))
        with frame.count(frame.sub(warps, word(1)), frame.as_written()) as done:
            other = frame.get(number, frame.offset(_exchange(frame), frame.add(done, word(1)), number))
            frame.put(address, scalars.compute(frame, node, [frame.get(number, address), other]))
        _barrier(frame)


def evaluate(frame: Frame, expr: ir.Expr) -> Value:
    return _RULES.get(type(expr), expressions.evaluate)(frame, expr)


def _barrier(frame: Frame) -> None:
    frame.external("llvm.nvvm.barrier.cta.sync.aligned.all", VOID, I32(0))


def _register(frame: Frame, axis: Axis) -> Value:
    value = frame.external(f"llvm.nvvm.read.ptx.sreg.{_REGISTERS[axis]}.x", I32)
    return frame.zext(value, I64)


def _from_other_lane(frame: Frame, value: Value, type_: object, distance: int) -> Value:
    """32 bits at a time."""
    assert isinstance(type_, Scalar)
    exact, wide = llvm.IntType(type_.bits), llvm.IntType(max(type_.bits, 32))
    bits, result = frame.zext(frame.bitcast(value, exact), wide), wide(0)
    for shift in map(wide, range(0, wide.width, 32)):
        own = frame.trunc(frame.lshr(bits, shift), I32)
        other = frame.external("llvm.nvvm.shfl.sync.bfly.i32", I32, I32(-1), own, I32(distance), I32(WARP_THREADS - 1))
        result = frame.or_(result, frame.shl(frame.zext(other, wide), shift))
    return frame.bitcast(frame.trunc(result, exact), value.type)


def _shared(frame: Frame, name: str, size: int) -> Value:
    """With no size, it is what the launch gives."""
    if name not in frame.module.globals:
        type_ = llvm.ArrayType(I8, size)
        variable = llvm.GlobalVariable(frame.module, type_, name, _SHARED_SPACE)
        variable.linkage, variable.align = "internal" if size else "external", _ALIGNMENT
        variable.initializer = type_(llvm.Undefined) if size else None
    reference = frame.module.globals[name].get_reference()
    return llvm.FormattedConstant(POINTER, f"addrspacecast (ptr addrspace({_SHARED_SPACE}) {reference} to ptr)")


def _exchange(frame: Frame) -> Value:
    return _shared(frame, "exchange", _EXCHANGE_BYTES)


def _reserve(frame: Frame, reserve: device.Reserve) -> Value:
    assert isinstance(reserve.type, Tensor)
    extents, size = list(map(frame.evaluate, reserve.extents)), max(reserve.room, 1) * reserve.type.element.bits // 8
    if reserve.backing:
        data = frame.extract_value(frame.evaluate(reserve.backing), 0)
        if reserve.offset:
            offset = frame.evaluate(reserve.offset)
            inside = frame.offset(_shared(frame, "varying", 0), offset)
            data = frame.select(frame.icmp_signed(">=", offset, word(0)), inside, data)
    elif reserve.is_shared:
        data = _shared(frame, f"shared{len(frame.module.globals)}", size)
    else:
        data = frame.slot(llvm.ArrayType(llvm_type(reserve.type.element), max(reserve.room, 1)))
        data.align = _ALIGNMENT
    return frame.pack(llvm_type(reserve.type), [data, *extents])


def _is_aligned(frame: Frame, test: device.IsAligned) -> Value:
    assert isinstance(test.place.type, Tensor)
    (data, extents, strides), size = places.view_of(frame, test.place), test.place.type.element.bits // 8
    outer = [frame.select(frame.equal(extent, 1), word(0), stride) for extent, stride in zip(extents, strides[:-1])]
    low_bits = frame.and_(reduce(frame.or_, outer, frame.ptrtoint(data, I64)), word(size * test.width - 1))
    return frame.zext(frame.and_(frame.equal(low_bits, 0), frame.equal(strides[-1], size)), I8)


def _load_adjacent(frame: Frame, load: device.LoadAdjacent) -> Value:
    assert isinstance(load.type, Aggregate)
    width = len(load.type.items)
    vector = frame.get(llvm.VectorType(llvm_type(load.place.type), width), places.address_of(frame, load.place))
    lanes = [frame.extract_element(vector, I32(lane)) for lane in range(width)]
    lanes = list(map(frame.canonical_bool, lanes)) if load.place.type is BOOL else lanes
    return frame.pack(llvm_type(load.type), lanes)


_RULES: dict[type[ir.Expr], Callable[[Frame, Any], Value]] = {
    device.Position: lambda frame, position: _register(frame, position.axis),
    device.Reserve: _reserve,
    device.IsAligned: _is_aligned,
    device.LoadAdjacent: _load_adjacent,
}
