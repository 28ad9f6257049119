"""Icing's semantics, as an interpreter.

An operation in a scope gives a tree and not a number. The tree grows through unforced `let`s and through the updates
of a reduction. When something needs its value, any rewrites of the scope are applied, and only then is it rounded.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from nadya.fastmath.bindings import unforced_bindings
from nadya.fastmath.expression import Choices, Expression, identity_of
from nadya.fastmath.loops import as_update, is_reorderable
from nadya.fastmath.totals import expose_totals
from nadya.interpreter import reductions
from nadya.interpreter.budget import Budget
from nadya.interpreter.expressions import Frame
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import Pointer, dtype_of
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import FastScope, Rewrite, may_reorder
from nadya.ir.operations import Op, Reduction
from nadya.ir.terms import INPUT, Term, number
from nadya.ir.types import Float, Tensor, element_of

# Rules match values, so these are constants wherever they come from.
_IN_RULES = {identity_of(value) for value in (0.0, 1.0, -1.0, 2.0)}


class Tree(NamedTuple):
    op: Op
    operands: Sequence[Any]
    scope: FastScope
    number: Float
    size: int


class _Updated(NamedTuple):
    """A scalar in the middle of a reduction."""

    op: Op
    scope: FastScope
    operands: list[Any]


class LazyMachine(Machine):
    def __init__(
        self, program: ir.Program, write: Callable[[str], object], choices: Choices, budget: Budget | None = None
    ) -> None:
        super().__init__(program := walk.map_functions(program, expose_totals), write, budget)
        functions = program.all_functions.values()
        self._choices, self._unforced = choices, {local for each in functions for local in unforced_bindings(each)}

    def new_frame(self, values: dict[ir.Local, Any]) -> Frame:
        frame = _LazyFrame(self.program, self.heap, values)
        frame.choices = self._choices
        return frame

    def let(self, frame: Frame, statement: ir.Let) -> None:
        if statement.local in self._unforced and isinstance(frame, _LazyFrame):
            frame.define(statement.local, frame.tree_of(statement.value))
        else:
            super().let(frame, statement)

    def assign(self, frame: Frame, statement: ir.Assign) -> None:
        update = None if statement.place.steps else as_update(statement)
        if update and is_reorderable(update) and isinstance(frame, _LazyFrame):
            frame.update(statement.place.local, update.op, update.operations)
        else:
            super().assign(frame, statement)


class _LazyFrame(Frame):
    choices: Choices

    # Building trees

    def tree_of(self, expr: ir.Expr) -> Any:
        """Of a scalar."""
        if isinstance(expr, ir.Apply) and expr.scope:
            return self.elementwise(expr, list(map(self.tree_of, expr.operands)))
        if isinstance(expr, ir.Read) and isinstance(held := self.values[expr.place.local], Tree):
            return held
        return super().evaluate(expr)

    def elementwise(self, expr: ir.Apply, operands: list[Any]) -> Any:
        type_ = element_of(expr.operands[-1].type)
        if expr.scope and isinstance(type_, Float):
            return self._join(expr.op, expr.scope, type_, *operands)
        return super().elementwise(expr, list(map(self.force, operands)))

    def _join(self, op: Op, scope: FastScope, type_: Float, *operands: Any) -> Tree:
        parts = [self._within(scope, type_, operand) for operand in operands]
        size = 1 + sum(part.size for part in parts if isinstance(part, Tree))
        if size > self.choices.most_operations:
            self.choices.note_a_cut()
            parts, size = list(map(self.force, parts)), 1
        return Tree(op, parts, scope, type_, size)

    def _within(self, scope: FastScope, type_: Float, value: Any) -> Any:
        return value if isinstance(value, Tree) and (value.scope, value.number) == (scope, type_) else self.force(value)

    # Forcing

    def evaluate(self, expr: ir.Expr) -> Any:
        is_lazy = type(expr) is ir.Apply and expr.scope and type(expr.type) is not Tensor
        return self.force(self.tree_of(expr)) if is_lazy else super().evaluate(expr)

    def apply_to_arrays(self, expr: ir.Apply) -> Any:
        return self.force(super().apply_to_arrays(expr))

    def force(self, value: Any) -> Any:
        if not isinstance(value, Tree):
            return value
        leaves: dict[Hashable, tuple[int, Any]] = {}
        term = _as_term(value, leaves)
        inputs, apply = [leaf for _, leaf in leaves.values()], partial(self.apply, value.number, value.scope.span)
        result = self.choices.round(Expression(term, inputs, value.scope.allowed, value.number, apply))
        shape = np.broadcast_shapes(*map(np.shape, inputs))
        return np.array(np.broadcast_to(result, shape), order="C") if shape else result

    # Reductions

    def update(self, local: ir.Local, op: Op, operations: list[ir.Apply]) -> None:
        scope, type_ = operations[0].scope, local.type
        assert scope and isinstance(type_, Float)

        def operands_of(expr: ir.Expr) -> list[Any]:
            if isinstance(expr, ir.Apply) and expr in operations and expr.op is Op.FMA:
                product = self._join(Op.MUL, scope, type_, *map(self.tree_of, expr.operands[:2]))
                return [product, *operands_of(expr.operands[2])]
            if isinstance(expr, ir.Apply) and expr in operations:
                left, right = map(operands_of, expr.operands)
                return left + ([self._join(Op.NEG, scope, type_, *right)] if expr.op is Op.SUB else right)
            is_total = isinstance(expr, ir.Read) and expr.place.local is local
            return [None if is_total else self._within(scope, type_, self.tree_of(expr))]

        operands = operands_of(operations[0])
        del operands[next(at for at, operand in enumerate(operands) if operand is None)]
        operands = [self.load(ir.whole(local)) if operand is None else operand for operand in operands]
        held = self.values[local]
        if not (isinstance(held, _Updated) and (held.op, held.scope.allowed) == (op, scope.allowed)):
            if isinstance(held, _Updated) and held.op is op:
                self.choices.note_a_cut()  # Its updates may be mixed, but each has its own rewrites.
            held = self.values[local] = _Updated(op, scope, [self.load(ir.whole(local))])
        held.operands.extend(_in_scope(held.scope, operand) for operand in operands)

    def load(self, place: ir.Place) -> Any:
        self._finish(place.local)
        return super().load(place)

    def locate(self, place: ir.Place) -> Pointer:
        self._finish(place.local)
        return super().locate(place)

    def _finish(self, local: ir.Local) -> None:
        if isinstance(held := self.values.get(local), _Updated) and isinstance(local.type, Float):
            self.values[local] = self._in_any_order(held, local.type)

    def _in_any_order(self, updated: _Updated, type_: Float) -> Any:
        op, scope, operands = updated
        if Rewrite.NEGATE not in scope.allowed and len(operands) > 2 and any(map(_is_negation, operands)):
            self.choices.note_a_cut()  # No rule regroups a difference.

        def join(total: Any, operand: Any) -> Tree:
            if op is Op.ADD and _is_negation(operand) and Rewrite.NEGATE not in scope.allowed:
                return self._join(Op.SUB, scope, type_, total, *operand.operands)
            return self._join(op, scope, type_, total, operand)

        dealt = self.choices.deal(len(operands), will_commute=Rewrite.COMMUTE in scope.allowed)
        return self.force(reduce(join, [reduce(join, [operands[at] for at in group]) for group in dealt]))

    def reduce(self, expr: ir.Reduce) -> tuple[Any, tuple[int, ...]]:
        type_, scope = element_of(expr.type), expr.scope
        if not (scope and may_reorder(scope) and expr.reduction in (Reduction.SUM, Reduction.MEAN)):
            return super().reduce(expr)
        assert isinstance(type_, Float)
        if isinstance(operand := expr.operand, ir.Apply):
            operand = self._within(scope, type_, super().apply_to_arrays(operand))
        else:
            operand = self.look_at(operand)
        shape = np.broadcast_shapes(*map(np.shape, _leaves(operand)))

        def as_rows(array: Any) -> Any:
            return reductions.as_rows(np.broadcast_to(array, shape), expr.axis)

        def column(at: int, array: Any) -> Any:
            return as_rows(array)[..., at][()]

        *kept, count = as_rows(0).shape
        if count <= self.choices.most_operations:
            operands = [_map_leaves(operand, partial(column, at)) for at in range(count)]
        else:
            self.choices.note_a_cut()
            rows = as_rows(self.force(operand))
            operands = [
                np.add.accumulate(rows[..., group], -1)[..., -1][()] for group in self.choices.deal(count, True)
            ]
        total = self._in_any_order(_Updated(Op.ADD, scope, [np.zeros(kept, dtype_of(type_))[()], *operands]), type_)
        return total if expr.reduction is Reduction.SUM else reductions.mean(total, count, type_), shape


def _in_scope(scope: FastScope, value: Any) -> Any:
    return value._replace(scope=scope) if isinstance(value, Tree) else value


def _is_negation(value: Any) -> bool:
    return isinstance(value, Tree) and value.op is Op.NEG


def _as_term(value: Any, leaves: dict[Hashable, tuple[int, Any]]) -> Term:
    if isinstance(value, Tree):
        return Term(value.op, tuple([_as_term(operand, leaves) for operand in value.operands]))
    key = (value.shape, value.dtype, value.tobytes()) if np.ndim(value) else identity_of(value)
    return number(value) if key in _IN_RULES else Term(INPUT, (), leaves.setdefault(key, (len(leaves), value))[0])


def _leaves(value: Any) -> list[Any]:
    return [leaf for operand in value.operands for leaf in _leaves(operand)] if isinstance(value, Tree) else [value]


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Tree):
        return value._replace(operands=[_map_leaves(operand, change) for operand in value.operands])
    return change(value)
