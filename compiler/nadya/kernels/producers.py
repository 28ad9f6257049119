"""Computes the elements of a temporary tensor where they are read, if that is once or they are cheap.

for i: t[i] <- exp(x[i]); for j: y[j] <- t[n - 1 - j]    =>    for j: y[j] <- exp(x[n - 1 - j])
"""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.nodes import Array, Create, Load, Loop, Put
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ZERO, variable

_MOST_READS = 2
_MOST_REPEATED, _LARGEST = 4, 400
"""In instructions: for a value that is then computed more than once, and for any."""


def forward_producers(plan: Plan, block: ir.Block, around: Around) -> ir.Block:
    for create in [statement for statement in block if isinstance(statement, Create)]:
        block = _forwarded(plan, create, list(block)) or block
    return block


def _forwarded(plan: Plan, create: Create, block: list[ir.Statement]) -> ir.Block | None:
    array, effects = create.array, [trees.effects_of([statement]) for statement in block]
    users = [at for at, own in enumerate(effects) if array in own.touched and block[at] is not create]
    if array in plan.lasting or len(users) < 2 or any(array in effects[at].writes for at in users[1:]):
        return None
    producer, consumers = block[users[0]], [block[at] for at in users[1:]]
    if not isinstance(producer, Loop) or not (definition := _definition(array, producer)):
        return None
    (loops, put), inputs = definition, effects[users[0]].reads
    *earlier, is_overwritten = (not inputs.keys().isdisjoint(own.writes) for own in effects[users[0] : users[-1] + 1])
    if any(earlier) or (is_overwritten and not _is_same_element_update(put, loops, consumers[-1])):
        return None
    reads = [access for access in trees.accesses_in(consumers) if access.array is array]
    reads = [read for read in reads if not any(loop.hints.cold for loop in read.around)] or reads
    is_repeated = len(reads) > 1 or any(_is_repeated(loop, read) for read in reads for loop in read.around)
    size = costs.size_of([put])
    if (
        size > _LARGEST
        or len(reads) > _MOST_READS
        or (is_repeated and (size > _MOST_REPEATED or costs.is_heavy([put])))
    ):
        return None

    def rewrite(node: walk.Node) -> walk.Node:
        if not (isinstance(node, Load) and node.array is array):
            return node
        at = {counter: index for own, index in zip(put.indices, node.indices) for counter in own.symbols()}
        value = trees.transformed_part(put.value, trees.substitution(at))
        return value if node.always_exists else trees.transformed_part(value, _only_where_written)

    plan.note(producer.span, "Fused: its elements are computed where they are read, and need no memory.")
    for at in users[1:]:
        (block[at],) = trees.transformed([block[at]], rewrite)
    return [statement for statement in block if statement is not create and statement is not producer]


def _definition(array: Array, producer: Loop) -> tuple[list[Loop], Put] | None:
    """If it gives every element a value that depends on its indices alone."""
    loops, body = trees.band_of(producer)
    if len(body) != 1 or not isinstance(put := body[0], Put):
        return None
    whole = {variable(loop.counter): loop.stop for loop in loops if loop.start == ZERO}
    counted = [index for index in put.indices if index != ZERO]
    if not len(whole) == len(loops) == len(set(counted)) == len(counted):
        return None
    is_whole = all(whole.get(index, index + 1) == extent for index, extent in zip(put.indices, array.extents))
    return (loops, put) if is_whole and all(index in whole for index in counted) else None


def _is_same_element_update(put: Put, loops: list[Loop], consumer: ir.Statement) -> bool:
    """As in `t = f(y); y <- g(t)`, where each element of `y` is read just before it is written."""
    if not isinstance(consumer, Loop):
        return False
    theirs, body = trees.band_of(consumer)
    if len(body) != 1 or not isinstance(store := body[0], Put) or len(theirs) != len(loops):
        return False
    if set(store.indices) != {variable(loop.counter) for loop in theirs}:
        return False
    reads = [node for node in walk.descendants(store) if isinstance(node, Load) and node.array is put.array]
    updated = [node for node in walk.descendants(put) if isinstance(node, Load) and node.array is store.array]
    return all(node.indices == store.indices for node in reads) and all(node.indices == put.indices for node in updated)


def _is_repeated(loop: Loop, read: trees.Access) -> bool:
    """A broadcast may repeat it too, but seldom does."""
    is_shifted = any(loop.counter in index.terms for index in read.indices) and costs.is_window(loop)
    return is_shifted or not indices.mentions(read.indices, [loop.counter])


def _only_where_written(node: walk.Node) -> walk.Node:
    return walk.changed(node, always_exists=False) if isinstance(node, Load) else node
