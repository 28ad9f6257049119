"""Names in the text, and the things that they stand for."""

from bisect import bisect_right
from enum import Enum, auto
from typing import NamedTuple

from nadya.diagnostics.model import Item, Span
from nadya.records import record


class Kind(Enum):
    VARIABLE = "binding"
    PARAMETER = "parameter"
    TYPE_PARAMETER = "template parameter"
    FUNCTION = "function"
    METHOD = "method"
    STRUCT = "struct"
    FIELD = "field"
    UNION = "union"
    CASE = "case"
    MODULE = "module"
    TYPE = "type"
    ATTRIBUTE = "attribute"


class Symbol(NamedTuple):
    kind: Kind
    name: str
    """For a module that has no alias, its file. Empty for a part of a module's path."""
    span: Span | None = None
    """Of the name that defines it. None for what is built in."""
    is_mutable: bool = False
    is_top_level: bool = False
    is_closure: bool = False
    """It is a `let` with parameters."""

    @property
    def shown_kind(self) -> Kind:
        return Kind.FUNCTION if self.is_closure else self.kind


class Role(Enum):
    DEFINITION = auto()
    VALUE = auto()
    TYPE = auto()
    MEMBER = auto()
    """After `.` or `::`."""
    LABEL = auto()
    """Of an argument that is passed by name."""
    ATTRIBUTE = auto()
    IMPORT = auto()


CALLED, MOVED, BORROWED, WRITTEN, BEFORE_MEMBER, TEMPLATE_ARGUMENT = 1, 2, 4, 8, 16, 32


class Cursor(NamedTuple):
    item: Item
    offset: int


@record
class Binding:
    symbol: Symbol
    start: int
    end: int
    """With `start`, all of the declaration."""
    visible_from: int
    visible_to: int
    has_inferred_type: bool = False
    is_used: bool = False
    is_extent: bool = False
    meets_splice: bool = False
    """Then generated code may use it too."""

    def sees(self, offset: int) -> bool:
        return self.visible_from <= offset <= self.visible_to


@record
class Occurrence:
    text: str
    start: int
    end: int
    role: Role
    binding: Binding | None = None
    """None unless the item itself defines it."""
    base: "Occurrence | None" = None
    """The name before a member or in a module's path, or the callee of a label."""
    marks: int = 0

    def span(self, item: Item) -> Span:
        return Span(item, self.start, self.end)


@record
class Index:
    """The names of one item."""

    occurrences: list[Occurrence]
    """In the order of the text."""
    locals: list[Binding]
    """With the top-level `let`s."""
    top_level: list[Binding]
    members: list[Binding]
    declaration_end: int
    """What follows is top-level statements."""

    @property
    def outermost(self) -> list[Binding]:
        """The top-level ones but for cases, which are members too."""
        return [binding for binding in self.top_level if binding.symbol.kind is not Kind.CASE]

    def at(self, offset: int) -> Occurrence | None:
        position = bisect_right(self.occurrences, offset, key=lambda occurrence: occurrence.start)
        return self.occurrences[position - 1] if position and offset <= self.occurrences[position - 1].end else None

    def visible_at(self, offset: int) -> list[Binding]:
        """A later one hides an earlier one of its name."""
        return [binding for binding in self.locals if binding.sees(offset)]
