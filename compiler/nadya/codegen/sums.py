"""The float `sum`, in its blocked order. Elements are gathered a block at a time, so any shape and strides will do."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from llvmlite import ir as llvm

from nadya.codegen import floats
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, I64, POINTER, VOID, Value, llvm_type, word
from nadya.codegen.loop_versions import emit_versions
from nadya.ir import lowered as low
from nadya.ir.operations import SUM_BLOCK, SUM_LANES, Op
from nadya.ir.types import Float

_LEVELS = 64


def emit_blocked_sum(frame: Frame, node: low.BlockedSum) -> None:
    type_ = node.result.type
    assert isinstance(type_, Float)
    number = llvm_type(type_)
    block, subtotals = (_shared_array(frame, number, count) for count in (SUM_BLOCK, _LEVELS))
    filled, blocks = frame.slot(I64, word(0)), frame.slot(I64, word(0))
    *outer, row_length = [frame.evaluate(extent) for extent in node.extents]

    def gather_row(properties: Sequence[Value], is_fast: bool) -> None:
        done = frame.slot(I64, word(0))
        with frame.repeat(lambda: frame.icmp_signed("<", frame.get(I64, done), row_length)):
            first, used = frame.get(I64, done), frame.get(I64, filled)
            count = frame.intrinsic("umin", frame.sub(row_length, first), frame.sub(word(SUM_BLOCK), used))
            free = frame.offset(block, used, number, inbounds=True)
            with frame.count(count, properties) as position:
                frame.registers[node.indices[-1]] = frame.add(first, position, flags=["nsw"])
                frame.mark_access(frame.store(frame.evaluate(node.element), frame.offset(free, position, number, True)))
            frame.put(done, frame.add(first, count))
            frame.put(filled, frame.add(used, count))
            with frame.if_then(frame.equal(frame.get(I64, filled), SUM_BLOCK)):
                frame.run(_push(type_), subtotals, frame.get(I64, blocks), block, word(SUM_BLOCK))
                frame.put(blocks, frame.add(frame.get(I64, blocks), word(1)))
                frame.put(filled, word(0))

    with ExitStack() as loops:
        for index, extent in zip(node.indices, outer):
            frame.registers[index] = loops.enter_context(frame.count(extent))
        emit_versions(frame, node.hints._replace(independent=True), gather_row)
    total = frame.run(_finish(type_), subtotals, frame.get(I64, blocks), block, frame.get(I64, filled))
    frame.define(node.result, total)


def _shared_array(frame: Frame, number: Value, count: int) -> Value:
    """Sums do not nest, so those of one function can share their memory."""
    key = (number, count)
    if key not in frame.shared_slots:
        frame.shared_slots[key] = frame.slot(llvm.ArrayType(number, count))
        frame.shared_slots[key].align = 64
    return frame.shared_slots[key]


def _add(emit: Emitter, type_: Float, x: Value, y: Value) -> Value:
    return floats.compute(emit, Op.ADD, type_, [x, y])


def _add_item(emit: Emitter, type_: Float, total: Value, array: Value, position: Value) -> None:
    number = llvm_type(type_)
    emit.store(
        _add(emit, type_, emit.get(number, total), emit.get(number, emit.offset(array, position, number))), total
    )


@cache
def _block_sum(type_: Float) -> Routine:
    number = llvm_type(type_)
    vector = llvm.VectorType(number, SUM_LANES)

    def body(emit: Emitter, block: Value, count: Value) -> None:
        rounds, lanes_slot = emit.udiv(count, word(SUM_LANES)), emit.slot(vector, llvm.Constant(vector, None))
        with emit.count(rounds, emit.as_written()) as position:
            dealt = emit.get(vector, emit.offset(block, position, vector))
            emit.store(_add(emit, type_, emit.get(vector, lanes_slot), dealt), lanes_slot)
        total = emit.slot(number, floats.fold_by_halves(emit, Op.ADD, type_, emit.get(vector, lanes_slot)))
        rest = emit.offset(block, rounds, vector)
        with emit.count(emit.urem(count, word(SUM_LANES)), emit.as_written()) as position:
            _add_item(emit, type_, total, rest, position)
        emit.ret(emit.get(number, total))

    return Routine(f"nadya.block_sum.{type_}", number, [POINTER, I64], body)


@cache
def _push(type_: Float) -> Routine:
    """Subtotal `level` covers 2^level blocks, and is in use when that bit of the count of blocks is set."""
    number = llvm_type(type_)

    def body(emit: Emitter, subtotals: Value, blocks: Value, block: Value, count: Value) -> None:
        total = emit.slot(number, emit.run(_block_sum(type_), block, count))
        carries = emit.cttz(emit.not_(blocks), I1(0))
        with emit.count(carries, emit.as_written()) as level:
            _add_item(emit, type_, total, subtotals, level)
        emit.put(emit.offset(subtotals, carries, number), emit.get(number, total))
        emit.ret_void()

    return Routine(f"nadya.push_block.{type_}", VOID, [POINTER, I64, POINTER, I64], body)


@cache
def _finish(type_: Float) -> Routine:
    number = llvm_type(type_)

    def body(emit: Emitter, subtotals: Value, blocks: Value, block: Value, count: Value) -> None:
        # Adding an empty last block's 0 changes nothing, since no sum that starts from +0 is -0.
        total = emit.slot(number, emit.run(_block_sum(type_), block, count))
        levels = emit.sub(word(_LEVELS), emit.ctlz(blocks, I1(0)))
        with emit.count(levels, emit.as_written()) as level, emit.if_then(emit.trunc(emit.lshr(blocks, level), I1)):
            _add_item(emit, type_, total, subtotals, level)
        emit.ret(emit.get(number, total))

    return Routine(f"nadya.finish_sum.{type_}", number, [POINTER, I64, POINTER, I64], body, ())
