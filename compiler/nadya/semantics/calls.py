"""Calls, in either spelling, of functions and built-ins."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import SCALARS, UNKNOWN, Reference, Type
from nadya.semantics.context import Context, Mention
from nadya.semantics.definitions import Kind
from nadya.semantics.extents import expect_arguments, expect_declared, names_used
from nadya.semantics.names import look_up
from nadya.semantics.ordering import Mark, hold, hold_indices, mark
from nadya.semantics.places import check_borrow
from nadya.semantics.signatures import Instance, Parameter, Passing, Signature, fix_ranks, open_ranks_of, signature_of
from nadya.semantics.values import coerce, dereference, own, place_of
from nadya.syntax import tree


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


def check_call(context: Context, node: tree.Call | tree.Apply, expected: Type | None) -> ir.Expr:
    span = context.span(node)
    callee, arguments = _callee_and_arguments(node)
    types = callee.arguments if type(callee) is tree.Generic else ()
    name = callee.base if type(callee) is tree.Generic else callee
    if type(name) is tree.Name and name.text not in context.names:
        kind, item = look_up(context, name.text)
        signature = signature_of(context.database, item) if item and kind is Kind.FUNCTION else None
        if item and signature:
            context.mentions.append(Mention(context.span(name), item))
            arguments = _spread(node, arguments, len(signature.parameters))
            if types:
                return _give_up(context, span, arguments, f"`{name.text}` takes no type arguments")
            return _call_function(context, node, item, signature, arguments)
        builtin: Builtin | None = context.environment.builtins.get(name.text)
        if builtin and kind is not Kind.REPORTED:
            context.mentions.append(Mention(context.span(name), name.text))
            arguments = _spread(node, arguments, builtin.arguments[-1])
            return _call_builtin(context, builtin, BuiltinCall(name.text, span, types, arguments, None, expected))
    type_ = context.check(name).type
    if type_ is not UNKNOWN and type(arguments[0] if arguments else None) is tree.ListOf:
        return context.fail(Code.SYNTAX, span, "an index has no space before its `[`")
    if type_ is not UNKNOWN:
        hint = "is an operator or a comma missing?" if type(node) is tree.Apply else "index with `[…]`"
        context.report(Code.TYPE_MISMATCH, name, f"this is `{type_}`, not a function, so it cannot be called", hint)
    return _give_up(context, span, arguments)


def emit_call(
    context: Context, instance: Instance, signature: Signature, arguments: list[ir.Expr], span: Span
) -> ir.Expr:
    """Call with arguments that have the parameters' types, checking the extents that the signature names."""
    sizes: dict[str, ir.Local] = {}
    if signature.result_shapes or any(parameter.shapes for parameter in signature.parameters):
        used = names_used(signature)
        pairs = zip(signature.parameters, arguments)
        arguments = [_pinned(context, value) if p.shapes or p.name in used else value for p, value in pairs]
        places = [build.read(a.place, a.span) if isinstance(a, ir.Borrow | ir.Move) else a for a in arguments]
        sizes = expect_arguments(context, signature, places, assumed=False)
    result = build.temporary(signature.result, span)
    context.calls.setdefault(instance, span)
    lent = frozenset([at for at, parameter in enumerate(signature.parameters) if parameter.passing is Passing.LENT])
    context.emit(ir.Call(span, result, instance, signature.name, arguments, lent))
    expect_declared(context, ir.whole(result), signature.result_shapes, sizes, "the result", span, assumed=True)
    return build.read(result, span)


def _callee_and_arguments(node: tree.Node) -> tuple[tree.Node, Sequence[tree.Node]]:
    if type(node) is tree.Call:
        return tree.ungrouped(node.callee), node.arguments
    arguments = []
    while type(node) is tree.Apply:
        arguments.append(node.argument)
        node = node.callee
    return tree.ungrouped(node), arguments[::-1]


def _spread(node: tree.Node, arguments: Sequence[tree.Node], wanted: int) -> Sequence[tree.Node]:
    """`f (a, b)` is `f(a, b)`, unless `f` takes just one argument."""
    is_tuple = type(node) is tree.Apply and len(arguments) == 1 and wanted != 1
    return arguments[0].items if is_tuple and isinstance(arguments[0], tree.TupleOf) else arguments


