"""The files that are being checked: turns each new text into changes of a few inputs, and spans into lines."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from nadya.analysis.checks import file_findings, findings_of, gather
from nadya.analysis.imports import Linker, WrittenImport
from nadya.diagnostics.model import Diagnostic, Item, Location, Related, Report, Span
from nadya.files import Disk, is_core
from nadya.query.engine import Database
from nadya.semantics.definitions import modules_in_order
from nadya.semantics.sources import (
    GlobalName,
    Instance,
    defining_items,
    file_imports,
    file_items,
    item_text,
    parsed,
    script_items,
    script_statements,
)
from nadya.syntax import tree
from nadya.syntax.items import resplit


class Workspace:
    """The files that are set from outside are open. What they import is read from disk, unless it is open too."""

    def __init__(self) -> None:
        self.database, self.disk = Database(), Disk()
        self._files: dict[str, _File] = {}
        self._open: dict[str, None] = {}

    def set_text(self, path: str, text: str) -> None:
        """This parses the items that changed and any new import, and is never cancelled."""
        with self._without_cancelling():
            is_new, self._open[path] = path not in self._open, None
            if self._update(path, text) or (is_new and len(self._files) > 1):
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
        with self._without_cancelling():
            del self._open[path]
            self._link()

    def refresh(self) -> bool:
        """Notice changes on disk, and say whether there were any."""
        if changed := self.disk.forget_changed():
            with self._without_cancelling():
                self._link()
        return changed

    @property
    def paths(self) -> list[str]:
        """Of the open files and all that they import."""
        return list(self._files)

    def text(self, path: str) -> str:
        return self._files[path].text

    def reports(self, path: str) -> list[Report]:
        return self._in_order(file_findings(self.database, path).diagnostics)

    def reports_with_imports(self, *paths: str) -> list[Report]:
        modules = dict.fromkeys(module for path in paths for module in modules_in_order(self.database, path))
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
        file = self._files.get(path) or self._files.setdefault(path, _File(self.database, path))
        imports = file.imports
        file.update(text)
        self.database.keep(file_findings, path)
        return file.imports != imports

    def _link(self) -> None:
        def load(path: str) -> list[WrittenImport] | None:
            if path not in self._open:
                if (text := self.disk.read(path)) is None:
                    return None
                self._update(path, text)
            return self._files[path].imports

        linked = Linker(self.disk, load).link(self._open)
        for path, imports in linked.items():
            self.database.set(file_imports, path, tuple(imports))
        for path in [path for path in self._files if path not in linked]:
            self._files.pop(path).update("")
            self.database.forget(file_findings, path)
            self.database.unset(file_items, path)
            self.database.unset(script_items, path)
            self.database.unset(file_imports, path)

    def _in_order(self, diagnostics: Iterable[Diagnostic]) -> list[Report]:
        """A mistake that shows twice on a line, or in several instances, is given once."""
        unique: dict[object, Report] = {}
        for report in sorted(map(self._report, diagnostics), key=lambda report: report.location):
            is_ownership = report.code in ("borrow-conflict", "use-after-move")
            where = (report.line, report.related[0].location) if is_ownership and report.related else report.location
            unique.setdefault((report.code, where), report)
        return list(unique.values())

    def _report(self, diagnostic: Diagnostic) -> Report:
        code, span, message, label, notes, hint = diagnostic
        related = tuple([Related(self.locate(note.span), note.message) for note in notes])
        return Report(self.locate(span), code.severity, code.value, message, label, related, hint)

    def locate(self, span: Span) -> Location:
        item, start, end = span
        text = item_text(self.database, item)
        line = item.line + 1 + text.count("\n", 0, start)
        end_line = line + text.count("\n", start, end)
        return Location(item.path, line, start - text.rfind("\n", 0, start), end_line, end - text.rfind("\n", 0, end))

    def offset_at(self, path: str, line: int, column: int) -> tuple[Item, int] | None:
        """The item at a position that counts from 1, and the offset into it."""
        items = self._files[path].items
        if not items:
            return None
        item = items[max(0, bisect_right(items, line - 1, key=lambda item: item.line) - 1)]
        *above, rest = item_text(self.database, item).split("\n", line - 1 - item.line)
        return item, sum(map(len, above)) + len(above) + min(column - 1, len(rest.partition("\n")[0]))


class _File:
    def __init__(self, database: Database, path: str) -> None:
        self.database, self.path = database, path
        self.text = ""
        self.items: list[Item] = []
        self._texts: list[str] = []
        self._names: dict[Item, list[str]] = {}
        self._definers: dict[str, set[Item]] = {}
        self._in_script: set[Item] = set()
        self._imports: dict[Item, list[WrittenImport]] = {}

    @property
    def imports(self) -> list[WrittenImport]:
        return [
            written for item in sorted(self._imports, key=lambda item: item.line) for written in self._imports[item]
        ]

    def update(self, text: str) -> None:
        if text == self.text:
            return
        first, stop, texts = resplit(self._texts, self.text, text)
        old_items, old_texts = self.items[first:stop], self._texts[first:stop]
        items = self._identify(old_items, old_texts, texts)
        line = old_items[0].line if old_items else 0
        for item, item_source in zip(items, texts):
            item.line = line
            line += item_source.count("\n")
        if stop < len(self.items) and (shift := line - self.items[stop].line):
            for item in self.items[stop:]:
                item.line += shift
        self.text, self.items[first:stop], self._texts[first:stop] = text, items, texts

        was_in_script = [item for item in old_items if item in self._in_script]
        removed = set(old_items).difference(items)
        names = {name for item in old_items for name in self._forget(item)}
        names.update(name for item, item_source in zip(items, texts) for name in self._learn(item, item_source))
        self._publish(names)
        if items != old_items:
            self.database.set(file_items, self.path, tuple(self.items))
        if was_in_script != [item for item in items if item in self._in_script]:
            self.database.set(script_items, self.path, tuple([i for i in self.items if i in self._in_script]))
        for item in removed:
            self.database.forget(parsed, item)
            self.database.unset(item_text, item)

    def _identify(self, old_items: Sequence[Item], old_texts: Sequence[str], texts: Sequence[str]) -> list[Item]:
        """An unchanged text keeps its item, and the changed ones take the other items in order."""
        by_text: dict[str, list[Item]] = {}
        for item, text in zip(reversed(old_items), reversed(old_texts)):
            by_text.setdefault(text, []).append(item)
        kept = [by_text[text].pop() if by_text.get(text) else None for text in texts]
        taken = set(kept)
        spare = (item for item in old_items if item not in taken)
        return [item or next(spare, None) or Item(self.path, 0) for item in kept]

    def _forget(self, item: Item) -> list[str]:
        self._in_script.discard(item)
        self._imports.pop(item, None)
        for name in self._names[item]:
            self._definers[name].discard(item)
        return self._names.pop(item)

    def _learn(self, item: Item, text: str) -> list[str]:
        self.database.set(item_text, item, text)
        self.database.keep(parsed, item)
        statements = parsed(self.database, item).statements
        self._names[item] = [name.text for statement in statements for name in tree.defined_names(statement)]
        for name in self._names[item]:
            self._definers.setdefault(name, set()).add(item)
        for module in [statement for statement in statements if type(statement) is tree.Module]:
            segments, span = (
                tuple(name.text for name in module.path),
                Span(item, module.path[0].start, module.path[-1].end),
            )
            self._imports.setdefault(item, []).append(
                WrittenImport(segments, module.alias.text if module.alias else None, span)
            )
        if script_statements(self.database, item):
            self._in_script.add(item)
        return self._names[item]

    def _publish(self, names: Iterable[str]) -> None:
        for name in names:
            if definers := self._definers[name]:
                in_order = tuple(sorted(definers, key=lambda item: item.line))
                self.database.set(defining_items, GlobalName(self.path, name), in_order)
            else:
                del self._definers[name]
                self.database.unset(defining_items, GlobalName(self.path, name))
