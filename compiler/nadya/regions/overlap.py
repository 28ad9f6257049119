"""The one overlap question. Callers must treat an answer that is not `None` as an overlap."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from nadya.regions.solver import Outcome, solve
from nadya.regions.symbolic import (
    FALSE,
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

# Leaving a fact out is always sound, and keeps each question small in a long function.
_MOST_FACTS = 200


class Region(NamedTuple):
    """The elements of a view, at a point where some facts hold."""

    view: View
    facts: Facts


class Earlier(NamedTuple):
    """Says that a region was fixed in an earlier iteration of the loop at this depth."""

    depth: int
    counter: Symbol | None
    step: int | None


class Overlap(NamedTuple):
    element: tuple[int, ...] | None
    """An element of both regions, or None if they could only not be proved disjoint."""
    when: tuple[tuple[str, int], ...] = ()
    """The values of the symbols for which it is."""


def find_overlap(first: Region, second: Region | None, first_was: Earlier | None = None) -> Overlap | None:
    """Both regions are of one tensor; a `second` of None is all of it."""
    if second and not first_was and _lie_apart(first.view, second.view):
        return None
    element = [Symbol(f"#{axis}", 0) for axis in range(len(first.view.root_shape))]
    first_holds, first_facts = _contains(first.view, element), list(islice(first.facts, _MOST_FACTS))
    wanted, known = [first_holds], first_facts
    if first_was:
        wanted, known = _in_earlier_iteration(first_holds, first_facts, first_was)
    if second:
        wanted.append(_contains(second.view, element))
        known += islice(second.facts, _MOST_FACTS)
    found = solve(wanted + _relevant(known, wanted), smallest=element)
    if isinstance(found, Outcome):
        return None if found is Outcome.IMPOSSIBLE else Overlap(None)
    if not found.is_exact:
        return Overlap(None)
    named = [symbol for symbol in _symbols(wanted) if symbol.name.rstrip("'").isidentifier()]
    extents = {symbol for extent in first.view.root_shape for symbol in extent.symbols()}
    when = tuple((symbol.name, found.values[symbol]) for symbol in [s for s in named if s not in extents] or named)
    return Overlap(tuple(found.values[axis] for axis in element), when)


def is_impossible(facts: Facts) -> bool:
    known = list(islice(facts, _MOST_FACTS))
    return FALSE in known or (len(known) > 1 and solve(known) is Outcome.IMPOSSIBLE)


def _lie_apart(first: View, second: View) -> bool:
    """The common case, which needs no solver: along some axis, one ends a known distance before the other starts."""
    selects = [view.changes[0][0] for view in (first, second) if view.changes]
    if not (len(selects) == 2 and isinstance(selects[0], Select) and isinstance(selects[1], Select)):
        return False
    for ours, theirs in zip(map(_bounds, selects[0].axes), map(_bounds, selects[1].axes)):
        for low, high in ((ours, theirs), (theirs, ours)) if ours and theirs else ():
            if low[1].terms == high[0].terms and low[1].constant < high[0].constant:
                return True
    return False


def _bounds(axis: Value | Slice) -> tuple[Value, Value] | None:
    """No index is below the first or above the second."""
    if isinstance(axis, Value):
        return axis, axis
    if not axis.step.known:
        return None
    return (axis.start, axis.stop - 1) if axis.step.constant > 0 else (axis.stop + 1, axis.start)


def _contains(view: View, element: list[Symbol]) -> Fact:
    """That the element is one of the view's: it has some indices there, within bounds at every level."""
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


def _in_earlier_iteration(holds: Fact, facts: list[Fact], earlier: Earlier) -> tuple[list[Fact], list[Fact]]:
    primed: dict[Symbol, Value] = {}

    def rename(symbol: Symbol) -> Value:
        if symbol.depth < earlier.depth:
            return variable(symbol)
        return primed.setdefault(symbol, variable(Symbol(symbol.name + "'", symbol.depth)))

    wanted, known = [substitute(holds, rename)], [substitute(fact, rename) for fact in facts]
    if earlier.counter and earlier.step:
        known.append(less(ZERO, (variable(earlier.counter) - rename(earlier.counter)) * earlier.step))
    return wanted, known


def _relevant(known: list[Fact], wanted: list[Fact]) -> list[Fact]:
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
