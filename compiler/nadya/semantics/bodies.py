"""The queries that give IR: for a function instance, for a file's top-level statements, and for a constant."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import I32, IDX, UNIT, UNKNOWN, Integer, Literal, Type, destructors_in, reference_to
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.arguments import emit_call
from nadya.semantics.buffer_builtins import BUFFER_BUILTINS
from nadya.semantics.context import DISCARDED, ConstantType, Context, Environment
from nadya.semantics.control import check_sequence, check_statement, emit_return
from nadya.semantics.declarations import check_declaration
from nadya.semantics.definitions import Kind, definition_of, modules_in_order, statements_defining
from nadya.semantics.extents import expect_arguments
from nadya.semantics.name_scope import Mention
from nadya.semantics.names import resolve
from nadya.semantics.rules import BUILTINS, RULES
from nadya.semantics.signatures import ANY_SIZE, Passing, SignatureReader, signature_of
from nadya.semantics.sources import GlobalName, Instance, declaration_of, script_items, script_statements
from nadya.semantics.templates import header_of
from nadya.semantics.values import known_integer, known_value
from nadya.syntax import tree


class Script(NamedTuple):
    """The top-level statements of all that a file imports, then its own, and then its `main`."""

    path: str


BodyKey: TypeAlias = Instance | Script | GlobalName


@record
class Body:
    function: ir.Function
    diagnostics: list[Diagnostic]
    mentions: list[Mention]
    calls: dict[Instance, Span]
    """With each `drop` that it may run."""
    constants: dict[GlobalName, ir.Local]
    moved_globals: list[tuple[GlobalName, Span]]
    """The script's moves of its top-level bindings."""
    top_level: frozenset[ir.Local] = frozenset()
    """The script's top-level bindings."""
    literal: int | float | str | None = None
    """A constant's value, if it needs no computing."""

    @property
    def is_complete(self) -> bool:
        """An error in a callee's signature, or in the syntax, leaves a hole with no diagnostic of the body's own."""
        nodes = (node for statement in walk.statements(self.function.body) for node in walk.descendants(statement))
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
    item = definition_of(database, key).item
    assert item, "only a constant has a body"
    return _check(database, item, types, lambda context: _constant(context, key))


@Query
def constant_type(database: Database, name: GlobalName) -> ConstantType:
    body = body_of(database, name)
    return ConstantType(body.function.result.type, body.literal if isinstance(body.literal, int) else None)


ENVIRONMENT = Environment(RULES, constant_type, BUILTINS, BUFFER_BUILTINS, known_value)


def script_anchor(database: Database, path: str) -> Item:
    """The item that stands for the top-level statements as a whole."""
    return next(iter(script_items(database, path)), None) or Item(path, 0)


def finish(context: Context, name: str, parameters: list[ir.Local]) -> Body:
    constants = context.constants
    if context.destroys:
        destroyed = [(local.type, local.span) for local in parameters]
        destroyed += [(walk.destroyed_type(statement), statement.span) for statement in walk.statements(context.block)]
        for type_, span in destroyed:
            for destructor in destructors_in(type_):
                assert isinstance(destructor, Instance)
                context.calls.setdefault(destructor, span)
    function = ir.Function(name, context.result.span, parameters, context.result, context.block, [*constants.values()])
    function.has_scopes = context.has_scopes
    return Body(function, context.diagnostics, context.mentions, context.calls, constants, [])


def _check(database: Database, item: Item, types: dict[Span, Type] | None, check: Callable[[Context], Body]) -> Body:
    """Whether `let mut r = &x` is exclusive shows only later, so check again until no such news comes."""
    exclusive: set[tree.Node] = set()
    while True:
        context = Context(database, item, ENVIRONMENT)
        context.exclusive_aliases, context.types = exclusive.copy(), types
        body = check(context)
        if context.exclusive_aliases == exclusive:
            return body
        exclusive = context.exclusive_aliases


