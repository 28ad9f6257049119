"""The server's life, and which LSP messages lead to which work."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from lsprotocol import types
from pygls.exceptions import FeatureNotificationError, JsonRpcException
from pygls.lsp.server import LanguageServer

import nadya
from nadya.project import PROJECT_FILES
from nadya_ls.announcer import Announcer
from nadya_ls.commands import COMMANDS, Commands
from nadya_ls.documents import Document, path_of
from nadya_ls.features import diagnostics, lenses, navigation, reading, tokens, writing  # noqa: F401 (they register)
from nadya_ls.features.registry import FEATURES, Feature
from nadya_ls.protocol import Protocol, make_converter
from nadya_ls.settings import Settings, read_settings
from nadya_ls.snapshot import Client, Snapshot
from nadya_ls.transport import Output, read_frame
from nadya_ls.worker import Worker

_WATCHED = ("*.ndy", *PROJECT_FILES)
_SECONDS_BETWEEN_LOOKS_AT_EDITOR = 1


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("nadya-ls", nadya.__version__, protocol_cls=Protocol, converter_factory=make_converter)
        self.documents: dict[str, Document] = {}
        self.client, self.announcer, self.commands = Client(), Announcer(self), Commands(self)
        self.worker = Worker(self.announcer)
        self._initial_settings = Settings()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop
        for method, feature in FEATURES.items():
            self.feature(method, feature.options)(self._on_worker(method, feature))
        for command in COMMANDS:
            self.command(command)(lambda: None)  # For the capabilities. `Protocol` runs them.
        handlers: dict[str, Callable[[Any], None]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._start,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._reconfigure,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._set_up,
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: self._set_up,
        }
        for method, handler in handlers.items():
            self.feature(method)(partial(handler))  # pygls marks a handler with attributes, which a method cannot take.

    def serve_and_exit(self) -> None:
        """pygls's `start_io` ends by waiting for its tasks, which is for ever if one is just starting a process."""

        async def serve() -> None:
            self._loop = asyncio.get_running_loop()
            try:
                self.protocol.set_writer(Output(sys.stdout.buffer, self.end))
                # While this waits, the task of a request starts, so the worker gets all messages in their order.
                while (content := await self._loop.run_in_executor(None, read_frame, sys.stdin.buffer)) is not None:
                    self.protocol.receive(content)
            finally:
                self.end()

        asyncio.run(serve())

    def end(self) -> NoReturn:
        self.commands.clean_up()
        os._exit(0 if self.protocol._shutdown else 1)

    def open(self, document: Document) -> None:
        self.documents[document.uri] = document
        self.announcer.show_remembered(document)
        self.update(document)

    def update(self, document: Document) -> None:
        self.documents[document.uri] = document
        self.worker.edit(document.uri, document)

    def close(self, uri: str) -> None:
        if self.documents.pop(uri, None):
            self.worker.edit(uri, None)
            self.announcer.on_close(uri)

    def call_soon(self, function: Callable[..., None], *arguments: object) -> None:
        """From the worker's thread, to the protocol's."""
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(function, *arguments)

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def new_progress_token(self) -> str | None:
        """None if the editor shows no progress, or declines to."""
        if self.client.can("window.work_done_progress"):
            with suppress(JsonRpcException):
                token = str(uuid4())
                await self.window_work_done_progress_create_async(types.WorkDoneProgressCreateParams(token))
                return token
        return None

    def report_server_error(self, error: Exception, source: Any) -> None:
        """pygls would pop up a message, even for a stale hover. It has logged and answered a request already."""
        if source is FeatureNotificationError:
            logging.error("internal error, please report it: %s", error)

    def _on_worker(self, method: str, feature: Feature) -> Callable[[Any], Coroutine[Any, Any, Any]]:
        async def handle(params: Any) -> Any:
            subject = getattr(params, "text_document", None) or getattr(params, "item", None)
            is_pull = method == types.TEXT_DOCUMENT_DIAGNOSTIC
            if is_pull and (remembered := self.announcer.note_pull(params.text_document.uri)) is not None:
                return types.RelatedFullDocumentDiagnosticReport(remembered)

            def answer(at: Snapshot) -> Any:
                return feature.answer(at, params) if is_pull or not subject or at.path in at.workspace else None

            return await asyncio.wrap_future(self.worker.ask(subject.uri if subject else "", answer))

        return handle

    def _initialize(self, params: types.InitializeParams) -> None:
        if params.process_id and _is_running(params.process_id):  # If not, it is outside this container.
            self.start_task(self._end_with(params.process_id))
        if not params.workspace_folders and (root := self.workspace.root_uri):
            self.workspace.add_folder(types.WorkspaceFolder(root, ""))
        self.client = Client(params.capabilities, types.PositionEncodingKind(self.workspace.position_encoding).value)
        self._configure(params.initialization_options)
        self._initial_settings = self.client.settings
        self.worker.set_up(self.client, ())

    async def _end_with(self, editor: int) -> None:
        """Another child of the editor may keep the input open."""
        while _is_running(editor):
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS_AT_EDITOR)
        self.end()

    def _start(self, params: object) -> None:
        if self.client.can("workspace.did_change_watched_files.dynamic_registration"):
            watchers = [types.FileSystemWatcher(f"**/{pattern}") for pattern in _WATCHED]
            self._register(
                types.WORKSPACE_DID_CHANGE_WATCHED_FILES, types.DidChangeWatchedFilesRegistrationOptions(watchers)
            )
        if self.client.can("workspace.did_change_configuration.dynamic_registration"):
            self._register(
                types.WORKSPACE_DID_CHANGE_CONFIGURATION, types.DidChangeConfigurationRegistrationOptions("nadya")
            )
        self._reconfigure(types.DidChangeConfigurationParams(None))

    def _register(self, method: str, options: object) -> None:
        self.client_register_capability(types.RegistrationParams([types.Registration(method, method, options)]))

    def _reconfigure(self, params: types.DidChangeConfigurationParams) -> None:
        """Some editors send the settings, and others only say that they have changed."""
        is_sent = isinstance(params.settings, dict) and any(key.startswith("nadya") for key in params.settings)
        if is_sent:
            self._configure(params.settings)
        elif self.client.can("workspace.configuration"):
            self.start_task(self._fetch_settings())
        self._set_up()

    async def _fetch_settings(self) -> None:
        with suppress(JsonRpcException):
            wanted = types.ConfigurationParams([types.ConfigurationItem(section="nadya")])
            sections = await self.workspace_configuration_async(wanted)
            self._configure(sections[0] if isinstance(sections, list) and sections else None)
            self._set_up()

    def _configure(self, given: object) -> None:
        settings, complaints = read_settings(self._initial_settings, given)
        self.client = self.client._replace(settings=settings)
        for complaint in complaints:
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"nadya-ls: {complaint}"))

    def _set_up(self, params: object = None) -> None:
        uris = [folder.uri for folder in self.workspace.folders.values()]
        self.worker.set_up(self.client, list(filter(os.path.isabs, map(path_of, uris))))


def _is_running(process: int) -> bool:
    return os.path.exists(f"/proc/{process}")
