"""The inputs of all queries, and the trees parsed from them."""

from typing import NamedTuple

from nadya.diagnostics.model import Item, internal_error
from nadya.query.engine import Database, Input, Query
from nadya.syntax import tree
from nadya.syntax.parser import Parsed, parse


class GlobalName(NamedTuple):
    path: str
    name: str


@Input
def item_text(database: Database, item: Item) -> str:
    return ""


@Input
def file_items(database: Database, path: str) -> tuple[Item, ...]:
    return ()


@Input
def script_items(database: Database, path: str) -> tuple[Item, ...]:
    """The items that hold top-level statements, in order."""
    return ()


@Input
def defining_items(database: Database, name: GlobalName) -> tuple[Item, ...]:
    """An input and not a query over the file, so that an edit reaches only the users of the names it changes."""
    return ()


@Query
def parsed(database: Database, item: Item) -> Parsed:
    try:
        return parse(item, item_text(database, item))
    except Exception as error:
        return Parsed((), (internal_error(error, item),))


def declared_function(database: Database, item: Item) -> tree.Function | None:
    """The `fun` of an item. A declaration always starts its item."""
    statements = parsed(database, item).statements
    first = statements[0] if statements else None
    while isinstance(first, tree.Attributed):
        first = first.target
    return first if isinstance(first, tree.Function) else None


def script_statements(database: Database, item: Item) -> tuple[tree.Node, ...]:
    statements = parsed(database, item).statements
    return statements[1:] if declared_function(database, item) else statements
