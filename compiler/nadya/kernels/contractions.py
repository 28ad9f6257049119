"""Recognises a contraction by its access pattern: a reduction whose operands are each shared by several results.

    for batch, rows, columns:
        prologue; for depth: total <- f(total, left[rows, depth], right[depth, columns]); epilogue

Each group may be any number of loops, in any order, and the operands any elementwise expressions.
"""

from typing import NamedTuple

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.lowered import Choose
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import is_independent
from nadya.kernels.nodes import Counter, Get, Load, Loop, Set
from nadya.kernels.plan import Plan
from nadya.kernels.predication import is_mask_test, predicated
from nadya.kernels.trees import Around
from nadya.limits import MAX_TENSOR_BYTES
from nadya.regions.symbolic import Symbol

_FEWEST_ROWS, _FEWEST_COLUMNS, _LEAST_DEPTH = 4, 8, 8
_MOST_MIXED_OPERATIONS, _MOST_OPERANDS = 3, 2
_LARGEST_UPDATE = 200
"""In nodes."""


class Contraction(NamedTuple):
    batch: list[Loop]
    rows: list[Loop]
    columns: list[Loop]
    depth: list[Loop]
    prologue: ir.Block
    update: Set
    epilogue: ir.Block
    """It starts by computing again what it needs of the prologue."""
    lefts: list[ir.Expr]
    rights: list[ir.Expr]
    """The largest parts of the update that depend on the rows and not the columns, and the other way round."""


def count_contractions(plan: Plan, block: ir.Block, around: Around) -> int:
    found = 0

    def visit(loop: Loop, around: Around) -> ir.Block:
        nonlocal found
        if as_contraction(plan, loop, around):
            found += 1
        else:
            trees.inside(loop, visit, around)
        return [loop]

    trees.map_loops(block, visit, around)
    return found


def as_contraction(plan: Plan, loop: Loop, around: Around) -> Contraction | None:
    loops, body = trees.band_of(loop)
    for at, inner in enumerate(body if len(loops) > 1 else ()):
        reduction = predicated(inner) if isinstance(inner, Loop) else None
        if reduction and (found := _around_reduction(loops, body[:at], reduction, body[at + 1 :])):
            nests = enumerate(trees.nests_of(loops, body))
            are_free = all(is_independent(plan, nest, around, tuple(loops[:depth])) for depth, nest in nests)
            return found if are_free and _has_room(plan, found) else None
    return None


def _has_room(plan: Plan, found: Contraction) -> bool:
    """Several loops are counted as one, which must not overflow."""
    groups = [group for group in (found.rows, found.columns, found.depth) if len(group) > 1]
    return all(plan.require_if_invariant(-trees.total_count(group) + MAX_TENSOR_BYTES) for group in groups)


def _around_reduction(loops: list[Loop], before: ir.Block, reduction: Loop, after: ir.Block) -> Contraction | None:
    depth, inside = trees.band_of(reduction)
    lets, update = inside[:-1], inside[-1] if inside else None
    if not isinstance(update, Set) or update.local not in trees.effects_of(before).declared:
        return None
    if any(
        own.order or own.hints.cold or own.hints.vectorize == 1 or own.hints == trees.AS_IT_IS
        for own in (*loops, *depth)
    ):
        return None
    if not trees.are_lets(lets):
        return None
    assigned, written = trees.assigned_in([*before, *inside]), trees.effects_of([*before, *after]).writes
    fixed = [s for s in before if isinstance(s, Set) and s.declares and s.local not in assigned]
    if not (value := _with_lets_inlined(update.value, [*fixed, *lets])):
        return None
    update = walk.changed(update, value=value)
    if any(storage in written for storage in trees.effects_of([update]).reads if storage is not update.local):
        return None
    again = _needed_again(before, after, update.local)
    groups = _groups(loops, depth, value)
    if again is None or groups is None:
        return None
    batch, rows, columns = groups
    lefts, rights, mixed = _operands(value, update.local, rows, columns)
    is_simple = len(mixed) - 2 * sum(map(is_mask_test, mixed)) <= _MOST_MIXED_OPERATIONS and not any(
        costs.is_slow(node) for node in mixed
    )
    if any(isinstance(node, Choose) for node in mixed) and not all(map(trees.always_exists, [*lefts, *rights])):
        return None  # Packing would read an operand where the condition does not hold.
    if not (is_simple and 0 < len(lefts) <= _MOST_OPERANDS >= len(rights) > 0):
        return None
    return Contraction(batch, rows, columns, depth, before, update, [*again, *after], lefts, rights)


