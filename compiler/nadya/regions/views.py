"""Subviews as maps from their own indices to those of the tensor that they were taken from."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import prod
from typing import Any, NamedTuple, TypeAlias

from nadya.regions.symbolic import ONE, ZERO, Symbol, Value, constant, divide, remainder, variable

Shape: TypeAlias = tuple[Value, ...]


class Slice(NamedTuple):
    start: Value
    stop: Value
    step: Value
    length: Value


class Select(NamedTuple):
    """One entry for each axis."""

    axes: tuple[Value | Slice, ...]


class Rearranged(Enum):
    TRANSPOSED = auto()
    RESHAPED = auto()


class Reversed(NamedTuple):
    axis: int


class Grouped(NamedTuple):
    size: Value


Change: TypeAlias = Select | Rearranged | Reversed | Grouped


class View(NamedTuple):
    """A tensor's shape, and each change made to it with the shape that results."""

    root_shape: Shape
    changes: tuple[tuple[Change, Shape], ...] = ()

    @property
    def shape(self) -> Shape:
        return self.changes[-1][1] if self.changes else self.root_shape

    def then(self, change: Change, shape: Shape) -> "View":
        return View(self.root_shape, (*self.changes, (change, shape)))

    def mapped(self, rewrite: Callable[[Value], Value]) -> "View":
        def walk(part: Any) -> Any:
            if isinstance(part, tuple):
                return getattr(type(part), "_make", tuple)(map(walk, part))
            return rewrite(part) if isinstance(part, Value) else part

        view: View = walk(self)
        return view

    def as_one_select(self) -> Select | None:
        """The ranges of the root that give this view, unless axes were rearranged."""
        if not all(isinstance(change, Select | Reversed) for change, _ in self.changes):
            return None
        if len(self.changes) == 1 and isinstance(only := self.changes[0][0], Select):
            return only
        indices, coordinates = self.index_map()
        kept = iter(zip(indices, self.shape))
        axes: list[Value | Slice] = []
        for coordinate in coordinates:
            if not any(symbol in indices for symbol in coordinate.symbols()):
                axes.append(coordinate)
                continue
            index, count = next(kept)
            if not (step := coordinate.terms.get(index)):
                return None
            start = coordinate - variable(index) * step
            axes.append(Slice(start, start + (count - 1) * step + (1 if step > 0 else -1), constant(step), count))
        return Select(tuple(axes))

    def index_map(self, names: Sequence[str] = ()) -> tuple[list[Symbol], list[Value]]:
        """New symbols for the view's indices, and the indices in the root that they stand for."""
        indices = [Symbol(names[axis] if names else f"#{axis}", 0) for axis in range(len(self.shape))]
        return indices, self.levels([variable(index) for index in indices])[-1][0]

    def levels(self, indices: list[Value]) -> list[tuple[list[Value], Shape]]:
        """An element's indices and the shape around them, in this view and in each before it, back to the root."""
        levels = [(indices, self.shape)]
        shapes_before = [self.root_shape, *(shape for _, shape in self.changes)]
        for (change, after), before in zip(reversed(self.changes), reversed(shapes_before[:-1])):
            indices = _undo(change, indices, before, after)
            levels.append((indices, before))
        return levels


def _undo(change: Change, indices: list[Value], before: Shape, after: Shape) -> list[Value]:
    match change:
        case Select():
            kept = iter(indices)
            return [axis.start + axis.step * next(kept) if isinstance(axis, Slice) else axis for axis in change.axes]
        case Rearranged.TRANSPOSED:
            return indices[::-1]
        case Reversed():
            return [before[axis] - 1 - i if axis == change.axis else i for axis, i in enumerate(indices)]
        case Grouped():
            return [change.size * indices[0] + indices[1], *indices[2:]]
    position = ZERO
    for index, extent in zip(indices, after):
        position = position * extent + index
    unflattened = []
    for extent in before[:0:-1]:
        rest = divide(position, extent)
        unflattened.append(remainder(position, extent))
        position = rest
    return [position, *reversed(unflattened)]


def element_count(shape: Shape) -> Value:
    return prod(shape, start=ONE)


def known_shape(shape: Shape) -> tuple[int, ...] | None:
    return None if any(extent.terms for extent in shape) else tuple(extent.constant for extent in shape)


def constant_shape(extents: Sequence[int]) -> Shape:
    return tuple(map(constant, extents))


def write_shape(shape: Sequence[object]) -> str:
    return f"({shape[0]},)" if len(shape) == 1 else f"({', '.join(map(str, shape))})"


def write_select(select: Select, shape: Shape) -> str:
    def write(axis: Value | Slice, extent: Value) -> str:
        if not isinstance(axis, Slice):
            return str(axis)
        if axis[:3] == (ZERO, extent, ONE):
            return ":"
        return f"{axis.start}:{axis.stop}" + ("" if axis.step == ONE else f":{axis.step}")

    return f"[{', '.join(map(write, select.axes, shape))}]"
