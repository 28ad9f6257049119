"""Finds the accesses that break a loan, and the loans that outlive what they borrow."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ownership.accesses import Access, Kind
from nadya.ownership.lives import Lives
from nadya.ownership.loans import Loan
from nadya.regions.overlap import Overlap, find_overlap
from nadya.regions.region import Earlier
from nadya.shapes.knowledge import Shapes

EVERYTHING = Overlap(())
_LOOKS = (Kind.READ, Kind.SHARE, Kind.SHAPE)


class Conflict(NamedTuple):
    point: Point
    access: Access
    loan: Loan
    overlap: Overlap


class Escape(NamedTuple):
    point: Point
    """The first point past the end of what is borrowed at which the loan is still live."""
    loan: Loan


def find_conflicts(lives: Lives, shapes: Shapes) -> Iterator[Conflict]:
    """At most one for each statement."""
    loans = lives.loans
    for point, accesses in zip(lives.flow.graph.points, lives.flow.accesses):
        has_loans = loans.before[point.number] or loans.after[point.number]
        if accesses and (has_loans or sum(a.kind is Kind.TAKE or a.kind is Kind.SHARE for a in accesses[-3:]) > 1):
            lives.flow.poll()
            if conflict := next(_conflicts_at(point, accesses, lives, shapes), None):
                yield conflict


def _conflicts_at(point: Point, accesses: list[Access], lives: Lives, shapes: Shapes) -> Iterator[Conflict]:
    number, loans = point.number, lives.loans
    # A borrow that is passed on stays live for the whole statement. Any other use keeps it live up to that use.
    live = lives.after[number] & ~lives.flow.defined[number] | lives.alive_before[number]
    for access in accesses:
        live |= access.cells if access.expr and access.expr.type.holds_borrow else 0
    live_at = []
    for access in reversed(accesses):
        live_at.append(live)
        live |= 0 if access.replaces_cells else access.cells
    started = 0
    for access in accesses:
        live, candidates = live_at.pop(), loans.restricting.get(access.place.local, 0)
        if candidates and access.expr is None and access.kind is not Kind.SHAPE:
            # The `drop`s of the old value run during the store, in the order of its fields.
            dying = access.cells & (lives.alive_before[number] if access.replaces_cells else -1)
            dropped = loans.before[number].loans_of(dying) if access.place.type.holds_drop else 0
            candidates &= loans.after[number].loans_of(lives.after[number]) | dropped
        elif candidates:
            candidates &= loans.before[number].loans_of(live) | started
        if broken := candidates and broken_by(access, loans.listed(candidates), shapes):
            yield Conflict(point, access, *min(broken, key=lambda pair: in_text_order(pair[0])))
        if isinstance(access.expr, ir.Borrow):
            started |= loans.of_borrow(access.expr, point)


def in_text_order(loan: Loan) -> tuple[int, int, int]:
    return loan.point.number, loan.span.start, loan.from_earlier.depth if loan.from_earlier else 0


def broken_by(access: Access, loans: Iterable[Loan], shapes: Shapes) -> list[tuple[Loan, Overlap]]:
    """Of some loans of the access's local, those that have something in common with it that they may not."""
    kind, accessed, regions = access.kind, access.place.path, shapes.regions
    only_looks, touched, broken = kind in _LOOKS, regions.get(access.place), []
    compares_regions = kind is not Kind.SHAPE and kind is not Kind.MOVE
    for loan in loans:
        if not loan.restricts or (only_looks and not loan.exclusive):
            continue
        lent, overlap = loan.place.path, None
        if lent == accessed and compares_regions:
            if loaned := regions.get(loan.place):
                overlap = find_overlap(loaned, touched, when_taken(loan, shapes) if loan.from_earlier else None)
            else:
                overlap = find_overlap(touched, None) if touched else EVERYTHING
        elif kind is Kind.SHAPE:  # Only replacing what holds the tensor could change its shape.
            overlap = EVERYTHING if len(lent) < len(accessed) and not ir.are_other_fields(accessed, lent) else None
        elif not (
            ir.are_other_fields(accessed, lent) or (kind is Kind.WRITE and loan.survives_replacing(len(accessed)))
        ):
            overlap = EVERYTHING
        if overlap:
            broken.append((loan, overlap))
    return broken


def when_taken(loan: Loan, shapes: Shapes) -> Earlier | None:
    loop = loan.from_earlier
    return Earlier(loop.depth, *shapes.counters.get(loop.statement, ())) if loop else None


def find_escapes(lives: Lives) -> Iterator[Escape]:
    """At most one for each `&`."""
    loans, seen, outside = lives.loans, set(), 0
    edges: dict[int, int] = {}
    """The loans whose scopes start at each point, or end before it."""
    for position, loan in enumerate(loans.all):
        if scope := _scope_of(loan, lives):
            outside |= 1 << position
            for number in scope.number, scope.block_end + 1:
                edges[number] = edges.get(number, 0) ^ 1 << position
    for point, held in zip(lives.flow.graph.points, loans.before) if edges else ():
        outside ^= edges.get(point.number, 0)
        for loan in loans.listed(held.loans_of(lives.before[point.number]) & outside) if held else ():
            if loan.span not in seen:
                seen.add(loan.span)
                yield Escape(point, loan)


def _scope_of(loan: Loan, lives: Lives) -> Point | None:
    """From this point to the end of its block, what the loan needs exists."""
    local, flow = loan.place.local, lives.flow
    is_of_lent = local.role is ir.Role.LENT and loan.place.steps.count(ir.DEREF) == 1
    if not (loan.pins or is_of_lent) or local.role is ir.Role.CONSTANT:
        return None
    if local.role is not ir.Role.TEMPORARY:
        return flow.definitions[local]
    loop = flow.graph.loop_around(flow.definitions[local])  # A temporary lasts until it is defined again.
    return flow.graph.points[loop.head.number + 1] if loop else flow.graph.entry
