"""Random choices among the allowed rewrites, for `--fp-seed`. Like a compiler, it treats one expression one way."""

import random
from collections.abc import Hashable, Sequence
from typing import Any

from nadya.fastmath import table
from nadya.fastmath.expression import Expression
from nadya.fastmath.table import Need
from nadya.ir.terms import Position, Term, subterms, with_subterm

_Plan = tuple[Term, list[tuple[Need, Term]]]
"""A rewritten term, and the conditions that its steps had."""

_STEPS_PER_OPERATION = 16
_MOST_LONG_WALKS = 256
_MOST_GROWTH = 3
_LANES = (1, 1, 2, 3, 4, 8, 16, 64)


class SeededChoices:
    most_operations = 16

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._plans: dict[Hashable, _Plan] = {}

    def round(self, expression: Expression) -> Any:
        key = expression.term, expression.allowed, expression.number
        term, conditions = self._plans.get(key) or self._plans.setdefault(key, self._plan(expression))
        return expression.evaluate(term if _hold(expression, conditions) else expression.term)

    def deal(self, count: int, will_commute: bool) -> Sequence[Sequence[int]]:
        positions, lanes = self._random.sample(range(count), count), min(count, self._random.choice(_LANES))
        return [positions[first::lanes] for first in range(lanes)]

    def note_a_cut(self) -> None:
        pass

    def _plan(self, expression: Expression) -> _Plan:
        """A random walk. The rules that no other can follow wait for its end, or they would cut most walks short."""
        term, conditions = expression.term, list[tuple[Need, Term]]()
        parts, rules = _operations(term), table.rules_for(expression.allowed)
        size, last = len(parts), [rule for rule in rules if rule.rewrite in table.FINAL]
        # Data with many equal values gives many terms, and each needs a plan.
        longest = _STEPS_PER_OPERATION * size if len(self._plans) < _MOST_LONG_WALKS else size
        for usable, steps in ([rule for rule in rules if rule not in last], longest), (last, 2 * size):
            for _ in range(self._random.randint(0, steps)):
                position, part = self._random.choice(parts or [((), term)])
                options = [found for rule in usable if rule.before.op == part.op if (found := rule.match(part))]
                if options and _hold(expression, (chosen := self._random.choice(options)).conditions):
                    grown = _operations(rewritten := with_subterm(term, position, chosen.result))
                    if len(grown) <= _MOST_GROWTH * size:
                        term, parts, conditions = rewritten, grown, conditions + chosen.conditions
        return term, conditions


def _operations(term: Term) -> list[tuple[Position, Term]]:
    return [(position, part) for position, part in subterms(term) if part.operands]


def _hold(expression: Expression, conditions: list[tuple[Need, Term]]) -> bool:
    return all(expression.meets(need, expression.evaluate(subject)) for need, subject in conditions)
