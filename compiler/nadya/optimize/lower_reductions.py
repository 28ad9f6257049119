"""Reductions as loops, in the orders that docs/language.md defines. Part of `lower_tensors`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from nadya.ir import build, failures, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.fast_math import may_reorder
from nadya.ir.operations import Op, Reduction
from nadya.ir.types import F32, F64, IDX, Float, element_of, rank_of
from nadya.optimize.loop_nests import Element, Indices, NestBuilder

_COMBINERS = {
    Reduction.SUM: Op.ADD,
    Reduction.MEAN: Op.ADD,
    Reduction.MAX: Op.MAX,
    Reduction.MIN: Op.MIN,
    Reduction.ANY: Op.OR,
    Reduction.ALL: Op.AND,
}
_MOST_PARTS, _SMALLEST_PART = 16, 2048
"""The second is in elements."""
_exact = partial(build.binary, proved=True)


def lower_reduce(nest: NestBuilder, node: ir.Reduce) -> ir.Place:
    fused, span = nest.fuse(node.operand), node.span
    extents, element = fused.extents, fused.over(None)
    first, stop = (0, len(extents)) if node.axis is None else (node.axis, node.axis + 1)
    reduced = extents[first:stop]
    if node.reduction in (Reduction.MAX, Reduction.MIN, Reduction.ARG_MAX):
        has_elements = [build.binary(Op.GT, extent, build.index(0, span)) for extent in reduced]
        nest.check(has_elements, failures.empty_reduction(node.reduction), [], span)
    if not rank_of(node.type):
        return nest.bind(_fold(nest, node, reduced, element)).place

    def in_result(kept: Indices, filler: int) -> list[ir.Expr]:
        return [*kept[:first], *[build.index(filler, span)] * (len(reduced) * node.keep), *kept[first:]]

    kept = extents[:first] + extents[stop:]
    result = nest.allocate(node.type, in_result(kept, 1), span)
    if stop == len(extents) or node.reduction is Reduction.ARG_MAX:
        with nest.loops(kept, independent=False, of_results=range(len(kept))) as outer:
            value = _fold(nest, node, reduced, lambda inner: element([*outer[:first], *inner, *outer[first:]]))
            nest.assign(nest.element(result, in_result(outer, 0)), value)
        return result
    # Along an outer axis, whole rows are combined, so that memory is read in order.
    nest.write_all(result, in_result(kept, 1), lambda _: _identity(node))
    with nest.loops(extents, independent=True, of_results={*range(len(extents))} - {first}) as indices:
        total = nest.element(result, in_result(indices[:first] + indices[stop:], 0))
        nest.assign(total, _combined(node, build.read(total, span), element(indices)))
    if node.reduction is Reduction.MEAN:
        nest.write_all(
            result, in_result(kept, 1), lambda at: _mean(build.read(nest.element(result, at), span), reduced)
        )
    return result


def _fold(nest: NestBuilder, node: ir.Reduce, extents: list[ir.Expr], element: Element) -> ir.Expr:
    type_ = element_of(node.operand.type)
    if node.reduction is Reduction.ARG_MAX:
        return _arg_max(nest, node, extents, element)
    is_float_sum = _COMBINERS[node.reduction] is Op.ADD and isinstance(type_, Float)
    # With 16 bits, a lane would stop growing after some hundred additions.
    add_up = _blocked_sum if is_float_sum and not (may_reorder(node.scope) and type_ in (F32, F64)) else _in_a_loop
    result = add_up(nest, node, extents, element)
    return _mean(result, extents) if node.reduction is Reduction.MEAN else result


def _in_a_loop(nest: NestBuilder, node: ir.Reduce, extents: list[ir.Expr], element: Element) -> ir.Expr:
    """In a scope, the rewriter gives the innermost loop its lanes and pieces."""
    total = nest.bind(_identity(node), mutable=True)
    with nest.loops(extents, independent=False) as at:
        nest.assign(total.place, _combined(node, total, element(at)))
    return total


def _blocked_sum(nest: NestBuilder, node: ir.Reduce, extents: list[ir.Expr], element: Element) -> ir.Expr:
    span = node.span
    local, indices = build.temporary(element_of(node.type), span), [build.temporary(IDX, span) for _ in extents]
    nest.block.append(low.BlockedSum(span, local, indices, extents, element([build.read(i, span) for i in indices])))
    return build.read(local, span)


def _combined(node: ir.Reduce, total: ir.Expr, element: ir.Expr) -> ir.Expr:
    op = _COMBINERS[node.reduction]
    scope = node.scope if op is Op.ADD and may_reorder(node.scope) else None
    return ir.Apply(total.type, node.span, op, (total, element), scope=scope)


def _arg_max(nest: NestBuilder, node: ir.Reduce, extents: list[ir.Expr], element: Element) -> ir.Expr:
    """In two passes, since each is then a reduction in any order: the maximum, and the first place that has it."""
    span, maximum, zero = node.span, walk.changed(node, reduction=Reduction.MAX), build.index(0, node.span)
    nowhere = build.index(IDX.maximum, span)

    def search(found: ir.Read, best: ir.Expr, first_row: ir.Expr, part: list[ir.Expr]) -> ir.Expr:
        with nest.loops(part, independent=False) as inner:
            at = _shifted(inner, first_row)
            value, position = nest.bind(element(at)), at[0]
            for index, extent in zip(at[1:], extents[1:]):
                position = _exact(Op.ADD, _exact(Op.MUL, position, extent), index)
            wins = build.binary(Op.OR, build.binary(Op.EQ, value, best), build.binary(Op.NE, value, value))
            candidate = ir.Apply(IDX, span, Op.SELECT, [wins, position, nowhere])
            nest.assign(found.place, build.binary(Op.MIN, found, candidate))
        return found

    if rank_of(node.type) or not nest.is_outermost:
        best = _in_a_loop(nest, maximum, extents, element)
        return search(nest.bind(nowhere, mutable=True), best, zero, extents)
    # The first pass also notes which of a few parts has it, and the second looks only there.
    best, winner, found = (nest.bind(start, mutable=True) for start in (_identity(maximum), zero, nowhere))
    with _in_parts(nest, extents) as (first_row, part):
        own = _in_a_loop(nest, maximum, part, lambda at: element(_shifted(at, first_row)))
        is_beyond = build.negated(build.binary(Op.LE, own, best))
        with nest.branch(build.binary(Op.AND, is_beyond, build.binary(Op.EQ, best, best))):
            nest.assign(best.place, own)
            nest.assign(winner.place, first_row)
    with _in_parts(nest, extents) as (first_row, part), nest.branch(build.binary(Op.EQ, first_row, winner)):
        return search(found, best, first_row, part)


@contextmanager
def _in_parts(nest: NestBuilder, extents: list[ir.Expr]) -> Iterator[tuple[ir.Expr, list[ir.Expr]]]:
    """A loop over parts of axis 0. It gives the start and the extents of one. No extent may be 0."""
    span, (rows, *others) = nest.span, extents
    one = build.index(1, span)

    def divided_up(dividend: ir.Expr, divisor: ir.Expr) -> ir.Expr:
        return _exact(Op.ADD, _exact(Op.DIV, _exact(Op.SUB, dividend, one), divisor), one)

    fewest_rows = reduce(divided_up, others, build.index(_SMALLEST_PART, span))
    step = nest.bind(_exact(Op.MAX, divided_up(rows, build.index(_MOST_PARTS, span)), fewest_rows))
    with nest.loops([divided_up(rows, step)], independent=False) as (number,):
        start = nest.bind(_exact(Op.MUL, number, step))
        yield start, [nest.bind(_exact(Op.MIN, step, _exact(Op.SUB, rows, start))), *others]


def _shifted(at: Indices, by: ir.Expr) -> Indices:
    return at if isinstance(by, ir.Const) else [_exact(Op.ADD, by, at[0]), *at[1:]]


def _identity(node: ir.Reduce) -> ir.Expr:
    return build.identity(_COMBINERS[node.reduction], element_of(node.operand.type), node.span)


def _mean(total: ir.Expr, extents: Sequence[ir.Expr]) -> ir.Expr:
    """In f64, where the count is exact whatever the type of the sum."""
    count = reduce(partial(_exact, Op.MUL), extents)
    return build.cast(build.binary(Op.DIV, build.cast(total, F64), build.cast(count, F64)), total.type)
