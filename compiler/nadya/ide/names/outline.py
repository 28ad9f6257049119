"""What a file declares, and the search for a declaration by name."""

import re
from heapq import nsmallest
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.documentation import signature_text, written_as
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.names.symbols import Binding, Symbol
from nadya.query.engine import Database
from nadya.semantics.sources import file_items

MOST_FOUND = 256


class Entry(NamedTuple):
    symbol: Symbol
    detail: str
    name: Location
    whole: Location
    children: list["Entry"]


class Found(NamedTuple):
    symbol: Symbol
    container: str
    location: Location


def outline(workspace: Workspace, path: str) -> list[Entry]:
    return [entry for item in file_items(workspace.database, path) for entry in _entries_in(workspace, item)]


@on_fault(list[Entry])
def _entries_in(workspace: Workspace, item: Item) -> list[Entry]:
    entries, index = [], workspace.cached(index_of, item)
    for binding in index.outermost:
        members = [member for member in index.members if binding.start < member.start < binding.end]
        entries.append(entry_of(workspace, item, binding, [entry_of(workspace, item, m, []) for m in members]))
    return entries


def entry_of(workspace: Workspace, item: Item, binding: Binding, children: list[Entry]) -> Entry:
    symbol = binding.symbol
    assert symbol.span
    written = written_as(workspace.database, symbol)
    detail = signature_text(written).removeprefix(symbol.name) if written and not children else ""
    whole = workspace.locate(Span(item, binding.start, binding.end))
    return Entry(symbol, detail, workspace.locate(symbol.span), whole, children)


def search(workspace: Workspace, query: str) -> list[Found]:
    """The declarations whose names hold the query's letters in order, the best first."""
    pattern = letters_in_order(query)
    declared = (
        pair
        for path in workspace.paths
        if workspace.usual_path(path) == path
        for item in file_items(workspace.database, path)
        for pair in _declared_in(workspace.database, item)
    )
    matching = [(symbol, container) for symbol, container in declared if pattern.match(symbol.name)]
    best = nsmallest(MOST_FOUND, matching, key=lambda pair: closeness(query, pair[0].name))
    return [Found(symbol, container, workspace.locate(symbol.span)) for symbol, container in best if symbol.span]


def letters_in_order(query: str) -> re.Pattern[str]:
    return re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)), re.IGNORECASE)


def closeness(query: str, name: str) -> tuple[bool, bool, int, str]:
    return not name.startswith(query), query.casefold() not in name.casefold(), len(name), name


@on_fault(list[tuple[Symbol, str]])
def _declared_in(database: Database, item: Item) -> list[tuple[Symbol, str]]:
    index = index_of(database, item)
    members = [(member.symbol, index.top_level[0].symbol.name) for member in index.members]
    return [(binding.symbol, "") for binding in index.outermost] + members
