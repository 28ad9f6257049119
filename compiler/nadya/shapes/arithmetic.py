"""Scalar operations on symbolic integers and conditions."""

from nadya.ir.operations import Op
from nadya.ir.types import IDX, Integer
from nadya.regions.symbolic import (
    MAX_WEIGHT,
    MAXIMUM,
    MINIMUM,
    Value,
    all_of,
    any_of,
    at_most,
    constant,
    derive,
    divide,
    equal,
    less,
    remainder,
)
from nadya.shapes.knowledge import ANY_CONDITION, Condition


def compute(op: Op, operands: list[Value], type_: Integer) -> Value | None:
    """`idx` arithmetic is exact, since overflow stops the program. Sized integers wrap, so they stay opaque."""
    result = _exact(op, operands) if type_ is IDX or op not in (Op.DIV, Op.REM) or operands[1].known else None
    if result is not None and not result.terms and type_ is not IDX:
        return constant(type_.wrap(result.constant))
    wraps = op not in (Op.CONVERT, Op.MIN, Op.MAX, Op.REM) and type_ is not IDX
    if result is None or wraps or (op is Op.CAST and result.terms):
        name = f"cast<{type_}>" if op in (Op.CAST, Op.BITCAST) else f"{op} {type_}"
        result = derive(name, *operands)
    elif op is Op.CAST:
        return constant(type_.wrap(result.constant))
    return result if result.weight <= MAX_WEIGHT else None


def _exact(op: Op, operands: list[Value]) -> Value | None:
    left, right = operands[0], operands[-1]
    match op:
        case Op.ADD:
            return left + right
        case Op.SUB:
            return left - right
        case Op.MUL:
            return left * right
        case Op.SHL if right.known is not None and 0 <= right.constant < 8:
            return left * (1 << right.constant)
        case Op.NEG:
            return -left
        case Op.ABS:
            return _exact(Op.MAX, [left, -left])
        case Op.CONVERT | Op.CAST:
            return left
        case Op.DIV:
            return divide(left, right)
        case Op.REM:
            return remainder(left, right)
        case Op.MIN | Op.MAX:
            if (difference := (left - right).known) is not None:
                return left if (difference < 0) == (op is Op.MIN) else right
            return derive(MINIMUM if op is Op.MIN else MAXIMUM, left, right)
    return None


def compare(op: Op, left: Value, right: Value) -> Condition:
    if op is Op.EQ or op is Op.NE:
        same = Condition(equal(left, right), any_of(less(left, right), less(right, left)))
        return same if op is Op.EQ else negate(same)
    if op is Op.GT or op is Op.LE:
        left, right = right, left
    below = Condition(less(left, right), at_most(right, left))
    return below if op is Op.LT or op is Op.GT else negate(below)


def negate(condition: Condition) -> Condition:
    return Condition(condition.fails, condition.holds, condition.size)


def both(left: Condition, right: Condition) -> Condition:
    size = left.size + right.size
    if size > MAX_WEIGHT:
        return ANY_CONDITION
    return Condition(all_of(left.holds, right.holds), any_of(left.fails, right.fails), size)


def either(left: Condition, right: Condition) -> Condition:
    return negate(both(negate(left), negate(right)))
