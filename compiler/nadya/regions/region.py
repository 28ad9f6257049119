"""A region, and the two ways to tell two apart without the solver: by their bounds, or from an earlier answer."""

from collections.abc import Hashable
from functools import cached_property
from itertools import islice
from math import gcd
from typing import NamedTuple

from nadya.regions.symbolic import ONE, Facts, Symbol, Value
from nadya.regions.views import Select, Slice, View

# Leaving a fact out is always sound, and keeps each question small in a long function.
MOST_FACTS = 200
_MOST_REMEMBERED = 100_000


class Earlier(NamedTuple):
    """Says that a region was fixed in an earlier iteration of the loop at this depth."""

    depth: int
    counter: Symbol | None = None
    step: Value = ONE
    or_later: bool = False


class Bounds(NamedTuple):
    """Each index along an axis lies from `low` to `high`, and a multiple of `stride` from `start`."""

    low: Value
    high: Value
    start: Value
    stride: int


class Region:
    """The elements of a view, at a point where some facts hold."""

    def __init__(self, view: View, facts: Facts) -> None:
        self.view, self.facts = view, facts

    @cached_property
    def bounds(self) -> list[Bounds | None]:
        """Along each axis of the tensor, if the view starts by selecting from it."""
        first = self.view.changes[0][0] if self.view.changes else None
        return list(map(_bounds, first.axes)) if isinstance(first, Select) else []

    @cached_property
    def form(self) -> tuple[object, dict[Symbol, int]]:
        """A token that all regions share which differ only in their symbols, and a number for each of its own."""
        numbers: dict[Symbol, int] = {}

        def freeze(part: object) -> Hashable:
            if type(part) is Value:
                return part.constant, *[(freeze(atom), factor) for atom, factor in part.terms.items()]
            if isinstance(part, Symbol):
                return Symbol, numbers.setdefault(part, len(numbers)), part.depth
            return (type(part), *map(freeze, part)) if isinstance(part, tuple) else part

        frozen = freeze((self.view, *islice(self.facts, MOST_FACTS)))
        if len(_forms) > _MOST_REMEMBERED // 10:
            _forms.clear()
        return _forms.setdefault(frozen, object()), numbers


def lie_apart(first: Region, second: Region) -> bool:
    """Along some axis, one ends a known distance before the other starts, or their strides interleave."""
    for ours, theirs in zip(first.bounds, second.bounds):
        if ours and theirs:
            (low, high, start, stride), (other_low, other_high, other_start, other_stride) = ours, theirs
            if high.constant < other_low.constant and high.terms == other_low.terms:
                return True
            if other_high.constant < low.constant and other_high.terms == low.terms:
                return True
            period = gcd(stride, other_stride)
            if period and (start.constant - other_start.constant) % period and start.terms == other_start.terms:
                return True
    return False


def are_tiles(first: Region, second: Region, first_was: Earlier) -> bool:
    """Along some axis, both lie in one window that each iteration moves on by more than its width."""
    depth, counter, step, _ = first_was
    for ours, theirs in zip(first.bounds, second.bounds) if counter and step.known else ():
        if ours and theirs and counter and ours.low.terms == ours.high.terms == theirs.low.terms == theirs.high.terms:
            width = max(ours.high.constant, theirs.high.constant) - min(ours.low.constant, theirs.low.constant)
            factor = ours.low.terms.get(counter, 0)
            others = Value(0, {atom: 1 for atom in ours.low.terms if atom is not counter}).symbols()
            if 0 <= width < abs(factor * step.constant) and all(symbol.depth < depth for symbol in others):
                return True
    return False


def _bounds(axis: Value | Slice) -> Bounds | None:
    if isinstance(axis, Value):
        return Bounds(axis, axis, axis, 0)
    if not axis.step.known:
        return None
    low, high = (axis.start, axis.stop - 1) if axis.step.constant > 0 else (axis.stop + 1, axis.start)
    return Bounds(low, high, axis.start, axis.step.constant)


# An edit checks its whole function again, and nearly all of the questions are those of the check before.
_forms: dict[Hashable, object] = {}
_apart: set[Hashable] = set()


def are_known_apart(first: Region, second: Region, first_was: Earlier | None) -> bool:
    return _key(first, second, first_was) in _apart


def remember_apart(first: Region, second: Region, first_was: Earlier | None) -> None:
    _apart.add(_key(first, second, first_was))
    if len(_apart) > _MOST_REMEMBERED:
        _apart.clear()


def _key(first: Region, second: Region, first_was: Earlier | None) -> Hashable:
    (form, numbers), (other_form, other_numbers) = first.form, second.form
    shared = numbers == other_numbers or tuple(map(numbers.get, other_numbers))
    if first_was is None:
        return form, other_form, shared
    depth, counter, step, or_later = first_was

    def place_of(atom: object) -> object:
        return (numbers.get(atom), other_numbers.get(atom)) if isinstance(atom, Symbol) else atom

    terms = tuple([(place_of(atom), factor) for atom, factor in step.terms.items()])
    return form, other_form, shared, depth, place_of(counter), step.constant, terms, or_later
