"""Subviews as maps to the indices of an array, with what each step requires of the guard."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from nadya.ir import nodes as ir
from nadya.kernels import indices
from nadya.kernels.guards import Guard, Refusal
from nadya.kernels.nodes import Array, Indices
from nadya.regions.symbolic import ONE, ZERO, Value, constant
from nadya.regions.views import Change, Grouped, Rearranged, Reversed, Select, Slice
from nadya.regions.views import View as Changes

IndexOf = Callable[[ir.Expr], Value]


class View(NamedTuple):
    array: Array
    shape: Indices
    locate: Callable[[Sequence[Value]], Indices] = tuple

    def then(self, shape: Sequence[Value], undo: Callable[[Sequence[Value]], Sequence[Value]]) -> "View":
        return View(self.array, tuple(shape), lambda at: self.locate(undo(at)))

    def changed(self, change: Change, shape: Sequence[Value]) -> "View":
        step = Changes(self.shape).then(change, tuple(shape))
        return self.then(shape, lambda at: step.levels(list(at))[-1][0])


def take_step(view: View, step: ir.Step, guard: Guard, index_of: IndexOf, is_new: bool) -> View:
    """`is_new` says that the kernel makes the array."""
    shape = tuple(map(guard.canonical, view.shape))
    match step:
        case ir.Index():
            axes = [
                _slice(axis, extent, guard, index_of)
                if isinstance(axis, ir.Range)
                else _checked(index_of(axis), extent, guard, at in step.proved)
                for at, (axis, extent) in enumerate(zip(step.axes, shape))
            ]
            axes += [Slice(ZERO, extent, ONE, extent) for extent in shape[len(axes) :]]
            return view.changed(Select(tuple(axes)), [axis.length for axis in axes if isinstance(axis, Slice)])
        case ir.Transpose():
            return view.changed(Rearranged.TRANSPOSED, shape[::-1])
        case ir.Reverse():
            return view.changed(Reversed(step.axis), shape)
        case ir.Group():
            guard.require_divisor(size := index_of(step.size))
            guard.require(shape[0] - 1)  # Any size divides 0, even one that is too large.
            guard.require_equal((groups := indices.divided(shape[0], size)) * size, shape[0])
            return view.changed(Grouped(size), [groups, size, *shape[1:]])
    assert isinstance(step, ir.Reshape | ir.Stretch | ir.Conform)
    wanted = [guard.canonical(index_of(extent)) for extent in step.extents]
    if isinstance(step, ir.Stretch):
        factors = [_stretch(*pair, guard, is_new) for pair in zip(shape, wanted[-len(shape) :])]
        return view.then(wanted, lambda at: [i * factor for i, factor in zip(at[-len(shape) :], factors)])
    if isinstance(step, ir.Conform):
        return _conform(view._replace(shape=shape), wanted, guard)
    is_fixed = all((extent.known or 0) > 0 for extent in (*shape, *wanted))
    if is_fixed and view.locate is tuple and view.array.is_dense and prod(shape, start=ONE) == prod(wanted, start=ONE):
        return view._replace(shape=shape).changed(Rearranged.RESHAPED, wanted)
    raise Refusal("it reshapes a tensor")


def _checked(index: Value, extent: Value, guard: Guard, is_proved: bool = False) -> Value:
    if not is_proved:
        guard.require(index)
        guard.require(extent - 1 - index)
    return index


def _slice(axis: ir.Range, extent: Value, guard: Guard, index_of: IndexOf) -> Slice:
    step = index_of(axis.step).known if axis.step else 1
    if not step or abs(step) >> 32:
        raise Refusal("a range's step is not a constant")
    start = index_of(axis.start) if axis.start else ZERO if step > 0 else extent - 1
    stop = index_of(axis.stop) if axis.stop else extent if step > 0 else constant(-1)
    low, end = (start, stop) if step > 0 else (stop + 1, start + 1)
    # This allows a little less than the language does: the far end may lie outside only by what the step skips.
    length = indices.divided_up(end - low, abs(step))
    guard.require(end - low)
    guard.require_no_overflow(end - low + abs(step) - 1)
    last = start + (length - 1) * step
    for near, far in (low, low if step > 0 else last), (extent - end, extent - 1 - last if step > 0 else extent - end):
        guard.require(far if axis.stop else near)
    return Slice(start, stop, constant(step), length)


def _stretch(extent: Value, wanted: Value, guard: Guard, is_new: bool) -> Value:
    """What an index is multiplied by."""
    if extent == wanted:
        return ONE
    if is_new and extent.known is None:  # Nearly always so, and it lets the loops be fused.
        guard.require_equal(extent, wanted)
        return ONE
    if not guard.is_invariant(extent):
        raise Refusal("what it broadcasts changes shape in the loop")
    return indices.applied(indices.IS_WIDE, extent)


def _conform(view: View, wanted: list[Value], guard: Guard) -> View:
    ours, theirs = ([axis for axis, extent in enumerate(shape) if extent != ONE] for shape in (view.shape, wanted))
    if len(ours) != len(theirs):
        if len(view.shape) != len(wanted):
            raise Refusal("it stores to a subview of another rank")
        ours = theirs = list(range(len(wanted)))
    pairs = dict(zip(ours, theirs))
    for own, other in pairs.items():
        guard.require_equal(view.shape[own], wanted[other])
    return view.then(wanted, lambda at: [at[pairs[axis]] if axis in pairs else ZERO for axis in range(len(view.shape))])
