"""The built-ins for maths, conversions, text and failure."""

import math

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.floats import largest
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, STRING, UNIT, UNKNOWN, Float, Integer, Scalar, Type, element_of, rank_of, with_rank
from nadya.semantics.builtin_calls import Builtin, BuiltinCall
from nadya.semantics.context import Context
from nadya.semantics.operators import agree, apply, check_operands
from nadya.semantics.ordering import hold, mark
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.values import check_as, coerce, inspectable, value_of


def scalar_type_argument(context: Context, call: BuiltinCall) -> Type:
    type_ = TypeReader(context).read(call.types[0])
    if isinstance(type_, Scalar) or type_ is UNKNOWN:
        return type_
    return context.fail(
        Code.TYPE_MISMATCH, call.types[0], f"expected a scalar type such as `f32`, found `{type_}`"
    ).type


def cast(value: ir.Expr, element: Type, span: Span, op: Op = Op.CAST) -> ir.Expr:
    if element is UNKNOWN:
        return ir.Invalid(UNKNOWN, span)
    return ir.Apply(with_rank(element, rank_of(value.type)), span, op, (value,))


def _maths(context: Context, call: BuiltinCall) -> ir.Expr:
    return apply(context, Op(call.name), check_operands(context, call.arguments, call.expected), call.span)


def _select(context: Context, call: BuiltinCall) -> ir.Expr:
    condition = value_of(context, call.arguments[0])
    condition = coerce(context, condition, with_rank(BOOL, rank_of(condition.type)))
    since = mark(context)
    choices = agree(context, Op.SELECT, check_operands(context, call.arguments[1:], call.expected), call.span)
    if choices is None or condition.type is UNKNOWN:
        return context.invalid(call.span)
    operands = [hold(context, condition, since), *choices]
    type_ = with_rank(element_of(choices[0].type), max(rank_of(operand.type) for operand in operands))
    return ir.Apply(type_, call.span, Op.SELECT, operands, scope=context.scope_for(choices[0]))


def _cast(context: Context, call: BuiltinCall) -> ir.Expr:
    op, wanted = Op(call.name), scalar_type_argument(context, call)
    operands = agree(context, op, [value_of(context, call.arguments[0])], call.span)
    if operands is None:
        return context.invalid(call.span)
    given = element_of(operands[0].type)
    differs = isinstance(given, Scalar) and isinstance(wanted, Scalar) and (wanted is BOOL or wanted.bits != given.bits)
    if op is Op.BITCAST and differs:
        message = f"`bitcast` needs two number types of one size, not `{given}` and `{wanted}`"
        return context.fail(Code.TYPE_MISMATCH, call.span, message)
    return cast(operands[0], wanted, call.span, op)


def _extreme(context: Context, call: BuiltinCall) -> ir.Expr:
    type_ = scalar_type_argument(context, call)
    values: dict[str, int | float] = {}
    if isinstance(type_, Float):
        values = {"inf": math.inf, "nan": math.nan, "minOf": -largest(type_), "maxOf": largest(type_)}
    elif isinstance(type_, Integer):
        values = {"minOf": type_.minimum, "maxOf": type_.maximum}
    if call.name in values:
        return ir.Const(type_, call.span, values[call.name])
    if type_ is not UNKNOWN:
        context.report(Code.TYPE_MISMATCH, call.span, f"`{type_}` has no `{call.name}`")
    return context.invalid(call.span)


def _print(context: Context, call: BuiltinCall) -> ir.Expr:
    context.emit(ir.Print(call.span, inspectable(context, value_of(context, call.arguments[0]))))
    return ir.MakeTuple(UNIT, call.span, ())


def _format(context: Context, call: BuiltinCall) -> ir.Expr:
    value = inspectable(context, value_of(context, call.arguments[0]))
    return context.bind(ir.Format(STRING, call.span, value, exact=call.name == "repr"))


def _except(context: Context, call: BuiltinCall) -> ir.Expr:
    message = (
        check_as(context, call.arguments[0], STRING)
        if call.arguments
        else ir.Const(STRING, call.span, "assertion failed")
    )
    context.emit(ir.Fail(call.span, inspectable(context, message)))
    return context.invalid(call.span)


def _assert(context: Context, call: BuiltinCall) -> ir.Expr:
    condition = check_as(context, call.arguments[0], BOOL)
    failure = context.branch(lambda: _except(context, call._replace(arguments=call.arguments[1:])))
    context.emit(ir.If(call.span, condition, [], failure.statements))
    return ir.MakeTuple(UNIT, call.span, ())


SCALAR_BUILTINS = {
    **dict.fromkeys(("abs", "sqrt", "floor", "ceil", "round", "isNaN", "isInf"), Builtin(_maths, range(1, 2))),
    **dict.fromkeys(("exp", "log", "sin", "cos", "tanh", "erf"), Builtin(_maths, range(1, 2))),
    **dict.fromkeys(("min", "max", "pow"), Builtin(_maths, range(2, 3))),
    "fma": Builtin(_maths, range(3, 4)),
    "select": Builtin(_select, range(3, 4)),
    **dict.fromkeys(("cast", "bitcast"), Builtin(_cast, range(1, 2), types=range(1, 2))),
    **dict.fromkeys(("inf", "nan", "minOf", "maxOf"), Builtin(_extreme, range(1), types=range(1, 2))),
    "print": Builtin(_print, range(1, 2)),
    **dict.fromkeys(("toStr", "repr"), Builtin(_format, range(1, 2))),
    "except": Builtin(_except, range(1, 2)),
    "assert": Builtin(_assert, range(1, 3)),
}
