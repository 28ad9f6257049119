"""Finds integers that satisfy facts, with isl. No other module knows isl, and it is imported on first use."""

import threading
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from nadya.regions.symbolic import (
    AT_LEAST_ZERO,
    MAXIMUM,
    MINIMUM,
    MODELLED,
    ZERO,
    Atom,
    Comparison,
    Derived,
    Fact,
    Symbol,
    Value,
    all_of,
    any_of,
    at_most,
    equal,
    less,
    variable,
)

_MAX_OPERATIONS = 200_000
_MAX_CASES = 256


class Outcome(Enum):
    IMPOSSIBLE = auto()
    UNKNOWN = auto()


class Solution(NamedTuple):
    values: dict[Atom, int]
    is_exact: bool
    """False if some value is not affine, so that the solution may be one that no run can reach."""

    def evaluate(self, value: Value) -> int:
        return value.constant + sum(self.values.get(atom, 0) * factor for atom, factor in value.terms.items())


def solve(facts: Sequence[Fact], smallest: Sequence[Symbol] = ()) -> Solution | Outcome:
    """A solution in which the `smallest` symbols, which must have lower bounds, are as small as they can be."""
    problem = _Problem(smallest)
    formulas = [problem.formula(fact) for fact in facts]
    while problem.undefined:
        formulas.append(problem.formula(_definition(problem.undefined.pop())))
    found = _solve(len(problem.atoms), len(smallest), (True, tuple(formulas)))
    if isinstance(found, Outcome):
        return found
    is_exact = all(isinstance(atom, Symbol) or atom.function in MODELLED for atom in problem.atoms)
    return Solution(dict(zip(problem.atoms, found)), is_exact)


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
            if isinstance(atom, Derived) and atom.function in MODELLED:
                self.undefined.append(atom)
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
    return any_of(all_of(at_most(ZERO, operand), positive), all_of(less(operand, ZERO), negative))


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
        return Outcome.IMPOSSIBLE if case is None else search.sample(case, dimensions, minimised)
    except (islpy.Error, _TooManyCases):
        return Outcome.UNKNOWN


class _TooManyCases(Exception):
    pass


class _Search:
    """Splits alternatives one at a time, since multiplying them all out is exponential even when one suffices."""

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
        for alternative in choices[0][1]:
            if (case := self.find_case(known, [alternative, *choices[1:]])) is not None:
                return case
        return None

    def sample(self, case: Any, dimensions: int, minimised: int) -> tuple[int, ...]:
        kind = self.isl.dim_type.set
        points = case.to_set()
        for position in range(minimised):
            points = points.fix_val(kind, position, points.dim_min_val(position))
        point = points.sample_point()
        return tuple(int(point.get_coordinate_val(kind, position).to_str()) for position in range(dimensions))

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
