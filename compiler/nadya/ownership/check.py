"""The ownership check of one function: facts first, then one walk for each kind of error."""

from collections.abc import Callable

from nadya.diagnostics.model import Diagnostic
from nadya.ir import nodes as ir
from nadya.ownership.conflicts import find_conflicts, find_escapes, in_text_order
from nadya.ownership.destructors import find_impossible_drops
from nadya.ownership.lives import Lives
from nadya.ownership.loans import Summaries
from nadya.ownership.messages import explain_conflict, explain_escape
from nadya.ownership.moves import Moves
from nadya.ownership.races import FindPrint, find_races
from nadya.shapes.knowledge import Shapes


def check_ownership(
    function: ir.Function, shapes: Shapes, summaries: Summaries, find_print: FindPrint, poll: Callable[[], None]
) -> list[Diagnostic]:
    lives = Lives(function, summaries, poll)
    escapes = sorted(find_escapes(lives), key=lambda escape: in_text_order(escape.loan))
    dangling = {escape.loan.span for escape in escapes}
    diagnostics = [*Moves(lives.flow).diagnostics(), *(explain_escape(escape, lives) for escape in escapes)]
    explained = {span for found in diagnostics for span in (found.span, *(note.span for note in found.related))}
    races = [race for race in find_races(lives.flow, shapes, find_print) if race.span not in explained]
    raced = {race.span for race in races}
    conflicts = [c for c in find_conflicts(lives, shapes) if c.loan.span not in dangling and c.access.span not in raced]
    diagnostics += [explain_conflict(conflict, lives, shapes) for conflict in conflicts]
    return diagnostics + races + ([] if diagnostics else list(find_impossible_drops(lives)))
