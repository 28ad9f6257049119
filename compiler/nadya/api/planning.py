"""From a call that Python has checked, a plan by which the trampoline makes others like it."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from nadya.api.arrays import layout_of
from nadya.api.results import word_count
from nadya.interpreter.values import dtype_of
from nadya.ir.types import BOOL, F32, F64, UNIT, Aggregate, Integer, Reference, Scalar, Tensor, Type, rank_of, target_of
from nadya.native import plans
from nadya.native.plans import Plan, Slot

_KINDS: dict[Type, int] = {BOOL: plans.BOOLEAN, F32: plans.SINGLE, F64: plans.DOUBLE}
# Converting any other could run Python code, which could change an array that has been read.
_PLAIN_SCALARS = {bool, int, float, *[np.dtype(code).type for code in "?bBhHiIlLqQefd"]}
_LARGEST_WORD = 2**63 - 1


def plan_call(
    entry: int, parameters: Sequence[Type], result: Type, values: Sequence[Any], fixes_extents: bool
) -> Plan | None:
    """For values of the same Python types, dtypes, ranks and layouts. None if only Python can make the call."""
    arguments, argument_words = (Slot * len(parameters))(), 0
    for slot, type_, value in zip(arguments, parameters, values):
        slot.first_word = argument_words
        if not _describe_argument(slot, type_, value, fixes_extents):
            return None
        argument_words += 1 + 2 * slot.rank
    parts = result.items if isinstance(result, Aggregate) and result.items else (result,)
    results, result_words = (Slot * len(parts))(), 0
    for slot, type_ in zip(results, parts):
        slot.first_word = result_words
        if not _describe(slot, type_):
            return None
        result_words += word_count(type_)
    return Plan(
        entry=entry,
        word_count=max(argument_words, result_words),
        arguments=arguments,
        argument_count=len(arguments),
        results=results,
        result_count=len(results),
        gives_tuple=parts[0] is not result,
    )


def _describe_argument(slot: Slot, type_: Type, value: Any, fixes_extents: bool) -> bool:
    target = target_of(type_)
    slot.python_type, slot.is_exclusive = type(value), isinstance(type_, Reference) and type_.exclusive
    if not isinstance(target, Tensor) and not slot.is_exclusive:
        return type(value) in _PLAIN_SCALARS and _describe(slot, target)
    element = target.element if isinstance(target, Tensor) else target
    if type(value) is not np.ndarray or not isinstance(element, Scalar):
        return False
    # Of the array's own class, since `long` and `long long` are equal dtypes of two classes.
    dtype, shape = value.dtype, value.shape
    _describe_array(slot, dtype, rank_of(target))
    if layout := layout_of(value):
        slot.unit_axes = layout.unit_axes
        slot.fixed_axis, slot.fixed_stride = 0 if layout.is_transposed else len(shape) - 1, layout.step * dtype.itemsize
    if fixes_extents:
        slot.extents = (ctypes.c_int64 * len(shape))(*shape)
    return bool(dtype == dtype_of(element)) and len(shape) == rank_of(target)


def _describe(slot: Slot, type_: Type) -> bool:
    if isinstance(type_, Tensor):
        _describe_array(slot, dtype_of(type_.element), type_.rank)
    elif isinstance(type_, Integer):
        slot.kind, slot.item_bytes = plans.SIGNED if type_.is_signed else plans.UNSIGNED, type_.bits // 8
        slot.minimum, slot.maximum = type_.minimum, min(type_.maximum, _LARGEST_WORD)
    else:
        slot.kind = _KINDS.get(type_, plans.NOTHING)
    return slot.kind != plans.NOTHING or type_ is UNIT


def _describe_array(slot: Slot, dtype: np.dtype[Any], rank: int) -> None:
    slot.kind, slot.dtype, slot.item_bytes, slot.rank = plans.ARRAY, dtype, dtype.itemsize, rank
