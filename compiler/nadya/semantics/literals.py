"""Numbers, strings, bools and tuples as they are written."""

import math
import re
from collections.abc import Sequence

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.floats import round_decimal, round_ratio
from nadya.ir.types import (
    BOOL,
    F32,
    F64,
    I32,
    IDX,
    SCALARS,
    STRING,
    UNKNOWN,
    Float,
    Integer,
    Reference,
    Tuple,
    Type,
    element_of,
    target_of,
    tuple_of,
)
from nadya.limits import MAX_NUMBER_LENGTH, MAX_TYPE_SIZE
from nadya.semantics.context import Context
from nadya.semantics.definitions import Kind
from nadya.semantics.names import look_up
from nadya.semantics.ordering import hold_all, mark
from nadya.semantics.values import dereference, own
from nadya.syntax import tree

TYPED, UNTYPED_INTEGER, UNTYPED_FLOAT = range(3)

_SUFFIXES = {**SCALARS, "f": F32, "i": IDX}
_NUMBER = re.compile(
    r"(0[xX][0-9a-fA-F]+|[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?)([iu](?:8|16|32|64)|b?f16|f32|f64|f|i|idx)?"
)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,6}\}|.)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\\": "\\", '"': '"', "'": "'"}
_KEEP_OPERAND_TYPE = frozenset(
    {"+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "~"}
    | {"abs", "min", "max", "sqrt", "floor", "ceil", "round", "fma"}
)


def literal_kind(context: Context, node: tree.Node) -> int:
    """Whether an expression is made of literals without suffixes alone, and so takes its type from outside."""
    if type(node) is tree.Number:
        if node.text.isdecimal():
            return UNTYPED_INTEGER
        parts = _NUMBER.fullmatch(node.text.replace("_", ""))
        return TYPED if not parts or parts[4] else UNTYPED_FLOAT if parts[2] or parts[3] else UNTYPED_INTEGER
    if type(node) is tree.Group:
        return literal_kind(context, node.inner)
    if type(node) is tree.Unary and node.operator.kind in _KEEP_OPERAND_TYPE:
        return literal_kind(context, node.operand)
    if type(node) is tree.Block and len(node.statements) == 1:
        return literal_kind(context, node.statements[0])
    if type(node) is tree.Binary and node.operator.kind in _KEEP_OPERAND_TYPE:
        return _kind_of_parts(context, node, (node.right, node.left))
    if type(node) is tree.TupleOf:
        return _kind_of_parts(context, node, node.items)
    if type(node) is tree.Call and type(name := node.callee) is tree.Name and name.text in _KEEP_OPERAND_TYPE:
        is_builtin = name.text not in context.names and look_up(context, name.text).kind is Kind.NOTHING
        return _kind_of_parts(context, node, node.arguments) if is_builtin else TYPED
    return TYPED


def _kind_of_parts(context: Context, node: tree.Node, parts: Sequence[tree.Node]) -> int:
    if node not in context.literal_kinds:
        widest = TYPED
        for part in parts:
            kind = literal_kind(context, part)
            widest = kind and max(kind, widest)
            if not kind:
                break
        context.literal_kinds[node] = widest
    return context.literal_kinds[node]


def check_number(
    context: Context, node: tree.Number, expected: Type | None, negated: tree.Node | None = None
) -> ir.Expr:
    """`negated` is the `-` expression around it, which is part of the literal so that `-128i8` fits."""
    span = context.span(negated or node)
    if len(node.text) > MAX_NUMBER_LENGTH:
        return context.fail(Code.LIMIT, span, f"a number has at most {MAX_NUMBER_LENGTH} characters")
    parts = _NUMBER.fullmatch(node.text.replace("_", ""))
    if not parts:
        return context.fail(Code.SYNTAX, span, f"`{node.text}` is not a number", "a suffix is a type, as in `2u8`")
    digits, is_whole = parts[1], not (parts[2] or parts[3])
    type_ = _SUFFIXES[parts[4]] if parts[4] else expected and element_of(target_of(expected))
    if not (parts[4] or type(type_) is Float or (type(type_) is Integer and is_whole)):
        type_ = I32 if is_whole else F64
    sign = -1 if negated else 1
    whole = int(digits, 16 if digits[1:2] in ("x", "X") else 10) if is_whole else None
    if type(type_) is Float:
        number = round_decimal(digits, type_) if whole is None else round_ratio(whole, 1, type_)
        if math.isfinite(number):
            return ir.Const(type_, span, sign * number)
    elif type(type_) is Integer and whole is not None and type_.minimum <= sign * whole <= type_.maximum:
        return ir.Const(type_, span, sign * whole)
    if expected is UNKNOWN and not parts[4]:
        return context.invalid(span)
    hint = f"`{type_}` holds whole numbers from {type_.minimum} to {type_.maximum}" if type(type_) is Integer else ""
    return context.fail(Code.TYPE_MISMATCH, span, f"`{'-' * (sign < 0)}{node.text}` does not fit in `{type_}`", hint)


def check_text(context: Context, node: tree.Text, expected: Type | None) -> ir.Expr:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] in _ESCAPES:
            return _ESCAPES[escape[1]]
        code = int(escape[1][2:-1], 16) if len(escape[1]) > 1 else -1
        if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF:
            return chr(code)
        where = tree.Node(node.start + 1 + escape.start(), node.start + 1 + escape.end())
        context.report(Code.SYNTAX, where, f"unknown escape `{escape[0]}`", r"the escapes are \n \t \r \0 \\ \" \u{…}")
        return ""

    return ir.Const(STRING, context.span(node), _ESCAPE.sub(unescape, node.text[1:-1]))


def check_boolean(context: Context, node: tree.Boolean, expected: Type | None) -> ir.Expr:
    return ir.Const(BOOL, context.span(node), node.text == "true")


def check_tuple(context: Context, node: tree.TupleOf, expected: Type | None) -> ir.Expr:
    wanted = target_of(expected) if expected else None
    marked = []
    for position, item in enumerate(node.items):
        hint = wanted.items[position] if isinstance(wanted, Tuple) and len(wanted.items) == len(node.items) else None
        value = context.check(item, hint)
        if hint and not isinstance(hint, Reference):
            value = dereference(context, value)
        marked.append((own(context, value), mark(context)))
    items = [own(context, item) for item in hold_all(context, marked)]
    types = tuple([item.type for item in items])
    if UNKNOWN in types:
        return context.invalid(node)
    if sum(type_.size for type_ in types) > MAX_TYPE_SIZE:
        return context.fail(Code.LIMIT, node, f"a tuple has at most {MAX_TYPE_SIZE} parts", "use a tensor")
    return ir.MakeTuple(tuple_of(types), context.span(node), items)
