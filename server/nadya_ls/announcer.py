"""Tells the editor what the worker has found. Only the protocol's thread writes to it."""

import asyncio
from typing import TYPE_CHECKING

from lsprotocol import types

from nadya_ls import memory
from nadya_ls.documents import Document, path_of

if TYPE_CHECKING:
    from nadya_ls.server import Server

_ASKS_AGAIN = "workspace.diagnostics.refresh_support"
_REFRESHES = {
    "workspace.semantic_tokens.refresh_support": types.WORKSPACE_SEMANTIC_TOKENS_REFRESH,
    "workspace.inlay_hint.refresh_support": types.WORKSPACE_INLAY_HINT_REFRESH,
    "workspace.code_lens.refresh_support": types.WORKSPACE_CODE_LENS_REFRESH,
}


class Announcer:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._is_pulled = False
        self._pushed: dict[str, str] = {}
        """By path, the URI under which the editor holds pushed diagnostics. It may spell that file's otherwise."""
        self._remembered: dict[str, tuple[Document, list[types.Diagnostic]]] = {}
        """By URI, what is shown for a document that has yet to be checked."""
        self._steps: asyncio.Queue[tuple[str | None, int]] | None = None

    def on_diagnostics(self, document: Document, diagnostics: list[types.Diagnostic], was_edited: bool) -> None:
        self._server.call_soon(self._publish, document, diagnostics, was_edited)

    def on_progress(self, message: str | None, percentage: int) -> None:
        self._server.call_soon(self._advance, message, percentage)

    def on_stale(self) -> None:
        for capability, method in _REFRESHES.items():
            self._server.call_soon(self._ask_for_refresh, capability, method)

    def show_remembered(self, document: Document) -> None:
        for found in memory.recall(self._server.client, document.uri, self._server.documents.values()).values():
            self._publish(document, found, was_edited=True)
            self._remembered[document.uri] = document, found

    def note_pull(self, uri: str) -> list[types.Diagnostic] | None:
        """An editor that pulls diagnostics would show pushed ones as well, so it gets none for its open documents.

        Gives the remembered ones, if it can be told to ask again should the check find others.
        """
        if not self._is_pulled and self._server.client.can("text_document.diagnostic"):
            self._is_pulled = True
            for path in self._pushed.keys() & map(path_of, self._server.documents):
                self.clear(self._pushed[path])
        document, found = self._remembered.get(uri, (None, None))
        return found if document is self._server.documents.get(uri) and self._server.client.can(_ASKS_AGAIN) else None

    def on_close(self, uri: str) -> None:
        self._remembered.pop(uri, None)
        self.clear(uri)

    def clear(self, uri: str) -> None:
        self._pushed.pop(path_of(uri), None)
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def _publish(self, document: Document, diagnostics: list[types.Diagnostic], was_edited: bool) -> None:
        server, is_open = self._server, document.version is not None
        path, is_pulled = path_of(document.uri), is_open and self._is_pulled
        if server.documents.get(document.uri) is not (document if is_open else None):
            return
        shown, remembered = self._remembered.pop(document.uri, (None, None))
        if shown is document and remembered == diagnostics:
            return
        if path in self._pushed and (is_pulled or self._pushed[path] != document.uri):
            self.clear(self._pushed[path])
        if not is_pulled:
            self._pushed[path] = document.uri
            params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            server.text_document_publish_diagnostics(params)
        elif shown is document or not was_edited:
            self._ask_for_refresh(_ASKS_AGAIN, types.WORKSPACE_DIAGNOSTIC_REFRESH)

    def _ask_for_refresh(self, capability: str, method: str) -> None:
        if self._server.client.can(capability) and self._server.documents:
            self._server.protocol.send_request(method)

    def _advance(self, message: str | None, percentage: int) -> None:
        if self._steps is None:
            self._steps = asyncio.Queue()
            self._server.start_task(self._show_progress(self._steps))
        self._steps.put_nowait((message, percentage))
        self._steps = self._steps if message else None

    async def _show_progress(self, steps: asyncio.Queue[tuple[str | None, int]]) -> None:
        progress = self._server.work_done_progress
        if token := await self._server.new_progress_token():
            progress.begin(token, types.WorkDoneProgressBegin("Indexing Nadya files", percentage=0))
            while (step := await steps.get())[0]:
                progress.report(token, types.WorkDoneProgressReport(message=step[0], percentage=step[1]))
            progress.end(token, types.WorkDoneProgressEnd())
