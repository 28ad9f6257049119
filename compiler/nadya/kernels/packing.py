"""Lowers a contraction to packed, register-tiled loops. Each total still takes its terms in the order of the text.

    for each block of columns, of which the right operand fills half of the core's own cache:
        for each block of the depth, if it is too long for that:
            compute the right operand into panels, a few vectors wide
            for each block of rows:
                run the prologue into a tile; update the tile from each panel; run the epilogue from the tile

The update keeps some rows of a panel's width in registers.
"""

from collections.abc import Callable
from typing import Any

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.indices import divided, divided_up, larger, smaller
from nadya.kernels.integer_dots import as_words
from nadya.kernels.nodes import (
    LEAST_WORK_FOR_THREADS,
    WORK_PER_CYCLE,
    Array,
    Create,
    Lanes,
    Load,
    Loop,
    Put,
    Set,
    Threads,
)
from nadya.kernels.numbering import counters_at, flat_position, part_of_nest
from nadya.kernels.plan import Plan, Product
from nadya.kernels.threading import THREADED
from nadya.kernels.tiny_products import unless_tiny
from nadya.regions.symbolic import ONE, ZERO, Value, constant

_ROWS = 6
_ROWS_IF_TRANSPOSED = 48
"""A multiple of the rows in registers, and of those in a transposed tile."""
_MOST_PANELS = 8
_ROWS_PER_PACKING = 16
"""Packing takes about as long as updating so many."""

_Element = tuple[Value, Value]


def lower_contraction(plan: Plan, found: Contraction, as_written: Loop) -> ir.Block:
    packer = _Packer(plan, found)
    words = f", with {packer.words.group} products to an instruction" if packer.words else ""
    sentence = f"A contraction: packed, and computed in registers in tiles of {_ROWS} by {packer.width}{words}."
    for loop in (*found.batch, *found.rows, *found.columns, *found.depth):
        plan.note(loop.span, sentence)
    body = packer.whole()
    operands = [
        [n.array for e in side for n in walk.descendants(e) if isinstance(n, Load)]
        for side in (found.lefts, found.rights)
    ]
    plan.products.append(Product(trees.total_count(found.rows), trees.total_count(found.columns), *operands))
    if any(loop.threads for loop in trees.loops_in(body)):
        plan.note(found.rows[0].span, THREADED)
    return unless_tiny(plan, found, as_written, packer.columns, trees.nested(found.batch, body))


