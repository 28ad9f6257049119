"""What a built-in is, and the part of calling one that they all share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.types import SCALARS, UNKNOWN, Type
from nadya.semantics.context import Context
from nadya.semantics.type_scope import wrong_count
from nadya.syntax import tree

JUXTAPOSED_HINT = "is an operator or a comma missing?"
_USAGE = {
    "print": 'it prints one value and a newline: write `print("")`, or `print("x is " + toStr(x))`',
    "tensor": "write `tensor((m, n), 0.0f)`, or `tensor((2,), {a, b})`",
    **{name: f"it compares two values; `reduce{name.title()}` takes one tensor" for name in ("min", "max")},
    **{name: f"write `{name}<f32>(x)`" for name in ("cast", "bitcast")},
    **{name: f"write `{name}<f32>()`" for name in ("inf", "nan", "minOf", "maxOf")},
}


class BuiltinCall(NamedTuple):
    name: str
    span: Span
    types: Sequence[tree.Node]
    arguments: Sequence[tree.Node]
    keep: tree.Node | None
    expected: Type | None


class Builtin(NamedTuple):
    check: Callable[[Context, BuiltinCall], ir.Expr]
    arguments: range
    types: range = range(1)
    takes_keep: bool = False


def call_builtin(context: Context, builtin: Builtin, call: BuiltinCall) -> ir.Expr:
    last = call.arguments[-1] if call.arguments else None
    if builtin.takes_keep and type(last) is tree.Named and last.name.text == "keep":
        call = call._replace(arguments=call.arguments[:-1], keep=last.value)
    elif builtin.takes_keep and type(last) is tree.Named:
        hint = f"only `keep` is named: write `{call.name}(t, 1)` or `{call.name}(t, 1, keep: true)`"
        return context.fail(Code.UNKNOWN_NAME, last.name, f"`{call.name}` has no `{last.name.text}`", hint)
    for wanted, given, noun in (builtin.arguments, call.arguments, "argument"), (builtin.types, call.types, "type"):
        if len(given) not in wanted:
            message = wrong_count(call.name, wanted, len(given), noun)
            return give_up_on_count(context, call.span, call.arguments, message, _USAGE.get(call.name, ""))
    return builtin.check(context, call)


def give_up_on_count(
    context: Context, span: Span, arguments: Sequence[tree.Node], message: str, hint: str = ""
) -> ir.Expr:
    """`f(a b)` lacks a comma, which its argument's error says."""
    reported = len(context.diagnostics)
    value = give_up(context, span, arguments)
    if not any(found.hint is JUXTAPOSED_HINT for found in context.diagnostics[reported:]):
        context.report(Code.TYPE_MISMATCH, span, message, hint)
    return value


def give_up(context: Context, span: Span, arguments: Sequence[tree.Node]) -> ir.Expr:
    """The arguments of a call that cannot be made may still have mistakes of their own, and hovers."""
    for argument in arguments:
        if type(argument) is not tree.Name or argument.text not in SCALARS:
            context.check(argument.value or argument.name if type(argument) is tree.Named else argument, UNKNOWN)
    return context.invalid(span)
