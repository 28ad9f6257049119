"""Builds loops over the elements of tensors, for the passes that lower whole-tensor operations."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from functools import partial, reduce
from itertools import zip_longest
from math import prod
from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.ir import build, failures, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import IDX, Scalar, Tensor, Type, element_of, rank_of, with_rank
from nadya.limits import MAX_TENSOR_BYTES

Indices = Sequence[ir.Expr]
Element = Callable[[Indices], ir.Expr]


class Fused(NamedTuple):
    """A tensor expression whose operands and shape checks have been computed, but none of whose elements."""

    extents: list[ir.Expr]
    over: Callable[[Sequence[ir.Expr] | None], Element]
    """How to compute an element, given the extents to broadcast to, if any."""


class NestBuilder:
    def __init__(self, span: Span, unit_axes: Mapping[ir.Local, Set[int]] = {}, is_outermost: bool = False) -> None:
        """`unit_axes` are those whose extent is known to be 1, counted from the end as negative numbers.

        Only where it `is_outermost`, on a CPU and in no `for` loop, does it pay to assume that a tensor is large.
        """
        self.span, self._unit_axes, self.is_outermost = span, unit_axes, is_outermost
        self.block: list[ir.Statement] = []

    def bind(self, value: ir.Expr, mutable: bool = False) -> ir.Read:
        local = build.temporary(value.type, value.span, mutable)
        self.block.append(ir.Let(value.span, local, value))
        return build.read(local, value.span)

    def computed(self, scalar: ir.Expr) -> ir.Expr:
        return scalar if isinstance(scalar, ir.Const) else self.bind(scalar)

    def assign(self, place: ir.Place, value: ir.Expr) -> None:
        self.block.append(ir.Assign(self.span, place, value))

    def check(self, conditions: Sequence[ir.Expr], message: str, values: Sequence[ir.Expr], span: Span) -> None:
        if conditions:
            self.block.append(low.Check(span, build.all_of(conditions), message, values))

    def view(self, place: ir.Place, exclusive: bool = False) -> ir.Place:
        """Compute and check a place's view steps once."""
        return build.target(self.bind(build.borrow(place, self.span, exclusive)).place) if place.is_view else place

    def extents(self, place: ir.Place) -> list[ir.Expr]:
        return [self.bind(ir.Extent(IDX, self.span, place, axis)) for axis in range(rank_of(place.type))]

    def allocate(self, type_: Type, extents: Sequence[ir.Expr], span: Span, initial: bytes | None = None) -> ir.Place:
        return self.bind(low.Allocate(type_, span, extents, initial)).place

    def element(self, tensor: ir.Place, indices: Indices) -> ir.Place:
        return tensor.then(ir.Index(self.span, indices, frozenset(range(len(indices)))), element_of(tensor.type))

    def reshaped(
        self, tensor: ir.Place, step: type[ir.Stretch | ir.Conform | ir.Reshape], extents: Indices
    ) -> ir.Place:
        return tensor.then(step(self.span, extents), with_rank(element_of(tensor.type), len(extents)))

    @contextmanager
    def loops(
        self, extents: Sequence[ir.Expr], independent: bool, of_results: Container[int] = ()
    ) -> Iterator[list[ir.Expr]]:
        """`independent` is about the innermost loop. `of_results` are the positions of those with that hint."""
        outer, span = self.block, self.span
        variables = [build.temporary(IDX, span) for _ in extents]
        self.block = []
        yield [build.read(variable, span) for variable in variables]
        for at, (variable, extent) in reversed(list(enumerate(zip(variables, extents)))):
            hints = ir.LoopHints(independent and at == len(extents) - 1, is_of_results=at in of_results)
            self.block = [ir.For(span, variable, build.index(0, span), extent, build.index(1, span), self.block, hints)]
        outer += self.block
        self.block = outer

    @contextmanager
    def branch(self, condition: ir.Expr) -> Iterator[None]:
        outer, self.block = self.block, []
        yield
        outer.append(ir.If(self.span, condition, self.block, []))
        self.block = outer

    def write_all(self, tensor: ir.Place, extents: Sequence[ir.Expr], element: Element) -> None:
        with self.loops(extents, independent=True, of_results=range(len(extents))) as indices:
            self.assign(self.element(tensor, indices), element(indices))

    def materialise(self, value: ir.Expr) -> ir.Place:
        """A new tensor with the elements of a tensor expression."""
        fused = self._fuse_fill(value) if isinstance(value, ir.Fill) else self.fuse(value)
        result = self.allocate(value.type, fused.extents, value.span)
        self.write_all(result, fused.extents, fused.over(None))
        return result

    def fuse(self, value: ir.Expr) -> Fused:
        if not isinstance(value.type, Tensor):
            scalar = self.computed(value)
            return Fused([], lambda _: lambda _: scalar)
        if isinstance(value, ir.Fill):
            fused = self._fuse_fill(value)
            self._check_size(value, fused.extents)
            return fused
        if isinstance(value, ir.Apply):
            return self._fuse_apply(value)
        assert isinstance(value, ir.PlaceExpr), "other tensor expressions are bound to temporaries"
        place = self.view(value.place)

        def over(extents: Sequence[ir.Expr] | None) -> Element:
            source = place if extents is None else self.view(self.reshaped(place, ir.Stretch, extents))
            units = () if value.place.steps else self._unit_axes.get(value.place.local, ())

            def element(indices: Indices) -> ir.Expr:
                """An index of 0 shows that the element is the same all along an axis."""
                at = [build.index(0, self.span) if k in units else i for k, i in enumerate(indices, -len(indices))]
                return build.read(self.element(source, at), value.span)

            return element

        return Fused(self.extents(place), over)

    def _fuse_fill(self, fill: ir.Fill) -> Fused:
        extents, value = [self.computed(extent) for extent in fill.extents], self.computed(fill.value)
        for extent in extents:
            self.check(
                [build.binary(Op.GE, extent, build.index(0, fill.span))], failures.NEGATIVE_EXTENT, [extent], fill.span
            )
        return Fused(extents, lambda _: lambda _: value)

    def _check_size(self, fill: ir.Fill, extents: list[ir.Expr]) -> None:
        """As an allocation would. It divides, since a product could overflow."""
        element = element_of(fill.type)
        assert isinstance(element, Scalar)
        most = MAX_TENSOR_BYTES * 8 // element.bits
        known = prod(max(int(extent.value), 1) for extent in extents if isinstance(extent, ir.Const))
        one, room = build.index(1, fill.span), build.index(most // known, fill.span)
        unknown = [build.binary(Op.MAX, extent, one) for extent in extents if not isinstance(extent, ir.Const)]
        if unknown or known > most:
            *others, last = unknown or [one]
            fits = build.binary(Op.LE, last, reduce(partial(build.binary, Op.DIV, proved=True), others, room))
            self.check([fits], failures.too_large(len(extents)), extents, fill.span)

    def _fuse_apply(self, apply: ir.Apply) -> Fused:
        operands = [self.fuse(operand) for operand in apply.operands]
        shapes = [operand.extents for operand in operands if operand.extents]
        extents = reduce(lambda left, right: self._broadcast(left, right, apply.span), shapes)

        def over(wider: Sequence[ir.Expr] | None) -> Element:
            parts = [operand.over(wider or (extents if len(shapes) > 1 else None)) for operand in operands]
            return lambda indices: walk.changed(
                apply, type=element_of(apply.type), operands=[p(indices) for p in parts]
            )

        return Fused(extents, over)

    def _broadcast(self, left: list[ir.Expr], right: list[ir.Expr], span: Span) -> list[ir.Expr]:
        one = build.index(1, span)
        extents, fits = [], []
        for a, b in zip_longest(reversed(left), reversed(right)):
            if a and b:
                a_is_one = build.binary(Op.EQ, a, one)
                either_is_one = build.binary(Op.OR, a_is_one, build.binary(Op.EQ, b, one))
                fits.append(build.binary(Op.OR, build.binary(Op.EQ, a, b), either_is_one))
                a = self.bind(ir.Apply(IDX, span, Op.SELECT, (a_is_one, b, a)))
            extents.append(a or b)
        self.check(fits, failures.cannot_broadcast(len(left), len(right)), left + right, span)
        return extents[::-1]
