"""Python values as words. It accepts only what nadya/api/arguments.py plainly would, and never says why not."""

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import DOUBLE, FLOAT, I1, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.trampoline.objects import (
    WRITEABLE,
    Table,
    array_field,
    dtype_field,
    each,
    each_slot,
    error_is_set,
    type_of,
    word_at,
    words_from,
)
from nadya.native import plans
from nadya.native.plans import Plan

_BYTE_RANGE = llvm.LiteralStructType([I64, I64])
_CONTIGUOUS = 0x3  # In C's order or Fortran's.
_WARNS_ON_WRITE = -1 << 31  # As the results of `broadcast_arrays` do.


def _take_arguments(emit: Emitter, plan_address: Value, values: Value, words: Value) -> None:
    """Whether the tuple of values fits the plan."""
    plan = Table(emit, Plan, plan_address)
    slots, count = plan["arguments"], plan["argument_count"]
    _require(emit, emit.equal(emit.external("PyTuple_Size", I64, values), count))
    ranges = emit.scratch(_BYTE_RANGE, count)
    with each_slot(emit, slots, count) as (position, slot):
        value = emit.external("PyTuple_GetItem", POINTER, values, position)
        _require(emit, emit.equal(type_of(emit, value), slot["python_type"]))
        byte_range = emit.offset(ranges, position, _BYTE_RANGE)
        with emit.if_else(emit.equal(slot["kind"], plans.ARRAY)) as (array, scalar):
            with array:
                emit.put(byte_range, _take_array(emit, slot, value, words_from(emit, words, slot)))
            with scalar:
                emit.put(byte_range, _BYTE_RANGE(None))
                _take_scalar(emit, slot, value, words_from(emit, words, slot))
    with each_slot(emit, slots, count) as (position, slot), emit.if_then(emit.unequal(slot["is_exclusive"], 0)):
        _require_apart(emit, ranges, count, position)
    emit.ret(I1(1))


def _require(emit: Emitter, condition: Value) -> None:
    with emit.if_then(emit.not_(condition), likely=False):
        emit.ret(I1(0))


def _take_scalar(emit: Emitter, slot: Table, value: Value, target: Value) -> None:
    kind = slot["kind"]
    with emit.if_then(emit.equal(kind, plans.BOOLEAN)):
        emit.put(target, emit.external("PyObject_IsTrue", I32, value))
    with emit.if_then(emit.or_(emit.equal(kind, plans.SIGNED), emit.equal(kind, plans.UNSIGNED))):
        number = emit.external("PyLong_AsLongLong", I64, value)
        _require_no_error(emit, emit.equal(number, -1))
        _require(emit, emit.icmp_signed(">=", number, slot["minimum"]))
        _require(emit, emit.icmp_signed("<=", number, slot["maximum"]))
        emit.put(target, number)
    with emit.if_then(emit.or_(is_single := emit.equal(kind, plans.SINGLE), emit.equal(kind, plans.DOUBLE))):
        number = emit.external("PyFloat_AsDouble", DOUBLE, value)
        _require_no_error(emit, emit.fcmp_ordered("==", number, DOUBLE(-1)))
        emit.put(target, number)
        with emit.if_then(is_single):
            emit.put(target, emit.fptrunc(number, FLOAT))


def _require_no_error(emit: Emitter, may_have_failed: Value) -> None:
    with emit.if_then(may_have_failed, likely=False), emit.if_then(error_is_set(emit)):
        emit.external("PyErr_Clear", VOID)
        emit.ret(I1(0))


