"""What both warnings need. They follow the text from the top, and know nothing of branches."""

from collections.abc import Iterable

from nadya.diagnostics.model import Fix, Span, enclosing
from nadya.ir import nodes as ir


def definition_in(statement: ir.Statement) -> tuple[ir.Local, ir.Expr] | None:
    if isinstance(statement, ir.Assign | ir.Store | ir.Accumulate) and not statement.place.steps:
        return statement.place.local, statement.value
    return (statement.local, statement.value) if isinstance(statement, ir.Let) else None


def keeping_strict(spans: Iterable[Span]) -> tuple[Fix, ...]:
    unique = dict.fromkeys(spans)
    outermost = [span for span in unique if not any(other != span and other.holds(span) for other in unique)]
    edits = tuple(edit for span in outermost for edit in enclosing("", span, "noopt:(", ")").edits)
    return (Fix("Keep its rounding with `noopt:`", edits),)
