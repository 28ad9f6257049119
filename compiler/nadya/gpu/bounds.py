"""Bounds on the sizes inside a loop that can be computed before it, and cannot fail."""

from collections import Counter as Tally
from collections.abc import Hashable, Sequence
from functools import reduce

from nadya.diagnostics.model import Span
from nadya.gpu import arithmetic
from nadya.ir import build, device, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op, may_fail
from nadya.ir.types import I64, IDX, Scalar, Tensor, is_subview
from nadya.kernels import indices
from nadya.kernels.nodes import Counter, varies
from nadya.regions.symbolic import (
    MAX_WEIGHT,
    MAXIMUM,
    MINIMUM,
    ONE,
    QUOTIENT,
    ZERO,
    Derived,
    Symbol,
    Value,
    constant,
    derive,
    variable,
)


class Bounds:
    """What changes in the loop is a Counter, and any other symbol stands for an expression from outside."""

    def __init__(self, block: ir.Block, parameters: Sequence[ir.Local] = ()) -> None:
        statements = list(walk.statements(block))
        defined = Tally([*map(walk.defined_local, statements), *parameters])
        defined.update(index for s in statements if isinstance(s, low.BlockedSum) for index in s.indices)
        self._changing = {place.local for place in changed_places(block)}
        self._inner = set(filter(None, defined))
        self._definitions = {
            s.local: s.value
            for s in statements
            if isinstance(s, ir.Let) and defined[s.local] == 1 and s.local not in self._changing
        }
        self._choices: dict[ir.Local, list[ir.Expr]] = {}
        """For a temporary that each of several branches defines."""
        for let in [s for s in statements if isinstance(s, ir.Let) and defined[s.local] > 1 and s.local.type is IDX]:
            self._choices.setdefault(let.local, []).append(let.value)
        self._choices = {
            own: values
            for own, values in self._choices.items()
            if len(values) == defined[own] and own not in self._changing
        }
        self._loops = {s.variable: s for s in statements if isinstance(s, ir.For) and defined[s.variable] == 1}
        self._symbols: dict[Hashable, Value] = {}
        self._outside: dict[Symbol, ir.Expr] = {}
        self._values: dict[ir.Expr, Value] = {}

    def most(self, value: ir.Expr) -> tuple[ir.Expr, bool] | None:
        """And whether it is the value itself. It is not negative."""
        found = self._value(value)
        bound = _upper(found)
        return None if bound is None else (self._expression(indices.larger(bound, 0), value.span), bound == found)

    def most_iterations(self, loop: ir.For) -> ir.Expr | None:
        step = self._value(loop.step).known
        bound = _upper((self._value(loop.stop) - self._value(loop.start)) * (-1 if (step or 0) < 0 else 1))
        if not step or bound is None:
            return None
        return self._expression(indices.divided_up(indices.larger(bound, 0), abs(step)), loop.span)

    def as_known(self, value: ir.Expr) -> ir.Expr:
        """A constant in its place, if it is one wherever it does not fail."""
        number = self._value(value).known
        return build.index(number, value.span) if number is not None and IDX.wrap(number) == number else value

    def _expression(self, value: Value, span: Span) -> ir.Expr:
        return arithmetic.expression_of(value, self._outside.__getitem__, span)

    def _value(self, node: ir.Expr) -> Value:
        if node not in self._values:
            found = self._compute(node)
            self._values[node] = found if found.weight <= 4 * MAX_WEIGHT else variable(Counter())
        return self._values[node]

    def _compute(self, node: ir.Expr) -> Value:
        match node:
            case ir.Const(value=int(number)):
                return constant(number)
            case ir.Extent():
                return self._shape(node.place)[node.axis]
            case ir.Read() | ir.Move() if not (node.place.is_view or node.place.may_be_absent):
                if definition := self._definition(node.place):
                    return self._value(definition)
                return self._named(node, node.place.local)
            case ir.Apply():
                return self._applied(node)
        return variable(Counter())

    def _definition(self, place: ir.Place) -> ir.Expr | None:
        found = self._definitions.get(place.local)
        for step in place.steps:
            if isinstance(found, ir.MakeTuple) and isinstance(step, ir.Field):
                found = found.items[step.index]
            elif isinstance(found, ir.Read | ir.Move) and isinstance(step, ir.Field):
                found = build.read(build.field(found.place, step.index), found.span)
            else:
                return None
        return found

    def _named(self, node: ir.Expr, local: ir.Local | None) -> Value:
        if local in self._changing:
            return variable(Counter())
        if (key := walk.structure(node)) not in self._symbols:
            symbol = Counter() if local in self._inner else Symbol("", 0)
            self._symbols[key], self._outside[symbol] = variable(symbol), node
            if local and (ends := self._ends(local)):
                self._symbols[key] = _between(ends)
        return self._symbols[key]

    def _ends(self, local: ir.Local) -> list[Value]:
        """It lies between the least and the greatest of them."""
        if loop := self._loops.get(local):
            step = arithmetic.known(loop.step) or 0
            return [self._value(loop.start), self._value(loop.stop) - (step > 0) + (step < 0)]
        return list(map(self._value, self._choices.get(local, ())))

    def _applied(self, node: ir.Apply) -> Value:
        op, types = node.op, [operand.type for operand in node.operands]
        values = [self._value(operand) for operand in node.operands]
        first, last = values[0], values[-1]
        if node.type in (IDX, I64) and types[-1] in (IDX, I64):
            if op in (Op.CAST, Op.CONVERT, Op.ADD, Op.SUB, Op.MUL):
                return first * last if op is Op.MUL else {Op.ADD: first + last, Op.SUB: first - last}.get(op, first)
            if op in (Op.MIN, Op.MAX):
                return _exactly(MINIMUM if op is Op.MIN else MAXIMUM, first, last)
            if op is Op.DIV and (last.known or 0) > 0:
                return _exactly(QUOTIENT, first, last)
            if op is Op.SELECT and values[1] == last:
                return last
        if op is Op.CONVERT and first.known is not None:
            return first
        if outside := self._rebuilt(node):
            return self._named(outside, None)
        return _between(values[1:]) if op is Op.SELECT and node.type is IDX else variable(Counter())

    def _rebuilt(self, node: ir.Expr) -> ir.Expr | None:
        """In terms of what is outside."""
        if isinstance(node, ir.Const):
            return node
        if isinstance(node, ir.Read) and isinstance(node.type, Scalar) and node.place.is_direct:
            return None if node.place.local in self._inner or node.place.local in self._changing else node
        if not isinstance(node, ir.Apply):
            return None
        is_safe = not may_fail(node.op, node.type) or (node.op is Op.CONVERT and node.type is IDX)
        is_safe |= node.op in (Op.DIV, Op.REM) and (arithmetic.known(node.operands[-1]) or 0) > 0
        operands = [self._rebuilt_operand(operand) for operand in node.operands] if is_safe else [None]
        op = Op.CAST if node.op is Op.CONVERT else node.op
        return walk.changed(node, op=op, operands=operands) if all(operands) else None

    def _rebuilt_operand(self, node: ir.Expr) -> ir.Expr | None:
        if node.type is not IDX:
            return self._rebuilt(node)
        return None if varies(value := self._value(node)) else self._expression(value, node.span)

    def _shape(self, place: ir.Place) -> list[Value]:
        base = place.prefix(len(place.base_steps))
        assert isinstance(base.type, Tensor)
        holder = base.prefix(len(base.steps) - 1) if base.steps else base
        shape = self._shape_of_base(base, self._definition(holder if is_subview(holder.type) else base))
        for step in place.steps[len(base.steps) :]:
            shape = self._after(step, shape)
        return shape

    def _shape_of_base(self, base: ir.Place, definition: ir.Expr | None) -> list[Value]:
        assert isinstance(base.type, Tensor)
        if isinstance(definition, low.Allocate | device.Reserve):
            return list(map(self._value, definition.extents))
        if isinstance(definition, ir.Borrow | ir.Read | ir.Move):
            return self._shape(build.target(definition.place))
        extents = [ir.Extent(IDX, base.local.span, base, axis) for axis in range(base.type.rank)]
        return [variable(Counter()) if base.may_be_absent else self._named(extent, base.local) for extent in extents]

    def _after(self, step: ir.Step, shape: list[Value]) -> list[Value]:
        match step:
            case ir.Index():
                ranges = [self._length(axis, n) for axis, n in zip(step.axes, shape) if isinstance(axis, ir.Range)]
                return [*ranges, *shape[len(step.axes) :]]
            case ir.Group():
                size = self._value(step.size)
                return [indices.divided(shape[0], indices.larger(size, 1)), size, *shape[1:]]
            case ir.Reshape() | ir.Stretch() | ir.Conform():
                return list(map(self._value, step.extents))
        return shape[::-1] if isinstance(step, ir.Transpose) else shape

    def _length(self, axis: ir.Range, extent: Value) -> Value:
        start, stop, step = (self._value(bound) if bound else None for bound in (axis.start, axis.stop, axis.step))
        if step is not None and step != ONE:
            return indices.smaller(extent, variable(Counter()))
        length = indices.larger((extent if stop is None else stop) - (ZERO if start is None else start), 0)
        return indices.smaller(extent, variable(Counter())) if _upper(length) is None else length


