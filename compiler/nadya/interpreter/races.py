"""Data races as the program runs. Iterations run in order, and each leaves its number on what it touches."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from nadya.interpreter.borrows import Tag
from nadya.interpreter.values import Array, OwnershipFault, Pointer, Storage, is_tensor, view_of

_NOBODY, _SEVERAL = 0, -1


class RaceLog:
    """Of one run of one parallel loop."""

    def __init__(self) -> None:
        self.iteration = _NOBODY
        self.started = Tag().born
        """Variables from after this are an iteration's own."""
        self._marks: dict[Any, tuple[Array, Any]] = {}

    def record(self, at: Pointer, writes: bool) -> None:
        value = at.container[at.key]
        if at.storage:
            self._mark(self._shadow(at.storage, view_of(at)), writes)
        elif is_tensor(value):
            self._mark(self._shadow(value.storage, value.array), writes)
        else:
            # The container is kept, so that its `id` is not used again.
            key = id(at.container), at.key
            self._mark(self._marks.setdefault(key, (np.zeros((2, 1), np.int64), at.container))[0], writes)
            for position in range(len(value)) if isinstance(value, list) else ():
                self.record(Pointer(value, position), writes)

    def _mark(self, marks: Array, writes: bool) -> None:
        writers, readers = marks
        others = marks if writes else writers
        if ((others != _NOBODY) & (others != self.iteration)).any():
            raise OwnershipFault("two iterations of a parallel loop race")
        if writes:
            writers[...] = self.iteration
        else:
            readers[...] = np.where((readers == _NOBODY) | (readers == self.iteration), self.iteration, _SEVERAL)

    def _shadow(self, storage: Storage, view: Any) -> Array:
        """The writer and the reader of each element of a view."""
        whole = storage.array
        if whole is None or not view.size:
            return np.zeros((2, 0), np.int64)
        if storage not in self._marks:
            self._marks[storage] = np.zeros((2, whole.size), np.int64), None
        marks = self._marks[storage][0]
        first = (view.ctypes.data - whole.ctypes.data) // whole.itemsize
        strides = [stride // whole.itemsize * marks.itemsize for stride in view.strides]
        return as_strided(marks[:, first:], (2, *view.shape), (marks.strides[0], *strides))
