"""View steps on NumPy arrays, with Nadya's checks in place of NumPy's clamping."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.interpreter.values import Array, Failure
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.limits import MAX_TENSOR_BYTES

Evaluate = Callable[[ir.Expr], Any]


def index_key(array: Array, step: ir.Index, evaluate: Evaluate) -> tuple[int | slice, ...]:
    key: list[int | slice] = []
    for axis, extent in zip(step.axes, array.shape):
        if isinstance(axis, ir.Range):
            key.append(_slice(axis, extent, step.span, evaluate))
        elif 0 <= (index := evaluate(axis)) < extent:
            key.append(index)
        else:
            raise Failure(axis.span, failures.OUT_OF_BOUNDS, index, extent)
    return tuple(key)


def take_step(array: Array, step: ir.Step, evaluate: Evaluate) -> Array:
    match step:
        case ir.Index():
            return array[index_key(array, step, evaluate)]
        case ir.Transpose():
            return array.T
        case ir.Reverse():
            return np.flip(array, step.axis)
        case ir.Group():
            size, extent = evaluate(step.size), len(array)
            if size <= 0 or extent % size:
                raise Failure(step.span, failures.BAD_GROUP, extent, size)
            shape = checked_shape([extent // size, size, *array.shape[1:]], array.itemsize, step.span)
            return array.reshape(shape)
        case ir.Stretch():
            return np.broadcast_to(array, list(map(evaluate, step.extents)))
        case ir.Conform():
            shape = tuple(map(evaluate, step.extents))
            if [extent for extent in shape if extent != 1] != [extent for extent in array.shape if extent != 1]:
                raise Failure(step.span, failures.cannot_store(len(shape), array.ndim), *shape, *array.shape)
            return array.reshape(shape)
    assert isinstance(step, ir.Reshape)
    shape = checked_shape([evaluate(extent) for extent in step.extents], array.itemsize, step.span)
    if prod(shape) != array.size:
        raise Failure(step.span, failures.cannot_reshape(array.ndim, len(shape)), *array.shape, *shape)
    if not array.flags.c_contiguous:
        raise Failure(step.span, failures.NOT_CONTIGUOUS)
    return array.reshape(shape)


def checked_shape(extents: Sequence[int], item_size: int, span: Span) -> tuple[int, ...]:
    for extent in extents:
        if extent < 0:
            raise Failure(span, failures.NEGATIVE_EXTENT, extent)
    if prod([max(extent, 1) for extent in extents]) * item_size > MAX_TENSOR_BYTES:
        raise Failure(span, failures.too_large(len(extents)), *extents)
    return tuple(extents)


def _slice(axis: ir.Range, extent: int, span: Span, evaluate: Evaluate) -> slice:
    start, stop, step = [evaluate(bound) if bound else None for bound in (axis.start, axis.stop, axis.step)]
    if step == 0:
        raise Failure(span, failures.ZERO_STEP)
    step = step or 1
    start = start if start is not None else 0 if step > 0 else extent - 1
    stop = stop if stop is not None else extent if step > 0 else -1
    selected = range(start, stop, step)
    if not selected:
        return slice(0, 0)
    if not (0 <= start < extent and 0 <= selected[-1] < extent):
        raise Failure(span, failures.RANGE_OUT_OF_BOUNDS, start, stop, step, extent)
    return slice(start, stop if stop >= 0 else None, step)