def _declaration(context: Context, instance: Instance) -> Body:
    """The body of a struct is empty: only its diagnostics and mentions count."""
    declaration = context.enter(instance)
    node, reader = declaration.node, SignatureReader(context)
    signature = context.signature = reader.read(declaration, instance).with_ranks(instance.ranks)
    context.result = build.temporary(signature.result, context.span(node.name))
    context.mentions.append(Mention(context.result.span, instance))
    check_declaration(context, declaration, instance)
    if isinstance(node, tree.Struct):
        return finish(context, signature.name, [])
    _define_template_values(context, instance)
    parameters = [
        context.define(written.name, reference_to(p.type, False), ir.Role.LENT)
        if p.passing is Passing.LENT
        else context.define(written.name, p.type, ir.Role.PARAMETER, p.passing is Passing.OWNED)
        for written, p in zip(node.parameters, signature.parameters)
    ]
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
    body = finish(context, signature.name, parameters)
    body.function.is_destructor = instance.member == "drop"
    return body


def _define_template_values(context: Context, instance: Instance) -> None:
    header = header_of(context.database, Instance(instance.item, instance.member))
    for parameter in header.template if header else ():
        value, span = context.arguments.get(parameter.name), context.result.span
        if parameter.type is not None and value is not None:
            local = ir.Local(
                parameter.name, value.type if isinstance(value, Literal) else UNKNOWN, ir.Role.BINDING, span
            )
            context.bring_into_scope(local)
            if isinstance(value, Literal):
                context.literals[local] = value.value
                context.emit(ir.Let(span, local, ir.Const(value.type, span, value.value)))


def _name_extents(context: Context, reader: SignatureReader) -> None:
    for name in reader.extent_names:
        if name.text in reader.unbound_names and name.text not in context.sizes and name.text not in context.names:
            context.sizes[name.text] = ir.Local(name.text, IDX, ir.Role.BINDING, context.span(name))
            context.emit(ir.Let(context.span(name), context.sizes[name.text], ir.Invalid(IDX, context.span(name))))
        if name.text in context.sizes and name.text not in context.names:
            context.sizes[name.text].span = context.span(name)
            context.bring_into_scope(context.sizes[name.text])
        local = resolve(context, name.text, context.span(name)) if name.text != ANY_SIZE else None
        if local and local.role is ir.Role.CONSTANT and type(local.type) is not Integer and local.type is not UNKNOWN:
            context.report(Code.TYPE_MISMATCH, name, f"an extent is an `idx`, but `{name.text}` is `{local.type}`")


def _script(context: Context, script: Script) -> Body:
    context.is_script = True
    context.result = build.temporary(I32, context.result.span)
    for path in modules_in_order(context.database, script.path):
        context.names = context.module_names[path] = {}
        for item in script_items(context.database, path):
            context.item = item
            for statement in script_statements(context.database, item):
                check_statement(context, statement)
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
    if not (item and header) or any(instance.item is item for instance in context.calls):
        return None
    span, signature = (
        name_span(context.database, Instance(item)),
        signature_of(context.database, Instance(item, "", header.placeholders)),
    )
    if signature.parameters or header.template or signature.result not in (UNIT, I32, UNKNOWN):
        return context.fail(Code.TYPE_MISMATCH, span, "`main` takes no parameters, and returns nothing or `i32`")
    result = emit_call(context, Instance(item), signature, [], span)
    return result if signature.result is I32 else None


@Query
def name_span(database: Database, declared: Instance) -> Span:
    declaration = declaration_of(database, declared.item, declared.member)
    name = declaration.node.name if declaration else tree.Node(0, 0)
    return Span(declared.item, name.start, name.end)


def _constant(context: Context, name: GlobalName) -> Body:
    """The `let` alone, as a function that returns one of its names."""
    context.is_constant = True
    (wanted,) = statements_defining(context.database, context.item, name.name)
    for statement in script_statements(context.database, context.item):
        if statement is wanted or (
            isinstance(statement, tree.Let) and not statement.mutable and statement.end <= wanted.start
        ):
            check_statement(context, statement)
    local = context.names[name.name]
    context.result = build.temporary(local.type, local.span)
    value = (ir.Move if local.type.holds_drop else ir.Read)(local.type, local.span, ir.whole(local))
    emit_return(context, value)
    body = finish(context, name.name, [])
    values = {statement.local: statement.value for statement in context.block[:-2] if isinstance(statement, ir.Let)}
    literals = {name: value.value for name, value in values.items() if isinstance(value, ir.Const)}
    body.literal = literals.get(local) if len(literals) == len(context.block) - 2 else known_integer(context, value)
    return body
