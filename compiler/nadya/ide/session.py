"""The files of an editor: the open ones, and those on disk under its folders. One thread at a time may use it."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Report
from nadya.files import is_core, sources_by_folder
from nadya.ide.hover import hover
from nadya.ide.names.symbols import Cursor
from nadya.ide.names.unused import unused_names
from nadya.limits import MAX_INDEXED_FILES
from nadya.project import find_project

_SAMPLE = "let mut t = tensor((2,), 0)\nlet a = &mut t[0:1]\nprint(t[t[1]] + a[0])\n"
_NEVER_INDEXED = ("node_modules", "site-packages")
_SECONDS_FOR_A_QUICK_SCAN = 0.05


class Progress(NamedTuple):
    done: int
    total: int


class Session:
    def __init__(self, should_cancel: Callable[[], bool] = lambda: False) -> None:
        """While `should_cancel` is true, queries raise Cancelled, and keep what they had finished."""
        self.workspace = Workspace()
        self.workspace.database.should_cancel = should_cancel
        self.is_truncated = False
        """There were more files than are indexed."""
        self.seconds_per_scan = 0.0
        self._folders: Sequence[str] = ()
        self._excluded: Sequence[str] = ()
        self._projects: dict[str, str] = {}
        """The root of each open file that is in a project."""
        self._included: list[str] = []
        self._indexing: Iterator[Progress | None] | None = None

    def set_text(self, path: str, text: str) -> None:
        is_new = not self.workspace.is_open(path)
        self.workspace.set_text(path, text)
        with suppress(OSError):
            project = is_new and os.path.isabs(path) and find_project(os.path.dirname(path), self.workspace.disk)
            if project:
                roots = self._roots()
                self._projects[path] = project.root
                if self._roots() != roots:
                    self.start_indexing()

    def close(self, path: str) -> None:
        self.workspace.remove(path)
        if self._projects.pop(path, None):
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
        if path not in self.workspace or is_core(path):
            return []
        return self.workspace.reports(path, unused_names(self.workspace, path) if with_unused else ())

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
        if not self.is_indexing and self.seconds_per_scan < _SECONDS_FOR_A_QUICK_SCAN:
            self.start_indexing()
        while self.is_indexing:
            self.workspace.database.poll()
            self.index_some()

    def _roots(self) -> list[str]:
        roots = sorted({*self._folders, *self._projects.values()})
        return [
            root
            for root in roots
            if not any(root.startswith(os.path.join(other, "")) for other in roots if other != root)
        ]

    def _index(self) -> Iterator[Progress | None]:
        found, seconds = list[str](), 0.0
        for root in self._roots():
            started = time.perf_counter()
            for sources in sources_by_folder(root, partial(self._is_excluded, root)):
                found += sources
                seconds += time.perf_counter() - started
                yield None
                started = time.perf_counter()
        self.seconds_per_scan, self.is_truncated = seconds, len(found) > MAX_INDEXED_FILES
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

    def _is_excluded(self, root: str, path: str) -> bool:
        names = os.path.basename(path), path[len(root) :].lstrip(os.sep)
        return names[0] in _NEVER_INDEXED or any(fnmatch(name, pattern) for name in names for pattern in self._excluded)


def warm_up() -> None:
    """Load what the first borrow check and the first hover would otherwise wait for."""
    session = Session()
    session.set_text("sample", _SAMPLE)
    session.reports("sample", with_unused=True)
    hover(session.workspace, session.cursor("sample", 3, 1))
