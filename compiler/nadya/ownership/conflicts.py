"""Finds the accesses that break a loan, and the loans that outlive what they borrow."""

from collections.abc import Iterator
from typing import NamedTuple

from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ownership.accesses import Access, Kind
from nadya.ownership.loans import Loan, Loans, held_by
from nadya.regions.overlap import Earlier, Overlap, find_overlap
from nadya.shapes.knowledge import Shapes

EVERYTHING = Overlap(())


class Conflict(NamedTuple):
    point: Point
    access: Access
    loan: Loan
    overlap: Overlap


class Escape(NamedTuple):
    point: Point
    """The first point past the end of what is borrowed at which the loan is still live."""
    loan: Loan


def find_conflicts(loans: Loans, shapes: Shapes) -> Iterator[Conflict]:
    """At most one for each statement."""
    for point, accesses in zip(loans.flow.graph.points, loans.flow.accesses):
        has_loans = loans.before[point.number] or loans.after[point.number]
        if accesses and (has_loans or sum(a.kind is Kind.TAKE or a.kind is Kind.SHARE for a in accesses[-3:]) > 1):
            loans.flow.poll()
            if conflict := next(_conflicts_at(point, accesses, loans, shapes), None):
                yield conflict


def _conflicts_at(point: Point, accesses: list[Access], loans: Loans, shapes: Shapes) -> Iterator[Conflict]:
    number, flow = point.number, loans.flow
    before = _by_local(loans, number, after=False)
    # A borrow that is passed on stays live for the whole statement. Any other use keeps it live up to that use.
    live = flow.liveness[0][number] & ~flow.defined[number] if before else 0
    for access in accesses:
        live |= access.cells if access.expr and access.expr.type.holds_borrow else 0
    live_at = []
    for access in reversed(accesses):
        live_at.append(live)
        live |= 0 if access.replaces_cells else access.cells
    started: list[Loan] = []
    for access in accesses:
        live, local = live_at.pop(), access.place.local
        if access.kind is Kind.WRITE:
            candidates = [loan for _, loan in _by_local(loans, number, after=True).get(local, ())]
        else:
            candidates = [loan for cell, loan in before.get(local, ()) if live >> cell & 1]
            candidates += [loan for loan in started if loan.place.local is local]
        for loan in sorted(set(candidates), key=in_text_order):
            if overlap := breaks(access, loan, shapes):
                yield Conflict(point, access, loan, overlap)
        if isinstance(access.expr, ir.Borrow):
            started.append(loans.of_borrow(access.expr, point))


def in_text_order(loan: Loan) -> tuple[int, int, int]:
    return loan.point.number, loan.span.start, loan.from_earlier.depth if loan.from_earlier else 0


def _by_local(loans: Loans, number: int, after: bool) -> dict[ir.Local, list[tuple[int, Loan]]]:
    found: dict[ir.Local, list[tuple[int, Loan]]] = {}
    for cell, loan in held_by((loans.after if after else loans.before)[number], -1):
        if loan.restricts:
            found.setdefault(loan.place.local, []).append((cell, loan))
    return found


def breaks(access: Access, loan: Loan, shapes: Shapes) -> Overlap | None:
    """What an access and a loan of the same local have in common, if they may not have it in common."""
    if not loan.restricts or (not loan.exclusive and access.kind in (Kind.READ, Kind.SHARE, Kind.SHAPE)):
        return None
    accessed, lent = access.place.base_steps, loan.place.base_steps
    if any(isinstance(a, ir.Field) and isinstance(b, ir.Field) and a.index != b.index for a, b in zip(accessed, lent)):
        return None
    if access.kind is Kind.SHAPE:  # Only replacing what holds the tensor could change its shape.
        return EVERYTHING if len(lent) < len(accessed) else None
    if access.kind is Kind.WRITE and ir.DEREF in lent[len(accessed) :]:
        return None  # Pointing a borrow elsewhere leaves its old target alone.
    if len(accessed) != len(lent) or access.kind is Kind.MOVE:
        return EVERYTHING
    loaned, touched = shapes.regions.get(loan.place), shapes.regions.get(access.place)
    if loaned is None:
        return find_overlap(touched, None) if touched else EVERYTHING
    loop = loan.from_earlier
    earlier = Earlier(loop.depth, *shapes.counters.get(loop.statement, (None, None))) if loop else None
    return find_overlap(loaned, touched, earlier)


def find_escapes(loans: Loans) -> Iterator[Escape]:
    """At most one for each `&`."""
    flow = loans.flow
    seen = set()
    for point, held in zip(flow.graph.points, loans.before):
        for _, loan in held_by(held, flow.liveness[1][point.number]) if held else ():
            local = loan.place.local
            if loan.place.steps.count(ir.DEREF) > (local.role is ir.Role.LENT) or local.role is ir.Role.CONSTANT:
                continue
            scope = flow.graph.entry if local.role is ir.Role.TEMPORARY else flow.definitions[local]
            if not (scope.number <= point.number <= scope.block_end or loans.is_callers(loan) or loan.span in seen):
                seen.add(loan.span)
                yield Escape(point, loan)
