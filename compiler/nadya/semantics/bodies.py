"""The queries that give IR: for an instance, a file's top-level statements, a constant, or compile-time code."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import I32, IDX, UNIT, UNKNOWN, Integer, Literal, Type, destructors_in, reference_to
from nadya.limits import MAX_RECHECKS
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.arguments import emit_call
from nadya.semantics.buffer_builtins import BUFFER_BUILTINS
from nadya.semantics.calls import function_value
from nadya.semantics.captures import UNKNOWN_VALUE, capture_for_thunk
from nadya.semantics.closure_bodies import check_closure_body
from nadya.semantics.context import DISCARDED, ConstantType, Context, Environment
from nadya.semantics.control import check_sequence, emit_return
from nadya.semantics.declarations import check_declaration
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.derived import check_derived, widen
from nadya.semantics.extents import expect_arguments
from nadya.semantics.foreign_builtins import FOREIGN_BUILTINS
from nadya.semantics.keys import Application, CalleeKey, Derived, Endless, Outcome, Sight, Thunk, site_of_key
from nadya.semantics.lessons import Lessons
from nadya.semantics.name_scope import Mention
from nadya.semantics.names import look_up, resolve
from nadya.semantics.rules import BUILTINS, RULES
from nadya.semantics.script_modules import modules_of_script
from nadya.semantics.signatures import ANY_SIZE, Passing, SignatureReader, signature_of
from nadya.semantics.sites import node_at
from nadya.semantics.sources import (
    PRELUDE,
    GlobalName,
    Instance,
    name_span,
    script_items,
    script_statements,
)
from nadya.semantics.splices import check_thunk, fold, spliced
from nadya.semantics.templates import header_of
from nadya.semantics.top_level import check_constant, check_top_level
from nadya.semantics.values import known_integer, known_value
from nadya.semantics.variables import receive_variables
from nadya.syntax import tree


class Script(NamedTuple):
    """The top-level statements of all that a file imports, then its own, and then its `main`."""

    path: str


BodyKey: TypeAlias = CalleeKey | Script | GlobalName | Thunk


@record
class Body:
    function: ir.Function
    diagnostics: list[Diagnostic]
    mentions: list[Mention]
    calls: dict[CalleeKey, Span]
    """With each `drop` that it may run."""
    constants: dict[GlobalName, ir.Local]
    values: dict[ir.Local, Literal]
    """Its other constants."""
    thunks: dict[Thunk, Span]
    closures: list[Application]
    moved_globals: list[tuple[GlobalName, Span]]
    """The script's moves of its top-level bindings."""
    top_level: frozenset[ir.Local] = frozenset()
    """The script's top-level bindings."""
    literal: "ir.Constant | None" = None
    """A constant's value, if it needs no computing."""
    outcome: Outcome | None = None
    exported_name: str | None = None
    """That of an `Extern` function."""

    @property
    def is_complete(self) -> bool:
        """An error in a callee's signature, or in the syntax, leaves a hole with no diagnostic of the body's own."""
        nodes = walk.nodes_in(self.function.body)
        has_errors = any(diagnostic.code.severity == "error" for diagnostic in self.diagnostics)
        return not has_errors and not any(isinstance(node, ir.Invalid | ir.Unparsed) for node in nodes)


@Query
def body_of(database: Database, key: BodyKey) -> Body:
    return check_types(database, key, None)


def check_types(database: Database, key: BodyKey, types: dict[Span, Type] | None) -> Body:
    """`types` is given the type of each expression."""
    if isinstance(key, Instance):
        return _check(database, key.item, types, lambda context: _declaration(context, key))
    if isinstance(key, Script):
        return _check(database, script_anchor(database, key.path), types, lambda context: _script(context, key))
    item = item_of(database, key)
    if isinstance(key, Application):
        try:
            return _check(database, item, types, lambda context: _closure(context, key))
        except Endless as endless:
            body = finish(Context(database, item, ENVIRONMENT), key.closure.name, [])
            return replace(body, diagnostics=[endless.diagnostic], outcome=Outcome(UNKNOWN, endless=endless.diagnostic))
    if isinstance(key, Derived):
        return _check(
            database, item, types, lambda context: finish(context, str(key.union), check_derived(context, key))
        )
    if isinstance(key, Thunk):
        return _check(database, item, types, lambda context: _thunk(context, key))
    return _check(database, item, types, lambda context: _constant(context, key))


def item_of(database: Database, key: BodyKey) -> Item:
    if isinstance(key, Instance | Script):
        return key.item if isinstance(key, Instance) else script_anchor(database, key.path)
    if isinstance(key, Application | Thunk):
        return node_at(database, site_of_key(key))[1]
    name = GlobalName(PRELUDE, "List") if isinstance(key, Derived) else key
    item = name.version or definition_of(database, name).item
    assert item, "only a constant has a body"
    return item


