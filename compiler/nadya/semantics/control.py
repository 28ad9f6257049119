"""Blocks, branches, loops and jumps."""

from collections.abc import Sequence

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Note, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import BOOL, IDX, UNIT, UNKNOWN, Reference, Scalar, Type
from nadya.semantics.attributes import PLAIN_LOOP, LoopAttributes
from nadya.semantics.context import DISCARDED, Branch, Context
from nadya.semantics.extents import expect_declared
from nadya.semantics.fast_math import as_selection
from nadya.semantics.literals import literal_kind
from nadya.semantics.ordering import hold_all, mark
from nadya.semantics.values import check_as, coerce, common_type, conversion_fix, dereference, own
from nadya.syntax import tree


def check_statement(context: Context, node: tree.Node) -> None:
    context.database.poll()
    value = context.check(node, DISCARDED)
    is_computed = type(value) is ir.Read and value.place.local.role is ir.Role.TEMPORARY and not value.place.is_view
    if not (is_computed or value.type is UNKNOWN or (type(value) is ir.MakeTuple and value.type is UNIT)):
        context.bind(own(context, value))  # It may still fail, and it is still a use.
    context.settle(context.span(node))


def check_sequence(context: Context, node: tree.Node, expected: Type | None) -> ir.Expr:
    """Check a body's statements into the current block, and give the value of the last."""
    statements: Sequence[tree.Node] = node.statements if type(node) is tree.Block else [node]
    has_value = bool(statements) and expected is not DISCARDED
    for statement in statements[:-1] if has_value else statements:
        check_statement(context, statement)
    if not has_value:
        return context.unit(node)
    value = context.check(statements[-1], expected)
    if not context.reachable:
        return context.invalid(value.span)
    # Read through a borrow here, while what it borrows is still in scope.
    return own(context, value if expected is None or isinstance(expected, Reference) else dereference(context, value))


def check_block(context: Context, node: tree.Block, expected: Type | None) -> ir.Expr:
    body = context.branch(lambda: check_sequence(context, node, expected))
    if not body.statements and not isinstance(body.value, ir.Move | ir.Borrow):
        return body.value
    result = _gather(context, node, [body], body.value.type)
    context.emit(ir.Scope(context.span(node), body.statements))
    context.reachable = body.reachable
    return result


def check_if(context: Context, node: tree.If, expected: Type | None) -> ir.Expr:
    condition = check_as(context, node.condition, BOOL)
    if node.otherwise is None:
        context.emit(ir.If(context.span(node), condition, _branch(context, node.then, DISCARDED).statements, []))
        return context.unit(node)
    # A literal takes its type from the other branch.
    then_kind, otherwise_kind = literal_kind(context, node.then), literal_kind(context, node.otherwise)
    order = -1 if then_kind and (not otherwise_kind or then_kind < otherwise_kind) else 1
    first_node, second_node = [node.then, node.otherwise][::order]
    first = _branch(context, first_node, expected)
    guide = first.value.type if first.reachable and (expected is None or order < 0) else expected
    second = _branch(context, second_node, expected if expected is DISCARDED else guide)
    then, otherwise = [first, second][::order]
    if context.fast_scope and (selection := as_selection(context, node, condition, then, otherwise)):
        return selection
    result = _gather(context, node, [then, otherwise], _type_of_branches(context, then, otherwise))
    context.emit(ir.If(context.span(node), condition, then.statements, otherwise.statements))
    context.reachable = then.reachable or otherwise.reachable
    return result


def _branch(context: Context, node: tree.Node, expected: Type | None) -> Branch:
    return context.branch(lambda: _enter(context, node, expected))


def _enter(context: Context, node: tree.Node, expected: Type | None) -> ir.Expr:
    context.settle(Span(context.item, node.start, node.start))
    return check_sequence(context, node, expected)


