"""Splits a file into top-level items, and again after an edit, near the edit only.

An item is a run of whole lines. It starts where a statement starts outside all brackets, with any `///`
comments above it. A declaration at the left margin starts one even inside brackets, so that an unclosed
brace spoils only its own item. Scanning may start afresh at any such declaration.

An item that is accepted holds at most one statement, which compile-time code relies on to tell what came before
it. The look of the lines nearly always settles that, and the parser is asked where it does not.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from nadya.diagnostics.model import Item
from nadya.sequences import common_ends
from nadya.syntax.parser import parse_or_report
from nadya.syntax.tokens import (
    BLOCK_COMMENT,
    FOREIGN_COMMENT,
    LINE_COMMENT,
    STRING,
    UNCLOSED_COMMENT,
    UNCLOSED_STRING,
    indentation,
)

_COMMENT = f"{LINE_COMMENT}|{BLOCK_COMMENT}"
_QUOTED = f"{UNCLOSED_COMMENT}|{FOREIGN_COMMENT}|{STRING}|{UNCLOSED_STRING}"
_LINE = re.compile(rf"""(?:[^\n/"#]++|{_COMMENT}|{_QUOTED}|/)*+\n?""")
_NOT_CODE = re.compile(f"({_COMMENT})|{_QUOTED}")
_DECLARATION = re.compile(r"(?:fun|struct|type|module|template)\b")
_PREFIX = re.compile(r"(?:attr\s*\[(?!.*\]\s*(?:for|while)\b).*\]|template\s*(?:</.*/>|<[^/]*>))$")
_PYTHON_CLASS = re.compile(r"(?:class|struct)\b[^{]*:$")
"""An indented `fun` below one was meant as a method."""
_AWAITS_BRACE = re.compile(r"(?:fun|struct)\b[^{]*$")
_AWAITS_INDENT = re.compile(r"let\b[^=]*=$")
_CONTINUES_BEFORE = re.compile(r"else\b|[|.{}]|<\|")
_CONTINUES_AFTER = ("+", "-", "*", "/", "%", "<", ">", "&", "^", "|", "==", "!=", "<=", ">=", ",")


class Splice(NamedTuple):
    """The items from `first` up to `stop` give way to `texts`."""

    first: int
    stop: int
    texts: list[str]


def split_items(text: str) -> list[str]:
    return resplit([], "", text).texts


def resplit(old_items: list[str], old: str, new: str) -> Splice:
    """How the items of `old` become those of `new`."""
    starts = [0, *accumulate(map(len, old_items))]
    prefix, suffix = common_ends(old, new)
    # The edit may join its item to the one before, so start from a declaration that lies wholly before both.
    first = max(0, min(bisect_right(starts, prefix), len(old_items)) - 2)
    while first > 0 and not _is_anchor(old_items[first]):
        first -= 1
    texts: list[str] = []
    position = starts[first]
    for section in _sections(new, position):
        texts += section
        position += sum(map(len, section))
        old_position = position - len(new) + len(old)
        stop = bisect_left(starts, old_position)
        is_past_edit = position >= len(new) - suffix and stop < len(old_items)
        if is_past_edit and starts[stop] == old_position and _is_anchor(old_items[stop]):
            return Splice(first, stop, texts)
    return Splice(first, len(old_items), texts)


class _Line(NamedTuple):
    text: str
    """Comments may make it several lines of the file."""
    code: str
    """Without comments and surrounding space, and with strings emptied."""


def _lines(text: str, position: int) -> Iterator[_Line]:
    for match in _LINE.finditer(text, position):
        line = match[0]
        if line:
            is_plain = "/" not in line and '"' not in line and "#" not in line
            code = line if is_plain else _NOT_CODE.sub(lambda m: " " if m[1] else '""', line)
            yield _Line(line, code.strip())


def _is_anchor(item: str) -> bool:
    """Does a section start with this item?"""
    for line in _lines(item, 0):
        if _starts_section(line):
            return True
        if line.code and not _PREFIX.match(line.code):
            break
    return False


def _starts_section(line: _Line) -> bool:
    return _DECLARATION.match(line.text) is not None


def _sections(text: str, position: int) -> Iterator[list[str]]:
    """The items from each declaration at the left margin to the next."""
    lines: list[_Line] = []
    for line in _lines(text, position):
        if _starts_section(line):
            start = _with_preamble(lines, len(lines))
            if start > 0:
                yield _split_section(lines[:start])
                del lines[:start]
        lines.append(line)
    if lines:
        yield _split_section(lines)


def _with_preamble(lines: list[_Line], start: int) -> int:
    """Move a start up over the attributes, template parameters and documentation that belong to it."""
    for index in range(start - 1, -1, -1):
        line = lines[index]
        if _PREFIX.match(line.code) or (index == start - 1 and line.text.lstrip().startswith("///")):
            start = index
        elif line.code:
            break
    return start


def _split_section(lines: list[_Line]) -> list[str]:
    depths = [braces + others for braces, others in accumulate(lines, _depths_after, initial=(0, 0))]
    # From the last line outside all brackets, an unclosed one leaves only indentation to go by.
    unclosed_from = len(depths) - 1 - depths[::-1].index(0)
    starts, doubtful = [0], set[int]()
    previous, header, item_indent = "", "", None
    for index, line in enumerate(lines):
        if not line.code:
            continue
        if item_indent is None:
            header, item_indent = line.code, indentation(line.text)
        elif depths[index] == 0 or (index > unclosed_from and line.code[0] not in ")]}"):
            indent = indentation(line.text)
            is_declaration = depths[index] == 0 and _DECLARATION.match(line.code) and not _PYTHON_CLASS.match(header)
            is_in_body = indent > item_indent and _AWAITS_INDENT.match(header)
            if (indent <= item_indent or is_declaration) and not _continues(previous, line.code):
                starts.append(_with_preamble(lines, index))
                header, item_indent = line.code, indent
            elif not (is_in_body or _surely_continues(previous, line.code)):
                doubtful.add(starts[-1])
        previous = line.code
    runs = [(start, lines[start:stop]) for start, stop in pairwise([*starts, len(lines)]) if start < stop]
    return [_text(part) for start, run in runs for part in (_statements(run) if start in doubtful else [run])]


def _statements(lines: list[_Line]) -> list[list[_Line]]:
    """Lines with a syntax error stay together, since recovery needs them all."""
    statements, errors = parse_or_report(Item("", 0), _text(lines))
    ends = list(accumulate(len(line.text) for line in lines))
    gaps = [(bisect_left(ends, a.end), bisect_right(ends, b.start)) for a, b in pairwise(statements)]
    starts = [_with_preamble(lines, first) for last, first in gaps if last < first and not errors]
    return [lines[start:stop] for start, stop in pairwise([0, *starts, len(lines)])]


def _text(lines: list[_Line]) -> str:
    return "".join([line.text for line in lines])


def _depths_after(depths: tuple[int, int], line: _Line) -> tuple[int, int]:
    """Braces are counted apart, so that a stray `)` does not close one."""
    count = line.code.count
    braces, others = count("{") - count("}"), count("(") + count("[") - count(")") - count("]")
    return max(0, depths[0] + braces), max(0, depths[1] + others)


def _continues(previous: str, code: str) -> bool:
    if _PREFIX.match(previous) or _CONTINUES_BEFORE.match(code):
        return True
    return previous.endswith(_CONTINUES_AFTER) and not _DECLARATION.match(code)


def _surely_continues(previous: str, code: str) -> bool:
    """A `>` may close type arguments, and a `{` may open a block of its own."""
    if code[0] == "{":
        return _AWAITS_BRACE.match(previous) is not None
    return _continues(previous, code) and (previous[-1] != ">" or _PREFIX.match(previous) is not None)
