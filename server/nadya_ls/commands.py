"""`nadya.run`, `nadya.test`, `nadya.compile` and `nadya.showIr`."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from nadya.files import read_source
from nadya_ls.children import MOST_LISTING_BYTES, MOST_OUTPUT_BYTES, Outcome, run_child
from nadya_ls.documents import path_of
from nadya_ls.features.lenses import COMPILE, RUN, SHOW_IR, TEST

if TYPE_CHECKING:
    from nadya_ls.server import Server

COMMANDS = (RUN, TEST, COMPILE, SHOW_IR)

_SUFFIXES = {"llvm": ".ll", "nadya": ".txt", "assembly": ".s"}
_LONGEST_MESSAGE = 2000


class Commands:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._running: dict[tuple[str, str], asyncio.Task[Any]] = {}

    async def execute(self, params: types.ExecuteCommandParams) -> dict[str, object]:
        """Giving a command again for the same document cancels the earlier one."""
        path, job = _read_arguments(params.command, params.arguments or ())
        # An editor's text may hold half a surrogate pair, which no file could.
        texts = {path_of(uri): d.text.encode(errors="replace").decode() for uri, d in self._server.documents.items()}
        try:
            texts[path] = texts[path] if path in texts else read_source(path)
        except OSError as error:
            raise JsonRpcException(f"{path}: {error.strerror}", types.LSPErrorCodes.RequestFailed) from None
        key, task = (params.command, path), asyncio.current_task()
        assert task
        if earlier := self._running.get(key):
            earlier.cancel()
        self._running[key] = task
        name, settings, folder = os.path.basename(path), self._server.client.settings, os.path.dirname(path)
        job |= {"path": path, "texts": texts, "budgets": settings.budgets}
        is_listing = params.command == SHOW_IR
        try:
            title = f"{'Running' if params.command in (RUN, TEST) else 'Compiling'} {name}"
            async with self._progress(title, params.work_done_token, task):
                outcome = await run_child(
                    job,
                    folder if os.path.isabs(folder) and os.path.isdir(folder) else None,
                    settings.seconds_per_command,
                    MOST_LISTING_BYTES if is_listing else MOST_OUTPUT_BYTES,
                )
        finally:
            if self._running.get(key) is task:
                del self._running[key]
        if settings.shows_results:
            self._show(name, str(job["stage"]) if is_listing else None, outcome)
        return {"exitCode": outcome.exit_code, "stdout": outcome.stdout, "stderr": outcome.stderr}

    def clean_up(self) -> None:
        if "_listings" in vars(self):
            self._listings.cleanup()

    @asynccontextmanager
    async def _progress(
        self, title: str, token: types.ProgressToken | None, task: asyncio.Task[Any]
    ) -> AsyncIterator[None]:
        """It gives the user a way to cancel."""
        progress = self._server.work_done_progress
        token = await self._server.new_progress_token() if token is None else token
        if token is None:
            yield
            return
        progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
        progress.tokens[token].add_done_callback(lambda _: task.cancel())
        try:
            yield
        finally:
            progress.end(token, types.WorkDoneProgressEnd())

    @cached_property
    def _listings(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="nadya-")

    def _show(self, name: str, stage: str | None, outcome: Outcome) -> None:
        """An editor with no plugin throws a command's result away."""
        server, text = self._server, outcome.stdout + outcome.stderr
        is_listing = bool(stage) and not outcome.exit_code
        if is_listing or len(text) > _LONGEST_MESSAGE:
            file = os.path.join(self._listings.name, name + (_SUFFIXES[stage] if stage and is_listing else ".out"))
            with open(file, "w", encoding="utf-8") as listing:
                listing.write(outcome.stdout if is_listing else text)
            if server.client.can("window.show_document.support"):
                server.window_show_document(types.ShowDocumentParams(Path(file).as_uri(), take_focus=True))
            text = f"The output is in {file}\n"
        level = types.MessageType.Error if outcome.exit_code else types.MessageType.Info
        status = f"{name} ended with status {outcome.exit_code}" * bool(outcome.exit_code or not text)
        server.window_show_message(types.ShowMessageParams(level, (text + status).rstrip()))


def _read_arguments(command: str, arguments: Sequence[object]) -> tuple[str, dict[str, object]]:
    """The path, and what `nadya.cli.unsaved` is to do with it."""
    uri, function, stage = [*arguments, None, None, None][:3]
    if command not in COMMANDS:
        raise JsonRpcInvalidParams(f"there is no command `{command}`")
    if not isinstance(uri, str):
        raise JsonRpcInvalidParams(f"the first argument of `{command}` is the URI of a document")
    if command == RUN:
        return path_of(uri), {}
    if command == COMPILE:
        output, *flags = arguments[1:] or [None]
        if not (isinstance(output, str | None) and all(isinstance(flag, str) for flag in flags)):
            raise JsonRpcInvalidParams(f"`{command}` takes a URI, the output's path or null, and flags as strings")
        if not (os.path.isabs(path_of(uri)) and os.path.isdir(os.path.dirname(path_of(uri)))):
            raise JsonRpcInvalidParams(f"`{command}` writes beside the document, so save that first")
        return path_of(uri), {"flags": [f"--output={path_of(output)}", *flags] if output else flags}
    if command == TEST:
        if not isinstance(function, str | None):
            raise JsonRpcInvalidParams(f"`{command}` takes a URI, and the name of a test unless all are meant")
        return path_of(uri), {"function": function, "stage": "test"}
    if not isinstance(function, str | None) or not isinstance(stage, str | None) or (stage or "llvm") not in _SUFFIXES:
        raise JsonRpcInvalidParams(f"`{command}` takes a URI, a function's name, and one of {', '.join(_SUFFIXES)}")
    return path_of(uri), {"function": function, "stage": stage or "llvm"}
