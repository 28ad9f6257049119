"""Diagnostics as text for a terminal."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

from nadya.diagnostics.model import Location, Report

_COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;34", "note": "1;34", "title": "1"}
_LONGEST_EXCERPT = 160
_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(10, 32), *range(127, 160), 0x2028, 0x2029], " ")


def render_all(reports: Sequence[Report], text_of: Callable[[str], str], colour: bool = False) -> str:
    """Each is followed by an empty line. `text_of` gives the text of a file."""
    lines_of = cache(lambda file: text_of(file).split("\n"))
    return "".join(_render(report, lines_of, colour) + "\n\n" for report in reports)


def printable(text: str) -> str:
    return text.translate(_CONTROL_CHARACTERS)


def _render(report: Report, lines_of: Callable[[str], list[str]], colour: bool) -> str:
    def paint(style: str, text: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if colour else text

    here = report.location
    marks = [(here, "^", report.severity, report.label)]
    marks += [(note.location, "-", "note", note.message) for note in report.related]
    marks.sort(key=lambda mark: (mark[0].file != here.file, mark[0]))
    gutter = max(len(str(mark[0].line)) for mark in marks)
    message = printable(report.message)
    out = [
        paint(report.severity, f"{report.severity}[{report.code}]") + paint("title", f": {message}"),
        f"{'':{gutter}}--> {here.file}:{here.line}:{here.column}",
    ]
    shown, file = None, here.file
    for location, sign, style, label in marks:
        if location.file != file:
            shown, file = None, location.file
            out.append(f"{'':{gutter}}::: {file}:{location.line}:{location.column}")
        excerpt, indent, width = _excerpt(lines_of(file)[location.line - 1], location)
        if shown != (location.line, excerpt):
            shown = (location.line, excerpt)
            out.append(f"{location.line:>{gutter}} | {excerpt}".rstrip())
        out.append(f"{'':{gutter}} | {'':{indent}}" + paint(style, f"{sign * width} {printable(label)}".rstrip()))
    if report.hint:
        out.append(f"{'':{gutter}} = hint: {printable(report.hint)}")
    return "\n".join(out)


def _excerpt(line: str, location: Location) -> tuple[str, int, int]:
    """The part of the line to show, and where and how wide the mark is on screen."""
    start = location.column - 1
    end = location.end_column - 1 if location.end_line == location.line else len(line)
    if len(line) > _LONGEST_EXCERPT:
        first = max(0, start - _LONGEST_EXCERPT // 4)
        line, start, end = line[first : first + _LONGEST_EXCERPT], start - first, end - first
    line = printable(line)
    indent = _screen_width(line[:start])
    return line.expandtabs(4), indent, max(1, _screen_width(line[:end]) - indent)


def _screen_width(text: str) -> int:
    visible = [letter for letter in text.expandtabs(4) if not unicodedata.combining(letter)]
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in visible)
