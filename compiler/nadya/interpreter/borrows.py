"""Loans as the program runs. This shares nothing with the checker, so a hole in the checker shows up here.

Each borrow is a node under the borrow or variable that it was made from. An access through a node revokes those of
its children that it conflicts with, and using a revoked borrow is a fault. No other node needs looking at: any that
overlaps this one was revoked when this one was made, or has revoked it since.
"""

from itertools import count
from typing import Any
from weakref import WeakSet

import numpy as np

from nadya.interpreter.values import Array, OwnershipFault
from nadya.ir.nodes import are_other_fields

_births = count()


class Tag:
    __slots__ = ("__weakref__", "born", "exclusive", "exclusives", "is_valid", "parent", "path", "shareds", "view")

    def __init__(
        self, parent: "Tag | None" = None, exclusive: bool = True, path: tuple[int, ...] = (), view: Array | None = None
    ) -> None:
        """It covers what `path` leads to from its parent's target; if that is a tensor, the elements of `view`."""
        self.parent, self.exclusive, self.path, self.view = parent, exclusive, path, view
        self.is_valid = True
        self.born: int = parent.born if parent else next(_births)
        """Orders variables by when they were first borrowed."""
        self.exclusives: Any = ()
        self.shareds: Any = ()

    def require_valid(self) -> None:
        if not self.is_valid:
            raise OwnershipFault("a borrow is used after its loan was broken, or its target ended")

    def access(self, path: tuple[int, ...], view: Array | None, writes: bool) -> None:
        self.require_valid()
        if writes and not self.exclusive:
            raise OwnershipFault("a shared borrow is written through")
        for child in (*self.exclusives, *self.shareds) if writes else tuple(self.exclusives):
            if child._overlaps(path, view):
                (self.exclusives if child.exclusive else self.shareds).discard(child)
                child.revoke()

    def lend(self, path: tuple[int, ...], view: Array | None, exclusive: bool) -> "Tag":
        self.access(path, view, writes=exclusive)
        if not self.exclusive:
            return self
        if not isinstance(self.exclusives, WeakSet):  # Weak, so that a borrow that is gone costs nothing.
            self.exclusives, self.shareds = WeakSet(), WeakSet()
        child = Tag(self, exclusive, path, view)
        (self.exclusives if exclusive else self.shareds).add(child)
        return child

    def revoke(self) -> None:
        pending = [self]
        while pending:
            tag = pending.pop()
            pending += (*tag.exclusives, *tag.shareds)
            tag.is_valid, tag.exclusives, tag.shareds = False, (), ()

    def _overlaps(self, path: tuple[int, ...], view: Array | None) -> bool:
        if are_other_fields(self.path, path):
            return False
        if self.view is None or view is None:
            return all(part is None or part.size for part in (self.view, view))
        return bool(np.shares_memory(self.view, view))
