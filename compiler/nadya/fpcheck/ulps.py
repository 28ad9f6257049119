"""The distance of a float from an exact value."""

import math
from typing import Any

from mpmath import mp

from nadya.ir.floats import smallest_normal
from nadya.ir.types import Float


def error_in_ulps(value: float, exact: Any, type_: Float) -> float:
    """In units of the last place of the exact value. Infinity stands for the first power of two that overflows."""
    if math.isnan(value) or mp.isnan(exact):
        return 0.0 if math.isnan(value) and mp.isnan(exact) else math.inf
    overflow = mp.ldexp(1, type_.max_exponent + 1)
    got, exact = (max(-overflow, min(each, overflow)) for each in (mp.mpf(value), exact))
    exponent = mp.frexp(max(abs(exact), smallest_normal(type_)))[1]
    return float(abs(mp.ldexp(mp.fsub(got, exact), type_.precision - exponent)))