def changed_places(block: ir.Block) -> list[ir.Place]:
    """Those that it assigns or borrows exclusively, other than tensors and their elements."""
    nodes = walk.nodes_in(block)
    changes = [n.place for n in nodes if isinstance(n, ir.Assign) or (isinstance(n, ir.Borrow) and n.exclusive)]
    return [place for place in changes if not place.is_view and not isinstance(place.type, Tensor)]


def _exactly(function: str, first: Value, last: Value) -> Value:
    """An operand may have wrapped, so only constants are simplified."""
    if first.known is None or last.known is None:
        return derive(function, first, last)
    return indices.applied(function, constant(IDX.wrap(first.known)), constant(IDX.wrap(last.known)))


def _between(ends: list[Value]) -> Value:
    below = indices.smaller(variable(Counter()), reduce(indices.larger, ends))
    return indices.larger(below, reduce(indices.smaller, ends))


def _upper(value: Value, depth: int = 8) -> Value | None:
    """A least of two is at most either, and what is left must not change in the loop."""
    if not varies(value):
        return value
    for atom, factor in value.terms.items() if depth else ():
        if isinstance(atom, Derived) and atom.function in (MINIMUM, MAXIMUM) and varies(variable(atom)):
            sides = [_upper(value + (side - variable(atom)) * factor, depth - 1) for side in atom.operands]
            found = [side for side in sides if side is not None]
            if (atom.function == MINIMUM) == (factor > 0):
                return indices.smaller(found[0], found[-1]) if found else None
            return indices.larger(*found) if len(found) == 2 else None
    return None
