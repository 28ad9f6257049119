"""Arithmetic on symbolic indices: building, substituting, bounding and computing them."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import reduce
from math import prod
from typing import TypeVar

from nadya.ir.operations import Op
from nadya.regions.symbolic import (
    DIVISION,
    MAXIMUM,
    MINIMUM,
    ONE,
    PRODUCT,
    QUOTIENT,
    REMAINDER,
    ZERO,
    Atom,
    Derived,
    Symbol,
    Value,
    constant,
    derive,
    divide,
    variable,
)

V = TypeVar("V")
A = TypeVar("A", bound=Atom)

BROADCAST = "broadcast"
"""Its first operand, unless that is 1."""
IS_WIDE = "wide"
"""0 for an extent of 1, and otherwise 1: an index is multiplied by it where an axis may be broadcast."""
POWER_OF_TWO = "exp2"
THREAD_COUNT = Symbol("threads", 0)
THREADS = variable(THREAD_COUNT)
HEAVIEST = 1500
"""A bound that names the counter around it twice doubles the weight of what it is substituted in, loop by loop."""

_OPERATIONS = {
    PRODUCT: Op.MUL,
    QUOTIENT: Op.DIV,
    DIVISION: Op.DIV,
    REMAINDER: Op.REM,
    MINIMUM: Op.MIN,
    MAXIMUM: Op.MAX,
}


def smaller(first: Value, second: Value | int) -> Value:
    return applied(MINIMUM, first, ZERO + second)


def larger(first: Value, second: Value | int) -> Value:
    return applied(MAXIMUM, first, ZERO + second)


def divided(value: Value, divisor: Value | int) -> Value:
    return applied(DIVISION, value, ZERO + divisor)


def divided_up(value: Value, divisor: Value | int) -> Value:
    """It is not positive if the value is not."""
    return divided(value + divisor - 1, divisor)


def applied(function: str, *operands: Value) -> Value:
    """A divisor is positive, and the left of a remainder is not negative."""
    first, last = operands[0], operands[-1]
    if function == PRODUCT:
        return prod(operands, start=ONE)
    if function in (QUOTIENT, DIVISION):
        return first if first == ZERO else divide(first, last)
    if function == REMAINDER and (first == ZERO or last == ONE or (last.known and first.known is not None)):
        return constant(first.constant % last.constant) if first.known else ZERO
    if function in (MINIMUM, MAXIMUM) and (difference := (first - last).known) is not None:
        return first if (difference < 0) == (function == MINIMUM) else last
    if function == IS_WIDE and first.known is not None:
        return constant(int(first != ONE))
    if function == POWER_OF_TWO and first.known is not None:
        return constant(1 << first.constant)
    if function == BROADCAST:
        ours, theirs = _broadcast_from(first), _broadcast_from(last)
        if not ours or theirs[: len(ours)] == ours:
            return last
        if first.known is not None or all(extent in ours for extent in theirs):
            return first
    return derive(function, *operands)


def only_atom(value: Value) -> Atom | None:
    atom = next(iter(value.terms), None)
    return atom if atom and value == variable(atom) else None


def _broadcast_from(extent: Value) -> list[Value]:
    atom = only_atom(extent)
    if isinstance(atom, Derived) and atom.function == BROADCAST:
        return list(dict.fromkeys(part for operand in atom.operands for part in _broadcast_from(operand)))
    return [] if extent == ONE else [extent]


def replaced(value: Value, values: Mapping[A, Value]) -> Value:
    result = value
    for atom, factor in value.terms.items():
        new = values.get(atom)  # type: ignore[arg-type]
        if new is None and isinstance(atom, Derived):
            operands = [replaced(operand, values) for operand in atom.operands]
            if any(ours is not theirs for ours, theirs in zip(operands, atom.operands)):
                new = applied(atom.function, *operands)
        if new is not None:
            result += (new - variable(atom)) * factor
    return result


def mentions(values: Iterable[Value], symbols: Container[Symbol]) -> bool:
    return any(symbol in symbols for value in values for symbol in value.symbols())


def widths_in(value: Value) -> list[Atom]:
    """Its IS_WIDE atoms."""
    derived = [atom for atom in value.terms if isinstance(atom, Derived)]
    inner = [found for atom in derived for operand in atom.operands for found in widths_in(operand)]
    return [*(atom for atom in derived if atom.function == IS_WIDE), *inner]


def is_cut(count: Value) -> bool:
    """Whether it is that of a block of a longer loop, or of its blocks."""
    return any(isinstance(atom, Derived) and atom.function in (MINIMUM, QUOTIENT, DIVISION) for atom in count.terms)


def slope(value: Value, counter: Symbol) -> Value | None:
    """How much it grows in each iteration, if that is the same in all."""
    if not any(isinstance(atom, Derived) for atom in value.terms):
        return constant(value.terms.get(counter, 0))
    growth = replaced(value, {counter: variable(counter) + 1}) - value
    return None if mentions([growth], [counter]) else growth


class Unbounded(Exception):
    pass


def extreme(
    value: Value, ranges: Sequence[tuple[Symbol, Value, Value]], upwards: bool, needs: Callable[[Value], object]
) -> Value:
    """A bound on the value while each counter, outermost first, goes from its start to before its stop.

    It holds if each value that `needs` is given is never negative.
    """
    counters = [counter for counter, _, _ in ranges]

    def bound(value: Value, upwards: bool) -> Value:
        result, growth = value, slope(value, counter)
        if growth and len({n > 0 for n in (*growth.terms.values(), growth.constant) if n}) > 1:
            # As in `i * (n - 2)`, whose terms would each be bounded at another end of the loop.
            return applied(
                MAXIMUM if upwards else MINIMUM, *(replaced(value, {counter: at}) for at in (start, stop - 1))
            )
        for atom, factor in value.terms.items():
            if atom is counter or (isinstance(atom, Derived) and mentions(atom.operands, [counter])):
                result += (of_atom(atom, upwards == (factor > 0)) - variable(atom)) * factor
        return result

    def of_atom(atom: Atom, upwards: bool) -> Value:
        if isinstance(atom, Symbol):
            return stop - 1 if upwards else start
        function, operands, _ = atom
        if function == REMAINDER:
            return bound(operands[1], True) - 1 if upwards else ZERO
        if function == PRODUCT:
            fixed = [factor for factor in operands if not mentions([factor], [counter])]
            for factor in fixed if len(operands) - len(fixed) == 1 else operands:
                needs(factor)
        elif function not in _OPERATIONS or (function == DIVISION and mentions(operands[1:], counters)):
            raise Unbounded
        return applied(function, *[bound(operand, upwards) for operand in operands])

    for counter, start, stop in reversed(ranges):  # noqa: B007
        if (value := bound(value, upwards)).weight > HEAVIEST:
            raise Unbounded
    return value


def fold(value: Value, leaf: Callable[[Symbol | int], V], apply: Callable[[Op, list[V]], V]) -> V:
    """Computes it. NE gives a bool, which only SELECT takes."""

    def unless_one(extent: V, then: V, otherwise: V) -> V:
        return apply(Op.SELECT, [apply(Op.NE, [extent, leaf(1)]), then, otherwise])

    def of_atom(atom: Atom) -> V:
        if isinstance(atom, Symbol):
            return leaf(atom)
        if atom.function == BROADCAST:
            # From the right, since each step names its first operand twice.
            *extents, result = (fold(extent, leaf, apply) for extent in _broadcast_from(variable(atom)))
            for extent in reversed(extents):
                result = unless_one(extent, extent, result)
            return result
        operands = [fold(operand, leaf, apply) for operand in atom.operands]
        if atom.function == POWER_OF_TWO:
            return apply(Op.SHL, [leaf(1), *operands])
        if atom.function in _OPERATIONS:
            return reduce(lambda left, right: apply(_OPERATIONS[atom.function], [left, right]), operands)
        return unless_one(operands[0], leaf(1), leaf(0))

    terms = [
        of_atom(atom) if factor == 1 else apply(Op.MUL, [of_atom(atom), leaf(factor)])
        for atom, factor in value.terms.items()
    ]
    terms += [leaf(value.constant)] * bool(value.constant or not terms)
    return reduce(lambda left, right: apply(Op.ADD, [left, right]), terms)
