"""The files of an editor: the open ones, and those on disk under its folders. One thread at a time may use it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Report
from nadya.files import is_core, sources_by_folder
from nadya.ide.editor_diagnostics import editor_diagnostics
from nadya.ide.hover import hover
from nadya.ide.names.symbols import Cursor
from nadya.limits import MAX_INDEXED_FILES

_SAMPLE = "let mut t = tensor((2,), 0)\nlet a = &mut t[0:1]\nprint(t[t[1]] + a[0])\n"
_SECONDS_FOR_A_QUICK_SCAN = 0.05


class Progress(NamedTuple):
    done: int
    total: int


class Session:
    def __init__(self, should_cancel: Callable[[], bool] = lambda: False) -> None:
        """While `should_cancel` is true, queries raise Cancelled, and keep what they had finished."""
        self.workspace = Workspace(may_run=lambda path: False)
        self.workspace.database.should_cancel = should_cancel
        self._is_truncated = False
        self.seconds_per_scan = 0.0
        self._folders: Sequence[str] = ()
        self._excluded: Sequence[str] = ()
        self._roots: set[str] = set()
        self._included: list[str] = []
        self._indexing: Iterator[Progress | None] | None = None

    def set_text(self, path: str, text: str) -> None:
        is_new = not self.workspace.is_open(path)
        self.workspace.set_text(path, text)
        if is_new and not self._project_roots([path]) <= self._roots:
            self.start_indexing()

    def close(self, path: str) -> None:
        self.workspace.remove(path)
        if not self._project_roots([path]) <= set(self._folders):
            self.start_indexing()

    def set_folders(self, folders: Sequence[str], excluded: Sequence[str]) -> None:
        """`excluded` are patterns for names, or for paths from a folder."""
        self._folders, self._excluded = folders, excluded
        self.start_indexing()

    def cursor(self, path: str, line: int, column: int) -> Cursor:
        """Lines and columns count from 1, in characters."""
        return Cursor(*self.workspace.offset_at(path, line, column))

    @property
    def paths(self) -> list[str]:
        """Of the user's files."""
        return [path for path in self.workspace.paths if not is_core(path)]

    def reports(self, path: str, with_unused: bool) -> list[Report]:
        if path not in self.workspace or is_core(path) or self.workspace.usual_path(path) != path:
            return []
        return self.workspace.reports(path, editor_diagnostics(self.workspace, path, with_unused))

    # Indexing

    @property
    def is_indexing(self) -> bool:
        return self._indexing is not None

    def start_indexing(self) -> None:
        self._indexing = self._index()

    def index_some(self) -> Progress | None:
        """Look at one folder, or parse one file and say how far that has got. The last step links them all."""
        try:
            return next(self._indexing or iter(()))
        except StopIteration:
            self._indexing = None
            return None

    def catch_up(self) -> None:
        """Before a search of all files, which must not miss what a watcher has yet to report."""
        self.workspace.refresh()
        self._finish_indexing()  # A scan under way may have passed a folder before its new file was saved.
        if self.seconds_per_scan < _SECONDS_FOR_A_QUICK_SCAN:
            self.start_indexing()
            self._finish_indexing()

    def _finish_indexing(self) -> None:
        while self.is_indexing:
            self.workspace.database.poll()
            self.index_some()

    def blind_spot(self) -> str:
        """Why a search of all files could miss something, if it could."""
        if self._is_truncated:
            return f"only {MAX_INDEXED_FILES:,} files are indexed"
        try:
            for path in [path for path in self._included if path not in self.workspace]:
                self.workspace.disk.read(path)
        except OSError as error:
            return f"{error.filename} cannot be read: {error.strerror}"
        return ""

    def _project_roots(self, paths: Iterable[str]) -> set[str]:
        roots = set()
        for folder in {os.path.dirname(path) for path in paths if os.path.isabs(path)}:
            with suppress(OSError):
                if root := self.workspace.project_root(folder):
                    roots.add(root)
        return roots

    def _index(self) -> Iterator[Progress | None]:
        found, seconds = list[str](), 0.0
        self._roots = {*self._folders, *self._project_roots(self.workspace.open_paths)}
        for root in sorted(self._roots):
            started = time.perf_counter()
            for sources in sources_by_folder(root, self._is_excluded):
                found += sources
                seconds += time.perf_counter() - started
                yield None
                started = time.perf_counter()
        found = list(dict.fromkeys(found))
        self.seconds_per_scan, self._is_truncated = seconds, len(found) > MAX_INDEXED_FILES
        del found[MAX_INDEXED_FILES:]
        if found != self._included or self.workspace.has_unlinked:
            new = [path for path in found if path not in self.workspace]
            yield Progress(0, len(new))
            for done, path in enumerate(new, 1):
                with suppress(OSError):
                    self.workspace.include(path, self.workspace.disk.read(path) or "")
                yield Progress(done, len(new))
            self.workspace.link(found)
            self._included = found

    def _is_excluded(self, path: str) -> bool:
        inside = [os.path.relpath(path, folder) for folder in self._folders] if self._excluded else []
        return any(fnmatch(name, pattern) for name in (os.path.basename(path), *inside) for pattern in self._excluded)


def warm_up() -> None:
    """Load what the first borrow check and the first hover would otherwise wait for."""
    session = Session()
    session.set_text("sample", _SAMPLE)
    session.reports("sample", with_unused=True)
    hover(session.workspace, session.cursor("sample", 3, 1))
