"""True, affine statements about products, made to rule out a solution that gets one wrong.

Blocks `i*n : (i+1)*n` need just one: if `n >= 0` and `i - j >= 1`, then `i*n - j*n >= n`.
"""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import TypeAlias

from nadya.regions.symbolic import (
    DIVISION,
    MODELLED,
    ONE,
    PRODUCT,
    REMAINDER,
    ZERO,
    Atom,
    Derived,
    Fact,
    Value,
    any_of,
    at_most,
    comparisons,
    constant,
    derive,
    equal,
    factors_of,
    less,
    variable,
)

Model: TypeAlias = dict[Atom, int]

_MOST_LEMMAS = 12


def has_long_product(fact: Fact) -> bool:
    return any(
        len(factors_of(atom)) > 2 for part in comparisons(fact) for atom in part.value.terms if type(atom) is Derived
    )


def nested(value: Value) -> Value:
    """`n*h*w + i*w + j` as `(n*h + i)*w + j`, in which each level needs only the lemma for blocks."""
    uses = Counter(factor for atom in value.terms for factor in set(factors_of(atom)))
    common = max((factor for atom in value.terms for factor in factors_of(atom)), key=uses.__getitem__, default=None)
    if common is None or uses[common] < 2:
        return value
    inner, rest = ZERO, constant(value.constant)
    for atom, times in value.terms.items():
        factors = list(factors_of(atom))
        if common in factors:
            factors.remove(common)
            inner += prod(factors, start=constant(times))
        else:
            rest += variable(atom) * times
    # The sign goes outside, so that a value and its negation share one product.
    sign = 1 if next(iter(inner.terms.values()), 1) > 0 else -1
    return derive(PRODUCT, nested(inner * sign), common) * sign + nested(rest)


def is_exact(model: Model) -> bool:
    return all(_is_right(atom, model) for atom in model if isinstance(atom, Derived))


def lemmas_against(model: Model) -> list[Fact]:
    """The most general ones that the model breaks."""
    products = _products(model)
    if all(_is_right(atom, model) for atom in products):
        return []
    # One that compares two products is more often the proof than one that bounds a single product.
    found = [
        ((max(lemma[0], 1), len(difference.terms) == 1, not _are_twins(difference)), lemma[1])
        for gap, common, difference in _differences(products)
        if (lemma := _lemma(gap, common, difference, model))
    ]
    best = min([rank for rank, _ in found], default=None)
    return [fact for rank, fact in found if rank == best][:_MOST_LEMMAS]


def pinned(model: Model) -> list[Fact]:
    """Fixes all but the rarest factor of each product, which makes a search for a real solution affine."""
    products = _products(model)
    uses = Counter(factor for atom in products for factor in atom.operands)
    facts = []
    for atom in products:
        free, *fixed = sorted(atom.operands, key=lambda factor: uses[factor])
        facts += [equal(factor, constant(_value(factor, model))) for factor in fixed]
        facts.append(equal(variable(atom), free * prod(_value(factor, model) for factor in fixed)))
    return facts


def _are_twins(difference: Value) -> bool:
    """Is it of one product in two iterations?"""
    return len({str(variable(atom)).replace("'", "") for atom in difference.terms}) == 1


def _products(model: Model) -> list[Derived]:
    return [atom for atom in model if isinstance(atom, Derived) and atom.function == PRODUCT]


def _value(value: Value, model: Model) -> int:
    """A product that the model lacks counts as its factors say."""
    return value.constant + sum(
        factor * (model[atom] if atom in model else _computed(atom, model)) for atom, factor in value.terms.items()
    )


def _computed(atom: Atom, model: Model) -> int:
    is_product = isinstance(atom, Derived) and atom.function == PRODUCT
    return prod(_value(factor, model) for factor in atom.operands) if is_product and isinstance(atom, Derived) else 0


def _is_right(atom: Derived, model: Model) -> bool:
    if atom.function in (DIVISION, REMAINDER):
        return _value(atom.operands[1], model) != 0
    return model[atom] == _computed(atom, model) if atom.function == PRODUCT else atom.function in MODELLED


def _differences(products: list[Derived]) -> Iterator[tuple[Value, Value, Value]]:
    """Each `(gap, common, difference)` for which `gap * common` is `difference`."""
    by_common: dict[frozenset[tuple[Value, int]], list[tuple[Value, Value]]] = {}
    for atom in products:
        for position, factor in enumerate(atom.operands):
            rest = atom.operands[:position] + atom.operands[position + 1 :]
            others = by_common.setdefault(frozenset(Counter(rest).items()), [(ZERO, ZERO)])
            common = prod(rest, start=ONE)
            yield from ((factor - other, common, variable(atom) - product) for other, product in reversed(others))
            others.append((factor, variable(atom)))


def _lemma(gap: Value, common: Value, difference: Value, model: Model) -> tuple[int, Fact] | None:
    """With how far from 0 the bound on the gap had to go: the nearer, the more cases the lemma settles."""
    size, scale, found = (_value(value, model) for value in (gap, common, difference))
    if found == size * scale:
        return None
    if scale == 0 or size == 0:
        zero = gap if scale else common
        return 0, any_of(equal(difference, ZERO), less(zero, ZERO), less(ZERO, zero))
    if scale < 0:
        common, difference, scale, found = -common, -difference, -scale, -found
    if found > size * scale:
        gap, difference, size, found = -gap, -difference, -size, -found
    least = min(size, 1) if found < min(size, 1) * scale else size
    return abs(least), any_of(at_most(common * least, difference), less(gap, constant(least)), less(common, ZERO))
