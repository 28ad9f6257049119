"""A file's formatted text, and the edits that lead to it."""

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Replacement, Span
from nadya.ide.faults import on_fault
from nadya.query.engine import Database, Query
from nadya.semantics.sources import file_items, item_text, parsed
from nadya.sequences import common_ends
from nadya.syntax.formatting.items import fit_together, format_item


def formatted_text(workspace: Workspace, path: str) -> str:
    return "".join(new for _, _, new in _format(workspace, path, None))


def formatting_edits(workspace: Workspace, path: str, lines: range | None = None) -> list[Replacement]:
    """With `lines`, which count from 1, only for the items that they touch."""
    edits = []
    for item, old, new in _format(workspace, path, lines):
        old_lines, new_lines = old.split("\n"), new.split("\n")
        # Where lines pair up, each gets its own edit, so that cursors and marks stay where they are.
        pairs = zip(old_lines, new_lines) if len(old_lines) == len(new_lines) else [(old, new)]
        start = 0
        for before, after in pairs if old != new else ():
            if before != after:
                prefix, suffix = common_ends(before, after)
                span = Span(item, start + prefix, start + len(before) - suffix)
                edits.append(Replacement(workspace.locate(span), after[prefix : len(after) - suffix]))
            start += len(before) + 1
    return edits


def _format(workspace: Workspace, path: str, lines: range | None) -> list[tuple[Item, str, str]]:
    items = file_items(workspace.database, path)
    chosen = set(items if lines is None else workspace.items_on(path, lines))
    texts = [item_text(workspace.database, item) for item in items]
    formatted = [workspace.cached(_formatted, item) if item in chosen else None for item in items]
    return list(zip(items, texts, fit_together(texts, formatted)))


@Query
@on_fault(lambda: None)
def _formatted(database: Database, item: Item) -> str | None:
    return format_item(item_text(database, item), parsed(database, item))
