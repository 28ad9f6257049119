"""Writes one item's tokens and comments out again."""

from collections.abc import Sequence

from nadya.records import record
from nadya.syntax import tree
from nadya.syntax.formatting.indenting import Indenter
from nadya.syntax.formatting.spacing import Spacing
from nadya.syntax.layout import laid_out
from nadya.syntax.tokens import Token, with_comments

_BRACES = frozenset({"{", "_BODY"})


@record
class _Line:
    text: str
    indent: int = 0
    old_indent: int = 0
    has_code: bool = False

    @property
    def width(self) -> int:
        return len((" " * self.indent + self.text).rpartition("\n")[2].expandtabs(4))


def rewrite(text: str, statements: Sequence[tree.Node]) -> str:
    """`statements` are those of the text, which has no syntax error."""
    return _Writer(text, statements).run()


class _Writer:
    def __init__(self, text: str, statements: Sequence[tree.Node]) -> None:
        nodes = (node for statement in statements for node in tree.descendants(statement))
        self.text = text
        self.spacing = Spacing(statements)
        self.indenter = Indenter({node.start for node in nodes if type(node) is tree.Elements})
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
        written = [" " * line.indent + line.text for line in self.lines]
        ends_with_gap = written and self.text.count("\n", self.previous.end if self.previous else 0) > 1
        return "".join(line + "\n" for line in written) + "\n" * bool(ends_with_gap)

    def _write(self, token: Token) -> None:
        previous, breaks = self.previous, self._advance(token)
        if previous is None or (breaks and not self._joins(previous, token)):
            if previous and breaks > 1 and previous.kind not in _BRACES and token.kind != "}":
                self.lines.append(_Line(""))
            self.lines.append(_Line("", old_indent=self.old_column))
        elif token.text.startswith("//"):
            self._pad_to_comment(token.start - previous.end > 1)
        else:
            self.lines[-1].text += self.spacing.between(previous, token)
        line = self.lines[-1]
        if token.kind != "COMMENT":
            self._place(token, line)
        line.text += token.text.rstrip()
        self.previous = token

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

    def _place(self, token: Token, line: _Line) -> None:
        if line.has_code:
            self.indenter.pass_over(token, (self.old_column, line.width if self.indenter.has_just_opened else 0))
            return
        inside = self.indenter.inside
        line.indent, line.has_code = self.indenter.start_line(token, line.old_indent), True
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
            if line.text:
                is_deeper = old_indent is not None and line.old_indent > old_indent
                line.indent = max(above, indent) if is_deeper else indent
