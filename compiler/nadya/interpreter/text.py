"""`toStr` and `repr`."""

import math
from typing import Any

from nadya.interpreter.values import Pointer, TensorValue, scalar
from nadya.ir.floats import round_decimal
from nadya.ir.types import BOOL, Buffer, Float, Reference, Struct, Tensor, Tuple, Type


def to_text(value: Any, type_: Type, exact: bool) -> str:
    if isinstance(type_, Reference):
        value.tag.require_valid()
        return to_text(value.container[value.key] if isinstance(value, Pointer) else value, type_.target, exact)
    if isinstance(type_, Tensor):
        assert isinstance(value, TensorValue)
        elements = [to_text(scalar(item, type_.element), type_.element, exact) for item in value.array.flat]
        return f"tensor({_tuple([str(extent) for extent in value.array.shape])},{{{','.join(elements)}}})"
    if isinstance(type_, Buffer):
        return f"[{','.join([to_text(item, type_.element, exact) for item in value])}]"
    if isinstance(type_, Struct):
        texts = [to_text(item, item_type, exact) for item, item_type in zip(value, type_.items)]
        fields = [f"{field}:{text}" for field, text in zip(type_.info.fields, texts)]
        return texts[0] if type_.is_vector else f"{type_.info.name}({','.join(fields)})"
    if isinstance(type_, Tuple):
        return _tuple([to_text(item, item_type, exact) for item, item_type in zip(value, type_.items)])
    if isinstance(type_, Float):
        return _shortest(float(value), type_) if exact and math.isfinite(value) else f"{float(value):f}"
    return str(bool(value)).lower() if type_ is BOOL else str(value)


def _tuple(items: list[str]) -> str:
    return f"({','.join(items)}{',' * (len(items) == 1)})"


def _shortest(value: float, type_: Float) -> str:
    """The fewest digits that, correctly rounded, read back as the same value."""
    decimals = next(n for n in range(17) if round_decimal(f"{value:.{n}e}", type_) == value)
    scientific = f"{value:.{decimals}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:.{max(decimals - exponent, 1)}f}" if -4 <= exponent < 16 else scientific
