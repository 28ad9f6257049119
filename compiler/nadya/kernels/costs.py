"""Rough times, in cycles, by which loops are chosen. They decide no result."""

from collections.abc import Iterable
from enum import IntEnum

from nadya.fastmath.cost import work_of
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.ir.types import IDX, Float, Scalar
from nadya.kernels import indices, trees
from nadya.kernels.nodes import Affine, Array, Counter, Get, Indices, Lanes, Load, Loop, Put, Set
from nadya.regions.symbolic import ONE, QUOTIENT, Derived, Symbol, Value, constant, variable
from nadya.targets import Target

LONGEST_STEP = 4
"""In elements, that a vector is loaded with by reading the gaps too."""
_USUAL_COUNT, _USUAL_WINDOW = 256, 4
_CYCLES_PER_OPERATION, _LATENCY = 0.5, 4
_SLOW = TRANSCENDENTALS | {Op.DIV, Op.SQRT}


class Walk(IntEnum):
    """How an access moves from one iteration to the next."""

    STILL = 0
    ADJACENT = 1
    NEAR = 2
    FAR = 3


def walk_of(array: Array, at: Indices, counter: Symbol) -> Walk:
    *outer, last = [indices.slope(index, counter) for index in at] or [None]
    if not indices.mentions(at, [counter]):
        return Walk.STILL
    if as_repeated(at, counter):
        return Walk.NEAR if array.step in (0, 1) else Walk.FAR
    if last is None or any(step is None or step.known != 0 for step in outer[:-1]):
        return Walk.FAR
    if outer and (outer[-1] is None or outer[-1].known != 0):
        is_short_row = outer[-1] is not None and outer[-1].known == 1 and last.known == 0 and array.step in (0, 1)
        return Walk.NEAR if is_short_row and 0 < (array.extents[-1].known or 0) <= LONGEST_STEP else Walk.FAR
    step = (_not_broadcast(last) * (array.step or 1)).known
    return Walk.ADJACENT if step in (1, -1) else Walk.NEAR if step and 0 < step <= LONGEST_STEP else Walk.FAR


def _not_broadcast(index: Value) -> Value:
    return indices.replaced(index, dict.fromkeys(indices.widths_in(index), ONE))


def as_repeated(at: Indices, counter: Symbol) -> tuple[Value, int] | None:
    """If it stays at each element of a row for a power of 2 of iterations, as `scale[k / 32]` does: `k` and 32."""
    moving = [atom for atom in at[-1].terms if indices.mentions([variable(atom)], [counter])]
    match moving:
        case [Derived(function=function, operands=[dividend, divisor]) as atom] if function == QUOTIENT:
            is_plain = at[-1].terms[atom] == 1 and not indices.mentions(at[:-1], [counter])
            if is_plain and indices.slope(dividend, counter) == ONE and divisor.constant.bit_count() == 1:
                return dividend, divisor.constant
    return None


def goes_forwards(access: trees.Access, loop: Loop) -> bool:
    is_adjacent = walk_of(access.array, access.indices, loop.counter) is Walk.ADJACENT
    return is_adjacent and access.indices[-1].terms.get(loop.counter, 1) * (access.array.step or 1) == 1


def is_transposable(array: Array, at: Indices, row: Symbol, lane: Symbol) -> bool:
    """Whether each lane has its own row, along which the other counter moves unless that is broadcast."""
    is_linear = all(indices.slope(index, lane) is not None for index in at)
    return (
        is_linear
        and array.step in (0, 1)
        and indices.slope(_not_broadcast(at[-1]), row) == ONE
        and not indices.mentions(at[:-1], [row])
    )


def is_stretched(at: Indices) -> bool:
    """Whether the last axis may turn out to be broadcast."""
    return bool(indices.widths_in(at[-1])) if at else False


def is_slow(node: walk.Node) -> bool:
    return isinstance(node, ir.Apply) and node.op in _SLOW


def is_heavy(nodes: Iterable[walk.Node]) -> bool:
    return any(is_slow(part) for node in nodes for part in walk.descendants(node))


