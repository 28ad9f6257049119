"""Float arithmetic on NumPy scalars and arrays alike, each operation rounded once."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from nadya.interpreter.values import dtype_of
from nadya.ir.floats import round_ratio
from nadya.ir.operations import Op
from nadya.ir.types import F32, F64, Float


def compute(op: Op, type_: Float, operands: list[Any]) -> Any:
    if op is Op.FMA:
        return fma(type_, *operands)
    if type_.bits > 16:
        return _OPERATIONS[op](*operands)
    # f32 has more than twice the digits, so rounding twice gives the same as rounding once.
    result = _OPERATIONS[op](*[operand.astype(np.float32) for operand in operands])
    return result if result.dtype == bool else result.astype(dtype_of(type_))


def narrow(wide: Any, type_: Float) -> Any:
    """An f64 to any float type."""
    if type_ is F64 or type_ is F32:
        return wide.astype(dtype_of(type_))
    single = wide.astype(np.float32)
    return _round_to_odd(single, wide - single.astype(np.float64)).astype(dtype_of(type_))


def fma(type_: Float, x: Any, y: Any, z: Any) -> Any:
    if type_ is F64:
        return np.vectorize(_exact_fma, otypes=[np.float64])(x, y, z)[()]
    product, addend = x.astype(np.float64) * y.astype(np.float64), z.astype(np.float64)
    total = product + addend
    addend_part = total - product
    error = (product - (total - addend_part)) + (addend - addend_part)
    return narrow(_round_to_odd(total, error), type_)


def _round_to_odd(rounded: Any, error: Any) -> Any:
    """Of the two floats around `rounded + error`, the odd one: a later, coarser rounding then sees no false tie."""
    is_even = np.asarray(rounded).view(f"u{rounded.dtype.itemsize}") & 1 == 0
    neighbour = np.nextafter(rounded, np.copysign(np.inf, error).astype(rounded.dtype))
    return np.where(is_even & np.isfinite(rounded) & (error != 0), neighbour, rounded)[()]


def _exact_fma(x: float, y: float, z: float) -> float:
    x, y, z = float(x), float(y), float(z)
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    (a, b), (c, d), (e, f) = x.as_integer_ratio(), y.as_integer_ratio(), z.as_integer_ratio()
    numerator = a * c * f + e * b * d
    return round_ratio(numerator, b * d * f, F64) if numerator else x * y + z


def _maximum(x: Any, y: Any) -> Any:
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))[()]


_OPERATIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.REM: np.fmod,
    Op.NEG: operator.neg,
    Op.ABS: operator.abs,
    Op.MAX: _maximum,
    Op.MIN: lambda x, y: -_maximum(-x, -y),
    Op.SQRT: np.sqrt,
    Op.FLOOR: np.floor,
    Op.CEIL: np.ceil,
    Op.ROUND: np.rint,
    Op.IS_NAN: np.isnan,
    Op.IS_INF: np.isinf,
}