def _with_lets_inlined(value: ir.Expr, lets: ir.Block) -> ir.Expr | None:
    """`lets` declare values that do not change afterwards. None if it would grow too large."""
    for let in reversed(lets):
        assert isinstance(let, Set)
        value = trees.transformed_part(value, lambda n, let=let: let.value if trees.is_read_of(n, let.local) else n)  # type: ignore[misc]
        if sum(1 for _ in walk.descendants(value)) > _LARGEST_UPDATE:
            return None
    return value


def _needed_again(prologue: ir.Block, epilogue: ir.Block, total: ir.Local) -> list[ir.Statement] | None:
    """The statements of the prologue that give the epilogue its scalars. None if they cannot run twice."""
    needed, effects = dict(trees.effects_of(epilogue).touched), trees.effects_of(prologue)
    again: list[ir.Statement] = []
    for statement in reversed(prologue):
        own = trees.effects_of([statement])
        if not any(
            storage in needed and storage in effects.declared and storage is not total for storage in own.writes
        ):
            continue
        if not isinstance(statement, Set) or any(
            s is total or s in effects.writes.keys() - effects.declared.keys() for s in own.reads
        ):
            return None
        again.insert(0, statement)
        needed |= own.reads
    return again


def _groups(loops: list[Loop], depth: list[Loop], value: ir.Expr) -> tuple[list[Loop], list[Loop], list[Loop]] | None:
    leaves = _leaves(value)
    last = loops[-1].counter
    on_right = {symbol for leaf in leaves if last in leaf for symbol in leaf}
    on_left = {symbol for leaf in leaves if last not in leaf for symbol in leaf}
    rows = [loop for loop in loops if loop.counter in on_left and loop.counter not in on_right]
    columns = [loop for loop in loops if loop.counter in on_right and loop.counter not in on_left]
    batch = [loop for loop in loops if loop not in rows and loop not in columns]
    for group, fewest in (rows, _FEWEST_ROWS), (columns, _FEWEST_COLUMNS), (depth, _LEAST_DEPTH):
        if not group or (trees.total_count(group).known or fewest) < fewest:
            return None
    inner: list[Symbol] = [loop.counter for loop in (*rows, *columns, *depth)]
    is_triangle = len(rows) == len(columns) == 1 and all(_is_linear(columns[0], rows[0].counter))
    for loop in (*loops, *depth):
        allowed = rows[0].counter if is_triangle and loop is columns[0] else None
        if indices.mentions([loop.start, loop.stop], [counter for counter in inner if counter is not allowed]):
            return None
    return batch, rows, columns


def _leaves(value: walk.Node) -> list[dict[Symbol, None]]:
    """The symbols of each load, and of each part that is computed from indices alone."""
    parts = list(walk.descendants(value))
    if isinstance(value, Load) or not any(isinstance(part, Load) for part in parts):
        return [trees.symbols_of(parts)]
    return [leaf for part in walk.parts(value) for leaf in _leaves(part)]


def _is_linear(loop: Loop, counter: Counter) -> list[bool]:
    return [(step := indices.slope(bound, counter)) is not None and not step.terms for bound in (loop.start, loop.stop)]


def _operands(
    value: ir.Expr, total: ir.Local, rows: list[Loop], columns: list[Loop]
) -> tuple[list[ir.Expr], list[ir.Expr], list[ir.Expr]]:
    """And the operations that are left."""
    sides: tuple[dict[object, ir.Expr], ...] = {}, {}, {}

    def visit(node: ir.Expr) -> None:
        parts = list(walk.descendants(node))
        symbols = trees.symbols_of(parts)
        on_left, on_right = (any(loop.counter in symbols for loop in group) for group in (rows, columns))
        if (on_left and on_right) or is_mask_test(node) or any(trees.is_read_of(part, total) for part in parts):
            if not isinstance(node, Get):
                sides[2][trees.structure(node)] = node
            for part in walk.parts(node):
                assert isinstance(part, ir.Expr)
                visit(part)
        elif on_left or on_right:
            assert isinstance(node.type, Scalar)
            sides[on_right][trees.structure(node)] = node

    visit(value)
    lefts, rights, mixed = (list(side.values()) for side in sides)
    return lefts, rights, mixed
