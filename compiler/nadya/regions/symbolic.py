"""Exact integers that are known only in terms of symbols, and facts about them."""

from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple, TypeAlias

from nadya.records import record

# Generated code can build ever larger terms. Past this size a value is better treated as a new symbol.
MAX_WEIGHT = 48


@record
class Symbol:
    """One unknown value. Inside `depth` loops, it is another value in each iteration."""

    name: str
    depth: int
    may_be_stale: bool = False
    """Its name is that of an element, which could have another value when it is read again."""


CALL_SUFFIX = "(…)"
"""Ends the name of what a call returned."""


class Derived(NamedTuple):
    """A function of other values. Equal ones are the same value, whether or not isl knows the function.

    So `function` must say all that decides the result: its first word is for users, and a type may follow.
    """

    function: str
    operands: tuple["Value", ...]
    weight: int


QUOTIENT = "/"
"""By a positive constant."""
PRODUCT = "*"
DIVISION, REMAINDER = "/ idx", "% idx"
"""By a value that is not constant. The solver learns about these and products as far as a question needs."""
AT_LEAST_ZERO = "length"
"""The length of a range. It is written as its operand, since nobody reads `0:k` as having `max(k, 0)` elements."""
MINIMUM, MAXIMUM = "min", "max"
MODELLED = frozenset({QUOTIENT, AT_LEAST_ZERO, MINIMUM, MAXIMUM})
"""The functions that the solver has a definition of."""

Atom: TypeAlias = Symbol | Derived


