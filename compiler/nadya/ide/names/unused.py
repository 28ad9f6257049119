"""The bindings, parameters and imports that nothing uses."""

import re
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
from nadya.semantics.definitions import modules_in_order
from nadya.semantics.rules import BUILTINS
from nadya.semantics.sources import (
    Import,
    file_imports,
    file_items,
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


class _Usage(NamedTuple):
    """Most edits leave it equal."""

    unused: tuple[Symbol, ...]
    lets: tuple[tuple[Symbol, bool], ...]
    """The top-level ones, and whether the item itself uses them."""
    in_declaration: frozenset[tuple[str, ...]]
    in_statements: frozenset[tuple[str, ...]]
    """The names and paths that it takes from outside."""
    has_splice: bool


@Query
def _unused_in_file(database: Database, path: str) -> _Unused:
    items = file_items(database, path)
    usages = [usage for item in items if (usage := _usage(database, item))]
    local = [_unused(symbol) for usage in usages for symbol in usage.unused]
    if len(usages) < len(items):  # One that failed may use any of the others.
        return _Unused(tuple(local), ())
    in_declarations = frozenset().union(*(usage.in_declaration for usage in usages))
    has_splices = any(usage.has_splice for usage in usages)
    everywhere = in_declarations.union(*(usage.in_statements for usage in usages))
    awaited: dict[str, Symbol] = {}
    shadowed: list[Symbol] = []
    for usage in usages:
        for name, *_ in usage.in_statements:
            awaited.pop(name, None)
        for symbol, is_used in usage.lets:
            shadowed += [awaited.pop(symbol.name)] if symbol.name in awaited else []
            if not is_used and (symbol.name,) not in in_declarations:
                awaited[symbol.name] = symbol
    imports = [found for found in file_imports(database, path) if found.target and found.name not in everywhere]
    modules = [_unused_module(database, found) for found in imports if not _has_effects(database, found.target or "")]
    # Code from a quote of another file may use any of these.
    lets = [] if has_splices and file_imports(database, path) else [*shadowed, *awaited.values()]
    return _Unused((*local, *modules), tuple(map(_unused, lets)))


@Query
@on_fault(lambda: None)
def _usage(database: Database, item: Item) -> _Usage | None:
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
    return _Usage(
        tuple(unused), tuple(lets), frozenset(paths[False]), frozenset(paths[True]), "${" in item_text(database, item)
    )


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
    items = [
        item
        for module in modules_in_order(database, path)
        if not is_core(module)
        for item in script_items(database, module)
    ]
    nodes = (node for item in items for node in script_statements(database, item))
    called = {name.text for item in items for name in index_of(database, item).occurrences if name.marks & CALLED}
    return (
        any(not isinstance(node, tree.Let | tree.LetFunction) for node in nodes)
        or not called <= BUILTINS.keys() - _WITH_EFFECTS
    )
