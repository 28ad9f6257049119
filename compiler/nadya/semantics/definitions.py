"""What a name means at the top level of a file, and which modules a file can see."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from nadya.diagnostics.model import Item
from nadya.query.engine import Database, Query
from nadya.semantics.sources import (
    GlobalName,
    declaration_of,
    defining_items,
    file_imports,
    script_items,
    script_statements,
)
from nadya.syntax import tree


class Kind(Enum):
    NOTHING = auto()
    FUNCTION = auto()
    STRUCT = auto()
    UNION = auto()
    """Or one of its cases."""
    CONSTANT = auto()
    """One immutable `let`."""
    MUTABLE = auto()
    SHADOWED = auto()
    REPORTED = auto()
    """Its definition has an error of its own, so its uses need none."""


class Definition(NamedTuple):
    kind: Kind
    item: Item | None = None


LETS = (Kind.CONSTANT, Kind.MUTABLE, Kind.SHADOWED)
_DECLARED: dict[type, Kind] = {tree.Function: Kind.FUNCTION, tree.Struct: Kind.STRUCT, tree.Union: Kind.UNION}


@Query
def definition_of(database: Database, name: GlobalName) -> Definition:
    found: list[Definition] = []
    for item in defining_items(database, name):
        declaration = declaration_of(database, item)
        if declaration and any(defined.text == name.name for defined in tree.defined_names(declaration.node)):
            return Definition(_DECLARED[type(declaration.node)], item)
        found += [Definition(_kind(statement), item) for statement in statements_defining(database, item, name.name)]
    if any(definition.kind is Kind.REPORTED for definition in found):
        return Definition(Kind.REPORTED)
    return Definition(Kind.SHADOWED) if len(found) > 1 else found[0] if found else Definition(Kind.NOTHING)


def let_before(database: Database, name: GlobalName, item: Item) -> Definition:
    """The last top-level `let` of a name above an item."""
    positions = script_positions(database, name.path)
    for earlier in reversed(defining_items(database, name)):
        is_above = earlier in positions and positions[earlier] < positions.get(item, -1)
        if is_above and (statements := statements_defining(database, earlier, name.name)):
            return Definition(_kind(statements[-1]), earlier)
    return Definition(Kind.NOTHING)


@Query
def script_positions(database: Database, path: str) -> dict[Item, int]:
    return {item: position for position, item in enumerate(script_items(database, path))}


@Query
def modules_in_scope(database: Database, path: str) -> dict[tuple[str, ...], str | None]:
    return {found.name: found.target for found in reversed(file_imports(database, path))}


@Query
def modules_in_order(database: Database, path: str) -> tuple[str, ...]:
    """A file and all that it imports, each once, and after what it imports itself."""
    return tuple(with_imports(database, [path]))


def with_imports(database: Database, paths: Iterable[str]) -> list[str]:
    ordered: dict[str, None] = {}

    def add(path: str | None) -> None:
        if path and path not in ordered:
            for found in file_imports(database, path):
                add(found.target)
            ordered[path] = None

    for path in paths:
        add(path)
    return list(ordered)


def statements_defining(database: Database, item: Item, name: str) -> list[tree.Node]:
    statements = script_statements(database, item)
    return [statement for statement in statements for defined in tree.defined_names(statement) if defined.text == name]


def _kind(statement: tree.Node) -> Kind:
    if isinstance(statement, tree.LetFunction):
        return Kind.CONSTANT
    if not isinstance(statement, tree.Let):
        return Kind.REPORTED
    return Kind.MUTABLE if statement.mutable else Kind.CONSTANT


def is_written_closure(database: Database, name: str, definition: Definition) -> bool:
    statement = statements_defining(database, definition.item, name)[-1] if definition.item else None
    return statement is not None and tree.closure_bound_by(statement) is not None
