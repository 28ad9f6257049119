"""Distributes a loop over rows where that lets later passes do more with its parts."""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices, trees
from nadya.kernels.contractions import count_contractions
from nadya.kernels.dependence import is_independent
from nadya.kernels.distribution import distributed, split_off_recurrence
from nadya.kernels.interchange import interchange
from nadya.kernels.nodes import Create, Loop
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ONE, ZERO, Value, constant

_ROWS_PER_PACKING, _MOST_BYTES_HELD = 240, 16 << 20
_ROWS_IN_CACHE, _ROWS_FOR_THREADS = 4, 4096


def with_contractions_apart(plan: Plan, loop: Loop, around: Around) -> Loop:
    """A loop over rows that does more than a contraction is distributed, so that each such part is one."""
    if not any(trees.loops_in(inner.body) for inner in trees.loops_in(loop.body)):
        return loop
    body = [new for statement in loop.body for new in _with_recurrence_apart(plan, statement, (*around, loop))]
    parts = trees.split_at(body, lambda s: isinstance(s, Loop) and bool(trees.loops_in(s.body)))
    if len(parts) < 2 or not is_independent(plan, loop, around):
        return loop
    blocks = distributed(plan, loop, parts, _rows_per_packing(body), around)
    if not blocks or count_contractions(plan, [blocks], around) <= count_contractions(plan, [loop], around):
        return loop
    plan.note(loop.span, "Distributed, a block of iterations at a time, so that its contractions can be packed.")
    return walk.changed(blocks, hints=trees.TRUSTED)


def _rows_per_packing(body: ir.Block) -> Value:
    """Fewer if each has much memory of its own, which a whole block of them then needs at once."""
    arrays = [statement.array for statement in body if isinstance(statement, Create)]
    row_bytes = sum((trees.element_count(array.extents) * (array.element.bits // 8) for array in arrays), ONE)
    return indices.larger(indices.smaller(indices.divided(constant(_MOST_BYTES_HELD), row_bytes), _ROWS_PER_PACKING), 1)


def _with_recurrence_apart(plan: Plan, loop: ir.Statement, around: Around) -> ir.Block:
    """As in a search for the nearest of some rows: first all the distances, and then the least."""
    if not (isinstance(loop, Loop) and trees.loops_in(loop.body) and trees.carried_scalars(loop)):
        return [loop]
    parts = split_off_recurrence(loop, partial(is_independent, plan, around=around))
    is_fixed = not indices.mentions([loop.count], [outer.counter for outer in around])
    # So its scratch memory is no larger than an operand.
    is_fixed &= any(indices.mentions(access.indices, [loop.counter]) for access in trees.accesses_in(loop.body))
    blocks = parts and is_fixed and distributed(plan, loop, parts, indices.larger(loop.count, 1), around)
    if not blocks:
        return [loop]
    whole = [walk.changed(s, start=loop.start, stop=loop.stop) if isinstance(s, Loop) else s for s in blocks.body]
    return trees.substituted(whole, {blocks.counter: ZERO})


def with_column_updates_apart(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    """If only its last inner loop ties its rows together, and that can be interchanged, both parts are independent."""
    rest, last = loop.body[:-1], loop.body[-1:]
    if not (trees.loops_in(rest) and last and isinstance(last[0], Loop)) or is_independent(plan, loop, around):
        return [loop]
    rows = indices.smaller(indices.THREADS - 1, 1) * (_ROWS_FOR_THREADS - _ROWS_IN_CACHE) + _ROWS_IN_CACHE
    if not (blocks := distributed(plan, loop, [rest, last], rows, around)):
        return [loop]
    inside, body = (*around, blocks), interchange(plan.trying()[0], blocks.body, (*around, blocks))
    if not all(is_independent(plan, part, inside) for part in body if isinstance(part, Loop)):
        return [loop]
    plan.note(loop.span, "Distributed, and its last inner loop interchanged with it, so that each part is independent.")
    return [walk.changed(blocks, body=body, hints=trees.SERIAL)]
