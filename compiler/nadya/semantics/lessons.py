"""What checking a body finds out too late. Each new lesson means checking the body again.

A type that holds an unknown one is no lesson. It agrees with everything, and so would hide its error the next time.
"""

from typing import TypeVar

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.types import Type
from nadya.syntax import tree

T = TypeVar("T")
_MOST_WIDENINGS = 8


class Lessons:
    def __init__(self) -> None:
        self.are_new = False
        self.exclusive_aliases: set[tree.Node] = set()
        """The `&x` of each `let mut r = &x` that is stored through."""
        self.copied: set[tuple[Span, str]] = set()
        """The immutable bindings that closures must really copy. Others they only look at."""
        self.folded: set[tree.Node] = set()
        """What uses `Code` or a `Type` amid run-time code, and so is computed at compile time."""
        self.widened: dict[tuple[Span, str], list[Type]] = {}
        """The types so far of each `let mut` that starts as `[]`, `None` or one closure."""
        self.result: Type | None = None
        """What a closure is taken to return, where it calls itself or uses `return`. At first, nothing ever."""
        self.other_results: list[Type] | None = None
        """Those that are left to try, once that has led to mixed number types."""

    @property
    def about_captures(self) -> int:
        return len(self.copied) + len(self.folded)

    def forget_types(self) -> None:
        """They may mention closures that capture in a way that has just been given up."""
        self.widened, self.result, self.other_results = {}, None, None

    def add(self, known: set[T], lesson: T) -> None:
        self.are_new |= lesson not in known
        known.add(lesson)

    def widen(self, local: ir.Local, type_: Type) -> None:
        types = self.widened.setdefault(identity_of(local), [])
        if not type_.holds_unknown and type_ not in types and len(types) < _MOST_WIDENINGS:
            types.append(type_)
            self.are_new = True

    def expect_result(self, type_: Type) -> None:
        self.are_new |= type_ is not self.result
        self.result = type_


def identity_of(local: ir.Local) -> tuple[Span, str]:
    """It is the same in each check of a body."""
    return local.span, local.name
