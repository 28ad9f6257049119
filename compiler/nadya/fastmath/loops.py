"""What one loop changes, and whether anything but its reductions ties an iteration to the one before."""

import math
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.fast_math import Rewrite, may_reorder
from nadya.ir.operations import Op
from nadya.ir.types import STRING, Float, Scalar

MOST_UNROLLED = 16


class Update(NamedTuple):
    """`s <- s + e` or `s <- s * e`, where `e` may stand on both sides, or be subtracted. Or `fma(x, y, s)`."""

    statement: ir.Assign
    op: Op
    operations: list[ir.Apply]
    """From the value down to where it reads the total."""


def as_update(statement: ir.Statement) -> Update | None:
    if not (isinstance(statement, ir.Assign) and type(statement.place.type) is Float):
        return None
    value, place = statement.value, statement.place
    if not isinstance(value, ir.Apply) or value.op not in (Op.ADD, Op.SUB, Op.FMA, Op.MUL):
        return None
    ops = (Op.MUL,) if value.op is Op.MUL else (Op.ADD, Op.SUB, Op.FMA)
    parents: dict[ir.Expr, ir.Apply] = {}
    pending: list[ir.Expr] = [value]
    for node in pending:  # The list grows.
        if isinstance(node, ir.Read) and node.place.local is place.local and walk.are_alike(node.place, place):
            operations = [parents[node]]
            while operations[-1] in parents:
                operations.append(parents[operations[-1]])
            return Update(statement, ops[0], operations[::-1])
        if isinstance(node, ir.Apply) and node.op in ops:
            pending += (operands := node.operands[2:] or node.operands[: 1 if node.op is Op.SUB else 2])
            parents |= dict.fromkeys(operands, node)
    return None


def is_reorderable(update: Update) -> bool:
    scope = update.operations[0].scope
    fuses = any(operation.op is Op.FMA for operation in update.operations)
    is_listed = scope is not None and may_reorder(scope) and (Rewrite.FMA in scope.allowed or not fuses)
    return is_listed and all(operation.scope == scope for operation in update.operations)


