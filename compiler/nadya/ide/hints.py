"""Inlay hints: inferred types with their shapes, frees, and the deep copies that remain."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.bodies import Key, bodies_in, mentions_in
from nadya.ide.body_facts import body_facts
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.ownership.memory import Copy, Destruction, When, memory_events
from nadya.ide.ownership.subviews import write_type
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Closure, tensors_in
from nadya.query.engine import Database, Query
from nadya.semantics.sources import item_text
from nadya.syntax.tokens import tokenize

_CONDITIONS = {
    When.ON_ENTRY: " on entry",
    When.IN_LOOP: " on entry",
    When.IF_TRUE: " if true",
    When.IF_FALSE: " if false",
}


class Topic(Enum):
    TYPE = auto()
    FREE = auto()
    COPY = auto()


class Hint(NamedTuple):
    topic: Topic
    label: str
    explanation: str = ""


def inlay_hints(
    workspace: Workspace, path: str, lines: range, topics: Collection[Topic]
) -> list[tuple[Location, Hint]]:
    hints = []
    for item in workspace.items_on(path, lines):
        hints += [(workspace.locate(Span(item, at, at)), hint) for at, hint in workspace.cached(_hints_in, item)]
    return [(location, hint) for location, hint in hints if hint.topic in topics and location.line in lines]


@Query
@on_fault(list[tuple[int, Hint]])
def _hints_in(database: Database, item: Item) -> list[tuple[int, Hint]]:
    hints: list[tuple[int, Hint]] = []
    untyped = {b.symbol.span.end for b in index_of(database, item).locals if b.symbol.span and b.has_inferred_type}
    for key in bodies_in(database, item):
        events = memory_events(database, key).get(item, [])
        hints += _types(database, item, key, untyped)
        hints += [(event.span.end, _copy(event)) for event in events if isinstance(event, Copy) and not event.is_elided]
        hints += _frees(item_text(database, item), [event for event in events if isinstance(event, Destruction)])
    return sorted(dict.fromkeys(hints), key=lambda pair: pair[0])


def _types(database: Database, item: Item, key: Key, untyped: set[int]) -> Iterator[tuple[int, Hint]]:
    """`untyped` has the offsets at which the names of bindings without a written type end."""
    facts = body_facts(database, key)
    for end, local in mentions_in(database, key).get(item, {}).items():
        if not (facts and end in untyped and isinstance(local, ir.Local)):
            continue
        if local.type is not UNKNOWN and not isinstance(local.type, Closure):
            known = facts.shapes.bindings.get(local) if any(tensors_in(local.type)) else None
            yield end, Hint(Topic.TYPE, f": {write_type(ir.written_type(local), known, local.name)}")


def _copy(copy: Copy) -> Hint:
    action = "via a temporary" if copy.is_for_overlap else "copy"
    return Hint(Topic.COPY, f"{action}: {copy.size}" if copy.size else action, copy.sentence)


def _frees(text: str, destructions: list[Destruction]) -> Iterator[tuple[int, Hint]]:
    groups: dict[tuple[int, str, str], list[Destruction]] = {}
    for destruction in destructions:
        offset = _end_of_code(text, destruction.span.end if destruction.is_at_end else destruction.span.start)
        verb = "drops" if destruction.place.type.holds_drop else "frees"
        groups.setdefault((offset, verb, _CONDITIONS.get(destruction.when, "")), []).append(destruction)
    for (offset, verb, condition), group in groups.items():
        names = ", ".join(
            dict.fromkeys(str(member.place) if member.place.local.name else "a temporary" for member in group)
        )
        sentences = " ".join(dict.fromkeys(member.sentence for member in group))
        yield offset, Hint(Topic.FREE, f"{verb} {names}{condition}", sentences)


def _end_of_code(text: str, offset: int) -> int:
    """On the line of an offset."""
    line_end = text.find("\n", offset)
    tokens = tokenize(text[offset : line_end if line_end >= 0 else len(text)])
    return offset + max((token.end for token in tokens if token.kind != "BAD"), default=0)
