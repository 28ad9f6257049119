"""The operands of a contraction of small integers, packed several to a word for the CPU's dot-product instruction.

That multiplies unsigned by signed bytes. Where both have a sign or neither has, the left's top bit is flipped, which
adds the same amount to every total of a column; that amount is computed once, and taken off.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import I8, I16, I32, U8, U16, Integer
from nadya.kernels import indices, trees
from nadya.kernels.contractions import Contraction
from nadya.kernels.nodes import Array, Create, Dot, Load, Put, Set
from nadya.regions.symbolic import ZERO, Value
from nadya.targets import Target

Pack = Callable[[ir.Expr, Array, tuple[Value, ...]], ir.Statement]


class Words(NamedTuple):
    left: ir.Expr
    right: ir.Expr
    total: Integer
    group: int
    is_flipped: bool

    @property
    def rights(self) -> list[ir.Expr]:
        return [self.right]

    def panels(self, count: Value, depth: Value, width: Value) -> list[Array]:
        """The words, and what flipping adds."""
        words = Array("panels", self.total, (count, indices.divided_up(depth, self.group), width))
        return [words, *[Array("excess", self.total, (count, width))] * self.is_flipped]

    def rows(self, count: Value, depth: Value) -> Array:
        return Array("rows", _integer(self.left), (count, self._padded(depth)))

    def padding(self, array: Array, row: Value, depth: Value) -> ir.Block:
        span = self.left.span
        zero = ir.Const(array.element, span, 0)
        return [
            trees.counting(
                span, depth, self._padded(depth), lambda k: [Put(span, array, (row, k), zero)], hints=trees.COLD
            )
        ]

    def pack_right(self, pack: Pack, packed: list[Array], panel: Value, depth: Value, columns: Value) -> ir.Block:
        words, span = packed[0], self.right.span
        narrow = Array("narrow", _integer(self.right), (words.extents[1] * self.group, words.extents[2]))
        unsigned, bits = U8 if self.group == 4 else U16, 32 // self.group

        def each_column(body: Callable[[Value], ir.Block]) -> ir.Statement:
            return trees.counting(span, ZERO, columns, body, hints=trees.TRUSTED)

        def clear(k: Value) -> ir.Block:
            return [each_column(lambda column: [Put(span, narrow, (k, column), ir.Const(narrow.element, span, 0))])]

        def word(step: Value, column: Value) -> ir.Block:
            parts = [trees.load(narrow, (step * self.group + at, column), span) for at in range(self.group)]
            wide = [build.cast(build.cast(part, unsigned), self.total) for part in parts]
            shifted = [
                build.binary(Op.SHL, part, ir.Const(self.total, span, bits * at)) for at, part in enumerate(wide)
            ]
            return [Put(span, words, (panel, step, column), reduce(lambda a, b: build.binary(Op.OR, a, b), shifted))]

        def excess(column: Value) -> ir.Block:
            total, flips = build.temporary(self.total, span, mutable=True), self.total.wrap(0x80808080)
            adding = self._steps(total, lambda _: ir.Const(self.total, span, flips), words, panel, column, depth)
            start = Set(span, total, trees.zero(total), declares=True)
            return [start, adding, Put(span, packed[1], (panel, column), trees.get(total))]

        steps = indices.divided_up(depth, self.group)
        return [
            Create(span, narrow),
            pack(self.right, narrow, ()),
            trees.counting(span, depth, self._padded(depth), clear, hints=trees.COLD),
            trees.counting(span, ZERO, steps, lambda step: [each_column(lambda c: word(step, c))], hints=trees.TRUSTED),
            *([each_column(excess)] if self.is_flipped else []),
        ]

    def update(
        self, total: ir.Local, rows: Array, row: Value, packed: list[Array], panel: Value, column: Value, depth: Value
    ) -> ir.Block:
        span = self.left.span

        def left(step: Value) -> ir.Expr:
            return Load(self.total, span, rows, (row, step * self.group))

        amounts = [trees.load(excess, (panel, column), span) for excess in packed[1:]]
        corrections = [Set(span, total, build.binary(Op.SUB, trees.get(total), amount)) for amount in amounts]
        return [*corrections, self._steps(total, left, packed[0], panel, column, depth)]

    def _steps(
        self, total: ir.Local, left: Callable[[Value], ir.Expr], words: Array, panel: Value, column: Value, depth: Value
    ) -> ir.Statement:
        span = self.left.span

        def step(at: Value) -> ir.Block:
            pair = left(at), trees.load(words, (panel, at, column), span)
            unsigned, signed = pair if _integer(self.right).is_signed else pair[::-1]
            return [Set(span, total, Dot(self.total, span, trees.get(total), unsigned, signed, self.group))]

        return trees.counting(span, ZERO, indices.divided_up(depth, self.group), step)

    def _padded(self, depth: Value) -> Value:
        return indices.divided_up(depth, self.group) * self.group


def as_words(found: Contraction, target: Target) -> Words | None:
    """If it adds products of widened integers to 32 bits, and the target has an instruction for that."""
    value, total = found.update.value, found.update.local
    if not (isinstance(total.type, Integer) and total.type.bits == 32 and len(found.lefts) == len(found.rights) == 1):
        return None
    if not (isinstance(value, ir.Apply) and value.op is Op.ADD):
        return None
    products = [part for part in value.operands if not trees.is_read_of(part, total)]
    factors = {trees.structure(side) for side in (*found.lefts, *found.rights)}
    match products:
        case [ir.Apply(op=Op.MUL, operands=operands)] if set(map(trees.structure, operands)) == factors:
            left, right = _narrow(found.lefts[0]), _narrow(found.rights[0])
        case _:
            return None
    if not (left and right):
        return None
    ours, theirs = _integer(left), _integer(right)
    group = target.dot_group(max(ours.bits, theirs.bits))
    if group == 2 and I16.holds_all_of(ours) and I16.holds_all_of(theirs):
        return Words(build.cast(left, I16), build.cast(right, I16), total.type, group, False)
    if group != 4:
        return None
    if is_flipped := ours is theirs:
        flipped = build.binary(Op.XOR, left, ir.Const(ours, left.span, ours.wrap(0x80)))
        left = build.cast(flipped, U8 if ours is I8 else I8)
    return Words(left, right, total.type, group, is_flipped)


def _narrow(value: ir.Expr) -> ir.Expr | None:
    """What it widens."""
    while isinstance(value, ir.Apply) and value.op is Op.CAST and isinstance(source := value.operands[0].type, Integer):
        if not (_integer(value).bits == I32.bits >= source.bits or _integer(value).holds_all_of(source)):
            break
        value = value.operands[0]
    return value if _integer(value).bits <= 16 else None


def _integer(value: ir.Expr) -> Integer:
    assert isinstance(value.type, Integer)
    return value.type
