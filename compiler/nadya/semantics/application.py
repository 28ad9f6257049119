"""Calls a closure, or gives it some of its arguments."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import product

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import STRING, UNIT, UNKNOWN, Closure, depth_of, tuple_of
from nadya.ir.unions import closures_of
from nadya.limits import MAX_TYPE_DEPTH, MAX_TYPE_SIZE
from nadya.query.engine import QueryCycle
from nadya.semantics.arguments import checked, hold_arguments, lend
from nadya.semantics.builtin_calls import give_up
from nadya.semantics.closures import parameters_of
from nadya.semantics.context import Context
from nadya.semantics.control import emit_branches, emit_return
from nadya.semantics.keys import Application, ClosureCode, Endless, Outcome, closure_type, code_of
from nadya.semantics.literals import literal_kind
from nadya.semantics.nesting import TooDeep
from nadya.semantics.ordering import Mark, hold, hold_indices, mark
from nadya.semantics.places import storage_of
from nadya.semantics.signatures import is_lent, with_ranks_of
from nadya.semantics.sites import node_at
from nadya.semantics.values import coerce, dereference, note_wider, own, place_of, unpack
from nadya.semantics.variables import borrow_variables
from nadya.syntax import tree

_MOST_NUMBER_TYPES_TRIED = 4


def apply_closure(context: Context, node: tree.Node, callee: ir.Expr, arguments: Sequence[tree.Node]) -> ir.Expr:
    """Arguments that are left over go to the result."""
    span, arguments = context.span(node), arguments or [tree.TupleOf(node.end - 2, node.end, [])]
    while arguments:
        callee = dereference(context, callee)
        closures = [closure for closure in closures_of(callee.type) if isinstance(closure, Closure)]
        if not closures:
            message = f"this has too many arguments: the others give `{callee.type}`, which cannot be called"
            if callee.type is not UNKNOWN:
                context.report(Code.TYPE_MISMATCH, span, message)
            return give_up(context, span, arguments)
        missing = min(len(code_of(closure).declared) - closure.given for closure in closures)
        if isinstance(node, tree.Call) and missing == 1 < len(arguments) == _parts_of_last_parameter(
            context, closures[0]
        ):
            arguments = [tree.TupleOf(arguments[0].start, arguments[-1].end, arguments)]
        given, arguments = arguments[:missing], arguments[missing:]
        if isinstance(callee.type, Closure):
            callee = _apply(context, node, callee, callee.type, given)
        else:
            callee = _apply_choice(context, node, callee, given)
    return callee


def _parts_of_last_parameter(context: Context, closure: Closure) -> int:
    written = node_at(context.database, code_of(closure).site)[0]
    last = parameters_of(written)[-1] if isinstance(written, tree.Lambda | tree.LetFunction) else None
    return len(last.items) if isinstance(last, tree.TupleOf) else 1


def _apply_choice(context: Context, node: tree.Node, callee: ir.Expr, nodes: Sequence[tree.Node]) -> ir.Expr:
    """The arguments are computed once, and each branch makes the call that a single closure would get."""
    span, callee, since = context.span(node), *_marked_callee(context, callee)
    computed = [part for part in nodes if not literal_kind(context, part)]
    marked = [_marked_argument(context, context.check(part)) for part in computed]
    values = hold_arguments(context, marked)
    place = place_of(context, hold(context, callee, since) if since else callee)
    held = {part: _repeatable(context, value) for part, value in zip(computed, values)}
    cases = range(len(closures_of(place.type)))

    def call(case: int) -> ir.Expr:
        arguments = [checked(part, copy(held[part])) if part in held else part for part in nodes]
        return own(
            context, apply_closure(context, node, build.read(build.payload(place, case), callee.span), arguments)
        )

    branches = [context.branch(partial(call, case)) for case in cases]
    tests = [build.is_case(place, case, span) for case in cases[:-1]]
    return emit_branches(context, node, tests, branches, "the results of these closures", are_written=False)


def _repeatable(context: Context, value: ir.Expr) -> ir.Expr:
    if type(value) is ir.Borrow and value.exclusive:
        return build.borrow(hold_indices(context, value.place), value.span, exclusive=True)
    return value if is_lent(value.type) and isinstance(value, ir.Read) else context.bind(value)


def _marked_callee(context: Context, callee: ir.Expr) -> tuple[ir.Expr, Mark | None]:
    """With no mark if no argument could change it."""
    if isinstance(callee, ir.Read) and callee.place.is_direct and not callee.place.local.mutable:
        return callee, None
    return own(context, callee) if callee.type.holds_exclusive else callee, mark(context)


def _marked_argument(context: Context, value: ir.Expr) -> tuple[ir.Expr, Mark]:
    return value if is_lent(value.type) else own(context, value), mark(context)


def _apply(context: Context, node: tree.Node, callee: ir.Expr, closure: Closure, nodes: Sequence[tree.Node]) -> ir.Expr:
    code, span, marked = code_of(closure), context.span(node), []
    callee, since = _marked_callee(context, callee)
    # In a call of itself, a literal is meant as what the parameter is now.
    hints = (code.assumed[-1][0].arguments if code.assumed else code.declared)[closure.given :]
    for part, declared, hint in zip(nodes, code.declared[closure.given :], hints):
        value = context.check(part, declared or hint)
        if declared:
            value = coerce(context, value, with_ranks_of(declared, value.type))
        marked.append(_marked_argument(context, value))
    values = hold_arguments(context, marked)
    callee = hold(context, callee, since) if since else callee
    if any(value.type is UNKNOWN for value in values):
        return context.invalid(span)
    parts, held = _parts(context, callee), len(closure.copied)
    if len(values) + closure.given < len(code.declared):
        items = [own(context, part) for part in (*parts, *values)]
        partial_ = closure_type(code, tuple([item.type for item in items[held:]]))
        return context.invalid(span) if UNKNOWN in partial_.items else context.bind(ir.MakeTuple(partial_, span, items))
    literals = {
        at: part
        for at, part in enumerate(nodes, closure.given)
        if not code.declared[at] and literal_kind(context, part)
    }
    arguments = parts[held:] + values
    key, outcome = _choose_instance(context, code, arguments, literals, span)
    return _call(context, node, key, outcome, [*parts[:held], *arguments], [callee, *values])


def _parts(context: Context, callee: ir.Expr) -> list[ir.Expr]:
    if context.itself and isinstance(callee, ir.Read) and callee.place.local is context.itself[0]:
        return [build.read(place, callee.span) for place in context.itself[1]]
    return unpack(context, callee)


def _choose_instance(
    context: Context, code: ClosureCode, arguments: list[ir.Expr], literals: dict[int, tree.Node], span: Span
) -> tuple[Application, Outcome]:
    """If `i32` or `f64` does not suit, a literal takes a type that the body would mix it with."""
    key, outcome = _instance(context, code, arguments, span)
    groups = [[at] for at in literals] + [list(literals)] * (len(literals) > 1)
    for number, group in product(outcome.wanted[:_MOST_NUMBER_TYPES_TRIED], groups):
        reported = len(context.diagnostics)
        retyped = [context.check(literals[at], number) if at in group else value for at, value in enumerate(arguments)]
        other = None if context.diagnostics[reported:] else _instance(context, code, retyped, span)
        del context.diagnostics[reported:]
        if other and not other[1].wanted and other[1].result is not UNKNOWN:
            arguments[:] = retyped
            return other
    return key, outcome


def _instance(context: Context, code: ClosureCode, arguments: list[ir.Expr], span: Span) -> tuple[Application, Outcome]:
    types = tuple([argument.type for argument in arguments])
    for key, result in code.assumed:
        if key.arguments == types:
            return key, Outcome(result)
    key = Application(closure_type(code), types)
    if max(len(code.assumed), *map(depth_of, types)) > MAX_TYPE_DEPTH or tuple_of(types).size > MAX_TYPE_SIZE:
        message = f"`{key.closure}` is called with ever larger types, and each call needs an instance of its own"
        outcome = Outcome(
            UNKNOWN, endless=Diagnostic(Code.LIMIT, span, message, hint="keep what grows in a list or another union")
        )
    else:
        try:
            outcome = context.environment.outcome_of(context.database, key)
        except TooDeep:
            raise
        except QueryCycle:
            message = f"`{key.closure}` is handed itself, so its result would be needed to find its result"
            outcome = Outcome(UNKNOWN, endless=Diagnostic(Code.LIMIT, span, message, hint="write it with `let rec`"))
    if found := outcome.endless:
        if context.application:
            raise Endless(found)
        context.report(
            found.code, span, found.message, found.hint, (Note(found.span, "it grows here"),) * (found.span != span)
        )
    return key, outcome


def _call(
    context: Context, node: tree.Node, key: Application, outcome: Outcome, values: list[ir.Expr], handed: list[ir.Expr]
) -> ir.Expr:
    span = context.span(node)
    if not outcome.endless:
        context.calls.setdefault(key, span)
    context.wanted += outcome.wanted
    context.stagings += outcome.is_staged
    for variable, type_ in outcome.widened:
        note_wider(context, storage_of(context.variables[variable[:2]]), type_, span)
    hidden = borrow_variables(context, key.variables, handed, span)
    exclusive = {value.place.local for value in (*values, *hidden) if type(value) is ir.Borrow and value.exclusive}
    arguments = [lend(context, value, exclusive) if is_lent(value.type) else own(context, value) for value in values]
    if outcome.result is UNKNOWN or any(value.type is UNKNOWN for value in (*arguments, *hidden)):
        return context.bind(context.invalid(span))
    lent = frozenset(at for at, value in enumerate(values) if is_lent(value.type) and not value.type.holds_exclusive)
    result = build.temporary(outcome.result or UNIT, span)
    context.emit(ir.Call(span, result, key, key.closure.name or "lambda", [*arguments, *hidden], lent))
    if outcome.result:
        return build.read(result, span)
    if key == context.application and node in context.tail_calls:
        emit_return(context, context.unit(node))
    context.emit(ir.Fail(span, ir.Const(STRING, span, "a closure that never returns has returned")))
    return context.invalid(span)
