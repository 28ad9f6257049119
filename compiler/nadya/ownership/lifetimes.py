"""How long a binding lives, for editors."""

from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ownership.accesses import Kind
from nadya.ownership.lives import Lives


class Lifetime(NamedTuple):
    end: Span | None
    """Its last use, or that of a borrow of it. None if there is none."""
    last_user: str = ""
    is_moved: bool = False
    is_returned: bool = False
    loop: Span | None = None
    """A loop around the last use, until whose end it lives since the next iteration needs it."""


def lifetime_of(local: ir.Local, lives: Lives) -> Lifetime:
    loans, flow = lives.loans, lives.flow
    own, result = flow.cells.of_local(local), flow.cells.of_local(flow.function.result)
    lifetime, lent = Lifetime(None), loans.mask_of(lambda loan: loan.place.local is local)
    for point in flow.graph.points:
        cells = own | loans.holders_of(loans.before[point.number], lent)
        if flow.cells.dropping:
            cells |= lives.keeping_alive(point, cells)
        is_assumption = isinstance(point.statement, ir.ExpectShape) and point.statement.assumed
        for access in flow.accesses[point.number]:
            if access.cells & cells and not is_assumption and not _names_extent(point, local):
                is_moved = access.kind is Kind.MOVE and access.place.local is local
                is_value = isinstance(point.statement, ir.Let) and point.statement.value is access.expr
                is_returned = is_value and not access.place.steps and flow.defined[point.number] == result
                lifetime = Lifetime(access.span, access.place.local.name or lifetime.last_user, is_moved, is_returned)
        if cells & lives.before[point.number]:
            loop = point.repeats.statement.span if point.repeats else lifetime.loop
            lifetime = lifetime._replace(loop=loop, is_returned=lifetime.is_returned or point is flow.graph.exit)
    return lifetime


def _names_extent(point: Point, local: ir.Local) -> bool:
    """Is it the statement, made for a signature, that reads an extent of a parameter?"""
    return isinstance(point.statement, ir.Let) and point.statement.span == local.span
