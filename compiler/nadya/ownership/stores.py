"""Whether a store may write in place while its value is still being read."""

from collections.abc import Iterator

from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ir.types import Tensor
from nadya.ownership.conflicts import broken_by
from nadya.ownership.loans import Loan, Loans
from nadya.shapes.knowledge import Shapes


def value_overlaps_target(store: ir.Store, point: Point, loans: Loans, shapes: Shapes) -> bool:
    """A read reaches the target directly, or through a borrow of it. The check has ruled out all other ways."""
    target, write = store.place, loans.flow.accesses[point.number][-1]
    for read in _tensor_reads(store.value):
        place = read.place
        reaching = loans.listed(loans.before[point.number].loans_of(loans.flow.cells.of_place(place)))
        if not _are_same_elements(place, target, shapes):
            reaching.append(Loan(place, False, read.span, point, restricts=True))
        if broken_by(write, [loan for loan in reaching if loan.place.local is target.local], shapes):
            return True
    return False


def _tensor_reads(value: ir.Expr) -> Iterator[ir.Read]:
    """Scalars do not count: they are computed before the first element is written."""
    pending = [value]
    while pending:
        expr = pending.pop()
        if isinstance(expr.type, Tensor) and isinstance(expr, ir.Apply):
            pending += expr.operands
        elif isinstance(expr.type, Tensor) and isinstance(expr, ir.Read):
            yield expr


def _are_same_elements(first: ir.Place, second: ir.Place, shapes: Shapes) -> bool:
    """In the same order, too, so that each is read just before it is written."""
    changes = [region.view.changes if (region := shapes.regions.get(place)) else () for place in (first, second)]
    return (
        first.local is second.local
        and first.path == second.path
        and ir.ANY_SLOT not in first.path
        and changes[0] == changes[1]
    )
