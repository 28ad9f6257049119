"""A term whose inputs have values: what the executable semantics rewrites."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from nadya.fastmath.table import Need
from nadya.interpreter.values import scalar
from nadya.ir.fast_math import Rewrite
from nadya.ir.floats import smallest_normal
from nadya.ir.operations import Op
from nadya.ir.terms import Term, fold
from nadya.ir.types import Float


class Expression(NamedTuple):
    term: Term
    inputs: Sequence[Any]
    """NumPy scalars or arrays."""
    allowed: frozenset[Rewrite]
    number: Float
    apply: Callable[[Op, list[Any]], Any]

    def constant(self, value: float) -> Any:
        return value if value is False else scalar(value, self.number)

    def evaluate(self, term: Term) -> Any:
        return fold(term, self.inputs, self.constant, self.apply)

    def meets(self, need: Need, value: Any) -> bool:
        """In every element."""
        if need is Need.NORMAL_RECIPROCAL:
            value = self.apply(Op.DIV, [self.constant(1), value])
        size = np.abs(np.asarray(value, np.float64))
        lowest = smallest_normal(self.number) if need is Need.NORMAL_RECIPROCAL else 0
        return bool(np.all((size >= lowest) & ((size < np.inf) | (need is Need.NOT_NAN))))


class Choices(Protocol):
    """Decides wherever a scope allows more than one result."""

    most_operations: int
    """A larger tree is rounded in parts."""

    def round(self, expression: Expression) -> Any: ...

    def deal(self, count: int, will_commute: bool) -> Sequence[Sequence[int]]:
        """The positions of a reduction's operands, in groups that are each reduced in the order given.

        If `round` will be allowed to commute them, it reaches every order from any one.
        """

    def note_a_cut(self) -> None: ...


def identity_of(value: Any) -> Hashable:
    """Equal for two scalars with the same bits, and for any two NaNs."""
    return repr(float(value)) if not isinstance(value, bool | np.bool_) else bool(value)
