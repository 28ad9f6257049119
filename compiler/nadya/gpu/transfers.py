"""Tells the run time what the host is about to do with elements, so that they move only when they must.

A function that launches says so itself, statement by statement, and before each loop that does not launch. So does
one that only moves and frees tensors. Any other runs as it would without a GPU, and its caller speaks for it: what it
may free then has no copy on the device.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeGuard

from nadya.ir import build, device, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.types import (
    Reference,
    Scalar,
    Tensor,
    Type,
    is_subview,
    types_reached,
)
from nadya.needs import Need

_Access = tuple[Need, ir.Place]


def place_transfers(program: ir.Program) -> ir.Program:
    launching = _with_callers(program, lambda statement: isinstance(statement, device.Launch))
    touching = _with_callers(program, lambda statement: any(_element_accesses(statement)))
    entries = {None, *program.other_entries}  # Their arguments may be on the device, even if they launch nothing.
    placer = _Placer(launching, touching - launching - entries)
    functions = {key: f if key in placer.plain else placer.function(f) for key, f in program.all_functions.items()}
    return replace(program, entry=functions.pop(None), functions=functions)


@cache
def reaches_elements(type_: Type) -> bool:
    """A borrow of a scalar may point at one."""
    return any(
        isinstance(held, Tensor) or (isinstance(held, Reference) and isinstance(held.target, Scalar))
        for held in types_reached(type_)
    )


def _with_callers(program: ir.Program, holds: Callable[[ir.Statement], bool]) -> set[Hashable]:
    found = [key for key, f in program.all_functions.items() if any(map(holds, walk.statements(f.body)))]
    return walk.with_callers(found, walk.callers_in(program))


def _uses_contents(node: walk.Node) -> TypeGuard[ir.PlaceExpr]:
    return isinstance(node, ir.PlaceExpr) and not isinstance(node, ir.Extent | ir.Length | ir.CaseOf)


def _may_be_element(place: ir.Place) -> bool:
    return isinstance(place.type, Scalar) and (place.is_view or place.steps[-1:] == (ir.DEREF,))


def _element_accesses(statement: ir.Statement) -> Iterator[_Access]:
    """Not in its blocks or its callees. An index comes before the place that it is in."""
    is_looked_at = isinstance(statement, ir.Print) or isinstance(getattr(statement, "value", None), ir.Format)
    if isinstance(statement, ir.Foreign):
        yield from _handed_over(statement)
    for node in reversed(list(walk.descendants(statement))):
        if isinstance(node, ir.Assign) and _may_be_element(node.place):
            yield Need.WRITE, node.place
        elif _uses_contents(node):
            is_copy = isinstance(node, ir.Read | ir.Duplicate | ir.Unwrap) and node.place.type.owns_memory
            is_read = _may_be_element(node.place) and (is_looked_at or not isinstance(node, ir.Borrow))
            if is_read or ((is_copy or is_looked_at) and reaches_elements(node.place.type)):
                yield Need.READ, node.place


def _handed_over(statement: ir.Statement) -> Iterator[_Access]:
    """What it gives to code that says nothing itself."""
    for node in walk.descendants(statement):
        if isinstance(node, ir.Drop | ir.Assign) and node.place.type.owns_memory and reaches_elements(node.place.type):
            yield Need.OWN if node.place.type.holds_drop else Need.LET_GO, node.place
        elif _uses_contents(node):
            if isinstance(node, ir.Borrow) and (isinstance(node.place.type, Tensor) or _may_be_element(node.place)):
                yield Need.WRITE if node.exclusive else Need.READ, node.place
            elif reaches_elements(node.place.type):
                may_change = node.type.holds_exclusive or isinstance(node, ir.Move | ir.Unwrap)
                yield Need.OWN if may_change else Need.READ, node.place


class _Placer:
    def __init__(self, launching: set[Hashable], plain: set[Hashable]) -> None:
        self._launching, self.plain = launching, plain

    def function(self, function: ir.Function) -> ir.Function:
        body = self._block(function.body)
        if function.is_destructor:  # Its fields are freed next, with no word to the run time.
            last_word = self._transfers([(Need.OWN, build.target(ir.whole(function.parameters[0])))], function.body[0])
            body = _before_returns(body, last_word)
        return walk.with_body(function, body)

    def _block(self, block: ir.Block) -> ir.Block:
        return [new for statement in block for new in self._statement(statement)]

    def _launches(self, statement: ir.Statement) -> bool:
        return isinstance(statement, device.Launch) or not self._launching.isdisjoint(walk.callees_of(statement))

    def _calls_plain(self, statement: ir.Statement) -> bool:
        return isinstance(statement, ir.Call) and statement.callee in self.plain

    def _statement(self, statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.For | ir.Loop | low.Fork | low.BlockedSum):
            inside = list(walk.statements([statement]))
            if not any(map(self._launches, inside)):
                if isinstance(statement, low.Fork) or any(
                    self._calls_plain(s) or any(_element_accesses(s)) for s in inside
                ):
                    return [*self._before_loop(statement, inside), statement]
            elif isinstance(statement, low.Fork):
                statement = walk.changed(statement, on_one_thread=True)
        accesses = [*_element_accesses(statement), *(_handed_over(statement) if self._calls_plain(statement) else ())]
        before, span = self._transfers(accesses, statement), statement.span
        match statement:
            case ir.Let(value=low.Allocate(initial=None)):
                return [*before, statement, device.Transfer(span, Need.FILL, ir.whole(statement.local))]
            case ir.Drop() | ir.Assign() if statement.place.type.owns_memory and reaches_elements(statement.place.type):
                end = self._transfers(
                    [(Need.OWN if statement.place.type.holds_drop else Need.FREE, statement.place)], statement
                )
                if isinstance(statement, ir.Drop):
                    return [*end, statement]
                # The value may take parts of what it replaces.
                value = ir.Let(span, build.temporary(statement.value.type, span), statement.value)
                moved = ir.Move(value.local.type, span, ir.whole(value.local))
                return [*before, value, *end, walk.changed(statement, value=moved)]
        return [*before, walk.map_blocks(statement, self._block)]

    def _before_loop(self, loop: ir.Statement, inside: list[ir.Statement]) -> ir.Block:
        inner = walk.defined_in([loop])
        accesses = [found for s in inside for found in (*_element_accesses(s), *_handed_over(s))]
        bases = [(need, _cut(place, ir.ViewStep, ir.Slot)) for need, place in accesses if place.local not in inner]
        # A borrow that the loop replaces before it uses it may point at what is gone.
        replaced = {s.place.local for s in inside if isinstance(s, ir.Assign) and s.place.type.holds_borrow}
        if any(place.local in replaced and not is_subview(place.local.type) for _, place in bases):
            return [device.Transfer(loop.span, Need.OWN, None)]
        return self._transfers(bases, loop)

    def _transfers(self, accesses: list[_Access], statement: ir.Statement) -> list[ir.Statement]:
        found: dict[Hashable, _Access] = {}
        for need, place in accesses:
            if any(isinstance(node, ir.Payload) for node in walk.descendants(place)):  # It may not be in that case.
                is_own = any(isinstance(step, ir.Payload) for step in place.steps)
                place = _cut(place, ir.Payload, ir.Slot, ir.ViewStep)
                need = Need.OWN if is_own and need is Need.WRITE else need
            key = walk.structure(place), need is Need.LET_GO
            found[key] = max(need, found[key][0] if key in found else need), place
        return [device.Transfer(statement.span, need, place) for need, place in found.values()]


def _cut(place: ir.Place, *kinds: type[ir.Step]) -> ir.Place:
    """Before its first step of these kinds."""
    return place.prefix(next((at for at, s in enumerate(place.steps) if isinstance(s, kinds)), len(place.steps)))


def _before_returns(block: ir.Block, added: ir.Block) -> ir.Block:
    return [
        new
        for statement in block
        for new in (
            [*added, statement]
            if isinstance(statement, ir.Return)
            else [walk.map_blocks(statement, lambda inner: _before_returns(inner, added))]
        )
    ]
