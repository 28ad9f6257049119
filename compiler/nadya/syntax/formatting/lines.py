"""Writes one item's tokens and comments out again."""

from collections.abc import Sequence
from itertools import pairwise

from nadya.records import record
from nadya.syntax import tree
from nadya.syntax.formatting.indenting import Indenter
from nadya.syntax.formatting.spacing import Spacing
from nadya.syntax.layout import laid_out
from nadya.syntax.tokens import Token, indentation, with_comments

_BRACES = frozenset({"{", "_BODY"})


@record
class _Line:
    text: str
    indent: int = 0
    old_indent: int = 0
    has_code: bool = False
    old_comment_column: int | None = None
    """That of a comment after its code, or of one that goes on from such a comment above."""
    comment_column: int = 0

    @property
    def written(self) -> str:
        """The later lines of a comment that starts it move with the first."""
        first, *later = self.text.split("\n")
        shift = self.indent - self.old_indent
        if first.startswith("/*") and shift:
            later = [" " * max(0, indentation(line) + shift) * bool(line.strip()) + line.lstrip() for line in later]
        return "\n".join([" " * self.indent + first, *later])

    @property
    def width(self) -> int:
        return len(self.written.rpartition("\n")[2].expandtabs(4))


def rewrite(text: str, statements: Sequence[tree.Node]) -> str:
    """`statements` are those of the text, which has no syntax error."""
    return _Writer(text, statements).run()


class _Writer:
    def __init__(self, text: str, statements: Sequence[tree.Node]) -> None:
        nodes = [node for statement in statements for node in tree.descendants(statement)]
        lists = [node for node in nodes if type(node) is tree.Elements]
        self.text = text
        self.spacing = Spacing(nodes)
        self.indenter = Indenter({node.start for node in lists})
        self.tables = {start: extra for node in lists for start, extra in _as_table(text, node).items()}
        self.lines: list[_Line] = []
        self.previous: Token | None = None
        self.old_column = self.position = 0
        self.starts_statement = False

    def run(self) -> str:
        for token in with_comments(self.text, laid_out(self.text)):
            if token.text:
                self._write(token)
            else:
                self.indenter.pass_over(token, None)
            self.starts_statement = not token.text
        self._indent_comments(len(self.lines), 0, 0)
        written = [line.written for line in self.lines]
        ends_with_gap = written and self.text.count("\n", self.previous.end if self.previous else 0) > 1
        return "".join(line + "\n" for line in written) + "\n" * bool(ends_with_gap)

    def _write(self, token: Token) -> None:
        previous, breaks = self.previous, self._advance(token)
        if previous is None or (breaks and not self._joins(previous, token)):
            if previous and breaks > 1 and previous.kind not in _BRACES and token.kind != "}":
                self.lines.append(_Line(""))
            self.lines.append(self._new_line(token))
        elif token.text.startswith("//"):
            self._pad_to_comment(token.start - previous.end > 1)
        elif token.start in self.tables and previous.kind == ",":
            self.lines[-1].text += " " * max(1, token.start - previous.end)
        else:
            self.lines[-1].text += self.spacing.between(previous, token)
        line = self.lines[-1]
        if token.kind != "COMMENT":
            self._place(token, line)
        line.text += token.text.rstrip()
        self.previous = token

    def _new_line(self, first: Token) -> _Line:
        above = self.lines[-1] if self.lines else _Line("")
        if first.text.startswith("//") and above.old_comment_column == self.old_column:
            return _Line("", above.comment_column, self.old_column, False, self.old_column, above.comment_column)
        return _Line("", old_indent=self.old_column)

    def _advance(self, token: Token) -> int:
        """Finds the token's old column, and gives the number of line breaks just before it."""
        passed = self.text[self.position : token.start]
        column = 0 if "\n" in passed else self.old_column
        since_tab_stop = " " * (column % 4) + passed.rpartition("\n")[2]
        self.old_column = column - column % 4 + len(since_tab_stop.expandtabs(4))
        self.position = token.start
        return self.text.count("\n", self.previous.end, token.start) if self.previous else 0

    def _joins(self, previous: Token, token: Token) -> bool:
        """A header's `{` and an `else` after `}` move up."""
        if self.starts_statement or previous.kind == "COMMENT":
            return False
        if token.kind in ("else", "_ELSE_IF"):
            return previous.kind == "}" and self.lines[-1].text == "}"
        return token.kind in _BRACES and previous.kind in (")", "else", "NAME", "_CLOSE_ANGLE")

    def _pad_to_comment(self, is_set_apart: bool) -> None:
        """A comment that is set apart keeps its column, so a column of them stays one."""
        line = self.lines[-1]
        line.text += " " * max(1, (self.old_column - line.width) * (is_set_apart and line.has_code))
        if line.has_code:
            line.old_comment_column, line.comment_column = self.old_column, line.width

    def _place(self, token: Token, line: _Line) -> None:
        if line.has_code:
            self.indenter.pass_over(token, (self.old_column, line.width if self.indenter.has_just_opened else 0))
            return
        inside = self.indenter.inside
        line.indent, line.has_code = self.indenter.start_line(token, line.old_indent), True
        line.indent += self.tables.get(token.start, 0)
        self.indenter.pass_over(token, None)
        if token.kind in (")", "]", "}"):
            self._indent_comments(len(self.lines) - 1, inside, None)
        else:
            self._indent_comments(len(self.lines) - 1, line.indent, line.old_indent)

    def _indent_comments(self, stop: int, indent: int, old_indent: int | None) -> None:
        """Those above a line go with it, unless they were deeper: then they end what is above them."""
        first = stop
        while first and not self.lines[first - 1].has_code:
            first -= 1
        above = self.lines[first - 1].indent if first else 0
        for line in self.lines[first:stop]:
            if line.text and line.old_comment_column is None:
                is_deeper = old_indent is not None and line.old_indent > old_indent
                line.indent = max(above, indent) if is_deeper else indent


def _as_table(text: str, elements: tree.Elements) -> dict[int, int]:
    """Rows of several elements keep their columns. For each element, how far in it is if it starts a row."""
    starts = [item.start for item in elements.items]
    rows = {
        b: indentation(text[text.rfind("\n", a, b) + 1 : b])
        for a, b in pairwise([elements.start, *starts])
        if "\n" in text[a:b]
    }
    if starts[0] not in rows or not 1 < len(rows) < len(starts) or "/*" in text[elements.start : elements.end]:
        return {}
    margin = min(rows.values())
    return {start: rows.get(start, margin) - margin for start in starts}
