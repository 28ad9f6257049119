"""Finds integers that satisfy facts, by turning them into affine formulas."""

from collections.abc import Sequence
from typing import NamedTuple

from nadya.regions.products import Model, has_long_product, is_exact, lemmas_against, nested, pinned
from nadya.regions.search import Formula, Outcome, find_point
from nadya.regions.symbolic import (
    AT_LEAST_ZERO,
    DIVISION,
    MAXIMUM,
    MINIMUM,
    MODELLED,
    REMAINDER,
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
    divide,
    equal,
    factors_of,
    less,
    map_values,
    variable,
)

MOST_ROUNDS = 20


class Solution(NamedTuple):
    values: Model
    is_exact: bool
    """False if it rests on a value that the solver cannot compute, so that perhaps no run can reach it."""

    @property
    def is_consistent(self) -> bool:
        """Has it each product right?"""
        return not lemmas_against(self.values)


def solve(facts: Sequence[Fact], smallest: Sequence[Symbol] = (), rounds: int = MOST_ROUNDS) -> Solution | Outcome:
    """A solution in which the `smallest` symbols, which must have lower bounds, are as small as they can be.

    isl takes a product for one more unknown. Each solution that gets one wrong is ruled out by a true lemma.
    """
    in_nested_form = [map_values(fact, nested) for fact in facts] if any(map(has_long_product, facts)) else None
    found = _refine(in_nested_form, smallest, rounds) if in_nested_form else None
    if found is Outcome.IMPOSSIBLE or (isinstance(found, Solution) and found.is_exact):
        return found
    return _refine(list(facts), smallest, rounds)


def _refine(facts: list[Fact], smallest: Sequence[Symbol], rounds: int) -> Solution | Outcome:
    for attempt in range(rounds):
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
    found = find_point(len(problem.atoms), len(smallest), (True, tuple(formulas)))
    if isinstance(found, Outcome):
        return found
    values = dict(zip(problem.atoms, found))
    return Solution(values, is_exact(values))


class _Problem:
    def __init__(self, first: Sequence[Symbol]) -> None:
        self.atoms: dict[Atom, int] = {symbol: position for position, symbol in enumerate(first)}
        self.undefined: list[Derived] = []

    def formula(self, fact: Fact) -> Formula:
        if isinstance(fact, Comparison):
            terms = tuple([(self._position(atom), factor) for atom, factor in fact.value.terms.items()])
            return fact.is_equality, fact.value.constant, terms
        return fact.is_all, tuple([self.formula(part) for part in fact.parts])

    def _position(self, atom: Atom) -> int:
        if atom not in self.atoms:
            self.atoms[atom] = len(self.atoms)
            if isinstance(atom, Derived) and (atom.function in MODELLED or atom.function in (DIVISION, REMAINDER)):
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
    if atom.function == REMAINDER:
        return equal(result, operand - divide(*atom.operands) * atom.operands[1])
    if atom.function == AT_LEAST_ZERO:
        return _by_sign(operand, equal(result, operand), equal(result, ZERO))
    divisor = atom.operands[1]
    left_over = operand - result * divisor

    def is_smaller_than(size: Value) -> Fact:
        positive = all_of(at_most(ZERO, left_over), less(left_over, size))
        return _by_sign(operand, positive, all_of(at_most(left_over, ZERO), less(-size, left_over)))

    if divisor.known:
        return is_smaller_than(divisor)
    # A zero divisor says nothing: a condition may mention a division that it did not get to.
    return any_of(is_smaller_than(divisor), is_smaller_than(-divisor), equal(divisor, ZERO))


def _by_sign(value: Value, if_not_negative: Fact, if_negative: Fact) -> Fact:
    return any_of(all_of(at_most(ZERO, value), if_not_negative), all_of(less(value, ZERO), if_negative))
