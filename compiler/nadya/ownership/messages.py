"""Borrow errors in words: each names the borrow, the access that breaks it, and the later use."""

from collections import deque

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point
from nadya.ownership.accesses import Access, Kind
from nadya.ownership.conflicts import Conflict, Escape
from nadya.ownership.loans import Loan, Loans, held_by
from nadya.regions.symbolic import constant
from nadya.regions.views import Select, View, known_shape, write_select
from nadya.shapes.knowledge import Shapes

_VERBS = {Kind.SHAPE: "measure", Kind.READ: "read", Kind.MOVE: "move", Kind.WRITE: "store to"}


def explain_conflict(conflict: Conflict, loans: Loans, shapes: Shapes) -> Diagnostic:
    point, access, loan, overlap = conflict
    use, user = _later_use(loans, loan, point, access)
    holder = _named(loan.point) or user
    target = str(access.place) or "this"
    element = f"{target}[{', '.join(map(str, overlap.element))}]" if overlap.element else ""
    subject = element or f"`{target}`"
    other = f"`{holder}`" if holder else "another argument" if loan.point is point else "a borrow"
    is_borrow = access.kind in (Kind.SHARE, Kind.TAKE)
    if is_borrow and element:
        borrower = _named(point)
        message = f"{f'`{borrower}`' if borrower else 'this borrow'} and {other} both cover {element}"
    else:
        verb = _VERBS.get(access.kind) or ("exclusively borrow" if access.kind is Kind.TAKE else "borrow")
        message = f"cannot {verb} {subject} while {other} borrows it{' exclusively' * loan.exclusive}"
    label = f"{subject} is {'borrowed again' if is_borrow else access.kind.value} here"
    hint = ""
    if overlap.element is None:
        hint = "the two regions could not be proved disjoint; an `if` or `assert` on their bounds may prove it"
    elif overlap.when:
        message += ", when " + " and ".join(f"`{name} = {value}`" for name, value in overlap.when)
        hint = "an `if` or `assert` that rules this out would make the regions disjoint"
    region = shapes.regions.get(loan.place)
    taken = _elements(str(loan.place), region.view) if region else f"`{loan.place}`"
    taker = f"`{holder}`" if holder else "this"
    taking = f"{taker} takes {taken} exclusively" if loan.exclusive else f"{taker} borrows {taken}"
    notes = [Note(loan.span, taking + ", in an earlier iteration" * bool(loan.from_earlier))]
    if use:
        notes.append(Note(use, f"and {f'`{user}`' if user else 'the borrow'} is still used here"))
    return Diagnostic(Code.BORROW_CONFLICT, access.span, message, label, tuple(notes), hint)


def explain_escape(escape: Escape, loans: Loans) -> Diagnostic:
    loan, local = escape.loan, escape.loan.place.local
    name = f"`{local.name}`" if local.name else "a temporary value"
    use, user = _later_use(loans, loan, escape.point, None)
    notes = [Note(local.span, f"{name} is defined here")]
    if use:
        notes.append(Note(use, f"{f'`{user}`' if user else 'the borrow'} is still used here, after {name} has ended"))
    message = f"this borrow outlives {name}" if use else f"cannot return a borrow of {name}, which ends with the call"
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


def _later_use(loans: Loans, loan: Loan, start: Point, after: Access | None) -> tuple[Span | None, str]:
    """The nearest use of a cell that holds the loan, or of the same borrow in a later iteration, and its name."""
    pending, seen = deque([start]), set()
    while pending:
        point = pending.popleft()
        holders = sum({1 << cell for cell, held in held_by(loans.before[point.number], -1) if held.span == loan.span})
        for access in loans.flow.accesses[point.number]:
            is_use = access.cells & holders and not access.replaces_cells and (access is not after or point in seen)
            if is_use and not _only_passes_on(point, access):
                return _span_of_use(access), access.place.local.name
        following = [successor for successor in point.successors if successor not in seen]
        seen.update(following)
        pending += following
    return None, ""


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
    first = view.changes[0][0]
    if not isinstance(first, Select):
        return f"elements of `{name}`"
    return ("part of " if len(view.changes) > 1 else "") + name + write_select(first, view.root_shape)
