"""Lowers a contraction to packed, register-tiled loops. Each total still takes its terms in the order of the text.

    for each block of columns, of which the right operand fills half of the core's own cache:
        for each block of the depth, if it is too long for that:
            compute the right operand into panels, a few vectors wide
            for each block of rows:
                run the prologue into a tile; update the tile from each panel; run the epilogue from the tile

The update keeps some rows of a panel's width in registers.
"""

from collections.abc import Callable

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.integer_dots import Words, as_words
from nadya.kernels.nodes import LEAST_WORK_FOR_THREADS, WORK_PER_CYCLE, Array, Create, Load, Loop, Put, Set, Threads
from nadya.kernels.plan import Plan
from nadya.kernels.threading import THREADED
from nadya.regions.symbolic import DIVISION, ONE, ZERO, Value, constant

_ROWS = 6
_ROWS_IF_TRANSPOSED = 48
"""A multiple of the rows in registers, and of those in a transposed tile."""
_MOST_PANELS = 8
_ROWS_PER_PACKING = 16
"""Packing takes about as long as updating so many."""
_ROW_LOOP = ir.LoopHints(independent=True, unroll=1)


def lower_contraction(plan: Plan, found: Contraction) -> ir.Block:
    packer = _Packer(plan, found)
    words = f", with {packer.words.group} products to an instruction" if packer.words else ""
    sentence = f"A contraction: packed, and computed in registers in tiles of {_ROWS} by {packer.width}{words}."
    for loop in (*found.batch, *found.rows, *found.columns, *found.depth):
        plan.note(loop.span, sentence)
    blocks = indices.divided_up(packer.column_count, packer.block_width)
    threads = packer.threads(packer.row_count, packer.column_count, trees.total_count(found.depth))
    if threads:
        plan.note(found.rows[0].span, THREADED)
    return trees.nested(found.batch, [packer.counting(ZERO, blocks, packer.column_block, threads=threads)])