class _Packer:
    """Each method builds one level of the nest, and leaves in attributes what the levels inside it need."""

    def __init__(self, plan: Plan, found: Contraction) -> None:
        self._found, self._plan, self._span = found, plan, found.update.span
        self._number, self._lanes = (
            _element(trees.get(found.update.local)),
            costs.lanes_for([found.update], plan.target),
        )
        self.width = self._lanes * (4 if plan.target.registers >= 32 else 2)
        self.words = as_words(found, plan.target)
        self.columns = _bounding_box(found)
        self._is_triangle = self.columns != found.columns
        lefts, row, step = found.lefts, found.rows[-1], found.depth[-1]
        self._is_transposed = any(_walks(left, row) and not _walks(left, step) for left in lefts)
        self._block_height = _ROWS_IF_TRANSPOSED if self._is_transposed else _ROWS

    def _named(self, block: list[ir.Statement], name: str, value: Value) -> Value:
        return trees.named(block, name, value, self._span)

    def _counting(self, stop: Value, body: Callable[[Value], ir.Block], start: Value = ZERO, **fields: Any) -> Loop:
        return trees.counting(self._span, start, stop, body, **{"hints": trees.AS_IT_IS, **fields})

    def _threads(self, rows: Value | int, columns: Value, depth: Value) -> Threads | None:
        """Two vectors are updated in each cycle."""
        work = divided(columns * depth * rows * WORK_PER_CYCLE, 2 * self._lanes)
        is_small = work.known is not None and work.known < LEAST_WORK_FOR_THREADS
        return None if is_small or not self._plan.may_thread else Threads(work, 1)

    def whole(self) -> ir.Block:
        found, block = self._found, list[ir.Statement]()
        self._row_count = self._named(block, "rows", trees.total_count(found.rows))
        self._column_count = self._named(block, "columns", trees.total_count(self.columns))
        step_bytes = self.width * sum(_element(right).bits // 8 for right in (self.words or found).rights)
        most_steps = constant(max(1, self._plan.target.own_cache_bytes // 2 // step_bytes))
        outermost, inner = larger(found.depth[0].count, 0), trees.total_count(found.depth[1:])
        self._depth_step = self._named(block, "step", larger(divided(most_steps, larger(inner, 1)), 1))
        self._depth_blocks = self._named(block, "cuts", larger(divided_up(outermost, self._depth_step), 1))
        self._room = self._named(block, "room", smaller(outermost, self._depth_step) * inner)
        fitting = smaller(divided(most_steps, larger(self._room, 1)), _MOST_PANELS)
        self._panels = self._named(
            block, "panels", larger(smaller(fitting, divided_up(self._column_count, self.width)), 1)
        )
        self._block_width = self._panels * self.width
        threads = self._threads(self._row_count, self._column_count, outermost * inner)
        return [
            *block,
            self._counting(divided_up(self._column_count, self._block_width), self._column_block, threads=threads),
        ]

    def _column_block(self, number: Value) -> ir.Block:
        block: list[ir.Statement] = []
        self._first = self._named(block, "first", number * self._block_width)
        self._used = self._named(block, "used", smaller(self._block_width, self._column_count - self._first))
        is_cut = smaller(self._depth_blocks - 1, 1)
        self._unfinished = Array("unfinished", self._number, (self._row_count * is_cut, self._block_width))
        blocks = self._counting(self._depth_blocks, self._depth_block, hints=trees.SERIAL)
        return [*block, Create(self._span, self._unfinished), blocks]

    def _depth_block(self, number: Value) -> ir.Block:
        (outermost, *inner), span = self._found.depth, self._span
        start = outermost.start + number * self._depth_step
        self._depth = [
            walk.changed(outermost, start=start, stop=smaller(start + self._depth_step, outermost.stop)),
            *inner,
        ]
        self._is_first = trees.compared(Op.EQ, number, ZERO, span)
        self._is_last = trees.compared(Op.EQ, number, self._depth_blocks - 1, span)
        shape, size = (self._panels, self._room, constant(self.width)), (self._used, self._room)
        rights = [Array("panels", _element(right), shape) for right in self._found.rights]
        self._packed = self.words.panels(*shape) if self.words else rights
        row_blocks = divided_up(self._row_count, self._block_height)
        return [
            *(Create(span, array) for array in self._packed),
            self._counting(
                divided_up(self._used, self.width), self._pack_panel, threads=self._threads(_ROWS_PER_PACKING, *size)
            ),
            self._counting(row_blocks, self._row_block, threads=self._threads(self._row_count, *size)),
        ]

    def _pack_panel(self, panel: Value) -> ir.Block:
        first, count = self._first + panel * self.width, smaller(self._used - panel * self.width, self.width)
        depth = [walk.changed(loop, hints=trees.AS_IT_IS) for loop in self._depth]

        def pack(right: ir.Expr, array: Array, at: tuple[Value, ...]) -> ir.Statement:
            def column(position: Value) -> ir.Block:
                put = Put(self._span, array, (*at, flat_position(depth), position - first), right)
                return trees.nested(depth, [put]) if has_short_runs else [put]

            # Rows that end inside a panel leave short runs, so then the depth goes inside the vectors.
            has_short_runs = len(self.columns) > 1 and _walks(right, self.columns[-1])
            nest: ir.Statement = part_of_nest(self.columns, first, first + count, column)
            if len(self.columns) == 1:
                (nest,) = trees.nested(depth, [nest])
            elif not has_short_runs:
                nest = walk.map_blocks(nest, lambda row: trees.nested(depth, row))
            return trees.duplicated([nest])[0]

        if self.words:
            return self.words.pack_right(pack, self._packed, panel, trees.total_count(depth), count)
        return [pack(right, array, (panel,)) for right, array in zip(self._found.rights, self._packed)]

    def _row_block(self, number: Value) -> ir.Block:
        found, span, total, block = self._found, self._span, self._found.update.local, list[ir.Statement]()
        self._top = number * self._block_height
        self._height = smaller(self._row_count - self._top, self._block_height)
        self._tile = tile = Array("tile", self._number, (constant(self._block_height), self._block_width))
        first, end = (self._named(block, "bound", bound) for bound in self._columns_of_block())

        def unfinished(at: _Element) -> _Element:
            return self._top + at[0], at[1]

        def begin(at: _Element) -> ir.Block:
            return [*found.prologue, Put(span, tile, at, trees.get(total))]

        is_constant = all(isinstance(s, Set) and isinstance(s.value, ir.Const) for s in found.prologue)
        starts = [self._in_whole_vectors(begin) if is_constant else self._each_total(begin)]
        ends = [self._each_total(lambda at: [Set(span, total, trees.load(tile, at, span), True), *found.epilogue])]
        resume = self._in_whole_vectors(
            lambda at: [Put(span, tile, at, trees.load(self._unfinished, unfinished(at), span))]
        )
        suspend = self._in_whole_vectors(
            lambda at: [Put(span, self._unfinished, unfinished(at), trees.load(tile, at, span))]
        )
        is_cut, packing = self._depth_blocks != ONE, self._pack_lefts()
        work: ir.Block = [
            Create(span, tile),
            *([ir.If(span, self._is_first, starts, [resume])] if is_cut else starts),
            *packing,
            self._counting(
                divided_up(end, self.width),
                lambda panel: [self._update(panel, end)],
                divided(first, self.width),
                hints=trees.SERIAL,
            ),
            *([ir.If(span, self._is_last, ends, [suspend])] if is_cut else ends),
        ]
        return [
            *block,
            *([ir.If(span, trees.compared(Op.LT, first, end, span), work, [])] if self._is_triangle else work),
        ]

    def _in_row(self, row: Value, body: ir.Block) -> ir.Block:
        return trees.duplicated(body, counters_at(self._found.rows, self._top + row))

    def _each_total(self, body: Callable[[_Element], ir.Block]) -> Loop:
        """`body` is given its place in the tile."""

        def row(at: Value) -> ir.Block:
            first, end = (self._first + bound for bound in self._own_columns())
            return self._in_row(at, [part_of_nest(self.columns, first, end, lambda n: body((at, n - self._first)))])

        return self._counting(self._height, row)

    def _in_whole_vectors(self, body: Callable[[_Element], ir.Block]) -> ir.Statement:
        columns, lanes = divided_up(self._used, self._lanes) * self._lanes, Lanes((self._lanes,), 1)
        rows = self._counting(
            self._height, lambda row: [self._counting(columns, lambda n: body((row, n)), lanes=lanes, is_whole=True)]
        )
        return trees.duplicated([rows])[0]

    def _own_columns(self) -> _Element:
        """The bounds of those in this block that the current row has."""
        if not self._is_triangle:
            return ZERO, self._used
        (own,), before = self._found.columns, self.columns[0].start + self._first
        return larger(own.start - before, 0), smaller(own.stop - before, self._used)

    def _columns_of_block(self) -> _Element:
        row, (first, end) = self._found.rows[0], self._own_columns()
        rows = [(row.counter, row.start + self._top, row.start + self._top + self._height)]
        return indices.extreme(first, rows, False, id), indices.extreme(end, rows, True, id)

    def _pack_lefts(self) -> ir.Block:
        """An operand that is only an element is read where it lies."""
        span, shape, depth = self._span, (constant(self._block_height), self._room), self._depth
        if self.words:
            self._lefts = [(self.words.left, self.words.rows(*shape))]
        else:
            wanted = [left for left in self._found.lefts if self._is_transposed or not isinstance(left, Load)]
            self._lefts = [(left, Array("rows", _element(left), shape)) for left in wanted]

        def pack(left: ir.Expr, array: Array) -> Loop:
            def row(at: Value) -> ir.Block:
                put = Put(span, array, (at, flat_position(depth)), left)
                return self._in_row(
                    at, trees.nested([walk.changed(loop, hints=trees.AS_IT_IS) for loop in depth], [put])
                )

            return self._counting(self._height, row)

        def pad(array: Array) -> ir.Block:
            words, count = self.words, trees.total_count(depth)
            return [self._counting(self._height, lambda at: words.padding(array, at, count))] if words else []

        return [new for left, array in self._lefts for new in (Create(span, array), pack(left, array), *pad(array))]

    def _update(self, panel: Value, end: Value) -> Loop:
        """Where fewer rows are left than fit in registers, the last is computed several times."""
        found, span, total, step = self._found, self._span, self._found.update.local, flat_position(self._depth)

        def element(row: Value, own_row: Value, column: Value) -> ir.Block:
            at = row, panel * self.width + column
            if self.words:
                operands = self._lefts[0][1], own_row, self._packed, panel, column
                steps = self.words.update(total, *operands, trees.total_count(self._depth))
            else:
                reads = [(left, trees.load(array, (own_row, step), span)) for left, array in self._lefts]
                reads += [(r, trees.load(a, (panel, step, column), span)) for r, a in zip(found.rights, self._packed)]
                update = _with_operands(found.update, {trees.structure(operand): read for operand, read in reads})
                steps = trees.nested(
                    [walk.changed(loop, hints=trees.SERIAL) for loop in self._depth],
                    [update],
                )
            start = Set(span, total, trees.load(self._tile, at, span), declares=True)
            return [start, *steps, Put(span, self._tile, at, trees.get(total))]

        # Whole vectors where the panel has them: what lies beyond the diagonal of a triangle is not used.
        end = smaller(divided_up(end, self._lanes) * self._lanes, self._used) if self._is_triangle else end
        count = smaller(end - panel * self.width, self.width)
        widths = tuple(width for width in (self.width, self.width // 2) if width > self._lanes)
        lanes = costs.lanes_of(widths, self._lanes, [self._tile, *self._packed], self._plan.target)

        def row(at: Value) -> ir.Block:
            own = smaller(at, self._height - 1)
            return self._in_row(own, [self._counting(count, lambda column: element(at, own, column), lanes=lanes)])

        rows = constant(_ROWS) if self._block_height == _ROWS else divided_up(self._height, _ROWS) * _ROWS
        return self._counting(rows, row, copies=(_ROWS,), is_whole=True)


def _element(value: ir.Expr) -> Scalar:
    assert isinstance(value.type, Scalar)
    return value.type


def _walks(value: ir.Expr, loop: Loop) -> bool:
    """Whether the loop reads it along a row."""
    loads = [node for node in walk.descendants(value) if isinstance(node, Load)]
    return any(costs.walk_of(load.array, load.indices, loop.counter) is costs.Walk.ADJACENT for load in loads)


def _bounding_box(found: Contraction) -> list[Loop]:
    """The columns that any row has."""
    row, column = found.rows[0], found.columns[0]
    if not indices.mentions([column.start, column.stop], [row.counter]):
        return found.columns
    rows = [(row.counter, row.start, row.stop)]
    start, stop = indices.extreme(column.start, rows, False, id), indices.extreme(column.stop, rows, True, id)
    return [walk.changed(column, start=start, stop=stop)]


def _with_operands(node: walk.N, reads: dict[tuple[object, ...], Load]) -> walk.N:
    found = reads.get(trees.structure(node)) if isinstance(node, ir.Expr) else None
    return found or walk.map_parts(node, lambda part: _with_operands(part, reads))  # type: ignore[return-value]
