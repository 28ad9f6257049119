"""The lines that an editor can fold away."""

from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item
from nadya.ide.faults import on_fault
from nadya.query.engine import Database, Query
from nadya.semantics.sources import (
    file_imports,
    file_items,
    item_text,
)
from nadya.syntax.layout import CLOSERS, OPENERS, laid_out
from nadya.syntax.tokens import MID_LINE, Token, with_comments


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
