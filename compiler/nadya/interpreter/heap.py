"""Ownership as the program runs: what is alive, what has been moved, and what compile-time code may still spend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.interpreter.values import GONE, Array, OwnershipFault, Pointer, Storage, TensorValue
from nadya.ir.types import Tensor, Tuple, Type

_ELEMENTS_PER_STEP = 32
_STEPS_PER_POLL = 256


class OverBudget(Exception):
    def __init__(self, span: Span) -> None:
        self.span = span


class Budget:
    """A step is one statement or a few elements, so it bounds memory as well as time."""

    def __init__(self, steps: float, poll: Callable[[], None]) -> None:
        self._left, self._poll = steps, poll
        self._until_poll = 0

    def spend(self, steps: int, span: Span) -> None:
        self._left -= steps
        self._until_poll -= steps
        if self._left < 0:
            raise OverBudget(span)
        if self._until_poll < 0:
            self._until_poll = _STEPS_PER_POLL
            self._poll()

    def spend_on_elements(self, count: int, span: Span) -> None:
        self.spend(count // _ELEMENTS_PER_STEP, span)


class Heap:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.live_tensors = 0

    def adopt(self, array: Array) -> TensorValue:
        self.live_tensors += 1
        return TensorValue(array, Storage(True))

    def usable(self, value: Any, deeply: bool = True) -> Any:
        """The value, once it is certain that it has been neither moved nor freed."""
        kind = type(value)
        if kind is list:
            for item in value if deeply else ():
                self.usable(item)
        elif value is GONE or (
            (kind is TensorValue or kind is Pointer) and value.storage and not value.storage.is_alive
        ):
            raise OwnershipFault("a value is used after it was moved or freed")
        return value

    def copy(self, value: Any, type_: Type, span: Span) -> Any:
        if type(type_) is Tensor:
            self.budget.spend_on_elements(value.array.size, span)
            return self.adopt(np.array(value.array, order="C"))
        if type(type_) is Tuple:
            return [self.copy(item, item_type, span) for item, item_type in zip(value, type_.items)]
        return value

    def take(self, at: Pointer, type_: Type) -> Any:
        """Move a value out."""
        value = self.usable(at.container[at.key])
        if type(type_) is Tuple and type_.items:
            return [self.take(Pointer(value, position), item) for position, item in enumerate(type_.items)]
        at.container[at.key] = _emptied(value) if type(type_) is Tensor else GONE
        return value

    def release(self, value: TensorValue) -> None:
        self.live_tensors -= value.storage.is_alive
        value.storage.is_alive = False

    def drop(self, at: Pointer, type_: Type) -> None:
        """Free what a place owns, if it still does."""
        value = at.container[at.key]
        if type(type_) is Tuple:
            for position, item in enumerate(type_.items):
                self.drop(Pointer(value, position), item)
        elif type(type_) is Tensor:
            self.release(value)
            at.container[at.key] = _emptied(value)
        elif type_.owns_memory:
            at.container[at.key] = GONE


def _emptied(tensor: TensorValue) -> TensorValue:
    return TensorValue(np.broadcast_to(np.zeros((), tensor.array.dtype), tensor.array.shape), Storage(False))
