"""Moves bounds and overflow checks out of innermost loops, so that LLVM can vectorise them. Runs after lowering.

A value that is affine in the loop variable lies between its first and its last value, so it is enough to try
those two. If a trial fails, the loop runs as written, and so fails in the same iteration as before:

    for i: y[i] <- x[i + 1]    =>    if (both ends pass) { for i: no checks } else { for i: as written }
"""

from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op, may_fail
from nadya.ir.types import BOOL, IDX, Integer
from nadya.optimize.loop_nests import NestBuilder
from nadya.optimize.loops import Innermost, changed_in, is_invariant_base, rewrite_innermost

_INVARIANT, _AFFINE, _OTHER = 0, 1, 2
# Beyond these, a second copy of the loop costs more compile time than it is likely to save.
_MOST_TRIALS = 256
_LARGEST_VALUE = 64


def hoist_checks(function: ir.Function) -> ir.Function:
    return rewrite_innermost(function, _version)


def _version(loop: Innermost) -> list[ir.Statement]:
    if isinstance(loop, low.BlockedSum):
        return [loop]
    hoister = _Hoister(loop)
    unchecked = hoister.block(loop.body)
    if not 0 < len(hoister.trials) <= _MOST_TRIALS:
        return [loop]
    nest = NestBuilder(loop.span)
    loop = walk.map_parts(loop, nest.computed)
    goes_down = isinstance(loop.step, ir.Const) and int(loop.step.value) < 0
    direction = build.index(-1 if goes_down else 1, loop.span)
    distance = build.binary(Op.SUB, build.binary(Op.SUB, loop.stop, direction), loop.start)
    last = build.binary(Op.ADD, loop.start, build.binary(Op.MUL, build.binary(Op.DIV, distance, loop.step), loop.step))
    trials = [build.binary(Op.LE if goes_down else Op.GE, loop.step, direction)]
    for end in (loop.start, last):
        trials += [_substitute(trial, {loop.variable: end}) for trial in hoister.trials]
    as_written = walk.changed(loop, hints=loop.hints._replace(cold=True))
    guard = low.Succeeds(BOOL, loop.span, trials)
    return [*nest.block, ir.If(loop.span, guard, [walk.changed(loop, body=unchecked)], [as_written])]


class _Hoister:
    def __init__(self, loop: ir.For) -> None:
        self.variable, self.changed = loop.variable, changed_in(loop)
        self.trials: list[ir.Expr] = []
        self._definitions: dict[ir.Local, ir.Expr] = {}
        """The loop's own `let`s, in terms of its variable and of invariants."""
        self._degrees: dict[ir.Expr, int] = {}

    def block(self, block: ir.Block) -> ir.Block:
        return [self._statement(statement) for statement in block]

    def _statement(self, statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Let) and statement.local.role is ir.Role.BINDING and not statement.local.mutable:
            value = _substitute(statement.value, self._definitions)
            if self._degree(value) != _OTHER and sum(1 for _ in walk.descendants(value)) <= _LARGEST_VALUE:
                self._definitions[statement.local] = value
        return walk.map_blocks(walk.map_parts(statement, self._part), self.block)

    def _part(self, node: walk.Node) -> walk.Node:
        if isinstance(node, ir.Apply) and self._degree(node) != _OTHER:
            proved = _proved(node)
            self.trials += [_substitute(node, self._definitions)] * (proved is not node)
            return proved
        if isinstance(node, ir.Place) and node.is_view and is_invariant_base(node, self.changed):
            node = self._place(node)
        return walk.map_parts(node, self._part)

    def _place(self, place: ir.Place) -> ir.Place:
        steps = list(place.steps)
        for position in range(len(place.base_steps), len(steps)):
            step = steps[position]
            if isinstance(step, ir.Index):
                indexed = place.prefix(position)
                axes = [
                    axis for axis, at in enumerate(step.axes) if axis not in step.proved and self._degree(at) != _OTHER
                ]
                for axis in axes:
                    self._try_bounds(step.axes[axis], ir.Extent(IDX, step.span, indexed, axis))
                steps[position] = walk.changed(step, proved=step.proved.union(axes))
            if not self._keeps_shape(step):
                break
        return ir.Place(place.local, tuple(steps), place.type)

    def _try_bounds(self, index: ir.Expr | ir.Range, extent: ir.Expr) -> None:
        assert isinstance(index, ir.Expr)
        bounds = build.binary(Op.GE, index, build.index(0, index.span)), build.binary(Op.LT, index, extent)
        self.trials.append(_substitute(build.binary(Op.AND, *bounds), self._definitions))

    def _keeps_shape(self, step: ir.Step) -> bool:
        """Is the shape after this step the same in every iteration, and computable before the loop?"""
        highest = _AFFINE if isinstance(step, ir.Index) else _INVARIANT
        return all(
            self._degree(part) <= highest
            if isinstance(part, ir.Expr)
            else all(self._degree(bound) == _INVARIANT for bound in walk.parts(part))
            for part in walk.parts(step)
        )

    def _degree(self, node: walk.Node) -> int:
        if not (isinstance(node, ir.Expr) and isinstance(node.type, Integer)):
            return _OTHER
        if node not in self._degrees:
            self._degrees[node] = self._compute_degree(node)
        return self._degrees[node]

    def _compute_degree(self, value: ir.Expr) -> int:
        if isinstance(value, ir.Const):
            return _INVARIANT
        if isinstance(value, ir.Read | ir.Extent):
            place = value.place
            if place.local is self.variable:
                return _AFFINE
            if place.local in self._definitions:
                return self._degree(self._definitions[place.local])
            return _INVARIANT if not place.is_view and is_invariant_base(place, self.changed) else _OTHER
        if not isinstance(value, ir.Apply):
            return _OTHER
        degrees = [self._degree(operand) for operand in value.operands]
        if value.op is Op.CONVERT or (value.type is IDX and value.op in (Op.ADD, Op.SUB, Op.NEG)):
            return max(degrees)
        if value.type is IDX and value.op is Op.MUL:
            return min(sum(degrees), _OTHER)
        return _OTHER if any(degrees) else _INVARIANT


def _proved(value: ir.Expr) -> ir.Expr:
    if not isinstance(value, ir.Apply):
        return value
    value = walk.map_parts(value, _proved)
    return walk.changed(value, proved=True) if may_fail(value.op, value.type) and not value.proved else value


def _substitute(value: ir.Expr, definitions: dict[ir.Local, ir.Expr]) -> ir.Expr:
    def rewrite(node: walk.Node) -> walk.Node:
        if isinstance(node, ir.Read) and node.place.local in definitions:
            return definitions[node.place.local]
        return walk.map_parts(node, rewrite)

    result = rewrite(value)
    assert isinstance(result, ir.Expr)
    return result
