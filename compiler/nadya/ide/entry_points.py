"""What can be run, tested or listed, and where it is written: the places for code lenses."""

from nadya.analysis.marked import marked_functions
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.names.resolution import declared_as
from nadya.ide.names.symbols import Kind
from nadya.semantics.sources import (
    GlobalName,
    file_items,
    name_span,
    script_items,
    script_statements,
)
from nadya.syntax import tree


@on_fault(lambda: None)
def entry_point(workspace: Workspace, path: str) -> Location | None:
    """Where a run starts: at `main`, or else at the first top-level statement, if any does more than bind names."""
    database = workspace.database
    if main := declared_as(database, GlobalName(path, "main")):
        return workspace.locate(main.span) if main.span and main.kind is Kind.FUNCTION else None
    statements = ((item, node) for item in script_items(database, path) for node in script_statements(database, item))
    first = None
    for item, node in statements:
        first = first or Span(item, node.start, node.start)
        if not isinstance(node, tree.Let | tree.LetFunction | tree.Broken):
            return workspace.locate(first)
    return None


def functions_of(workspace: Workspace, path: str) -> list[tuple[str, Location]]:
    """A method is named `Struct.method`."""
    return [found for item in file_items(workspace.database, path) for found in _functions_in(workspace, item)]


@on_fault(list[tuple[str, Location]])
def _functions_in(workspace: Workspace, item: Item) -> list[tuple[str, Location]]:
    found, index = [], workspace.cached(index_of, item)
    for symbol in (binding.symbol for binding in (*index.top_level, *index.members)):
        if symbol.span and symbol.kind in (Kind.FUNCTION, Kind.METHOD):
            owner = f"{index.top_level[0].symbol.name}." * (symbol.kind is Kind.METHOD)
            found.append((owner + symbol.name, workspace.locate(symbol.span)))
    return found


def functions_marked(workspace: Workspace, path: str, attribute: str) -> list[tuple[str, Location]]:
    marked = marked_functions(workspace.database, path, attribute) if attribute in workspace.text(path) else []
    return [(name, workspace.locate(name_span(workspace.database, instance))) for name, instance in marked]
