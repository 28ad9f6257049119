"""Evaluates expressions in one call's frame."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.interpreter import reductions, views
from nadya.interpreter.arithmetic import compute
from nadya.interpreter.frames import Variables
from nadya.interpreter.heap import Heap
from nadya.interpreter.routines import run_routine
from nadya.interpreter.staging import run_stage
from nadya.interpreter.text import to_text
from nadya.interpreter.values import GONE, Array, Failure, TensorValue, dtype_of, freeze, pointer_to_target, scalar
from nadya.ir import failures
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import PREDICATES, TRANSCENDENTALS, Op
from nadya.ir.types import BOOL, STRING, Float, Scalar, Tensor, Type, Union, element_of, rank_of

_STEPS_PER_ROUTINE = 8


class Frame(Variables):
    def __init__(self, program: ir.Program, heap: Heap, values: dict[ir.Local, Any]) -> None:
        super().__init__(heap, values)
        self.program = program

    def evaluate(self, expr: ir.Expr) -> Any:
        """A value to keep."""
        return _RULES[type(expr)](self, expr)

    def compute(self, op: Op, source: Type, result: Type, operands: list[Any], span: Span, on_arrays: bool) -> Any:
        if op not in TRANSCENDENTALS:
            return compute(op, source, result, operands, span, on_arrays)
        self.heap.budget.spend(_STEPS_PER_ROUTINE + np.broadcast(*operands).size, span)
        return run_routine(self.program.routine_of, op, source, operands)

    def look_at(self, expr: ir.Expr) -> Any:
        """A value that is only an operand: a place is not copied, and a tensor is a bare array."""
        if type(expr) is ir.Read and expr.type.owns_memory:
            value = self.load(expr.place)
            return value.array if type(value) is TensorValue else value
        if type(expr.type) is not Tensor:
            return self.evaluate(expr)
        if type(expr) is ir.Apply:
            return self.apply_to_arrays(expr)
        value = self.evaluate(expr)
        self.heap.release(value)
        return value.array

    def elementwise(self, expr: ir.Apply, operands: list[Any]) -> Any:
        return self.compute(
            expr.op, element_of(expr.operands[-1].type), element_of(expr.type), operands, expr.span, True
        )

    def apply(self, number: Float, span: Span, op: Op, operands: list[Any]) -> Any:
        """One operation of a term."""
        return self.compute(
            op, number, BOOL if op in PREDICATES else number, operands, span, any(map(np.ndim, operands))
        )

    def reduce(self, expr: ir.Reduce) -> tuple[Any, tuple[int, ...]]:
        """With the shape of the operand."""
        array = self.look_at(expr.operand)
        self.heap.budget.spend_on_elements(array.size, expr.span)
        return reductions.reduce(
            expr.reduction, array, element_of(expr.operand.type), expr.axis, expr.span
        ), array.shape

    def new_shape(self, extents: list[int], type_: Any, span: Span) -> tuple[int, ...]:
        shape = views.checked_shape(extents, type_.element.bits // 8, span)
        self.heap.budget.spend_on_elements(prod(shape), span, type_.element.bits // 8)
        return shape

    def apply_to_arrays(self, expr: ir.Apply) -> Array:
        """Scalars and shapes come first. Elements come last, and only if the result has any."""
        shape, elements = self._prepare(expr)
        return elements() if prod(shape) else np.empty(shape, dtype_of(element_of(expr.type)))

    def _prepare(self, expr: ir.Expr) -> tuple[tuple[int, ...], Callable[[], Array]]:
        if type(expr) is not ir.Apply or type(expr.type) is not Tensor:
            value = self.look_at(expr)
            return np.shape(value), lambda: value
        operands = [self._prepare(operand) for operand in expr.operands]
        shape: tuple[int, ...] = ()
        for other, _ in operands:
            if any(a != b and 1 not in (a, b) for a, b in zip(reversed(shape), reversed(other))):
                raise Failure(expr.span, failures.cannot_broadcast(len(shape), len(other)), *shape, *other)
            shape = tuple([b if a == 1 else a for a, b in zip_longest(shape[::-1], other[::-1], fillvalue=1)][::-1])
        self.new_shape(list(shape), expr.type, expr.span)
        return shape, lambda: self.elementwise(expr, [elements() for _, elements in operands])


def _read(frame: Frame, expr: ir.Read) -> Any:
    value = frame.load(expr.place)
    return value if isinstance(expr.type, Scalar) else frame.heap.copy(value, expr.type, expr.span)


def _duplicate(frame: Frame, expr: ir.Duplicate) -> Any:
    def reborrow(borrow: Any) -> Any:
        return frame.borrow_at(pointer_to_target(borrow), exclusive=True)

    return frame.heap.copy(frame.load(expr.place), expr.type, expr.span, reborrow)


def _move(frame: Frame, expr: ir.Move | ir.Unwrap) -> Any:
    at = frame.locate(expr.place)
    frame.touch(at, writes=True)
    return frame.heap.take(at, expr.place.type)


def _unwrap(frame: Frame, expr: ir.Unwrap) -> Any:
    assert isinstance(expr.place.type, Union)
    return frame.heap.unwrap(_move(frame, expr), expr.place.type, expr.span)


def _make_case(frame: Frame, expr: ir.MakeCase) -> Any:
    assert isinstance(expr.type, Union)
    return frame.heap.adopt_case(expr.case, [frame.evaluate(expr.payload)] if expr.payload else [], expr.type)


def _stage(frame: Frame, expr: ir.Stage) -> Any:
    operands = [(operand.type, freeze(_looked_at(frame, operand), operand.type)) for operand in expr.operands]
    return run_stage(expr, operands, frame.heap.budget)


def _looked_at(frame: Frame, value: ir.Expr) -> Any:
    return frame.load(value.place) if type(value) is ir.Read else frame.evaluate(value)


def _apply(frame: Frame, expr: ir.Apply) -> Any:
    if type(expr.type) is Tensor:
        return frame.heap.adopt(frame.look_at(expr))
    if expr.op is Op.AND_THEN:
        return frame.evaluate(expr.operands[0]) and frame.evaluate(expr.operands[1])
    if expr.op is Op.OR_ELSE:
        return frame.evaluate(expr.operands[0]) or frame.evaluate(expr.operands[1])
    operands = [frame.look_at(operand) for operand in expr.operands]
    if expr.type is STRING:
        frame.heap.budget.spend_on_elements(len(operands[0]) + len(operands[1]), expr.span, 1)
    return frame.compute(expr.op, expr.operands[-1].type, expr.type, operands, expr.span, on_arrays=False)


def _fill(frame: Frame, expr: ir.Fill) -> Any:
    extents, value = [frame.evaluate(extent) for extent in expr.extents], frame.evaluate(expr.value)
    return frame.heap.adopt(np.full(frame.new_shape(extents, expr.type, expr.span), value, dtype_of(expr.value.type)))


def _empty_buffer(frame: Frame, expr: ir.EmptyBuffer) -> Any:
    frame.heap.budget.spend_on_elements(count := frame.evaluate(expr.count), expr.span, 8)
    return frame.heap.adopt_list([GONE] * count, expr.type)


def _listed(frame: Frame, expr: ir.Listed) -> Any:
    shape = frame.new_shape([frame.evaluate(extent) for extent in expr.extents], expr.type, expr.span)
    if prod(shape) != len(expr.elements):
        raise Failure(expr.span, failures.wrong_count(len(shape)), len(expr.elements), *shape)
    elements = [frame.evaluate(element) for element in expr.elements]
    return frame.heap.adopt(np.array(elements, dtype_of(element_of(expr.type))).reshape(shape))


def _reduce(frame: Frame, expr: ir.Reduce) -> Any:
    result, shape = frame.reduce(expr)
    if not rank_of(expr.type):
        return scalar(result, expr.type)
    result = np.array(result, dtype_of(element_of(expr.type)), order="C")
    kept = [1 if expr.axis in (axis, None) else extent for axis, extent in enumerate(shape)]
    return frame.heap.adopt(result.reshape(kept) if expr.keep else result)


def _matmul(frame: Frame, expr: ir.Matmul) -> Any:
    left, right = frame.look_at(expr.left), frame.look_at(expr.right)
    if left.shape[1] != right.shape[0]:
        raise Failure(expr.span, failures.cannot_multiply(), *left.shape, *right.shape)
    frame.new_shape([left.shape[0], right.shape[1]], expr.type, expr.span)
    frame.heap.budget.spend_on_elements(left.size * right.shape[1], expr.span)
    return frame.heap.adopt(np.ascontiguousarray(reductions.matmul(left, right, element_of(expr.type), expr.span)))


def _succeeds(frame: Frame, expr: low.Succeeds) -> bool:
    try:
        return all(frame.evaluate(trial) is not False for trial in expr.trials)
    except Failure:
        return False


def text_of(frame: Frame, value: ir.Expr, exact: bool = False) -> str:
    text = to_text(
        _looked_at(frame, value), value.type, exact, partial(frame.heap.budget.spend_on_elements, span=value.span)
    )
    frame.heap.budget.spend_on_elements(8 * len(text), value.span)
    return text


_RULES: dict[type[ir.Expr], Callable[[Frame, Any], Any]] = {
    ir.Const: lambda frame, expr: scalar(expr.value, expr.type),
    ir.Read: _read,
    ir.Move: _move,
    ir.Duplicate: _duplicate,
    ir.Borrow: lambda frame, expr: frame.borrow(expr.place, expr.exclusive),
    ir.Extent: lambda frame, expr: frame.measure(expr.place).array.shape[expr.axis],
    ir.Length: lambda frame, expr: len(frame.measure(expr.place)),
    ir.EmptyBuffer: _empty_buffer,
    ir.CaseOf: lambda frame, expr: frame.load(expr.place).case,
    ir.Unwrap: _unwrap,
    ir.MakeCase: _make_case,
    ir.Stage: _stage,
    ir.Apply: _apply,
    ir.MakeTuple: lambda frame, expr: frame.heap.adopt_list([frame.evaluate(item) for item in expr.items], expr.type),
    ir.Format: lambda frame, expr: text_of(frame, expr.value, expr.exact),
    ir.Fill: _fill,
    ir.Listed: _listed,
    ir.Reduce: _reduce,
    ir.Matmul: _matmul,
    low.Succeeds: _succeeds,
}
