"""Reductions and `matmul`, in the orders that docs/language.md defines."""

import operator
from collections.abc import Callable
from functools import reduce as fold
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.interpreter import floats
from nadya.interpreter.arithmetic import compute
from nadya.interpreter.values import Array, Failure, dtype_of
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.ir.operations import SUM_BLOCK, SUM_LANES, Op, Reduction
from nadya.ir.types import IDX, Float, Integer, Type


def reduce(reduction: Reduction, array: Array, element: Type, axis: int | None, span: Span) -> Any:
    """The result lacks the axis, or all axes."""
    rows = as_rows(array, axis)
    if reduction is Reduction.ANY or reduction is Reduction.ALL:
        return rows.any(-1) if reduction is Reduction.ANY else rows.all(-1)
    if reduction is Reduction.SUM or reduction is Reduction.MEAN:
        if not isinstance(element, Float):
            return _integer_sum(rows, element, span)
        is_blocked = axis in (None, array.ndim - 1)
        total = _blocked_sum(rows, element) if is_blocked else _add_in_order(_zeros(rows), rows, element)
        return total if reduction is Reduction.SUM else mean(total, rows.shape[-1], element)
    if rows.shape[-1] == 0:
        raise Failure(span, failures.empty_reduction(reduction))
    if reduction is Reduction.ARG_MAX:
        return np.argmax(rows.astype(np.float64) if isinstance(element, Float) else rows, axis=-1)
    op = Op.MAX if reduction is Reduction.MAX else Op.MIN
    while (count := rows.shape[-1]) > 1:
        half = (count + 1) // 2
        rows = compute(op, element, element, [rows[..., :half], rows[..., -half:]], span, on_arrays=True)
    return rows[..., 0]


def as_rows(array: Array, axis: int | None) -> Array:
    """With what is reduced as the last axis."""
    return array.reshape(-1) if axis is None else np.moveaxis(array, axis, -1)


def mean(total: Any, count: int, element: Float) -> Any:
    return floats.narrow(total.astype(np.float64) / np.float64(count), element)


def combine(update: ir.Accumulate, before: Any, values: list[Any]) -> Any:
    """The result of a parallel reduction."""
    type_ = update.place.type
    if update.value.type is not IDX:
        return fold(
            lambda total, value: compute(update.op, type_, type_, [total, value], update.span, False), values, before
        )
    total = fold(_EXACT[update.op], values, before)
    if not (isinstance(type_, Integer) and type_.minimum <= total <= type_.maximum):
        raise Failure(update.span, failures.total_does_not_fit(str(type_)))
    return total


_EXACT: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.MUL: lambda x, y: max(-(1 << 65), min(x * y, 1 << 65)),  # Past every type, only a zero brings it back.
    Op.MIN: min,
    Op.MAX: max,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
}


def matmul(left: Array, right: Array, element: Type, span: Span) -> Array:
    total = np.zeros((left.shape[0], right.shape[1]), dtype_of(element))
    for k in range(left.shape[1] if total.size else 0):
        factors = [left[:, k : k + 1], right[k : k + 1]]
        if isinstance(element, Float):
            total = floats.fma(element, factors[0], factors[1], total)
        else:
            product = compute(Op.MUL, element, element, factors, span, on_arrays=True)
            total = compute(Op.ADD, element, element, [total, product], span, on_arrays=True)
    return total


def _integer_sum(rows: Array, element: Type, span: Span) -> Any:
    if element is IDX and rows.size:
        exact = rows.astype(object)
        compute(Op.ADD, IDX, IDX, [np.cumsum(exact, -1) - exact, exact], span, on_arrays=True)  # Each step must fit.
    return rows.sum(-1, dtype=rows.dtype)


def _zeros(rows: Array) -> Array:
    return np.zeros(rows.shape[:-1], rows.dtype)


def _add_in_order(total: Any, rows: Array, element: Float) -> Any:
    for position in range(rows.shape[-1]):
        total = floats.compute(Op.ADD, element, [total, rows[..., position]])
    return total


def _blocked_sum(rows: Array, element: Float) -> Any:
    whole = rows.shape[-1] // SUM_BLOCK
    blocks = rows[..., : whole * SUM_BLOCK].reshape(*rows.shape[:-1], whole, SUM_BLOCK)
    sums = _block_sum(blocks, element)
    if rows.shape[-1] % SUM_BLOCK or not whole:
        sums = np.concatenate([sums, _block_sum(rows[..., None, whole * SUM_BLOCK :], element)], -1)
    while (count := sums.shape[-1]) > 1:
        pairs = floats.compute(Op.ADD, element, [sums[..., : count - 1 : 2], sums[..., 1::2]])
        sums = np.concatenate([pairs, sums[..., count - count % 2 :]], -1)
    return sums[..., 0]


def _block_sum(blocks: Array, element: Float) -> Any:
    rounds = blocks.shape[-1] // SUM_LANES
    dealt = blocks[..., : rounds * SUM_LANES].reshape(*blocks.shape[:-1], rounds, SUM_LANES).swapaxes(-1, -2)
    lanes = _add_in_order(_zeros(dealt), dealt, element)
    while (half := lanes.shape[-1] // 2) > 0:
        lanes = floats.compute(Op.ADD, element, [lanes[..., :half], lanes[..., half:]])
    return _add_in_order(lanes[..., 0], blocks[..., rounds * SUM_LANES :], element)
