"""Chooses the loop of each nest whose iterations become the lanes of vectors. It need not be the innermost."""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import F32
from nadya.kernels import costs, indices, tiling, trees
from nadya.kernels.dependence import as_extreme, carried, is_independent, reduced_in_lanes
from nadya.kernels.distribution import distributed, split_off_recurrence
from nadya.kernels.extremes import with_integer_extremes
from nadya.kernels.nodes import Array, Lanes, Loop
from nadya.kernels.pivots import split_at_pivot
from nadya.kernels.plan import Plan
from nadya.kernels.searches import has_long_search, with_blocks_skipped
from nadya.kernels.transposing import transposed_in_registers, with_rows_transposed
from nadya.kernels.trees import Around
from nadya.regions.symbolic import constant

_LARGEST_FOR_FOUR, _LARGEST_FOR_TWO = 60, 120
"""In instructions. Several vectors side by side hide each other's latency, until they run out of registers."""
_VECTORS_IF_LIGHT = 2
_BLOCK_BEFORE_RECURRENCE = 256
_SHORTEST_LONG_ROW = 32


def vectorise(plan: Plan, block: ir.Block, around: Around = ()) -> ir.Block:
    return trees.map_loops(block, partial(_vectorise, plan), around)


def _vectorise(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    if loop.lanes or loop.copies:
        return [loop]
    if transposing := transposed_in_registers(plan, loop, around):
        return transposing
    if not trees.loops_in(loop.body):
        return _innermost(plan, loop, around)
    attempt, keep_notes = plan.trying()
    inner = trees.inside(loop, partial(_vectorise, attempt), around)
    if _can_hold_loops(loop):
        outer = with_rows_transposed(walk.changed(loop, lanes=_lanes(plan, loop)))
        has_search = has_long_search(plan, loop)
        is_cheaper = costs.loop_cycles(outer) < costs.loop_cycles(loop if has_search else inner)
        if is_cheaper and is_independent(plan, loop, around):
            chosen = tiling.in_row_order(plan, outer, around, partial(_lanes, plan)) or [outer]
            is_long = has_search or _has_long_rows(outer, inner)
            if not is_long:
                return chosen
            keep_notes()
            return [ir.If(loop.span, is_long, trees.duplicated([inner]), chosen)]
    keep_notes()
    return [inner]


def _has_long_rows(outer: Loop, inner: Loop) -> ir.Expr | None:
    """The test for that, if the rows that `outer` transposes can be vectors too. Only short ones need transposing."""
    match [own for own in outer.body if isinstance(own, Loop)], trees.loops_in(inner.body):
        case [Loop(copies=(_,)) as row], [Loop(lanes=Lanes())]:
            return trees.compared(Op.GE, row.count, constant(_SHORTEST_LONG_ROW), row.span)
    return None


def _can_hold_loops(loop: Loop) -> bool:
    """All lanes must go round them equally often."""
    inner = trees.loops_in(loop.body)
    if (
        not trees.is_plain(loop.body)
        or loop.hints.vectorize == 1
        or any(own.order or own.lanes or own.copies for own in inner)
    ):
        return False
    return not indices.mentions([bound for own in inner for bound in (own.start, own.stop)], [loop.counter])


def _innermost(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    totals = reduced_in_lanes(loop)
    totals += extreme[:1] if (extreme := as_extreme(loop)) else []
    if loop.hints.vectorize == 1 or not trees.is_plain(loop.body):
        return [loop]
    if (tie := carried(plan, loop, around, excused=totals)) is None:
        vectorised = walk.changed(loop, lanes=_lanes(plan, loop))
        if loop.order or loop.hints.vectorize or costs.loop_cycles(vectorised) < costs.loop_cycles(loop):
            return with_integer_extremes(vectorised)
        plan.note(loop.span, "Not vectorised: gathering its elements would take longer than it saves.")
        return [loop]
    if search := with_blocks_skipped(plan, loop):
        return search
    if sides := split_at_pivot(plan, loop, around):
        return vectorise(plan, sides, around)
    parts = split_off_recurrence(loop, lambda part: is_independent(plan, part, around))
    if (
        parts
        and costs.is_heavy(parts[0])
        and (blocks := distributed(plan, loop, parts, _BLOCK_BEFORE_RECURRENCE, around))
    ):
        plan.note(loop.span, "Distributed: what does not depend on an earlier iteration is computed first, in blocks.")
        return [trees.inside(blocks, partial(_vectorise, plan), around)]
    name = f"`{tie.name}`" if tie.name else "a total"
    plan.note(loop.span, f"Not vectorised: an iteration may depend on an earlier one through {name}.")
    return [loop]


def _lanes(plan: Plan, loop: Loop) -> Lanes:
    lanes, size = costs.lanes_for(loop.body, plan.target), costs.size_of(loop.body)
    accesses = trees.accesses_in(loop.body)
    walks = [costs.walk_of(access.array, access.indices, loop.counter) for access in accesses]
    arrays: list[Array] = [access.array for access, how in zip(accesses, walks) if how is not costs.Walk.STILL]
    vectors = 4 if size <= _LARGEST_FOR_FOUR else 2 if size <= _LARGEST_FOR_TWO else 1
    if totals := len(trees.assigned_in(loop.body)):
        vectors = min(vectors, max(1, plan.target.registers // 4 // totals))
    elif not costs.is_heavy(loop.body):
        vectors = min(vectors, 1 if loop.hints == trees.AS_IT_IS else _VECTORS_IF_LIGHT)
    if costs.Walk.FAR in walks:
        vectors = 1
    vectors = max(1, loop.hints.vectorize * F32.bits // plan.target.vector_bits) if loop.hints.vectorize else vectors
    width = lanes << vectors.bit_length() - 1
    while (loop.count.known or width) < width > lanes:
        width //= 2
    chosen = costs.lanes_of((width,), lanes, arrays, plan.target)
    if loop.order:
        chosen = Lanes(loop.order.widths[:1], 1 if loop.is_whole else loop.order.widths[1])
    suits = costs.is_heavy(loop.body) or any(costs.is_stretched(access.indices) for access in accesses)
    return chosen._replace(suits_any_strides=suits)
