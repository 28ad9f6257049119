"""What is shown beside the text: hovers, hints, highlights and the picture of ownership."""

from lsprotocol import types

from nadya.ide.hints import Topic, inlay_hints
from nadya.ide.hover import hover
from nadya.ide.names.highlights import Use, highlights
from nadya.ide.ownership.at_cursor import ownership_at
from nadya.ide.ownership.life import Life
from nadya.ide.ownership.tensor_map import TensorMap
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

OWNERSHIP = "nadya/ownership"

# LSP has no kind for a move, so it takes the third, which editors colour differently from the other two.
_HIGHLIGHTS = {
    Use.READ: types.DocumentHighlightKind.Read,
    Use.WRITE: types.DocumentHighlightKind.Write,
    Use.MOVE: types.DocumentHighlightKind.Text,
}


@answers(types.TEXT_DOCUMENT_HOVER)
def hover_text(at: Snapshot, params: types.HoverParams) -> types.Hover | None:
    found = hover(at.workspace, at.cursor(params.position))
    if found is None:
        return None
    return types.Hover(at.markup(found.markdown, "text_document.hover.content_format"), at.to_range(found.location))


@answers(types.TEXT_DOCUMENT_INLAY_HINT)
def hints(at: Snapshot, params: types.InlayHintParams) -> list[types.InlayHint]:
    wanted = {
        Topic.TYPE: at.settings.hint_types,
        Topic.FREE: at.settings.hint_frees,
        Topic.COPY: at.settings.hint_copies,
    }
    topics = [topic for topic, is_wanted in wanted.items() if is_wanted]
    return [
        types.InlayHint(
            at.to_range(location).start,
            hint.label,
            types.InlayHintKind.Type if hint.topic is Topic.TYPE else None,
            tooltip=hint.explanation or None,
            padding_left=True,
        )
        for location, hint in (inlay_hints(at.workspace, at.path, at.lines(params.range), topics) if topics else ())
    ]


@answers(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
def uses(at: Snapshot, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight]:
    found = highlights(at.workspace, at.cursor(params.position))
    return [types.DocumentHighlight(at.to_range(location), _HIGHLIGHTS[use]) for location, use in found]


@answers(OWNERSHIP)
def ownership(at: Snapshot, params: types.TextDocumentPositionParams) -> dict[str, object]:
    """docs/editors.md describes the result."""
    life, tensor = ownership_at(at.workspace, at.cursor(params.position))
    return {"life": life and _life(life), "tensor": tensor and _tensor(tensor)}


def _life(life: Life) -> dict[str, object]:
    lines = [{"line": line - 1, "state": state.name.lower()} for line, state in life.states.items()]
    return {"name": life.name, "lines": lines, "freed": [line - 1 for line in life.freed]}


def _tensor(tensor: TensorMap) -> dict[str, object]:
    return {
        "name": tensor.name,
        "type": tensor.type,
        "rowEdges": tensor.grid.row_edges if tensor.grid else [],
        "columnEdges": tensor.grid.column_edges if tensor.grid else [],
        "notes": tensor.notes,
        "subviews": [
            {"name": name, "exclusive": is_exclusive, "selection": selection, "line": line - 1, "cells": cells}
            for name, is_exclusive, selection, line, cells in tensor.subviews
        ],
        "conflicts": [
            {"message": message, "line": line - 1, "cells": cells} for message, line, cells in tensor.collisions
        ],
    }
