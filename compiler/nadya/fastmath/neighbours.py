"""Whether a reduction is better left in order, because the loops around it have whole vectors of such reductions.

That holds for a contraction, for the sums of columns, and for a filter's taps. It is judged from the text alone, so
that every level of optimisation gives the same bits.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

from nadya.fastmath.loops import LoopBody
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import IDX, Scalar, is_subview

_NOT_REARRANGED = (ir.Print, ir.Loop, ir.Break, ir.Return, ir.Foreign, ir.Resize)
_LONGEST_STEP = 4


def suits_outer_vectors(loops: Sequence[LoopBody], values: Mapping[ir.Local, ir.Expr]) -> bool:
    """`loops` end with that of the reduction. `values` are those of the `let`s."""
    *outer, inner = loops
    if not (isinstance(loop := inner.loop, ir.For) and loop.order and inner.is_innermost) or inner.is_parallel:
        return False
    if loop.hints.in_order:
        return True
    text = _Text(values)
    reads = [
        place for place in walk.places(inner.statements) if place.is_view and loop.variable in text.locals_in(place)
    ]
    if not reads or any(part.is_view for place in reads for step in place.steps for part in walk.places([step])):
        return False
    named = [total for total, _ in loop.order.totals if total.role is ir.Role.BINDING or not total.name]
    owners = list(text.owners(outer, reads, named[0] if named else None))
    if text.are_crossed(reads, owners):
        return True
    walked = {owner: [place for place in reads if owner in text.locals_in(place)] for owner in owners}
    return any(
        places and all(text.moves_along_row(place, owner) for place in places) for owner, places in walked.items()
    )


def with_contracted_calls_in_order(program: ir.Program) -> ir.Program:
    """Where a function that reduces two subviews is called for each pair of rows, a copy that keeps the order is."""
    copies: dict[Hashable, ir.Function] = {}

    def rewrite(function: ir.Function) -> ir.Function:
        calls = [s for s in walk.statements(function.body) if type(s) is ir.Call]
        if not any(_is_one_reduction(program.functions[call.callee]) for call in calls):
            return function
        text = _Text(walk.let_values(function.body))

        def in_loops(statement: ir.Statement, around: list[LoopBody]) -> ir.Statement:
            if isinstance(statement, ir.Call) and _is_one_reduction(callee := program.functions[statement.callee]):
                rows = [a.place for a in statement.arguments if isinstance(a, ir.PlaceExpr) and is_subview(a.type)]
                if text.are_crossed(rows, list(text.owners(around, rows, statement.result, statement))):
                    copies[statement.callee, "in order"] = walk.with_body(
                        callee, walk.map_statements(callee.body, _in_order)
                    )
                    return walk.changed(statement, callee=(statement.callee, "in order"))
            inner = [*around, LoopBody(statement)] if isinstance(statement, ir.For | ir.Loop) else around
            return walk.map_blocks(statement, lambda block: [in_loops(each, inner) for each in block])

        return walk.with_body(function, [in_loops(statement, []) for statement in function.body])

    rewritten = walk.map_functions(program, rewrite)
    return replace(rewritten, functions=rewritten.functions | copies)


def _is_one_reduction(function: ir.Function) -> bool:
    if (
        not function.has_scopes
        or sum(is_subview(p.type) and not p.type.holds_exclusive for p in function.parameters) < 2
    ):
        return False
    loops = [s for s in walk.statements(function.body[:-1]) if isinstance(s, (ir.For, ir.Call, *_NOT_REARRANGED))]
    return len(loops) == 1 and isinstance(loops[0], ir.For) and not loops[0].is_parallel


def _in_order(statement: ir.Statement) -> ir.Statement:
    return (
        walk.changed(statement, hints=statement.hints._replace(in_order=True))
        if type(statement) is ir.For
        else statement
    )


class _Text:
    def __init__(self, values: Mapping[ir.Local, ir.Expr]) -> None:
        self._values = values
        self._found: dict[ir.Local, set[ir.Local]] = {}

    def locals_in(self, node: walk.Node) -> set[ir.Local]:
        """Those that say where it lies, through the `let`s of indices and subviews."""
        found = set() if isinstance(node, ir.Extent) else set().union(*map(self.locals_in, walk.parts(node)))
        if not isinstance(node, ir.Place):
            return found
        if (local := node.local) not in self._found:
            self._found[local] = {local}
            if local in self._values and (local.type is IDX or is_subview(local.type)):
                self._found[local] |= self.locals_in(self._values[local])
        return found | self._found[local]

    def are_crossed(self, reads: list[ir.Place], owners: list[ir.Local]) -> bool:
        """Whether one of these is shared along one loop, and another along another."""
        sides = [self.locals_in(place) for place in reads]
        apart = {pair for pair in permutations(owners, 2) if any(pair[0] in s and pair[1] not in s for s in sides)}
        return any(pair[::-1] in apart for pair in apart)

    def owners(
        self, loops: Sequence[LoopBody], reads: list[ir.Place], total: ir.Local | None, call: ir.Call | None = None
    ) -> Iterator[ir.Local]:
        """The variables of the loops of the text in which each iteration has a total of its own."""
        for body in loops:
            calls = [s for s in body.statements if isinstance(s, ir.Call) and s is not call]
            is_plain = all(isinstance(argument.type, Scalar) for each in calls for argument in each.arguments)
            if not (isinstance(loop := body.loop, ir.For) and loop.variable.name and is_plain):
                continue
            stored = [s.place for s in body.statements if isinstance(s, ir.Assign | ir.Store) and s.place.steps]
            shared = [place for place in stored if place.local not in body.defined or is_subview(place.local.type)]
            is_fed_back = any(place.local in self.locals_in(read) for place in shared for read in reads)
            is_own = total in body.defined if total else all(loop.variable in self.locals_in(p) for p in shared)
            inner = {s.variable for s in body.statements if isinstance(s, ir.For)}
            is_own &= not any(loop.variable not in (own := self.locals_in(p)) and own & inner for p in shared)
            if is_own and not is_fed_back and not any(isinstance(s, _NOT_REARRANGED) for s in body.statements):
                yield loop.variable

    def moves_along_row(self, element: ir.Place, variable: ir.Local) -> bool:
        *steps, last = element.steps
        if not (parts := list(walk.parts(last))):
            return False
        *others, index = parts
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