def count_routines(block: ir.Block) -> int:
    return sum(isinstance(node, ir.Apply) and node.op in TRANSCENDENTALS for node in walk.nodes_in(block))


def size_of(block: ir.Block) -> float:
    """About how many instructions it is."""
    nodes = [node for node in walk.nodes_in(block) if not isinstance(node, Get | Set | ir.Const)]
    return sum(work_of(node.op) if isinstance(node, ir.Apply) and node.op in TRANSCENDENTALS else 1 for node in nodes)


def lanes_for(block: ir.Block, target: Target) -> int:
    """How many of its widest numbers fill a vector."""
    values = [node for node in walk.nodes_in(block) if isinstance(node, ir.Expr) and type(node) is not Affine]
    types = [value.type for value in values] + [s.array.element for s in walk.statements(block) if isinstance(s, Put)]
    bits = [max(type_.bits, 32 * isinstance(type_, Float)) for type_ in types if isinstance(type_, Scalar)]
    return target.vector_bits // max(bits, default=IDX.bits)


def lanes_of(widths: tuple[int, ...], lanes: int, arrays: Iterable[Array], target: Target) -> Lanes:
    """With a masked tail if the target has the instructions, and otherwise a peeled one."""
    if all(target.can_mask(array.element.bits) for array in arrays):
        return Lanes(widths, lanes)
    return Lanes(tuple(dict.fromkeys((*widths, lanes))), 1)


def native_width(lanes: Lanes) -> int:
    return lanes.tail if lanes.tail > 1 else lanes.widths[-1]


def is_window(loop: Loop) -> bool:
    """Whether it reduces, and shifts another index as a filter's taps do. Such a loop is usually short."""
    accesses = trees.accesses_in(loop.body)
    if any(access.writes and indices.mentions(access.indices, [loop.counter]) for access in accesses):
        return False
    at = [index for access in accesses for index in access.indices if index.terms.get(loop.counter) in (1, -1)]
    return any(isinstance(atom, Counter) and atom is not loop.counter for index in at for atom in index.terms)


def usual_count(loop: Loop) -> int:
    if (known := loop.count.known) is not None:
        return max(0, min(known, _USUAL_COUNT))
    if indices.is_cut(loop.count):
        usual = {s: constant(0 if isinstance(s, Counter) else _USUAL_COUNT) for s in loop.count.symbols()}
        return max(1, indices.replaced(loop.count, usual | {indices.THREAD_COUNT: ONE}).known or _USUAL_COUNT)
    return _USUAL_WINDOW if is_window(loop) else _USUAL_COUNT


def cycles_of(statement: ir.Statement, lane: Symbol | None, width: int) -> float:
    """Not counting its blocks. With a `lane`, for a vector of that counter's values."""
    total = 0.0
    for node in walk.descendants(statement):
        if isinstance(node, ir.Apply):
            total += work_of(node.op) * _CYCLES_PER_OPERATION
        elif isinstance(node, Load | Put):
            how = walk_of(node.array, node.indices, lane) if lane else Walk.STILL
            total += {Walk.STILL: 0.5, Walk.ADJACENT: 1, Walk.NEAR: 4, Walk.FAR: 1.5 * width}[how]
    return total


def cycles(block: ir.Block, lane: Symbol | None = None, width: int = 1) -> float:
    """As its loops are scheduled so far."""
    total = 0.0
    for statement in block:
        if isinstance(statement, Loop):
            total += 0 if statement.hints.cold else loop_cycles(statement, lane, width)
        else:
            total += cycles_of(statement, lane, width) + sum(cycles(b, lane, width) for b in walk.blocks(statement))
    return total


def loop_cycles(loop: Loop, lane: Symbol | None = None, width: int = 1) -> float:
    count = usual_count(loop)
    if loop.lanes:
        width = native_width(loop.lanes)
        return -(-count // width) * (cycles(loop.body, loop.counter, width) + 0.25) + 2
    if lane and loop.copies:  # Its rows are transposed in registers.
        return count * (cycles(loop.body) + _LATENCY)
    waits = not lane and bool(trees.carried_scalars(loop))
    return count * max(cycles(loop.body, lane, width) + 0.25, _LATENCY * waits) + 2