class Value:
    """A constant plus whole multiples of atoms. Never changed once built."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int, terms: dict[Atom, int]) -> None:
        self.constant, self.terms = constant, terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            return Value(self.constant + other, self.terms)
        if not (self.terms and other.terms):
            return Value(self.constant + other.constant, self.terms or other.terms)
        terms = self.terms.copy()
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
            if not terms[atom]:
                del terms[atom]
        return Value(self.constant + other.constant, terms)

    def __neg__(self) -> "Value":
        return self * -1

    def __sub__(self, other: "Value | int") -> "Value":
        return self + -other

    def __mul__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            return Value(self.constant * other, {a: f * other for a, f in self.terms.items()} if other else {})
        if len(self.terms) * len(other.terms) > MAX_WEIGHT:
            return derive(PRODUCT, self, other)
        product = self * other.constant + Value(0, other.terms) * self.constant
        for left, left_factor in self.terms.items():
            for right, right_factor in other.terms.items():
                product += _product(left, right) * (left_factor * right_factor)
        return product

    @property
    def known(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def weight(self) -> int:
        own = 1 + self.constant.bit_length() // 16
        return own + sum(
            [f.bit_length() // 16 + (a.weight if type(a) is Derived else 1) for a, f in self.terms.items()]
        )

    def symbols(self) -> Iterator[Symbol]:
        for atom in self.terms:
            if isinstance(atom, Symbol):
                yield atom
            else:
                for operand in atom.operands:
                    yield from operand.symbols()

    def substitute(self, replace: Callable[[Symbol], "Value"]) -> "Value":
        result = constant(self.constant)
        for atom, factor in self.terms.items():
            if isinstance(atom, Symbol):
                result += replace(atom) * factor
                continue
            operands = [operand.substitute(replace) for operand in atom.operands]
            result += (
                prod(operands, start=ONE) if atom.function == PRODUCT else derive(atom.function, *operands)
            ) * factor
        return result

    def __str__(self) -> str:
        only = next(iter(self.terms), None)
        if isinstance(only, Derived) and only.function == AT_LEAST_ZERO and self == variable(only):
            return str(only.operands[0])
        is_alone = not self.constant and list(self.terms.values()) == [1]
        parts = [(f, _write_atom(atom, abs(f), is_alone)) for atom, f in self.terms.items()]
        parts += [(self.constant, str(abs(self.constant)))] * bool(self.constant or not parts)
        parts.sort(key=lambda part: part[0] < 0)
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for sign, part in parts)
        return text[2:] if text[0] == "+" else "-" + text[2:]


def constant(value: int) -> Value:
    return Value(value, {})


def variable(atom: Atom) -> Value:
    return Value(0, {atom: 1})


ZERO, ONE = constant(0), constant(1)


def derive(function: str, *operands: Value) -> Value:
    return variable(Derived(function, operands, 1 + sum(operand.weight for operand in operands)))


def quotient(value: Value, divisor: int) -> Value:
    """Division that truncates, by a constant that is not zero."""
    if divisor < 0:
        return -quotient(value, -divisor)
    if value.constant % divisor == 0 and all(factor % divisor == 0 for factor in value.terms.values()):
        return Value(value.constant // divisor, {atom: factor // divisor for atom, factor in value.terms.items()})
    if not value.terms:
        return constant(abs(value.constant) // divisor * (1 if value.constant > 0 else -1))
    return derive(QUOTIENT, value, constant(divisor))


def divide(value: Value, divisor: Value) -> Value:
    return quotient(value, divisor.constant) if divisor.known else derive(DIVISION, value, divisor)


def remainder(value: Value, divisor: Value) -> Value:
    return value - divide(value, divisor) * divisor if divisor.known else derive(REMAINDER, value, divisor)


def at_least_zero(value: Value) -> Value:
    return derive(AT_LEAST_ZERO, value) if value.terms else constant(max(value.constant, 0))


def _product(left: Atom, right: Atom) -> Value:
    """One flat list of factors, so that `(i*h)*w` and `i*(h*w)` are the same atom."""
    return derive(PRODUCT, *sorted([*factors_of(left), *factors_of(right)], key=str))


def factors_of(atom: Atom) -> tuple[Value, ...]:
    return atom.operands if isinstance(atom, Derived) and atom.function == PRODUCT else (variable(atom),)


def _write_atom(atom: Atom, factor: int, is_alone: bool) -> str:
    if isinstance(atom, Symbol):
        text = atom.name
    elif atom.function == AT_LEAST_ZERO:
        text = _enclosed(atom.operands[0])
    elif (sign := atom.function.split()[0])[0].isalpha() or len(atom.operands) == 1:
        text = f"{sign}({', '.join(map(str, atom.operands))})"
    else:
        operands = [_enclosed(operand, sign != "*" and at > 0) for at, operand in enumerate(atom.operands)]
        text = (sign if sign == "*" else f" {sign} ").join(operands)
        binds_tightly = sign == "*" or (sign in ("/", "%") and factor == 1)
        text = text if is_alone or binds_tightly else f"({text})"
    return text if factor == 1 else f"{factor}*{text}"


def _enclosed(value: Value, is_divisor: bool = False) -> str:
    text = str(value)
    return f"({text})" if " " in text or (is_divisor and "*" in text) else text


class Comparison(NamedTuple):
    """`value >= 0`, or `value == 0`."""

    value: Value
    is_equality: bool


class Junction(NamedTuple):
    """All of the parts hold, or at least one does."""

    is_all: bool
    parts: tuple["Fact", ...]


Fact: TypeAlias = Comparison | Junction
TRUE, FALSE = Junction(True, ()), Junction(False, ())


def at_most(left: Value, right: Value) -> Fact:
    difference = right - left
    return Comparison(difference, False) if difference.terms else TRUE if difference.constant >= 0 else FALSE


def less(left: Value, right: Value) -> Fact:
    return at_most(left + 1, right)


def equal(left: Value, right: Value) -> Fact:
    difference = right - left
    return Comparison(difference, True) if difference.terms else TRUE if difference.constant == 0 else FALSE


def all_of(*facts: Fact) -> Fact:
    return _junction(True, facts)


def any_of(*facts: Fact) -> Fact:
    return _junction(False, facts)


def _junction(is_all: bool, facts: tuple[Fact, ...]) -> Fact:
    neutral, decisive = (TRUE, FALSE) if is_all else (FALSE, TRUE)
    parts = tuple([fact for fact in facts if fact is not neutral])
    if any(part is decisive for part in parts):
        return decisive
    return neutral if not parts else parts[0] if len(parts) == 1 else Junction(is_all, parts)


def comparisons(fact: Fact) -> Iterator[Comparison]:
    if isinstance(fact, Comparison):
        yield fact
    else:
        for part in fact.parts:
            yield from comparisons(part)


def map_values(fact: Fact, rewrite: Callable[[Value], Value]) -> Fact:
    if isinstance(fact, Comparison):
        return Comparison(rewrite(fact.value), fact.is_equality)
    return _junction(fact.is_all, tuple(map_values(part, rewrite) for part in fact.parts))


def substitute(fact: Fact, replace: Callable[[Symbol], Value]) -> Fact:
    return map_values(fact, lambda value: value.substitute(replace))


@record
class Facts:
    """What is known on one path through a function: a list that later paths share."""

    newest: Fact
    older: "Facts | None"

    def __iter__(self) -> Iterator[Fact]:
        link: Facts | None = self
        while link is not None:
            yield link.newest
            link = link.older

    def given(self, fact: Fact) -> "Facts":
        return self if fact is TRUE else Facts(fact, self)


NO_FACTS = Facts(TRUE, None)
