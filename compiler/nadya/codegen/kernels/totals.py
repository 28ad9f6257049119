"""The scalars that a vector loop reduces. Each has lanes of its own while the loop runs."""

from collections.abc import Callable
from functools import partial

from llvmlite import ir as llvm

from nadya.codegen import vectors
from nadya.codegen.kernels.state import Copy, State, Variable
from nadya.codegen.layout import I32, Value, word
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL
from nadya.kernels.dependence import as_extreme, exact_reductions
from nadya.kernels.nodes import Loop


class Total:
    def __init__(self, state: State, copy: Copy, local: ir.Local, op: Op, is_ordered: bool) -> None:
        """An `op` that compares keeps the value that wins."""
        self._state, self._op, self._is_ordered = state, op, is_ordered
        self.local, self.scalar = local, copy.scalars[local]

    def start(self, width: int) -> None:
        state, frame, type_ = self._state, self._state.frame, self.local.type
        if self._op in (Op.LT, Op.GT):
            first = self._read(self.scalar)
        else:
            identity = build.identity(self._op, type_, state.span)
            assert isinstance(identity, ir.Const) and not isinstance(identity.value, str)
            first = state.constant(build.neutral(self._op) if self._is_ordered else identity.value, type_)
        self._lanes = vectors.splat(frame, first, width)

    def lanes(self, width: int) -> Variable:
        """For the rounds of one width. `keep` takes them back."""
        frame = self._state.frame
        if not self._is_ordered:
            self._lanes = vectors.halved(frame, self._lanes, width, self._combine)
        first = vectors.part(frame, self._lanes, 0, width)
        self._variable = Variable(frame.slot(first.type, first), first.type)
        return self._variable

    def turn_back(self, skew: Value) -> None:
        """After rounds in which each lane stood for the one so many places higher."""
        if not self._is_ordered:
            return
        frame, (slot, vector) = self._state.frame, self._variable
        with frame.if_then(frame.unequal(skew, 0)):
            twice = frame.slot(llvm.ArrayType(vector, 2))
            for half in range(2):
                frame.put(frame.offset(twice, half, vector), self._read(self._variable))
            frame.store(
                frame.get(vector, frame.offset(twice, frame.sub(word(vector.count), skew), vector.element)), slot
            )

    def keep(self) -> None:
        updated = self._read(self._variable)
        is_all = updated.type == self._lanes.type
        self._lanes = updated if is_all else vectors.with_first_lanes(self._state.frame, self._lanes, updated)

    def fold(self) -> Value:
        frame = self._state.frame
        return frame.extract_element(vectors.halved(frame, self._lanes, 1, self._combine), I32(0))

    def finish(self, folded: Value) -> None:
        self._state.frame.store(self._combine(self._read(self.scalar), folded), self.scalar.slot)

    def _read(self, variable: Variable) -> Value:
        return self._state.frame.load(variable.slot, typ=variable.type)

    def _combine(self, first: Value, second: Value) -> Value:
        apply: Callable[..., Value] = partial(self._state.apply, source=self.local.type)
        if self._op not in (Op.LT, Op.GT):
            return apply(self._op, self.local.type, operands=[first, second])
        wins = apply(self._op, BOOL, operands=[second, first])
        return apply(Op.SELECT, self.local.type, operands=[wins, second, first])


def totals_of(state: State, loop: Loop) -> list[list[Total]]:
    """For each copy."""
    ordered = dict(loop.order.totals) if loop.order else {}
    ops = exact_reductions(loop) | ordered | dict([extreme[:2]] if (extreme := as_extreme(loop)) else [])
    return [[Total(state, copy, local, op, local in ordered) for local, op in ops.items()] for copy in state.copies]