def _give_up(context: Context, span: Span, arguments: Sequence[tree.Node], message: str = "") -> ir.Expr:
    """The arguments of a call that cannot be made may still have mistakes of their own, and hovers."""
    for argument in arguments:
        if type(argument) is not tree.Name or argument.text not in SCALARS:
            context.check(argument.value or argument.name if type(argument) is tree.Named else argument, UNKNOWN)
    return context.fail(Code.TYPE_MISMATCH, span, message) if message else context.invalid(span)


def _wrong_count(name: str, wanted: range, given: int, noun: str) -> str:
    counts = " or ".join(map(str, wanted))
    return f"`{name}` takes {counts} {noun}{'s' * (counts != '1')}, but {given} {'is' if given == 1 else 'are'} given"


def _call_builtin(context: Context, builtin: Builtin, call: BuiltinCall) -> ir.Expr:
    last = call.arguments[-1] if call.arguments else None
    if builtin.takes_keep and type(last) is tree.Named and last.name.text == "keep":
        call = call._replace(arguments=call.arguments[:-1], keep=last.value)
    for wanted, given, noun in (builtin.arguments, call.arguments, "argument"), (builtin.types, call.types, "type"):
        if len(given) not in wanted:
            return _give_up(context, call.span, call.arguments, _wrong_count(call.name, wanted, len(given), noun))
    return builtin.check(context, call)


def _call_function(
    context: Context, node: tree.Node, item: Item, signature: Signature, nodes: Sequence[tree.Node]
) -> ir.Expr:
    span, count = context.span(node), len(signature.parameters)
    if len(nodes) < count and type(node) is tree.Apply:
        return context.unsupported(span, "partial application is")
    if len(nodes) != count:
        return _give_up(
            context, span, nodes, _wrong_count(signature.name, range(count, count + 1), len(nodes), "argument")
        )
    ranks: list[int] = []
    marked = [(_check_argument(context, *pair, ranks), mark(context)) for pair in zip(signature.parameters, nodes)]
    held = [_hold_argument(context, value, since) for value, since in reversed(marked)][::-1]
    signature = signature.with_ranks(tuple(ranks))
    if any(UNKNOWN in (value.type, parameter.type) for value, parameter in zip(held, signature.parameters)):
        return context.bind(ir.Invalid(signature.result, span))
    exclusive = {value.place.local for value in held if type(value) is ir.Borrow and value.exclusive}
    arguments = [
        _lend(context, value, exclusive) if parameter.passing is Passing.LENT else own(context, value)
        for parameter, value in zip(signature.parameters, held)
    ]
    return emit_call(context, Instance(item, tuple(ranks)), signature, arguments, span)


def _check_argument(context: Context, parameter: Parameter, node: tree.Node, ranks: list[int]) -> ir.Expr:
    if parameter.passing is Passing.EXCLUSIVE and isinstance(written := tree.ungrouped(node), tree.Borrow):
        value = check_borrow(context, written, parameter.type, as_exclusive=True)
    else:
        value = context.check(node, parameter.type)
    found = open_ranks_of(parameter.type, value.type)
    ranks += found
    wanted = fix_ranks(parameter.type, iter(found)) if found else parameter.type
    value = coerce(context, value if type(wanted) is Reference else dereference(context, value), wanted)
    return value if parameter.passing is Passing.LENT and not wanted.holds_exclusive else own(context, value)


def _hold_argument(context: Context, value: ir.Expr, since: Mark) -> ir.Expr:
    if type(value) is ir.Borrow and value.exclusive:  # Its loan starts at the call.
        return build.borrow(hold_indices(context, value.place, since), value.span, exclusive=True)
    return hold(context, value, since)


def _lend(context: Context, value: ir.Expr, borrowed_exclusively: set[ir.Local]) -> ir.Expr:
    """`t[ranges]` is a copy, though one is made only where the callee could tell."""
    if type(value) is ir.Read and value.place.is_view and value.place.local in borrowed_exclusively:
        value = context.bind(value)
    return build.borrow(place_of(context, value), value.span)


def _pinned(context: Context, value: ir.Expr) -> ir.Expr:
    """An argument in a form whose place can be looked at before the call."""
    if type(value) is ir.Borrow:
        return build.borrow(hold_indices(context, value.place), value.span, value.exclusive)
    if isinstance(value, ir.Read | ir.Move) and not value.place.is_view:
        return value
    return own(context, context.bind(value))
