"""Splits the borders off a padded, clamped or periodic stencil, so that its interior needs no conditions.

for x: if (x > 0) y[x] <- a[x - 1]    =>    for x from 1: y[x] <- a[x - 1]; for the other x: as it was
"""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.lowered import Choose
from nadya.kernels import indices, trees
from nadya.kernels.dependence import is_independent
from nadya.kernels.guards import LARGEST_BOUND, conjuncts, facts_of
from nadya.kernels.indices import divided, divided_up, larger, smaller
from nadya.kernels.nodes import Load, Loop, varies
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import MAXIMUM, MINIMUM, ONE, REMAINDER, ZERO, Atom, Derived, Value, constant, variable

_NARROWEST_INTERIOR = 64
"""A narrower row takes fewer vectors in one piece."""


def split_borders(plan: Plan, loop: Loop, around: Around, around_vectors: bool = False) -> ir.Block:
    """`around_vectors` asks only for those with a loop inside that the conditions leave whole, as over channels."""
    return _split(plan, loop, around, around_vectors) or [
        trees.inside(loop, partial(split_borders, plan, around_vectors=around_vectors), around)
    ]


def _split(plan: Plan, loop: Loop, around: Around, around_vectors: bool) -> ir.Block | None:
    loops, body = trees.band_of(loop)
    written = [index for access in trees.accesses_in(body) if access.writes for index in access.indices]
    while len(loops) > 1 and not indices.mentions(written, [loops[-1].counter]):
        body = trees.nested([loops.pop()], body)
    if around_vectors:
        conditions = [node.condition for node in walk.nodes_in(body) if isinstance(node, ir.If | Choose)]
        if loops[-1].counter in trees.symbols_of(part for test in conditions for part in walk.descendants(test)):
            return None
        body = trees.nested([loops.pop()], body)
    if not 0 < len(loops) <= 2 or any(own.order or own.hints.independent for own in loops) or not trees.is_plain(body):
        return None
    interior, row, column = _Interior(plan, loops, body), loops[0], loops[-1]
    simplified, bounds = interior.simplified(body), (column.start, column.stop)
    if interior.bounds[column] == bounds or indices.mentions(bounds, [row.counter]):
        return None
    nests = enumerate(trees.nests_of(loops, body))
    if not all(is_independent(plan, nest, (*around, *loops[:at])) for at, nest in nests):
        return None
    first = smaller(interior.bounds[column][0], column.stop)
    end, is_inner_row = larger(interior.bounds[column][1], first), ONE
    inner = [walk.changed(column, start=first, stop=end)]
    if row is not column:
        top, bottom = interior.bounds[row]
        bottom = (
            bottom if around_vectors else top + _is_positive(end - first - _NARROWEST_INTERIOR + 1) * (bottom - top)
        )
        is_inner_row = _is_positive(smaller(variable(row.counter) - top + 1, bottom - variable(row.counter)))
        inner.insert(0, walk.changed(row, start=top, stop=bottom))
    middle = column.stop - is_inner_row * (column.stop - first)

    def side(is_right: Value) -> ir.Block:
        start, stop = (
            column.start + is_right * (larger(end, middle) - column.start),
            middle + is_right * (column.stop - middle),
        )
        return [walk.changed(column, start=start, stop=stop, body=body, hints=trees.AS_IT_IS)]

    sides = trees.counting(loop.span, ZERO, constant(2), side, hints=trees.SERIAL)
    borders = trees.nested([walk.changed(own, hints=trees.TRUSTED) for own in loops[:-1]], [sides])
    plan.note(column.span, "Its borders are split off, so that the rest needs no conditions.")
    return [*trees.nested(inner, simplified), *trees.duplicated(borders)]


def _is_positive(value: Value) -> Value:
    return smaller(larger(value, 0), 1)


class _Interior:
    """It shrinks until each condition that guards a load holds throughout."""

    def __init__(self, plan: Plan, loops: list[Loop], body: ir.Block) -> None:
        self._plan, self.bounds = plan, {loop: (loop.start, loop.stop) for loop in loops}
        self._inner = [(own.counter, own.start, own.stop) for own in trees.loops_in(body)]

    def simplified(self, block: ir.Block) -> ir.Block:
        block = trees.transformed(block, self._simplified_node)
        return trees.map_blocks_upwards(block, lambda inner, _: [new for s in inner for new in self._taken(s)])

    def _taken(self, statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.If):
            for holds, block in (True, statement.then), (False, statement.otherwise):
                if _guards(list(walk.nodes_in(block))) and self._assume(statement.condition, holds):
                    return block
        return [statement]

    def _simplified_node(self, node: walk.Node) -> walk.Node:
        if isinstance(node, Choose):
            for holds, side in (True, node.then), (False, node.otherwise):
                if _guards(list(walk.descendants(side))) and self._assume(node.condition, holds):
                    return side
        return trees.with_values(node, self._unclamped) if isinstance(node, Load) else node

    def _unclamped(self, index: Value) -> Value:
        counters, choices = [loop.counter for loop in self.bounds], dict[Atom, Value]()
        for atom in index.terms:
            if isinstance(atom, Derived) and atom.function in (MINIMUM, MAXIMUM):
                limit, moving = sorted(atom.operands, key=lambda operand: indices.mentions([operand], counters))
                moving = self._unclamped(moving)
                if self._keep_from_negative([limit - moving if atom.function == MINIMUM else moving - limit]):
                    choices[atom] = moving
            elif isinstance(atom, Derived) and atom.function == REMAINDER:
                moving, period = atom.operands
                moving = min(moving, moving - period, key=lambda value: (len(value.terms), abs(value.constant)))
                if self._keep_from_negative([moving, period - 1 - moving]):
                    choices[atom] = moving
        return indices.replaced(index, choices)

    def _assume(self, condition: ir.Expr, holds: bool) -> bool:
        facts = [facts_of(*part) for part in conjuncts(condition, holds)]
        return all(facts) and self._keep_from_negative([fact for own in facts for fact in own])

    def _keep_from_negative(self, values: list[Value]) -> bool:
        bounds = dict(self.bounds)
        for value in values:
            needed: list[Value] = []
            try:
                least = indices.extreme(value, self._inner, False, needed.append)
            except indices.Unbounded:
                return False
            loops = [loop for loop in bounds if loop.counter in least.terms]
            step = least.terms[loops[0].counter] if loops else 0
            rest = least - variable(loops[0].counter) * step if loops else least
            if needed or not 0 < abs(step) <= _NARROWEST_INTERIOR or varies(rest):
                return False
            if not all(self._plan.require_if_invariant(side + LARGEST_BOUND) for side in (rest, -rest)):
                return False
            start, stop = bounds[loops[0]]
            if step > 0:
                bounds[loops[0]] = larger(start, divided_up(larger(-rest, 0), step)), stop
            else:
                bounds[loops[0]] = larger(start, 0), smaller(stop, divided(rest - step, -step))
        self.bounds = bounds
        return True


def _guards(nodes: list[walk.Node]) -> bool:
    return any(isinstance(node, Load) and not node.always_exists for node in nodes)
