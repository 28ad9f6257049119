"""Where lanes would have to be gathered from a column, square tiles are loaded by rows and shuffled in registers."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.dependence import is_independent
from nadya.kernels.nodes import Counter, Loop, Put, Set, Skew
from nadya.kernels.plan import Plan
from nadya.kernels.tiling import equal_share, in_blocks
from nadya.kernels.trees import Around
from nadya.regions.symbolic import variable

_LARGEST_TILE, _LARGEST_BODY = 16, 12
_MOST_ROWS, _COLUMNS_AT_A_TIME = 1024, 64


def transposed_in_registers(plan: Plan, loop: Loop, around: Around) -> ir.Block | None:
    """Where the inner of two loops writes rows and reads columns, square tiles are loaded by rows and shuffled."""
    loops, body = trees.band_of(loop)
    if len(loops) != 2 or not all(isinstance(statement, Put | Set) for statement in body):
        return None
    outer, inner = (walk.changed(own, hints=own.hints._replace(independent=True)) for own in loops)
    accesses = trees.accesses_in(body)
    crossing = [access for access in accesses if costs.walk_of(*access[:2], inner.counter) is Walk.FAR]
    if not crossing or any(
        a.writes or not costs.is_transposable(*a[:2], outer.counter, inner.counter) for a in crossing
    ):
        return None
    size = min(costs.lanes_for(body, plan.target), _LARGEST_TILE)
    if costs.size_of(body) > _LARGEST_BODY or any((own.count.known or size) < size for own in loops):
        return None
    if indices.mentions([inner.start, inner.stop], [outer.counter]) or any(own.hints.vectorize == 1 for own in loops):
        return None
    whole = walk.changed(loops[1], body=body)
    if not (is_independent(plan, loop, around) and is_independent(plan, whole, (*around, loop))):
        return None
    if loop.hints != trees.AS_IT_IS:
        plan.note(loop.span, f"Tiled, and transposed in registers, {size} by {size} elements at a time.")
    lanes = costs.lanes_of((size,), size, [access.array for access in accesses], plan.target)

    def tile(rows: Loop, columns: Loop) -> ir.Block:
        return [walk.changed(rows, copies=(size,), body=[walk.changed(columns, lanes=lanes, body=body)])]

    if indices.is_cut(inner.count):
        return tile(outer, inner)
    corner = {outer.counter: outer.start, inner.counter: inner.start}
    stores = [access for access in accesses if access.writes] or crossing
    skews = [
        Skew(loop.span, Counter("skew"), array, tuple(indices.replaced(index, corner) for index in at))
        for array, at, _, _ in (crossing[0], stores[0])
    ]
    down, across = (variable(skew.symbol) for skew in skews)

    def some_rows(rows: Loop) -> ir.Block:
        return [in_blocks(inner, _COLUMNS_AT_A_TIME, lambda columns: tile(rows, columns), across)]

    return [*skews, in_blocks(outer, equal_share(outer, _MOST_ROWS), some_rows, down)]


def with_rows_transposed(loop: Loop) -> Loop:
    """Where each lane of a vectorised loop reduces a row of its own, those are loaded in square tiles too.

    The copies of an inner loop run each statement in their order, so a total that only one statement touches keeps it.
    """
    assert loop.lanes
    size = costs.native_width(loop.lanes)

    def in_tiles(inner: Loop, _: Around) -> ir.Block:
        if not all(isinstance(statement, Set) for statement in inner.body):
            return [trees.inside(inner, in_tiles, ())]
        touched = [trees.effects_of([statement]).touched for statement in inner.body]
        crossing = [a for a in trees.accesses_in(inner.body) if costs.walk_of(*a[:2], loop.counter) is Walk.FAR]
        is_in_order = all(sum(total in own for own in touched) == 1 for total in trees.assigned_in(inner.body))
        are_rows = crossing and all(costs.is_transposable(*a[:2], inner.counter, loop.counter) for a in crossing)
        is_small = size <= _LARGEST_TILE and costs.size_of(inner.body) <= _LARGEST_BODY
        is_long = (inner.count.known or size) >= size and not costs.is_window(inner)
        return [walk.changed(inner, copies=(size,)) if is_in_order and are_rows and is_small and is_long else inner]

    return trees.inside(loop, in_tiles, ()) if max((*loop.lanes.widths, size)) == size else loop