def _take_array(emit: Emitter, slot: Table, array: Value, target: Value) -> Value:
    """Gives the range of its bytes."""
    # Equal dtypes need not be one object, after pickling for one, but they are of one class.
    dtype, rank = array_field(emit, array, "descr"), slot["rank"]
    _require(emit, emit.equal(type_of(emit, dtype), type_of(emit, slot["dtype"])))
    _require(emit, emit.unequal(dtype_field(emit, dtype, "byteorder"), ord(">")))
    _require(emit, emit.equal(emit.zext(array_field(emit, array, "nd"), I64), rank))
    data, extents, strides = (array_field(emit, array, name) for name in ("data", "dimensions", "strides"))
    with emit.if_then(emit.unequal(slot["fixed_stride"], 0)):
        _require(emit, emit.equal(word_at(emit, strides, slot["fixed_axis"]), slot["fixed_stride"]))
    emit.put(target, data)
    start = emit.ptrtoint(data, I64)
    low, high = emit.slot(I64, start), emit.slot(I64, emit.add(start, slot["item_bytes"]))
    is_empty = emit.slot(I1, I1(0))
    with each(emit, rank) as axis:
        extent, stride = word_at(emit, extents, axis), word_at(emit, strides, axis)
        with emit.if_then(emit.unequal(slot["extents"], NULL)):
            _require(emit, emit.equal(extent, word_at(emit, slot["extents"], axis)))
        is_unit = emit.and_(emit.equal(extent, 1), emit.unequal(rank, 1))
        _require(emit, emit.equal(is_unit, emit.trunc(emit.lshr(slot["unit_axes"], axis), I1)))
        extent_word = emit.offset(target, emit.add(axis, word(1)), I64)
        emit.put(extent_word, extent)
        emit.put(emit.offset(extent_word, rank, I64), stride)
        reach = emit.mul(emit.sub(extent, word(1)), stride)
        for bound, outwards in (low, "smin"), (high, "smax"):
            emit.put(bound, emit.add(emit.get(I64, bound), emit.intrinsic(outwards, reach, word(0))))
        emit.put(is_empty, emit.or_(emit.get(I1, is_empty), emit.equal(extent, 0)))
    with emit.if_then(emit.unequal(slot["is_exclusive"], 0)):
        flags = array_field(emit, array, "flags")
        _require(emit, emit.equal(emit.and_(flags, I32(WRITEABLE | _WARNS_ON_WRITE)), WRITEABLE))
        with emit.if_then(emit.equal(emit.and_(flags, I32(_CONTIGUOUS)), 0)):
            _require_nested_axes(emit, slot, extents, strides)
    byte_range = emit.pack(_BYTE_RANGE, [emit.get(I64, low), emit.get(I64, high)])
    return emit.select(emit.get(I1, is_empty), _BYTE_RANGE(None), byte_range)


def _require_nested_axes(emit: Emitter, slot: Table, extents: Value, strides: Value) -> None:
    """No two elements overlap if a step along each axis passes all that the axes with steps no longer can reach."""

    def step_along(axis: Value) -> Value:
        return emit.intrinsic("abs", word_at(emit, strides, axis), I1(0))

    with each(emit, slot["rank"]) as axis, emit.if_then(emit.unequal(word_at(emit, extents, axis), 1)):
        step, spanned = step_along(axis), emit.slot(I64, slot["item_bytes"])
        with each(emit, slot["rank"]) as other:
            other_step = step_along(other)
            with emit.if_then(emit.and_(emit.unequal(other, axis), emit.icmp_unsigned("<=", other_step, step))):
                reach = emit.mul(emit.sub(word_at(emit, extents, other), word(1)), other_step)
                emit.put(spanned, emit.add(emit.get(I64, spanned), reach))
        _require(emit, emit.icmp_unsigned(">=", step, emit.get(I64, spanned)))


def _require_apart(emit: Emitter, ranges: Value, count: Value, position: Value) -> None:
    def range_at(index: Value) -> list[Value]:
        return emit.unpack(emit.get(_BYTE_RANGE, emit.offset(ranges, index, _BYTE_RANGE)))

    low, high = range_at(position)
    with each(emit, count) as other:
        other_low, other_high = range_at(other)
        are_apart = emit.or_(emit.icmp_unsigned("<=", high, other_low), emit.icmp_unsigned("<=", other_high, low))
        _require(emit, emit.or_(are_apart, emit.equal(other, position)))


TAKE_ARGUMENTS = Routine("nadya.take_arguments", I1, [POINTER, POINTER, POINTER], _take_arguments)
