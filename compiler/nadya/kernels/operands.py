"""Turns the expressions and places of lowered IR into those of a kernel. Their checks become its guard's."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress

from nadya.diagnostics.model import Span
from nadya.ir import build, terms, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.lowered import Choose
from nadya.ir.operations import COMPARISONS, PREDICATES, Op, may_fail
from nadya.ir.types import BOOL, IDX, U64, Integer, Scalar, Tensor, is_subview
from nadya.kernels import indices, trees
from nadya.kernels.guards import Guard, Refusal
from nadya.kernels.nodes import Affine, Array, Get, Indices, Load
from nadya.kernels.surroundings import Surroundings
from nadya.kernels.views import View, take_step
from nadya.regions.symbolic import (
    DIVISION,
    MAX_WEIGHT,
    MAXIMUM,
    MINIMUM,
    ONE,
    REMAINDER,
    Symbol,
    Value,
    constant,
    variable,
)
from nadya.regions.views import Rearranged

_LONGEST_CHAIN = 12
_FUNCTIONS = {Op.DIV: DIVISION, Op.REM: REMAINDER, Op.MIN: MINIMUM, Op.MAX: MAXIMUM}
_HOLDS_IF = {Op.EQ: (0,), Op.NE: (-1, 1), Op.LT: (-1,), Op.LE: (-1, 0), Op.GT: (1,), Op.GE: (0, 1)}


class Operands:
    def __init__(self, surroundings: Surroundings, span: Span) -> None:
        self.surroundings, self.span, self.guard = surroundings, span, Guard()
        self.values: dict[tuple[ir.Local, ir.Path], ir.Expr] = {}
        self.views: dict[ir.Local | tuple[ir.Local, ir.Path], View] = {}
        """Of locals, and of the borrows in tuples and closures."""
        self.defined: set[ir.Local | None] = set()
        """By the statements so far, whether or not they are still in scope."""
        self.assigned: set[ir.Local] = set()
        self.new_arrays: set[Array] = set()
        self.entry: dict[ir.Local, ir.Expr] = {}
        """What is read before the kernel starts."""
        self.holders: dict[Symbol, ir.Local] = {}
        self._outer: dict[Hashable, ir.Expr] = {}
        self._outer_views: dict[Hashable, View] = {}
        self._depth = 0
        """Of the definitions from before the kernel that are being followed. Those have run, and did not overflow."""

    # Expressions

    def expression(self, value: ir.Expr) -> ir.Expr:
        if not isinstance(value.type, Scalar) or value.type.bits > 64:
            raise Refusal(f"it computes a value of type `{value.type}`")
        match value:
            case ir.Const():
                return Affine(IDX, value.span, constant(int(value.value))) if value.type is IDX else value
            case ir.Read() if value.place.is_view:
                array, at, always_exists = self.element(value.place)
                return Load(value.type, value.span, array, at, always_exists)
            case ir.Read() | ir.Move() if not value.place.is_view:
                return self._scalar(value.place, value.span)
            case ir.Extent():
                return Affine(IDX, value.span, self.view(value.place).shape[value.axis])
            case low.Formula():
                return self._formula(value)
            case ir.Apply() if value.op in (Op.AND_THEN, Op.OR_ELSE):
                return self._short_circuit(value)
            case ir.Apply():
                return self._apply(value, [self.expression(operand) for operand in value.operands])
        raise Refusal("it uses a vector or a union")

    def index(self, value: ir.Expr) -> Value:
        if isinstance(found := self.expression(value), Affine):
            return found.value
        raise Refusal("an index or a bound depends on data")

    def is_invariant(self, value: ir.Expr) -> bool:
        def holds(node: walk.Node) -> bool:
            if isinstance(node, Affine):
                return self.guard.is_invariant(node.value)
            return node.local in self.entry if isinstance(node, Get) else isinstance(node, ir.Const | ir.Apply)

        return all(map(holds, walk.descendants(value)))

    def require(self, condition: ir.Expr, holds: bool = True) -> None:
        if self.guard.require_true(condition, holds):
            return
        if not self.is_invariant(condition):
            raise Refusal("it holds an `assert` or a check that cannot be made beforehand")
        self.guard.tests.append(condition if holds else build.negated(condition))

    def _scalar(self, place: ir.Place, span: Span) -> ir.Expr:
        local, key = place.local, (place.local, place.path)
        if key in self.values:
            return self.values[key]
        if local in self.defined or place.may_be_absent:
            raise Refusal("it uses a vector or a union")
        if local in self.assigned and not place.steps:
            return trees.get(local)
        if key not in self._outer:
            self._outer[key] = self._read_before(build.read(place, span), str(place))
            self._follow(key, local)
        return self._outer[key]

    def _follow(self, key: Hashable, local: ir.Local) -> None:
        if self._depth < _LONGEST_CHAIN and local.type is IDX:
            with self._if_possible_before():
                if definition := self.surroundings.definitions.get(local):
                    self._outer[key] = Affine(IDX, local.span, self.index(definition))
            with self._if_possible_before():
                if (other := self.surroundings.equals.get(local)) and isinstance(own := self._outer[key], Affine):
                    self.guard.learn_equal(self.index(other), own.value)

    @contextmanager
    def _if_possible_before(self) -> Iterator[None]:
        """For what stands before the kernel, outside its loops and conditions."""
        guard = self.guard
        saved = guard.ranges, guard.facts
        guard.ranges, guard.facts, self._depth = [], [], self._depth + 1
        try:
            with suppress(Refusal):
                yield
        finally:
            (guard.ranges, guard.facts), self._depth = saved, self._depth - 1

    def _read_before(self, value: ir.Expr, name: str, symbol: Value | None = None) -> ir.Expr:
        holder = ir.Local(name, value.type, ir.Role.TEMPORARY, value.span)
        self.entry[holder] = value
        if value.type is not IDX:
            return trees.get(holder)
        symbol = symbol or variable(Symbol(name, 0))
        self.holders[next(symbol.symbols())] = holder
        return Affine(IDX, value.span, symbol)

    def _formula(self, formula: low.Formula) -> ir.Expr:
        span, number = formula.span, formula.number
        return terms.fold(
            formula.term,
            [self.expression(value) for value in formula.inputs],
            lambda value: ir.Const(BOOL if value is False else number, span, value),
            lambda op, operands: ir.Apply(BOOL if op in PREDICATES else number, span, op, operands),
        )

    def _short_circuit(self, node: ir.Apply) -> ir.Expr:
        goes_on = node.op is Op.AND_THEN
        left = self.expression(node.operands[0])
        with self.guard.given(left, goes_on):
            right = self.expression(node.operands[1])
        if trees.always_exists(right):
            return self._apply(walk.changed(node, op=Op.AND if goes_on else Op.OR), [left, right])
        decided = ir.Const(BOOL, node.span, not goes_on)
        return Choose(BOOL, node.span, left, *((right, decided) if goes_on else (decided, right)))

    def _apply(self, node: ir.Apply, operands: list[ir.Expr]) -> ir.Expr:
        op, span, last = node.op, node.span, operands[-1]
        values = [self.guard.canonical(operand.value) for operand in operands if isinstance(operand, Affine)]
        if node.type is IDX and (found := self._arithmetic(node, operands, values)):
            if found.weight > 4 * MAX_WEIGHT:
                raise Refusal("an index is too long")
            if may_fail(op, IDX) and not (node.proved or self._depth):
                self.guard.require_no_overflow(found)
            return Affine(IDX, span, found)
        if op in COMPARISONS and len(values) == 2 and (gap := (values[0] - values[1]).known) is not None:
            return ir.Const(BOOL, span, (gap > 0) - (gap < 0) in _HOLDS_IF[op])
        if node.type is BOOL and op in (Op.AND, Op.OR):
            for known, other in (operands, operands[::-1]):
                if isinstance(known, ir.Const):
                    return other if known.value == (op is Op.AND) else known
        if may_fail(op, node.type) and not node.proved:
            self._require_success(node, last)
        return ir.Apply(node.type, span, op, operands, proved=True)

    def _require_success(self, node: ir.Apply, last: ir.Expr) -> None:
        assert isinstance(node.type, Integer) and isinstance(last.type, Integer)
        if node.op is Op.CONVERT and node.type.holds_all_of(last.type):
            return
        if node.op is Op.CONVERT and isinstance(last, Affine):
            self.guard.require(last.value - node.type.minimum)
            if node.type is not U64:
                self.guard.require(-last.value + node.type.maximum)
        elif node.op in (Op.DIV, Op.REM) and isinstance(last, Affine):
            self.guard.require_divisor(last.value)
        elif node.op in (Op.DIV, Op.REM) and last.type is not IDX and self.is_invariant(last):
            if not (isinstance(last, ir.Const) and last.value):
                self.require(build.binary(Op.NE, last, ir.Const(last.type, node.span, 0)))
        else:
            raise Refusal(f"its `{node.op}` on `{node.type}` may fail, depending on the data")

    def _arithmetic(self, node: ir.Apply, operands: list[ir.Expr], values: list[Value]) -> Value | None:
        op, first = node.op, operands[0]
        if op in (Op.CONVERT, Op.CAST) and isinstance(first.type, Integer) and first.type is not U64:
            if isinstance(first, Get) and first.local in self.entry:
                if (key := (first.local,)) not in self._outer:
                    widened = build.cast(build.read(first.local, node.span), IDX)
                    self._outer[key] = self._read_before(widened, first.local.name)
                return next(iter(trees.values_of(self._outer[key])))
            return constant(int(first.value)) if isinstance(first, ir.Const) else values[0] if values else None
        if op is Op.SELECT and len(values) == 2:
            return self._selected(first, *values)
        if len(values) < len(operands):
            return None
        left, right = values[0], values[-1]
        if op in (Op.DIV, Op.REM):
            self.guard.require_divisor(right)
            if op is Op.REM:
                self.guard.require_everywhere(left)
        if op in _FUNCTIONS:
            return indices.applied(_FUNCTIONS[op], left, right)
        if op is Op.MUL:
            return left * right
        return {Op.ADD: left + right, Op.SUB: left - right, Op.NEG: -left}.get(op)

    def _selected(self, condition: ir.Expr, then: Value, otherwise: Value) -> Value | None:
        if isinstance(condition, ir.Const):
            return then if condition.value else otherwise
        if isinstance(condition, ir.Apply) and condition.op is Op.EQ:
            compared = [self.guard.canonical(side.value) for side in condition.operands if isinstance(side, Affine)]
            if compared == [otherwise, ONE]:
                return indices.applied(indices.BROADCAST, otherwise, then)
        return None

    # Places

    def element(self, place: ir.Place) -> tuple[Array, Indices, bool]:
        """Its array, its indices there, and whether it exists whatever the conditions around it."""
        used = self.guard.facts_used
        view, last = self.view(place), place.steps[-1]
        is_plain = place.local not in self.defined and isinstance(last, ir.Index) and not last.proved
        return view.array, view.locate([]), not self.guard.facts_used or (is_plain and used == self.guard.facts_used)

    def view(self, place: ir.Place) -> View:
        base = place.prefix(len(place.base_steps))
        view = self.views.get(place.local) or self.views.get((place.local, base.path[:-1])) or self._outer_view(base)
        for step in place.steps[len(base.steps) :]:
            view = take_step(view, step, self.guard, self.index, view.array in self.new_arrays)
        return view

    def borrowed(self, value: ir.Expr) -> View:
        if not isinstance(value, ir.Borrow | ir.Read | ir.Move):
            raise Refusal("it uses a vector or a union")
        return self.view(value.place if isinstance(value, ir.Borrow) else build.target(value.place))

    def _outer_view(self, base: ir.Place) -> View:
        local, key = base.local, (base.local, base.path)
        if key in self._outer_views:
            return self._outer_views[key]
        if local in self.defined or base.may_be_absent:
            raise Refusal("it uses a tensor in a vector, a union or a tuple")
        if (definition := self.surroundings.definitions.get(local)) and self._depth < _LONGEST_CHAIN:
            with self._if_possible_before():
                return self._outer_views.setdefault(key, self.borrowed(definition))
        assert isinstance(base.type, Tensor)
        extents = self.guard.new_shape(str(base), base.type.rank)
        for axis, extent in enumerate(extents):
            self._read_before(ir.Extent(IDX, self.span, base, axis), str(extent), extent)
        is_dense = base.is_direct or not is_subview(base.prefix(len(base.steps) - 1).type)
        step, is_transposed, unit_axes = self.surroundings.parameters.get(local) or ir.Layout(0)
        place, shape = (
            (base.then(ir.Transpose(self.span), base.type), extents[::-1]) if is_transposed else (base, extents)
        )
        view = View(Array(str(base), base.type.element, shape, place, is_dense, step), shape)
        view = self._outer_views[key] = view.changed(Rearranged.TRANSPOSED, extents) if is_transposed else view
        for extent in [extent for axis, extent in enumerate(extents) if unit_axes >> axis & 1]:
            self.guard.learn_equal(ONE, extent)
        for extent, declared in zip(extents, self.surroundings.shapes.get(local, ())):
            with self._if_possible_before():
                self.guard.learn_equal(self.index(declared), extent)
        return view

    # Back to the general IR

    def general_index(self, value: Value) -> ir.Expr:
        """With checks for overflow."""

        def leaf(part: Symbol | int) -> ir.Expr:
            if isinstance(part, Symbol):
                return build.read(self.holders[part], self.span)
            return build.index(part, self.span)

        return indices.fold(value, leaf, lambda op, parts: ir.Apply(BOOL if op is Op.NE else IDX, self.span, op, parts))

    def general(self, value: ir.Expr) -> ir.Expr:
        """Of what no loop changes."""

        def rewrite(node: walk.Node) -> walk.Node:
            if isinstance(node, Get):
                return build.read(node.local, node.span)
            return self.general_index(node.value) if isinstance(node, Affine) else node

        return trees.transformed_part(value, rewrite)
