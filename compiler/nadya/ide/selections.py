"""Selection ranges, from the syntax alone."""

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Location, Span
from nadya.ide.names.index import index_of
from nadya.ide.names.symbols import Cursor
from nadya.semantics.sources import nodes_at

_MOST_SELECTIONS = 64


def selections(workspace: Workspace, cursor: Cursor) -> list[Location]:
    """Ever larger pieces of text around the cursor."""
    item, offset = cursor
    nodes = nodes_at(workspace.database, item, offset)
    name = index_of(workspace.database, item).at(offset)
    spans = [*([name.span(item)] if name else []), *(Span(item, node.start, node.end) for node in reversed(nodes))]
    nested = spans[:1]
    for span in spans[1:]:
        nested += [span] * (span != nested[-1] and span.start <= nested[-1].start and nested[-1].end <= span.end)
    nested[_MOST_SELECTIONS - 1 : -1] = []
    return list(map(workspace.locate, nested or [Span(item, offset, offset)]))
