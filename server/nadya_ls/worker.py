"""The one thread that analyses. The protocol's thread never waits for it.

Edits and requests are taken in the order in which they came. With none waiting, the worker checks the open documents,
the latest edited first, then indexes the folders, and then checks all other files. It breaks off as soon as anything
arrives. There is no debounce.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified

from nadya.deep_stack import start_deep_thread
from nadya.diagnostics.model import Report, has_errors
from nadya.ide.session import Session, warm_up
from nadya.query.engine import Cancelled
from nadya_ls import memory
from nadya_ls.collector import Collector
from nadya_ls.documents import Document, path_of
from nadya_ls.features.diagnostics import to_diagnostic
from nadya_ls.snapshot import Client, Snapshot

T = TypeVar("T")

_SECONDS_BEFORE_RESTING = 0.3
_SECONDS_BETWEEN_SCANS = 2
_REST_PER_DISK_WORK = 100
"""Looking at the disk unasked takes at most one part in so many of the time."""


class Listener(Protocol):
    """It is called on the worker's thread."""

    def on_diagnostics(self, document: Document, diagnostics: list[types.Diagnostic], was_edited: bool) -> None: ...

    def on_progress(self, message: str | None, percentage: int) -> None:
        """With no message, it is over."""

    def on_stale(self) -> None:
        """Hints and tokens may be out of date in documents that were not edited."""


class _Edit(NamedTuple):
    uri: str
    document: Document | None
    """None if it was closed."""


class _Setup(NamedTuple):
    client: Client
    folders: Sequence[str]


class _Request(NamedTuple):
    uri: str
    answer: Callable[[Snapshot], Any]
    future: Future[Any]


