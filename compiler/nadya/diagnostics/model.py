"""Diagnostics in two forms: relative to items while cached, and with lines and columns when shown."""

from collections.abc import Hashable
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.records import record


@record
class Item:
    """The identity of one top-level item, which lasts while its text is edited or moved.

    `line` follows the item around its file, so no query may read it.
    """

    path: str
    line: int
    generated: "dict[Hashable, GeneratedItem] | None" = None
    """Those of its splices."""


class GeneratedItem(Item):
    """The text of an item's quotes, as one splice puts it somewhere. So a span says where its code came from."""

    __slots__ = ("host", "original", "splice")

    def __init__(self, original: Item, host: Item, splice: Hashable) -> None:
        self.path, self.generated = original.path, None
        self.original, self.host, self.splice = original, host, splice

    @property
    def line(self) -> int:  # type: ignore[override]
        return self.original.line


def written_item(item: Item) -> Item:
    while isinstance(item, GeneratedItem):
        item = item.original
    return item


class Span(NamedTuple):
    """Character offsets into an item's text."""

    item: Item
    start: int
    end: int

    @property
    def written(self) -> "Span":
        return self._replace(item=written_item(self.item))

    def holds(self, other: "Span") -> bool:
        return self.item is other.item and self.start <= other.start and other.end <= self.end


class Note(NamedTuple):
    span: Span
    message: str


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    """A guess. An editor offers it only after trying it."""

    title: str
    edits: tuple[Edit, ...]
    is_risky: bool = False
    """The program may then do something other than what was meant, so no editor should apply it unasked."""


def respelling(span: Span, text: str) -> Fix:
    return Fix(f"Change to `{text.strip()}`" if text else "Leave it out", (Edit(span, text),))


def enclosing(title: str, span: Span, before: str, after: str = "") -> Fix:
    return Fix(title, (Edit(span._replace(end=span.start), before), Edit(span._replace(start=span.end), after)))


class Suspect(NamedTuple):
    """A word that may be the real mistake."""

    span: Span
    message: str
    hint: str


class Diagnostic(NamedTuple):
    code: Code
    span: Span
    message: str
    label: str = ""
    related: tuple[Note, ...] = ()
    hint: str = ""
    fixes: tuple[Fix, ...] = ()
    cause: Hashable = None
    """Those of one file that have the same cause are one mistake, and give one report."""
    suspects: tuple[Suspect, ...] = ()
    """One that several diagnostics have in common becomes their cause."""


class Location(NamedTuple):
    """Lines and columns count from 1, in characters. The end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


class Related(NamedTuple):
    location: Location
    message: str


class Replacement(NamedTuple):
    location: Location
    text: str


class Report(NamedTuple):
    """A diagnostic at its present place in a file."""

    location: Location
    severity: str
    code: str
    message: str
    label: str
    related: tuple[Related, ...]
    hint: str

    @property
    def file(self) -> str:
        return self.location.file

    @property
    def line(self) -> int:
        return self.location.line

    @property
    def column(self) -> int:
        return self.location.column

    def as_json(self) -> dict[str, object]:
        related = [{**note.location._asdict(), "message": note.message} for note in self.related]
        head = {"severity": self.severity, "code": self.code, "message": self.message, "hint": self.hint}
        return {**self.location._asdict(), **head, "related": related}


def has_errors(reports: list[Report]) -> bool:
    return any(report.severity == "error" for report in reports)


def internal_error(error: Exception, item: Item) -> Diagnostic:
    message = f"the compiler failed on this item: {type(error).__name__}: {error}"
    return Diagnostic(Code.INTERNAL_ERROR, Span(item, 0, 0), message, hint="please report this")