@Query
def outcome_of(database: Database, key: Application) -> Outcome:
    return body_of(database, key).outcome or Outcome(UNKNOWN)


@Query
def constant_type(database: Database, name: GlobalName) -> ConstantType:
    body = body_of(database, name)
    return ConstantType(body.function.result.type, body.literal if isinstance(body.literal, int) else None)


ENVIRONMENT = Environment(
    RULES,
    constant_type,
    BUILTINS,
    BUFFER_BUILTINS | FOREIGN_BUILTINS,
    known_value,
    capture_for_thunk,
    fold,
    widen,
    function_value,
    spliced,
    outcome_of,
)


def script_anchor(database: Database, path: str) -> Item:
    """The item that stands for the top-level statements as a whole."""
    return next(iter(script_items(database, path)), None) or Item(path, 0)


def finish(context: Context, name: str, parameters: list[ir.Local]) -> Body:
    constants = context.constants
    if context.is_run_time:
        for node in context.staged_users:
            context.lessons.add(context.lessons.folded, node)
        if context.stagings and not context.diagnostics:
            context.report(
                Code.NOT_COMPILE_TIME,
                context.result.span,
                f"`Code` and `Type` values exist only at compile time, but {name} has one at run time",
            )
    if context.destroys:
        destroyed = [(local.type, local.span) for local in parameters]
        destroyed += [(walk.destroyed_type(statement), statement.span) for statement in walk.statements(context.block)]
        for type_, span in destroyed:
            for destructor in destructors_in(type_):
                assert isinstance(destructor, Instance)
                context.calls.setdefault(destructor, span)
    function = ir.Function(
        name, context.result.span, parameters, context.result, context.block, [*constants.values(), *context.values]
    )
    function.has_scopes = context.has_scopes
    return Body(
        function,
        context.diagnostics,
        context.mentions,
        context.calls,
        constants,
        context.values,
        context.thunks,
        context.closures,
        [],
    )


def _check(database: Database, item: Item, types: dict[Span, Type] | None, check: Callable[[Context], Body]) -> Body:
    """Again, for as long as that teaches something."""
    lessons, rechecks = Lessons(), 0
    while True:
        context = Context(database, item, ENVIRONMENT, lessons)
        context.types, lessons.are_new, result, captures = types, False, lessons.result, lessons.about_captures
        body, rechecks = check(context), rechecks + 1
        if not lessons.are_new:
            return body
        if lessons.about_captures != captures:
            lessons.forget_types()
            rechecks = 0
        elif rechecks > MAX_RECHECKS and lessons.result is not result:
            message = "the type of this closure's result would have to contain itself"
            raise Endless(Diagnostic(Code.LIMIT, context.result.span, message, hint="return a union"))


def _closure(context: Context, key: Application) -> Body:
    parameters, outcome = check_closure_body(context, key)
    body = finish(context, key.closure.name or "lambda", parameters)
    body.outcome = outcome
    return body


def _thunk(context: Context, key: Thunk) -> Body:
    check_thunk(context, key)
    return finish(context, "splice", [])


def _declaration(context: Context, instance: Instance) -> Body:
    """The body of a struct or union is empty: only its diagnostics and mentions count."""
    declaration = context.enter(instance)
    node, reader = declaration.node, SignatureReader(context)
    signature = context.signature = reader.read(declaration, instance).with_ranks(instance.ranks)
    context.result = build.temporary(signature.result, context.span(node.name))
    context.mentions.append(Mention(context.result.span, instance))
    check_declaration(context, declaration, instance)
    if context.thunks:
        context.diagnostics += signature_of(context.database, instance._replace(ranks=())).cycles
    if not isinstance(node, tree.Function):
        return finish(context, signature.name, [])
    context.is_run_time = not any(
        type_.is_staged for type_ in (signature.result, *[p.type for p in signature.parameters])
    )
    hidden = receive_variables(context, instance.variables, context.result.span)
    _define_template_values(context, instance)
    parameters = [
        context.define(written.name, reference_to(p.type, False), ir.Role.LENT)
        if p.passing is Passing.LENT
        else context.define(written.name, p.type, ir.Role.PARAMETER, p.passing is Passing.OWNED)
        for written, p in zip(node.parameters, signature.parameters)
    ]
    declared = zip((context.result, *parameters), (node.result, *[written.type for written in node.parameters]))
    context.declared_types = {local: context.span(type_) for local, type_ in declared if type_}
    context.destroys = any(local.type.holds_drop for local in parameters)
    if reader.extent_names or any(parameter.shapes for parameter in signature.parameters):
        arguments = [build.read(local, local.span) for local in parameters]
        context.sizes = expect_arguments(context, signature, arguments, assumed=True)
        _name_extents(context, reader)
    context.settle(context.result.span)
    if signature.result is UNIT:
        check_sequence(context, node.body, DISCARDED)
        value = context.unit(tree.Node(node.end - 1, node.end))
    else:
        value = check_sequence(context, node.body, signature.result)
    emit_return(context, value)
    body = finish(context, signature.name, parameters + hidden)
    body.function.is_destructor, body.exported_name = instance.member == "drop", context.exported_name
    return body


