"""How far each line is indented. Indentation has meaning, so this follows what the layout pass made of it."""

from dataclasses import field

from nadya.records import record
from nadya.syntax.layout import BLOCK_OPENERS, CLOSERS, OPENERS
from nadya.syntax.tokens import Token

STEP = 4

_ELSE = frozenset({"else", "_ELSE_IF"})


@record
class _Nest:
    """An open bracket or indented body."""

    has_statements: bool
    outside: int
    """The indentation of its closing bracket."""
    inside: int
    line: int
    """That of the latest line that started directly in it."""
    clause: int
    """That of the latest which started a statement, an `else` or an arm."""
    clause_kind: str = ""
    arms: list[int] = field(default_factory=list)
    """That of the arms of each unfinished `match`."""
    first_column: tuple[int, int] | None = None
    """The old and the new column of what follows the bracket on its line."""


class Indenter:
    def __init__(self, element_lists: set[int]) -> None:
        """`element_lists` are the offsets of the braces that hold no statements."""
        self._element_lists = element_lists
        self._nests = [_Nest(True, 0, 0, 0, 0)]
        self._previous = "_NEWLINE"

    @property
    def inside(self) -> int:
        return self._nests[-1].inside

    @property
    def has_just_opened(self) -> bool:
        return self._previous in OPENERS

    def start_line(self, token: Token, old_column: int) -> int:
        nest, kind = self._nests[-1], token.kind
        if kind in CLOSERS:
            return nest.outside
        is_clause = True
        if not nest.has_statements:
            is_aligned = nest.first_column and nest.first_column[0] == old_column
            indent = nest.first_column[1] if nest.first_column and is_aligned else nest.inside
        elif self._previous == "_NEWLINE" or self._previous in BLOCK_OPENERS:
            indent, nest.arms = nest.inside, []
        elif kind in _ELSE:
            is_own_clause = self._previous in ("}", "_DEDENT") or nest.clause_kind in ("if", *_ELSE)
            indent = nest.clause + STEP * (not is_own_clause)
        elif kind == "_ARM":
            indent = nest.arms[-1] if nest.arms else nest.inside + STEP
        else:
            is_clause = False
            is_next_member = self._previous == "," and nest.clause_kind == "NAME" and not nest.arms
            indent = nest.clause + STEP * (kind not in ("{", "_BODY") and not is_next_member)
        nest.line = indent
        if is_clause:
            nest.clause, nest.clause_kind = indent, kind
        return indent

    def pass_over(self, token: Token, columns: tuple[int, int] | None) -> None:
        """`columns` are its old and new ones, or None if it starts a line."""
        nest, kind = self._nests[-1], token.kind
        if self.has_just_opened:
            nest.first_column = columns
        if kind in OPENERS:
            has_statements = kind in BLOCK_OPENERS and token.start not in self._element_lists
            outside = nest.clause if kind == "_INDENT" else nest.line
            # Brackets that open on one line indent their contents once.
            self._nests.append(_Nest(has_statements, outside, outside + STEP, nest.line, nest.line))
        elif kind in CLOSERS and len(self._nests) > 1:
            self._nests.pop()
        elif kind == "match":
            nest.arms.append(nest.clause + STEP * (columns is not None or bool(nest.arms)))
        elif kind == "_END_MATCH":
            del nest.arms[-1:]
        self._previous = kind
