"""The one thread that analyses. The protocol's thread never waits for it.

Edits and requests are taken in the order in which they came. With none waiting, the worker checks the documents
that changed, the latest first, and breaks off as soon as anything arrives. There is no debounce.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from pygls.exceptions import JsonRpcContentModified

from nadya.deep_stack import start_deep_thread
from nadya.diagnostics.model import Report
from nadya.ide.session import Session, warm_up
from nadya.query.engine import Cancelled
from nadya_ls.documents import Document

T = TypeVar("T")


class _Edit(NamedTuple):
    uri: str
    document: Document | None
    """None if it was closed."""


class _Request(NamedTuple):
    answer: Callable[[Session], Any]
    future: Future[Any]


class Worker:
    def __init__(self, publish: Callable[[Document, list[Report]], None]) -> None:
        self._publish = publish
        self._inbox: deque[_Edit | _Request] = deque()
        self._arrived = threading.Condition()
        self._waiting_edits = 0
        self._unchecked: dict[str, Document] = {}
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
                self._arrived.wait_for(lambda: self._inbox or self._unchecked)
                job = self._inbox.popleft() if self._inbox else None
                self._waiting_edits -= isinstance(job, _Edit)
            try:
                if isinstance(job, _Edit):
                    self._apply(job)
                elif job:
                    self._answer(job)
                else:
                    self._check(*self._unchecked.popitem())
            except Exception:
                logging.exception("internal error")

    def _apply(self, edit: _Edit) -> None:
        self._unchecked.pop(edit.uri, None)
        if edit.document:
            self._session.set_text(edit.uri, edit.document.text)
            self._unchecked[edit.uri] = edit.document
        else:
            self._session.close(edit.uri)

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

    def _check(self, uri: str, document: Document) -> None:
        try:
            self._publish(document, self._session.reports(uri))
        except Cancelled:
            self._unchecked[uri] = document
