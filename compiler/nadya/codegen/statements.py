"""Emits one function's statements."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from nadya.codegen import buffers, ownership, places, runtime, text_runtime
from nadya.codegen.cutting import Leave, Part
from nadya.codegen.expressions import constant
from nadya.codegen.folding import known
from nadya.codegen.foreign import emit_foreign
from nadya.codegen.forks import emit_fork
from nadya.codegen.formatting import append_text
from nadya.codegen.frame import Frame, needing_no_slot
from nadya.codegen.lanes import emit_in_lanes
from nadya.codegen.layout import POINTER, VOID, Value, llvm_type
from nadya.codegen.loop_versions import emit_versions
from nadya.codegen.parts import emit_part
from nadya.codegen.signals import begin_loop
from nadya.codegen.sums import emit_blocked_sum
from nadya.codegen.views import loop_bounds
from nadya.ir import device, failures, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.types import Buffer


class FunctionEmitter:
    def __init__(self, frame: Frame, leave_part: Callable[[int], None] | None = None) -> None:
        self.frame, self._leave_part = frame, leave_part
        self._loops: list[tuple[Value, Value]] = []
        """Where `continue` and `break` go."""

    def emit(self, function: ir.Function) -> None:
        frame = self.frame
        _, frame.slots[function.result], *arguments = frame.function.args
        frame.registers = dict.fromkeys(needing_no_slot(function.parameters, function.body))
        frame.registers.pop(function.result, None)
        if walk.starts_again(function):
            arguments = self._allow_starting_again(arguments, function.body)
        for local, argument in zip(function.parameters, arguments):
            frame.define(local, argument)
        for local in [local for local in function.constants if not local.type.is_staged]:
            if local not in (made := frame.unit.constants):
                value = frame.linkage.program.constants[local]
                made[local] = frame.unit.constant(constant(frame.unit, value, local.type))
            frame.slots[local] = made[local]
        self.block(function.body)
        if not frame.block.is_terminated:
            frame.unreachable()

    def _allow_starting_again(self, arguments: list[Value], body: ir.Block) -> list[Value]:
        frame = self.frame
        self._arguments = [frame.slot(argument.type, argument) for argument in arguments]
        self._start = begin_loop(frame, body)
        return [frame.get(argument.type, slot) for argument, slot in zip(arguments, self._arguments)]

    def leave(self, statement: ir.Return) -> None:
        if statement.again is None:
            self.frame.ret(runtime.OK)
            return
        for slot, argument in zip(self._arguments, statement.again):
            self.frame.store(self.frame.evaluate(argument), slot)
        self.frame.branch(self._start)

    def block(self, block: ir.Block) -> None:
        for statement in block:
            if self.frame.block.is_terminated:  # Drops may follow a loop that never ends.
                break
            if type(statement) not in (ir.Drop, ir.Scope):  # Their spans would send a debugger back to earlier lines.
                self.frame.stand_at(statement.span)
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        _RULES[type(statement)](self, statement)

    def let(self, statement: ir.Let) -> None:
        self.frame.define(statement.local, self.frame.evaluate(statement.value))

    def assign(self, statement: ir.Assign) -> None:
        frame, place = self.frame, statement.place
        value, address = frame.evaluate(statement.value), places.address_of(frame, place)
        ownership.destroy(frame, address, place.type, statement.span)
        store = frame.put(address, value)
        if place.is_view:
            frame.mark_access(store)

    def drop(self, statement: ir.Drop) -> None:
        ownership.destroy(
            self.frame, places.address_of(self.frame, statement.place), statement.place.type, statement.span
        )

    def call(self, statement: ir.Call) -> None:
        frame = self.frame
        arguments = [frame.evaluate(argument) for argument in statement.arguments]
        frame.call_function(statement.callee, frame.slot_of(statement.result), arguments, statement.span)

    def resize(self, statement: ir.Resize) -> None:
        place = statement.place
        assert isinstance(place.type, Buffer)
        buffers.resize(self.frame, places.address_of(self.frame, place), place.type, statement.grows, statement.span)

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

    def check(self, statement: low.Check) -> None:
        frame = self.frame
        values = [frame.evaluate(value) for value in statement.values]
        frame.check(frame.evaluate_condition(statement.condition), statement.span, statement.message, *values)

    def print(self, statement: ir.Print) -> None:
        frame = self.frame
        append_text(frame, statement.value)
        frame.pass_on_failure(frame.run(text_runtime.END_LINE, frame.context, *frame.where(statement.span)))

    def fail(self, statement: ir.Fail) -> None:
        """The user's message is appended as it is, and never read for places where values go."""
        self.frame.record_failure(statement.span, "")
        append_text(self.frame, statement.message)
        self.frame.ret(runtime.FAILED)

    def branch(self, statement: ir.If | low.Versions) -> None:
        condition, blocks = self.frame.evaluate_condition(statement.condition), walk.blocks(statement)
        if (holds := known(condition)) is not None:
            self.block(blocks[not holds])
            return
        with self.frame.if_else(condition) as branches:
            for branch, block in zip(branches, blocks):
                with branch:
                    self.block(block)
        self.frame.stand_at(None)

    def kernel(self, statement: low.Kernel) -> None:
        from nadya.codegen.kernels.statements import emit_kernel  # A program without loops starts sooner without it.

        emit_kernel(self.frame, statement)

    def request(self, statement: device.Launch | device.Transfer) -> None:
        from nadya.codegen.gpu import requests

        if isinstance(statement, device.Launch):
            requests.emit_launch(self.frame, statement)
        else:
            requests.emit_transfer(self.frame, statement)

    def loop(self, statement: ir.Loop) -> None:
        frame = self.frame
        head, after = begin_loop(frame, statement.body), frame.append_basic_block()
        self._body(statement.body, head, after)
        frame.position_at_end(after)

    def fork(self, statement: low.Fork) -> None:
        emit_fork(
            self.frame,
            statement,
            loop_bounds(self.frame, statement),
            lambda frame, block: FunctionEmitter(frame).block(block),
        )

    def part(self, statement: Part) -> None:
        emit_part(self.frame, statement, lambda *inside: FunctionEmitter(*inside).block(statement.body), self.statement)

    def leave_part(self, statement: Leave) -> None:
        assert self._leave_part
        self._leave_part(statement.exit)

    def count(self, statement: ir.For) -> None:
        frame, (start, _, step, length) = self.frame, loop_bounds(self.frame, statement)

        def iterate(counter: Value, after: Value = None) -> None:
            latch = frame.append_basic_block()
            frame.define(statement.variable, frame.add(start, frame.mul(counter, step)))
            self._body(statement.body, latch, after)
            frame.position_at_end(latch)
            frame.stand_at(statement.span)

        def emit_loop(properties: Sequence[Value], is_fast: bool) -> None:
            if statement.order and statement.order.widths:
                emit_in_lanes(frame, statement.order, length, iterate, is_fast)
                return
            after = frame.append_basic_block()
            with frame.count(length, properties, is_hot=is_fast and not walk.holds_loop(statement)) as counter:
                iterate(counter, after)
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


