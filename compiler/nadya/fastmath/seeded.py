"""Random choices among the allowed rewrites, for `--fp-seed`. Like a compiler, it treats one expression one way."""

import random
from collections.abc import Hashable, Sequence
from typing import Any

from nadya.fastmath import table
from nadya.fastmath.expression import Expression
from nadya.fastmath.table import Need, Rule
from nadya.ir.terms import Position, Term, subterms, with_subterm

_Plan = tuple[Term, list[tuple[Need, Term]]]
"""A rewritten term, and the conditions that its steps had."""

_STEPS_PER_NODE = 6
_MOST_GROWTH = 3
_LANES = (1, 1, 2, 3, 4, 8, 16, 64)


class SeededChoices:
    most_operations = 24

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._plans: dict[Hashable, _Plan] = {}

    def round(self, expression: Expression) -> Any:
        key = expression.term, expression.allowed, expression.number
        term, conditions = self._plans.get(key) or self._plans.setdefault(key, self._plan(expression))
        return expression.evaluate(term if _hold(expression, conditions) else expression.term)

    def deal(self, count: int) -> Sequence[Sequence[int]]:
        positions, lanes = self._random.sample(range(count), count), min(count, self._random.choice(_LANES))
        return [positions[first::lanes] for first in range(lanes)]

    def note_a_cut(self) -> None:
        pass

    def _plan(self, expression: Expression) -> _Plan:
        """A random walk. The rules that no other can follow wait for its end, or they would cut most walks short."""
        term, conditions = expression.term, list[tuple[Need, Term]]()
        size, rules = len(list(subterms(term))), table.rules_for(expression.allowed)
        last = [rule for rule in rules if rule.rewrite in table.FINAL]
        for usable, steps in ([rule for rule in rules if rule not in last], _STEPS_PER_NODE * size), (last, size // 2):
            for _ in range(self._random.randint(0, steps)):
                options = _options(term, usable)
                if not options:
                    break
                position, found = self._random.choice(options)
                rewritten = with_subterm(term, position, found.result)
                if len(list(subterms(rewritten))) <= _MOST_GROWTH * size and _hold(expression, found.conditions):
                    term, conditions = rewritten, conditions + found.conditions
        return term, conditions


def _options(term: Term, rules: list[Rule]) -> list[tuple[Position, table.Match]]:
    parts = [(position, part) for position, part in subterms(term) if part.operands]
    return [
        (at, found) for at, part in parts for rule in rules if rule.before.op == part.op if (found := rule.match(part))
    ]


def _hold(expression: Expression, conditions: list[tuple[Need, Term]]) -> bool:
    return all(expression.meets(need, expression.evaluate(subject)) for need, subject in conditions)
