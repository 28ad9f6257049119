"""Finds integers that satisfy facts, with isl. No other module knows isl, and it is imported on first use."""

import threading
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from nadya.regions.products import Model, is_exact, lemmas_against, pinned
from nadya.regions.symbolic import (
    AT_LEAST_ZERO,
    DIVISION,
    MAXIMUM,
    MINIMUM,
    MODELLED,
    ZERO,
    Atom,
    Comparison,
    Derived,
    Fact,
    Symbol,
    all_of,
    any_of,
    at_most,
    equal,
    factors_of,
    less,
    variable,
)

_MAX_OPERATIONS = 200_000
_MAX_CASES = 256
_MAX_REFINEMENTS = 16


class Outcome(Enum):
    IMPOSSIBLE = auto()
    UNKNOWN = auto()


class Solution(NamedTuple):
    values: Model
    is_exact: bool
    """False if it rests on a value that the solver cannot compute, so that perhaps no run can reach it."""


def solve(facts: Sequence[Fact], smallest: Sequence[Symbol] = ()) -> Solution | Outcome:
    """A solution in which the `smallest` symbols, which must have lower bounds, are as small as they can be.

    isl takes a product for one more unknown. Each solution that gets one wrong is ruled out by a true lemma.
    """
    facts = list(facts)
    for attempt in range(_MAX_REFINEMENTS):
        found = _solve_affine(facts, smallest)
        if isinstance(found, Outcome) or not (lemmas := lemmas_against(found.values)):
            break
        if attempt % 4 == 3 and isinstance(exact := _solve_affine(facts + pinned(found.values), smallest), Solution):
            return exact
        facts += lemmas
    return found


def _solve_affine(facts: Sequence[Fact], smallest: Sequence[Symbol]) -> Solution | Outcome:
    problem = _Problem(smallest)
    formulas = [problem.formula(fact) for fact in facts]
    while problem.undefined:
        formulas.append(problem.formula(_definition(problem.undefined.pop())))
    found = _solve(len(problem.atoms), len(smallest), (True, tuple(formulas)))
    if isinstance(found, Outcome):
        return found
    values = dict(zip(problem.atoms, found))
    return Solution(values, is_exact(values))


# A problem in plain numbers, which is the key of the cache: (is equality, constant, terms) or (is all, parts).
_Formula: TypeAlias = tuple[Any, ...]


class _Problem:
    def __init__(self, first: Sequence[Symbol]) -> None:
        self.atoms: dict[Atom, int] = {symbol: position for position, symbol in enumerate(first)}
        self.undefined: list[Derived] = []

    def formula(self, fact: Fact) -> _Formula:
        if isinstance(fact, Comparison):
            terms = tuple([(self._position(atom), factor) for atom, factor in fact.value.terms.items()])
            return fact.is_equality, fact.value.constant, terms
        return fact.is_all, tuple([self.formula(part) for part in fact.parts])

    def _position(self, atom: Atom) -> int:
        if atom not in self.atoms:
            self.atoms[atom] = len(self.atoms)
            if isinstance(atom, Derived) and (atom.function in MODELLED or atom.function == DIVISION):
                self.undefined.append(atom)
            for operand in factors_of(atom):
                for inner in operand.terms:
                    self._position(inner)
        return self.atoms[atom]


def _definition(atom: Derived) -> Fact:
    result, operand = variable(atom), atom.operands[0]
    if atom.function in (MINIMUM, MAXIMUM):
        low, high = atom.operands if atom.function == MINIMUM else atom.operands[::-1]
        left, right = atom.operands
        return any_of(all_of(at_most(left, right), equal(result, low)), all_of(less(right, left), equal(result, high)))
    if atom.function == AT_LEAST_ZERO:
        positive, negative = equal(result, operand), equal(result, ZERO)
    else:
        divisor = atom.operands[1]
        remainder = operand - result * divisor
        positive = all_of(at_most(ZERO, remainder), less(remainder, divisor))
        negative = all_of(at_most(remainder, ZERO), less(-divisor, remainder))
    defined = any_of(all_of(at_most(ZERO, operand), positive), all_of(less(operand, ZERO), negative))
    return any_of(defined, at_most(atom.operands[1], ZERO)) if atom.function == DIVISION else defined


_per_thread = threading.local()


@lru_cache(maxsize=4096)
def _solve(dimensions: int, minimised: int, formula: _Formula) -> tuple[int, ...] | Outcome:
    import islpy

    if not hasattr(_per_thread, "context"):
        _per_thread.context = islpy.Context()
        _per_thread.context.set_max_operations(_MAX_OPERATIONS)
    _per_thread.context.reset_operations()
    search = _Search(islpy, islpy.Space.set_alloc(_per_thread.context, 0, dimensions))
    try:
        case = search.find_case(islpy.BasicSet.universe(search.space), [formula])
        return Outcome.IMPOSSIBLE if case is None else search.sample(case, minimised)
    except (islpy.Error, _TooManyCases):
        return Outcome.UNKNOWN


def _holds(formula: _Formula, point: tuple[int, ...]) -> bool:
    if len(formula) == 2:
        return (all if formula[0] else any)(_holds(part, point) for part in formula[1])
    total: int = formula[1] + sum([point[position] * factor for position, factor in formula[2]])
    return total == 0 if formula[0] else total >= 0


class _TooManyCases(Exception):
    pass


class _Search:
    """Splits only the alternatives that a sample point breaks, since multiplying them all out is exponential."""

    def __init__(self, isl: Any, space: Any) -> None:
        self.isl, self.space = isl, space
        self.local_space = isl.LocalSpace.from_space(space)
        self.cases = 0

    def find_case(self, known: Any, formulas: list[_Formula]) -> Any:
        self.cases += 1
        if self.cases > _MAX_CASES:
            raise _TooManyCases
        choices = []
        for formula in formulas:  # The list grows as conjunctions are opened.
            if len(formula) == 3:
                known = known.add_constraint(self._constraint(*formula))
            elif formula[0]:
                formulas += formula[1]
            else:
                choices.append(formula)
        if known.is_empty():
            return None
        if not choices:
            return known
        point = self._coordinates(known.to_set())
        broken = next((choice for choice in choices if not _holds(choice, point)), None)
        if broken is None:
            return self.find_case(known, [next(part for part in parts if _holds(part, point)) for _, parts in choices])
        others = [choice for choice in choices if choice is not broken]
        for alternative in broken[1]:
            if (case := self.find_case(known, [alternative, *others])) is not None:
                return case
        return None

    def sample(self, case: Any, minimised: int) -> tuple[int, ...]:
        kind = self.isl.dim_type.set
        points = case.to_set()
        for position in range(minimised):
            points = points.fix_val(kind, position, points.dim_min_val(position))
        return self._coordinates(points)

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
