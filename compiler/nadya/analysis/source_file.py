"""One file's items, and the inputs that stand for it: each new text changes only a few of them."""

import os
from collections.abc import Iterable, Sequence
from itertools import compress, count, pairwise
from typing import Any
from zlib import crc32

from nadya.analysis.imports import WrittenImport
from nadya.diagnostics.model import Item, Span
from nadya.query.engine import Database, Query
from nadya.semantics.sources import (
    GlobalName,
    defining_items,
    file_imports,
    file_items,
    file_names,
    file_parts,
    item_text,
    parsed,
    script_items,
    script_statements,
)
from nadya.syntax import tree
from nadya.syntax.items import resplit

_ITEMS_IN_PART = 8
"""On average."""


class SourceFile:
    def __init__(self, database: Database, path: str) -> None:
        self.database, self.path = database, path
        self.real_path = path if "\0" in path else os.path.realpath(path)
        self.text = ""
        self.imports: list[WrittenImport] = []
        self.items: list[Item] = []
        self.texts: list[str] = []
        self._names: dict[Item, list[str]] = {}
        self._definers: dict[str, set[Item]] = {}
        self._in_script: set[Item] = set()
        self._leading: set[Item] = set()
        """Those that start a part. Their names decide that, so the parts do not depend on the edits that led here."""
        self._imports: dict[Item, list[WrittenImport]] = {}
        self._kept: dict[Item | str, set[Query[Any, Any]]] = {}

    def keep(self, query: Query[Any, Any], key: Item | str) -> None:
        self._kept.setdefault(key, set()).add(query)
        self.database.keep(query, key)

    def close(self) -> None:
        self.update("")
        self._release(self.path)
        self.database.unset(file_items, self.path)
        self.database.unset(file_parts, self.path)
        self.database.unset(file_names, self.path)
        self.database.unset(script_items, self.path)
        self.database.unset(file_imports, self.path)

    def _release(self, key: Item | str) -> None:
        for query in self._kept.pop(key, ()):
            self.database.forget(query, key)

    def update(self, text: str) -> None:
        if text == self.text:
            return
        first, stop, texts = resplit(self.texts, self.text, text)
        old_items, old_texts = self.items[first:stop], self.texts[first:stop]
        items = self._identify(old_items, old_texts, texts)
        line = old_items[0].line if old_items else 0
        for item, item_source in zip(items, texts):
            item.line = line
            line += item_source.count("\n")
        if stop < len(self.items) and (shift := line - self.items[stop].line):
            for item in self.items[stop:]:
                item.line += shift
        self.text, self.items[first:stop], self.texts[first:stop] = text, items, texts

        was_in_script = [item for item in old_items if item in self._in_script]
        was_leading = [item in self._leading for item in old_items]
        removed = set(old_items).difference(items)
        old_names = {name for item in old_items for name in self._forget(item)}
        names = {name for item, item_source in zip(items, texts) for name in self._learn(item, item_source)}
        self._publish(old_names | names)
        if names != old_names:
            self.database.set(file_names, self.path, frozenset(self._definers))
        self.imports = [
            found for item in sorted(self._imports, key=lambda item: item.line) for found in self._imports[item]
        ]
        if items != old_items:
            self.database.set(file_items, self.path, tuple(self.items))
        if items != old_items or was_leading != [item in self._leading for item in items]:
            starts = sorted({0, *compress(count(), map(self._leading.__contains__, self.items)), len(self.items)})
            self.database.set(file_parts, self.path, tuple([tuple(self.items[a:b]) for a, b in pairwise(starts)]))
        if was_in_script != [item for item in items if item in self._in_script]:
            self.database.set(script_items, self.path, tuple([i for i in self.items if i in self._in_script]))
        for item in removed:
            self._release(item)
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
        self._leading.discard(item)
        self._imports.pop(item, None)
        for name in self._names[item]:
            self._definers[name].discard(item)
        return self._names.pop(item)

    def _learn(self, item: Item, text: str) -> list[str]:
        self.database.set(item_text, item, text)
        self.keep(parsed, item)
        statements = parsed(self.database, item).statements
        self._names[item] = [name.text for statement in statements for name in tree.defined_names(statement)]
        for name in self._names[item]:
            self._definers.setdefault(name, set()).add(item)
        if any(crc32(name.encode(errors="replace")) % _ITEMS_IN_PART == 0 for name in self._names[item][:1]):
            self._leading.add(item)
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
