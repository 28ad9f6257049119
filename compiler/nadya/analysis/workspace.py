"""The files that are being checked: turns each new text into changes of a few inputs, and spans into lines."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from nadya.analysis.checks import file_findings, findings_of, gather
from nadya.diagnostics.model import Diagnostic, Item, Location, Related, Report, Span
from nadya.query.engine import Database
from nadya.semantics.signatures import Instance
from nadya.semantics.sources import (
    GlobalName,
    defining_items,
    file_items,
    item_text,
    parsed,
    script_items,
    script_statements,
)
from nadya.syntax import tree
from nadya.syntax.items import resplit


class Workspace:
    def __init__(self) -> None:
        self.database = Database()
        self._files: dict[str, _File] = {}

    def set_text(self, path: str, text: str) -> None:
        """This parses the items that changed, and is never cancelled."""
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        # In an editor's buffer a BOM is a character of the first line, so it becomes a space and keeps its column.
        text = " " + text[1:] if text.startswith("\ufeff") else text
        should_cancel, self.database.should_cancel = self.database.should_cancel, lambda: False
        try:
            self._files.setdefault(path, _File(self.database, path)).update(text)
            self.database.keep(file_findings, path)
        finally:
            self.database.should_cancel = should_cancel

    def remove(self, path: str) -> None:
        self.set_text(path, "")
        self.database.forget(file_findings, path)
        self.database.unset(file_items, path)
        self.database.unset(script_items, path)
        del self._files[path]

    @property
    def paths(self) -> list[str]:
        return list(self._files)

    def text(self, path: str) -> str:
        return self._files[path].text

    def reports(self, path: str) -> list[Report]:
        return self._in_order(file_findings(self.database, path).diagnostics)

    def reports_of_instance(self, instance: Instance) -> list[Report]:
        """For an instance that the file itself may never call."""
        return self._in_order(gather(self.database, [findings_of(self.database, instance)])[0])

    def _in_order(self, diagnostics: Iterable[Diagnostic]) -> list[Report]:
        """A mistake that shows twice on a line, or in several instances, is given once."""
        unique: dict[object, Report] = {}
        for report in sorted(map(self._report, diagnostics), key=lambda report: report.location):
            is_ownership = report.code in ("borrow-conflict", "use-after-move")
            where = (report.location.line, report.related[0].location) if is_ownership else report.location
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
