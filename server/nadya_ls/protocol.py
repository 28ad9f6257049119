"""Where pygls's own handling of a message is not enough."""

from typing import TYPE_CHECKING, Any

import attrs
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.protocol import LanguageServerProtocol, lsp_method

from nadya_ls.documents import Document
from nadya_ls.features.reading import OWNERSHIP

if TYPE_CHECKING:
    from nadya_ls.server import Server


@attrs.define
class _OwnershipRequest:
    id: int | str
    params: types.TextDocumentPositionParams
    method: str = OWNERSHIP
    jsonrpc: str = "2.0"


class Protocol(LanguageServerProtocol):
    _server: "Server"

    def get_message_type(self, method: str) -> type[Any] | None:
        return _OwnershipRequest if method == OWNERSHIP else super().get_message_type(method)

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

    def require_initialized(self) -> None:
        if not hasattr(self, "client_capabilities"):
            raise JsonRpcServerNotInitialized

    # These take the place of pygls's own copies of the documents.

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self.require_initialized()
        opened = params.text_document
        self._server.update(Document.of(opened.uri, opened.version, opened.text, self._server.client.encoding))

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._server.documents.get(params.text_document.uri):
            for change in params.content_changes:
                document = document.edited(change, params.text_document.version)
            self._server.update(document)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._server.close(params.text_document.uri)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """pygls would answer a cancelled command, and leave it running."""
        self.require_initialized()
        return await self._server.commands.execute(params)
