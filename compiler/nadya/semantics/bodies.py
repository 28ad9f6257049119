"""The queries that give IR: for a function instance, for a file's top-level statements, and for a constant."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import I32, UNIT, UNKNOWN, Integer, reference_to
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.calls import emit_call
from nadya.semantics.context import DISCARDED, ConstantType, Context, Environment, Mention
from nadya.semantics.control import check_sequence, check_statement, emit_return
from nadya.semantics.definitions import Kind, definition_of, statements_defining
from nadya.semantics.extents import expect_arguments
from nadya.semantics.names import resolve
from nadya.semantics.rules import BUILTINS, RULES, report_attributes
from nadya.semantics.signatures import ANY_SIZE, Instance, Passing, SignatureReader, signature_of
from nadya.semantics.sources import GlobalName, declared_function, parsed, script_items, script_statements
from nadya.semantics.values import known_integer
from nadya.syntax import tree


class Script(NamedTuple):
    """A file's top-level statements, and then its `main`."""

    path: str


BodyKey: TypeAlias = Instance | Script | GlobalName


@record
class Body:
    function: ir.Function
    diagnostics: list[Diagnostic]
    mentions: list[Mention]
    calls: dict[Instance, Span]
    constants: dict[GlobalName, ir.Local]
    moved_globals: list[tuple[str, Span]]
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
    if isinstance(key, Instance):
        return _check(database, key.item, lambda context: _function(context, key))
    if isinstance(key, Script):
        return _check(database, script_anchor(database, key.path), lambda context: _script(context, key))
    item = definition_of(database, key).item
    assert item, "only a constant has a body"
    return _check(database, item, lambda context: _constant(context, key))


@Query
def constant_type(database: Database, name: GlobalName) -> ConstantType:
    body = body_of(database, name)
    return ConstantType(body.function.result.type, body.literal if isinstance(body.literal, int) else None)


ENVIRONMENT = Environment(RULES, constant_type, BUILTINS)


def script_anchor(database: Database, path: str) -> Item:
    """The item that stands for the top-level statements as a whole."""
    return next(iter(script_items(database, path)), None) or Item(path, 0)


def finish(context: Context, name: str, parameters: list[ir.Local]) -> Body:
    constants = context.constants
    function = ir.Function(name, context.result.span, parameters, context.result, context.block, [*constants.values()])
    return Body(function, context.diagnostics, context.mentions, context.calls, constants, [])


def _check(database: Database, item: Item, check: Callable[[Context], Body]) -> Body:
    """Whether `let mut r = &x` is exclusive shows only later, so check again until no such news comes."""
    exclusive: set[tree.Node] = set()
    while True:
        context = Context(database, item, ENVIRONMENT)
        context.exclusive_aliases = exclusive.copy()
        body = check(context)
        if context.exclusive_aliases == exclusive:
            return body
        exclusive = context.exclusive_aliases


def _function(context: Context, instance: Instance) -> Body:
    node = declared_function(context.database, instance.item)
    assert node, "an instance is of a function"
    decorated = parsed(context.database, instance.item).statements[0]
    while isinstance(decorated, tree.Attributed):
        report_attributes(context, decorated)
        decorated = decorated.target
    reader = SignatureReader(context.database, instance.item)
    signature = context.signature = reader.read(node).with_ranks(instance.ranks)
    context.diagnostics += reader.diagnostics
    context.result = build.temporary(signature.result, context.span(node.name))
    context.mentions.append(Mention(context.result.span, instance.item))
    parameters = [
        context.define(written.name, reference_to(p.type, False), ir.Role.LENT)
        if p.passing is Passing.LENT
        else context.define(written.name, p.type, ir.Role.PARAMETER, p.passing is Passing.OWNED)
        for written, p in zip(node.parameters, signature.parameters)
    ]
    if reader.extent_names or any(parameter.shapes for parameter in signature.parameters):
        arguments = [build.read(local, local.span) for local in parameters]
        context.sizes = expect_arguments(context, signature, arguments, assumed=True)
        _name_extents(context, reader.extent_names)
    if signature.result is UNIT:
        check_sequence(context, node.body, DISCARDED)
        value = context.unit(tree.Node(node.end - 1, node.end))
    else:
        value = check_sequence(context, node.body, signature.result)
    emit_return(context, value)
    return finish(context, signature.name, parameters)


def _name_extents(context: Context, names: list[tree.Name]) -> None:
    for name in names:
        if name.text in context.sizes and name.text not in context.names:
            context.sizes[name.text].span = context.span(name)
            context.bring_into_scope(context.sizes[name.text])
        local = resolve(context, name.text, context.span(name)) if name.text != ANY_SIZE else None
        if local and local.role is ir.Role.CONSTANT and type(local.type) is not Integer and local.type is not UNKNOWN:
            context.report(Code.TYPE_MISMATCH, name, f"an extent is an `idx`, but `{name.text}` is `{local.type}`")


def _script(context: Context, script: Script) -> Body:
    context.is_script = True
    context.result = build.temporary(I32, context.result.span)
    for item in script_items(context.database, script.path):
        context.item = item
        for statement in script_statements(context.database, context.item):
            check_statement(context, statement)
    top_level = frozenset(local for local in map(walk.defined_local, context.block) if local and local.name)
    emit_return(context, _call_main(context) or ir.Const(I32, context.result.span, 0))
    body = finish(context, "top level", [])
    body.top_level = top_level
    body.moved_globals = [(local.name, span) for local, span in context.moves if local in top_level]
    return body


def _call_main(context: Context) -> ir.Expr | None:
    kind, item = definition_of(context.database, GlobalName(context.item.path, "main"))
    signature = signature_of(context.database, item) if item and kind is Kind.FUNCTION else None
    if not (item and signature) or any(instance.item is item for instance in context.calls):
        return None
    span = function_name_span(context.database, item)
    if signature.parameters or signature.result not in (UNIT, I32, UNKNOWN):
        return context.fail(Code.TYPE_MISMATCH, span, "`main` takes no parameters, and returns nothing or `i32`")
    result = emit_call(context, Instance(item), signature, [], span)
    return result if signature.result is I32 else None


@Query
def function_name_span(database: Database, item: Item) -> Span:
    node = declared_function(database, item)
    return Span(item, node.name.start, node.name.end) if node else Span(item, 0, 0)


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
    value = build.read(local, local.span)
    emit_return(context, value)
    body = finish(context, name.name, [])
    values = {statement.local: statement.value for statement in context.block[:-2] if isinstance(statement, ir.Let)}
    literals = {name: value.value for name, value in values.items() if isinstance(value, ir.Const)}
    body.literal = literals.get(local) if len(literals) == len(context.block) - 2 else known_integer(context, value)
    return body
