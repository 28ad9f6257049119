"""Runs a transcendental's Nadya code on all the elements of an array at once.

A routine cannot fail and has no loop, so a branch that any element takes is computed for all, under a mask.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from nadya.interpreter import arithmetic
from nadya.interpreter.values import dtype_of, scalar
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import F32, F64, Type

_constants: dict[Hashable, Any] = {}
"""The results of calls without arguments."""


def run_routine(routine_of: Callable[[Op, Type], ir.Program], op: Op, type_: Type, operands: list[Any]) -> Any:
    """f16 and bf16 go through f32."""
    wide = F64 if type_ is F64 else F32
    program = routine_of(op, wide)
    arguments = [np.asarray(operand).astype(dtype_of(wide))[()] for operand in np.broadcast_arrays(*operands)]
    result = _Call(program, program.entry, arguments).run()
    return np.broadcast_to(result, np.shape(arguments[0])).astype(dtype_of(type_), order="C")[()]


class _Call:
    def __init__(self, program: ir.Program, function: ir.Function, arguments: list[Any]) -> None:
        self.program, self.function, self.values = program, function, dict(zip(function.parameters, arguments))

    def run(self) -> Any:
        self._block(self.function.body, np.True_)
        return self.values[self.function.result]

    def _block(self, block: ir.Block, active: Any) -> Any:
        """Gives the elements that have not returned."""
        for statement in block:
            if not (active.any() if active.ndim else active):
                break
            match statement:
                case ir.Let(local=local):
                    value = self._evaluate(statement.value)
                    self.values[local] = _merge(active, value, self.values[local]) if local in self.values else value
                case ir.Call():
                    self.values[statement.result] = self._call(statement)
                case ir.If():
                    holds = np.asarray(self._evaluate(statement.condition))
                    then = self._block(statement.then, active & holds)
                    active = then | self._block(statement.otherwise, active & ~holds)
                case ir.Scope():
                    active = self._block(statement.body, active)
                case _:
                    assert type(statement) is ir.Return, "a routine holds no other statement"
                    return np.False_
        return active

    def _call(self, call: ir.Call) -> Any:
        if call.callee in _constants:
            return _constants[call.callee]
        arguments = list(map(self._evaluate, call.arguments))
        result = _Call(self.program, self.program.functions[call.callee], arguments).run()
        return result if arguments else _constants.setdefault(call.callee, result)

    def _evaluate(self, expr: ir.Expr) -> Any:
        if type(expr) is ir.Const:
            return scalar(expr.value, expr.type)
        if type(expr) is ir.Read:
            value = self.values[expr.place.local]
            for field in expr.place.path:
                value = value[field]
            return value
        if type(expr) is ir.MakeTuple:
            return list(map(self._evaluate, expr.items))
        assert type(expr) is ir.Apply, "a routine holds no other expression"
        operands = list(map(self._evaluate, expr.operands))
        on_arrays = np.ndarray in map(type, operands)
        return arithmetic.compute(expr.op, expr.operands[-1].type, expr.type, operands, expr.span, on_arrays)


def _merge(active: Any, new: Any, old: Any) -> Any:
    if not active.ndim:
        return new
    if isinstance(new, list):
        return [_merge(active, *pair) for pair in zip(new, old)]
    # The only integers that branches give are u64.
    return np.where(active, *[np.uint64(part) if type(part) is int else part for part in (new, old)])
