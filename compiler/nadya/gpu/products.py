"""Tiles a contraction: a block keeps slices of its operands in shared memory, and a thread its totals in registers.

While one slice is used, the next is loaded. Each total is still updated in the order of the text.
"""

from collections.abc import Callable, Sequence
from functools import partial

from nadya.gpu.marks import VECTOR_BYTES, CreateOwn, in_parallel, unless_less
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.device import MOST_THREADS
from nadya.ir.operations import Op
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.indices import divided, divided_up, smaller
from nadya.kernels.nodes import Array, Create, Lanes, Loop, Put, Set
from nadya.kernels.numbering import counters_at
from nadya.kernels.plan import Plan
from nadya.regions.symbolic import REMAINDER, ZERO, Symbol, Value, constant

_THREADS_A_SIDE, _RUN, _SLICE = 16, 4, 8
"""A thread's totals lie in runs of adjacent rows and columns. A slice has so many steps of the reduction."""
_LEAST_SIDE, _FEWEST_LARGE_TILES = 16, 100
_LARGEST_EPILOGUE = 60
"""In instructions, for large tiles, which have it 64 times."""


def tiled_product(plan: Plan, found: Contraction, plain: ir.Block) -> ir.Block | None:
    """`plain` is for a result with only a few rows or columns."""
    loops = [*found.batch, *found.rows, *found.columns, *found.depth]
    if not (_is_rectangular(loops) and trees.is_plain([*found.prologue, *found.epilogue])):
        return None
    span, (rows, columns) = found.rows[0].span, map(trees.total_count, (found.rows, found.columns))
    plan.note(span, "A contraction, tiled through shared memory and registers.")

    def tiled() -> ir.Block:
        small, side = _Tiling(found, 1).grid(), 2 * _RUN * _THREADS_A_SIDE
        if _bits(found.update.value) > 32 or costs.size_of([*found.prologue, *found.epilogue]) > _LARGEST_EPILOGUE:
            return small
        tiles = trees.total_count(found.batch) * divided(rows, side) * divided(columns, side)
        return unless_less(span, tiles, _FEWEST_LARGE_TILES, _Tiling(found, 2).grid, small)

    return unless_less(span, smaller(rows, columns), _LEAST_SIDE, tiled, plain)


def _is_rectangular(loops: Sequence[Loop]) -> bool:
    return not indices.mentions([b for loop in loops for b in (loop.start, loop.stop)], [own.counter for own in loops])


def _bits(value: ir.Expr) -> int:
    assert isinstance(value.type, Scalar)
    return value.type.bits


