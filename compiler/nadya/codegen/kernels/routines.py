"""The transcendentals on vectors: their Nadya code with each call inlined, and both sides of each branch computed."""

from functools import partial
from typing import Any

from nadya.codegen import floats, vectors
from nadya.codegen.folding import known
from nadya.codegen.kernels.state import State
from nadya.codegen.layout import NULL, Value, llvm_type, word
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, F32, F64, Aggregate, Float, Type

_Locals = dict[ir.Local, Any]
"""A tuple's value is a list."""
_EAGER = {Op.AND_THEN: Op.AND, Op.OR_ELSE: Op.OR}


def run_routine(state: State, op: Op, type_: Float, operands: list[Value]) -> Value:
    """f16 and bf16 go through f32."""
    program = state.frame.linkage.routine_code(op, F64 if type_ is F64 else F32)
    arguments = [state.once(("widen", type_), partial(floats.widen, state.frame, x, type_), [x]) for x in operands]
    result = _Flattener(state, program).call(program.entry, arguments, state.constant(True, BOOL))
    return state.once(("narrow", type_), partial(floats.narrow, state.frame, result, type_), [result])


class _Flattener:
    def __init__(self, state: State, program: ir.Program) -> None:
        self._state, self._program = state, program

    def call(self, function: ir.Function, arguments: list[Any], is_needed: Value) -> Any:
        return self._run(function.body, dict(zip(function.parameters, arguments)), is_needed)[function.result]

    def _run(self, block: ir.Block, values: _Locals, is_needed: Value) -> _Locals:
        for at, statement in enumerate(block):
            match statement:
                case ir.Let():
                    values[statement.local] = self._evaluate(statement.value, values)
                case ir.Call():
                    callee = self._program.functions[statement.callee]
                    arguments = [self._evaluate(argument, values) for argument in statement.arguments]
                    if callee.is_cold:
                        values[statement.result] = self._lane_by_lane(statement, arguments[0], is_needed)
                    else:
                        values[statement.result] = self.call(callee, arguments, is_needed)
                case ir.Scope():
                    return self._run([*statement.body, *block[at + 1 :]], values, is_needed)
                case ir.If() if any(isinstance(inner, ir.Return) for inner in walk.statements([statement])):
                    return self._branch(statement, block[at + 1 :], values, is_needed)
                case ir.If():
                    values = self._branch(statement, [], values, is_needed)
                case _:
                    assert isinstance(statement, ir.Return), "a routine holds no loop, store or check"
                    break
        return values

    def _branch(self, branch: ir.If, rest: ir.Block, values: _Locals, is_needed: Value) -> _Locals:
        condition, apply = self._evaluate(branch.condition, values), self._state.apply
        if (holds := known(condition)) is not None:
            return self._run([*(branch.then if holds else branch.otherwise), *rest], values, is_needed)
        then, otherwise = (
            self._run([*block, *rest], dict(values), apply(Op.AND, BOOL, BOOL, [is_needed, taken]))
            for block, taken in zip(walk.blocks(branch), (condition, apply(Op.NOT, BOOL, BOOL, [condition])))
        )
        return {t: self._select(condition, value, otherwise[t], t.type) for t, value in then.items() if t in otherwise}

    def _select(self, condition: Value, then: Any, otherwise: Any, type_: Type) -> Any:
        if isinstance(type_, Aggregate):
            return [self._select(condition, *each) for each in zip(then, otherwise, type_.items)]
        return then if then is otherwise else self._state.apply(Op.SELECT, type_, type_, [condition, then, otherwise])

    def _evaluate(self, node: ir.Expr, values: _Locals) -> Any:
        match node:
            case ir.Apply():
                operands = [self._evaluate(operand, values) for operand in node.operands]
                return self._state.apply(_EAGER.get(node.op, node.op), node.type, node.operands[-1].type, operands)
            case ir.MakeTuple():
                return [self._evaluate(item, values) for item in node.items]
            case ir.PlaceExpr():
                value = values[node.place.local]
                for field in node.place.path:
                    value = value[field]
                return value
        assert isinstance(node, ir.Const) and not isinstance(node.value, str)
        return self._state.constant(node.value, node.type)

    def _lane_by_lane(self, call: ir.Call, argument: Value, is_needed: Value) -> Value:
        frame, number = self._state.frame, llvm_type(call.result.type)
        is_needed, lanes = frame.unequal(is_needed, 0), frame.slot(argument.type, argument)
        width = argument.type.count if vectors.is_vector(argument) else 1
        is_needed = vectors.any_lane(frame, is_needed) if vectors.is_vector(is_needed) else is_needed
        with frame.if_then(is_needed, likely=False), frame.count(word(width), frame.as_written()) as lane:
            pointer = frame.offset(lanes, lane, number)
            frame.call(frame.linkage.callees[call.callee], [NULL, pointer, frame.get(number, pointer)])
        return frame.get(argument.type, lanes)
