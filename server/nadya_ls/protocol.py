"""Which messages are taken, and the answers to the others. pygls would leave a client waiting for many of those."""

import json
import logging
from enum import Enum, EnumType
from typing import TYPE_CHECKING, Any

from cattrs import Converter, transform_error
from lsprotocol import converters, types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcMethodNotFound,
    JsonRpcParseError,
    JsonRpcServerNotInitialized,
)
from pygls.protocol import LanguageServerProtocol, lsp_method

from nadya_ls.documents import Document
from nadya_ls.features.reading import OWNERSHIP

if TYPE_CHECKING:
    from nadya_ls.server import Server


def make_converter() -> Converter:
    """A later version of LSP may add values to any enumeration, and those are kept as they came."""

    def member_or_value(value: object, kind: type[Enum]) -> object:
        return kind._value2member_map_.get(value, value)

    converter = converters.get_converter()
    for kind in vars(types).values():
        if isinstance(kind, EnumType):
            converter.register_structure_hook(kind, member_or_value)
    return converter


class Protocol(LanguageServerProtocol):
    _server: "Server"

    def receive(self, content: bytes) -> None:
        try:
            message = json.loads(content)
        except ValueError as error:
            self._refuse(None, JsonRpcParseError(f"the message is not JSON in UTF-8: {error}"))
            return
        message = message if isinstance(message, dict) else {}
        identity, method = message.get("id"), message.get("method")
        has_identity = type(identity) in (int, str)
        if "method" not in message and message.keys() & {"result", "error"}:
            self._take_response(identity if has_identity else "", message)
        elif message.get("jsonrpc") != self.VERSION or not isinstance(method, str) or (identity and not has_identity):
            self._refuse(identity if has_identity else None, JsonRpcInvalidRequest("this is no JSON-RPC 2.0 message"))
        elif has_identity:
            try:
                self._take_request(identity, method, self._parameters(method, message.get("params")))
            except JsonRpcException as error:
                self._refuse(identity, error)
        elif method == types.EXIT:
            self._server.end()
        else:
            try:
                self._handle_notification(method, self._parameters(method, message.get("params")))
            except JsonRpcInvalidParams as error:
                logging.error("%s is ignored: %s", method, error.message)
            except JsonRpcException:  # A notification gets no answer.
                pass

    def _parameters(self, method: str, given: object) -> Any:
        """Raises JsonRpcException if the message is not to be taken."""
        if self._shutdown:
            raise JsonRpcInvalidRequest("the server has been shut down")
        if self._workspace is None and method != types.INITIALIZE:
            raise JsonRpcServerNotInitialized
        if self._workspace is not None and method == types.INITIALIZE:
            raise JsonRpcInvalidRequest("the server has been initialised already")
        if not (method in self.fm.features or method in self.fm.builtin_features or method == types.CANCEL_REQUEST):
            raise JsonRpcMethodNotFound.of(method)
        kind: Any = types.TextDocumentPositionParams if method == OWNERSHIP else types.METHOD_TO_TYPES[method][2]
        try:
            return kind and self._converter.structure({} if given is None else given, kind)
        except Exception as error:
            raise JsonRpcInvalidParams("; ".join(transform_error(error, "params"))) from None

    def _take_request(self, identity: Any, method: str, params: object) -> None:
        if method != OWNERSHIP and not types.METHOD_TO_TYPES[method][1]:
            raise JsonRpcMethodNotFound(f"{method} is a notification")
        self._handle_request(identity, method, params)

    def _take_response(self, identity: Any, message: dict[str, Any]) -> None:
        """Only the settings are ever read from one, and those are plain JSON."""
        error = message.get("error") and types.ResponseError(types.ErrorCodes.UnknownErrorCode, str(message["error"]))
        self._handle_response(identity, message.get("result"), error or None)

    def _refuse(self, identity: int | str | None, error: JsonRpcException) -> None:
        self._send_data({"jsonrpc": self.VERSION, "id": identity, "error": error.to_response_error()})

    # These take the place of pygls's own copies of the documents.

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        opened = params.text_document
        self._server.open(Document.of(opened.uri, opened.version, opened.text, self._server.client.encoding))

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
        return await self._server.commands.execute(params)
