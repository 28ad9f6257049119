"""Blocks, branches, loops and jumps."""

from collections.abc import Sequence
from dataclasses import replace

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span, enclosing
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.code import EMPTY_TUPLE
from nadya.ir.types import BOOL, CODE, IDX, UNIT, UNKNOWN, Closure, Reference, Scalar, Type
from nadya.semantics.attributes import PLAIN_LOOP, LoopAttributes
from nadya.semantics.context import DISCARDED, Branch, Context
from nadya.semantics.extents import expect_declared
from nadya.semantics.fast_math import as_selection
from nadya.semantics.float_widths import suspects_of
from nadya.semantics.literals import literal_kind
from nadya.semantics.mismatches import conversion_fix
from nadya.semantics.ordering import hold_all, mark
from nadya.semantics.spelling import as_literal
from nadya.semantics.values import check_as, coerce, common_type, dereference, own
from nadya.semantics.variables import require_received
from nadya.syntax import tree


def check_statement(context: Context, node: tree.Node) -> None:
    context.database.poll()
    if type(node) is tree.Quote and context.is_run_time:
        context.lessons.folded.add(node)
    value = context.check(node, DISCARDED)
    if value.type is CODE:
        message = "nothing splices this `Code`, so it would never run"
        context.report(
            Code.TYPE_MISMATCH,
            node,
            message,
            "write `${…}` around it",
            (),
            (enclosing("Splice it", context.span(node), "${ ", " }"),),
        )
    elif type(value.type) is Closure and isinstance(node, tree.Call | tree.Apply) and value.type.given:
        context.report(Code.TYPE_MISMATCH, node, f"`{value.type}` is not given all its arguments, so nothing is called")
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
    if node.otherwise is None and expected is not DISCARDED and (expected is CODE or _ends_in_quote(node.then)):
        node = replace(node, otherwise=tree.Value(node.end, node.end, as_literal(CODE, EMPTY_TUPLE)))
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
    return emit_branches(context, node, [condition], [then, otherwise], "the branches of this `if`")


def _ends_in_quote(node: tree.Node) -> bool:
    return type(node.statements[-1] if isinstance(node, tree.Block) and node.statements else node) is tree.Quote


def emit_branches(
    context: Context,
    node: tree.Node,
    tests: Sequence[ir.Expr],
    branches: list[Branch],
    subject: str,
    are_written: bool = True,
) -> ir.Expr:
    """The first whose test holds runs, and otherwise the last, which has none. Only a written one ends a statement."""
    result, span = (
        _gather(context, node, branches, _type_of_branches(context, branches, subject), are_written),
        context.span(node),
    )
    rest: ir.Block = branches[-1].statements
    for test, branch in reversed(list(zip(tests, branches))):
        rest = [ir.If(span, test, branch.statements, rest)]
    context.emit(rest[0] if tests else ir.Scope(span, rest))
    context.reachable = any(branch.reachable for branch in branches)
    return result


def _branch(context: Context, node: tree.Node, expected: Type | None) -> Branch:
    return context.branch(lambda: enter_branch(context, node, expected))


def enter_branch(context: Context, node: tree.Node, expected: Type | None) -> ir.Expr:
    context.settle(Span(context.item, node.start, node.start))
    return check_sequence(context, node, expected)


def _type_of_branches(context: Context, branches: list[Branch], subject: str) -> Type:
    first, *others = [branch.value for branch in branches if branch.reachable] or [branches[-1].value]
    joined = first.type
    for other in others:
        if (type_ := common_type(context, joined, other.type)) is None:
            context.note_mismatch(joined, other.type)
            related = (Note(first.span, f"this one is `{first.type}`"),)
            fixes = [
                conversion_fix(a, b.type) for a, b in ((other, first), (first, other)) if isinstance(b.type, Scalar)
            ]
            message = f"{subject} are `{joined}` and `{other.type}`"
            hint = "convert one with `cast<T>(…)`" * all(isinstance(t, Scalar) for t in (joined, other.type))
            mismatch = Diagnostic(Code.TYPE_MISMATCH, other.span, message, "", related, hint, tuple(fixes))
            suspects = suspects_of(context, [first, other], (joined, other.type))
            context.diagnostics.append(mismatch._replace(suspects=suspects))
            return UNKNOWN
        joined = type_
    return joined


def _gather(context: Context, node: tree.Node, branches: list[Branch], type_: Type, settles: bool = True) -> ir.Expr:
    """End each branch by putting its value in one temporary."""
    span = context.span(node)
    is_plain = type_ is UNIT and all(isinstance(branch.value, ir.MakeTuple | ir.Invalid) for branch in branches)
    result = None if is_plain or type_ is UNKNOWN else build.temporary(type_, span)
    for branch in branches if result or context.destroys else ():
        with context.reopen(branch):
            if result:
                context.emit(ir.Let(branch.value.span, result, own(context, coerce(context, branch.value, type_))))
            if settles:
                context.settle(branch.value.span)
    return build.read(result, span) if result else ir.MakeTuple(UNIT, span, ()) if is_plain else context.invalid(span)


def check_while(context: Context, node: tree.While, expected: Type | None) -> ir.Expr:
    span = context.span(node)

    def fill() -> ir.Expr:
        condition = check_as(context, node.condition, BOOL)
        if not (type(condition) is ir.Const and condition.value):
            context.loops_with_break[-1] |= context.reachable
            context.emit(ir.If(condition.span, condition, [], [ir.Break(condition.span)]))
        return enter_branch(context, node.body, DISCARDED)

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
    context.parallel_loop = len(context.in_scope) if attributes.is_parallel else outer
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
    if not (context.signature or context.application):
        return context.fail(Code.SYNTAX, node, "`return` is only allowed inside a `fun` or a closure")
    expected = context.lessons.result if context.application else context.result.type
    value = context.check(node.value, expected) if node.value else context.unit(node)
    if context.application and context.reachable:
        context.returned.append(value.type)
        require_received(context, value)
    emit_return(context, value)
    return context.invalid(node)


def emit_return(context: Context, value: ir.Expr) -> None:
    span, result = value.span, context.result
    context.emit(ir.Let(span, result, own(context, coerce(context, value, result.type, ir.whole(result)))))
    if context.signature:
        subject = f"the result of `{context.signature.name}`"
        expect_declared(context, ir.whole(result), context.signature.result_shapes, context.sizes, subject, span, False)
    context.settle(span)
    context.emit(ir.Return(span))
