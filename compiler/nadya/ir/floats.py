"""Exact rounding to the four float types, for literals and for the interpreter."""

import math
import struct

from nadya.ir.types import BF16, F64, Float, Integer, Scalar


def round_decimal(text: str, type_: Float) -> float:
    """The value of `type_` nearest to a decimal number. Going through f64 would round twice."""
    nearest = float(text)
    if type_ is F64 or nearest == 0 or not math.isfinite(nearest):
        return nearest
    digits, _, exponent = text.lower().partition("e")
    whole, _, fraction = digits.partition(".")
    scale = int(exponent or 0) - len(fraction)
    return round_ratio(int(whole + fraction) * 10 ** max(scale, 0), 10 ** max(-scale, 0), type_)


def round_ratio(numerator: int, denominator: int, type_: Float) -> float:
    """The value of `type_` nearest to a fraction with a positive denominator; ties go to even."""
    sign, numerator = (-1.0, -numerator) if numerator < 0 else (1.0, numerator)
    exponent = numerator.bit_length() - denominator.bit_length()
    if numerator << max(-exponent, 0) < denominator << max(exponent, 0):
        exponent -= 1
    last_place = max(exponent, 1 - type_.max_exponent) - type_.precision + 1
    denominator <<= max(last_place, 0)
    units, remainder = divmod(numerator << max(-last_place, 0), denominator)
    units += 2 * remainder + (units & 1) > denominator
    if units and units.bit_length() + last_place > type_.max_exponent + 1:
        return sign * math.inf
    return sign * math.ldexp(units, last_place)


def to_bytes(value: float, type_: Float) -> bytes:
    """Little-endian. The value must be one of the type's."""
    return struct.pack("<f", value)[2:] if type_ is BF16 else struct.pack("<" + "efd"[type_.bits // 32], value)


def from_bytes(content: bytes, type_: Scalar) -> int | float:
    """Any scalar, little-endian."""
    if not isinstance(type_, Float):
        return int.from_bytes(content, "little", signed=isinstance(type_, Integer) and type_.is_signed)
    code, content = ("f", bytes(2) + content) if type_ is BF16 else ("efd"[type_.bits // 32], content)
    return float(struct.unpack("<" + code, content)[0])


def largest(type_: Float) -> float:
    return math.ldexp(2 - 2.0 ** (1 - type_.precision), type_.max_exponent)


def smallest_normal(type_: Float) -> float:
    return math.ldexp(1, 1 - type_.max_exponent)
