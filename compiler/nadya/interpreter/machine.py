"""Executes statements."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np

from nadya.interpreter.expressions import Frame, text_of
from nadya.interpreter.heap import Budget, Heap
from nadya.interpreter.values import Failure, OwnershipFault, freeze, thaw
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.limits import MAX_INTERPRETED_CALL_DEPTH


def run_program(program: ir.Program, write: Callable[[str], object]) -> int:
    """The exit status. Raises Failure for a run-time error."""
    machine = _Machine(program, write, Budget(math.inf, lambda: None))
    status: int = machine.run()
    if machine.heap.live_tensors:
        raise OwnershipFault(f"{machine.heap.live_tensors} tensors were never freed")
    return status


def evaluate_constant(program: ir.Program, budget: Budget) -> ir.Constant:
    """The program need not have been through the ownership check, and so has no Drops."""
    return freeze(_Machine(program, lambda text: None, budget).run(), program.entry.result.type)


class _Jump(Enum):
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


class _Machine:
    def __init__(self, program: ir.Program, write: Callable[[str], object], budget: Budget) -> None:
        self.program, self.write, self.heap = program, write, Heap(budget)
        self.constants = {local: thaw(value, local.type) for local, value in program.constants.items()}
        self.depth = 0

    def run(self) -> Any:
        with np.errstate(all="ignore"):
            return self._invoke(self.program.entry, [])

    def _invoke(self, function: ir.Function, arguments: list[Any]) -> Any:
        values = dict(zip(function.parameters, arguments)) | {
            local: self.constants[local] for local in function.constants
        }
        self.block(Frame(self.heap, values), function.body)
        return values[function.result]

    def block(self, frame: Frame, block: ir.Block) -> _Jump | None:
        for statement in block:
            self.heap.budget.spend(1, statement.span)
            try:
                if jump := _RULES[type(statement)](self, frame, statement):
                    return jump
            except MemoryError:
                raise Failure(statement.span, failures.OUT_OF_MEMORY) from None
        return None

    def let(self, frame: Frame, statement: ir.Let) -> None:
        frame.values[statement.local] = frame.evaluate(statement.value)

    def assign(self, frame: Frame, statement: ir.Assign) -> None:
        value, at = frame.evaluate(statement.value), frame.locate(statement.place)
        if statement.place.type.owns_memory:
            self.heap.drop(at, statement.place.type)
        at.container[at.key] = value

    def store(self, frame: Frame, statement: ir.Store) -> None:
        value, at = np.array(frame.look_at(statement.value)), frame.locate(statement.place)
        target = at.container[at.key]
        shape = target.array.shape
        self.heap.budget.spend_on_elements(target.array.size, statement.span)
        significant = [[extent for extent in s if extent != 1 or not statement.loose] for s in (value.shape, shape)]
        if value.ndim and significant[0] != significant[1]:
            raise Failure(statement.span, failures.cannot_store(value.ndim, len(shape)), *value.shape, *shape)
        if statement.place.is_owned and not target.storage.is_alive:
            target = at.container[at.key] = self.heap.adopt(np.empty(shape, target.array.dtype))
        self.heap.usable(target).array[...] = value.reshape(shape) if value.ndim else value

    def call(self, frame: Frame, statement: ir.Call) -> None:
        arguments = [frame.evaluate(argument) for argument in statement.arguments]
        self.depth += 1
        if self.depth > MAX_INTERPRETED_CALL_DEPTH:
            raise Failure(statement.span, failures.STACK_OVERFLOW)
        try:
            frame.values[statement.result] = self._invoke(self.program.functions[statement.callee], arguments)
        except RecursionError:
            raise Failure(statement.span, failures.STACK_OVERFLOW) from None
        self.depth -= 1

    def expect_shape(self, frame: Frame, statement: ir.ExpectShape) -> None:
        actual = self.heap.usable(frame.load(statement.place)).array.shape
        declared = tuple([frame.evaluate(extent) for extent in statement.extents])
        if actual != declared:
            raise Failure(statement.span, failures.wrong_shape(statement.subject, len(actual)), *actual, *declared)

    def print(self, frame: Frame, statement: ir.Print) -> None:
        self.write(text_of(frame, statement.value) + "\n")

    def fail(self, frame: Frame, statement: ir.Fail) -> None:
        raise Failure(statement.span, text_of(frame, statement.message))

    def drop(self, frame: Frame, statement: ir.Drop) -> None:
        if statement.place.local in frame.values:
            self.heap.drop(frame.locate(statement.place), statement.place.type)

    def branch(self, frame: Frame, statement: ir.If) -> _Jump | None:
        return self.block(frame, statement.then if frame.evaluate(statement.condition) else statement.otherwise)

    def loop(self, frame: Frame, statement: ir.Loop) -> _Jump | None:
        while (jump := self.block(frame, statement.body)) in (None, _Jump.CONTINUE):
            self.heap.budget.spend(1, statement.span)
        return jump if jump is _Jump.RETURN else None

    def count(self, frame: Frame, statement: ir.For) -> _Jump | None:
        start, stop, step = [frame.evaluate(bound) for bound in (statement.start, statement.stop, statement.step)]
        if step == 0:
            raise Failure(statement.step.span, failures.ZERO_STEP)
        for frame.values[statement.variable] in range(start, stop, step):
            self.heap.budget.spend(1, statement.span)
            if (jump := self.block(frame, statement.body)) in (_Jump.BREAK, _Jump.RETURN):
                return jump if jump is _Jump.RETURN else None
        return None


_RULES: dict[type[ir.Statement], Callable[[_Machine, Frame, Any], _Jump | None]] = {
    ir.Let: _Machine.let,
    ir.Assign: _Machine.assign,
    ir.Store: _Machine.store,
    ir.Call: _Machine.call,
    ir.ExpectShape: _Machine.expect_shape,
    ir.Print: _Machine.print,
    ir.Fail: _Machine.fail,
    ir.Drop: _Machine.drop,
    ir.If: _Machine.branch,
    ir.Loop: _Machine.loop,
    ir.For: _Machine.count,
    ir.Scope: lambda machine, frame, statement: machine.block(frame, statement.body),
    ir.Break: lambda *_: _Jump.BREAK,
    ir.Continue: lambda *_: _Jump.CONTINUE,
    ir.Return: lambda *_: _Jump.RETURN,
}
