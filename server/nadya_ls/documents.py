"""The text of open documents, and LSP's positions in it.

Only `\\n`, `\\r\\n` and `\\r` end a line in LSP. pygls also ends one at a form feed or U+2028, so we keep our own.
"""

import os
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from lsprotocol import types

from nadya_ls.lines import Lines

_LINE_END = re.compile(r"\r\n?|\n")
_LOCAL_FILE = re.compile(r"file:(?://(?:localhost)?)?(/[^?#]*)", re.IGNORECASE)
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Document(NamedTuple):
    """One version of a text. It never changes, so threads may share it."""

    uri: str
    version: int | None
    """None for a file that is not open."""
    lines: Lines
    encoding: str
    newline: str = "\n"

    @staticmethod
    def of(uri: str, version: int | None, text: str, encoding: str) -> "Document":
        first_end = _LINE_END.search(text)
        return Document(uri, version, Lines.of(_LINE_END.split(text)), encoding, first_end[0] if first_end else "\n")

    @property
    def text(self) -> str:
        return self.lines.text

    def edited(self, change: types.TextDocumentContentChangeEvent, version: int) -> "Document":
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return Document.of(self.uri, version, change.text, self.encoding)
        (first, start), (last, end) = sorted([self.locate(change.range.start), self.locate(change.range.end)])
        new = _LINE_END.split(self.lines[first][:start] + change.text + self.lines[last][end:])
        return self._replace(lines=self.lines.replacing(first, last, new), version=version)

    def locate(self, position: types.Position) -> tuple[int, int]:
        """A line and a count of characters, both from 0. A position past an end means that end."""
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[len(self.lines) - 1])
        line = self.lines[position.line]
        if line.isascii():
            return position.line, min(position.character, len(line))
        codec, unit = _CODECS[self.encoding]
        return position.line, len(line.encode(codec, "replace")[: position.character * unit].decode(codec, "ignore"))

    def position(self, line: int, column: int) -> types.Position:
        """The inverse of `locate`."""
        return types.Position(line, self.units(line, column))

    def units(self, line: int, column: int) -> int:
        text = self.lines[line]
        if text.isascii():
            return column
        codec, unit = _CODECS[self.encoding]
        return len(text[:column].encode(codec, "replace")) // unit


@lru_cache(maxsize=1024)
def path_of(uri: str) -> str:
    """The compiler's name for a document. One that is no file keeps its URI."""
    found = _LOCAL_FILE.match(uri)
    path = unquote(found[1], errors="surrogateescape") if found else ""  # A file's name need not be UTF-8.
    return os.path.normpath(path) if path and "\0" not in path else uri
