"""The set of results that a program's scopes allow: it is run lazily, once for each way to choose."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nadya.fastmath.expression import Choices, Expression, identity_of
from nadya.fastmath.reachable import Reachable, reachable_values

R = TypeVar("R", bound=Hashable)


class Budget(NamedTuple):
    forms: int
    """Of one expression."""
    runs: int


# Most results are near the strict one, so a search starts small.
WIDENING = (Budget(0, 1), Budget(60, 32), Budget(400, 256), Budget(3_000, 2_000))


class Verdict(Enum):
    ALLOWED = "allowed"
    FORBIDDEN = "forbidden"
    UNDECIDED = "undecided"


def judge(run: Callable[[Choices], R], result: R, budgets: Sequence[Budget] = WIDENING) -> Verdict:
    """`run` runs the program on a LazyMachine."""
    for budget in budgets:
        search = Search(budget)
        if result in search.results(run):
            return Verdict.ALLOWED
        if search.is_complete:
            return Verdict.FORBIDDEN
    return Verdict.UNDECIDED


class Search:
    most_operations = 24

    def __init__(self, budget: Budget) -> None:
        self._budget, self.is_complete = budget, True
        """Otherwise the budget ran out, and there may be more results."""
        self._reachable: dict[Hashable, Reachable] = {}
        self._picks: list[int] = []
        """For the first choices of this run. The later ones are strict."""
        self._counts: list[int] = []

    def results(self, run: Callable[[Choices], R]) -> Iterator[R]:
        """In order of how many choices are not the strict one."""
        pending: list[list[int]] = [[]]
        for picks in pending:  # The list grows.
            self._picks, self._counts = picks, []
            yield run(self)
            for at in range(len(picks), len(self._counts)):
                if len(pending) + self._counts[at] - 1 > self._budget.runs:
                    self.is_complete = False
                    break
                pending += [[*picks, *[0] * (at - len(picks)), pick] for pick in range(1, self._counts[at])]

    def round(self, expression: Expression) -> Any:
        if not any(map(np.ndim, expression.inputs)):
            return self._round_scalar(expression)
        arrays = np.broadcast_arrays(*expression.inputs)
        elements = [self._round_scalar(expression._replace(inputs=each)) for each in zip(*(a.flat for a in arrays))]
        return np.array(elements, np.asarray(expression.evaluate(expression.term)).dtype).reshape(arrays[0].shape)

    def deal(self, count: int, will_commute: bool) -> Sequence[Sequence[int]]:
        left = list(range(count))
        return [left if will_commute else [left.pop(self._pick(len(left))) for _ in range(count)]]

    def note_a_cut(self) -> None:
        self.is_complete = False

    def _round_scalar(self, expression: Expression) -> Any:
        key = expression.term, expression.allowed, expression.number, *map(identity_of, expression.inputs)
        if key not in self._reachable:
            self._reachable[key] = reachable_values(expression, self._budget.forms)
        values, is_complete = self._reachable[key]
        self.is_complete &= is_complete
        return values[self._pick(len(values))]

    def _pick(self, count: int) -> int:
        self._counts.append(count)
        return self._picks[len(self._counts) - 1] if len(self._counts) <= len(self._picks) else 0
