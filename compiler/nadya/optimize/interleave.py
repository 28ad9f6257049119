"""Chooses how many vectors go side by side in an innermost loop that is one long chain of float operations.

LLVM goes by the loop's size alone. But a transcendental is longer than the CPU can look ahead, so alone it leaves the
arithmetic units waiting, and four copies of a polynomial leave no registers for its coefficients.
"""

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS
from nadya.ir.terms import subterms
from nadya.optimize.loops import Innermost, rewrite_innermost, statements_in

_MOST_ROUTINES = 2
"""More give the CPU enough to do, and take long to compile."""
_LENGTHS_FOR_A_PAIR = range(5, 13)


def interleave_chains(function: ir.Function) -> ir.Function:
    return rewrite_innermost(function, _mark)


def _mark(loop: Innermost) -> list[ir.Statement]:
    nodes = [node for statement in statements_in(loop) for node in walk.descendants(statement)]
    parts = [found for node in nodes if isinstance(node, low.Formula) for found in subterms(node.term)]
    ops = [*(node.op for node in nodes if isinstance(node, ir.Apply)), *(part.op for _, part in parts)]
    if routines := sum(op in TRANSCENDENTALS for op in ops):
        vectors = 4 * (routines <= _MOST_ROUTINES)
    else:
        vectors = 2 * (max((len(position) for position, _ in parts), default=0) in _LENGTHS_FOR_A_PAIR)
    return [walk.changed(loop, hints=loop.hints._replace(interleave=vectors))]
