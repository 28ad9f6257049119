"""The ownership check of one function: facts first, then one walk for each kind of error."""

from collections.abc import Callable

from nadya.diagnostics.model import Diagnostic
from nadya.ir import nodes as ir
from nadya.ownership.conflicts import find_conflicts, find_escapes, in_text_order
from nadya.ownership.flow import Flow
from nadya.ownership.loans import Loans, Summaries
from nadya.ownership.messages import explain_conflict, explain_escape
from nadya.ownership.moves import Moves
from nadya.shapes.knowledge import Shapes


def check_ownership(
    function: ir.Function, shapes: Shapes, summaries: Summaries, poll: Callable[[], None]
) -> tuple[list[Diagnostic], frozenset[int]]:
    """The errors, and the parameters that the result may borrow from."""
    flow = Flow(function, poll)
    loans = Loans(flow, summaries)
    escapes = sorted(find_escapes(loans), key=lambda escape: in_text_order(escape.loan))
    dangling = {escape.loan.span for escape in escapes}
    diagnostics = [*Moves(flow).diagnostics(), *(explain_escape(escape, loans) for escape in escapes)]
    conflicts = [conflict for conflict in find_conflicts(loans, shapes) if conflict.loan.span not in dangling]
    diagnostics += [explain_conflict(conflict, loans, shapes) for conflict in conflicts]
    return diagnostics, loans.result_borrows_from()