class LoopBody:
    """It tells places apart by their locals. The borrow check makes that right while no loan ends inside the loop."""

    def __init__(self, loop: ir.For | ir.Loop, contested: frozenset[ir.Local] = frozenset()) -> None:
        """Other threads may write to what is `contested`, so it may be touched only where the text touches it."""
        self.loop, self.contested, self.statements = loop, contested, list(walk.statements(loop.body))
        self.is_parallel = isinstance(loop, ir.For) and loop.is_parallel
        self.defined = {walk.defined_local(statement) for statement in (loop, *self.statements)}
        self.most_iterations = math.inf
        self.suits_outer_vectors = False
        self.is_innermost = not walk.holds_loop(loop)

    @cached_property
    def mentions(self) -> dict[ir.Local, list[ir.Place]]:
        found: dict[ir.Local, list[ir.Place]] = {}
        for place in walk.places(self.statements):
            found.setdefault(place.local, []).append(place)
        return found

    @cached_property
    def written(self) -> list[ir.Place]:
        """All that is from outside, and that an iteration may change."""
        changing = (ir.Assign, ir.Store, ir.Accumulate, ir.Resize, ir.Move, ir.Unwrap, ir.Drop, ir.Duplicate)
        places = [n.place for n in self.nodes() if isinstance(n, changing) or (type(n) is ir.Borrow and n.exclusive)]
        return [place for place in places if place.local not in self.defined]

    @cached_property
    def changed(self) -> set[ir.Local | None]:
        written = {place.local for place in self.written}
        if self.may_end_a_loan and any(local.type.holds_exclusive for local in written):
            written.update(local for local in self.mentions if local.mutable or local.type.holds_borrow)
        return self.defined | written

    @cached_property
    def contested_inside(self) -> frozenset[ir.Local]:
        totals = dict(self.loop.order.totals) if isinstance(self.loop, ir.For) and self.loop.order else {}
        return self.contested.union(p.local for p in self.written if self.is_parallel and p.local not in totals)

    @cached_property
    def may_end_a_loan(self) -> bool:
        """A borrow is dead on the way out of the loop, and before it is pointed elsewhere."""
        asserts = [s for s in self.statements if isinstance(s, ir.If) and _only_drops(s.then)]
        in_asserts = {inner for s in asserts if _only_drops(s.otherwise[:-1]) for inner in s.otherwise}
        may_fail = any(type(s) is ir.Fail and s not in in_asserts for s in self.statements)
        is_repointed = any(place.type.holds_borrow for place in self.written)
        return not self.is_parallel and (self.may_end_early or may_fail or is_repointed)

    @cached_property
    def may_end_early(self) -> bool:
        return any(
            type(s) is ir.Return or (type(s) is ir.Break and s not in self.in_inner_loops) for s in self.statements
        )

    @cached_property
    def in_inner_loops(self) -> set[ir.Statement]:
        inner: set[ir.Statement] = set()
        for loop in self.statements:
            if isinstance(loop, ir.For | ir.Loop) and loop not in inner:
                inner.update(walk.statements(loop.body))
        return inner

    def is_invariant(self, node: walk.Node) -> bool:
        return not any(place.local in self.changed for place in walk.places([node]))

    @cached_property
    def reductions(self) -> list[list[Update]]:
        """The updates of each float from outside that the loop touches in no other way."""
        groups: dict[Hashable, list[Update]] = {}
        for update in filter(None, map(as_update, self.statements)):
            groups.setdefault(walk.structure(update.statement.place), []).append(update)
        return [updates for updates in groups.values() if self._is_reduction(updates)]

    def other_recurrences(self) -> list[tuple[ir.Apply, ir.Place]]:
        """The additions in a scope to a value that the loop also stores, and that is no reduction."""
        totals = {updates[0].statement.place.local for updates in self.reductions}
        stored = [place for place in self.written if place.local not in totals and not self._is_harmless(place)]
        keys = {walk.structure(place) for place in stored if type(place.type) is Float}
        sums = [node for node in self.nodes() if isinstance(node, ir.Apply) and node.scope and node.op is Op.ADD]
        reads = [(node, part.place) for node in sums for part in node.operands if isinstance(part, ir.Read)]
        return list({key: (node, place) for node, place in reads if (key := walk.structure(place)) in keys}.values())

    def can_hoist(self, value: ir.Expr) -> bool:
        return not any(
            p.local in self.changed or p.local in self.contested or p.may_be_absent for p in walk.places([value])
        )

    def why_not_held(self, updates: list[Update]) -> str:
        """What keeps a total from being read before the loop and written after it, if anything does."""
        loop, place = self.loop, updates[0].statement.place
        if self.may_end_a_loan and any(local.type.holds_borrow for local in self.mentions.keys() - self.defined):
            return "it may end early" if self.may_end_early else f"a borrow may reach `{place}`"
        if place.steps and (self.may_end_early or place.may_be_absent):
            return "it may end early"
        if not place.is_direct and not self.is_parallel and any(map(_may_print, self.statements)):
            return f"`{place}` must be up to date if something that it calls prints and fails"
        if not place.is_view:
            return (
                f"other threads may write `{place}`" if place.local in self.contested and not self.is_parallel else ""
            )
        is_certain = not any(isinstance(statement, ir.Continue) for statement in self.statements)
        has_step = isinstance(loop, ir.For) and isinstance(loop.step, ir.Const) and bool(loop.step.value)
        if is_certain and has_step and any(update.statement in _unconditional(loop.body) for update in updates):
            return ""
        return f"the element of `{place}` may not be updated in every iteration"

    def obstacle(self) -> str:
        """What keeps its iterations from running side by side, apart from its reductions."""
        if not (isinstance(self.loop, ir.For) and self.is_innermost):
            return "it holds another loop" if isinstance(self.loop, ir.For) else "it is a `while` loop"
        if self.may_end_early:
            return "it may end early"
        if any(isinstance(statement, ir.Print) for statement in self.statements):
            return "it prints"
        if self.most_iterations <= MOST_UNROLLED:
            return f"it has at most {self.most_iterations} iterations, and is faster unrolled"
        if self.suits_outer_vectors:
            return "a loop around it is vectorised instead, which needs no new order"
        if self.is_parallel or self.loop.hints.independent:
            return ""
        if self.may_end_a_loan and any(place.is_indirect for place in self.written):
            return "a borrow may end inside it"
        totals = {update.statement.place for updates in self.reductions for update in updates}
        tied = next((place for place in self.written if place not in totals and not self._is_harmless(place)), None)
        return f"an iteration may depend on an earlier one through `{tied}`" if tied else ""

    def nodes(self) -> Iterator[walk.Node]:
        return (node for statement in self.statements for node in walk.descendants(statement))

    def _touching(self, place: ir.Place) -> list[ir.Place]:
        return [other for other in self.mentions[place.local] if not ir.are_other_fields(other.path, place.path)]

    def _is_reduction(self, updates: list[Update]) -> bool:
        place = updates[0].statement.place
        if place.local in self.defined or len({update.op for update in updates}) > 1:
            return False
        touching = [other for other in self._touching(place) if not self._is_beside(other, place)]
        return len(touching) == 2 * len(updates) and all(map(self.is_invariant, place.steps))

    def _is_beside(self, other: ir.Place, total: ir.Place) -> bool:
        """Whether the loop reads it along a row on one side of the total, as in solving a triangular system."""
        match self.loop, other.steps, total.steps:
            case (
                ir.For(step=ir.Const(value=1), variable=counter) as loop,
                [*base, ir.Index(axes=[*_, ir.Read() as column])],
                [*same, ir.Index(axes=[*_, ir.Read() as own])],
            ) if walk.structure(base) == walk.structure(same) and walk.local_read_by(column) is counter:
                next_one = build.binary(Op.ADD, own, build.index(1, own.span))
                is_apart = walk.are_alike(loop.stop, own) or walk.are_alike(loop.start, next_one)
                return is_apart and isinstance(other.type, Scalar) and other not in self.written
        return False

    def _is_harmless(self, place: ir.Place) -> bool:
        """An element that is the iteration's own, or a scalar whose result no order of iterations can change."""
        if not isinstance(place.type, Scalar):
            return False
        if place.is_view:
            return all(walk.are_alike(other, place) for other in self._touching(place)) and self._follows_the_counter(
                place
            )
        values = [s.value for s in self.statements if isinstance(s, ir.Assign) and s.place is place]
        is_extreme = any(isinstance(value, ir.Apply) and value.op in (Op.MIN, Op.MAX) for value in values)
        return bool(values) and not place.steps and (is_extreme or type(place.type) is not Float)

    def _follows_the_counter(self, element: ir.Place) -> bool:
        *outer, last = element.steps
        varying = [part for part in walk.parts(last) if not self.is_invariant(part)]
        if len(varying) != 1 or not all(map(self.is_invariant, outer)):
            return False
        index = varying[0]
        while isinstance(index, ir.Apply) and index.op in (Op.ADD, Op.SUB):
            index, *others = [operand for operand in index.operands if not self.is_invariant(operand)]
            if others:
                return False
        return isinstance(index, ir.Read) and isinstance(self.loop, ir.For) and index.place.local is self.loop.variable


def _only_drops(block: ir.Block) -> bool:
    """Or puts together a message."""
    return all(isinstance(s, ir.Drop | ir.Settle) or (isinstance(s, ir.Let) and s.local.type is STRING) for s in block)


def _may_print(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Print) or bool(walk.callees_of(statement))


def _unconditional(block: ir.Block) -> list[ir.Statement]:
    return [inner for s in block for inner in (_unconditional(s.body) if isinstance(s, ir.Scope) else [s])]
