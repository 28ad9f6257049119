"""The names that a statement with an error may have been meant to define. Their uses need no error of their own."""

from collections.abc import Iterable, Iterator

from nadya.diagnostics.model import Item, written_item
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.sources import GlobalName, parsed, script_items
from nadya.syntax import tree
from nadya.syntax.foreign_words import FOREIGN_WORDS, IMPORT_WORDS


def is_lost(database: Database, item: Item, name: str) -> bool:
    is_lost_here = name in _lost_in_item(database, written_item(item))
    return is_lost_here or _is_lost_in_file(database, GlobalName(item.path, name))


@Query
def _lost_in_item(database: Database, item: Item) -> frozenset[str]:
    statements, errors = parsed(database, item)
    return frozenset(_guesses(node for statement in statements if errors for node in tree.descendants(statement)))


@Query
def _is_lost_in_file(database: Database, name: GlobalName) -> bool:
    """A query, so that an edit at the top level rechecks only the users of the names that it changes."""
    return name.name in _lost_in_file(database, name.path)


@Query
def _lost_in_file(database: Database, path: str) -> frozenset[str]:
    statements = [statement for item in script_items(database, path) for statement in parsed(database, item).statements]
    imports = [node for node in statements if isinstance(node, tree.Apply) and _is_foreign_import(database, path, node)]
    imported = {name.text for node in imports for name in tree.descendants(node) if isinstance(name, tree.Name)}
    return frozenset(imported.difference(FOREIGN_WORDS).union(_guesses(statements)))


def _guesses(nodes: Iterable[tree.Node]) -> Iterator[str]:
    return (name for node in nodes if isinstance(node, tree.Broken) for name in node.guesses)


def _is_foreign_import(database: Database, path: str, node: tree.Apply) -> bool:
    """`import a as b` parses as a call, whose unknown callee is the error."""
    word = tree.path_text(tree.callee_and_arguments(node)[0])
    return word in IMPORT_WORDS and definition_of(database, GlobalName(path, word)).kind is Kind.NOTHING