def parameter_types(function: ir.Function) -> list[Value]:
    return [POINTER, POINTER, *(llvm_type(local.type) for local in function.parameters)]


_RULES: dict[type[ir.Statement], Callable[[FunctionEmitter, Any], object]] = {
    ir.Let: FunctionEmitter.let,
    ir.Assign: FunctionEmitter.assign,
    ir.Drop: FunctionEmitter.drop,
    ir.Call: FunctionEmitter.call,
    ir.ExpectShape: FunctionEmitter.expect_shape,
    low.Check: FunctionEmitter.check,
    ir.Print: FunctionEmitter.print,
    ir.Fail: FunctionEmitter.fail,
    ir.If: FunctionEmitter.branch,
    low.Versions: FunctionEmitter.branch,
    low.Kernel: FunctionEmitter.kernel,
    device.Launch: FunctionEmitter.request,
    device.Transfer: FunctionEmitter.request,
    ir.Loop: FunctionEmitter.loop,
    low.Fork: FunctionEmitter.fork,
    Part: FunctionEmitter.part,
    Leave: FunctionEmitter.leave_part,
    ir.Resize: FunctionEmitter.resize,
    ir.For: FunctionEmitter.count,
    ir.Break: FunctionEmitter.jump,
    ir.Continue: FunctionEmitter.jump,
    ir.Scope: lambda emitter, statement: emitter.block(statement.body),
    ir.Return: FunctionEmitter.leave,
    ir.Foreign: lambda emitter, statement: emit_foreign(emitter.frame, statement),
    low.BlockedSum: lambda emitter, statement: emit_blocked_sum(emitter.frame, statement),
}