class _Operand:
    def __init__(self, value: ir.Expr, loops: list[Loop], depth: list[Loop], runs: int) -> None:
        assert isinstance(value.type, Scalar)
        self.value, self.loops, self.side = value, loops, runs * _RUN * _THREADS_A_SIDE
        self.width = min(_RUN, VECTOR_BYTES * 8 // value.type.bits)
        """The elements that a thread reads from a slice at once."""
        # The padding keeps vectors aligned, and puts the steps of one row in different banks.
        self.slices = Array("slices", value.type, tuple(map(constant, (2, _SLICE, self.side + _RUN))))
        self.loaded = Array("next", value.type, (constant(self.side * _SLICE // MOST_THREADS),))
        self.held = Array("held", value.type, (constant(runs * _RUN),))
        accesses = trees.accesses_in([Set(value.span, build.temporary(value.type, value.span), value)])
        self._lies_along_depth = any(costs.walk_of(*a[:2], depth[-1].counter) is costs.Walk.ADJACENT for a in accesses)

    def share_of(self, thread: Value, turn: Value) -> tuple[Value, Value]:
        """The step and the position that a thread loads, such that a warp's are adjacent in memory."""
        minor = _SLICE if self._lies_along_depth else self.side
        pair = _remainder(thread, minor), divided(thread, minor) + turn * (MOST_THREADS // minor)
        return pair if self._lies_along_depth else (pair[1], pair[0])


class _Tiling:
    def __init__(self, found: Contraction, runs: int) -> None:
        self._found, self._runs, self._span = found, runs, found.rows[0].span
        self._sides = [
            [_Operand(value, loops, found.depth, runs) for value in values]
            for values, loops in ((found.lefts, found.rows), (found.rights, found.columns))
        ]
        self._operands, self._depth = [*self._sides[0], *self._sides[1]], trees.total_count(found.depth)
        assert isinstance(found.update.local.type, Scalar)
        self._totals = Array("totals", found.update.local.type, (constant(runs * _RUN),) * 2)
        self._corner = [ZERO, ZERO]

    def grid(self) -> ir.Block:
        found, side = self._found, self._operands[0].side
        down, across = (divided_up(trees.total_count(loops), side) for loops in (found.rows, found.columns))
        tiles = in_parallel(
            self._span, down, lambda a: [in_parallel(self._span, across, lambda b: self._tile(a * side, b * side))]
        )
        batch = [walk.changed(loop, hints=trees.TRUSTED, is_parallel=True) for loop in found.batch]
        return trees.nested(batch, [tiles])

    def _tile(self, top: Value, left: Value) -> ir.Block:
        span, whole, self._corner = self._span, divided(self._depth, _SLICE), [top, left]

        def fill(first: Value, thread: Value) -> ir.Block:
            return [*self._load(first, thread, may_overrun=True), *self._keep(ZERO, thread)]

        def use_slice(number: Value, thread: Value) -> ir.Block:
            has_next, half = trees.compared(Op.LT, number + 1, whole, span), _remainder(number, 2)
            return [
                ir.If(span, has_next, self._load((number + 1) * _SLICE, thread, may_overrun=False), []),
                self._unrolled(_SLICE, lambda step: self._step(number, half, step, thread)),
                ir.If(span, has_next, self._keep(-half + 1, thread), []),
            ]

        def use_rest(thread: Value) -> ir.Block:
            count, hints = self._depth - whole * _SLICE, ir.LoopHints(unroll=1)
            return [trees.counting(span, ZERO, count, lambda step: self._step(whole, ZERO, step, thread), hints=hints)]

        def start(thread: Value) -> ir.Block:
            first = ir.If(span, trees.compared(Op.GT, whole, ZERO, span), fill(ZERO, thread), [])
            return [*self._for_each_total(thread, self._prologue), first]

        rest = [self._by_threads(partial(fill, whole * _SLICE)), self._by_threads(use_rest)]
        return [
            *(Create(span, operand.slices) for operand in self._operands),
            *(CreateOwn(span, array) for operand in self._operands for array in (operand.loaded, operand.held)),
            CreateOwn(span, self._totals),
            self._by_threads(start),
            trees.counting(span, ZERO, whole, lambda n: [self._by_threads(partial(use_slice, n))], hints=trees.SERIAL),
            ir.If(span, trees.compared(Op.GT, self._depth, whole * _SLICE, span), rest, []),
            self._by_threads(lambda thread: self._for_each_total(thread, self._epilogue)),
        ]

    def _by_threads(self, body: Callable[[Value], ir.Block]) -> Loop:
        """Each thread has one iteration."""
        return in_parallel(self._span, MOST_THREADS, body)

    def _unrolled(self, count: int, body: Callable[[Value], ir.Block]) -> Loop:
        return trees.counting(self._span, ZERO, constant(count), body, hints=ir.LoopHints(unroll=count))

    def _load(self, first: Value, thread: Value, may_overrun: bool) -> ir.Block:
        """Past an edge it loads the last element again. No total that is kept depends on those."""

        def load(operand: _Operand, corner: Value, turn: Value) -> ir.Block:
            step, position = operand.share_of(thread, turn)
            at = counters_at(operand.loops, smaller(corner + position, trees.total_count(operand.loops) - 1))
            at |= counters_at(
                self._found.depth, smaller(first + step, self._depth - 1) if may_overrun else first + step
            )
            return trees.substituted([Put(self._span, operand.loaded, (turn,), operand.value)], at)

        return [
            self._unrolled(operand.loaded.extents[0].constant, partial(load, operand, corner))
            for operands, corner in zip(self._sides, self._corner)
            for operand in operands
        ]

    def _keep(self, half: Value, thread: Value) -> ir.Block:
        def keep(operand: _Operand, turn: Value) -> ir.Block:
            at = (half, *operand.share_of(thread, turn))
            return [Put(self._span, operand.slices, at, trees.load(operand.loaded, [turn], self._span))]

        return [self._unrolled(own.loaded.extents[0].constant, partial(keep, own)) for own in self._operands]

    def _offsets(self, thread: Value) -> list[Value]:
        """Of its first row and column in the tile. A warp covers 4 by 8 threads, so it reads few different vectors."""
        row = divided(thread, 64) * 4 + _remainder(divided(thread, 8), 4)
        column = _remainder(divided(thread, 32), 2) * 8 + _remainder(thread, 8)
        return [row * _RUN, column * _RUN]

    def _positions(self, thread: Value, at: Sequence[Value]) -> list[Value]:
        """The row and column of one of a thread's totals."""
        return [
            corner + offset + divided(i, _RUN) * (_RUN * _THREADS_A_SIDE) + _remainder(i, _RUN)
            for corner, offset, i in zip(self._corner, self._offsets(thread), at)
        ]

    def _step(self, number: Value, half: Value, step: Value, thread: Value) -> ir.Block:
        span, found, count = self._span, self._found, self._runs * _RUN

        def hold(operand: _Operand, offset: Value, first: int) -> Loop:
            place = offset + first // _RUN * _RUN * _THREADS_A_SIDE + first % _RUN

            def one(lane: Value) -> ir.Block:
                return [
                    Put(
                        span,
                        operand.held,
                        (lane + first,),
                        trees.load(operand.slices, (half, step, place + lane), span),
                    )
                ]

            return trees.counting(
                span, ZERO, constant(operand.width), one, lanes=Lanes((operand.width,), 1), is_whole=True
            )

        def update(*at: Value) -> ir.Block:
            held = {
                trees.structure(own.value): trees.load(own.held, [i], span)
                for side, i in zip(self._sides, at)
                for own in side
            }
            held[trees.structure(trees.get(found.update.local))] = trees.load(self._totals, at, span)

            def rewrite(node: walk.Node) -> walk.Node:
                return held.get(trees.structure(node)) or walk.map_parts(node, rewrite)

            counters = counters_at(found.depth, number * _SLICE + step)
            for loops, position in zip((found.rows, found.columns), self._positions(thread, at)):
                counters |= counters_at(loops, smaller(position, trees.total_count(loops) - 1))
            return trees.substituted(
                [walk.map_parts(Put(span, self._totals, at, found.update.value), rewrite)], counters
            )

        holds = [
            hold(operand, offset, first)
            for operands, offset in zip(self._sides, self._offsets(thread))
            for operand in operands
            for first in range(0, count, operand.width)
        ]
        return [*holds, self._unrolled(count, lambda a: [self._unrolled(count, partial(update, a))])]

    def _for_each_total(
        self, thread: Value, body: Callable[[tuple[Value, ...], ir.Expr, dict[Symbol, Value]], ir.Block]
    ) -> ir.Block:
        span, groups, count = self._span, (self._found.rows, self._found.columns), self._runs * _RUN

        def one(*at: Value) -> ir.Block:
            positions = self._positions(thread, at)
            exists = [
                trees.compared(Op.LT, own, trees.total_count(loops), span) for own, loops in zip(positions, groups)
            ]
            counters = counters_at(groups[0], positions[0]) | counters_at(groups[1], positions[1])
            return body(at, build.all_of(exists), counters)

        return [self._unrolled(count, lambda a: [self._unrolled(count, partial(one, a))])]

    def _prologue(self, at: tuple[Value, ...], exists: ir.Expr, counters: dict[Symbol, Value]) -> ir.Block:
        span, total = self._span, self._found.update.local
        inside = trees.duplicated([*self._found.prologue, Put(span, self._totals, at, trees.get(total))], counters)
        return [ir.If(span, exists, inside, [Put(span, self._totals, at, trees.zero(total))])]

    def _epilogue(self, at: tuple[Value, ...], exists: ir.Expr, counters: dict[Symbol, Value]) -> ir.Block:
        span, total = self._span, self._found.update.local
        result = Set(span, total, trees.load(self._totals, at, span), declares=True)
        return [ir.If(span, exists, trees.duplicated([result, *self._found.epilogue], counters), [])]


def _remainder(value: Value, divisor: int) -> Value:
    return indices.applied(REMAINDER, value, constant(divisor))
