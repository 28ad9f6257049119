"""Small values for the symbols of some views, so that they can be drawn."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from nadya.regions.overlap import contains, relevant
from nadya.regions.region import MOST_FACTS
from nadya.regions.solver import Solution, solve
from nadya.regions.symbolic import ONE, ZERO, Fact, Facts, Symbol, Value, at_most, constant, equal, less, variable
from nadya.regions.views import Grouped, Rearranged, Select, Slice, View, element_count

_ROUNDS = 8
_MOST_VALUES = 80
_PLEASANT_EXTENTS = {1: 12, 2: 8}


class Sample(NamedTuple):
    views: list[View]
    """Of constants."""
    chosen: list[tuple[str, int]]
    """The values of the symbols that have names."""


def sample(views: Sequence[View], facts: Facts, meeting: Sequence[tuple[View, View]] = ()) -> Sample | None:
    """The views are of one tensor. In the sample the facts hold, none is empty, and each pair in `meeting` meets."""
    values: dict[Value, Value] = {}
    for view in views:
        view.mapped(lambda value: values.setdefault(value, variable(Symbol("#", 0))) if value.terms else value)
    if not values:
        return Sample(list(views), [])
    if len(values) > _MOST_VALUES:
        return None
    root = views[0].root_shape
    symbols = list({symbol: None for value in values for symbol in value.symbols()})
    needed = [*map(equal, values, values.values()), *(fact for view in views for fact in _is_valid(view))]
    needed += [at_most(ONE, extent) for extent in root]
    for pair in meeting:
        element = [Symbol("#", 0) for _ in root]
        needed += [contains(view, element) for view in pair]
    needed += relevant(list(islice(facts, MOST_FACTS)), needed)
    roomy = [at_most(constant(_PLEASANT_EXTENTS.get(len(root), 3)), extent) for extent in root if extent.terms]
    roomy += [at_most(ZERO, variable(symbol)) for symbol in symbols]
    telling = [wish for view in views for wish in _is_telling(view)]
    attempts = (solve(needed + wishes, symbols if wishes else (), _ROUNDS) for wishes in (roomy + telling, roomy, []))
    found = next((attempt for attempt in attempts if isinstance(attempt, Solution) and attempt.is_consistent), None)
    if found is None:
        return None
    numbers = {value: constant(found.values[next(twin.symbols())]) for value, twin in values.items()}
    named = [(symbol.name, found.values[symbol]) for symbol in symbols if symbol.name[0] != "?"]
    return Sample([view.mapped(lambda value: numbers.get(value, value)) for view in views], named)


def _is_valid(view: View) -> Iterator[Fact]:
    before = view.root_shape
    for change, shape in view.changes:
        yield from (at_most(ONE, extent) for extent in shape)
        if isinstance(change, Grouped) or change is Rearranged.RESHAPED:
            yield equal(element_count(before), element_count(shape))
        for axis, extent in zip(change.axes, before) if isinstance(change, Select) else ():
            ends = (axis.start, axis.start + axis.step * (axis.length - 1)) if isinstance(axis, Slice) else (axis,)
            yield from (fact for index in ends for fact in (at_most(ZERO, index), less(index, extent)))
            if isinstance(axis, Slice) and axis.step.terms:
                yield from (
                    at_most(ONE, axis.step),
                    less(ends[-1], axis.stop),
                    at_most(axis.stop, ends[-1] + axis.step),
                )
        before = shape


def _is_telling(view: View) -> Iterator[Fact]:
    """A range of one element, or an offset of 0, would hide what a symbol does."""
    for change, shape in view.changes:
        yield from (at_most(constant(2), extent) for extent in shape if extent.terms)
        for axis in change.axes if isinstance(change, Select) else ():
            start = axis.start if isinstance(axis, Slice) else axis
            yield from [at_most(ONE, start)] * bool(start.terms)
            yield from [less(ONE, axis.step)] if isinstance(axis, Slice) and axis.step.terms else []
