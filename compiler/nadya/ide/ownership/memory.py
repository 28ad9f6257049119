"""Where a body frees memory, runs a `drop` and makes a deep copy."""

import re
from collections.abc import Iterator
from enum import Enum
from itertools import chain
from typing import NamedTuple

from nadya.diagnostics.model import GeneratedItem, Item, Span
from nadya.ide.bodies import Key
from nadya.ide.body_facts import BodyFacts, body_facts
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Aggregate, Tensor, Type, Union, held_in_place
from nadya.ownership.elision import kept_values
from nadya.query.engine import Database, Query
from nadya.regions.symbolic import ZERO, Value
from nadya.regions.views import element_count
from nadya.semantics.sources import item_text
from nadya.shapes.knowledge import Known, KnownTensor, Shapes
from nadya.shapes.state import UNNAMED


class When(Enum):
    ON_ENTRY = "on entry"
    AFTER = "after this"
    AFTER_BRANCHES = "after this, on each path that still has it"
    IF_TRUE = "if this branch is taken"
    IF_FALSE = "if the condition is false"
    IN_LOOP = "on entering the loop's body"
    AFTER_LOOP = "on leaving the loop"


class Destruction(NamedTuple):
    span: Span
    place: ir.Place
    when: When

    @property
    def is_at_end(self) -> bool:
        return self.when in (When.AFTER, When.AFTER_BRANCHES, When.AFTER_LOOP)

    @property
    def sentence(self) -> str:
        subject = f"`{self.place}`" if self.place.local.name else "A temporary value"
        return f"{subject} is {'dropped' if self.place.type.holds_drop else 'freed'} {self.when.value}."


class Copy(NamedTuple):
    span: Span
    place: ir.Place
    size: str
    """Such as "48 bytes". Empty if it is not known."""
    is_elided: bool = False
    is_for_overlap: bool = False
    """It is a store whose value is computed into a temporary first."""

    @property
    def sentence(self) -> str:
        if self.is_elided:
            return f"`{self.place}` is not used again, so it is moved and not copied."
        if self.is_for_overlap:
            return "The value overlaps its target, so it is computed into a temporary first."
        part = "part of " * any(type(step) is ir.Index for step in self.place.steps)
        subject = f"`{self.place}`" if self.place.local.name else "a temporary value"
        return f"This copies {part}{subject}{f', {self.size}' * bool(self.size)}."


@Query
def memory_events(database: Database, key: Key) -> dict[Item, list[Destruction | Copy]]:
    facts, events = body_facts(database, key), dict[Item, list[Destruction | Copy]]()
    if facts is None or not _handles_memory(facts.body.function):
        return events
    uncertain = _names_in_holes(database, facts.body.function) if facts.has_holes else set()
    for event in chain[Destruction | Copy](
        _copies(facts), _destructions(facts.placed.body, facts.body.function.span, When.ON_ENTRY)
    ):
        is_written = not isinstance(event.span.item, GeneratedItem)
        if is_written and (isinstance(event, Copy) or event.place.local.name not in uncertain):
            events.setdefault(event.span.item, []).append(event)
    return events


def _handles_memory(function: ir.Function) -> bool:
    """Most kernels only borrow, and then there is nothing to work out."""
    return any(local.type.owns_memory for local in function.parameters) or any(
        type(statement) is ir.Store or walk.destroyed_type(statement).owns_memory or any(kept_values(statement))
        for statement in walk.statements(function.body)
    )


def _names_in_holes(database: Database, function: ir.Function) -> set[str]:
    """A use in a statement with an error is not counted, so these may seem to die too soon."""
    holes = [node.span for node in walk.nodes_in(function.body) if isinstance(node, ir.Invalid | ir.Unparsed)]
    return {name for item, start, end in holes for name in re.findall(r"\w+", item_text(database, item)[start:end])}


def _copies(facts: BodyFacts) -> Iterator[Copy]:
    kept = (value for statement in walk.statements(facts.body.function.body) for value in kept_values(statement))
    written = {value.span for value in kept if type(value) is ir.Read}
    for statement in walk.statements(facts.placed.body):
        for value in kept_values(statement):
            if type(value) is ir.Move and value.span in written:
                yield Copy(value.span, value.place, "", is_elided=True)
            elif type(value) is not ir.Move and not isinstance(statement, ir.Store) and not _is_only_shared(value.type):
                yield Copy(value.span, value.place, _size_of(value.place, facts.shapes))
        if isinstance(statement, ir.Store) and statement.overlaps:
            yield Copy(statement.span, statement.place, _size_of(statement.place, facts.shapes), is_for_overlap=True)


def _is_only_shared(type_: Type) -> bool:
    if isinstance(type_, Union | Aggregate):
        return all(map(_is_only_shared, held_in_place(type_)))
    return not type_.owns_memory


def _size_of(place: ir.Place, shapes: Shapes) -> str:
    region, known = shapes.regions.get(place), shapes.at_base(place)
    size = _bytes(place.type, KnownTensor(region.view.shape) if region else known)
    if size is None or UNNAMED in str(size):
        return ""
    return f"{size} bytes" if size.known is None else f"{size.known:,} bytes"


def _bytes(type_: Type, known: Known) -> Value | None:
    """Of the elements of its tensors, if it owns nothing else."""
    if isinstance(type_, Tensor) and isinstance(known, KnownTensor):
        return element_count(known.shape) * (type_.element.bits // 8)
    if isinstance(type_, Aggregate) and isinstance(known, list):
        parts = list(map(_bytes, type_.items, known))
        return None if None in parts else sum(filter(None, parts), ZERO)
    return None if type_.owns_memory else ZERO


def _destructions(block: ir.Block, span: Span, when: When) -> Iterator[Destruction]:
    is_first = True
    for statement in block:
        if isinstance(statement, ir.Drop):
            has_drop = statement.place.type.holds_drop
            if statement.place.local.name or has_drop:
                yield Destruction(statement.span if has_drop and not is_first else span, statement.place, when)
            continue
        is_loop, is_branch = isinstance(statement, ir.For | ir.Loop), isinstance(statement, ir.If)
        for inner, entering in zip(
            walk.blocks(statement), [When.IN_LOOP] if is_loop else [When.IF_TRUE, When.IF_FALSE]
        ):
            yield from _destructions(inner, statement.span, entering)
        span, is_first = statement.span, False
        when = When.AFTER_LOOP if is_loop else When.AFTER_BRANCHES if is_branch else When.AFTER
