"""Emits one function's statements."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from functools import reduce
from typing import Any

from nadya.codegen import places, runtime, text_runtime
from nadya.codegen.expressions import constant
from nadya.codegen.formatting import append_text
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I64, POINTER, VOID, Value, llvm_type, word
from nadya.codegen.loop_versions import emit_versions
from nadya.codegen.sums import emit_blocked_sum
from nadya.codegen.views import range_length
from nadya.ir import failures, walk
from nadya.ir import nodes as ir
from nadya.ir.types import Scalar, is_subview


class FunctionEmitter:
    def __init__(self, frame: Frame, callees: Mapping[Hashable, Value], may_recurse: Set[Hashable]) -> None:
        self.frame, self.callees, self.may_recurse = frame, callees, may_recurse
        self._loops: list[tuple[Value, Value]] = []
        """Where `continue` and `break` go."""

    def emit(self, function: ir.Function, constants: Mapping[ir.Local, ir.Constant]) -> None:
        frame = self.frame
        _, frame.slots[function.result], *arguments = frame.function.args
        frame.registers = dict.fromkeys(_needing_no_slot(function))
        for local, argument in zip(function.parameters, arguments):
            frame.define(local, argument)
        for local in function.constants:
            frame.slots[local] = frame.unit.constant(constant(frame.unit, constants[local], local.type))
        self.block(function.body)
        if not frame.block.is_terminated:
            frame.unreachable()

    def block(self, block: ir.Block) -> None:
        for statement in block:
            if self.frame.block.is_terminated:  # Drops may follow a loop that never ends.
                break
            _RULES[type(statement)](self, statement)

    def let(self, statement: ir.Let) -> None:
        self.frame.define(statement.local, self.frame.evaluate(statement.value))

    def assign(self, statement: ir.Assign) -> None:
        frame, place = self.frame, statement.place
        value, address = frame.evaluate(statement.value), places.address_of(frame, place)
        places.give_up(frame, address, place.type, free=True)
        store = frame.put(address, value)
        if place.is_view:
            frame.mark_access(store)

    def drop(self, statement: ir.Drop) -> None:
        places.give_up(self.frame, places.address_of(self.frame, statement.place), statement.place.type, free=True)

    def call(self, statement: ir.Call) -> None:
        frame = self.frame
        arguments = [frame.evaluate(argument) for argument in statement.arguments]
        may_recurse = statement.callee in self.may_recurse
        if may_recurse:
            stack = frame.ptrtoint(frame.external("llvm.stacksave.p0", POINTER), I64)
            has_room = frame.icmp_unsigned(">", stack, runtime.get_field(frame, frame.context, runtime.STACK_LIMIT))
            frame.check(has_room, statement.span, failures.STACK_OVERFLOW)
        arguments = [frame.context, frame.slot_of(statement.result), *arguments]
        # With `notail`, endless recursion overflows at every level of optimisation, and never becomes a loop.
        frame.pass_on_failure(frame.call(self.callees[statement.callee], arguments, tail="notail" * may_recurse))

    def expect_shape(self, statement: ir.ExpectShape) -> None:
        frame = self.frame
        actual = places.view_of(frame, statement.place).extents
        declared = [frame.evaluate(extent) for extent in statement.extents]
        are_equal = reduce(frame.and_, map(frame.equal, actual, declared))
        if statement.assumed:
            frame.external("llvm.assume", VOID, are_equal)
        else:
            frame.check(
                are_equal, statement.span, failures.wrong_shape(statement.subject, len(actual)), *actual, *declared
            )

    def check(self, statement: ir.Check) -> None:
        frame = self.frame
        values = [frame.evaluate(value) for value in statement.values]
        frame.check(frame.evaluate_condition(statement.condition), statement.span, statement.message, *values)

    def print(self, statement: ir.Print) -> None:
        frame = self.frame
        append_text(frame, statement.value)
        where = frame.locate(statement.span)
        frame.pass_on_failure(frame.run(text_runtime.END_LINE, frame.context, word(where.line), word(where.column)))

    def fail(self, statement: ir.Fail) -> None:
        """The user's message is appended as it is, and never read for places where values go."""
        self.frame.record_failure(statement.span, "")
        append_text(self.frame, statement.message)
        self.frame.ret(runtime.FAILED)

    def branch(self, statement: ir.If) -> None:
        with self.frame.if_else(self.frame.evaluate_condition(statement.condition)) as (then, otherwise):
            with then:
                self.block(statement.then)
            with otherwise:
                self.block(statement.otherwise)

    def loop(self, statement: ir.Loop) -> None:
        frame = self.frame
        head, after = frame.append_basic_block(), frame.append_basic_block()
        frame.branch(head)
        frame.position_at_end(head)
        self._body(statement.body, head, after)
        frame.position_at_end(after)

    def count(self, statement: ir.For) -> None:
        frame = self.frame
        start, stop, step = [frame.evaluate(bound) for bound in (statement.start, statement.stop, statement.step)]
        if not (isinstance(statement.step, ir.Const) and statement.step.value):
            frame.check(frame.unequal(step, 0), statement.step.span, failures.ZERO_STEP)
        length = range_length(frame, start, stop, step)

        def emit_loop(properties: Sequence[Value]) -> None:
            latch, after = frame.append_basic_block(), frame.append_basic_block()
            with frame.count(length, properties) as counter:
                frame.define(statement.variable, frame.add(start, frame.mul(counter, step)))
                self._body(statement.body, latch, after)
                frame.position_at_end(latch)
            frame.branch(after)
            frame.position_at_end(after)

        emit_versions(frame, statement.hints, emit_loop)

    def _body(self, body: ir.Block, again: Value, after: Value) -> None:
        self._loops.append((again, after))
        self.block(body)
        self._loops.pop()
        if not self.frame.block.is_terminated:
            self.frame.branch(again)

    def jump(self, statement: ir.Break | ir.Continue) -> None:
        self.frame.branch(self._loops[-1][isinstance(statement, ir.Break)])


