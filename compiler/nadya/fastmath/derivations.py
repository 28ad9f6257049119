"""The record of how one expression was rewritten."""

from collections.abc import Sequence
from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.fastmath.cost import Pace
from nadya.fastmath.ranges import Range
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.fast_math import FastScope, Rewrite
from nadya.ir.operations import Op
from nadya.ir.terms import Position, Term
from nadya.ir.types import Float
from nadya.records import record


class Input(NamedTuple):
    name: str
    """If it is a variable."""
    span: Span
    is_compound: bool
    range: Range
    pace: Pace
    divides_often: bool
    why_rounded: str
    """If it is a product that a rewrite cannot see."""


class Step(NamedTuple):
    """One rule of the table, or any regrouping of one sum or product."""

    rewrite: Rewrite
    position: Position
    before: Term
    after: Term
    is_tested: bool = False
    """Its condition is not proved, but tested before the loop."""


class Withheld(NamedTuple):
    rewrite: Rewrite
    term: Term
    reason: str
    """With `{}` for the subject."""
    subject: Term | None = None


class Reduced(NamedTuple):
    """A reduction in a scope."""

    span: Span
    scope: FastScope
    name: str
    op: Op
    order: ir.Order | None
    obstacle: str
    """What keeps it from having lanes."""


@record
class Derivation:
    span: Span
    scope: FastScope
    number: Float
    inputs: Sequence[Input]
    before: Term
    after: Term
    steps: list[Step]
    withheld: list[Withheld]


@record
class Log:
    """What the rewriter did to one function."""

    formulas: dict[low.Formula, Derivation]
    reductions: list[Reduced]
    fallbacks: set[Derivation]
    """Those in the copy of a loop that runs when a test fails."""