class _Packer:
    def __init__(self, plan: Plan, found: Contraction) -> None:
        self.found, self.span, self.target = found, found.update.span, plan.target
        self.is_shared = plan.is_shared
        total = found.update.local.type
        assert isinstance(total, Scalar)
        self.number, self.lanes = total, costs.lanes_for([found.update], plan.target)
        self.width = self.lanes * (4 if plan.target.registers >= 32 else 2)
        self.words: Words | None = as_words(found, plan.target)
        self.columns = _bounding_box(found)
        self.row_count, self.column_count = trees.total_count(found.rows), trees.total_count(self.columns)

        step_bytes = self.width * sum(_element(right).bits // 8 for right in (self.words or found).rights)
        most_steps = constant(max(1, plan.target.own_cache_bytes // 2 // step_bytes))
        inner, outermost = trees.total_count(found.depth[1:]), found.depth[0]
        self.depth_step = indices.larger(indices.applied(DIVISION, most_steps, indices.larger(inner, 1)), 1)
        self.depth_blocks = indices.larger(indices.divided_up(outermost.count, self.depth_step), 1)
        self.room = indices.larger(indices.smaller(outermost.count, self.depth_step), 0) * inner
        panels = indices.applied(DIVISION, most_steps, indices.larger(self.room, 1))
        panels = indices.smaller(
            indices.smaller(panels, _MOST_PANELS), indices.divided_up(self.column_count, self.width)
        )
        self.panels = indices.larger(panels, 1)
        self.block_width = self.panels * self.width
        along_rows = [_walks(left, found.rows[-1]) and not _walks(left, found.depth[-1]) for left in found.lefts]
        self.is_transposed = any(along_rows)
        self.block_height = _ROWS_IF_TRANSPOSED if self.is_transposed else _ROWS

    def counting(self, start: Value, stop: Value, body: Callable[[Value], ir.Block], **fields: object) -> Loop:
        return trees.counting(self.span, start, stop, body, **{"hints": trees.TRUSTED, **fields})

    def threads(self, rows: Value | int, columns: Value, depth: Value) -> Threads | None:
        """Two vectors are updated in each cycle."""
        work = indices.applied(DIVISION, columns * depth * rows * WORK_PER_CYCLE, constant(2 * self.lanes))
        is_small = work.known is not None and work.known < LEAST_WORK_FOR_THREADS
        return None if is_small or self.is_shared else Threads(work, 1)

    def column_block(self, number: Value) -> ir.Block:
        self.first = number * self.block_width
        self.end = indices.smaller(self.first + self.block_width, self.column_count)
        self.used_panels = indices.divided_up(self.end - self.first, self.width)
        is_cut = indices.smaller(self.depth_blocks - 1, 1)
        self.unfinished = Array("unfinished", self.number, (self.row_count * is_cut, self.block_width))
        blocks = self.counting(ZERO, self.depth_blocks, self._depth_block, hints=trees.SERIAL)
        return [Create(self.span, self.unfinished), blocks]

    def _depth_block(self, number: Value) -> ir.Block:
        outermost, *inner = self.found.depth
        start = outermost.start + number * self.depth_step
        stop = indices.smaller(start + self.depth_step, outermost.stop)
        self.depth = [walk.changed(outermost, start=start, stop=stop), *inner]
        self.is_first = trees.compared(Op.EQ, number, ZERO, self.span)
        self.is_last = trees.compared(Op.EQ, number, self.depth_blocks - 1, self.span)
        size, row_blocks = (self.end - self.first, self.room), indices.divided_up(self.row_count, self.block_height)
        shape = self.panels, self.room, constant(self.width)
        if self.words:
            self.packed = self.words.panels(*shape)
        else:
            self.packed = [Array("panels", _element(right), shape) for right in self.found.rights]
        return [
            *(Create(self.span, array) for array in self.packed),
            self.counting(ZERO, self.used_panels, self._pack_panel, threads=self.threads(_ROWS_PER_PACKING, *size)),
            self.counting(ZERO, row_blocks, self._row_block, threads=self.threads(self.row_count, *size)),
        ]

    def _pack_panel(self, panel: Value) -> ir.Block:
        first = self.first + panel * self.width
        end = indices.smaller(first + self.width, self.end)

        def pack(right: ir.Expr, array: Array, at: tuple[Value, ...]) -> ir.Statement:
            def column(position: Value) -> ir.Block:
                put = Put(self.span, array, (*at, trees.flat_position(self.depth), position - first), right)
                return trees.nested(_trusted(self.depth), [put]) if is_short else [put]

            # Rows that end inside a panel leave short runs, so then the depth goes inside the vectors.
            is_short = len(self.columns) > 1 and _walks(right, self.columns[-1])
            columns = [trees.part_of_nest(self.columns, first, end, column)]
            if len(self.columns) > 1 and not is_short:
                (rows,) = columns
                columns = [walk.changed(rows, body=trees.nested(_trusted(self.depth), rows.body))]
            return trees.duplicated(columns if len(self.columns) > 1 else trees.nested(_trusted(self.depth), columns))[
                0
            ]

        if self.words:
            return self.words.pack_right(pack, self.packed, panel, trees.total_count(self.depth), end - first)
        return [pack(right, array, (panel,)) for right, array in zip(self.found.rights, self.packed)]

    def _row_block(self, number: Value) -> ir.Block:
        found, span = self.found, self.span
        top = number * self.block_height
        height = indices.smaller(self.row_count - top, self.block_height)
        tile = Array("tile", self.number, (constant(self.block_height), self.block_width))

        def in_row(row: Value, body: ir.Block) -> list[ir.Statement]:
            return trees.duplicated(body, trees.counters_at(found.rows, top + row))

        def each_total(body: Callable[[tuple[Value, Value]], ir.Block]) -> Loop:
            def row(at: Value) -> ir.Block:
                first, end = self._own_columns()
                columns = trees.part_of_nest(self.columns, first, end, lambda column: body((at, column - self.first)))
                return in_row(at, [columns])

            return self.counting(ZERO, height, row, hints=_ROW_LOOP)

        def kept(at: tuple[Value, Value]) -> tuple[Value, Value]:
            return top + at[0], at[1]

        total = found.update.local
        begin = each_total(lambda at: [*found.prologue, Put(span, tile, at, trees.get(total))])
        finish = each_total(lambda at: [Set(span, total, trees.load(tile, at, span), declares=True), *found.epilogue])
        resume = each_total(lambda at: [Put(span, tile, at, trees.load(self.unfinished, kept(at), span))])
        suspend = each_total(lambda at: [Put(span, self.unfinished, kept(at), trees.load(tile, at, span))])
        packing, lefts = self._lefts(height, in_row)
        first, end = self._columns_of_rows(top, height)
        panels = indices.applied(DIVISION, first, constant(self.width)), indices.divided_up(end, self.width)
        work: ir.Block = [
            Create(span, tile),
            ir.If(span, self.is_first, [begin], [resume] * (self.depth_blocks != ONE)),
            *packing,
            self.counting(
                *panels, lambda panel: [self._update(tile, panel, height, end, lefts, in_row)], hints=trees.SERIAL
            ),
            ir.If(span, self.is_last, [finish], [suspend] * (self.depth_blocks != ONE)),
        ]
        return (
            work if self.columns == found.columns else [ir.If(span, trees.compared(Op.LT, first, end, span), work, [])]
        )

    def _own_columns(self) -> tuple[Value, Value]:
        """The numbers of those in this block that the current row has."""
        if self.columns == self.found.columns:
            return self.first, self.end
        (own,), (box,) = self.found.columns, self.columns
        return indices.larger(own.start - box.start, self.first), indices.smaller(own.stop - box.start, self.end)

    def _columns_of_rows(self, top: Value, height: Value) -> tuple[Value, Value]:
        """Counted from the block's first."""
        first, end = self._own_columns()
        row = self.found.rows[0]
        rows = [(row.counter, row.start + top, row.start + top + height)]
        first, end = (indices.extreme(bound, rows, upwards, id) for bound, upwards in ((first, False), (end, True)))
        return first - self.first, end - self.first

    def _lefts(
        self, height: Value, in_row: Callable[[Value, ir.Block], ir.Block]
    ) -> tuple[ir.Block, list[Array | None]]:
        """An operand that is only an element is read where it lies."""
        if self.words:
            operands, arrays = [self.words.left], [self.words.rows(constant(self.block_height), self.room)]
        else:
            operands = self.found.lefts
            arrays = [Array("rows", _element(left), (constant(self.block_height), self.room)) for left in operands]
        is_packed = [self.is_transposed or bool(self.words) or not isinstance(left, Load) for left in operands]
        statements: list[ir.Statement] = []
        for left, array in [pair for pair, wanted in zip(zip(operands, arrays), is_packed) if wanted]:

            def row(at: Value, left: ir.Expr = left, array: Array = array) -> ir.Block:
                put = Put(self.span, array, (at, trees.flat_position(self.depth)), left)
                padding = self.words.padding(array, (at,), trees.total_count(self.depth)) if self.words else []
                return in_row(at, [*trees.nested(_trusted(self.depth), [put]), *padding])

            statements += [Create(self.span, array), self.counting(ZERO, height, row, hints=_ROW_LOOP)]
        return statements, [array if wanted else None for array, wanted in zip(arrays, is_packed)]

    def _update(
        self,
        tile: Array,
        panel: Value,
        height: Value,
        end: Value,
        lefts: list[Array | None],
        in_row: Callable[[Value, ir.Block], ir.Block],
    ) -> Loop:
        found, span, total = self.found, self.span, self.found.update.local
        step = trees.flat_position(self.depth)

        def element(row: Value, column: Value) -> ir.Block:
            at = row, panel * self.width + column
            start: ir.Expr = trees.load(tile, at, span)
            if self.words and lefts[0]:
                steps = self.words.update(
                    total, lefts[0], row, self.packed, panel, column, trees.total_count(self.depth)
                )
            else:
                reads = {
                    **{trees.structure(e): trees.load(a, (row, step), span) for e, a in zip(found.lefts, lefts) if a},
                    **{
                        trees.structure(e): trees.load(a, (panel, step, column), span)
                        for e, a in zip(found.rights, self.packed)
                    },
                }
                depth = [walk.changed(loop, hints=trees.SERIAL) for loop in self.depth]
                steps = trees.nested(depth, [_with_operands(found.update, reads)])
            return [Set(span, total, start, declares=True), *steps, Put(span, tile, at, trees.get(total))]

        # Whole vectors where the panel has them: what lies beyond the diagonal of a triangle is not used.
        wanted = indices.divided_up(end, self.lanes) * self.lanes if self.columns != found.columns else end
        count = indices.smaller(indices.smaller(wanted, self.end - self.first) - panel * self.width, self.width)
        widths = tuple(width for width in (self.width, self.width // 2) if width > self.lanes)
        lanes = costs.lanes_of(widths, self.lanes, [tile, *self.packed], self.target)

        def row(at: Value) -> ir.Block:
            return in_row(at, [self.counting(ZERO, count, lambda column: element(at, column), lanes=lanes)])

        return self.counting(ZERO, height, row, copies=(_ROWS, 2))


def _element(value: ir.Expr) -> Scalar:
    assert isinstance(value.type, Scalar)
    return value.type


def _trusted(loops: list[Loop]) -> list[Loop]:
    return [walk.changed(loop, hints=trees.TRUSTED) for loop in loops]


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
