"""Cuts a loop into several, a block of iterations at a time. What one part hands to the next waits in scratch memory.

for i: { t = exp(x[i]); s <- s + t }    =>    for each block: { for i: held[i] <- exp(x[i]); for i: s <- s + held[i] }
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import are_separable
from nadya.kernels.nodes import Affine, Array, Create, Get, Load, Loop, Put, Set
from nadya.kernels.plan import Plan, most_iterations
from nadya.kernels.trees import Around, Storage
from nadya.regions.symbolic import ZERO, Value, variable


def distributed(
    plan: Plan, loop: Loop, parts: Sequence[ir.Block], block_size: Value | int, around: Around
) -> Loop | None:
    """The loop over the blocks, whose body ends with a loop for each part. None if that would change the result."""
    whole = walk.changed(loop, body=[statement for part in parts for statement in part])
    if loop.order or not all(are_separable(plan, whole, *pair, around) for pair in combinations(parts, 2)):
        return None
    effects = [trees.effects_of(s for s in part if not isinstance(s, Create)) for part in parts]
    handed_on = [s for s in trees.effects_of(whole.body).declared if sum(s in own.touched for own in effects) > 1]
    room = indices.smaller(most_iterations(loop, around) or ZERO + block_size, block_size)
    held = {storage: _widened(storage, room) for storage in handed_on}
    creates = {s.array: s for s in whole.body if isinstance(s, Create)}

    def block(number: Value) -> ir.Block:
        first = loop.start + number * block_size
        slot, stop = variable(loop.counter) - first, indices.smaller(first + block_size, loop.stop)
        loops = []
        for at, (part, own) in enumerate(zip(parts, effects)):
            body = [create for array, create in creates.items() if array in own.touched and array not in held]
            later = {storage for other in effects[at + 1 :] for storage in other.touched}
            inside = _using(held, [s for s in part if not isinstance(s, Create)], own, later, slot)
            loops += trees.duplicated([walk.changed(loop, start=first, stop=stop, body=[*body, *inside])])
        return [*(Create(loop.span, array) for array in held.values()), *loops]

    return trees.counting(loop.span, ZERO, indices.divided_up(loop.count, block_size), block)


def _widened(storage: Storage, room: Value) -> Array:
    if isinstance(storage, Array):
        return replace(storage, extents=(room, *storage.extents))
    assert isinstance(storage.type, Scalar)
    return Array(storage.name, storage.type, (room,))


def _using(
    held: dict[Storage, Array], part: ir.Block, own: trees.Effects, later: set[Storage], slot: Value
) -> ir.Block:
    def rewrite(node: walk.Node) -> walk.Node:
        if isinstance(node, Load | Put) and node.array in held:
            return walk.changed(node, array=held[node.array], indices=(slot, *node.indices))
        return node

    scalars = [local for local in held if isinstance(local, ir.Local) and local in own.touched]
    loads = [Set(s.span, s, trees.load(held[s], [slot], s.span), True) for s in scalars if s not in own.declared]
    # A part may itself be cut up later, and then needs what it has left in the scalars of earlier parts.
    kept = [s for s in scalars if s in own.writes and (s in later or s not in own.declared)]
    stores = [Put(s.span, held[s], (slot,), trees.get(s)) for s in kept]
    return [*loads, *trees.transformed(part, rewrite), *stores]


def split_off_recurrence(loop: Loop, is_free: Callable[[Loop], bool]) -> tuple[ir.Block, ir.Block] | None:
    """Its body as a part whose iterations are independent, and a rest that must run in order."""
    tied: set[Storage] = set(trees.carried_scalars(loop))
    touches = [not tied.isdisjoint(trees.effects_of([statement]).touched) for statement in loop.body]
    if not any(touches):
        return None
    free, rest = list(loop.body[: touches.index(True)]), list(loop.body[touches.index(True) :])
    changed = trees.effects_of(rest).writes

    def computed_earlier(value: walk.Node) -> walk.Node:
        parts = list(walk.descendants(value))
        reads = [part.local if isinstance(part, Get) else part.array for part in parts if isinstance(part, Get | Load)]
        if not isinstance(value, ir.Expr) or any(storage in changed for storage in reads):
            return walk.map_parts(value, computed_earlier) if isinstance(value, ir.Apply | Set | Put) else value
        if isinstance(value, Get | Load | Affine | ir.Const) or not costs.is_heavy([value]):
            return value
        free.append(let := Set(value.span, build.temporary(value.type, value.span), value, declares=True))
        return trees.get(let.local)

    rest = [walk.map_parts(s, computed_earlier) if isinstance(s, Set | Put) else s for s in rest]
    return (free, rest) if free and is_free(walk.changed(loop, body=free)) else None
