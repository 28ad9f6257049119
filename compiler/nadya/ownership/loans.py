"""Which loans each cell may hold at each point.

A borrow made through another borrow holds its own loan and all of the other's. Here `corner` holds a loan of
`window` and one of `image`, so `image` stays locked until `corner`'s last use:

    let window = &mut image[0:3:2]
    let corner = &mut window[0]
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.graph import LoopPoints, Point, solve
from nadya.ir.types import leaves, target_of
from nadya.ownership.accesses import bits
from nadya.ownership.flow import Flow
from nadya.records import record


@record
class Loan:
    place: ir.Place
    exclusive: bool
    span: Span
    point: Point
    restricts: bool
    """False for a loan through a shared borrow, whose target nothing could change anyway."""
    from_earlier: LoopPoints | None = None
    """The outermost loop in an earlier iteration of which it was taken."""


Held: TypeAlias = Mapping[int, frozenset[Loan]]
"""The loans of each live cell that has any."""

Summaries: TypeAlias = Mapping[Hashable, frozenset[int]]
"""For a callee, the parameters that its result may borrow from."""

_NONE: frozenset[Loan] = frozenset()


class Loans:
    def __init__(self, flow: Flow, summaries: Summaries) -> None:
        self.flow, self._summaries = flow, summaries
        self._by_borrow: dict[ir.Expr, Loan] = {}
        self._aged: dict[tuple[ir.Place, bool, Point, LoopPoints], Loan] = {}
        entry = flow.graph.entry
        self._callers = {
            local: Loan(ir.whole(local), False, local.span, entry, restricts=False)
            for local in flow.function.parameters
            if (target_of(local.type) if local.role is ir.Role.LENT else local.type).holds_borrow
        }
        nothing: Held = {}
        self.before = self.after = [nothing] * len(flow.graph.points)
        if flow.function.result.type.holds_borrow or any(map(_keeps_borrow, flow.graph.point_of)):
            self.before, self.after = solve(
                flow.graph, forward=True, empty=nothing, transfer=self._transfer, join=_join, poll=flow.poll
            )

    def of_borrow(self, borrow: ir.Borrow, point: Point) -> Loan:
        if borrow not in self._by_borrow:
            restricts = not borrow.place.is_behind_shared_borrow
            self._by_borrow[borrow] = Loan(borrow.place, borrow.exclusive, borrow.span, point, restricts)
        return self._by_borrow[borrow]

    def is_callers(self, loan: Loan) -> bool:
        """Does it stand for whatever a parameter borrowed from the caller?"""
        return loan.point is self.flow.graph.entry

    def result_borrows_from(self) -> frozenset[int]:
        returned = _NONE.union(*self.before[-1].values())
        parameters = enumerate(self.flow.function.parameters)
        return frozenset(position for position, local in parameters if self._callers.get(local) in returned)

    def borrowed_from(self, held: Held, live: int) -> int:
        """The cells that the live ones borrow from."""
        borrowed = 0
        for _, loan in held_by(held, live):
            if not self.is_callers(loan):
                borrowed |= self.flow.cells.of_place(loan.place)
        return borrowed

    def _transfer(self, point: Point, held: Held) -> Held:
        flow, statement = self.flow, point.statement
        if point.repeats:
            held = {cell: frozenset(self._age(loan, point) for loan in loans) for cell, loans in held.items()}
        elif point is flow.graph.entry:
            held = {
                cell: frozenset([loan])
                for local, loan in self._callers.items()
                for cell in bits(flow.cells.of_local(local) & flow.cells.borrowing)
            }
        elif statement and flow.defined[point.number] & flow.cells.borrowing:
            held = self._define(point, statement, held)
        live = flow.liveness[0][point.number] if point.successors else 0
        if any(not live >> cell & 1 for cell in held):
            held = {cell: loans for cell, loans in held.items() if live >> cell & 1}
        return held

    def _define(self, point: Point, statement: ir.Statement, held: Held) -> Held:
        if isinstance(statement, ir.Call):
            new = self._of_result(statement, point, held)
        else:
            assert isinstance(statement, ir.Let | ir.Assign)
            new = self._of_value(statement.value, point, held)
        defined = self.flow.defined[point.number]
        updated = {**held, **dict.fromkeys(bits(defined), _NONE), **dict(zip(bits(defined), new))}
        # A loan through a borrow that now points elsewhere no longer says anything about that borrow.
        cells_of = self.flow.cells.of_place
        stale = {
            loan
            for loans in updated.values()
            for loan in loans
            if loan.place.is_indirect and cells_of(loan.place) & defined
        }
        return {cell: loans - stale if stale else loans for cell, loans in updated.items() if loans}

    def _of_value(self, value: ir.Expr, point: Point, held: Held) -> list[frozenset[Loan]]:
        """The loans of each cell of a value."""
        if isinstance(value, ir.MakeTuple) and value.items:
            return [loans for item in value.items for loans in self._of_value(item, point, held)]
        parts = leaves(value.type)
        if not (value.type.holds_borrow and isinstance(value, ir.PlaceExpr)):
            return [_NONE] * len(parts)
        sources = [held.get(cell, _NONE) for cell in bits(self.flow.cells.of_place(value.place))]
        if isinstance(value, ir.Borrow):
            return [frozenset([self.of_borrow(value, point)]).union(*sources)]
        return (
            [sources[0] if part.type.holds_borrow else _NONE for part in parts] if value.place.is_indirect else sources
        )

    def _of_result(self, call: ir.Call, point: Point, held: Held) -> list[frozenset[Loan]]:
        loans = _NONE
        for position in self._summaries[call.callee]:
            argument = call.arguments[position]
            loans = loans.union(*self._of_value(argument, point, held))
            if position in call.lent and isinstance(argument, ir.Borrow):
                loans -= {self.of_borrow(argument, point)}
        return [loans if part.type.holds_borrow else _NONE for part in leaves(call.result.type)]

    def _age(self, loan: Loan, back_edge: Point) -> Loan:
        loop = back_edge.repeats
        assert loop
        if loan.point.number <= loop.head.number or loan.point.number > back_edge.number:
            return loan
        if loan.from_earlier and loan.from_earlier.depth <= loop.depth:
            return loan
        aged = Loan(loan.place, loan.exclusive, loan.span, loan.point, loan.restricts, loop)
        return self._aged.setdefault((loan.place, loan.exclusive, loan.point, loop), aged)


def held_by(held: Held, cells: int) -> Iterator[tuple[int, Loan]]:
    for cell, loans in held.items():
        if cells >> cell & 1:
            for loan in loans:
                yield cell, loan


def _keeps_borrow(statement: ir.Statement) -> bool:
    if type(statement) is ir.Let or type(statement) is ir.Assign:
        return statement.value.type.holds_borrow
    return type(statement) is ir.Call and statement.result.type.holds_borrow


def _join(first: Held, second: Held) -> Held:
    if first is second or not second:
        return first
    return {**first, **{cell: loans | first.get(cell, _NONE) for cell, loans in second.items()}}