class Worker:
    def __init__(self, listener: Listener) -> None:
        self._listener, self._client, self._collector = listener, Client(), Collector()
        self._inbox: deque[_Edit | _Setup | _Request] = deque()
        self._arrived = threading.Condition()
        self._waiting_edits = 0
        self._request: _Request | None = None
        self._last_edited: str | None = None
        self._session = Session(self._should_cancel)
        self._documents: dict[str, Document] = {}
        self._unchecked: dict[str, None] = {}
        self._just_opened: set[str] = set()
        self._published: dict[str, list[Report] | None] = {}
        """None for what was remembered."""
        self._folders: Sequence[str] = ()
        self._to_remember: list[memory.Subject] = []
        self._disk_changes = self._file_count = 0
        self._has_worked = self._is_stale = self._is_hurried = self._has_checked = False
        self._percentage: int | None = None
        """None unless progress is being shown."""
        self._next_refresh = self._next_scan = 0.0

    def start(self) -> None:
        self._collector.start()
        start_deep_thread(self._run)

    def edit(self, uri: str, document: Document | None) -> None:
        with self._arrived:
            last = self._inbox[-1] if self._inbox else None
            if document and isinstance(last, _Edit) and last.uri == uri and last.document:
                self._inbox.pop()  # Nothing asked about that version.
            else:
                self._waiting_edits += 1
            self._post(_Edit(uri, document))

    def set_up(self, client: Client, folders: Sequence[str]) -> None:
        """This also has it look at the disk again."""
        with self._arrived:
            if self._inbox and isinstance(self._inbox[-1], _Setup):
                self._inbox.pop()
            self._post(_Setup(client, folders))

    def ask(self, uri: str, answer: Callable[[Snapshot], T]) -> Future[T]:
        """The future can be cancelled even while it runs."""
        future: Future[T] = Future()
        self._post(_Request(uri, answer, future))
        return future

    def _post(self, job: _Edit | _Setup | _Request) -> None:
        with self._arrived:
            self._inbox.append(job)
            self._arrived.notify()

    def _should_cancel(self) -> bool:
        if self._request is None:
            return bool(self._inbox)
        return self._waiting_edits > 0 or self._request.future.cancelled()

    def _run(self) -> None:
        warm_up()
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._inbox or self._is_busy, _SECONDS_BEFORE_RESTING)
                job = self._inbox.popleft() if self._inbox else None
                self._waiting_edits -= isinstance(job, _Edit)
                self._has_worked |= job is not None
            try:
                self._do(job)
            except Exception:
                logging.exception("internal error")
            if not self._is_busy:
                self._collector.after_checks(len(self._session.workspace.database))

    @property
    def _is_busy(self) -> bool:
        return bool(self._unchecked or self._to_remember) or self._session.is_indexing or self._percentage is not None

    def _do(self, job: _Edit | _Setup | _Request | None) -> None:
        if isinstance(job, _Edit):
            self._apply(job)
        elif isinstance(job, _Setup):
            self._set_up(job)
        elif job:
            self._answer(job)
        elif self._session.is_indexing and next(reversed(self._unchecked), None) not in self._documents:
            if progress := self._session.index_some():
                self._show_progress("reading", 50 * progress.done // max(1, progress.total))
        elif self._unchecked:
            self._check(self._unchecked.popitem()[0])
        elif self._percentage is not None:
            self._percentage = None
            self._listener.on_progress(None, 100)
        elif self._to_remember:
            self._remember(self._to_remember.pop())
        else:
            self._rest()
        if self._disk_changes != self._session.workspace.disk_changes:
            self._is_stale, self._disk_changes = True, self._session.workspace.disk_changes
            self._check_all()

    def _apply(self, edit: _Edit) -> None:
        self._collector.before_edit()
        path = path_of(edit.uri)
        self._published.pop(path, None)
        self._refresh(is_needed=edit.document is None or path not in self._documents)
        (self._just_opened.add if edit.document and path not in self._documents else self._just_opened.discard)(path)
        if edit.document:
            self._last_edited = path if path in self._documents else None
            self._documents[path] = edit.document
            self._session.set_text(path, edit.document.text)
        elif self._documents.pop(path, None):
            self._session.close(path)
        self._is_stale |= any(other != path for other in self._documents)
        self._check_all(path)

    def _set_up(self, setup: _Setup) -> None:
        if setup.client.settings != self._client.settings:
            self._is_stale = True
            self._check_all()
        self._client = setup.client
        self._session.workspace.allow(setup.client.settings.budgets)
        self._refresh(is_needed=True)
        self._session.set_folders(setup.folders, setup.client.settings.excluded)
        if setup.folders and not self._folders:
            self._recall(setup.folders)
        self._folders = setup.folders

    def _recall(self, folders: Sequence[str]) -> None:
        for uri, diagnostics in memory.recall(self._client, folders, self._documents.values()).items():
            if path_of(uri) not in self._published:
                self._published[path_of(uri)] = None
                self._listener.on_diagnostics(Document.of(uri, None, "", self._client.encoding), diagnostics, False)
        self._check_all()  # Indexing may find none of those files, and so no change.

    def _remember(self, subject: memory.Subject) -> None:
        at = Snapshot(self._session, self._client, self._documents)
        shown = {
            at.document_at(path).uri: [to_diagnostic(at, report) for report in self._published.get(path) or ()]
            for path in ([path_of(subject)] if isinstance(subject, str) else self._published)
        }
        memory.remember(at, subject, shown)

    def _refresh(self, is_needed: bool = False) -> None:
        started = time.monotonic()
        if (is_needed or started >= self._next_refresh) and not self._session.workspace.refresh():
            self._next_refresh = started + _REST_PER_DISK_WORK * (time.monotonic() - started)

    def _rest(self) -> None:
        if self._is_hurried:
            self._is_hurried = False
            if self._session.workspace.hurry(False):
                self._is_stale = True
                self._check_all()
                return
        if self._is_stale:
            self._is_stale = False
            self._listener.on_stale()
        if self._has_checked:
            self._has_checked = False
            self._to_remember = [*[self._folders] * bool(self._folders), *(d.uri for d in self._documents.values())]
        if self._has_worked:
            self._has_worked = False
            self._collector.rest()
        self._refresh()
        if time.monotonic() >= self._next_scan:  # Not every editor watches files, and none reports a moved folder's.
            pause = max(_SECONDS_BETWEEN_SCANS, _REST_PER_DISK_WORK * self._session.seconds_per_scan)
            self._next_scan = time.monotonic() + pause
            self._session.start_indexing()

    def _show_progress(self, activity: str, percentage: int) -> None:
        if self._percentage is None or percentage > self._percentage:
            self._percentage = percentage
            self._listener.on_progress(activity, percentage)

    def _check_all(self, *first: str) -> None:
        """Any file may import one that changed. The other edited ones come next."""
        waiting = [other for other in self._unchecked if other in self._documents and other not in self._published]
        in_turn = [*first, *reversed(waiting), *self._documents, *self._session.paths, *self._published]
        self._unchecked = dict.fromkeys(reversed(dict.fromkeys(in_turn)))
        self._file_count, self._to_remember, self._has_checked = len(self._unchecked), [], True

    def _answer(self, request: _Request) -> None:
        self._request = request
        with suppress(InvalidStateError):  # The future was cancelled.
            try:
                if not request.future.cancelled():
                    snapshot = Snapshot(self._session, self._client, self._documents, request.uri)
                    request.future.set_result(request.answer(snapshot))
            except Cancelled:
                self._hurry()
                self._give_way(request)
            except Exception as error:
                request.future.set_exception(error)
        self._request = None

    def _hurry(self) -> None:
        """Work was broken off, so slow compile-time code waits for the next pause."""
        self._is_hurried = True
        self._session.workspace.hurry(True)

    def _give_way(self, request: _Request) -> None:
        """Its positions still hold after an edit of another document, so then it waits its turn again."""
        with self._arrived:
            if not any(isinstance(job, _Edit) and job.uri == request.uri for job in self._inbox):
                self._inbox.append(request)
                return
        request.future.set_exception(JsonRpcContentModified())

    def _reports(self, path: str) -> list[Report]:
        """An error that an edit has caused is shown before any slow compile-time code runs."""
        workspace, with_unused = self._session.workspace, self._client.settings.unused_names
        if path == self._last_edited and not self._is_hurried:
            self._last_edited = None
            workspace.hurry(True)
            reports = self._session.reports(path, with_unused)
            if not workspace.hurry(False):
                return reports
            if has_errors(reports):
                self._hurry()
                return reports
        return self._session.reports(path, with_unused)

    def _check(self, path: str) -> None:
        try:
            reports = self._reports(path)
        except Cancelled:
            self._unchecked[path] = None
            self._hurry()
            return
        is_open, was_edited = path in self._documents, path not in self._published
        is_news = reports != self._published.pop(path, None if is_open else [])
        if is_open or reports:
            self._published[path] = reports
        if path in self._just_opened and not self._is_hurried:  # The editor may be closed before the next rest.
            self._just_opened.remove(path)
            self._remember(self._documents[path].uri)
        if is_news:
            at = Snapshot(self._session, self._client, self._documents)
            diagnostics = [to_diagnostic(at, report) for report in reports]
            document = self._documents.get(path) or at.on_disk(path)
            self._listener.on_diagnostics(document, diagnostics, was_edited)
        if self._percentage is not None and not self._session.is_indexing:
            self._show_progress("checking", 100 - 50 * len(self._unchecked) // self._file_count)
