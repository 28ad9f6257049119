"""The elements of a view of constants, in a form whose size does not grow with the tensor's."""

from collections.abc import Sequence
from itertools import product
from math import gcd, prod
from typing import TypeAlias

from nadya.regions.symbolic import Derived, constant
from nadya.regions.views import Select, View, known_shape

Box: TypeAlias = tuple[range, ...]
"""Rising indices along each axis."""

_MOST_BOXES = 1024


def boxes_of(view: View) -> list[Box] | None:
    """They share no element. None if there would be too many, or if the view is out of bounds."""
    changes = list(view.changes)
    while changes and not isinstance(changes[-1][0], Select):  # Rearranging keeps the same elements.
        changes.pop()
    view = View(view.root_shape, tuple(changes))
    own, whole = known_shape(view.shape), known_shape(view.root_shape)
    if own is None or whole is None:
        return None
    if min(own, default=1) < 1:
        return []
    indices, coordinates = view.index_map()
    extents = dict(zip(indices, own))
    if any(isinstance(atom, Derived) for coordinate in coordinates for atom in coordinate.terms):
        boxes = _one_by_one(view, own)
    else:
        axes = [_ranges(c.constant, [(c.terms[i], extents[i]) for i in c.symbols()]) for c in coordinates]
        is_few = all(axes) and prod(map(len, axes)) <= _MOST_BOXES
        boxes = list(product(*axes)) if is_few else None
    is_inside = all(0 <= axis[0] <= axis[-1] < extent for box in boxes or () for axis, extent in zip(box, whole))
    return boxes if is_inside else None


def _one_by_one(view: View, own: tuple[int, ...]) -> list[Box] | None:
    if prod(own) > _MOST_BOXES:
        return None
    elements = (view.levels(list(map(constant, at)))[-1][0] for at in product(*map(range, own)))
    return [tuple(range(index.constant, index.constant + 1) for index in element) for element in elements]


def _ranges(start: int, walks: list[tuple[int, int]]) -> list[range]:
    """Where some walks, each a step and a count, lead along one axis. Empty if that takes too many ranges."""
    start += sum(step * (count - 1) for step, count in walks if step < 0)
    merged: list[tuple[int, int]] = []
    for step, count in sorted((abs(step), count) for step, count in walks):
        if merged and merged[-1][0] * merged[-1][1] == step:
            merged[-1] = merged[-1][0], merged[-1][1] * count
        else:
            merged.append((step, count))
    *others, (step, count) = sorted(merged, key=lambda walk: walk[1]) or [(1, 1)]
    if prod(count for _, count in others) > _MOST_BOXES:
        return []
    offsets = product(*(range(0, step * count, step) for step, count in others))
    return [range(first, first + step * count, step) for first in (start + sum(parts) for parts in offsets)]


def common(first: Sequence[Box], second: Sequence[Box]) -> list[Box] | None:
    if len(first) * len(second) > 16 * _MOST_BOXES:
        return None
    boxes = (tuple(map(_common_range, one, other)) for one in first for other in second)
    return [box for box in boxes if all(box)]


def _common_range(one: range, other: range) -> range:
    divisor = gcd(one.step, other.step)
    if (other.start - one.start) % divisor:
        return range(0)
    period, turns = one.step // divisor * other.step, other.step // divisor
    meeting = one.start + one.step * (
        (other.start - one.start) // divisor * pow(one.step // divisor, -1, turns) % turns
    )
    low = max(one.start, other.start)
    return range(low + (meeting - low) % period, min(one.stop, other.stop), period)


def count_before(box: Box, shape: Sequence[int], position: int) -> int:
    """How many of a box's elements come before a position in row-major order."""
    count = 0
    for axis, indices in enumerate(box):
        index, position = divmod(position, prod(shape[axis + 1 :]))
        earlier = len(range(indices.start, min(indices.stop, index), indices.step))
        count += earlier * prod(map(len, box[axis + 1 :]))
        if index not in indices:
            break
    return count
