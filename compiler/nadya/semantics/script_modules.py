"""Which modules' top-level statements a file's own are checked together with.

A run needs them all. A check leaves out those that only define constants which it does not name, or each file of a
large project would check the constants of all the others again.
"""

import re

from nadya.files import is_core
from nadya.query.engine import Database, Input, Query
from nadya.semantics.definitions import modules_in_order
from nadya.semantics.sources import file_imports, item_text, script_items, script_statements
from nadya.syntax import tree

_AFFECTING_OTHERS = re.compile(r"\b(?:move|assert|except|while)\b")
_MOVE = re.compile(r"\bmove\b")
_STAGING = re.compile(r"[$!]\s*\{")


@Input
def is_run(database: Database, path: str) -> bool:
    return False


def modules_of_script(database: Database, path: str) -> list[str]:
    """In the order in which they run. The `let`s of the core library are all constants."""
    modules = modules_in_order(database, path) if is_run(database, path) else _checked_with(database, path)
    return [module for module in modules if module == path or not is_core(module)]


@Query
def _checked_with(database: Database, path: str) -> tuple[str, ...]:
    if _STAGING.search(_script_text(database, path)):  # Generated code may name any module.
        return modules_in_order(database, path)
    needed = _needed_among_imports(database, path, _named(database, path))
    if any(_may_move_from_import(database, module) for module in needed):  # Any other module may read that.
        return modules_in_order(database, path)
    return (*needed, path)


@Query
def _always_needed(database: Database, path: str) -> tuple[str, ...]:
    """By a file that imports this one, directly or not."""
    return _needed_among_imports(database, path, ()) if _is_inert(database, path) else _checked_with(database, path)


def _needed_among_imports(database: Database, path: str, named: tuple[str, ...]) -> tuple[str, ...]:
    targets = [found.target for found in file_imports(database, path) if found.target]
    needed = [(_checked_with if target in named else _always_needed)(database, target) for target in targets]
    return tuple(dict.fromkeys(module for modules in needed for module in modules))


@Query
def _is_inert(database: Database, path: str) -> bool:
    """Can its statements tell nothing about the bindings of other modules, and change none?"""
    statements = [node for item in script_items(database, path) for node in script_statements(database, item)]
    text = _script_text(database, path)
    return is_core(path) or (
        all(type(node) is tree.LetFunction or (type(node) is tree.Let and not node.mutable) for node in statements)
        and not (_AFFECTING_OTHERS.search(text) or _STAGING.search(text))
        and not any(_may_change_temporary(node) for statement in statements for node in tree.descendants(statement))
        and all(_is_inert(database, other) for other in _named(database, path))
    )


def _may_change_temporary(node: tree.Node) -> bool:
    """As in `make().getMut(0)`. Only so can an exclusive borrow arise where nothing is `mut`."""
    return type(node) is tree.Member and type(node.base) not in (tree.Name, tree.Member)


@Query
def _may_move_from_import(database: Database, path: str) -> bool:
    text = _script_text(database, path)
    return not is_core(path) and bool(_STAGING.search(text) or (_MOVE.search(text) and _named(database, path)))


@Query
def _named(database: Database, path: str) -> tuple[str, ...]:
    """The imports that its statements may name."""
    text = _script_text(database, path)
    return tuple([found.target for found in file_imports(database, path) if found.target and found.name[-1] in text])


def _script_text(database: Database, path: str) -> str:
    pieces = []
    for item in script_items(database, path):
        statements = script_statements(database, item)
        pieces.append(item_text(database, item)[statements[0].start : statements[-1].end])
    return "\n".join(pieces)
