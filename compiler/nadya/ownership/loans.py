"""Which loans each borrow may hold at each point.

A borrow made through another borrow holds its own loan and all of the other's. Here `corner` holds a loan of
`window` and one of `image`, so `image` stays locked until `corner`'s last use:

    let window = &mut image[0:3:2]
    let corner = &mut window[0]

A local has a slot for each borrow in its type, and for each borrow behind those. A borrow's loans also say what it
may point at, so a borrow that is stored through it is added to the slots of each such place.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.borrow_sites import Site, sites_along, sites_of, sites_under
from nadya.ir.graph import LoopPoints, Point, solve
from nadya.ir.types import Type
from nadya.ownership.accesses import bits, cells_on
from nadya.ownership.flow import Flow
from nadya.ownership.held import Held
from nadya.records import record

_LOANS_AT_ONCE = 64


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

    @property
    def pins(self) -> bool:
        """Must its local outlive it? Not if it goes through a borrow, unless a `drop` could use that borrow."""
        return self.restricts and not self.survives_replacing(0)

    def survives_replacing(self, length: int) -> bool:
        """Does pointing a borrow elsewhere, in this many steps of its place, leave what it covers alone?"""
        steps = self.place.steps
        if ir.DEREF not in steps[length:]:
            return False
        return not self.place.passes_drop(length, steps.index(ir.DEREF, length))


class Source(NamedTuple):
    """One of the borrows in a parameter."""

    parameter: int
    site: int


class Summary(NamedTuple):
    """All that a caller knows of what a function does with borrows."""

    result: tuple[frozenset[Source], ...] = ()
    """For each borrow in the result, what it may have been made from."""
    keeps: tuple[tuple[Source, frozenset[Source]], ...] = ()
    """The borrows behind a parameter that may be pointed elsewhere, and what the new ones may be made from."""


Summaries: TypeAlias = Mapping[Hashable, Summary]
"""A callee that can neither return nor keep a borrow has none."""


class Loans:
    def __init__(self, flow: Flow, summaries: Summaries, follows_parameters: bool = False) -> None:
        """Unless it `follows_parameters`, a function that keeps no borrow gets no loans at all."""
        self.flow, self._summaries = flow, summaries
        self.all: list[Loan] = []
        self.restricting: dict[ir.Local, int] = {}
        """The loans of each local that restrict it."""
        self._by_borrow: dict[ir.Expr, int] = {}
        self._aged: dict[tuple[ir.Place, bool, Point, LoopPoints], int] = {}
        self._first_slots: dict[ir.Local, int] = {}
        self._slot_cells: list[int] = []
        self._pinned_cells: list[int] = []
        self.sources: dict[int, Source] = {}
        self._pinned_by_run: dict[tuple[int, int], int] = {}
        self._older_than: dict[Point, int] = {}
        """For the head of each loop, how many loans there were when it was first reached. All are from before it."""
        nothing = Held(self._slot_cells, {})
        self.before = self.after = [nothing] * len(flow.graph.points)
        if follows_parameters or flow.pointees or any(map(self._keeps_borrow, flow.graph.point_of)):
            self._on_entry = self._callers_loans()
            self.before, self.after = solve(
                flow.graph, forward=True, empty=nothing, transfer=self._transfer, join=Held.joined, poll=flow.poll
            )

    def of_borrow(self, borrow: ir.Borrow, point: Point) -> int:
        if borrow not in self._by_borrow:
            restricts = not borrow.place.is_behind_shared_borrow
            self._by_borrow[borrow] = self._add(Loan(borrow.place, borrow.exclusive, borrow.span, point, restricts))
        return self._by_borrow[borrow]

    def listed(self, loans: int) -> list[Loan]:
        return [self.all[position] for position in bits(loans)]

    def mask_of(self, chosen: Callable[[Loan], object]) -> int:
        return sum(1 << position for position, loan in enumerate(self.all) if chosen(loan))

    def borrowed_from(self, held: Held, cells: int) -> int:
        """The cells that must outlive these."""
        loans, found = held.loans_of(cells), 0
        while loans:
            start = (loans.bit_length() - 1) & -_LOANS_AT_ONCE
            if (run := (start, loans >> start)) not in self._pinned_by_run:
                self._pinned_by_run[run] = reduce(or_, [self._pinned_cells[start + at] for at in bits(run[1])])
            found |= self._pinned_by_run[run]
            loans &= (1 << start) - 1
        return found

    def summary(self) -> Summary:
        function, at_exit = self.flow.function, self.before[-1]

        def sources(local: ir.Local) -> list[frozenset[Source]]:
            held = self._of_place(ir.whole(local), at_exit)
            return [frozenset(self.sources[loan] for loan in bits(loans) if loan in self.sources) for loans in held]

        keeps = [
            (Source(position, site), kept)
            for position, local in enumerate(function.parameters)
            if local in self.flow.pointees
            for site, kept in enumerate(sources(self.flow.pointees[local]))
            if kept - {Source(position, site)}
        ]
        return Summary(tuple(sources(function.result)), tuple(keeps))

    def _keeps_borrow(self, statement: ir.Statement) -> bool:
        return walk.destroyed_type(statement).holds_borrow or (
            type(statement) is ir.Call and statement.callee in self._summaries
        )

    def _add(self, loan: Loan) -> int:
        bit = 1 << len(self.all)
        self.all.append(loan)
        self._pinned_cells.append(self.flow.cells.of_place(loan.place) if loan.pins else 0)
        if loan.restricts:
            self.restricting[loan.place.local] = self.restricting.get(loan.place.local, 0) | bit
        return bit

    def _first_slot(self, local: ir.Local) -> int:
        if local not in self._first_slots:
            self._first_slots[local] = len(self._slot_cells)
            cells = self.flow.cells.of_local(local)
            self._slot_cells += [cells_on(local.type, site.path) * (cells & -cells) for site in sites_of(local.type)]
        return self._first_slots[local]

    def _callers_loans(self) -> Held:
        """Each borrow in a parameter starts with a loan that stands for whatever it borrows from the caller."""
        held = Held(self._slot_cells, {})
        for position, local in enumerate(self.flow.function.parameters):
            pointee = self.flow.pointees.get(local) or ir.Local(local.name, local.type, ir.Role.CALLER, local.span)
            for at, site in enumerate(sites_of(local.type)):
                self.sources[len(self.all)] = Source(position, at)
                target = build.follow(ir.whole(pointee), (*site.path, ir.TARGET))
                loan = Loan(target, site.type.exclusive, local.span, self.flow.graph.entry, restricts=False)
                held[self._first_slot(local) + at] = self._add(loan)
        return held

    def _transfer(self, point: Point, held: Held) -> Held:
        flow, statement = self.flow, point.statement
        if point.repeats:
            newer = -1 << self._older_than[point.repeats.head]
            held = held.replacing(newer, lambda loans: reduce(or_, [self._age(at, point) for at in bits(loans)], 0))
        elif point is flow.graph.entry:
            held = self._on_entry
        elif not statement:
            self._older_than.setdefault(point, len(self.all))
        elif self._keeps_borrow(statement):
            held = self._define(point, statement, held)
        # When a `drop` uses its borrows is decided from these facts, so they are kept until it is moved.
        kept = flow.cells.dropping and flow.cells.dropping & ~flow.moved_at(point)
        kept |= flow.liveness[0][point.number] | flow.defined[point.number] & flow.cells.dropping
        return held and held.within(kept)

    def _define(self, point: Point, statement: ir.Statement, before: Held) -> Held:
        held = before.copy()
        if isinstance(statement, ir.Call):
            place, new = ir.whole(statement.result), self._call(statement, point, held)
        else:
            assert isinstance(statement, ir.Let | ir.Assign)
            place = statement.place if isinstance(statement, ir.Assign) else ir.whole(statement.local)
            new = self.of_value(statement.value, point, held)
        local, path = place.local, place.path
        first, whole = self._first_slot(local), self._of_place(ir.whole(local), before)
        for site, loans in zip(sites_under(local.type, path), new + [0] * len(sites_of(place.type))):
            held[first + site] = loans | (held[first + site] if ir.ANY_SLOT in path else 0)
            self._store_through(local.type, whole, site, loans, held, len(path))
        # A loan through a borrow that now points elsewhere no longer says anything about that borrow.
        stale = 0
        for position in bits(self.restricting.get(local, 0)) if ir.ANY_SLOT not in path else ():
            loan = self.all[position]
            stale |= (loan.place.path[: len(path)] == path and loan.survives_replacing(len(path))) << position
        return held.replacing(stale, lambda _: 0) if stale else held

    def _store_through(self, type_: Type, slots: Sequence[int], site: int, loans: int, held: Held, length: int) -> None:
        """Tell all that the first steps to a site may lead through that the site may now hold some loans."""
        written = sites_of(type_)[site]
        for outer in sites_along(type_, written.path[:length]):
            depth = len(sites_of(type_)[outer].path) + 1
            for loan in self.listed(slots[outer]):
                owner = loan.place.local
                for at in sites_under(owner.type, loan.place.path) if loan.exclusive else ():
                    if _ends_alike(sites_of(owner.type)[at], written, depth):
                        held[self._first_slot(owner) + at] |= loans

    def _of_place(self, place: ir.Place, held: Held) -> list[int]:
        if not place.type.holds_borrow:
            return []
        first = self._first_slot(place.local)
        return [held[first + site] for site in sites_under(place.local.type, place.path)]

    def of_value(self, value: ir.Expr, point: Point, held: Held) -> list[int]:
        """The loans of each borrow in a value."""
        if isinstance(value, ir.MakeTuple):
            return [loans for item in value.items for loans in self.of_value(item, point, held)]
        if isinstance(value, ir.MakeCase) and value.payload:
            found = [0] * len(sites_of(value.type))
            for site, loans in zip(sites_under(value.type, (value.case,)), self.of_value(value.payload, point, held)):
                found[site] |= loans
            return found
        if not (value.type.holds_borrow and isinstance(value, ir.PlaceExpr)):
            return [0] * len(sites_of(value.type))
        found = self._of_place(
            build.payload(value.place, value.case) if isinstance(value, ir.Unwrap) else value.place, held
        )
        if isinstance(value, ir.Duplicate):
            for borrow in value.borrows:
                assert isinstance(borrow, ir.Borrow)
                site = sites_under(value.type, borrow.place.path[len(value.place.path) : -1])[0]
                found[site] = self.of_value(borrow, point, held)[0]
        if not isinstance(value, ir.Borrow):
            return found
        local, loans = value.place.local, self.of_borrow(value, point)
        for site in reversed(sites_along(local.type, value.place.path)):
            loans |= held[self._first_slot(local) + site]
            if not sites_of(local.type)[site].type.exclusive:  # It could have been copied out first.
                break
        return [loans, *found]

    def _call(self, call: ir.Call, point: Point, held: Held) -> list[int]:
        summary = self._summaries.get(call.callee, Summary())
        arguments = [self.of_value(argument, point, held) for argument in call.arguments]

        def loans_of(sources: frozenset[Source]) -> int:
            # A borrow of what is only lent is the callee's mistake, and reported there.
            return reduce(or_, [arguments[at][site] for at, site in sources if site or at not in call.lent], 0)

        for (at, site), sources in summary.keeps:
            type_ = call.arguments[at].type
            self._store_through(type_, arguments[at], site, loans_of(sources), held, len(sites_of(type_)[site].path))
        return [loans_of(sources) for sources in summary.result]

    def _age(self, position: int, back_edge: Point) -> int:
        loan, loop = self.all[position], back_edge.repeats
        assert loop
        if loan.point.number <= loop.head.number or loan.point.number > back_edge.number:
            return 1 << position
        if loan.from_earlier and loan.from_earlier.depth <= loop.depth:
            return 1 << position
        key = loan.place, loan.exclusive, loan.point, loop
        if key not in self._aged:
            self._aged[key] = self._add(Loan(loan.place, loan.exclusive, loan.span, loan.point, loan.restricts, loop))
        return self._aged[key]


def _ends_alike(candidate: Site, written: Site, depth: int) -> bool:
    """A call may have returned a borrow of any part of what it was lent, so the match is by type."""
    start = len(candidate.path) - (len(written.path) - depth)
    return (candidate.path[start:], candidate.holders[start:]) == (written.path[depth:], written.holders[depth:])
