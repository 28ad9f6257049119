"""Checks a closure's body for one set of argument types, and finds what it returns."""

from collections.abc import Iterator

from nadya.diagnostics.codes import Code
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import F64, I32, UNIT, UNKNOWN, Float, Tuple, Type, Union, tuple_of
from nadya.semantics.bindings import require_declared
from nadya.semantics.captures import enter_surroundings, parameter_for
from nadya.semantics.closures import parameters_of
from nadya.semantics.context import Context
from nadya.semantics.control import check_sequence, emit_return
from nadya.semantics.declarations import report_duplicates
from nadya.semantics.keys import Application, Outcome, closure_type
from nadya.semantics.patterns import bind_in_place
from nadya.semantics.places import storage_of
from nadya.semantics.sites import node_at, span_at
from nadya.semantics.sources import Instance
from nadya.semantics.type_scope import declared_type
from nadya.semantics.values import common_type
from nadya.semantics.variables import receive_variables, require_received
from nadya.syntax import tree


def check_closure_body(context: Context, key: Application) -> tuple[list[ir.Local], Outcome]:
    """Gives the parameters: the copies, the arguments, and the variables."""
    code, span = key.code, span_at(context.database, key.code.site)
    node = node_at(context.database, code.site)[0]
    context.application, context.fast_scope, context.has_scopes = key, code.scope, code.scope is not None
    context.result = build.temporary(context.lessons.result or UNIT, span)
    hidden = receive_variables(context, key.variables, span)
    copies = enter_surroundings(context, code.site, code.surroundings)
    context.destroys = any(type_.holds_drop for type_ in key.arguments)
    binders, body = (
        (parameters_of(node), node.body) if isinstance(node, tree.Lambda | tree.LetFunction) else _as_call(node, key)
    )
    is_recursive = isinstance(node, tree.LetFunction) and node.recursive is not None
    if isinstance(node, tree.LetFunction) and is_recursive:
        type_ = closure_type(code._replace(assumed=(*code.assumed, (key, context.lessons.result))))
        context.itself = context.define(node.name, type_, ir.Role.PARAMETER), [storage_of(copy) for copy in copies]
        context.tail_calls = set(_tails(body))
    report_duplicates(
        context, [name for binder in binders for name in tree.defined_names(binder) if name.text != "_"], "parameter"
    )
    parameters = [_define(context, *pair) for pair in zip(binders, key.arguments)]
    context.settle(span)
    value = check_sequence(context, body, context.lessons.result)
    require_received(context, value)
    results = [*context.returned, *[value.type] * context.reachable]
    if is_recursive or context.returned:
        _learn_result(context, [type_ for type_ in results if not type_.holds_unknown])
        result = context.lessons.result or (UNKNOWN if results else None)
    else:
        result = next(iter(results), None)
        context.result = build.temporary(result or UNIT, span)
    emit_return(context, value)
    is_staged = bool(context.stagings or context.staged_users)
    outcome = Outcome(result, is_staged, tuple(dict.fromkeys(context.wanted)), tuple(context.widened))
    return [*copies, *parameters, *hidden], outcome


def _as_call(function: tree.Node, key: Application) -> tuple[list[tree.Node], tree.Node]:
    """`f` as a value is `lambda(a, b) { f(a, b) }`."""
    start, end = function.start, function.end
    names = [tree.Name(start, end, f"argument {number}") for number in range(1, len(key.arguments) + 1)]
    if key.code.declared == (UNIT,):
        return [tree.TupleOf(start, end, [])], tree.Apply(start, end, function, tree.TupleOf(start, end, []))
    return [tree.Binder(start, end, name, None) for name in names], tree.Call(start, end, function, names)


def _tails(node: tree.Node) -> Iterator[tree.Node]:
    match node:
        case tree.Block(statements=[*_, last]) | tree.Group(inner=last) | tree.Arm(body=last):
            yield from _tails(last)
        case tree.If() | tree.Match():
            for branch in node.arms if isinstance(node, tree.Match) else filter(None, [node.then, node.otherwise]):
                yield from _tails(branch)
        case _:
            yield node


def _define(context: Context, binder: tree.Node, type_: Type) -> ir.Local:
    local = parameter_for(binder.name.text if isinstance(binder, tree.Binder) else "", type_, context.span(binder))
    if isinstance(binder, tree.Binder):
        local.span = context.span(binder.name)
        context.introduce(local)
    _take_apart(context, binder, storage_of(local), is_named=True)
    return local


def _take_apart(context: Context, binder: tree.Node, place: ir.Place, is_named: bool = False) -> None:
    span, whole = context.span(binder), build.target(place)
    if isinstance(binder, tree.Binder):
        if binder.type:
            require_declared(context, binder, place)
        if not is_named:
            bind_in_place(context, binder.name, place)
        return
    items = list(tree.children(binder))
    if len(items) == 1:
        _take_apart(context, items[0], place)
    elif isinstance(whole.type, Tuple) and len(whole.type.items) == len(items):
        for item, field in zip(items, build.fields_of(whole)):
            _take_apart(context, item, field)
    else:
        if whole.type is not UNKNOWN:
            context.report(
                Code.TYPE_MISMATCH, span, f"this takes a tuple of {len(items)} values, but is given `{whole.type}`"
            )
        for name in tree.defined_names(binder):
            context.define(name, UNKNOWN, ir.Role.BINDING)


def _learn_result(context: Context, results: list[Type]) -> None:
    """From the least that it could return, upwards. So `0` in a base case is at first an `i32`."""
    lessons, joined = context.lessons, context.lessons.result
    for type_ in results:
        wider = common_type(context, joined, type_) if joined else type_
        if joined and wider is None:
            context.note_mismatch(joined, type_)
        joined = joined if joined and (wider is None or wider.holds_unknown) else wider
    if joined and joined is not lessons.result:
        lessons.expect_result(joined)
    elif joined and context.wanted:
        if lessons.other_results is None:
            others = dict.fromkeys(_with_number(context, joined, number) for number in context.wanted)
            lessons.other_results = [joined, *(other for other in reversed(others) if other is not joined)]
        if lessons.other_results:
            lessons.expect_result(lessons.other_results.pop())


def _with_number(context: Context, type_: Type, number: Type) -> Type:
    """In place of each type that a literal might have given."""
    if isinstance(type_, Tuple):
        return tuple_of(tuple([_with_number(context, item, number) for item in type_.items]))
    if isinstance(type_, Union) and type_.info.item:
        arguments = [_with_number(context, a, number) if isinstance(a, Type) else a for a in type_.info.arguments]
        return declared_type(context.database, Instance(type_.info.item, "", tuple(arguments))).type
    return number if type_ is I32 or (type_ is F64 and isinstance(number, Float)) else type_
