"""What is known of a value without running the program."""

from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import Diagnostic
from nadya.ir import nodes as ir
from nadya.records import record
from nadya.regions.region import Region
from nadya.regions.symbolic import TRUE, Fact, Facts, Symbol, Value
from nadya.regions.views import Shape, View


class Condition(NamedTuple):
    """What follows from a bool being true, and from its being false."""

    holds: Fact
    fails: Fact
    size: int = 1


ANY_CONDITION = Condition(TRUE, TRUE)


class Origin(NamedTuple):
    name: str
    view: View
    is_static: bool
    """False if the origin is itself only known through a run-time descriptor."""


class KnownTensor(NamedTuple):
    shape: Shape
    origin: Origin | None = None
    """For a subview, where its elements lie, if that is the same on every path."""


Known: TypeAlias = "Value | Condition | KnownTensor | list[Known] | None"
"""A list stands for a tuple or struct. A borrow is known as its target."""


@record
class Shapes:
    diagnostics: list[Diagnostic]
    bindings: dict[ir.Local, Known]
    """Each named local's first value."""
    binding_facts: dict[ir.Local, Facts]
    """What holds where it gets that."""
    uses: dict[ir.Place, Known]
    """Where a mutable local that may change shape or origin is used or assigned, its value there."""
    regions: dict[ir.Place, Region]
    """For each place with a view step."""
    counters: dict[ir.Statement, tuple[Symbol, Value]]
    """Each `for` loop's variable and step."""
    facts: dict[ir.Statement, Facts]
    """What holds at each statement of a parallel loop."""

    def at_base(self, place: ir.Place) -> Known:
        """What is known of a place without its view steps."""
        known = self.uses.get(place) or self.bindings.get(place.local)
        for position in (position for position in place.path if position != ir.TARGET):
            known = known[position] if isinstance(known, list) and position >= 0 else None
        return known
