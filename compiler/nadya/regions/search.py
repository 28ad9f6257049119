"""Finds an integer point that satisfies a formula, with isl. No other module knows isl; it is imported on first use."""

import threading
from bisect import bisect_left
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

_MAX_OPERATIONS = 400_000
_MAX_CASES = 256

Formula: TypeAlias = tuple[Any, ...]
"""In plain numbers, so that it is the key of the cache: (is equality, constant, terms) or (is all, parts)."""


class Outcome(Enum):
    IMPOSSIBLE = auto()
    UNKNOWN = auto()


_per_thread = threading.local()


@lru_cache(maxsize=4096)
def find_point(dimensions: int, minimised: int, formula: Formula) -> tuple[int, ...] | Outcome:
    """Its first coordinates are as small as they can be in the case that is found."""
    import islpy

    if not hasattr(_per_thread, "context"):
        _per_thread.context = islpy.Context()
        _per_thread.context.set_max_operations(_MAX_OPERATIONS)
    _per_thread.context.reset_operations()
    search = _Search(islpy, islpy.Space.set_alloc(_per_thread.context, 0, dimensions))
    try:
        found = search.assume(formula, [], [])
        return Outcome.IMPOSSIBLE if isinstance(found, set) else search.sample(found, minimised)
    except (islpy.Error, _TooManyCases):
        return Outcome.UNKNOWN


class _TooManyCases(Exception):
    pass


class _Level(NamedTuple):
    assumed: Any
    known: Any
    """With all that the levels before it assume."""


class _Choice(NamedTuple):
    alternatives: tuple[Formula, ...]
    level: int
    """The one whose assumption holds it."""


class _Search:
    """Multiplying all alternatives out is exponential. So it splits only a choice that a sample point breaks, and
    tries no second alternative of one that had no part in the contradiction."""

    def __init__(self, isl: Any, space: Any) -> None:
        self.isl, self.space = isl, space
        self.local_space = isl.LocalSpace.from_space(space)
        self.cases = 0
        self._opened: dict[Formula, tuple[Any, list[tuple[Formula, ...]]]] = {}

    def assume(self, formula: Formula, levels: list[_Level], choices: list[_Choice]) -> Any:
        """A convex set of solutions; or else, as a Python set, the levels that together rule them out."""
        self.cases += 1
        if self.cases > _MAX_CASES:
            raise _TooManyCases
        assumed, inner = self._open(formula)
        known = levels[-1].known.intersect(assumed) if levels else assumed
        if known.is_empty():
            return self._blame(assumed, levels)
        choices = [*(_Choice(alternatives, len(levels)) for alternatives in inner), *choices]
        if not choices:
            return known
        levels, point = [*levels, _Level(assumed, known)], self._coordinates(known.to_set())
        broken = next((choice for choice in choices if not _holds((False, choice.alternatives), point)), None)
        if broken is None:
            chosen = [next(part for part in choice.alternatives if _holds(part, point)) for choice in choices]
            return self._around(point, known, chosen)
        others, blamed = [choice for choice in choices if choice is not broken], {broken.level}
        for alternative in broken.alternatives:
            found = self.assume(alternative, levels, others)
            if not isinstance(found, set) or len(levels) not in found:
                return found
            blamed |= found - {len(levels)}
        return blamed

    def sample(self, case: Any, minimised: int) -> tuple[int, ...]:
        kind, points = self.isl.dim_type.set, case.to_set()
        for position in range(minimised):
            points = points.fix_val(kind, position, points.dim_min_val(position))
        return self._coordinates(points)

    def _around(self, point: tuple[int, ...], known: Any, formulas: list[Formula]) -> Any:
        for formula in formulas:  # The list grows.
            assumed, inner = self._open(formula)
            known = known.intersect(assumed)
            formulas += [next(part for part in alternatives if _holds(part, point)) for alternatives in inner]
        return known

    def _blame(self, assumed: Any, levels: list[_Level]) -> set[int]:
        """Each round adds the earliest level by which the contradiction is complete."""
        blamed, stop = {len(levels)}, len(levels)
        while stop and not assumed.is_empty():
            stop = bisect_left(levels, True, hi=stop - 1, key=partial(_contradicts, assumed))
            blamed.add(stop)
            assumed = assumed.intersect(levels[stop].assumed)
        return blamed

    def _open(self, formula: Formula) -> tuple[Any, list[tuple[Formula, ...]]]:
        """Its constraints as one set, and its choices."""
        if formula not in self._opened:
            known, choices, pending = self.isl.BasicSet.universe(self.space), [], [formula]
            for part in pending:  # The list grows as conjunctions are opened.
                if len(part) == 3:
                    known = known.add_constraint(self._constraint(*part))
                elif part[0]:
                    pending += part[1]
                else:
                    choices.append(part[1])
            self._opened[formula] = known, choices
        return self._opened[formula]

    def _coordinates(self, points: Any) -> tuple[int, ...]:
        point, kind = points.sample_point(), self.isl.dim_type.set
        return tuple([int(point.get_coordinate_val(kind, at).to_str()) for at in range(self.space.dim(kind))])

    def _constraint(self, is_equality: bool, constant: int, terms: tuple[tuple[int, int], ...]) -> Any:
        allocate = self.isl.Constraint.equality_alloc if is_equality else self.isl.Constraint.inequality_alloc
        constraint = allocate(self.local_space).set_constant_val(self._value(constant))
        for position, factor in terms:
            constraint = constraint.set_coefficient_val(self.isl.dim_type.set, position, self._value(factor))
        return constraint

    def _value(self, number: int) -> Any:
        context = self.space.get_ctx()
        if abs(number) < 1 << 31:
            return self.isl.Val.int_from_si(context, number)
        return self.isl.Val.read_from_str(context, str(number))


def _contradicts(assumed: Any, level: _Level) -> bool:
    return bool(level.known.intersect(assumed).is_empty())


def _holds(formula: Formula, point: tuple[int, ...]) -> bool:
    if len(formula) == 2:
        return (all if formula[0] else any)(_holds(part, point) for part in formula[1])
    total: int = formula[1] + sum([point[position] * factor for position, factor in formula[2]])
    return total == 0 if formula[0] else total >= 0
