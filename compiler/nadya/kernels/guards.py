"""What must hold before a kernel starts, so that nothing in it can fail.

An index lies between its values at the ends of its loops, so those are tested once, for the whole nest:

    for i from 0 to n: for k from 0 to 3: x[i + k]    =>    n + 1 < shape(x)[0]
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import IDX
from nadya.kernels import indices
from nadya.kernels.nodes import Affine
from nadya.regions.symbolic import (
    DIVISION,
    MAXIMUM,
    MINIMUM,
    PRODUCT,
    QUOTIENT,
    REMAINDER,
    Atom,
    Derived,
    Symbol,
    Value,
    constant,
    variable,
)

# Within these, the arithmetic on loop bounds that tiling adds cannot overflow.
LARGEST_BOUND = 1 << 61
_LARGEST_WALKED_EXTENT = 1 << 56
_OPPOSITES = {Op.LT: Op.GE, Op.GE: Op.LT, Op.GT: Op.LE, Op.LE: Op.GT, Op.EQ: Op.NE, Op.NE: Op.EQ}


class Refusal(Exception):
    """Its text says why some code cannot be a kernel."""


class Guard:
    def __init__(self) -> None:
        self.extents: set[Symbol] = set()
        self.conditions: dict[tuple[Value, ...], None] = {}
        """In each, at least one value must not be negative."""
        self.trials: dict[Value, None] = {}
        """They must not overflow."""
        self.tests: list[ir.Expr] = []
        self.ranges: list[tuple[Symbol, Value, Value]] = []
        self.facts: list[Value] = []
        """The conditions around this point say that they are not negative."""
        self.facts_used = 0
        self.has_baffled_solver = False
        """Then later questions about its products would most likely take as long, and go unanswered too."""
        self._equal: dict[Atom, Value] = {}

    @contextmanager
    def in_loop(self, counter: Symbol, start: Value, stop: Value) -> Iterator[None]:
        for bound in (start, stop):
            for room in (self.extreme(bound, False) + LARGEST_BOUND, -self.extreme(bound, True) + LARGEST_BOUND):
                if self._interval(room, _LARGEST_WALKED_EXTENT)[0] < 0:
                    self.require(room)
        self.ranges.append((counter, start, stop))
        yield
        self.ranges.pop()

    @contextmanager
    def given(self, condition: ir.Expr, holds: bool) -> Iterator[None]:
        outer = self.facts
        self.facts = [*outer, *self._facts_of(condition, holds)]
        yield
        self.facts = outer

    def is_invariant(self, value: Value) -> bool:
        return not indices.mentions([value], [counter for counter, _, _ in self.ranges])

    def extreme(self, value: Value, upwards: bool) -> Value:
        try:
            return self.canonical(indices.extreme(value, self.ranges, upwards, self.require_everywhere))
        except indices.Unbounded:
            raise Refusal("an index has no simple bounds") from None

    def require(self, value: Value) -> None:
        """That it is not negative here."""
        value = self.canonical(value)
        least = self.extreme(value, False)
        if self._is_certain(least):
            return
        rests = [rest for fact in self.facts if self.is_invariant(rest := value - self.canonical(fact))]
        rests = [rest for rest in rests if self._interval(rest)[1] >= 0]
        self.facts_used += bool(rests)
        if not any(map(self._is_certain, rests)):
            self._add(least, *rests)

    def require_everywhere(self, value: Value) -> None:
        if not self._is_certain(least := self.extreme(value, False)):
            self._add(least)

    def require_divisor(self, divisor: Value) -> None:
        if not self.is_invariant(divisor):
            raise Refusal("a divisor changes in the loop, and may be zero")
        self.require_everywhere(divisor - 1)

    def _add(self, *alternatives: Value) -> None:
        if not (possible := tuple(value for value in alternatives if self._interval(value)[1] >= 0)):
            raise Refusal("a check may fail in some of its iterations")
        self.conditions[tuple(map(_computable, possible))] = None

    def require_no_overflow(self, value: Value) -> None:
        least, most = self.extreme(value, False), self.extreme(value, True)
        if self._interval(least)[0] < IDX.minimum:
            self.trials[_computable(least)] = None
        if self._interval(most)[1] > IDX.maximum:
            self.trials[_computable(most)] = None

    def require_equal(self, first: Value, second: Value) -> None:
        difference = self.canonical(first - second)
        self.require_everywhere(difference)
        self.require_everywhere(-difference)
        self.learn_equal(first, second)

    def require_true(self, condition: ir.Expr, holds: bool = True) -> bool:
        """False if it is not made of comparisons of indices."""
        for part, sense in conjuncts(condition, holds):
            match part, facts_of(part, sense):
                case ir.Const(), _:
                    self.require(constant(int(part.value == sense) - 1))
                case ir.Apply(operands=[Affine(value=left), Affine(value=right)]), [_, _]:
                    self.require_equal(left, right)
                case _, [fact]:
                    self.require(fact)
                case _:
                    return False
        return True

    def learn_equal(self, first: Value, second: Value) -> None:
        """So that loops over equal extents have equal bounds."""
        first, second = self.canonical(first), self.canonical(second)
        if not (self.is_invariant(first) and self.is_invariant(second)):
            return
        pairs = [(atom, new) for old, new in ((second, first), (first, second)) if (atom := indices.only_atom(old))]
        for atom, new in sorted(pairs, key=lambda pair: (isinstance(pair[0], Symbol), pair[0] in self.extents)):
            if indices.replaced(new, {atom: new + 1}) is new:
                self._equal = {old: indices.replaced(value, {atom: new}) for old, value in self._equal.items()}
                self._equal[atom] = new
                return

    def canonical(self, value: Value) -> Value:
        return indices.replaced(value, self._equal) if self._equal else value

    def _facts_of(self, condition: ir.Expr, holds: bool) -> Iterator[Value]:
        for part, sense in conjuncts(condition, holds):
            yield from facts_of(part, sense)
            sides = facts_of(part, not sense)  # Two if it says that they differ.
            yield from [side - 1 for side in sides if len(sides) == 2 and self._is_certain(self.extreme(side, False))]

    def _is_certain(self, value: Value, depth: int = 3) -> bool:
        """Whether it is never negative. It is enough that it is not with either side of a limit that cuts it."""
        if self._interval(value)[0] >= 0:
            return True
        limits = [
            atom
            for atom, factor in value.terms.items()
            if isinstance(atom, Derived) and atom.function == (MAXIMUM if factor > 0 else MINIMUM)
        ]
        sides = [value + (side - variable(atom)) * value.terms[atom] for atom in limits[:1] for side in atom.operands]
        return bool(depth) and any(self._is_certain(side, depth - 1) for side in sides)

    def _interval(self, value: Value, largest_extent: int = IDX.maximum) -> tuple[int, int]:
        """What is known of it before the program runs."""

        def of_atom(atom: Atom) -> tuple[int, int]:
            if not isinstance(atom, Derived):
                return (0, largest_extent) if atom in self.extents else (IDX.minimum, IDX.maximum)
            lows, highs = zip(*[self._interval(operand, largest_extent) for operand in atom.operands])
            if atom.function in (MINIMUM, MAXIMUM):
                return (min(lows), min(highs)) if atom.function == MINIMUM else (max(lows), max(highs))
            if atom.function == PRODUCT:
                size = prod(max(-low, high) for low, high in zip(lows, highs))
                return (prod(lows) if min(lows) >= 0 else -size), size
            if atom.function in (QUOTIENT, DIVISION, REMAINDER):
                divisor = lows[1] if atom.function == QUOTIENT else 1
                return min(lows[0] // divisor, 0), max(highs[0] // divisor, 0)
            return (0, 1) if atom.function == indices.IS_WIDE else (min(lows), max(highs))

        low = high = value.constant
        for atom, factor in value.terms.items():
            ends = [end * factor for end in of_atom(atom)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def new_shape(self, name: str, rank: int) -> tuple[Value, ...]:
        symbols = [Symbol(f"{name}.{axis}", 0) for axis in range(rank)]
        self.extents.update(symbols)
        return tuple(map(variable, symbols))


def conjuncts(condition: ir.Expr, holds: bool) -> list[tuple[ir.Expr, bool]]:
    """Conditions that together say the same, each with whether it holds."""
    if isinstance(condition, ir.Apply) and condition.op in (Op.NOT, Op.AND if holds else Op.OR):
        return [found for part in condition.operands for found in conjuncts(part, holds != (condition.op is Op.NOT))]
    return [(condition, holds)]


def facts_of(comparison: ir.Expr, holds: bool) -> list[Value]:
    """It says just that these are not negative. There are none if it cannot be said so."""
    match comparison:
        case ir.Apply(op=op, operands=[Affine(value=left), Affine(value=right)]) if op in _OPPOSITES:
            gap = left - right
            facts = {Op.GE: [gap], Op.GT: [gap - 1], Op.LE: [-gap], Op.LT: [-gap - 1], Op.EQ: [gap, -gap]}
            return facts.get(op if holds else _OPPOSITES[op], [])
    return []


def _computable(value: Value) -> Value:
    if any(IDX.wrap(number) != number for number in (value.constant, *value.terms.values())):
        raise Refusal("an index may overflow")
    for atom in value.terms:
        for operand in atom.operands if isinstance(atom, Derived) else ():
            _computable(operand)
    return value
