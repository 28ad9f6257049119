"""Features that need only the syntax: folding, selection ranges, and the places for code lenses."""

from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from nadya.analysis.marked import marked_functions
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.names.resolution import declared_as
from nadya.ide.names.symbols import Cursor, Kind
from nadya.query.engine import Database, Query
from nadya.semantics.sources import (
    GlobalName,
    file_imports,
    file_items,
    item_text,
    name_span,
    parsed,
    script_items,
    script_statements,
)
from nadya.syntax import tree
from nadya.syntax.layout import CLOSERS, OPENERS, laid_out
from nadya.syntax.tokens import MID_LINE, Token, with_comments

_MOST_SELECTIONS = 64


class Content(Enum):
    CODE = auto()
    COMMENT = auto()
    IMPORTS = auto()


class Fold(NamedTuple):
    """Lines count from 0."""

    first: int
    last: int
    content: Content


def folds(workspace: Workspace, path: str) -> list[Fold]:
    found = []
    for item in file_items(workspace.database, path):
        found += [Fold(item.line + a, item.line + b, what) for a, b, what in workspace.cached(_folds_in, item)]
    lines = sorted({workspace.locate(found.span).line - 1 for found in file_imports(workspace.database, path)})
    return sorted([*found, *_runs(lines, Content.IMPORTS)], key=lambda fold: (fold.first, -fold.last))


@Query
@on_fault(list[Fold])
def _folds_in(database: Database, item: Item) -> list[Fold]:
    text, found = item_text(database, item), list[Fold]()
    opened, comment_lines = list[int](), list[int]()
    line, previous = 0, Token("", "", 0, 0)
    for token in with_comments(text, laid_out(text)):
        breaks = text.count("\n", previous.start, token.start)
        line += breaks
        if token.kind in OPENERS:
            opened.append(line)
        elif token.kind in CLOSERS and opened:  # A closing bracket that starts its line stays in sight.
            found.append(Fold(opened.pop(), line - (token.indent != MID_LINE), Content.CODE))
        elif token.text.startswith("/*"):
            found.append(Fold(line, line + token.text.count("\n"), Content.COMMENT))
        elif token.kind == "COMMENT" and (breaks or not previous.end):
            comment_lines.append(line)
        previous = token
    return list(dict.fromkeys(fold for fold in found if fold.first < fold.last)) + _runs(comment_lines, Content.COMMENT)


def _runs(lines: list[int], content: Content) -> list[Fold]:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0]))
    return [Fold(run[0], run[-1], content) for run in runs if len(run) > 1]


def selections(workspace: Workspace, cursor: Cursor) -> list[Location]:
    """Ever larger pieces of text around the cursor."""
    item, offset = cursor
    nodes = tree.nodes_at(parsed(workspace.database, item).statements, offset)
    name = index_of(workspace.database, item).at(offset)
    spans = [*([name.span(item)] if name else []), *(Span(item, node.start, node.end) for node in reversed(nodes))]
    nested = spans[:1]
    for span in spans[1:]:
        nested += [span] * (span != nested[-1] and span.start <= nested[-1].start and nested[-1].end <= span.end)
    nested[_MOST_SELECTIONS - 1 : -1] = []
    return list(map(workspace.locate, nested or [Span(item, offset, offset)]))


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
