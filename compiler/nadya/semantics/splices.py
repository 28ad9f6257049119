"""`${ … }`, and what else is computed at compile time amid run-time code."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import CODE, STRING, UNIT, UNKNOWN, Literal, Scalar, Type
from nadya.semantics.captures import UNKNOWN_VALUE, enter_surroundings
from nadya.semantics.closures import check_let_function
from nadya.semantics.context import DISCARDED, Context
from nadya.semantics.control import check_block, check_sequence, emit_return
from nadya.semantics.expansion import Source, TopLevelLet
from nadya.semantics.keys import Purpose, Thunk
from nadya.semantics.names import global_or_unknown, hiding_let, is_unshadowed, unfit_for_constant
from nadya.semantics.sites import expansion_of, node_at
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.values import dereference, inspectable
from nadya.syntax import tree


def check_splice(context: Context, node: tree.Splice | tree.Quote, expected: Type | None) -> ir.Expr:
    with spliced(context, node, expected) as inner:
        return inner if isinstance(inner, ir.Expr) else context.check(inner, expected)


def check_generated(context: Context, node: tree.Generated, expected: Type | None) -> ir.Expr:
    """A quote is a scope of its own."""
    with context.inside(node.item):
        statements = node.statements
        block = tree.Block(statements[0].start, statements[-1].end, statements) if statements else tree.Block(0, 0, [])
        if any(map(tree.defined_names, statements)) or (len(statements) != 1 and expected is not DISCARDED):
            return check_block(context, block, expected)
        return (
            check_sequence(context, block, expected)
            if expected is DISCARDED
            else context.check(statements[0], expected)
        )


def check_value(context: Context, node: tree.Value, expected: Type | None) -> ir.Expr:
    if isinstance(node.value, ir.Expr):
        return node.value
    assert isinstance(node.value, Literal)
    return context.lift(node.value, context.span(node))


@contextmanager
def spliced(context: Context, node: tree.Node, expected: Type | None = None) -> Iterator[tree.Node | ir.Expr]:
    """Gives the value, or else the code, which is to be checked inside."""
    if isinstance(node, tree.Generated):
        with context.inside(node.item):
            yield (
                node.statements[0]
                if not tree.defined_names(node.statements[0])
                else check_generated(context, node, None)
            )
        return
    span, thunk = (
        context.span(node),
        context.thunk(node, expected if isinstance(expected, Scalar) else None, Purpose.SPLICE),
    )
    value = context.computed(thunk)
    expansion = expansion_of(context.database, thunk) if value and value.type is CODE else None
    if value and not expansion:
        yield context.lift(value, span)
    elif not expansion or expansion.problem:
        context.diagnostics += [expansion.problem] if expansion and expansion.problem else []
        context.emit(ir.Unparsed(span))
        yield context.invalid(span)
    else:
        outer = context.names
        context.names = {
            name: local for name, source in expansion.imports.items() if (local := _imported(context, source, span))
        }
        with context.inside(context.item, thunk):
            yield expansion.root
        context.names = outer


def _imported(context: Context, source: Source, span: Span) -> ir.Local | None:
    if isinstance(source, str):
        return context.names.get(source) or hiding_let(context, source, span)
    if not isinstance(source, TopLevelLet):
        return context.hosts.get(source)
    name, definition = source
    local = context.top_level_lets.get((definition.item, name.name)) if definition.item else None
    return local or global_or_unknown(context, name, span, definition)


def fold(context: Context, node: tree.Node, expected: Type | None) -> ir.Expr:
    """Of a node that uses `Code` or a `Type`, in a body that runs natively."""
    span = context.span(node)
    if isinstance(node, tree.Quote):
        return check_splice(context, node, expected)
    if isinstance(node, tree.LetFunction):
        return check_let_function(context, node, None)
    if isinstance(node, tree.Let):
        return _fold_let(context, node)
    callee, arguments = tree.callee_and_arguments(node) if isinstance(node, tree.Call | tree.Apply) else (node, ())
    is_print = tree.path_text(callee) == "print" and len(arguments) == 1 and is_unshadowed(context, "print")
    thunk = (
        context.thunk(arguments[0], None, Purpose.PRINTS_CODE)
        if is_print
        else context.thunk(node, None, Purpose.USES_CODE)
    )
    if not (value := context.computed(thunk)):
        return context.bind(context.invalid(span))
    if is_print:
        context.emit(ir.Print(span, context.lift(value, span)))
    return context.unit(node) if is_print else context.lift(value, span)


def _fold_let(context: Context, node: tree.Let) -> ir.Expr:
    binders = [binder for binder in node.binders if isinstance(binder, tree.Binder)]
    if node.mutable or not len(binders) == len(node.binders) == len(node.values):
        message = "`Code` and `Type` values exist only at compile time, so here each needs a plain `let` of its own"
        context.report(
            Code.NOT_COMPILE_TIME, node, message, "build the value inside a splice, a closure or a top-level `let`"
        )
        binders = []
    types = [TypeReader(context).read(binder.type) if binder.type else None for binder in binders]
    values = [context.fixed_value(written, type_) for written, type_ in zip(node.values, types)]
    for name, value in zip_longest(tree.defined_names(node), values):
        local = context.local_for(value if isinstance(value, Literal) else UNKNOWN_VALUE, name.text, context.span(name))
        context.introduce(local)
    return context.unit(node)


def check_thunk(context: Context, thunk: Thunk) -> None:
    node = node_at(context.database, thunk.site)[0]
    context.purpose, span = thunk.purpose, context.span(node)
    enter_surroundings(context, thunk.site, thunk.surroundings)
    body = tree.Block(node.start, node.end, node.statements) if isinstance(node, tree.Splice) else node
    value = dereference(context, check_sequence(context, body, thunk.expected))
    if thunk.purpose is Purpose.PRINTS_CODE:
        value = context.bind(ir.Format(STRING, span, inspectable(context, value), exact=False))
    value = value if can_be_constant(context, value) else context.invalid(span)
    context.result = build.temporary(value.type if context.reachable else UNIT, span)
    emit_return(context, value)


def can_be_constant(context: Context, value: ir.Expr) -> bool:
    context.require_in_scope(value.type, value.span, ())
    if held := unfit_for_constant(value.type):
        context.report(
            Code.NOT_COMPILE_TIME, value.span, f"this holds {held}, so it cannot be a constant of the generated code"
        )
    return not (held or value.type.variables or value.type is UNKNOWN)
