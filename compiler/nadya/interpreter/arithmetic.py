"""Elementwise operations. Integers are computed exactly, as Python integers or arrays of them, and then wrapped."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.interpreter import floats
from nadya.interpreter.values import Failure, dtype_of, scalar
from nadya.ir import failures
from nadya.ir.floats import round_ratio
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, F32, IDX, Float, Integer, Type


def compute(op: Op, source: Type, result: Type, operands: list[Any], span: Span, on_arrays: bool) -> Any:
    """`source` and `result` are element types."""
    if op in _COMPARISONS:
        value = _COMPARISONS[op](*operands)
    elif op is Op.SELECT:
        value = np.where(operands[0], *[np.asarray(choice, dtype_of(result)) for choice in operands[1:]])
    elif op is Op.BITCAST:
        value = np.asarray(operands[0], dtype_of(source)).view(dtype_of(result))
    elif op is Op.CAST:
        value = cast(np.asarray(operands[0], dtype_of(source)), source, result)
    elif type(source) is Float:
        value = floats.compute(op, source, operands)
    elif type(result) is Integer:
        exact = [np.asarray(operand).astype(object) for operand in operands] if on_arrays else operands
        value = _integer(op, result, exact, span)
    else:
        value = _OTHERS[op](*operands)
    return np.asarray(value).astype(dtype_of(result), order="C") if on_arrays else scalar(value, result)


def cast(array: Any, source: Type, result: Type) -> Any:
    if isinstance(source, Float):
        array = array.astype(np.float64)
    if result is BOOL:
        return array != 0
    if isinstance(result, Float):
        if result is F32 and isinstance(source, Integer) and source.bits == 64:
            return np.vectorize(lambda n: round_ratio(int(n), 1, F32), otypes=[np.float32])(array)
        return floats.narrow(array.astype(np.float64), result)
    assert isinstance(result, Integer)
    if not isinstance(source, Float):
        return array.astype(dtype_of(result))
    too_large = array >= float(result.maximum + 1)
    inside = np.where(np.isnan(array) | too_large, 0.0, np.maximum(array, float(result.minimum)))
    return np.where(too_large, np.asarray(result.maximum, dtype_of(result)), inside.astype(dtype_of(result)))


def _integer(op: Op, type_: Integer, operands: list[Any], span: Span) -> Any:
    if op is Op.DIV or op is Op.REM:
        _fail_where(operands[1] == 0, operands, span, failures.DIVISION_BY_ZERO)
    counted = [operands[0], operands[1] % type_.bits] if op is Op.SHL or op is Op.SHR else operands
    exact = _INTEGER[op](*counted)
    if op is Op.CONVERT or type_ is IDX:
        outside = (exact < type_.minimum) | (exact > type_.maximum)
        if outside is not False:
            message = failures.does_not_fit(type_.name) if op is Op.CONVERT else failures.overflow(op, len(operands))
            _fail_where(outside, operands, span, message)
        return exact
    return type_.wrap(exact)


def _fail_where(failed: Any, operands: list[Any], span: Span, message: str) -> None:
    if failed is not False:
        failed, *operands = np.broadcast_arrays(failed, *[np.asarray(operand, object) for operand in operands])
        if failed.any():
            raise Failure(span, message, *[operand.flat[np.argmax(failed)] for operand in operands])


def _divide(x: Any, y: Any) -> Any:
    return abs(x) // abs(y) * (1 - 2 * ((x < 0) != (y < 0)))


def _choose(condition: Any, x: Any, y: Any) -> Any:
    return (x if condition else y) if isinstance(condition, bool) else np.where(condition, x, y)


_COMPARISONS: dict[Op, Callable[[Any, Any], Any]] = {
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.GT: operator.gt,
    Op.GE: operator.ge,
}
_OTHERS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: lambda x: x ^ True,
    Op.INVERT: lambda x: x ^ True,
}
_INTEGER: dict[Op, Callable[..., Any]] = {
    **_OTHERS,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: _divide,
    Op.REM: lambda x, y: x - _divide(x, y) * y,
    Op.SHL: operator.lshift,
    Op.SHR: operator.rshift,
    Op.NEG: operator.neg,
    Op.INVERT: operator.invert,
    Op.ABS: operator.abs,
    Op.MIN: lambda x, y: _choose(x < y, x, y),
    Op.MAX: lambda x, y: _choose(x < y, y, x),
    Op.CONVERT: lambda x: x,
}
