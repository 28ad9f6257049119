"""The two things that a `drop`, which runs where no call is written, cannot be allowed."""

from collections.abc import Iterator

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note
from nadya.ir import nodes as ir
from nadya.ir.borrow_sites import sites_of
from nadya.ir.types import Struct, target_of
from nadya.ownership.conflicts import in_text_order
from nadya.ownership.lives import Lives
from nadya.ownership.loans import Source


def find_impossible_drops(lives: Lives) -> Iterator[Diagnostic]:
    if lives.flow.cells.dropping:
        yield from _rings(lives)
    if lives.flow.function.is_destructor:
        yield from _stores_outside(lives)


def _rings(lives: Lives) -> Iterator[Diagnostic]:
    """Each `drop` in a ring of borrows would need the next one to wait."""
    loans, cells = lives.loans, lives.flow.cells
    for point in lives.flow.graph.points:
        if type(point.statement) is ir.Settle and (ring := lives.order_of_death(point)[1]):
            held = loans.listed(loans.before[point.number].loans_of(ring))
            loan = max([loan for loan in held if loan.pins and cells.of_place(loan.place) & ring], key=in_text_order)
            name = f"`{loan.place.local.name}`"
            message = f"{name} cannot be destroyed, because it is borrowed by itself or by something that it borrows"
            note = Note(point.statement.span, f"its `drop` would run here, with {name} still borrowed")
            hint = "a `drop` has its struct exclusively, so keep what is borrowed outside the struct"
            yield Diagnostic(Code.BORROW_CONFLICT, loan.span, message, f"{name} is borrowed here", (note,), hint)
            return


def _stores_outside(lives: Lives) -> Iterator[Diagnostic]:
    """Nothing that runs later, be it a caller or the `drop` of a field, would know of a borrow that it stored."""
    function = lives.flow.function
    if not function.parameters:  # Its declaration has an error.
        return
    type_ = function.parameters[0].type
    has_later_drops = isinstance(struct := target_of(type_), Struct) and any(item.holds_drop for item in struct.items)
    for kept, sources in lives.loans.summary().keeps:
        if sites_of(type_)[kept.site].path.count(ir.TARGET) > 1:
            message = "a `drop` cannot store a borrow in something that its struct borrows"
        elif has_later_drops and Source(0, 0) in sources:
            message = "a `drop` cannot store a borrow of its struct in a field, since the fields have yet to be dropped"
        else:
            continue
        yield Diagnostic(Code.DANGLING_BORROW, function.span, message, hint="do that in an ordinary method")
        return
