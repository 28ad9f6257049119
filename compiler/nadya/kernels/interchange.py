"""Orders the loops of each band so that memory is walked along its rows, with reductions innermost and in a scalar.

    for i: for k: for j: c[i, j] += …    =>    for i: for j: { s = c[i, j]; for k: s += …; c[i, j] <- s }

Only a loop whose iterations are independent moves, so each element is updated in the order of the text. So do
loops that only update totals which are the same in any order, such as a maximum.
"""

from functools import partial

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import are_apart, carried, exact_reductions
from nadya.kernels.nodes import Get, Load, Loop, Put, Set
from nadya.kernels.plan import Plan, listed
from nadya.kernels.trees import Access, Around


def interchange(plan: Plan, block: ir.Block, around: Around = ()) -> ir.Block:
    block = trees.map_blocks_upwards(block, lambda inner, loops: _without_stand_ins(inner) if loops else inner)
    return trees.map_loops(block, partial(_reorder, plan), around)


def _without_stand_ins(block: ir.Block) -> ir.Block:
    """`{ s = x; for …: s <- …; x <- s }` hides that the loop is part of a band, so there `x` is updated itself."""
    match block:
        case [
            Set(declares=True, value=Get() | Load() as origin) as let,
            Loop(order=None) as loop,
            Set() | Put() as end,
        ]:
            pass
        case _:
            return block
    written = trees.get(end.local) if isinstance(end, Set) else trees.load(end.array, end.indices, end.span)
    storage = end.local if isinstance(end, Set) else end.array
    is_written_back = trees.is_read_of(end.value, let.local)
    if not is_written_back or trees.structure(written) != trees.structure(origin):
        return block
    if storage in trees.effects_of([loop]).touched or any(inner.order for inner in trees.loops_in(loop.body)):
        return block

    def rewrite(node: walk.Node) -> walk.Node:
        if isinstance(node, Set) and node.local is let.local:
            return walk.changed(end, value=node.value)
        return origin if trees.is_read_of(node, let.local) else node

    return trees.transformed([loop], rewrite)


def _reorder(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    loops, body = trees.band_of(loop)
    accesses = trees.accesses_in(body)
    written = [index for access in accesses if access.writes for index in access.indices]
    is_in_order = loops == sorted(loops, key=lambda own: -_distance(own, accesses))
    if len(loops) > 1 and not (is_in_order and all(indices.mentions(written, [own.counter]) for own in loops)):
        nests = enumerate(trees.nests_of(loops, body))
        totals = [] if written else list(exact_reductions(loop))
        movable = [loops[at] for at, nest in nests if not carried(plan, nest, around, tuple(loops[:at]), totals)]
        fixed = [own for own in loops if own not in movable]
        movable.sort(key=lambda own: -_distance(own, accesses))
        reduces = not indices.mentions(written, [own.counter for own in fixed])
        # A loop that walks no row would only come between the one that does and its vectors.
        inner = [own for own in movable[-1:] if not fixed or _distance(own, accesses) < _distance(fixed[-1], accesses)]
        order = [*movable, *fixed] if reduces else [*(own for own in loops if own not in inner), *inner]
        if order != loops and _has_bounds_in_order(order):
            if all(names := [own.counter.name for own in order]):
                plan.note(loop.span, f"Interchanged: its loops run in the order {listed(names)}.")
            loop, loops = trees.nests_of(order, body)[0], order
    return _in_scalars(plan, loop, around, len(loops))


def _distance(loop: Loop, accesses: list[Access]) -> float:
    """How far it moves in memory. Stores count for more, since scattering is slower than gathering."""
    total = 0.0
    for array, at, writes, _ in accesses:
        axes = [axis for axis, index in enumerate(reversed(at)) if indices.mentions([index], [loop.counter])]
        how = costs.walk_of(array, at, loop.counter)
        distance = 0 if not axes else 1 + 4 * axes[-1] if how is costs.Walk.FAR else how - 2
        total += (1 + 2 * writes) * distance
    return total


def _has_bounds_in_order(order: list[Loop]) -> bool:
    counters = [loop.counter for loop in order]
    return not any(indices.mentions([loop.start, loop.stop], counters[at:]) for at, loop in enumerate(order))


def _in_scalars(plan: Plan, loop: Loop, around: Around, band: int) -> ir.Block:
    """`band` loops, from this one inwards, are in their order already."""
    before: list[ir.Statement] = []
    after: list[ir.Statement] = []
    for put in [s for s in walk.statements(loop.body) if isinstance(s, Put)]:
        if _can_hold(plan, put, loop, around):
            total = build.temporary(put.array.element, put.span, mutable=True)
            before.append(Set(put.span, total, trees.load(put.array, put.indices, put.span), declares=True))
            after.append(Put(put.span, put.array, put.indices, trees.get(total)))
            loop = walk.changed(loop, body=trees.transformed(loop.body, partial(_held_in, total, put)))
    deeper = partial(_in_scalars, plan, band=band - 1) if band > 1 else partial(_reorder, plan)
    return [*before, trees.inside(loop, deeper, around), *after]


def _can_hold(plan: Plan, put: Put, loop: Loop, around: Around) -> bool:
    inner = [loop, *trees.loops_in(loop.body)]
    if not put.always_exists or indices.mentions(put.indices, [own.counter for own in inner]):
        return False
    accesses = [access for access in trees.accesses_in([loop]) if access.array is put.array]
    same = [access for access in accesses if access.indices == put.indices]
    if not same or put.array in trees.effects_of([loop]).declared or not put.array.is_alone:
        return False
    held = Access(put.array, put.indices, True, ())
    if not all(are_apart(plan, held, access, around) for access in accesses if access not in same):
        return False
    return not (plan.is_shared or put.array in plan.overlapping) or _is_certain(plan, put, [loop])


def _is_certain(plan: Plan, put: Put, block: ir.Block) -> bool:
    """Whether the store happens, once the guard has seen to it that the loops around it are not empty."""
    for loop in [s for s in block if isinstance(s, Loop) and put in walk.statements(s.body)]:
        return plan.require_if_invariant(loop.count - 1) and _is_certain(plan, put, loop.body)
    return put in block


def _held_in(total: ir.Local, put: Put, node: walk.Node) -> walk.Node:
    if isinstance(node, Load | Put) and node.array is put.array and node.indices == put.indices:
        return Set(node.span, total, node.value) if isinstance(node, Put) else trees.get(total)
    return node
