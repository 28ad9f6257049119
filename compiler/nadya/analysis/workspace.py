"""The files that are being checked: turns each new text into changes of a few inputs, and spans into lines."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

from nadya.analysis.checks import file_diagnostics, findings_of, gather
from nadya.analysis.compile_time import Allowance, allowance, is_hurried
from nadya.analysis.constants import value_of
from nadya.analysis.imports import Linker, WrittenImport
from nadya.analysis.source_file import SourceFile
from nadya.diagnostics.model import Diagnostic, Edit, Item, Location, Related, Report, Span
from nadya.diagnostics.repeats import with_common_causes, without_repeats
from nadya.files import Disk, is_core, read_source
from nadya.limits import budgets
from nadya.project import find_project
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import with_imports
from nadya.semantics.keys import evaluator
from nadya.semantics.script_modules import is_run
from nadya.semantics.sources import (
    PRELUDE,
    Instance,
    file_imports,
    item_text,
    parsed,
)

K = TypeVar("K", str, Item)
V = TypeVar("V")


class Workspace:
    """The files that are set from outside are open. The included ones, and all imports, are read from disk."""

    def __init__(self, may_run: Callable[[str], bool] = lambda path: True) -> None:
        """Only the script of an open file that it `may_run` is whole, with the statements of all that it imports."""
        self._may_run = may_run
        self.database, self.disk = Database(), Disk()
        self.database.set(evaluator, None, value_of)
        self.allow(budgets())
        self._files: dict[str, SourceFile] = {}
        self._open: dict[str, None] = {}
        self._included: dict[str, None] = {}
        self._importers: dict[str | None, list[str]] = {}
        self.has_unlinked = False
        self.disk_changes = 0
        self._by_real_path: dict[str, list[str]] = {}

    def allow(self, amounts: Iterable[int]) -> None:
        self.database.set(allowance, None, Allowance(*amounts))

    def hurry(self, is_typing: bool) -> bool:
        """Meanwhile, slow compile-time code is put off, and gives neither a value nor an error. Says if any is."""
        self.database.set(is_hurried, None, is_typing)
        return self.database.is_read(is_hurried, None)

    def set_text(self, path: str, text: str) -> None:
        """This parses the items that changed and any new import, and is never cancelled."""
        with self._without_cancelling():
            is_new = path not in self._files or (self.has_unlinked and path not in self._open)
            self._open[path] = None
            changed = [self._update(path, text)]
            changed += [self._update(alias, text) for alias in self.aliases(path) if alias not in self._open]
            self.database.set(is_run, path, self._may_run(path))
            if any(changed) or (is_new and len(self._files) > 1):
                self._link()

    def set_texts(self, texts: Mapping[str, str]) -> None:
        """These become the open files."""
        with self._without_cancelling():
            self._open = dict.fromkeys(texts)
            self.disk.forget_changed()
            for path, text in texts.items():
                self._update(path, text)
            self._link()

    def remove(self, path: str) -> None:
        """It is no longer open."""
        with self._without_cancelling():
            del self._open[path]
            imports, is_plain = self._files[path].imports, path in self._included and len(self.aliases(path)) == 1
            if not (is_plain and self._is_readable(path) and self._files[path].imports == imports):
                self._link()

    def include(self, path: str, text: str) -> None:
        """Parse a file on disk, and keep it even if nothing imports it. `link` must follow before it is checked."""
        with self._without_cancelling():
            self._included[path], self.has_unlinked = None, True
            if path not in self._open:
                self._update(path, text)

    def link(self, included: Iterable[str]) -> None:
        """These become the included files."""
        with self._without_cancelling():
            self._included, self.disk_changes = dict.fromkeys(included), self.disk_changes + 1
            self._link()

    @contextmanager
    def trying(self, path: str, text: str) -> Iterator[None]:
        """Give a file another text for a moment. Its changed items may have new identities afterwards."""
        original, was_open = self.text(path), path in self._open
        self.set_text(path, text)
        try:
            yield
        finally:
            self.set_text(path, original)
            if not was_open:
                self.remove(path)

    def cached(self, query: Query[K, V], key: K) -> V:
        """A result that is kept as long as its key, which is a path or an item, is."""
        self._files[key.path if isinstance(key, Item) else key].keep(query, key)
        return query(self.database, key)

    def refresh(self) -> bool:
        """Notice changes on disk, and say whether there were any."""
        if changed := self.disk.forget_changed():
            self.disk_changes += 1
            with self._without_cancelling():
                self._link()
        return changed

    @property
    def paths(self) -> list[str]:
        """Of the open and the included files, and all that they import."""
        return list(self._files)

    def __contains__(self, path: str) -> bool:
        return path in self._files

    @property
    def open_paths(self) -> list[str]:
        return list(self._open)

    def is_open(self, path: str) -> bool:
        return path in self._open

    def aliases(self, path: str) -> list[str]:
        """Links may give one file several paths. Each is a module of its own, but those not open share one text."""
        return self._by_real_path[self._files[path].real_path] if path in self._files else [path]

    def usual_path(self, path: str) -> str:
        """The alias that an editor is told of: an open one, if there is one."""
        return (
            path if path in self._open else min(self.aliases(path), key=lambda alias: (alias not in self._open, alias))
        )

    def importers(self, path: str) -> list[str]:
        return self._importers.get(path, [])

    def project_root(self, folder: str) -> str | None:
        """Raises OSError if the project's file is wrong."""
        project = find_project(folder, self.disk)
        return project.root if project else None

    def text(self, path: str) -> str:
        return read_source(path) if path == PRELUDE and path not in self._files else self._files[path].text

    def sources_of(self, paths: Iterable[str]) -> dict[str, str | None]:
        """All that decides their diagnostics: the texts of their modules, and the other files that were looked for."""
        others = {path: text for path, text in self.disk.snapshot().items() if path not in self._files}
        return others | {path: self.text(path) for path in with_imports(self.database, paths) if not is_core(path)}

    def text_with(self, path: str, edits: Iterable[Edit]) -> str:
        """The edits must not overlap. Insertions at one place keep their order."""
        file = self._files[path]
        texts = dict(zip(file.items, file.texts))
        for (item, start, end), new in sorted(edits, key=lambda edit: edit.span[1:])[::-1]:
            texts[item] = texts[item][:start] + new + texts[item][end:]
        return "".join(texts.values())

    def reports(self, path: str, more: Iterable[Diagnostic] = ()) -> list[Report]:
        return self._in_order([*file_diagnostics(self.database, path), *more])

    def each_report(self, path: str) -> list[Report]:
        """One for each place, even where several have one cause."""
        return without_repeats((self.report(found), None) for found in file_diagnostics(self.database, path))

    def syntax_reports(self, path: str) -> list[Report]:
        return self._in_order(found for item in self._files[path].items for found in parsed(self.database, item)[1])

    def reports_with_imports(self, *paths: str) -> list[Report]:
        modules = with_imports(self.database, paths)
        return [report for module in modules if not is_core(module) for report in self.reports(module)]

    def reports_of_instance(self, instance: Instance) -> list[Report]:
        """For an instance that the file itself may never call."""
        return self._in_order(gather(self.database, instance.item.path, [findings_of(self.database, instance)])[0])

    @contextmanager
    def _without_cancelling(self) -> Iterator[None]:
        should_cancel, self.database.should_cancel = self.database.should_cancel, lambda: False
        try:
            yield
        finally:
            self.database.should_cancel = should_cancel

    def _update(self, path: str, text: str) -> bool:
        """Whether its `module` statements changed."""
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        # In an editor's buffer a BOM is a character of the first line, so it becomes a space and keeps its column.
        text = " " + text[1:] if text.startswith("\ufeff") else text
        file = self._files.get(path) or self._add(path)
        imports = file.imports
        file.update(text)
        return file.imports != imports

    def _add(self, path: str) -> SourceFile:
        file = self._files[path] = SourceFile(self.database, path)
        file.keep(file_diagnostics, path)
        self._by_real_path.setdefault(file.real_path, []).append(path)
        return file

    def _drop(self, path: str) -> None:
        file = self._files.pop(path)
        file.close()
        self.database.unset(is_run, path)
        self._by_real_path[file.real_path].remove(path)
        if not self._by_real_path[file.real_path]:
            del self._by_real_path[file.real_path]

    def _load(self, path: str) -> list[WrittenImport] | None:
        if path not in self._open:
            if (text := self.disk.read(path)) is None:
                return None
            file = self._files.get(path) or self._add(path)
            usual = self.usual_path(path) if len(self._by_real_path[file.real_path]) > 1 else path
            if (text := self.text(usual) if usual in self._open else text) is not file.text:
                self._update(path, text)
        return self._files[path].imports

    def _is_readable(self, path: str) -> bool:
        with suppress(OSError):
            return self._load(path) is not None
        return False

    def _link(self) -> None:
        linked = Linker(self.disk, self._load).link([*self._open, *filter(self._is_readable, self._included)])
        self.has_unlinked, self._importers = False, {}
        for path, imports in linked.items():
            self.database.set(is_run, path, path in self._open and self._may_run(path))
            self.database.set(file_imports, path, tuple(imports))
            for target in {found.target for found in imports}:
                self._importers.setdefault(target, []).append(path)
        for path in [path for path in self._files if path not in linked]:
            self._drop(path)

    def _in_order(self, diagnostics: Iterable[Diagnostic]) -> list[Report]:
        return without_repeats((self.report(found), found.cause) for found in with_common_causes([*diagnostics]))

    def report(self, diagnostic: Diagnostic) -> Report:
        code, span, message, label, notes, hint, *_ = diagnostic
        related = tuple([Related(self.locate(note.span), note.message) for note in notes])
        return Report(self.locate(span), code.severity, code.value, message, label, related, hint)

    def locate(self, span: Span) -> Location:
        item, start, end = span
        starts = _line_starts(item_text(self.database, item))
        first, last = bisect_right(starts, start), bisect_right(starts, end)
        column, end_column = start - starts[first - 1] + 1, end - starts[last - 1] + 1
        return Location(item.path, item.line + first, column, item.line + last, end_column)

    def offset_at(self, path: str, line: int, column: int) -> tuple[Item, int]:
        """The item at a position that counts from 1, and the offset into it."""
        for item in self.items_on(path, range(line, line + 1)):
            text = item_text(self.database, item)
            start, after, *_ = (*_line_starts(text)[line - 1 - item.line :][:2], len(text) + 1, len(text) + 1)
            return item, min(start + column, after, len(text) + 1) - 1
        return Item(path, 0), 0

    def items_on(self, path: str, lines: range) -> list[Item]:
        """The lines count from 1. Those past the end belong to the last item."""
        items = self._files[path].items
        first, stop = (
            bisect_right(items, line - 1, key=lambda item: item.line) for line in (lines.start, lines.stop - 1)
        )
        return items[max(0, first - 1) : stop]


@lru_cache(maxsize=8)
def _line_starts(text: str) -> list[int]:
    return [0, *accumulate([len(line) + 1 for line in text.split("\n")[:-1]])]
