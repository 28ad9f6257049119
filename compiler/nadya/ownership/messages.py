"""Borrow errors in words: each names the borrow, the access that breaks it, and the later use."""

from collections import deque
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point
from nadya.ownership.accesses import Access, Kind
from nadya.ownership.conflicts import Conflict, Escape, when_taken
from nadya.ownership.lives import Lives
from nadya.ownership.loans import Loan
from nadya.regions.advice import suggest_assertion
from nadya.regions.overlap import Overlap
from nadya.regions.region import Earlier, Region
from nadya.regions.symbolic import CALL_SUFFIX, constant
from nadya.regions.views import Select, View, known_shape, write_select
from nadya.shapes.knowledge import Shapes

_VERBS = {Kind.SHAPE: "measure", Kind.READ: "read", Kind.MOVE: "move", Kind.WRITE: "store to", Kind.UPDATE: "update"}


class _LaterUse(NamedTuple):
    span: Span | None = None
    name: str = ""
    by_drop: bool = False
    by_caller: bool = False

    @property
    def text(self) -> str:
        user = f"`{self.name}`" if self.name else "the borrow"
        if self.by_drop:
            return f"the `drop` of {user if self.name else 'a temporary value'} still uses the borrow after this"
        return f"the borrow is kept in {user}, for the caller" if self.by_caller else f"{user} is still used here"


def write_element(place: ir.Place, overlap: Overlap) -> str:
    target = str(place) or "this"
    return f"{target}[{', '.join(map(str, overlap.element))}]" if overlap.element else f"`{target}`"


def write_when(overlap: Overlap) -> str:
    return ", when " + " and ".join(f"`{name} = {value}`" for name, value in overlap.when) if overlap.when else ""


def advise(first: Region | None, second: Region | None, first_was: Earlier | None, overlap: Overlap, where: str) -> str:
    """Empty if the regions certainly meet, or no condition was found."""
    if overlap.element is not None and not overlap.when:
        return ""
    if called := next((name for name, _ in overlap.when if name.endswith(CALL_SUFFIX)), None):
        return f"the check does not look into `{called}`; write it out, or name it with `let` and `assert` its bounds"
    condition = suggest_assertion(first, second, first_was) if first and second else None
    advice = f"`assert({condition})` {where}, or an `if`, would prove the regions disjoint" if condition else ""
    if overlap.element is not None:
        return advice
    shown = " and ".join(
        dict.fromkeys(
            f"`{_selection(region.view)}`" for region in (first, second) if region and _selection(region.view)
        )
    )
    reason = f"{shown or 'the regions'} could not be proved disjoint" + " across iterations" * bool(first_was)
    return f"{reason}; {advice or 'name the bounds with `let`, and `assert` how they are ordered'}"


def explain_conflict(conflict: Conflict, lives: Lives, shapes: Shapes) -> Diagnostic:
    point, access, loan, overlap = conflict
    use = _later_use(lives, loan, point, access)
    holder = _named(loan.point) or use.name
    subject = write_element(access.place, overlap)
    element = subject if overlap.element else ""
    other = f"`{holder}`" if holder else "another argument" if loan.point is point else "a borrow"
    is_borrow = access.kind in (Kind.SHARE, Kind.TAKE)
    if is_borrow and element:
        borrower = _named(point)
        message = f"{f'`{borrower}`' if borrower else 'this borrow'} and {other} both cover {element}"
    else:
        verb = _VERBS.get(access.kind) or ("exclusively borrow" if access.kind is Kind.TAKE else "borrow")
        state = "it is borrowed" if other == "a borrow" else f"{other} borrows it"
        message = f"cannot {verb} {subject} while {state}{' exclusively' * loan.exclusive}"
    label = f"{subject} is {'borrowed again' if is_borrow else access.kind.value} here"
    region = shapes.regions.get(loan.place)
    message += write_when(overlap)
    hint = advise(region, shapes.regions.get(access.place), when_taken(loan, shapes), overlap, "before this")
    taken = _elements(str(loan.place), region.view) if region else f"`{loan.place}`"
    taker = f"`{holder}`" if holder else "this"
    taking = f"{taker} takes {taken} exclusively" if loan.exclusive else f"{taker} borrows {taken}"
    notes = [Note(loan.span, taking + ", in an earlier iteration" * bool(loan.from_earlier))]
    if use.span:
        notes.append(Note(use.span, f"and {use.text}"))
    return Diagnostic(Code.BORROW_CONFLICT, access.span, message, label, tuple(notes), hint)


