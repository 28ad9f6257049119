"""The bindings, parameters and imports that nothing uses."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Edit, Fix, Item, Span
from nadya.files import is_core
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.names.resolution import path_to
from nadya.ide.names.symbols import CALLED, Binding, Kind, Role, Symbol
from nadya.query.engine import Database, Query
from nadya.semantics.rules import BUILTINS
from nadya.semantics.sources import (
    Import,
    Part,
    file_imports,
    file_parts,
    item_text,
    nodes_at,
    parsed,
    script_items,
    script_statements,
)
from nadya.semantics.templates import SELF
from nadya.syntax import tree

_WITH_EFFECTS = {"print", "assert", "except"}
_REST_OF_LINE = re.compile(r"[ \t;]*\n?")


def unused_names(workspace: Workspace, path: str) -> list[Diagnostic]:
    found = workspace.cached(_unused_in_file, path)
    return [*found.anywhere, *(() if workspace.importers(path) else found.top_level)]


class _Unused(NamedTuple):
    anywhere: tuple[Diagnostic, ...]
    top_level: tuple[Diagnostic, ...]


class _Statements(NamedTuple):
    """Those of one item."""

    used: frozenset[tuple[str, ...]]
    lets: tuple[tuple[Symbol, bool], ...]
    """And whether the item itself uses them."""


class _Usage(NamedTuple):
    """Of an item or a part. Most edits leave it equal."""

    unused: tuple[Symbol, ...] = ()
    in_declarations: frozenset[tuple[str, ...]] = frozenset()
    """The names and paths that they take from outside."""
    statements: tuple[_Statements, ...] = ()
    has_splice: bool = False
    has_failed: bool = False


def _together(usages: Sequence[_Usage]) -> _Usage:
    return _Usage(
        tuple([symbol for usage in usages for symbol in usage.unused]),
        frozenset().union(*[usage.in_declarations for usage in usages]),
        tuple([statements for usage in usages for statements in usage.statements]),
        any(usage.has_splice for usage in usages),
        any(usage.has_failed for usage in usages),
    )


@Query
def _usage_in_part(database: Database, part: Part) -> _Usage:
    return _together([_usage(database, item) for item in part])


@Query
def _unused_in_file(database: Database, path: str) -> _Unused:
    usage = _together([_usage_in_part(database, part) for part in file_parts(database, path)])
    local = list(map(_unused, usage.unused))
    if usage.has_failed:  # That item may use any of the others.
        return _Unused(tuple(local), ())
    in_statements = frozenset().union(*[statements.used for statements in usage.statements])
    awaited: dict[str, Symbol] = {}
    shadowed: list[Symbol] = []
    for used, own_lets in usage.statements:
        for name, *_ in used:
            awaited.pop(name, None)
        for symbol, is_used in own_lets:
            shadowed += [awaited.pop(symbol.name)] if symbol.name in awaited else []
            if not is_used and (symbol.name,) not in usage.in_declarations:
                awaited[symbol.name] = symbol
    imports = [found for found in file_imports(database, path) if found.target and found.name not in in_statements]
    imports = [found for found in imports if found.name not in usage.in_declarations]
    modules = [_unused_module(database, found) for found in imports if not _has_effects(database, found.target or "")]
    # Code from a quote of another file may use any of these.
    lets = [] if usage.has_splice and file_imports(database, path) else [*shadowed, *awaited.values()]
    return _Unused((*local, *modules), tuple(map(_unused, lets)))


@Query
@on_fault(lambda: _Usage(has_failed=True))
def _usage(database: Database, item: Item) -> _Usage:
    index = index_of(database, item)
    paths: tuple[set[tuple[str, ...]], ...] = set(), set()
    for name in index.occurrences:
        if not name.binding and name.role in (Role.VALUE, Role.TYPE, Role.MEMBER):
            root, segments = path_to(name)
            if not root.binding and root.role is not Role.MEMBER:
                paths[name.start >= index.declaration_end].add(segments)
    # While a statement is being typed, or has just been begun, the names that it is about to use are not blamed.
    is_whole = not parsed(database, item).diagnostics
    unused = [b.symbol for b in index.locals if is_whole and not b.symbol.is_top_level and not _is_excused(b)]
    lets = [(b.symbol, _is_excused(b) or not is_whole) for b in index.locals if b.symbol.is_top_level]
    statements = (_Statements(frozenset(paths[True]), tuple(lets)),) if paths[True] or lets else ()
    return _Usage(tuple(unused), frozenset(paths[False]), statements, "${" in item_text(database, item))


def _is_excused(binding: Binding) -> bool:
    symbol = binding.symbol
    return (
        binding.is_used
        or binding.meets_splice
        or symbol.name[0] == "_"
        or symbol.name == SELF
        or symbol.kind is Kind.TYPE_PARAMETER
    )


def _unused(symbol: Symbol) -> Diagnostic:
    assert symbol.span
    fix = Fix(f"Rename to `_{symbol.name}`", (Edit(symbol.span, "_" + symbol.name),))
    return Diagnostic(
        Code.UNUSED_NAME, symbol.span, f"nothing uses the {symbol.kind.value} `{symbol.name}`", fixes=(fix,)
    )


def _unused_module(database: Database, found: Import) -> Diagnostic:
    item, text = found.span.item, item_text(database, found.span.item)
    statement = nodes_at(database, item, found.span.start)[0]
    rest = _REST_OF_LINE.match(text, statement.end)
    line = Span(item, statement.start, rest.end() if rest else statement.end)
    message = f"nothing uses the module `{'::'.join(found.name)}`"
    return Diagnostic(Code.UNUSED_NAME, found.span, message, fixes=(Fix("Remove the import", (Edit(line, ""),)),))


@Query
@on_fault(lambda: True)
def _has_effects(database: Database, path: str) -> bool:
    """Is it perhaps imported for what its top-level statements do?"""
    if is_core(path):
        return False
    items = script_items(database, path)
    nodes = (node for item in items for node in script_statements(database, item))
    called = {name.text for item in items for name in index_of(database, item).occurrences if name.marks & CALLED}
    return (
        any(not isinstance(node, tree.Let | tree.LetFunction) for node in nodes)
        or not called <= BUILTINS.keys() - _WITH_EFFECTS
        or any(_has_effects(database, found.target) for found in file_imports(database, path) if found.target)
    )
