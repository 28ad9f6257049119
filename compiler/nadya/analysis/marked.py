"""The functions that have an attribute, such as `Test`."""

from typing import NamedTuple

from nadya.query.engine import Database
from nadya.semantics.sources import Instance, declaration_of, file_items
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
