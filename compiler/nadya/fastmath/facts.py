"""What constants, casts, `if`s and `assert`s say of the values in one function, as it is walked from the top.

Only a local that never changes has facts. Those of a tensor hold for each of its elements.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from nadya.fastmath import ranges
from nadya.fastmath.ranges import ANY, Range
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.floats import largest, smallest_normal
from nadya.ir.operations import PREDICATES, Op, Reduction
from nadya.ir.terms import fold
from nadya.ir.types import BOOL, Float, Integer, element_of
from nadya.limits import MAX_TENSOR_BYTES

_OPPOSITES = {Op.LT: Op.GE, Op.LE: Op.GT, Op.GT: Op.LE, Op.GE: Op.LT, Op.EQ: Op.NE, Op.NE: Op.EQ}
_MIRRORED = {Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE, Op.EQ: Op.EQ, Op.NE: Op.NE}
_JUMPS = (ir.Fail, ir.Return, ir.Break, ir.Continue)
_MOST_CONDITIONS = 64


class Facts:
    def __init__(self, function: ir.Function, constants: Mapping[ir.Local, ir.Constant]) -> None:
        statements = list(walk.statements(function.body))
        self._assigned = {statement.place.local for statement in statements if isinstance(statement, ir.Assign)}
        self._definitions = Counter(map(walk.defined_local, set(statements)))
        numbers = {local: constants.get(local) for local in function.constants}
        self._defined = {local: ranges.exactly(n) for local, n in numbers.items() if isinstance(n, int | float)}
        self._conditions: dict[ir.Local, ir.Expr] = {}
        self._formulas: dict[low.Formula, Range] = {}
        self._extents: dict[tuple[ir.Local, ir.Path, int], Range] = {}
        self._assumed: dict[ir.Local, Range] = {}
        self._undo: list[tuple[ir.Local, Range]] = []

    def is_stable(self, local: ir.Local) -> bool:
        return not (local.mutable or local.type.holds_exclusive or local in self._assigned)

    def range_of(self, value: ir.Expr) -> Range:
        element = element_of(value.type)
        match value:
            case ir.Const(value=int(number) | float(number)):
                return ranges.exactly(number)
            case ir.Extent(place=place) if not place.is_view and (place.local, place.path, value.axis) in self._extents:
                return self._extents[place.local, place.path, value.axis]
            case ir.Apply(op=Op.SELECT, operands=[_, first, second]):
                return self.range_of(first).or_else(self.range_of(second))
            case ir.Extent() | ir.Length():
                return Range(0, MAX_TENSOR_BYTES, False)
            case low.Formula():
                if value not in self._formulas:
                    inputs = list(map(self.range_of, value.inputs))
                    self._formulas[value] = ranges.range_of_term(value.term, inputs, value.number)
                return self._formulas[value]
            case ir.Apply(op=Op.CAST) if isinstance(element, Float):
                return ranges.rounded(self.range_of(value.operands[0]), element)
            case ir.Apply(op=op) if op is not Op.BITCAST and isinstance(element, Float):
                is_square = op in (Op.MUL, Op.FMA) and walk.are_alike(*value.operands[:2])
                return ranges.of_floats(op, list(map(self.range_of, value.operands)), element, is_square)
            case ir.Apply(op=op) if isinstance(element, Integer) and isinstance(value.operands[0].type, Integer):
                return ranges.of_integers(op, list(map(self.range_of, value.operands)), element)
        local = self._local_of(value, in_full=False)
        known = self._defined.get(local, ANY).within(self._assumed.get(local, ANY)) if local else ANY
        return known.within(ranges.of_type(element))

    def most_iterations(self, loop: ir.For) -> float:
        start, stop, step = map(self.range_of, (loop.start, loop.stop, loop.step))
        distance = max(stop.high - start.low if step.high > 0 else 0, start.high - stop.low if step.low < 0 else 0)
        return math.ceil(distance / max(1, step.magnitudes[0]))

    def learn(self, statement: ir.Statement) -> None:
        """What holds after a statement, or in the body of a loop."""
        if isinstance(statement, ir.Let) and isinstance(element_of(statement.local.type), Float | Integer):
            self._define(statement.local, self.range_of(statement.value))
        elif isinstance(statement, ir.Let) and statement.local.type is BOOL and self._definitions[statement.local] == 1:
            self._conditions[statement.local] = statement.value
        elif isinstance(statement, ir.ExpectShape) and statement.assumed and _keeps_its_shape(statement.place):
            for axis, extent in enumerate(statement.extents):
                self._extents[statement.place.local, statement.place.path, axis] = self.range_of(extent)
        elif isinstance(statement, ir.Call):
            self._define(statement.result, ANY)
        elif isinstance(statement, ir.For):
            start, stop, step = map(self.range_of, (statement.start, statement.stop, statement.step))
            counted = Range(start.low, stop.high - 1, False) if step.low > 0 else start.or_else(stop)
            self._define(statement.variable, counted._replace(least=0))
        elif isinstance(statement, ir.If):
            self._learn_short_circuit(statement)
            for block, truth in (statement.then, False), (statement.otherwise, True):
                if any(isinstance(inner, _JUMPS) for inner in block):
                    self.assume(statement.condition, truth)

    @contextmanager
    def block(self) -> Iterator[None]:
        """What is assumed inside is forgotten at the end."""
        depth = len(self._undo)
        yield
        while len(self._undo) > depth:
            local, self._assumed[local] = self._undo.pop()

    def assume(self, condition: ir.Expr, truth: bool) -> None:
        pending = [(condition, truth)]
        for _ in range(_MOST_CONDITIONS):
            pending += self._consequences(*pending.pop()) if pending else ()

    def _learn_short_circuit(self, branch: ir.If) -> None:
        """`a && b` is an `if` when `b` needs statements, and so is `a || b`."""
        for op, (computed, decided) in zip((Op.AND, Op.OR), (walk.blocks(branch), walk.blocks(branch)[::-1])):
            match [statement for statement in decided if isinstance(statement, ir.Let)]:
                case [ir.Let(local=local, value=ir.Const(value=value))] if value is (op is Op.OR):
                    for right in [s.value for s in computed if isinstance(s, ir.Let) and s.local is local]:
                        self._conditions[local] = build.binary(op, branch.condition, right)

    def _define(self, local: ir.Local, found: Range) -> None:
        """A temporary may be defined in each of several branches."""
        self._defined[local] = self._defined.get(local, found).or_else(found)

    def _consequences(self, condition: ir.Expr, truth: bool) -> list[tuple[ir.Expr, bool]]:
        match condition:
            case low.Formula():
                return [(expanded(condition), truth)]
            case ir.Read() if (local := self._local_of(condition)) and local in self._conditions:
                return [(self._conditions[local], truth)]
            case ir.Reduce(reduction=reduction) if reduction is (Reduction.ALL if truth else Reduction.ANY):
                return [(condition.operand, truth)]
            case ir.Apply(op=Op.NOT, operands=[operand]):
                return [(operand, not truth)]
            case ir.Apply(op=op) if op in ((Op.AND, Op.AND_THEN) if truth else (Op.OR, Op.OR_ELSE)):
                return [(operand, truth) for operand in condition.operands]
            case ir.Apply(op=Op.IS_NAN, operands=[operand]) if not truth:
                self._narrow(operand, Range(may_be_nan=False))
            case ir.Apply(op=Op.IS_INF, operands=[operand]) if not truth and isinstance(operand.type, Float):
                self._narrow(operand, Range(-largest(operand.type), largest(operand.type)))
            case ir.Apply(op=op, operands=[left, right]) if op in _OPPOSITES:
                self._compare(left, op, right, truth)
                self._compare(right, _MIRRORED[op], left, truth)
        return []

    def _compare(self, value: ir.Expr, op: Op, bound: ir.Expr, truth: bool) -> None:
        """A false `<` is a true `>=` only if neither side is NaN."""
        other, type_ = self.range_of(bound), element_of(value.type)
        op, is_ordered = (op, op is not Op.NE) if truth else (_OPPOSITES[op], op is Op.NE)
        if other.may_be_nan and not is_ordered:
            return
        gap = isinstance(type_, Integer) and op in (Op.LT, Op.GT)
        low = other.low + gap if op in (Op.GT, Op.GE, Op.EQ) else -math.inf
        high = other.high - gap if op in (Op.LT, Op.LE, Op.EQ) else math.inf
        if isinstance(type_, Float):
            high = min(high, largest(type_)) if op is Op.LT else high
            low = max(low, -largest(type_)) if op is Op.GT else low
        is_nonzero = op is Op.NE and isinstance(type_, Integer) and other.low == other.high == 0
        self._narrow(value, Range(low, high, not is_ordered, is_nonzero))

    def _narrow(self, value: ir.Expr, to: Range) -> None:
        match value:
            case ir.Apply(op=Op.ABS, operands=[operand]) if isinstance(element_of(value.type), Float):
                self._narrow(operand, Range(-to.high, to.high, to.may_be_nan, max(to.low, 0)))
            case ir.Apply(op=Op.CONVERT, operands=[operand]):
                self._narrow(operand, to)
            case _ if local := self._local_of(value):
                self._undo.append((local, before := self._assumed.get(local, ANY)))
                self._assumed[local] = before.within(to)

    def _local_of(self, value: ir.Expr, in_full: bool = True) -> ir.Local | None:
        if not isinstance(value, ir.Read | ir.Move) or (in_full and value.place.is_view):
            return None
        is_plain = value.place.path in ((), (ir.TARGET,)) and self.is_stable(value.place.local)
        return value.place.local if is_plain else None


def _keeps_its_shape(tensor: ir.Place) -> bool:
    is_parameter = tensor.local.role in (ir.Role.PARAMETER, ir.Role.LENT) and not tensor.local.mutable
    return is_parameter and tensor.path == (ir.TARGET,)


def expanded(formula: low.Formula) -> ir.Expr:
    """The same value as strict operations, but without any input that the term has lost."""

    def apply(op: Op, operands: list[ir.Expr]) -> ir.Expr:
        return ir.Apply(BOOL if op in PREDICATES else formula.number, formula.span, op, operands)

    def constant(value: float) -> ir.Expr:
        return ir.Const(BOOL if value is False else formula.number, formula.span, value)

    return fold(formula.term, formula.inputs, constant, apply)


def has_normal_reciprocal(divisor: ir.Expr) -> ir.Expr:
    type_, span = divisor.type, divisor.span
    assert isinstance(type_, Float)
    size = ir.Apply(type_, span, Op.ABS, [build.binary(Op.DIV, ir.Const(type_, span, 1.0), divisor)])
    lowest, highest = (ir.Const(type_, span, bound(type_)) for bound in (smallest_normal, largest))
    return build.binary(Op.AND, build.binary(Op.GE, size, lowest), build.binary(Op.LE, size, highest))
