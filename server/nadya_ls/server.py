"""The protocol: which LSP messages lead to which work."""

import asyncio
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

import nadya
from nadya_ls.conversions import to_range
from nadya_ls.documents import Document, path_of, split_lines
from nadya_ls.worker import Worker


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("nadya-ls", nadya.__version__, protocol_cls=_Protocol)
        self.documents: dict[str, Document] = {}
        self.worker = Worker(self._publish_later)
        self._loop: asyncio.AbstractEventLoop
        self.feature(types.TEXT_DOCUMENT_HOVER)(_hover)

    def update(self, document: Document) -> None:
        self._loop = asyncio.get_running_loop()
        self.documents[document.uri] = document
        self.worker.edit(document.uri, document)

    def close(self, uri: str) -> None:
        if self.documents.pop(uri, None):
            self.worker.edit(uri, None)
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def report_server_error(self, error: Exception, source: Any) -> None:
        """pygls has logged it and answered the request. It would also pop up a message, even for a stale hover."""

    def _publish_later(self, document: Document, diagnostics: list[types.Diagnostic]) -> None:
        """Called by the worker. Only the protocol's thread writes to the client."""
        self._loop.call_soon_threadsafe(self._publish, document, diagnostics)

    def _publish(self, document: Document, diagnostics: list[types.Diagnostic]) -> None:
        if self.documents.get(document.uri) is (None if document.version is None else document):
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
            )


class _Protocol(LanguageServerProtocol):
    """Takes the place of pygls's own copies of the documents."""

    _server: Server

    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls leaves these requests without an answer, for which a client would wait for ever."""
        try:
            message = super().structure_message(data)
        except JsonRpcException as error:
            self._refuse(data, error)
            raise
        if self._shutdown:
            self._refuse(data, JsonRpcInvalidRequest("the server has been shut down"))
        return message

    def _refuse(self, data: dict[str, Any], error: JsonRpcException) -> None:
        if "jsonrpc" in data and "method" in data and "id" in data:
            self._send_response(data["id"], error=error.to_response_error())

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        opened, encoding = params.text_document, self.workspace.position_encoding
        name = types.PositionEncodingKind(encoding or "utf-16").value
        self._server.update(Document(opened.uri, opened.version, split_lines(opened.text), name))

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._server.documents.get(params.text_document.uri):
            for change in params.content_changes:
                document = document.edited(change, params.text_document.version)
            self._server.update(document)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._server.close(params.text_document.uri)


async def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    if not hasattr(ls.protocol, "client_capabilities"):
        raise JsonRpcServerNotInitialized
    document = ls.documents.get(params.text_document.uri)
    if document is None:
        return None
    line, column = document.locate(params.position)
    found = await asyncio.wrap_future(
        ls.worker.ask(lambda session: session.hover(path_of(document.uri), line + 1, column + 1))
    )
    if found is None:
        return None
    text_features = ls.client_capabilities.text_document
    formats = text_features.hover.content_format if text_features and text_features.hover else None
    kind = (
        types.MarkupKind.Markdown if not formats or types.MarkupKind.Markdown in formats else types.MarkupKind.PlainText
    )
    return types.Hover(types.MarkupContent(kind, found.markdown), to_range(document, found.location))
