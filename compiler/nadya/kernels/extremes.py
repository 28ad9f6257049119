"""Finds the largest or smallest of some floats as that of integers, which takes one quick instruction and not six.

The integers are in the floats' order, -0 below +0, and are shifted so that every NaN wraps round to the winning end.
"""

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import F32, F64, I32, I64, Float
from nadya.kernels import trees
from nadya.kernels.dependence import exact_reductions
from nadya.kernels.nodes import Loop, Set


def with_integer_extremes(loop: Loop) -> ir.Block:
    before, after = list[ir.Statement](), list[ir.Statement]()
    for local, op in exact_reductions(loop).items():
        updates = [s for s in walk.statements(loop.body) if isinstance(s, Set) and s.local is local]
        if local.type in (F32, F64) and len(updates) == 1 and (term := _other_operand(updates[0])):
            span, keys = loop.span, _Keys(local, op)
            best = build.temporary(keys.integer, span, mutable=True)
            update = Set(span, best, build.binary(op, trees.get(best), keys.of(term)))
            loop = walk.changed(loop, body=trees.with_statement(loop.body, updates[0], update))
            before.append(Set(span, best, keys.of(trees.get(local)), declares=True))
            after.append(Set(span, local, keys.back(trees.get(best))))
    return [*before, loop, *after]


def _other_operand(update: Set) -> ir.Expr | None:
    assert isinstance(update.value, ir.Apply)
    others = [part for part in update.value.operands if not trees.is_read_of(part, update.local)]
    return others[0] if len(others) == 1 else None


class _Keys:
    def __init__(self, local: ir.Local, op: Op) -> None:
        assert isinstance(local.type, Float)
        self._number, self._span, self.integer = local.type, local.span, I32 if local.type is F32 else I64
        nans = (1 << local.type.precision - 1) - 1
        self._shift = self._constant(-nans if op is Op.MAX else nans)

    def of(self, value: ir.Expr) -> ir.Expr:
        return build.binary(Op.ADD, self._flipped(ir.Apply(self.integer, self._span, Op.BITCAST, [value])), self._shift)

    def back(self, key: ir.Expr) -> ir.Expr:
        return ir.Apply(self._number, self._span, Op.BITCAST, [self._flipped(build.binary(Op.SUB, key, self._shift))])

    def _flipped(self, bits: ir.Expr) -> ir.Expr:
        """A negative float's magnitude counts downwards."""
        sign = build.binary(Op.SHR, bits, self._constant(self.integer.bits - 1))
        return build.binary(Op.XOR, bits, build.binary(Op.AND, sign, self._constant(self.integer.maximum)))

    def _constant(self, value: int) -> ir.Expr:
        return ir.Const(self.integer, self._span, value)
