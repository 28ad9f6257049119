"""How long a binding lives, for editors."""

from functools import reduce
from itertools import accumulate
from operator import or_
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


class Lifetimes:
    """Each is found from the points between its definition and the last that can concern it."""

    def __init__(self, lives: Lives) -> None:
        self._lives, self._lent = lives, dict[ir.Local, int]()
        for position, loan in enumerate(lives.loans.all):
            self._lent[loan.place.local] = self._lent.get(loan.place.local, 0) | 1 << position
        touched = (reduce(or_, [a.cells for a in own], live) for own, live in zip(lives.flow.accesses, lives.before))
        self._cells_ahead = _from_each_point_on(list(touched))
        self._loans_ahead = _from_each_point_on([held.loans_of(-1) for held in lives.loans.before])

    def of(self, local: ir.Local) -> Lifetime:
        lives, loans, flow = self._lives, self._lives.loans, self._lives.flow
        own, result = flow.cells.of_local(local), flow.cells.of_local(flow.function.result)
        lifetime, lent = Lifetime(None), self._lent.get(local, 0)
        for number in range(flow.definitions[local].number, len(flow.graph.points)):
            if not (own & self._cells_ahead[number] or lent & self._loans_ahead[number]):
                break
            point, cells = flow.graph.points[number], own | loans.before[number].holders_of(lent)
            if flow.cells.dropping:
                cells |= lives.keeping_alive(point, cells)
            is_assumption = isinstance(point.statement, ir.ExpectShape) and point.statement.assumed
            for access in flow.accesses[number]:
                if access.cells & cells and not is_assumption and not _names_extent(point, local):
                    is_moved = access.kind is Kind.MOVE and access.place.local is local
                    is_value = isinstance(point.statement, ir.Let) and point.statement.value is access.expr
                    is_returned = is_value and not access.place.steps and flow.defined[number] == result
                    user = access.place.local.name or lifetime.last_user
                    lifetime = Lifetime(access.span, user, is_moved, is_returned)
            if cells & lives.before[number]:
                loop = point.repeats.statement.span if point.repeats else lifetime.loop
                lifetime = lifetime._replace(loop=loop, is_returned=lifetime.is_returned or point is flow.graph.exit)
        return lifetime


def _from_each_point_on(masks: list[int]) -> list[int]:
    return list(accumulate(reversed(masks), or_))[::-1]


def _names_extent(point: Point, local: ir.Local) -> bool:
    """Is it the statement, made for a signature, that reads an extent of a parameter?"""
    return isinstance(point.statement, ir.Let) and point.statement.span == local.span
