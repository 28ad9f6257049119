"""Asks for several vectors at a time in an innermost loop that is one long chain of float operations.

LLVM interleaves only short loops. But an iteration of a transcendental is longer than the CPU can look ahead, so
alone it leaves the arithmetic units waiting.
"""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS
from nadya.ir.terms import subterms
from nadya.optimize.loops import Innermost, rewrite_innermost, statements_in

_VECTORS = 4
_MOST_ROUTINES = 2
"""More give the CPU enough to do, and take long to compile."""


def interleave_routines(function: ir.Function) -> ir.Function:
    return rewrite_innermost(function, _mark)


def _mark(loop: Innermost) -> list[ir.Statement]:
    nodes = [node for statement in statements_in(loop) for node in walk.descendants(statement)]
    ops: list[str] = [node.op for node in nodes if isinstance(node, ir.Apply)]
    ops += [part.op for node in nodes if isinstance(node, ir.Formula) for _, part in subterms(node.term)]
    count = sum(op in TRANSCENDENTALS for op in ops)
    return [walk.changed(loop, hints=loop.hints._replace(interleave=_VECTORS)) if 0 < count <= _MOST_ROUTINES else loop]