def _define_template_values(context: Context, instance: Instance) -> None:
    header = header_of(context.database, Instance(instance.item, instance.member))
    for parameter in header.template if header else ():
        value = context.arguments.get(parameter.name)
        if isinstance(value, Literal) or (value and parameter.type is not None):
            known = value if isinstance(value, Literal) else UNKNOWN_VALUE
            context.bring_into_scope(context.local_for(known, parameter.name, context.result.span))


def _name_extents(context: Context, reader: SignatureReader) -> None:
    for name in reader.extent_names:
        is_unbound = name.text not in context.sizes and name.text not in context.names and name.text != ANY_SIZE
        if is_unbound and name.text not in reader.unbound_names and look_up(context, name.text).kind is Kind.NOTHING:
            hint = "an extent's name must stand alone on an axis of some parameter, or be a parameter or constant"
            meant = context.similar(name.text, context.item.path, context.names)
            context.report_unknown(name, f"`{name.text}` is not defined here", meant, hint * (not meant))
            reader.unbound_names.add(name.text)
        if is_unbound and name.text in reader.unbound_names:
            context.sizes[name.text] = ir.Local(name.text, IDX, ir.Role.BINDING, context.span(name))
            context.emit(ir.Let(context.span(name), context.sizes[name.text], ir.Invalid(IDX, context.span(name))))
        if name.text in context.sizes and name.text not in context.names:
            context.sizes[name.text].span = context.span(name)
            context.bring_into_scope(context.sizes[name.text])
        local = resolve(context, name.text, context.span(name)) if name.text != ANY_SIZE else None
        if local and local.role is ir.Role.CONSTANT and type(local.type) is not Integer and local.type is not UNKNOWN:
            context.report(Code.TYPE_MISMATCH, name, f"an extent is an `idx`, but `{name.text}` is `{local.type}`")


def _script(context: Context, script: Script) -> Body:
    context.sight, context.is_run_time = Sight.LOCALS, True
    context.result = build.temporary(I32, context.result.span)
    for path in modules_of_script(context.database, script.path):
        context.names = context.module_names[path] = {}
        for item in script_items(context.database, path):
            context.item = context.position = item
            for statement in script_statements(context.database, item):
                check_top_level(context, statement)
    top_level = frozenset(local for local in map(walk.defined_local, context.block) if local and local.name)
    emit_return(context, _call_main(context, script.path) or ir.Const(I32, context.result.span, 0))
    body = finish(context, "top level", [])
    body.top_level = top_level
    moves = [(local, span) for local, span in context.moves if local in top_level]
    body.moved_globals = [(GlobalName(local.span.item.path, local.name), span) for local, span in moves]
    return body


def _call_main(context: Context, path: str) -> ir.Expr | None:
    kind, item = definition_of(context.database, GlobalName(path, "main"))
    header = header_of(context.database, Instance(item)) if item and kind is Kind.FUNCTION else None
    if not (item and header) or Instance(item) in context.calls:
        return None
    span, signature = (
        name_span(context.database, Instance(item)),
        signature_of(context.database, Instance(item, "", header.placeholders)),
    )
    if signature.parameters or header.template or signature.result not in (UNIT, I32, UNKNOWN):
        return context.fail(Code.TYPE_MISMATCH, span, "`main` takes no parameters, and returns nothing or `i32`")
    result = emit_call(context, Instance(item), signature, [], span)
    return result if signature.result is I32 else None


def _constant(context: Context, name: GlobalName) -> Body:
    """The `let` alone, as a function that returns one of its names."""
    value = check_constant(context, name)
    local = walk.local_read_by(value)
    emit_return(context, value)
    body = finish(context, name.name, [])
    values = {statement.local: statement.value for statement in context.block[:-2] if isinstance(statement, ir.Let)}
    literals = {name: value.value for name, value in values.items() if isinstance(value, ir.Const)}
    body.literal = (
        literals.get(local) if local and len(literals) == len(context.block) - 2 else known_integer(context, value)
    )
    if (
        len(context.block) == 3
        and isinstance(made := values.get(local or context.result), ir.MakeTuple)
        and not made.items
    ):
        body.literal = ()
    return body
