"""`matmul` as loops, in which each element is a chain of `fma` in ascending k. Part of `lower_tensors`."""

from nadya.diagnostics.model import Span
from nadya.ir import build, failures
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import Float, element_of
from nadya.optimize.loop_nests import NestBuilder


def lower_matmul(nest: NestBuilder, node: ir.Matmul) -> ir.Place:
    span, type_ = node.span, element_of(node.type)
    operands = (node.left, node.right)
    left, right = [
        nest.view(value.place) if isinstance(value, ir.Read) else nest.materialise(value) for value in operands
    ]
    (rows, inner), (other_inner, columns) = nest.extents(left), nest.extents(right)
    are_equal = build.binary(Op.EQ, inner, other_inner)
    nest.check([are_equal], failures.cannot_multiply(), [rows, inner, other_inner, columns], span)
    operands_made = [place for place, value in zip((left, right), operands) if not isinstance(value, ir.Read)]
    result = nest.allocate(node.type, [rows, columns], span)
    nest.write_all(result, [rows, columns], lambda _: ir.Const(type_, span, 0))
    with nest.loops([rows, inner], independent=False, of_results=[0]) as (i, k):
        factor = nest.bind(build.read(nest.element(left, [i, k]), span))
        with nest.loops([columns], independent=True, of_results=[0]) as (j,):
            total = nest.element(result, [i, j])
            nest.assign(total, _multiply_add(factor, build.read(nest.element(right, [k, j]), span), total, span))
    nest.block += [ir.Drop(span, place) for place in operands_made]
    return result


def _multiply_add(x: ir.Expr, y: ir.Expr, total: ir.Place, span: Span) -> ir.Expr:
    if isinstance(x.type, Float):
        return ir.Apply(x.type, span, Op.FMA, [x, y, build.read(total, span)])
    return build.binary(Op.ADD, build.read(total, span), build.binary(Op.MUL, x, y))
