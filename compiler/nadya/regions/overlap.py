"""The one overlap question. Callers must treat an answer that is not `None` as an overlap."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from nadya.regions.region import MOST_FACTS, Earlier, Region, are_known_apart, are_tiles, lie_apart, remember_apart
from nadya.regions.search import Outcome
from nadya.regions.solver import MOST_ROUNDS, solve
from nadya.regions.symbolic import (
    FALSE,
    TRUE,
    ZERO,
    Fact,
    Facts,
    Symbol,
    Value,
    all_of,
    any_of,
    at_most,
    comparisons,
    equal,
    less,
    substitute,
    variable,
)
from nadya.regions.views import Select, Slice, View


class Overlap(NamedTuple):
    element: tuple[int, ...] | None
    """An element of both regions, or None if they could only not be proved disjoint."""
    when: tuple[tuple[str, int], ...] = ()
    """The values of the symbols for which it is."""


def find_overlap(
    first: Region, second: Region | None, first_was: Earlier | None = None, rounds: int = MOST_ROUNDS
) -> Overlap | None:
    """Both regions are of one tensor; a `second` of None is all of it."""
    if second and (are_tiles(first, second, first_was) if first_was else lie_apart(first, second)):
        return None
    if second and are_known_apart(first, second, first_was):
        return None
    overlap = Question(first, second, first_was).answer(rounds=rounds)
    if second and not overlap:
        remember_apart(first, second, first_was)
    return overlap


class Question:
    def __init__(
        self, first: Region, second: Region | None, first_was: Earlier | None, same_element: bool = True
    ) -> None:
        """Without `same_element`, it asks only whether both regions can have elements at once."""
        views = [region.view for region in (first, second) if region and region.view.changes]
        self.element, other = (
            [Symbol(f"#{axis}", 0) for axis, _ in enumerate(views[0].root_shape if views else ())] for _ in "ab"
        )
        self.extents = {symbol for view in views for extent in view.root_shape for symbol in extent.symbols()}
        self.wanted, self.known = [contains(first.view, self.element)], list(islice(first.facts, MOST_FACTS))
        if first_was:
            self.wanted, self.known = _in_other_iteration(self.wanted[0], self.known, first_was)
        if second:
            self.wanted.append(contains(second.view, self.element if same_element else other))
            self.known += islice(second.facts, MOST_FACTS)

    def symbols(self) -> list[Symbol]:
        return list(_symbols(self.wanted + relevant(self.known, self.wanted)))

    def answer(self, assuming: Fact = TRUE, rounds: int = MOST_ROUNDS) -> Overlap | None:
        wanted = [*self.wanted, assuming]
        found = solve(wanted + relevant(self.known, wanted), self.element, rounds)
        if isinstance(found, Outcome):
            return None if found is Outcome.IMPOSSIBLE else Overlap(None)
        if not found.is_exact:
            return Overlap(None)
        named = [symbol for symbol in _symbols(wanted) if not symbol.name.startswith(("?", "#", "shape("))]
        shown = [symbol for symbol in named if symbol not in self.extents] or named
        when = tuple((symbol.name, found.values[symbol]) for symbol in shown if symbol in found.values)
        return Overlap(tuple(found.values[axis] for axis in self.element), when)


def is_impossible(facts: Facts) -> bool:
    known = list(islice(facts, MOST_FACTS))
    return FALSE in known or (len(known) > 1 and solve(known, rounds=1) is Outcome.IMPOSSIBLE)


def contains(view: View, element: list[Symbol]) -> Fact:
    """That the element is one of the view's: it has some indices there, within bounds at every level."""
    if not view.changes:
        return TRUE
    levels = view.levels([variable(Symbol("#", 0)) for _ in view.shape])
    facts = [equal(variable(axis), index) for axis, index in zip(element, levels[-1][0])]
    for indices, shape in levels:
        for index, extent in zip(indices, shape):
            facts += (at_most(ZERO, index), less(index, extent))
    for (change, _), (indices, _) in zip(reversed(view.changes), levels[1:]):
        if isinstance(change, Select):
            facts += [
                _between(axis, i)
                for axis, i in zip(change.axes, indices)
                if isinstance(axis, Slice) and axis.step.terms
            ]
    return all_of(*facts)


def _between(axis: Slice, index: Value) -> Fact:
    """All that is affine about a range whose step is not constant."""
    upwards = all_of(less(ZERO, axis.step), at_most(axis.start, index), less(index, axis.stop))
    return any_of(upwards, all_of(less(axis.step, ZERO), at_most(index, axis.start), less(axis.stop, index)))


def _in_other_iteration(holds: Fact, facts: list[Fact], earlier: Earlier) -> tuple[list[Fact], list[Fact]]:
    primed: dict[Symbol, Value] = {}

    def rename(symbol: Symbol) -> Value:
        if symbol.depth < earlier.depth:
            return variable(symbol)
        return primed.setdefault(symbol, variable(Symbol(symbol.name + "'", symbol.depth)))

    wanted, known = [substitute(holds, rename)], [substitute(fact, rename) for fact in facts]
    if earlier.counter:
        step, moved = earlier.step, variable(earlier.counter) - rename(earlier.counter)
        cases = [
            case
            for gap in (moved, -moved)[: 1 + earlier.or_later]
            for case in (all_of(less(ZERO, step), at_most(step, gap)), all_of(less(step, ZERO), at_most(gap, step)))
        ]
        (wanted if earlier.or_later else known).append(any_of(*cases))
    return wanted, known


def relevant(known: list[Fact], wanted: list[Fact]) -> list[Fact]:
    """The known facts that share symbols with the question, directly or through one another."""
    reached = set(_symbols(wanted))
    unused = [(fact, set(_symbols([fact]))) for fact in {id(fact): fact for fact in known}.values()]
    chosen: list[Fact] = [fact for fact, _ in unused if fact is FALSE]
    while touching := [(fact, symbols) for fact, symbols in unused if not reached.isdisjoint(symbols)]:
        unused = [(fact, symbols) for fact, symbols in unused if reached.isdisjoint(symbols)]
        chosen += [fact for fact, _ in touching]
        reached.update(*(symbols for _, symbols in touching))
    return chosen


def _symbols(facts: Iterable[Fact]) -> dict[Symbol, None]:
    return {symbol: None for fact in facts for part in comparisons(fact) for symbol in part.value.symbols()}
