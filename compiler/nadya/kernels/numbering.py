"""Numbers the iterations of a rectangular nest, so that several loops can be cut up as if they were one."""

from collections.abc import Callable, Sequence

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices, trees
from nadya.kernels.nodes import (
    Loop,
)
from nadya.regions.symbolic import REMAINDER, ZERO, Symbol, Value, variable


def flat_position(loops: Sequence[Loop]) -> Value:
    """The number of the current iteration."""
    position = ZERO
    for loop in loops:
        position = position * indices.larger(loop.count, 0) + variable(loop.counter) - loop.start
    return position


def counters_at(loops: Sequence[Loop], position: Value) -> dict[Symbol, Value]:
    """The inverse of `flat_position`."""
    values = {}
    for loop in loops[:0:-1]:
        count = indices.larger(loop.count, 1)
        values[loop.counter] = loop.start + indices.applied(REMAINDER, position, count)
        position = indices.divided(position, count)
    return values | {loop.counter: loop.start + position for loop in loops[:1]}


def part_of_nest(loops: Sequence[Loop], first: Value, end: Value, body: Callable[[Value], ir.Block]) -> Loop:
    """The iterations of a nest with these numbers, which must be independent. `body` is given the number."""
    *outer, last = loops
    if not outer:
        inside = body(variable(last.counter) - last.start)
        return walk.changed(last, start=last.start + first, stop=last.start + end, body=inside, hints=trees.AS_IT_IS)
    length = indices.larger(last.count, 1)

    def row(number: Value) -> ir.Block:
        before = number * length
        bounds = indices.larger(first - before, 0), indices.smaller(end - before, length)
        return trees.substituted(
            [part_of_nest([last], *bounds, lambda at: body(before + at))], counters_at(outer, number)
        )

    return trees.counting(
        last.span, indices.divided(first, length), indices.divided_up(end, length), row, hints=trees.AS_IT_IS
    )
