"""What a request sees, and the way between the compiler's places and LSP's."""

from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from lsprotocol import types

from nadya.diagnostics.model import Location, Replacement
from nadya.ide.markdown import plain_text
from nadya.ide.names.symbols import Cursor
from nadya.ide.session import Session
from nadya_ls.documents import Document, path_of
from nadya_ls.settings import Settings

_BOM = "\ufeff"


class Client(NamedTuple):
    capabilities: types.ClientCapabilities = types.ClientCapabilities()
    encoding: str = "utf-16"
    settings: Settings = Settings()

    def can(self, feature: str) -> Any:
        """`feature` is a path in its capabilities, such as `workspace.configuration`."""
        return reduce(lambda part, name: part and getattr(part, name), feature.split("."), self.capabilities)


class Snapshot:
    """It lasts for one request or one check, on the worker's thread."""

    def __init__(self, session: Session, client: Client, opened: Mapping[str, Document], uri: str = "") -> None:
        self.session, self.workspace, self.client, self.settings = session, session.workspace, client, client.settings
        self.opened, self.path = opened, path_of(uri)
        self._on_disk: dict[str, Document] = {}

    @property
    def document(self) -> Document:
        """The one that the request is about."""
        return self.document_at(self.path)

    def document_at(self, path: str) -> Document:
        path = self.workspace.usual_path(path)
        return self.opened.get(path) or self.on_disk(path)

    def on_disk(self, path: str) -> Document:
        if document := self._on_disk.get(path):
            return document
        text = self.workspace.text(path) if path in self.workspace else ""
        uri = Path(path).absolute().as_uri()
        return self._on_disk.setdefault(path, Document.of(uri, None, text, self.client.encoding))

    # From LSP

    def cursor(self, position: types.Position) -> Cursor:
        line, column = self.document.locate(position)
        return self.session.cursor(self.path, line + 1, column + 1)

    def place(self, range_: types.Range) -> Location:
        start, end = sorted([self.document.locate(range_.start), self.document.locate(range_.end)])
        return Location(self.path, start[0] + 1, start[1] + 1, end[0] + 1, end[1] + 1)

    def lines(self, range_: types.Range) -> range:
        place = self.place(range_)
        return range(place.line, place.end_line + 1)

    # To LSP

    def to_range(self, location: Location) -> types.Range:
        file, line, column, end_line, end_column = location
        if file not in self.workspace:  # The descriptions of the built-ins, which are ASCII.
            return types.Range(types.Position(line - 1, column - 1), types.Position(end_line - 1, end_column - 1))
        document = self.document_at(file)
        return types.Range(document.position(line - 1, column - 1), document.position(end_line - 1, end_column - 1))

    def to_location(self, location: Location) -> types.Location:
        return types.Location(self.document_at(location.file).uri, self.to_range(location))

    def text_edit(self, replacement: Replacement) -> types.TextEdit:
        location, document = replacement.location, self.document_at(replacement.location.file)
        if location[1:3] == (1, 1) and document.lines[0].startswith(_BOM):  # It stays first.
            location = location._replace(column=2, end_column=max(location.end_column, 1 + (location.end_line == 1)))
        return types.TextEdit(self.to_range(location), replacement.text.replace("\n", document.newline))

    def workspace_edit(self, replacements: Iterable[Replacement]) -> types.WorkspaceEdit:
        edits: dict[str, list[types.TextEdit]] = {}
        for replacement in replacements:
            edits.setdefault(replacement.location.file, []).append(self.text_edit(replacement))
        documents = [(self.document_at(path), own) for path, own in edits.items()]
        if not self.client.can("workspace.workspace_edit.document_changes"):
            return types.WorkspaceEdit({document.uri: own for document, own in documents})
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(
                    types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version), own
                )
                for document, own in documents
            ]
        )

    def markup(self, markdown: str, formats: str) -> types.MarkupContent:
        """`formats` is the capability that lists those which the client shows here, the best first."""
        known = [kind for kind in self.client.can(formats) or () if isinstance(kind, types.MarkupKind)]
        if known[:1] == [types.MarkupKind.PlainText]:
            return types.MarkupContent(types.MarkupKind.PlainText, plain_text(markdown))
        return types.MarkupContent(types.MarkupKind.Markdown, markdown)

    def documentation(self, markdown: str, formats: str) -> types.MarkupContent | str | None:
        """Before clients listed formats, a hover was Markdown, but this was a plain string."""
        if not markdown:
            return None
        return self.markup(markdown, formats) if self.client.can(formats) else plain_text(markdown)