def explain_escape(escape: Escape, lives: Lives) -> Diagnostic:
    loan, local = escape.loan, escape.loan.place.local
    name = f"`{local.name}`" if local.name else "a temporary value"
    use = _later_use(lives, loan, escape.point, None)
    notes = [Note(local.span, f"{name} is defined here")]
    if use.span:
        notes.append(Note(use.span, f"{use.text}, after {name} has ended"))
    message = (
        f"this borrow outlives {name}" if use.span else f"cannot return a borrow of {name}, which ends with the call"
    )
    if loan.place.is_indirect and loan.pins:
        message += ", and whose `drop` could use what it borrows"
    hint = "give the value itself, or define it further out"
    if local.role in (ir.Role.PARAMETER, ir.Role.LENT):
        hint = f"give {name} a `&` type, so that the caller keeps it alive"
    return Diagnostic(Code.DANGLING_BORROW, loan.span, message, f"{name} is borrowed here", tuple(notes), hint)


def _named(point: Point) -> str:
    """The name that a statement gives to its value."""
    if isinstance(point.statement, ir.Assign):
        return str(point.statement.place)
    local = walk.defined_local(point.statement) if point.statement else None
    return local.name if local else ""


def _later_use(lives: Lives, loan: Loan, start: Point, after: Access | None) -> _LaterUse:
    """The nearest use of a cell that holds the loan, or of the same borrow in a later iteration."""
    loans, flow = lives.loans, lives.flow
    same = loans.mask_of(lambda other: other.span == loan.span)
    pending, seen = deque([start]), set()
    while pending:
        point = pending.popleft()
        holders = loans.before[point.number].holders_of(same)
        for access in flow.accesses[point.number]:
            is_use = access.cells & holders and not access.replaces_cells and (access is not after or point in seen)
            is_too_early = point is start and after and after.expr is None and point not in seen
            if is_use and not is_too_early and not _only_passes_on(point, access):
                return _LaterUse(_span_of_use(access), access.place.local.name)
        if type(point.statement) is ir.Settle:
            for cell in lives.order_of_death(point)[0]:
                if holders >> cell & 1:
                    return _LaterUse(point.statement.span, flow.cells.all[cell].local.name, by_drop=True)
        for pointee in flow.pointees.values() if point is flow.graph.exit else ():
            if holders & flow.cells.of_local(pointee):
                return _LaterUse(pointee.span, pointee.name, by_caller=True)
        following = [successor for successor in point.successors if successor not in seen]
        seen.update(following)
        pending += following
    return _LaterUse()


def _only_passes_on(point: Point, access: Access) -> bool:
    is_temporary = access.place.local.role is ir.Role.TEMPORARY
    return is_temporary and isinstance(point.statement, ir.Let) and point.statement.value.type.holds_borrow


def _span_of_use(access: Access) -> Span:
    span, name = access.span, access.place.local.name
    return span._replace(end=min(span.end, span.start + len(name))) if access.kind is Kind.WRITE and name else span


def _elements(name: str, view: View) -> str:
    shape = known_shape(view.shape)
    if shape and len(shape) == len(view.root_shape) == 1 and shape[0]:
        positions = range(shape[0]) if shape[0] <= 3 else (0, 1, shape[0] - 1)
        listed = [f"{name}[{view.levels([constant(position)])[-1][0][0]}]" for position in positions]
        return ", ".join(listed) if shape[0] <= 3 else "{}, {}, … {}".format(*listed)
    if not _selection(view):
        return f"elements of `{name}`"
    return ("part of " if len(view.changes) > 1 else "") + name + _selection(view)


def _selection(view: View) -> str:
    first = view.changes[0][0] if view.changes else None
    return write_select(first, view.root_shape) if isinstance(first, Select) else ""
