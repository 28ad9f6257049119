"""Syntax errors that are habits from other languages, recognised by the line that they stand on."""

import re
from functools import cache
from string import Template
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.syntax.foreign_words import BETWEEN_OPERANDS, FOREIGN_WORDS, Advice
from nadya.syntax.tokens import BLOCK_COMMENT, LINE_COMMENT, STRING

_MARK = "‸"
_WIDEST = 200
_NOT_CODE = re.compile(f"({STRING})|{LINE_COMMENT}|{BLOCK_COMMENT}")
_STARTS_WITH_WORD = re.compile(r"(?:^|\} *)‸?(?P<at>\w+)(?:‸:$| +‸?[\w{(\"]|‸?<)")
_HOLDS_WORD = re.compile(r'[\w")\]] (?P<at>' + "|".join(BETWEEN_OPERANDS) + r") .*‸")


class _Habit(NamedTuple):
    """habits.toml says what these are."""

    line: str
    message: str
    hint: str
    fix: str | None = None
    expects: str = ""


@cache
def _habits() -> list[_Habit]:
    import tomllib
    from pathlib import Path

    return [_Habit(**entry) for entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["habit"]]


class _Line:
    """The code around a token, with its strings blanked and its comments gone."""

    def __init__(self, text: str, where: Span) -> None:
        start = max(text.rfind("\n", max(0, where.start - _WIDEST), where.start) + 1, where.start - _WIDEST)
        before, after = text[start : where.start].lstrip(), text[where.start : where.start + _WIDEST].partition("\n")[0]
        code = _NOT_CODE.sub(lambda m: f'"{"_" * (len(m[0]) - 2)}"' if m[1] else " " * len(m[0]), before + after)
        self.code = f"{code[: len(before)]}{_MARK}{code[len(before) :].rstrip()}"
        self._text, self._where, self._mark = text, where, len(before)

    def span_of(self, match: re.Match[str], group: str) -> Span:
        start, end = (self._where.start - self._mark + at - (at > self._mark) for at in match.span(group))
        return self._where._replace(start=start, end=end)

    def groups_of(self, match: re.Match[str]) -> dict[str, str]:
        spans = {group: self.span_of(match, group) for group in match.re.groupindex}
        return {group: self._text[start:end] for group, (_, start, end) in spans.items()}


def explain_habit(text: str, where: Span, expected: set[str]) -> Diagnostic | None:
    """`where` is the token that cannot follow."""
    line = _Line(text, where)
    if found := _foreign_word(line, _STARTS_WITH_WORD):
        return found
    for habit in _habits():
        if (not habit.expects or habit.expects in expected) and (match := re.search(habit.line, line.code)):
            groups = line.groups_of(match)
            message, hint = (Template(words).substitute(groups) for words in (habit.message, habit.hint))
            fix = habit.fix and Template(habit.fix).substitute(groups)
            return _diagnostic(line.span_of(match, "at"), message, Advice(hint, fix))
    return _foreign_word(line, _HOLDS_WORD)


def _foreign_word(line: _Line, pattern: re.Pattern[str]) -> Diagnostic | None:
    for match in pattern.finditer(line.code):
        if (word := match["at"]) in FOREIGN_WORDS and match.start() <= line.code.index(_MARK):
            return _diagnostic(line.span_of(match, "at"), f"there is no `{word}`", FOREIGN_WORDS[word])
    return None


def _diagnostic(span: Span, message: str, advice: Advice) -> Diagnostic:
    return Diagnostic(Code.SYNTAX, span, message, hint=advice.hint, fixes=advice.fixes(span))
