"""Random arguments for one function, in the ranges that its `assert`s or the user give."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nadya.errors import Refusal
from nadya.fastmath.facts import Facts
from nadya.fastmath.ranges import Range
from nadya.interpreter.values import dtype_of
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.floats import largest, smallest_normal
from nadya.ir.types import (
    BOOL,
    IDX,
    Aggregate,
    Float,
    Integer,
    Scalar,
    Tensor,
    Type,
    element_of,
    leaves,
    rank_of,
    target_of,
)
from nadya.semantics.extents import names_used
from nadya.semantics.signatures import ANY_SIZE, Parameter, Signature, Size
from nadya.semantics.spelling import compute_integer

Bounds = tuple[float, float]

_SIZES_BY_RANK = {1: 100, 2: 12}
_SIZE_OF_HIGHER_RANKS = 5
_MOST_ELEMENTS = 1 << 24
_USUAL_FLOATS, _USUAL_INTEGERS = (-1.0, 1.0), (1, 16)
# So many binades below 1, or below the largest magnitude, are sampled, unless the range itself stops short of 0.
_BINADES = 24


class Domain(NamedTuple):
    low: float
    high: float
    least: float
    """The smallest magnitude."""
    origin: str


class Inputs:
    def __init__(
        self,
        signature: Signature,
        function: ir.Function,
        constants: Mapping[ir.Local, ir.Constant],
        given: Mapping[str, Bounds],
        size: int | None,
    ) -> None:
        self.parameters, self._given, self._extent_names = signature.parameters, given, names_used(signature)
        for parameter in self.parameters:
            _require_numbers(parameter)
        if unknown := sorted(given.keys() - {parameter.name for parameter in self.parameters} - self._extent_names):
            raise Refusal(f"`{signature.name}` has no parameter or extent `{unknown[0]}`")
        self.rank = max((rank_of(target_of(parameter.type)) for parameter in self.parameters), default=0)
        self.size = _SIZES_BY_RANK.get(self.rank, _SIZE_OF_HIGHER_RANKS) if size is None else size
        facts = _FactsOnEntry(function, constants)
        for statement in [*function.body] * 2:  # In `a < b && b < 9`, each bound helps the other.
            _learn(facts, statement)
        lets = [statement.local for statement in function.body if isinstance(statement, ir.Let)]
        named = {local.name: local for local in reversed([*function.parameters, *lets])}
        self._asserted = {
            name: facts.range_of(build.read(build.target(ir.whole(local)), local.span)) for name, local in named.items()
        }
        if self.elements(self.size) > _MOST_ELEMENTS:
            raise Refusal(f"the arguments would have more than {_MOST_ELEMENTS:,} elements; lower `--size`")
        self.domains = {p.name: self._domain(p) for p in self.parameters if p.name not in self._extent_names}

    def draw(self, random: np.random.Generator, size: int, is_wide: bool = False) -> list[Any]:
        """A wide sample is spread evenly over the magnitudes, and a scalar may be at an end of its range."""

        def value_of(name: str, type_: Type, shape: tuple[int, ...]) -> Any:
            if isinstance(target := target_of(type_), Aggregate):
                return tuple(value_of(name, item, ()) for item in target.items)
            values = _numbers(random, self.domains[name], element_of(target), shape, is_wide)
            return (
                values if shape or type_.holds_exclusive else values[()] if isinstance(target, Float) else values.item()
            )

        return [
            value_of(p.name, p.type, self.shape_of(p, size)) if p.name in self.domains else self._extent(p.name, size)
            for p in self.parameters
        ]

    def elements(self, size: int) -> int:
        return sum(math.prod(self.shape_of(parameter, size)) for parameter in self.parameters)

    def shape_of(self, parameter: Parameter, size: int) -> tuple[int, ...]:
        written = parameter.shapes[0].extents if parameter.shapes else [ANY_SIZE] * rank_of(target_of(parameter.type))
        return tuple(max(0, self._extent(extent, size)) for extent in written)

    def _extent(self, written: Size, size: int) -> int:
        if isinstance(written, tuple):
            return compute_integer(written[0], self._extent(written[1], size), self._extent(written[2], size), IDX) or 0
        if isinstance(written, int):
            return written
        low, high = self._given.get(written) or self._asserted.get(written, Range())[:2]
        return int(min(max(size, low), high))

    def _domain(self, parameter: Parameter) -> Domain:
        name, element = parameter.name, element_of(leaves(target_of(parameter.type))[0].type)
        if name in self._given:
            return Domain(*self._given[name], 0, "--range")
        if element is BOOL:
            return Domain(0, 1, 0, "default")
        known = self._asserted[name]
        limits = (-largest(element), largest(element)) if isinstance(element, Float) else (-math.inf, math.inf)
        limits = (element.minimum, element.maximum) if isinstance(element, Integer) else limits
        has_low, has_high = known.low > limits[0], known.high < limits[1]
        low, high = _USUAL_FLOATS if isinstance(element, Float) else _USUAL_INTEGERS
        reach = max(high, 4 * known.least, *(2 * abs(bound) for bound, has in zip(known, (has_low, has_high)) if has))
        if has_low or has_high or known.least:
            low, high = known.low if has_low else -reach, known.high if has_high else reach
            return Domain(max(low, limits[0]), min(high, limits[1]), known.least, "assert")
        return Domain(low, high, 0, "default")


class _FactsOnEntry(Facts):
    def is_stable(self, local: ir.Local) -> bool:
        """An `assert` about a parameter that changes is taken to come first. If not, more samples are left out."""
        return local.role is ir.Role.PARAMETER or super().is_stable(local)


def _learn(facts: Facts, statement: ir.Statement) -> None:
    """Only an `assert` narrows the inputs: those that return early are inputs too."""
    for block in walk.blocks(statement):
        with contextlib.nullcontext() if isinstance(statement, ir.Scope) else facts.block():
            for inner in block:
                _learn(facts, inner)
    if not any(type(inner) is ir.Return for block in walk.blocks(statement) for inner in block):
        facts.learn(statement)


def _require_numbers(parameter: Parameter) -> None:
    target = target_of(parameter.type)
    is_plain = not parameter.type.holds_exclusive and all(isinstance(leaf.type, Scalar) for leaf in leaves(target))
    if not (isinstance(target, Tensor | Scalar) or is_plain):
        cause = f"`{parameter.name}` is `{parameter.type}`, and only tensors, numbers and read-only groups of numbers"
        raise Refusal(f"{cause} can be sampled; check a `fun` that builds it from those")


def _numbers(random: np.random.Generator, domain: Domain, type_: Type, shape: tuple[int, ...], is_wide: bool) -> Any:
    low, high, least, origin = domain
    if not isinstance(type_, Float):
        lowest, highest = (type_.minimum, type_.maximum) if isinstance(type_, Integer) else (0, 1)
        first, last = (int(min(max(bound, lowest), highest)) for bound in (low, high))
        return np.asarray(random.integers(first, max(first, last), shape, dtype_of(type_), endpoint=True))
    low, high = (min(max(bound, -largest(type_)), largest(type_)) for bound in (low, high))
    share = random.random(shape)
    values: Any = low * (1 - share) + high * share
    biggest = max(-low, high, smallest_normal(type_))
    if is_wide:
        smallest = max(least, low, -high) or min(biggest, 1) / 2**_BINADES
        values = np.copysign(np.exp(random.uniform(math.log(min(smallest, biggest)), math.log(biggest), shape)), values)
        values = values if shape or random.random() > 1 / 16 else low if share < 0.5 else high
    # An `assert` may exclude its bound.
    last_places = np.abs([low, high, least]) * 2.0 ** (1 - type_.precision) + smallest_normal(type_)
    margin = last_places * (origin == "assert" and low < high)
    values = np.copysign(np.maximum(np.abs(values), least + margin[2]), values).clip(low + margin[0], high - margin[1])
    return np.asarray(values).astype(dtype_of(type_))
