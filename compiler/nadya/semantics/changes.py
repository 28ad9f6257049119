"""Whether a use of a name may change its binding, from the text and the binding's type alone."""

from dataclasses import replace

from nadya.diagnostics.model import Item
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Struct, Tuple, Type, held_in_place, target_of
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import Kind, script_positions
from nadya.semantics.name_scope import NameScope
from nadya.semantics.sources import GlobalName, declaration_of, script_items, script_statements
from nadya.semantics.templates import SELF
from nadya.syntax import tree
from nadya.syntax.scoping import Use, scoping_of


def may_change(scope: NameScope, use: Use, type_: Type) -> bool:
    if use.is_written:
        return True
    if use.lent_to:
        callee = tree.base_and_types(use.lent_to)[0]
        found = scope.declared(callee)
        if isinstance(callee, tree.Member) and not (found and found.item):
            return _method_takes_exclusively(scope, callee)
        return bool(
            found and found.kind is Kind.FUNCTION and found.item and _taken_exclusively(scope.database, found.item)
        )
    for member in use.members:
        if not isinstance(struct := target_of(type_), Struct):
            items = held_in_place(struct) if isinstance(struct, Tuple) else ()
            return any(may_change(scope, replace(use, members=use.members[1:]), item) for item in items)
        if member not in struct.info.fields:
            return SELF in _taken_exclusively(scope.database, struct.info.item, member)
        type_, use = struct.items[struct.info.fields.index(member)], replace(use, members=use.members[1:])
    return False


def _method_takes_exclusively(scope: NameScope, method: tree.Member) -> bool:
    root, *members = tree.path_text(method).split("::")
    local, declared = scope.names.get(root), scope.declared(method.base)
    owner = declared.item if declared and not local else None
    type_ = target_of(ir.written_type(local)) if local else None
    for member in members:
        if isinstance(type_, Struct):
            fields = dict(zip(type_.info.fields, type_.items))
            owner, type_ = type_.info.item, target_of(fields.get(member, UNKNOWN))
    return owner is not None and bool(_taken_exclusively(scope.database, owner, method.name.text) - {SELF})


def last_change(scope: NameScope, name: GlobalName, definer: Item, type_: Type, before: Item | None) -> Item:
    """The last item that may change a mutable top-level binding."""
    database = scope.database
    positions, items = script_positions(database, name.path), script_items(database, name.path)
    for item in reversed(items[positions[definer] + 1 : positions.get(before) if before else None]):
        if any(may_change(scope, use, type_) for use in uses_in(database, item) if use.name.text == name.name):
            return item
    return definer


@Query
def uses_in(database: Database, item: Item) -> list[Use]:
    statements = [node for node in script_statements(database, item) if not isinstance(node, tree.LetFunction)]
    return [use for use in scoping_of(tree.Block(0, 0, statements)).free if not use.is_quoted]


def _taken_exclusively(database: Database, item: Item, method: str = "") -> set[str]:
    """The parameters that are written `&mut self` or `mut &p`."""
    declaration = declaration_of(database, item, method)
    parameters = declaration.node.parameters if declaration and isinstance(declaration.node, tree.Function) else ()
    return {parameter.name.text for parameter in parameters if parameter.mutable and parameter.ampersand}
