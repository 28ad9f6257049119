"""Passes a load that crosses rows through a tile in shared memory, so that both it and the stores walk along theirs."""

from nadya.gpu.marks import in_parallel, unless_less
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.device import WARP_THREADS
from nadya.ir.operations import Op
from nadya.kernels import costs, indices, trees
from nadya.kernels.nodes import Array, Create, Load, Loop, Put
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import Symbol, Value, constant

_SHORTEST_SIDE, _MOST_TILES = 16, 3
_MOST_BITS_FOR_LARGE_TILES = 32
"""Of one element of each. A larger tile spreads a thread's index arithmetic over more elements."""


def with_tiles(plan: Plan, band: list[Loop], body: ir.Block) -> ir.Block | None:
    """None if no load needs one."""
    if trees.loops_in(body) or not trees.is_plain(body):
        return None
    *outer, column = band
    for row in reversed(outer):
        is_long = all((loop.count.known or _SHORTEST_SIDE) >= _SHORTEST_SIDE for loop in (row, column))
        if is_long and (loads := _crossing(row, column, body)[:_MOST_TILES]):
            is_large = sum(load.array.element.bits for load in loads) <= _MOST_BITS_FOR_LARGE_TILES
            side = WARP_THREADS * (1 + is_large)
            plan.note(band[0].span, f"It transposes {side} by {side} tiles in shared memory.")
            tiles = trees.nested([loop for loop in outer if loop is not row], [_tiled(row, column, body, loads, side)])
            shorter = indices.smaller(row.count, column.count)
            return unless_less(row.span, shorter, _SHORTEST_SIDE, tiles.copy, trees.nested(band, body))
    return None


def _crossing(row: Loop, column: Loop, body: ir.Block) -> list[Load]:
    written = trees.effects_of(body).writes
    loads = {trees.structure(node): node for node in walk.nodes_in(body) if isinstance(node, Load)}
    return [
        load
        for load in loads.values()
        if load.always_exists
        and load.array not in written
        and load.array.is_alone
        and costs.walk_of(load.array, load.indices, row.counter) is costs.Walk.ADJACENT
        and costs.walk_of(load.array, load.indices, column.counter) is costs.Walk.FAR
    ]


def _tiled(row: Loop, column: Loop, body: ir.Block, loads: list[Load], side: int) -> Loop:
    span = row.span
    # With one more column, the elements of a column lie in different banks.
    tiles = {trees.structure(n): Array("tile", n.array.element, (constant(side), constant(side + 1))) for n in loads}

    def one_tile(top: Value, left: Value) -> ir.Block:
        def fill(across: Value, down: Value) -> ir.Block:
            """Past the edge it loads the last element again, which needs no branch."""
            at: dict[Symbol, Value] = {
                row.counter: indices.smaller(top + down, row.stop - 1),
                column.counter: indices.smaller(left + across, column.stop - 1),
            }
            return trees.substituted([Put(span, tiles[trees.structure(n)], (across, down), n) for n in loads], at)

        def use(down: Value, across: Value) -> ir.Block:
            def from_tile(node: walk.Node) -> walk.Node:
                tile = tiles.get(trees.structure(node)) if isinstance(node, Load) else None
                return trees.load(tile, (across, down), span) if tile else node

            at: dict[Symbol, Value] = {row.counter: top + down, column.counter: left + across}
            exists = [trees.compared(Op.LT, at[loop.counter], loop.stop, span) for loop in (row, column)]
            inside = trees.substituted(trees.transformed(body, from_tile), at)
            return [ir.If(span, build.all_of(exists), inside, [])]

        return [
            *(Create(span, tile) for tile in tiles.values()),
            in_parallel(span, side, lambda a: [in_parallel(span, side, lambda b: fill(a, b))]),
            with_totals(in_parallel(span, side, lambda a: [with_totals(in_parallel(span, side, lambda b: use(a, b)))])),
        ]

    def with_totals(loop: Loop) -> Loop:
        return walk.changed(loop, order=column.order)

    def tile_row(down: Value) -> ir.Block:
        count = indices.divided_up(column.count, side)
        return [
            with_totals(in_parallel(span, count, lambda n: one_tile(row.start + down * side, column.start + n * side)))
        ]

    return with_totals(in_parallel(span, indices.divided_up(row.count, side), tile_row))
