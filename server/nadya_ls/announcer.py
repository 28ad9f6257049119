"""Tells the editor what the worker has found. Only the protocol's thread writes to it."""

import asyncio
from typing import TYPE_CHECKING

from lsprotocol import types

from nadya_ls.documents import Document, path_of

if TYPE_CHECKING:
    from nadya_ls.server import Server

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
        self._steps: asyncio.Queue[tuple[str | None, int]] | None = None

    def on_diagnostics(self, document: Document, diagnostics: list[types.Diagnostic], was_edited: bool) -> None:
        self._server.call_soon(self._publish, document, diagnostics, was_edited)

    def on_progress(self, message: str | None, percentage: int) -> None:
        self._server.call_soon(self._advance, message, percentage)

    def on_stale(self) -> None:
        for capability, method in _REFRESHES.items():
            self._server.call_soon(self._ask_for_refresh, capability, method)

    def note_pull(self) -> None:
        """An editor that pulls diagnostics would show pushed ones as well, so it gets none for its open documents."""
        if not self._is_pulled and self._server.client.can("text_document.diagnostic"):
            self._is_pulled = True
            for path in self._pushed.keys() & map(path_of, self._server.documents):
                self.clear(self._pushed[path])

    def clear(self, uri: str) -> None:
        self._pushed.pop(path_of(uri), None)
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def _publish(self, document: Document, diagnostics: list[types.Diagnostic], was_edited: bool) -> None:
        server, is_open = self._server, document.version is not None
        path, is_pulled = path_of(document.uri), is_open and self._is_pulled
        if server.documents.get(document.uri) is not (document if is_open else None):
            return
        if path in self._pushed and (is_pulled or self._pushed[path] != document.uri):
            self.clear(self._pushed[path])
        if not is_pulled:
            self._pushed[path] = document.uri
            params = types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            server.text_document_publish_diagnostics(params)
        elif not was_edited:
            self._ask_for_refresh("workspace.diagnostics.refresh_support", types.WORKSPACE_DIAGNOSTIC_REFRESH)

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
