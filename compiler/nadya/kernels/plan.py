"""What the passes over one kernel share."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.kernels import indices
from nadya.kernels.guards import Guard
from nadya.kernels.nodes import Array, Loop, varies
from nadya.regions.symbolic import Value
from nadya.targets import Target

Note: TypeAlias = Callable[[Span, str], object]
"""Takes a sentence about the loop or statement at a place."""


class Plan(NamedTuple):
    target: Target
    guard: Guard
    lasting: Container[Array]
    """The arrays that it makes for the code after it."""
    dying: list[Array]
    """Those from outside that it frees, and reaches by no other name."""
    heirs: dict[Array, ir.Place]
    """Those that take over the memory of one of those."""
    is_shared: bool
    """Other threads may write next to what it touches, so it must not store an element that the text would not."""
    note: Note
    products: list["Product"]
    """Those that have been packed."""
    overlapping: Container[Array] = ()
    """Nor may it in these, which share elements with others, though only ones that the text does not touch in both."""
    may_thread: bool = True
    is_short: bool = False
    """A lone loop deep in a nest. It would pay each time for asking whether it is long."""

    def trying(self) -> tuple["Plan", Callable[[], None]]:
        """A plan whose notes are held back, and how to pass them on."""
        held: list[tuple[Span, str]] = []

        def keep() -> None:
            for span, sentence in held:
                self.note(span, sentence)

        return self._replace(note=lambda *note: held.append(note)), keep

    def require_if_invariant(self, value: Value) -> bool:
        """Whether the guard can see to it that it is not negative."""
        if (value.known or 0) < 0 or varies(value):
            return False
        self.guard.require(value)
        return True


class Product(NamedTuple):
    """The counts of a contraction's rows and columns, and the arrays of the operands that have only the one."""

    rows: Value
    columns: Value
    lefts: list[Array]
    rights: list[Array]


def most_iterations(loop: Loop, around: Sequence[Loop]) -> Value | None:
    """In any iteration of the loops around it."""
    needed: list[Value] = []
    try:
        most = indices.extreme(loop.count, [(own.counter, own.start, own.stop) for own in around], True, needed.append)
    except indices.Unbounded:
        return None
    return None if needed else indices.larger(most, 0)


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
