"""Emits each kind of lowered expression."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm

from nadya.codegen import buffers, ownership, places, runtime, scalars, unions
from nadya.codegen.emitter import Unit
from nadya.codegen.formatting import append_text
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, I8, I32, Value, llvm_type, word
from nadya.codegen.text_runtime import EXTEND, JOIN, TAKE_TEXT
from nadya.codegen.views import check_shape, element_count, loop_bounds
from nadya.ir import device, failures
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.terms import fold
from nadya.ir.types import BOOL, STRING, Aggregate, Buffer, Tensor, Type, Union, destructor_of


def evaluate(frame: Frame, expr: ir.Expr) -> Value:
    return _RULES[type(expr)](frame, expr)


def constant(unit: Unit, value: ir.Constant, type_: Type) -> Value:
    parts: list[Value]
    if isinstance(value, str):
        content = value.encode()
        parts = [runtime.static_allocation(unit, content), word(len(content))]
    elif isinstance(value, ir.TensorData):
        parts = [runtime.static_allocation(unit, value.data), *map(word, value.shape)]
    elif isinstance(value, ir.BufferData):
        assert isinstance(type_, Buffer)
        elements = [constant(unit, element, type_.element) for element in value.elements]
        array = llvm.ArrayType(llvm_type(type_.element), len(elements))(elements or None)
        parts = [runtime.static_allocation(unit, array), word(len(elements)), word(len(elements))]
    elif isinstance(value, ir.CaseData):
        assert isinstance(type_, Union)
        if value not in unit.constants:
            payload = type_.payloads[value.case]
            held = constant(unit, value.payload, payload) if payload and value.payload is not None else None
            unit.constants[value] = unions.constant_case(unit, type_, value.case, held)
        return unit.constants[value]
    elif isinstance(value, tuple):
        assert isinstance(type_, Aggregate)
        parts = [constant(unit, *item) for item in zip(value, type_.items)]
    else:
        assert isinstance(value, int | float), "`Code` and `Type` values never reach run time"
        return scalars.constant(value, type_)
    return llvm_type(type_)(parts or None)


def _copy(frame: Frame, expr: ir.Read | ir.Duplicate) -> Value:
    return ownership.copy(frame, places.load(frame, expr.place), expr.type, expr.span)


def _aggregate(frame: Frame, expr: ir.MakeTuple) -> Value:
    is_alive = [I8(1)] * bool(destructor_of(expr.type))
    return frame.pack(llvm_type(expr.type), [frame.evaluate(item) for item in expr.items] + is_alive)


def _move(frame: Frame, expr: ir.Move | ir.Unwrap) -> Value:
    value = places.load(frame, expr.place)
    if expr.place.type.owns_memory:
        ownership.empty(frame, places.address_of(frame, expr.place), expr.place.type)
    return value


def _unwrap(frame: Frame, expr: ir.Unwrap) -> Value:
    assert isinstance(expr.place.type, Union)
    return ownership.unwrap(frame, _move(frame, expr), expr.place.type, expr.type, expr.span)


def _make_case(frame: Frame, expr: ir.MakeCase) -> Value:
    assert isinstance(expr.type, Union)
    return unions.make_case(frame, expr.type, expr.case, expr.payload and frame.evaluate(expr.payload), expr.span)


def _case_of(frame: Frame, expr: ir.CaseOf) -> Value:
    assert isinstance(expr.place.type, Union)
    return unions.case_at(frame, places.address_of(frame, expr.place), expr.place.type)


def _borrow(frame: Frame, expr: ir.Borrow) -> Value:
    if not isinstance(expr.place.type, Tensor):
        return places.address_of(frame, expr.place)
    data, extents, strides = places.view_of(frame, expr.place)
    return frame.pack(llvm_type(expr.type), [data, *extents, *strides])


def _apply(frame: Frame, expr: ir.Apply) -> Value:
    if expr.op is Op.AND_THEN or expr.op is Op.OR_ELSE:
        left = frame.evaluate(expr.operands[0])
        result = frame.slot(I8, left)
        with frame.if_then(frame.equal(left, int(expr.op is Op.AND_THEN))):
            frame.store(frame.evaluate(expr.operands[1]), result)
        return frame.get(I8, result)
    if expr.operands[0].type is STRING:
        return _apply_to_strings(frame, expr)
    return scalars.compute(frame, expr, [frame.evaluate(operand) for operand in expr.operands])


def _apply_to_strings(frame: Frame, expr: ir.Apply) -> Value:
    strings = [places.load(frame, s.place) if isinstance(s, ir.PlaceExpr) else frame.evaluate(s) for s in expr.operands]
    left, right = map(frame.unpack, strings)
    if expr.op is Op.ADD:
        if is_taken := isinstance(first := expr.operands[0], ir.Move):
            frame.evaluate(first)  # Only now, since the right operand may read the same place.
        joined = frame.run(EXTEND if is_taken else JOIN, frame.context, *left, *right)
        return ownership.checked_string(frame, joined, expr.span)
    order = frame.external("memcmp", I32, left[0], right[0], frame.intrinsic("umin", left[1], right[1]))
    by_length, by_bytes = frame.icmp_signed(expr.op, left[1], right[1]), frame.icmp_signed(expr.op, order, I32(0))
    return frame.zext(frame.select(frame.equal(order, 0), by_length, by_bytes), I8)


def _formula(frame: Frame, expr: low.Formula) -> Value:
    return fold(
        expr.term,
        [frame.evaluate(value) for value in expr.inputs],
        lambda value: scalars.constant(value, BOOL if value is False else expr.number),
        lambda op, operands: scalars.select_or_compute_float(frame, op, expr.number, operands),
    )


def _choose(frame: Frame, expr: low.Choose) -> Value:
    result = frame.slot(llvm_type(expr.type))
    with frame.if_else(frame.evaluate_condition(expr.condition)) as branches:
        for branch, side in zip(branches, (expr.then, expr.otherwise)):
            with branch:
                frame.store(frame.evaluate(side), result)
    return frame.get(llvm_type(expr.type), result)


def _format(frame: Frame, expr: ir.Format) -> Value:
    append_text(frame, expr.value, expr.exact)
    return ownership.checked_string(frame, frame.run(TAKE_TEXT, frame.context), expr.span)


def _allocate(frame: Frame, expr: low.Allocate) -> Value:
    assert isinstance(expr.type, Tensor)
    extents, item_size = [frame.evaluate(extent) for extent in expr.extents], expr.type.element.bits // 8
    check_shape(frame, extents, item_size, expr.span)
    count = element_count(frame, extents)
    if expr.initial is not None:
        given = word(len(expr.initial) // item_size)
        frame.check(frame.equal(count, given), expr.span, failures.wrong_count(len(extents)), given, *extents)
    size = frame.mul(count, word(item_size))
    data = ownership.allocate(frame, size, expr.span)
    if expr.initial:
        frame.copy_bytes(data, frame.unit.data(expr.initial), size)
    return frame.pack(llvm_type(expr.type), [data, *extents])


def _empty_buffer(frame: Frame, expr: ir.EmptyBuffer) -> Value:
    assert isinstance(expr.type, Buffer)
    return buffers.empty_buffer(frame, frame.evaluate(expr.count), expr.type, expr.span)


def _succeeds(frame: Frame, expr: low.Succeeds) -> Value:
    with frame.trying() as succeeded:
        for trial in expr.trials:
            value = frame.evaluate(trial)
            if trial.type is BOOL:
                frame.check(frame.unequal(value, 0), trial.span, "")
    return frame.zext(frame.get(I1, succeeded), I8)


_RULES: dict[type[ir.Expr], Callable[[Frame, Any], Value]] = {
    ir.Const: lambda frame, expr: constant(frame.unit, expr.value, expr.type),
    ir.Read: _copy,
    ir.Duplicate: _copy,
    ir.Length: lambda frame, expr: frame.extract_value(places.load(frame, expr.place), 1),
    ir.EmptyBuffer: _empty_buffer,
    ir.Move: _move,
    ir.Unwrap: _unwrap,
    ir.MakeCase: _make_case,
    ir.CaseOf: _case_of,
    ir.Borrow: _borrow,
    ir.Extent: lambda frame, expr: places.view_of(frame, expr.place).extents[expr.axis],
    ir.Apply: _apply,
    ir.MakeTuple: _aggregate,
    ir.Format: _format,
    low.Formula: _formula,
    low.Choose: _choose,
    device.Count: lambda frame, expr: frame.intrinsic("umin", loop_bounds(frame, expr)[-1], word(device.LARGEST_COUNT)),
    low.Allocate: _allocate,
    low.Succeeds: _succeeds,
}
