"""Cuts loops into blocks, and so tiles a nest that cannot be interchanged into walking rows alone."""

from collections.abc import Callable

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.distribution import distributed
from nadya.kernels.nodes import Get, Lanes, Load, Loop, Put, Set, varies
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ZERO, Value, constant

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
    loop, columns = walk.changed(loop, hints=trees.TRUSTED), equal_share(loop, _MOST_COLUMNS)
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


def equal_share(loop: Loop, most: int) -> Value:
    """A size for its blocks with which each thread gets as many."""
    if varies(loop.count):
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
