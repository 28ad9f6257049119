"""Intervals that hold a value whatever its rounding, with whether it may be NaN."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nadya.fastmath.table import Need
from nadya.ir.floats import largest, smallest_normal
from nadya.ir.operations import Op
from nadya.ir.terms import INPUT, Term
from nadya.ir.types import BOOL, IDX, Float, Integer, Type

# In units of the last place. It covers the roughest transcendental, and rounding the bound itself.
_SLACK = 8
_HIGHEST_EXPONENT = 709.0
_SAFE_DIVISOR = 1e300


class Range(NamedTuple):
    """Unless it is NaN, the value is from `low` to `high`, and its magnitude is at least `least`."""

    low: float = -math.inf
    high: float = math.inf
    may_be_nan: bool = True
    least: float = 0.0

    @property
    def magnitudes(self) -> tuple[float, float]:
        return max(self.least, self.low, -self.high), max(-self.low, self.high)

    @property
    def may_be_infinite(self) -> bool:
        return self.magnitudes[1] == math.inf

    @property
    def may_be_zero(self) -> bool:
        return self.magnitudes[0] <= 0

    def within(self, other: "Range") -> "Range":
        nan = self.may_be_nan and other.may_be_nan
        return Range(max(self.low, other.low), min(self.high, other.high), nan, max(self.least, other.least))

    def or_else(self, other: "Range") -> "Range":
        nan, least = self.may_be_nan or other.may_be_nan, min(self.magnitudes[0], other.magnitudes[0])
        return Range(min(self.low, other.low), max(self.high, other.high), nan, least)

    def negated(self) -> "Range":
        return self._replace(low=-self.high, high=-self.low)


ANY = Range()


def exactly(value: float) -> Range:
    return ANY if value != value else Range(value, value, False)


def of_type(type_: Type) -> Range:
    if isinstance(type_, Integer):
        return Range(type_.minimum, type_.maximum, False)
    return Range(0, 1, False) if type_ is BOOL else ANY


def doubt(need: Need, value: Range, type_: Float) -> str:
    """Why the need may not be met, as in "may be NaN", or nothing if it is certain to be."""
    lowest, highest = value.magnitudes
    risks = {"NaN": value.may_be_nan, "infinite": need is not Need.NOT_NAN and value.may_be_infinite}
    if need is Need.NORMAL_RECIPROCAL:
        risks["zero"] = value.may_be_zero
        risks["subnormal"] = not value.may_be_zero and lowest < smallest_normal(type_)
        risks["too large"] = math.inf > highest > 1 / smallest_normal(type_)
    *others, last = [risk for risk, applies in risks.items() if applies] or [""]
    return last and "may be " + " or ".join(filter(None, [", ".join(others), last]))


def range_of_term(term: Term, inputs: Sequence[Range], type_: Float) -> Range:
    if not term.operands:
        return inputs[int(term.label)] if term.op == INPUT else exactly(term.value)
    operands = [range_of_term(operand, inputs, type_) for operand in term.operands]
    return of_floats(Op(term.op), operands, type_, is_square=term.operands[:1] == term.operands[1:2])


def of_floats(op: Op, operands: list[Range], type_: Float, is_square: bool = False) -> Range:
    x, y = operands[0], operands[-1]
    nan = any(operand.may_be_nan for operand in operands)
    match op.removeprefix("~"):
        case Op.NEG:
            return x.negated()
        case Op.ABS:
            return Range(*x.magnitudes, nan)
        case Op.SELECT:
            return operands[1].or_else(y)
        case Op.MIN | Op.MAX:
            return _extreme(op, x, y)
        case Op.ADD | Op.SUB:
            return rounded(_sum(x, y if op is Op.ADD else y.negated()), type_)
        case Op.MUL:
            return rounded(_product(x, y, is_square), type_)
        case Op.FMA:
            return rounded(_sum(rounded(_product(x, operands[1], is_square), type_), y), type_)
        case Op.DIV:
            return rounded(_quotient(x, y), type_)
        case Op.FLOOR | Op.CEIL | Op.ROUND:
            return rounded(Range(x.low - 1 if x.low < 0 else max(x.low - 1, 0), x.high + 1, nan), type_)
        case Op.SQRT:
            return rounded(Range(math.sqrt(max(x.low, 0)), math.sqrt(max(x.high, 0)), nan or x.low < 0), type_)
        case Op.EXP:
            high = math.exp(x.high) if x.high < _HIGHEST_EXPONENT else math.inf
            return rounded(Range(math.exp(min(x.low, _HIGHEST_EXPONENT)), max(high, math.ulp(0)), nan), type_)
        case Op.LOG:
            low, high = (math.log(bound) if bound > 0 else -math.inf for bound in (x.low, x.high))
            return rounded(Range(low, high, nan or x.low < 0), type_)
        case Op.SIN | Op.COS:
            return rounded(Range(-1, 1, nan or x.may_be_infinite), type_)
        case Op.TANH | Op.ERF:
            return rounded(Range(-1 if x.low < 0 else 0, 1, nan), type_)
    return ANY


def of_integers(op: Op, operands: list[Range], type_: Integer) -> Range:
    """A result that may wrap is unknown."""
    x, y, whole = operands[0], operands[-1], of_type(type_)
    match op:
        case Op.ADD | Op.SUB:
            result = _sum(x, y if op is Op.ADD else y.negated())
        case Op.MUL:
            result = _product(x, y)
        case Op.MIN | Op.MAX:
            result = _extreme(op, x, y)
        case _:
            result = x if op in (Op.CAST, Op.CONVERT) else whole
    if type_ is IDX and op is not Op.CAST:  # It fails and does not wrap.
        return result.within(whole)
    return result if whole.low <= result.low and result.high <= whole.high else whole


def rounded(exact: Range, type_: Float) -> Range:
    """Widened by all that rounding can do: some last places, underflow and overflow."""
    slack, tiny = _SLACK * 2.0 ** (1 - type_.precision), smallest_normal(type_)

    def below(bound: float) -> float:
        if abs(bound) < 2 * tiny:
            return 0.0 if bound >= 0 else -4 * tiny
        lower = min(bound, largest(type_)) * (1 - math.copysign(slack, bound))
        return lower if lower >= -largest(type_) else -math.inf

    return Range(below(exact.low), -below(-exact.high), exact.may_be_nan, below(exact.least))


def _extreme(op: Op, x: Range, y: Range) -> Range:
    pick = min if op is Op.MIN else max
    return Range(pick(x.low, y.low), pick(x.high, y.high), x.may_be_nan or y.may_be_nan)


def _sum(x: Range, y: Range) -> Range:
    meet = (x.high == math.inf and y.low == -math.inf) or (x.low == -math.inf and y.high == math.inf)
    return ANY if meet else Range(x.low + y.low, x.high + y.high, x.may_be_nan or y.may_be_nan)


def _product(x: Range, y: Range, is_square: bool = False) -> Range:
    corners = [_times(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    least = _times(x.magnitudes[0], y.magnitudes[0])
    if is_square:
        return Range(min(least, max(corners)), max(corners), x.may_be_nan)
    meet = (x.may_be_zero and y.may_be_infinite) or (x.may_be_infinite and y.may_be_zero)
    return Range(min(corners), max(corners), x.may_be_nan or y.may_be_nan or meet, least)


def _times(a: float, b: float) -> float:
    """An underflow keeps its sign, so that a bound of 0 stays exact."""
    return (a * b or math.copysign(math.ulp(0), a * b)) if a and b else 0


def _quotient(x: Range, y: Range) -> Range:
    lowest, highest = y.magnitudes
    if not 1 / _SAFE_DIVISOR < lowest <= highest:
        return ANY
    if highest > _SAFE_DIVISOR:  # Its reciprocal would lose digits.
        size = _times(x.magnitudes[1], 1 / min(lowest, _SAFE_DIVISOR))
        return Range(0 if x.low >= 0 and y.low > 0 else -size, size, x.may_be_nan or y.may_be_nan or x.may_be_infinite)
    inverse = Range(1 / highest if y.low > 0 else -1 / lowest, -1 / highest if y.high < 0 else 1 / lowest, y.may_be_nan)
    return _product(x, inverse._replace(least=1 / highest))