def _type_of_branches(context: Context, then: Branch, otherwise: Branch) -> Type:
    if not (then.reachable and otherwise.reachable):
        return (then if then.reachable else otherwise).value.type
    if type_ := common_type(then.value.type, otherwise.value.type):
        return type_
    message = f"the branches of this `if` are `{then.value.type}` and `{otherwise.value.type}`"
    related = (Note(then.value.span, f"this one is `{then.value.type}`"),)
    values = then.value, otherwise.value
    fixes = [conversion_fix(one, other.type) for one, other in (values[::-1], values) if isinstance(other.type, Scalar)]
    context.report(Code.TYPE_MISMATCH, otherwise.value.span, message, "", related, tuple(fixes))
    return UNKNOWN


def _gather(context: Context, node: tree.Node, branches: list[Branch], type_: Type) -> ir.Expr:
    """End each branch by putting its value in one temporary."""
    span = context.span(node)
    is_plain = type_ is UNIT and all(isinstance(branch.value, ir.MakeTuple | ir.Invalid) for branch in branches)
    result = None if is_plain or type_ is UNKNOWN else build.temporary(type_, span)
    for branch in branches if result or context.destroys else ():
        with context.reopen(branch):
            if result:
                context.emit(ir.Let(branch.value.span, result, own(context, coerce(context, branch.value, type_))))
            context.settle(branch.value.span)
    return build.read(result, span) if result else ir.MakeTuple(UNIT, span, ()) if is_plain else context.invalid(span)


def check_while(context: Context, node: tree.While, expected: Type | None) -> ir.Expr:
    span = context.span(node)

    def fill() -> ir.Expr:
        condition = check_as(context, node.condition, BOOL)
        if not (type(condition) is ir.Const and condition.value):
            context.loops_with_break[-1] |= context.reachable
            context.emit(ir.If(condition.span, condition, [], [ir.Break(condition.span)]))
        return _enter(context, node.body, DISCARDED)

    context.loops_with_break.append(False)
    context.emit(ir.Loop(span, context.branch(fill).statements))
    context.effects += 1  # It may never end.
    context.reachable = context.loops_with_break.pop()
    return context.unit(node)


def check_for(
    context: Context, node: tree.For, expected: Type | None, attributes: LoopAttributes = PLAIN_LOOP
) -> ir.Expr:
    span = context.span(node)
    written = [bound for bound in (node.first, node.stop, node.step) if bound]
    bounds = hold_all(context, [(check_as(context, bound, IDX), mark(context)) for bound in written])
    start, stop, step = [*bounds, build.index(1, span)][:3]
    if attributes.is_parallel and context.destroys:  # What only the bounds use must not die in an iteration.
        start, stop, step = [bound if type(bound) is ir.Const else context.bind(bound) for bound in (start, stop, step)]
        context.settle(Span(context.item, node.start, node.start))
    context.loops_with_break.append(False)
    outer = context.parallel_loop
    context.parallel_loop = span if attributes.is_parallel else outer
    with context.scope():
        variable = context.define(node.variable, IDX, ir.Role.BINDING)
        body = _branch(context, node.body, DISCARDED).statements
        context.emit(ir.For(span, variable, start, stop, step, body, *attributes))
    context.parallel_loop = outer
    context.loops_with_break.pop()
    return context.unit(node)


def check_jump(context: Context, node: tree.Jump, expected: Type | None) -> ir.Expr:
    if not context.loops_with_break:
        return context.fail(Code.SYNTAX, node, f"`{node.keyword.text}` is only allowed inside a loop")
    is_break = node.keyword.kind == "break"
    context.loops_with_break[-1] |= is_break and context.reachable
    context.settle(context.span(node))
    context.emit((ir.Break if is_break else ir.Continue)(context.span(node)))
    return context.invalid(node)


def check_return(context: Context, node: tree.Return, expected: Type | None) -> ir.Expr:
    if context.signature is None:
        return context.fail(Code.SYNTAX, node, "`return` is only allowed inside a `fun`")
    emit_return(context, context.check(node.value, context.result.type) if node.value else context.unit(node))
    return context.invalid(node)


def emit_return(context: Context, value: ir.Expr) -> None:
    span, result = value.span, context.result
    context.emit(ir.Let(span, result, own(context, coerce(context, value, result.type))))
    if context.signature:
        subject = f"the result of `{context.signature.name}`"
        expect_declared(context, ir.whole(result), context.signature.result_shapes, context.sizes, subject, span, False)
    context.settle(span)
    context.emit(ir.Return(span))
