"""Keeps evaluation in order from left to right.

An expression is computed where its statement stands, which is after the statements of every operand to its
right. If those have effects, `hold` computes it into a temporary at its own place instead:

    x + bump(&mut x)    =>    let held = x; let bumped = bump(&mut x); held + bumped
"""

from collections.abc import Iterable
from typing import TypeAlias

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.changes import changes_of
from nadya.ir.types import Reference, Tensor
from nadya.semantics.context import Context

Mark: TypeAlias = tuple[int, int, int]
"""A position in the current block, and the counts of effects and mutations there."""


def mark(context: Context) -> Mark:
    return len(context.block), context.effects, context.mutations


def hold(context: Context, value: ir.Expr, since: Mark) -> ir.Expr:
    """Hold the operands of one statement from right to left, since each shifts the positions after it."""
    position, effects, mutations = since
    if effects == context.effects:
        return value
    held: list[ir.Statement] = []
    value = _hold(value, mutations != context.mutations, held)
    context.block[position:position] = held
    return value


def hold_all(context: Context, marked: Iterable[tuple[ir.Expr, Mark]]) -> list[ir.Expr]:
    return [hold(context, value, since) for value, since in reversed(list(marked))][::-1]


def hold_indices(context: Context, place: ir.Place, since: Mark | None = None) -> ir.Place:
    """Fix which elements a place means, as they were at `since`, or as they are now."""
    if since[1] == context.effects if since else not context.reachable:
        return place
    held: list[ir.Statement] = []

    def rewrite(part: walk.Node) -> walk.Node:
        return _hold(part, since is not None, held) if isinstance(part, ir.Expr) else walk.map_parts(part, rewrite)

    place = walk.map_parts(place, rewrite)
    if since and place.is_indirect and _may_be_repointed(context, place, since):
        place = _through_reborrow(place, held)
    position = since[0] if since else len(context.block)
    context.block[position:position] = held
    return place


def _may_be_repointed(context: Context, place: ir.Place, since: Mark) -> bool:
    path = place.path
    last_borrow = path[: len(path) - 1 - path[::-1].index(ir.TARGET)]
    changed = changes_of(walk.statements(context.block[since[0] :])).get(place.local, ())
    return any(last_borrow[: len(other)] == other for other in changed)


def _through_reborrow(place: ir.Place, held: list[ir.Statement]) -> ir.Place:
    length = len(place.steps) - place.steps[::-1].index(ir.DEREF)
    target, span = place.prefix(length), place.local.span
    reborrow = build.borrow(target, span, exclusive=not target.is_behind_shared_borrow)
    local = build.temporary(reborrow.type, span)
    held.append(ir.Let(span, local, reborrow))
    return ir.Place(local, place.steps[length - 1 :], place.type)


def _hold(value: ir.Expr, may_change: bool, held: list[ir.Statement]) -> ir.Expr:
    if isinstance(value, ir.Const | ir.Invalid | ir.Move):
        return value
    if type(value) is ir.Read and not value.place.is_view:
        is_private = value.place.local.role is ir.Role.TEMPORARY and not value.place.is_indirect
        if is_private or not may_change:
            return value
    # A borrow checks a view's bounds in order without a copy, and stands in for what cannot simply be copied.
    is_kept_in_place = value.type.holds_drop or (value.type.holds_exclusive and type(value.type) is not Reference)
    if type(value) is ir.Read and (is_kept_in_place or (type(value.type) is Tensor and not may_change)):
        value = build.borrow(value.place, value.span)
        local = build.temporary(value.type, value.span)
        held.append(ir.Let(value.span, local, value))
        return build.read(build.target(ir.whole(local)), value.span)
    local = build.temporary(value.type, value.span)
    held.append(ir.Let(value.span, local, value))
    return (ir.Move if value.type.holds_exclusive or value.type.holds_drop else ir.Read)(
        value.type, value.span, ir.whole(local)
    )
