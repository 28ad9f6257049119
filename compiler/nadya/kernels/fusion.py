"""Merges neighbouring loops that walk the same tensor, so that it is read while it is still in a cache."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.contractions import count_contractions
from nadya.kernels.dependence import are_separable, carried, reduced_in_lanes
from nadya.kernels.nodes import Loop
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import variable

_LARGEST_INNERMOST = 160
"""In instructions. A longer body would not fit in registers."""


def fuse_loops(plan: Plan, block: ir.Block, around: Around) -> ir.Block:
    fused: list[ir.Statement] = []
    for statement in block:
        earlier = [at for at, other in enumerate(fused) if isinstance(other, Loop)]
        if (
            isinstance(statement, Loop)
            and earlier
            and (merged := _merged(plan, fused[earlier[-1] :], statement, around))
        ):
            fused[earlier[-1] :] = merged
        else:
            fused.append(statement)
    return fused


def _merged(plan: Plan, earlier: ir.Block, second: Loop, around: Around) -> ir.Block | None:
    first, *between = earlier
    assert isinstance(first, Loop)
    if (first.start, first.stop) != (second.start, second.stop) or not _is_worth_it(plan, first, second, around):
        return None
    before, after = list[ir.Statement](), list[ir.Statement]()
    for statement in between:
        is_tied = trees.effects_of([statement]).conflicts_with(trees.effects_of([first, *after]))
        (after if is_tied else before).append(statement)
    ours, theirs = first.body, trees.substituted(second.body, {second.counter: variable(first.counter)})
    loop = walk.changed(first, body=[*ours, *theirs], order=first.order or second.order, is_whole=False)
    if trees.effects_of(after).conflicts_with(trees.effects_of([second])) or not are_separable(
        plan, loop, ours, theirs, around
    ):
        if trees.loops_in(ours):
            plan.note(second.span, "Not fused with the loop before it, all of whose iterations it may need.")
        return None
    attempt, keep_notes = plan.trying()
    loop = walk.changed(loop, body=fuse_loops(attempt, loop.body, (*around, loop)))
    loop.is_parallel = first.is_parallel or second.is_parallel
    if count_contractions(plan, [loop], around) < count_contractions(plan, [first, second], around):
        return None
    keep_notes()
    if first.span != second.span:
        plan.note(second.span, "Fused with the loop before it.")
    return [*before, loop, *after]


def _is_worth_it(plan: Plan, first: Loop, second: Loop, around: Around) -> bool:
    if first.hints != second.hints or first.hints.cold or (first.order and second.order):
        return False
    if _walked_axes(first).isdisjoint(_walked_axes(second)):
        return False
    is_innermost = not trees.loops_in([*first.body, *second.body])
    if is_innermost and costs.size_of([first, second]) > _LARGEST_INNERMOST:
        return False
    leaves = [loop for loop in (first, second) if not trees.loops_in(loop.body)]
    if len(leaves) == 1 and not around and costs.count_routines(leaves):
        return False  # It would be computed for one row at a time, and not in vectors.
    if not is_innermost and (first.order or second.order):
        return False

    def can_run_side_by_side(loop: Loop) -> bool:
        return carried(plan, loop, around, excused=reduced_in_lanes(loop) if is_innermost else ()) is None

    return can_run_side_by_side(first) == can_run_side_by_side(second)


def _walked_axes(loop: Loop) -> set[tuple[object, int]]:
    return {
        (access.array, axis)
        for access in trees.accesses_in(loop.body)
        for axis, index in enumerate(access.indices)
        if indices.mentions([index], [loop.counter])
    }
