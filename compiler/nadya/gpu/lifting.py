"""Writes a scheduled kernel as general IR again, with no checks. A loop with lanes gets vector loads and stores."""

from collections.abc import Mapping, Sequence
from functools import partial

from nadya.diagnostics.model import Span
from nadya.gpu import arithmetic
from nadya.gpu.arithmetic import compute
from nadya.gpu.marks import CreateOwn, is_blocked_sum, moves_with
from nadya.ir import build, device, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, IDX, tensor_of, tuple_of
from nadya.kernels import indices, trees
from nadya.kernels.nodes import Affine, Array, Code, Create, Get, Indices, Load, Loop, Put, Set
from nadya.optimize.loop_nests import NestBuilder
from nadya.regions.symbolic import ONE, ZERO, Atom, Symbol, Value, variable


def lift(kernel: low.Kernel) -> ir.Block:
    assert isinstance(kernel.code, Code)
    return _Lifter(dict(zip(kernel.code.symbols, kernel.operands))).block(kernel.code.body)


class _Lifter:
    def __init__(self, symbols: dict[Symbol, ir.Expr]) -> None:
        self._symbols, self._made = symbols, dict[Array, ir.Place]()

    def block(self, block: ir.Block) -> ir.Block:
        lifted = [new for statement in block for new in self._statement(statement)]
        return [*lifted, *(ir.Drop(s.span, self._made[s.array]) for s in block if type(s) is Create)]

    def _statement(self, statement: ir.Statement) -> ir.Block:
        span = statement.span
        match statement:
            case Set(declares=True):
                return [ir.Let(span, statement.local, self._value(statement.value))]
            case Set():
                statement.local.mutable = True  # Or later passes would take its first value for its only one.
                return [ir.Assign(span, ir.whole(statement.local), self._value(statement.value))]
            case Put():
                return [ir.Assign(span, self._element(statement), self._value(statement.value))]
            case Create():
                return [self._create(statement)]
            case Loop() if is_blocked_sum(statement):
                return self._sum(statement)
            case Loop(lanes=None):
                return [self._loop(statement)]
            case Loop():
                return self._vector_loop(statement)
        assert isinstance(statement, ir.If)
        return [ir.If(span, self._value(statement.condition), *map(self.block, walk.blocks(statement)))]

    def _index(self, value: Value, span: Span) -> ir.Expr:
        return arithmetic.expression_of(value, self._symbols.__getitem__, span)

    def _value(self, value: ir.Expr, given: Mapping[object, ir.Expr] = {}) -> ir.Expr:
        """`given` has the values of some locals, and of some loads by their structure."""

        def rewrite(node: walk.Node) -> walk.Node:
            if isinstance(node, Get):
                return given.get(node.local) or build.read(node.local, node.span)
            if isinstance(node, Load):
                return given.get(trees.structure(node)) or build.read(self._element(node), node.span)
            return self._index(node.value, node.span) if isinstance(node, Affine) else node

        return trees.transformed_part(value, rewrite)

    def _place(self, array: Array) -> ir.Place:
        return array.place or self._made[array]

    def _element(self, access: Load | Put) -> ir.Place:
        at = [self._index(index, access.span) for index in access.indices or (ZERO,)]
        return NestBuilder(access.span).element(self._place(access.array), at)

    def _create(self, create: Create) -> ir.Statement:
        array, span = create.array, create.span
        extents = [self._index(indices.larger(extent, 0), span) for extent in array.extents or (ONE,)]
        local = ir.Local(array.name, tensor_of(array.element, len(extents)), ir.Role.TEMPORARY, span)
        self._made[array] = ir.whole(local)
        if isinstance(create, CreateOwn):
            room = trees.element_count(array.extents).constant
            return ir.Let(span, local, device.Reserve(local.type, span, extents, False, room))
        return ir.Let(span, local, low.Allocate(local.type, span, extents))

    def _counter(self, loop: Loop) -> ir.Local:
        local = ir.Local(loop.counter.name, IDX, ir.Role.TEMPORARY, loop.span)
        self._symbols[loop.counter] = build.read(local, loop.span)
        return local

    def _loop(self, loop: Loop) -> ir.For:
        start, stop = (self._index(bound, loop.span) for bound in (loop.start, loop.stop))
        counter, one = self._counter(loop), build.index(1, loop.span)
        return ir.For(
            loop.span, counter, start, stop, one, self.block(loop.body), loop.hints, loop.is_parallel, loop.order
        )

    def _sum(self, loop: Loop) -> ir.Block:
        loops = trees.loops_in([loop])
        (update,) = loops[-1].body
        assert isinstance(update, Set) and isinstance(update.value, ir.Apply)
        span, result = loop.span, build.temporary(update.local.type, loop.span)
        extents, counters = [self._index(own.stop, span) for own in loops], list(map(self._counter, loops))
        return [
            low.BlockedSum(span, result, counters, extents, self._value(update.value.operands[1])),
            ir.Assign(span, ir.whole(update.local), build.read(result, span)),
        ]

    # Vectors

    def _vector_loop(self, loop: Loop) -> ir.Block:
        """Where rows are not aligned, each thread takes elements that are far apart, so that a warp's are adjacent."""
        assert loop.lanes
        span, (width,) = loop.span, loop.lanes.widths
        start, count = (self._index(value, span) for value in (loop.start, indices.larger(loop.count, 0)))
        if loop.is_whole:
            return self._in_vector(loop, start, width)
        vectors, nest = arithmetic.divided_up(count, width), NestBuilder(span)
        with nest.loops([vectors], independent=True) as (number,):
            is_aligned = nest.bind(self._is_aligned(loop, width))
            first = nest.bind(compute(Op.MUL, number, width))
            rest = NestBuilder(span)
            with rest.loops([build.index(width, span)], independent=False) as (lane,):
                spread = arithmetic.select(
                    is_aligned, compute(Op.ADD, first, lane), arithmetic.scaled(number, lane, vectors)
                )
                position = rest.bind(spread)
                self._symbols[loop.counter] = compute(Op.ADD, start, position)
                rest.block.append(ir.If(span, build.binary(Op.LT, position, count), self.block(loop.body), []))
            is_whole = build.binary(Op.AND, is_aligned, build.binary(Op.LE, compute(Op.ADD, first, width), count))
            nest.block.append(
                ir.If(span, is_whole, self._in_vector(loop, compute(Op.ADD, start, first), width), rest.block)
            )
        return [walk.changed(nest.block[0], hints=loop.hints, is_parallel=True, order=loop.order)]

    def _is_aligned(self, loop: Loop, width: int) -> ir.Expr:
        span, moving = loop.span, moves_with(loop)
        tests: list[ir.Expr] = [
            device.IsAligned(BOOL, span, self._place(array), width) for array in {a.array: None for a in moving}
        ]
        tests += [compute(Op.NE, self._index(variable(atom), span), 0) for atom in _widths(loop)]
        return build.all_of(tests)

    def _in_vector(self, loop: Loop, first: ir.Expr, width: int) -> ir.Block:
        """Statement by statement, for all lanes."""
        nest, not_broadcast = NestBuilder(loop.span), dict.fromkeys(_widths(loop), ONE)
        body = trees.transformed(
            loop.body, lambda n: trees.with_values(n, partial(indices.replaced, values=not_broadcast))
        )
        adjacent = {(access.array, access.indices) for access in moves_with(walk.changed(loop, body=body))}
        positions = [nest.computed(compute(Op.ADD, first, lane)) for lane in range(width)]
        given: list[dict[object, ir.Expr]] = [{} for _ in positions]
        for statement in body:
            assert isinstance(statement, Set | Put)
            self._symbols[loop.counter] = positions[0]
            self._load_vectors(nest, statement.value, adjacent, given)
            is_vector = isinstance(statement, Put) and (statement.array, statement.indices) in adjacent
            values = []
            for position, own in zip(positions, given):
                self._symbols[loop.counter], value = position, statement.value
                if isinstance(statement, Set) and statement.declares:
                    own[statement.local] = nest.bind(self._value(value, own), statement.local.mutable)
                elif isinstance(statement, Set):
                    place = (
                        found.place
                        if isinstance(found := own.get(statement.local), ir.Read)
                        else ir.whole(statement.local)
                    )
                    nest.assign(place, self._value(value, own))
                elif is_vector:
                    values.append(self._value(value, own))
                else:
                    nest.assign(self._element(statement), self._value(value, own))
            if is_vector and isinstance(statement, Put):
                self._symbols[loop.counter] = positions[0]
                nest.block.append(device.StoreAdjacent(statement.span, self._element(statement), values))
        return nest.block

    def _load_vectors(
        self,
        nest: NestBuilder,
        value: ir.Expr,
        adjacent: set[tuple[Array, Indices]],
        given: Sequence[dict[object, ir.Expr]],
    ) -> None:
        loads = {trees.structure(node): node for node in walk.descendants(value) if isinstance(node, Load)}
        for key, load in loads.items():
            if (load.array, load.indices) in adjacent:
                vector = nest.bind(
                    device.LoadAdjacent(tuple_of((load.type,) * len(given)), load.span, self._element(load))
                )
                for own, lane in zip(given, build.fields_of(vector.place)):
                    own[key] = build.read(lane, load.span)


def _widths(loop: Loop) -> list[Atom]:
    return list({atom: None for access in moves_with(loop) for atom in indices.widths_in(access.indices[-1])})
