"""The reference: the same program, with real numbers of many digits in place of floats."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath import mp

from nadya.diagnostics.model import Span
from nadya.interpreter.arithmetic import cast
from nadya.interpreter.expressions import Frame
from nadya.interpreter.lowered import LoweredFrame, LoweredMachine
from nadya.interpreter.values import scalar
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import COMPARISONS, PREDICATES, Op
from nadya.ir.types import F64, Float, Type, element_of

BITS = 320
# Past this, a result is far outside every float type, and mpmath would be slow to find how far.
_LARGEST_EXPONENT = 1e6

_OPERATIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.REM: lambda x, y: mp.sign(x) * (abs(x) % abs(y)),
    Op.NEG: operator.neg,
    Op.ABS: abs,
    Op.MIN: min,
    Op.MAX: max,
    Op.ROUND: mp.nint,
    Op.FMA: lambda x, y, z: x * y + z,
    Op.POW: mp.power,
    **{op: getattr(mp, op) for op in (Op.SQRT, Op.FLOOR, Op.CEIL, Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.TANH, Op.ERF)},
}


def real(value: Any) -> Any:
    return value if isinstance(value, mp.mpf) else mp.mpf(value if isinstance(value, int) else float(value))


class PreciseMachine(LoweredMachine):
    def run(self, *arguments: Any) -> Any:
        with mp.workprec(BITS):
            return super().run(*arguments)

    def new_frame(self, values: dict[ir.Local, Any]) -> Frame:
        return _PreciseFrame(self.program, self.heap, values)

    def blocked_sum(self, elements: list[Any], node: low.BlockedSum) -> Any:
        return mp.fsum(map(real, elements))

    def accumulate(self, frame: Frame, statement: ir.Accumulate) -> None:
        if not isinstance(type_ := statement.place.type, Float):
            return super().accumulate(frame, statement)
        value, at = frame.evaluate(statement.value), frame.locate(statement.place)
        at.container[at.key] = frame.apply(type_, statement.span, statement.op, [at.container[at.key], value])
        return None

    def print(self, frame: Frame, statement: ir.Print) -> None:
        pass


class _PreciseFrame(LoweredFrame):
    def evaluate(self, expr: ir.Expr) -> Any:
        return "" if type(expr) is ir.Format else super().evaluate(expr)

    def allocate(self, expr: low.Allocate) -> Any:
        return super().allocate(expr).astype(object) if type(element_of(expr.type)) is Float else super().allocate(expr)

    def load(self, place: ir.Place) -> Any:
        if type(place.type) is not Float:
            return super().load(place)
        at = self.locate(place)
        return real(at.container[at.key])

    def compute(self, op: Op, source: Type, result: Type, operands: list[Any], span: Span, on_arrays: bool) -> Any:
        if op is Op.SELECT:
            return operands[1] if operands[0] else operands[2]
        if op is Op.CAST and type(result) is Float:
            return real(operands[0])
        if type(source) is not Float:
            return super().compute(op, source, result, operands, span, False)
        values = list(map(real, operands))
        if op in COMPARISONS:
            return super().compute(op, source, result, values, span, False)
        if op in _OPERATIONS and _is_ordinary(op, values):
            value = _OPERATIONS[op](*values)
            return value if isinstance(value, mp.mpf) else mp.nan
        if op in PREDICATES:
            return bool((mp.isnan if op is Op.IS_NAN else mp.isinf)(values[0]))
        doubles = [np.float64(value) for value in values]
        if op is Op.BITCAST:
            return super().compute(op, source, result, [scalar(cast(doubles[0], F64, source), source)], span, False)
        return super().compute(op, F64, F64 if op in _OPERATIONS else result, doubles, span, False)


def _is_ordinary(op: Op, values: list[Any]) -> bool:
    """For the others, f64 knows the answer."""
    if op in (Op.MIN, Op.MAX):
        return not any(map(mp.isnan, values))
    if not all(map(mp.isfinite, values)):
        return op in (Op.ADD, Op.SUB, Op.MUL, Op.FMA)
    if op in (Op.EXP, Op.TANH, Op.ERF):
        return bool(abs(values[0]) < _LARGEST_EXPONENT)
    if op is Op.POW:
        return bool(values[0] and abs(values[1] * mp.log(abs(values[0]))) < _LARGEST_EXPONENT)
    return bool(values[-1]) or op not in (Op.DIV, Op.REM, Op.LOG)