def _needing_no_slot(function: ir.Function) -> list[ir.Local]:
    """The scalars and subviews that get one value, and whose address is never taken."""
    definitions = Counter(function.parameters)
    in_memory = {function.result}
    for statement in walk.statements(function.body):
        if local := walk.defined_local(statement):
            definitions[local] += 1
        if isinstance(statement, ir.Call):
            in_memory.add(statement.result)
        for node in walk.descendants(statement):
            if isinstance(node, ir.Assign | ir.Borrow) and not node.place.steps:
                in_memory.add(node.place.local)
    return [
        local
        for local, count in definitions.items()
        if count == 1 and local not in in_memory and (isinstance(local.type, Scalar) or is_subview(local.type))
    ]


def parameter_types(function: ir.Function) -> list[Value]:
    return [POINTER, POINTER, *(llvm_type(local.type) for local in function.parameters)]


_RULES: dict[type[ir.Statement], Callable[[FunctionEmitter, Any], object]] = {
    ir.Let: FunctionEmitter.let,
    ir.Assign: FunctionEmitter.assign,
    ir.Drop: FunctionEmitter.drop,
    ir.Call: FunctionEmitter.call,
    ir.ExpectShape: FunctionEmitter.expect_shape,
    ir.Check: FunctionEmitter.check,
    ir.Print: FunctionEmitter.print,
    ir.Fail: FunctionEmitter.fail,
    ir.If: FunctionEmitter.branch,
    ir.Loop: FunctionEmitter.loop,
    ir.For: FunctionEmitter.count,
    ir.Break: FunctionEmitter.jump,
    ir.Continue: FunctionEmitter.jump,
    ir.Scope: lambda emitter, statement: emitter.block(statement.body),
    ir.Return: lambda emitter, _: emitter.frame.ret(runtime.OK),
    ir.BlockedSum: lambda emitter, statement: emit_blocked_sum(emitter.frame, statement),
}
