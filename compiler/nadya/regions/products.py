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
    ZERO,
    Atom,
    Derived,
    Fact,
    Value,
    any_of,
    at_most,
    constant,
    equal,
    less,
    variable,
)

Model: TypeAlias = dict[Atom, int]

_MOST_LEMMAS = 12


def is_exact(model: Model) -> bool:
    return all(_is_right(atom, model) for atom in model if isinstance(atom, Derived))


def lemmas_against(model: Model) -> list[Fact]:
    """The most general ones that the model breaks."""
    products = _products(model)
    if all(_is_right(atom, model) for atom in products):
        return []
    found = [lemma for pair in _differences(products) if (lemma := _lemma(*pair, model))]
    nearest = min([reach for reach, _ in found], default=0)
    return [fact for reach, fact in found if reach <= max(nearest, 1)][:_MOST_LEMMAS]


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
    if atom.function == DIVISION:
        return _value(atom.operands[1], model) > 0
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
    if scale == 0:
        return 0, any_of(equal(difference, ZERO), less(common, ZERO), less(ZERO, common))
    if scale < 0:
        common, difference, scale, found = -common, -difference, -scale, -found
    if found > size * scale:
        gap, difference, size, found = -gap, -difference, -size, -found
    least = min(size, 1) if found < min(size, 1) * scale else size
    return abs(least), any_of(at_most(common * least, difference), less(gap, constant(least)), less(common, ZERO))
