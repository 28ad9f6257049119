"""Makes closures: of a lambda, of a `let` with parameters, and of a function that is named and not called."""

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.types import (
    UNKNOWN,
    Closure,
    Literal,
    Type,
    Variable,
    depth_of,
    leaves_rank_open,
    types_among,
)
from nadya.limits import MAX_TYPE_SIZE
from nadya.semantics.bindings import Binders
from nadya.semantics.captures import as_nothing, capture_for_closure
from nadya.semantics.context import Context
from nadya.semantics.keys import Application, ClosureCode, Surroundings, closure_type
from nadya.semantics.sites import span_at
from nadya.semantics.spelling import as_literal
from nadya.syntax import tree


def check_lambda(context: Context, node: tree.Lambda, expected: Type | None) -> ir.Expr:
    return _make_written(context, node, "")


def check_let_function(context: Context, node: tree.LetFunction, expected: Type | None) -> ir.Expr:
    value = _make_written(context, node, node.name.text)
    is_folded = context.is_run_time or node in context.lessons.folded
    if value.type.is_staged and is_folded and (nothing := as_nothing(value.type)) is not None:
        local = context.local_for(
            as_literal(value.type, nothing, str(value.type)), node.name.text, context.span(node.name)
        )
        context.introduce(local)
    elif value.type.is_staged and is_folded:
        message = "this closure quotes a local, so it exists only at compile time, but it also holds a run-time value"
        context.define(node.name, context.fail(Code.NOT_COMPILE_TIME, node.name, message).type, ir.Role.BINDING)
    else:
        context.emit(ir.Let(context.span(node), local := context.define(node.name, value.type, ir.Role.BINDING), value))
        context.foldable.update({} if context.is_run_time else {local: node})
    return context.unit(node)


def parameters_of(node: tree.Lambda | tree.LetFunction) -> list[tree.Node]:
    """Binders and tuples of them. `let f(a, b)` has two, as `lambda(a, b)` does, and `let f (a, b)` has one."""
    written = list(node.parameters)
    if (
        isinstance(node, tree.LetFunction)
        and isinstance(first := written[0], tree.TupleOf)
        and first.start == node.name.end
    ):
        written[:1] = first.items or [first]
    parameters = [tree.Binder(p.start, p.end, p, None) if isinstance(p, tree.Name) else p for p in written]
    return [_without_brackets(parameter) for parameter in parameters] or [tree.TupleOf(node.start, node.start, [])]


def _without_brackets(node: tree.Node) -> tree.Node:
    return _without_brackets(node.items[0]) if isinstance(node, tree.TupleOf) and len(node.items) == 1 else node


def _make_written(context: Context, node: tree.Lambda | tree.LetFunction, name: str) -> ir.Expr:
    declared = tuple([Binders(context, mutable=False).expected_type(part) for part in parameters_of(node)])
    value = make_closure(context, node, name.partition("'")[0], declared)
    if isinstance(value.type, Closure):
        is_open = [not type_ or leaves_rank_open(type_) for type_ in declared]
        arguments = tuple([UNKNOWN if open_ or not type_ else type_ for type_, open_ in zip(declared, is_open)])
        context.closures.append(Application(value.type, arguments))
    return value


def make_closure(context: Context, node: tree.Node, name: str, declared: tuple[Type | None, ...]) -> ir.Expr:
    site, span = context.site(node), context.span(node)
    names_locals = context.is_run_time or node in context.lessons.folded
    captures, copies, is_generator = capture_for_closure(context, site, span, names_locals)
    meanings = [capture.means for capture in captures] + list(context.arguments.values())
    inner = types_among([means.type if isinstance(means, Literal | Variable) else means for means in meanings])
    # Top-level statements make only so many closures, so theirs are no sign of a recursion that never ends.
    depth = max(map(depth_of, inner), default=0) + (context.application is not None or context.signature is not None)
    surroundings = Surroundings(
        tuple(context.arguments.items()), context.struct, context.sight, context.position, captures
    )
    type_ = closure_type(ClosureCode(name, site, depth, surroundings, declared, context.fast_scope, is_generator))
    if type_.size > MAX_TYPE_SIZE:
        return context.fail(
            Code.LIMIT, span_at(context.database, site), f"a closure holds at most {MAX_TYPE_SIZE} parts"
        )
    return ir.MakeTuple(type_, span, copies)
