"""The values of literals, and the integer arithmetic that needs no interpreter."""

import math
import re
from collections.abc import Callable
from typing import TypeAlias

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.floats import round_decimal, round_ratio
from nadya.ir.frozen import frozen
from nadya.ir.types import (
    F32,
    F64,
    I32,
    IDX,
    SCALARS,
    TYPE,
    UNKNOWN,
    Float,
    Integer,
    Literal,
    Type,
    element_of,
    target_of,
)
from nadya.limits import MAX_NUMBER_LENGTH
from nadya.syntax import tree

NUMBER = re.compile(
    r"(0[xX][0-9a-fA-F]+|[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?)([iu](?:8|16|32|64)|b?f16|f32|f64|f|i|idx)?"
)
INTEGER_OPERATORS = frozenset("+-*/%")

_SUFFIXES = {**SCALARS, "f": F32, "i": IDX}
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,6}\}|.)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\\": "\\", '"': '"', "'": "'"}

Report: TypeAlias = Callable[[Code, tree.Node, str, str], None]


def literal(type_: Type, value: int | float | str) -> Literal:
    text = f'"{repr(value)[1:-1]}"' if isinstance(value, str) else repr(value).lower()
    return Literal(type_, math.nan if value != value else value, text)  # One NaN, which equals itself in a key.


def as_literal(type_: Type, constant: ir.Constant, text: str = "…") -> Literal:
    """`text` is for what is neither a number nor a string."""
    if isinstance(constant, int | float | str):
        return literal(type_, constant)
    return Literal(type_, frozen(constant), str(constant) if type_ is TYPE else text)


def read_number(report: Report, node: tree.Number, expected: Type | None, negated: tree.Node | None) -> Literal | None:
    """`negated` is the `-` expression around it, which is part of the literal so that `-128i8` fits."""
    whole_node = negated or node
    if len(node.text) > MAX_NUMBER_LENGTH:
        report(Code.LIMIT, whole_node, f"a number has at most {MAX_NUMBER_LENGTH} characters", "")
        return None
    if (
        type(expected) is Integer
        and node.text.isdecimal()
        and node.text.isascii()
        and not negated
        and int(node.text) <= expected.maximum
    ):
        return Literal(expected, int(node.text), "")
    parts = NUMBER.fullmatch(node.text.replace("_", ""))
    if not parts:
        hint = "a number is decimal or starts with `0x`, and a suffix is a type, as in `2u8`, or `i` for `idx`"
        report(Code.SYNTAX, whole_node, f"`{node.text}` is not a number", hint)
        return None
    digits, is_whole = parts[1], not (parts[2] or parts[3])
    type_ = _SUFFIXES[parts[4]] if parts[4] else expected and element_of(target_of(expected))
    if not (parts[4] or type(type_) is Float or (type(type_) is Integer and is_whole)):
        type_ = I32 if is_whole else F64
    sign = -1 if negated else 1
    whole = int(digits, 16 if digits[1:2] in ("x", "X") else 10) if is_whole else None
    if type(type_) is Float:
        number = round_decimal(digits, type_) if whole is None else round_ratio(whole, 1, type_)
        if math.isfinite(number):
            return Literal(type_, sign * number, "")
    elif type(type_) is Integer and whole is not None and type_.minimum <= sign * whole <= type_.maximum:
        return Literal(type_, sign * whole, "")
    if parts[4] or expected is not UNKNOWN:
        hint = (
            f"`{type_}` holds whole numbers from {type_.minimum} to {type_.maximum}" if type(type_) is Integer else ""
        )
        report(Code.TYPE_MISMATCH, whole_node, f"`{'-' * (sign < 0)}{node.text}` does not fit in `{type_}`", hint)
    return None


def read_text(report: Report, node: tree.Text) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] in _ESCAPES:
            return _ESCAPES[escape[1]]
        code = int(escape[1][2:-1], 16) if len(escape[1]) > 1 else -1
        if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF:
            return chr(code)
        where = tree.Node(node.start + 1 + escape.start(), node.start + 1 + escape.end())
        report(Code.SYNTAX, where, f"unknown escape `{escape[0]}`", r"the escapes are \n \t \r \0 \\ \" \u{…}")
        return ""

    return _ESCAPE.sub(unescape, node.text[1:-1])


def compute_integer(operator: str, left: int | None, right: int, type_: Integer) -> int | None:
    """None if it would wrap or fail."""
    if left is None or (operator in "/%" and right == 0):
        return None
    if operator in "/%":
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        result = quotient if operator == "/" else left - quotient * right
    else:
        result = left * right if operator == "*" else left + right if operator == "+" else left - right
    return result if type_.wrap(result) == result else None
