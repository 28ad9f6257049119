"""The functions that a command is to work on: those with an attribute such as `Test`, or one that it names."""

from typing import NamedTuple

from nadya.diagnostics.model import Item
from nadya.errors import Refusal
from nadya.query.engine import Database
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.sources import GlobalName, Instance, declaration_of, file_items, file_names
from nadya.semantics.suggestions import similar_names
from nadya.semantics.templates import Header, header_of
from nadya.syntax import tree


class Marked(NamedTuple):
    name: str
    instance: Instance


def marked_functions(database: Database, path: str, attribute: str) -> list[Marked]:
    declarations = [(item, declaration_of(database, item)) for item in file_items(database, path)]
    return [
        Marked(declaration.node.name.text, Instance(item))
        for item, declaration in declarations
        if declaration
        and isinstance(declaration.node, tree.Function)
        and any(written.name.text == attribute for written in declaration.attributes)
    ]


def function_named(database: Database, path: str, name: str) -> tuple[Item, Header]:
    """Raises Refusal if the file has none."""
    kind, item = definition_of(database, GlobalName(path, name))
    if item and kind is Kind.FUNCTION and (header := header_of(database, Instance(item))):
        return item, header
    meant = "".join(f"; did you mean `{other}`?" for other in similar_names(name, file_names(database, path))[:1])
    raise Refusal(f"{path} has no top-level `fun {name}`{meant}")
