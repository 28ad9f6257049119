"""Top-level statements: those that run, and those that are computed at compile time."""

from itertools import islice

from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.semantics.changes import may_change, uses_in
from nadya.semantics.context import Context
from nadya.semantics.control import check_statement
from nadya.semantics.definitions import Kind, definition_of, let_before, statements_defining
from nadya.semantics.keys import Sight
from nadya.semantics.names import constant_local, hiding_let, versioned
from nadya.semantics.sources import GlobalName, script_statements
from nadya.semantics.values import own
from nadya.semantics.variables import require_received
from nadya.syntax import tree
from nadya.syntax.scoping import scoping_of


def check_top_level(context: Context, node: tree.Node) -> None:
    """A statement that binds or stores `Code` or a `Type` is checked here only for its types."""
    statements, calls, users, reachable = (
        len(context.block),
        len(context.calls),
        len(context.staged_users),
        context.reachable,
    )
    check_statement(context, node)
    defined = [local for name in tree.defined_names(node) if (local := context.names.get(name.text))]
    context.top_level.update(defined)
    context.top_level_lets.update({(context.item, local.name): local for local in defined})
    if len(context.staged_users) == users:
        return
    uses = [
        (use, local)
        for use in scoping_of(node).free
        if (local := context.names.get(use.name.text)) and not use.is_quoted
    ]
    stored = [
        local for use, local in uses if local.mutable and local.type.is_staged and may_change(context, use, local.type)
    ]
    if not any(local.type.is_staged for local in (*defined, *stored)):
        return
    del context.block[statements:], context.staged_users[users:]
    context.calls, context.reachable = dict(islice(context.calls.items(), calls)), reachable
    for local in (*defined, *stored):
        name = GlobalName(context.item.path, local.name)
        is_only_one = definition_of(context.database, name).kind is Kind.CONSTANT
        constant = constant_local(context, name if is_only_one else name._replace(version=context.item), local.span)
        if not local.type.is_staged:
            context.names[local.name] = context.top_level_lets[context.item, local.name] = constant


def check_constant(context: Context, name: GlobalName) -> ir.Expr:
    """Its own statement alone. Gives its value afterwards."""
    item, database = context.item, context.database
    context.sight, context.position = Sight.EARLIER_CONSTANTS, item
    statements, wanted = script_statements(database, item), statements_defining(database, item, name.name)[-1:]
    if wanted and not getattr(wanted[0], "mutable", None):
        lets = [
            node for node in statements if isinstance(node, tree.Let | tree.LetFunction) and node.end <= wanted[0].end
        ]
        statements = [node for node in lets if not getattr(node, "mutable", None)]
    for use in scoping_of(tree.Block(0, 0, statements)).free:
        is_type = use.may_be_type and context.definition(use.name.text).kind is not Kind.FUNCTION  # No local hides one.
        if not (use.is_quoted or is_type) and (local := hiding_let(context, use.name.text, context.span(use.name))):
            context.names[local.name] = local
    for changed in dict.fromkeys(use.name.text for use in uses_in(database, item)) if not wanted else ():
        _copy_earlier_version(context, GlobalName(name.path, changed))
    for statement in statements:
        check_statement(context, statement)
    local = context.names[name.name]
    context.result = build.temporary(local.type, local.span)
    value = (ir.Move if local.type.holds_drop else ir.Read)(local.type, local.span, ir.whole(local))
    require_received(context, value)
    return value


def _copy_earlier_version(context: Context, name: GlobalName) -> None:
    definition = let_before(context.database, name, context.item)
    first = script_statements(context.database, context.item)[0]
    if definition.kind is Kind.MUTABLE and (constant := versioned(context, name, definition)):
        span = context.span(first)
        value = own(context, build.read(constant_local(context, constant, span), span))
        context.bring_into_scope(local := ir.Local(name.name, value.type, ir.Role.BINDING, span, mutable=True))
        context.emit(ir.Let(span, local, value))
