"""Whether a reduction is better left in order, because the loops around it have whole vectors of such reductions.

That holds for a contraction, for the sums of columns, and for a filter's taps. It is judged from the text alone, so
that every level of optimisation gives the same bits.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations

from nadya.fastmath.loops import LoopBody
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import IDX, is_subview

_NOT_REARRANGED = (ir.Print, ir.Call, ir.Loop, ir.Break, ir.Return, ir.Foreign, ir.Resize)
_LONGEST_STEP = 4


def suits_outer_vectors(loops: Sequence[LoopBody], values: Mapping[ir.Local, ir.Expr]) -> bool:
    """`loops` end with that of the reduction. `values` are those of the `let`s."""
    *outer, inner = loops
    if not (isinstance(inner.loop, ir.For) and inner.loop.variable.name and inner.is_innermost) or inner.is_parallel:
        return False
    text = _Text(values)
    elements = [place for place in walk.places(inner.statements) if place.is_view]
    reads = [place for place in elements if inner.loop.variable in text.locals_in(place)]
    if not reads or any(part.is_view for place in reads for step in place.steps for part in walk.places([step])):
        return False
    owners = [variable for body in outer if (variable := text.variable_if_it_owns_its_results(body, reads))]
    sides = [text.locals_in(place) for place in reads]
    for row, column in permutations(owners, 2):
        if any(row in side and column not in side for side in sides) and any(
            column in side and row not in side for side in sides
        ):
            return True
    return any(
        (walked := [place for place, side in zip(reads, sides) if owner in side])
        and all(text.moves_along_row(place, owner) for place in walked)
        for owner in owners
    )


class _Text:
    def __init__(self, values: Mapping[ir.Local, ir.Expr]) -> None:
        self._values = values
        self._found: dict[ir.Local, set[ir.Local]] = {}

    def locals_in(self, node: walk.Node) -> set[ir.Local]:
        """Through the `let`s of indices and subviews."""
        for local in [place.local for place in walk.places([node]) if place.local not in self._found]:
            self._found[local] = {local}
            if local in self._values and (local.type is IDX or is_subview(local.type)):
                self._found[local] |= self.locals_in(self._values[local])
        return set().union(*(self._found[place.local] for place in walk.places([node])))

    def variable_if_it_owns_its_results(self, body: LoopBody, reads: list[ir.Place]) -> ir.Local | None:
        loop = body.loop
        if not isinstance(loop, ir.For) or any(isinstance(s, _NOT_REARRANGED) for s in body.statements):
            return None
        if any(
            s.place.local not in body.defined and not s.place.is_view
            for s in body.statements
            if isinstance(s, ir.Assign)
        ):
            return None
        stored = [s.place for s in body.statements if isinstance(s, ir.Assign) and s.place.is_view]
        shared = [p for p in stored if p.local not in body.defined or is_subview(p.local.type)]
        is_fed_back = any(place.local is read.local for place in shared for read in reads)
        return loop.variable if not is_fed_back and all(loop.variable in self.locals_in(p) for p in shared) else None

    def moves_along_row(self, element: ir.Place, variable: ir.Local) -> bool:
        *steps, last = element.steps
        *others, index = walk.parts(last)
        rest = [*steps, *others, ir.whole(element.local)]
        return not any(variable in self.locals_in(part) for part in rest) and self._is_short_step(index, variable)

    def _is_short_step(self, index: walk.Node, variable: ir.Local) -> bool:
        if isinstance(index, ir.Read) and (local := walk.local_read_by(index)):
            return local is variable or (local in self._values and self._is_short_step(self._values[local], variable))
        if not isinstance(index, ir.Apply):
            return False
        moving = [operand for operand in index.operands if variable in self.locals_in(operand)]
        factors = [operand.value for operand in index.operands if isinstance(operand, ir.Const)]
        is_short = index.op in (Op.ADD, Op.SUB) or (
            index.op is Op.MUL and factors in [[n] for n in range(1, _LONGEST_STEP + 1)]
        )
        return is_short and len(moving) == 1 and self._is_short_step(moving[0], variable)
