"""Gives a vector loop one version for when the elements of its rows are adjacent, and one for any strides."""

from collections.abc import Callable
from functools import partial, reduce

from nadya.codegen.folding import known
from nadya.codegen.kernels.state import Memory, State
from nadya.codegen.layout import word
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.costs import Walk
from nadya.kernels.nodes import Array, Lanes, Loop, Prefetch
from nadya.regions.symbolic import ONE, Atom, variable


def emit_versions(state: State, loop: Loop, emit: Callable[[Loop], None]) -> None:
    frame, (usual, widths) = state.frame, _assumptions(loop)
    tests = [frame.equal(state.index(variable(width)), 1) for width in widths]
    arrays = dict(state.arrays)
    for array, last in usual.items():
        data, strides = state.arrays[array]
        tests += [frame.equal(stride, wanted) for stride, wanted in zip(strides[-len(last) :], last)]
        arrays[array] = Memory(data, [*strides[: -len(last)], *map(word, last)])
    holds = reduce(frame.and_, tests, frame.equal(word(0), 0))
    not_broadcast = dict.fromkeys(widths, ONE)
    (usual_loop,) = trees.transformed(
        [loop], partial(trees.with_values, rewrite=partial(indices.replaced, values=not_broadcast))
    )
    assert isinstance(usual_loop, Loop)
    if known(holds) is not None:
        emit(usual_loop if known(holds) else _for_any_strides(loop))
        return
    with frame.if_else(holds, likely=True) as (adjacent, strided):
        with adjacent, state.region(arrays=arrays):
            emit(usual_loop)
        with strided, state.region():
            emit(_for_any_strides(loop))


def _assumptions(loop: Loop) -> tuple[dict[Array, list[int]], list[Atom]]:
    """The last strides of some arrays, and the axes that are not broadcast."""
    strides: dict[Array, list[int]] = {}
    widths: dict[Atom, None] = {}
    for array, at, _, around in trees.accesses_in([loop]):
        size = array.element.bits // 8
        for lane in [own.counter for own in around if own.lanes]:
            is_crossed = any(costs.is_transposable(array, at, own.counter, lane) for own in around if own.copies)
            how = costs.walk_of(array, at, lane)
            if how in (Walk.ADJACENT, Walk.NEAR) or (how is Walk.FAR and is_crossed):
                widths |= dict.fromkeys(indices.widths_in(at[-1]))
                by_rows = how is Walk.NEAR and indices.mentions(at[:-1], [lane])
                wanted = [array.extents[-1].constant * size, size] if by_rows else [size * (array.step or 1)]
                strides[array] = max(strides.get(array, []), wanted, key=len)
    return {array: last for array, last in strides.items() if not array.is_dense}, list(widths)


def _for_any_strides(loop: Loop) -> Loop:
    """It is seldom run, so it is kept small."""

    def simplified(node: walk.Node) -> walk.Node:
        if not isinstance(node, Loop):
            return node
        lanes = node.lanes and node.lanes._replace(aligned=None)
        if lanes and not node.order:
            narrowest = Lanes((), lanes.tail) if lanes.tail > 1 else Lanes(lanes.widths[-1:], 1)
            lanes = narrowest if lanes.suits_any_strides else None
        return walk.changed(node, lanes=lanes, copies=(), body=[s for s in node.body if not isinstance(s, Prefetch)])

    (result,) = trees.transformed([loop], simplified)
    assert isinstance(result, Loop)
    return result
