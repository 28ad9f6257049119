"""The one thread that analyses. The protocol's thread never waits for it.

Edits and requests are taken in the order in which they came. With none waiting, the worker checks the documents
that changed, the latest first, and then all other files, whose diagnostics it sends only if they differ. It breaks
off as soon as anything arrives. There is no debounce.
"""

import gc
import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified
from pygls.uris import from_fs_path

from nadya.deep_stack import start_deep_thread
from nadya.diagnostics.model import Report
from nadya.ide.session import Session, warm_up
from nadya.query.engine import Cancelled
from nadya_ls.conversions import to_diagnostic
from nadya_ls.documents import Document, path_of, split_lines

T = TypeVar("T")

_SECONDS_BEFORE_RESTING = 0.3
_RESTS_BETWEEN_FULL_COLLECTIONS = 100


class _Edit(NamedTuple):
    uri: str
    document: Document | None
    """None if it was closed."""


class _Request(NamedTuple):
    answer: Callable[[Session], Any]
    future: Future[Any]


class Worker:
    def __init__(self, publish: Callable[[Document, list[types.Diagnostic]], None]) -> None:
        self._publish = publish
        self._inbox: deque[_Edit | _Request] = deque()
        self._arrived = threading.Condition()
        self._waiting_edits = 0
        self._has_worked = False
        self._documents: dict[str, Document] = {}
        self._encoding = "utf-16"
        self._unchecked: dict[str, None] = {}
        self._published: dict[str, list[Report]] = {}
        self._request: _Request | None = None
        self._session = Session(self._should_cancel)

    def start(self) -> None:
        start_deep_thread(self._run)

    def edit(self, uri: str, document: Document | None) -> None:
        with self._arrived:
            last = self._inbox[-1] if self._inbox else None
            if document and isinstance(last, _Edit) and last.uri == uri and last.document:
                self._inbox.pop()  # Nothing asked about that version.
            else:
                self._waiting_edits += 1
            self._inbox.append(_Edit(uri, document))
            self._arrived.notify()

    def ask(self, answer: Callable[[Session], T]) -> Future[T]:
        """The future can be cancelled even while it runs."""
        future: Future[T] = Future()
        with self._arrived:
            self._inbox.append(_Request(answer, future))
            self._arrived.notify()
        return future

    def _should_cancel(self) -> bool:
        if self._request is None:
            return bool(self._inbox)
        return self._waiting_edits > 0 or self._request.future.cancelled()

    def _run(self) -> None:
        warm_up()
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._inbox or self._unchecked, _SECONDS_BEFORE_RESTING)
                job = self._inbox.popleft() if self._inbox else None
                self._waiting_edits -= isinstance(job, _Edit)
                self._has_worked |= job is not None
            try:
                if isinstance(job, _Edit):
                    self._apply(job)
                elif job:
                    self._answer(job)
                elif not self._unchecked:
                    self._rest()
                else:
                    self._check(self._unchecked.popitem()[0])
            except Exception:
                logging.exception("internal error")

    def _apply(self, edit: _Edit) -> None:
        path = path_of(edit.uri)
        self._published.pop(path, None)
        self._session.refresh()
        if edit.document:
            self._documents[path], self._encoding = edit.document, edit.document.encoding
            self._session.set_text(path, edit.document.text)
        elif self._documents.pop(path, None):
            self._session.close(path)
        self._check_all(path)

    def _rest(self) -> None:
        if self._session.refresh():
            self._check_all()
        elif self._has_worked:
            self._has_worked = False
            gc.collect(2 if gc.get_count()[2] > _RESTS_BETWEEN_FULL_COLLECTIONS else 1)

    def _check_all(self, *first: str) -> None:
        """Any file may import one that changed. The other edited ones come next."""
        waiting = [other for other in self._unchecked if other in self._documents and other not in self._published]
        in_turn = dict.fromkeys([*first, *reversed(waiting), *self._session.paths, *self._published])
        self._unchecked = dict.fromkeys(reversed(in_turn))

    def _answer(self, request: _Request) -> None:
        self._request = request
        with suppress(InvalidStateError):  # The future was cancelled.
            try:
                if not request.future.cancelled():
                    request.future.set_result(request.answer(self._session))
            except Cancelled:
                request.future.set_exception(JsonRpcContentModified())
            except Exception as error:
                request.future.set_exception(error)
        self._request = None

    def _check(self, path: str) -> None:
        is_known = path in self._documents or path in self._session.paths
        try:
            reports = self._session.reports(path) if is_known else []
        except Cancelled:
            self._unchecked[path] = None
            return
        if reports != self._published.get(path, None if path in self._documents else []):
            document_at = cache(self._document_at)
            document = document_at(path) if is_known else Document(from_fs_path(path) or path, None, [], self._encoding)
            self._publish(document, [to_diagnostic(report, document_at) for report in reports])
        self._published[path] = reports
        if not is_known:
            del self._published[path]

    def _document_at(self, path: str) -> Document:
        if document := self._documents.get(path):
            return document
        return Document(
            from_fs_path(os.path.abspath(path)) or path, None, split_lines(self._session.text(path)), self._encoding
        )
