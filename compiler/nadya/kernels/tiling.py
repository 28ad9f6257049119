"""Cache tiling, for the two kinds of nest that cannot be interchanged into walking rows alone."""

from collections.abc import Callable

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.dependence import is_independent
from nadya.kernels.distribution import distributed
from nadya.kernels.nodes import Counter, Get, Lanes, Load, Loop, Put, Set, Skew
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ZERO, Value, constant, variable

_LARGEST_TRANSPOSED_TILE, _LARGEST_TRANSPOSED_BODY = 16, 12
_MOST_TRANSPOSED_ROWS, _TRANSPOSED_COLUMNS = 1024, 64
_ROWS_AT_A_TIME, _FEWEST_ROWS = 8, 32
_FEWEST_COLUMNS, _MOST_COLUMNS, _GRAIN = 256, 2048, 64


def in_blocks(loop: Loop, size: Value | int, body: Callable[[Loop], ir.Block], skew: Value = ZERO) -> Loop:
    """A loop over blocks of its iterations. `body` is given the loop over one. A `skew` is the length of the first."""
    lead = indices.smaller(skew, 1) * size - skew

    def block(number: Value) -> ir.Block:
        first = loop.start + number * size - lead
        start = indices.larger(first, loop.start) if skew != ZERO else first
        return body(walk.changed(loop, start=start, stop=indices.smaller(first + size, loop.stop)))

    hints = ir.LoopHints(independent=loop.hints.independent)
    return trees.counting(loop.span, ZERO, indices.divided_up(loop.count + lead, size), block, hints=hints)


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
    size = min(costs.lanes_for(body, plan.target), _LARGEST_TRANSPOSED_TILE)
    if costs.size_of(body) > _LARGEST_TRANSPOSED_BODY or any((own.count.known or size) < size for own in loops):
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
        return [in_blocks(inner, _TRANSPOSED_COLUMNS, lambda columns: tile(rows, columns), across)]

    return [*skews, in_blocks(outer, _equal_share(outer, _MOST_TRANSPOSED_ROWS), some_rows, down)]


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
        is_small = size <= _LARGEST_TRANSPOSED_TILE and costs.size_of(inner.body) <= _LARGEST_TRANSPOSED_BODY
        is_long = (inner.count.known or size) >= size and not costs.is_window(inner)
        return [walk.changed(inner, copies=(size,)) if is_in_order and are_rows and is_small and is_long else inner]

    return trees.inside(loop, in_tiles, ()) if max((*loop.lanes.widths, size)) == size else loop


def in_row_order(plan: Plan, loop: Loop, around: Around, lanes_for: Callable[[Loop], Lanes]) -> ir.Block | None:
    """A vectorised loop whose inner loops go down long columns takes a few rows at a time instead.

    for j: { s = 0; for i: s += a[i, j]; y[j] <- s }
    =>  for j: held[j] <- 0; for each 8 rows: for j: { s = held[j]; for i: s += a[i, j]; held[j] <- s }; for j: …
    """
    if loop.hints == trees.AS_IT_IS or (loop.count.known or _MOST_COLUMNS) <= _FEWEST_COLUMNS:
        return None
    if not any(_goes_down_columns(statement, loop) for statement in loop.body):
        return None
    parts = trees.split_at(loop.body, lambda statement: _goes_down_columns(statement, loop))
    loop, columns = walk.changed(loop, hints=trees.TRUSTED), _equal_share(loop, _MOST_COLUMNS)
    blocks = (
        in_blocks(loop, columns, lambda part: [part])
        if _is_in_place(loop)
        else distributed(plan, loop, parts, columns, around)
    )
    if not blocks:
        return None
    plan.note(loop.span, f"Tiled: its inner loops take {_ROWS_AT_A_TIME} rows at a time, so memory is read in order.")

    def by_rows(part: Loop, _: Around) -> ir.Block:
        part = walk.changed(part, lanes=lanes_for(part))
        down = next((s for s in part.body if isinstance(s, Loop) and _goes_down_columns(s, part)), None)
        if not down:
            return [part]

        def across(rows: Loop) -> ir.Block:
            return [walk.changed(part, body=trees.with_statement(part.body, down, rows))]

        return [walk.changed(in_blocks(down, _ROWS_AT_A_TIME, across), hints=trees.SERIAL)]

    return [walk.changed(trees.inside(blocks, by_rows, around), hints=trees.TRUSTED)]


def _equal_share(loop: Loop, most: int) -> Value:
    """A size for its blocks with which each thread gets as many."""
    if any(isinstance(symbol, Counter) for symbol in loop.count.symbols()):
        return constant(most)
    blocks = indices.larger(indices.divided_up(loop.count, indices.THREADS * most), 1) * indices.THREADS
    return indices.larger(indices.divided_up(loop.count, blocks * _GRAIN), 1) * _GRAIN


def _is_in_place(loop: Loop) -> bool:
    """Whether its total comes from an element and goes back there, so that it needs no other memory."""
    match loop.body:
        case [Set(value=Load() as before) as let, Loop() as inner, Put(value=Get(local=local)) as after]:
            is_same = (before.array, before.indices, let.local) == (after.array, after.indices, local)
            return is_same and after.array not in trees.effects_of([inner]).touched
    return False


def _goes_down_columns(inner: ir.Statement, loop: Loop) -> bool:
    if (
        not isinstance(inner, Loop)
        or inner.hints.cold
        or costs.usual_count(inner) < _FEWEST_ROWS
        or trees.loops_in(inner.body)
    ):
        return False
    walks = [
        [costs.walk_of(*access[:2], own.counter) for own in (inner, loop)] for access in trees.accesses_in(inner.body)
    ]
    return [Walk.FAR, Walk.ADJACENT] in walks
