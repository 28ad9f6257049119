"""Unroll-and-jam: runs some iterations of an outer loop in lockstep, to share loads or overlap chains of updates."""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.lowered import Choose
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import as_extreme, is_independent
from nadya.kernels.nodes import Affine, Get, Load, Loop, Put
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import variable

_COPIES = 4
_LARGEST_BODY = 100
"""In instructions."""
_MOST_LOADS_LEFT = 0.75


def jam_loops(plan: Plan, block: ir.Block) -> ir.Block:
    return trees.map_loops(block, partial(_jam, plan))


def _jam(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    if loop.lanes or loop.copies or not trees.loops_in(loop.body):
        return [loop]
    gain = _gain(plan, loop, around)
    if not gain or any(_gain(plan, inner, outside) >= gain for inner, outside in _candidates_in(loop, around)):
        return [trees.inside(loop, partial(_jam, plan), around)]
    vectors = [inner for inner in trees.loops_in(loop.body) if inner.lanes]
    native = costs.lanes_for(loop.body, plan.target)
    totals = max(1, *(len(trees.assigned_in(inner.body)) for inner in vectors or [loop]))
    # The lanes of a reduction are fixed. Any other vector loop gives up width for the copies.
    fixed = max([inner.order.widths[0] // native for inner in vectors if inner.order], default=1)
    room = plan.target.registers // 2 // totals
    if (copies := min(_COPIES * (1 if vectors else 2), room // max(fixed, 1))) < 2:
        return [loop]
    copies = 1 << copies.bit_length() - 1
    width = native * (2 if room >= 2 * copies and any(trees.loops_in(inner.body) for inner in vectors) else 1)

    def narrowed(node: walk.Node) -> walk.Node:
        if isinstance(node, Put):  # Its rows would seldom all be aligned, as bypassing the caches needs.
            return walk.changed(node, excess=None)
        if isinstance(node, Loop) and node.lanes and not node.order:
            most = max(width, node.lanes.tail)  # Narrower numbers fill more lanes, and a total's lanes only get fewer.
            widths = tuple(dict.fromkeys(min(own, most) for own in node.lanes.widths))
            return walk.changed(node, lanes=node.lanes._replace(widths=widths))
        return node

    plan.note(loop.span, f"Unrolled and jammed: {copies} iterations go through its inner loops together.")
    return [walk.changed(loop, copies=(copies,), body=trees.transformed(loop.body, narrowed))]


def _candidates_in(loop: Loop, around: Around) -> list[tuple[Loop, Around]]:
    inner = [s for s in loop.body if isinstance(s, Loop) and not s.lanes and trees.loops_in(s.body)]
    outside = (*around, loop)
    return [found for own in inner for found in [(own, outside), *_candidates_in(own, outside)]]


def _gain(plan: Plan, loop: Loop, around: Around) -> float:
    """The share of its innermost loops' time that it would save, if that is worth the code."""
    inner = trees.loops_in(loop.body)
    if loop.hints.unroll == 1 or (loop.count.known or _COPIES) < _COPIES or not can_go_in_step(loop, inner):
        return 0
    if costs.size_of(loop.body) > _LARGEST_BODY or costs.count_routines(loop.body):
        return 0
    leaves = [own for own in inner if not trees.loops_in(own.body)]
    loads = {
        (access.array, access.indices)
        for leaf in leaves
        for access in trees.accesses_in(leaf.body)
        if not access.writes and indices.mentions(access.indices, [leaf.counter])
    }
    shifts = [{loop.counter: variable(loop.counter) + copy} for copy in range(_COPIES)]
    jammed = {(array, *(indices.replaced(index, shift) for index in at)) for array, at in loads for shift in shifts}
    left = len(jammed) / (_COPIES * len(loads)) if loads else 1
    waits = not any(own.lanes for own in inner) and not all(
        is_independent(plan, own, (*around, loop)) for own in leaves
    )
    gain = 1 - left / 2 if waits else 1 - left if left <= _MOST_LOADS_LEFT else 0
    return gain if gain and is_independent(plan, loop, around) else 0


def can_go_in_step(loop: Loop, inner: list[Loop]) -> bool:
    """All copies must take the same branches, and go round the same loops."""
    if any(own.copies or own.hints.cold or (as_extreme(own) if own.lanes else own.order) for own in inner):
        return False
    nodes = list(walk.nodes_in(loop.body))
    tests = [part for node in nodes if isinstance(node, ir.If | Choose) for part in walk.descendants(node.condition)]
    if not trees.is_plain(loop.body) or any(isinstance(part, Get | Load) for part in tests):
        return False
    values = [
        *(part.value for part in tests if isinstance(part, Affine)),
        *(b for own in inner for b in (own.start, own.stop)),
    ]
    return not indices.mentions(values, [loop.counter])
