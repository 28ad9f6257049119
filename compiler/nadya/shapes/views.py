"""The shape after each view step, and the indices that are certainly out of bounds."""

from collections.abc import Callable

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.regions.symbolic import (
    AT_LEAST_ZERO,
    MAX_WEIGHT,
    ONE,
    ZERO,
    Derived,
    Symbol,
    Value,
    at_least_zero,
    constant,
    divide,
    quotient,
    variable,
)
from nadya.regions.views import Grouped, Rearranged, Reversed, Select, Shape, Slice, View, element_count
from nadya.shapes.state import UNNAMED, State

Evaluate = Callable[[ir.Expr], Value]


def take_step(state: State, view: View, step: ir.ViewStep, evaluate: Evaluate) -> View:
    shape = view.shape
    match step:
        case ir.Index():
            return _select(state, view, step, evaluate)
        case ir.Transpose():
            return view.then(Rearranged.TRANSPOSED, shape[::-1])
        case ir.Reverse():
            return view.then(Reversed(step.axis), shape)
        case ir.Group():
            size = evaluate(step.size)
            if size.known is not None and (size.constant <= 0 or (shape[0].known or 0) % size.constant):
                state.report(Code.SHAPE_MISMATCH, step.span, failures.BAD_GROUP.format(shape[0], size))
            groups = divide(shape[0], size)
            return view.then(Grouped(size), (groups, size, *shape[1:]))
    assert isinstance(step, ir.Reshape)
    new = new_shape(state, [evaluate(extent) for extent in step.extents], step.span)
    if (element_count(new) - element_count(shape)).known:
        message = failures.cannot_reshape(len(shape), len(new)).format(*shape, *new)
        state.report(Code.SHAPE_MISMATCH, step.span, message)
    return view.then(Rearranged.RESHAPED, new)


def new_shape(state: State, extents: list[Value], span: Span) -> Shape:
    for extent in extents:
        if (extent.known or 0) < 0:
            state.report(Code.INVALID_ARGUMENT, span, failures.NEGATIVE_EXTENT.format(extent))
            return tuple(state.fresh_extent() for _ in extents)
    return tuple(extents)


def _select(state: State, view: View, step: ir.Index, evaluate: Evaluate) -> View:
    axes: list[Value | Slice] = []
    for axis, extent in zip(step.axes, view.shape):
        if isinstance(axis, ir.Range):
            axes.append(_slice(state, axis, extent, step.span, evaluate))
            continue
        index = evaluate(axis)
        axes.append(index)
        if _is_outside(index, extent):
            hint = "negative indices do not wrap around" if (index.known or 0) < 0 else ""
            state.report(Code.OUT_OF_BOUNDS, axis.span, failures.OUT_OF_BOUNDS.format(index, extent), hint)
    axes += [Slice(ZERO, extent, ONE, extent) for extent in view.shape[len(axes) :]]
    return view.then(Select(tuple(axes)), tuple([axis.length for axis in axes if isinstance(axis, Slice)]))


def _slice(state: State, axis: ir.Range, extent: Value, span: Span, evaluate: Evaluate) -> Slice:
    start, stop, step = [bound and evaluate(bound) for bound in (axis.start, axis.stop, axis.step)]
    step = step or ONE
    if not step.known:
        if step.known == 0:
            state.report(Code.INVALID_ARGUMENT, span, failures.ZERO_STEP)
            step = _any_index(state)
        return Slice(start or _any_index(state), stop or _any_index(state), step, state.fresh_extent())
    stride = step.constant
    start = start or (ZERO if stride > 0 else extent - 1)
    stop = stop or (extent if stride > 0 else constant(-1))
    distance = stop - start if stride > 0 else start - stop
    count = quotient(distance + (abs(stride) - 1), abs(stride))
    count = count if _is_never_negative(state, distance) else at_least_zero(count)
    if count.known and (_is_outside(start, extent) or _is_outside(start + (count.constant - 1) * stride, extent)):
        message = failures.RANGE_OUT_OF_BOUNDS.format(start, stop, step, extent)
        state.report(Code.OUT_OF_BOUNDS, span, message, "nothing is clamped, and negative indices do not wrap around")
        count = state.fresh_extent()
    return Slice(start, stop, step, count if count.weight <= MAX_WEIGHT else state.fresh_extent())


def _any_index(state: State) -> Value:
    return variable(Symbol(UNNAMED, state.depth))


def _is_outside(index: Value, extent: Value) -> bool:
    return (index.known or 0) < 0 or (index.terms == extent.terms and index.constant >= extent.constant)


def _is_never_negative(state: State, value: Value) -> bool:
    return value.constant >= 0 and all(
        factor > 0 and (atom in state.extents or (isinstance(atom, Derived) and atom.function == AT_LEAST_ZERO))
        for atom, factor in value.terms.items()
    )
