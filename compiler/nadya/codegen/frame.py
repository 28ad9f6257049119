"""The LLVM function that is being built for one Nadya function: its locals, and its way out on failure."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from llvmlite import ir as llvm

from nadya.codegen import runtime, text_runtime
from nadya.codegen.cutting import needing_memory, outside_parts
from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.folding import known
from nadya.codegen.frame_sizes import extra_margin
from nadya.codegen.layout import I1, I64, NULL, POINTER, Value, llvm_type, word
from nadya.diagnostics.model import Location, Span
from nadya.files import is_core
from nadya.ir import failures, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import Float, Scalar, is_subview
from nadya.targets import Target

if TYPE_CHECKING:
    from nadya.codegen.gpu.module import DeviceModule


class Linkage(NamedTuple):
    """What all the functions of one module share."""

    program: ir.Program
    callees: Mapping[Hashable, Value]
    may_recurse: Set[Hashable]
    locate: Callable[[Span], Location]
    evaluate: Callable[["Frame", ir.Expr], Value]
    run_routine: Callable[["Frame", Op, Float, list[Value]], Value]
    routine_code: Callable[[Op, Float], ir.Program]
    target: Target
    has_threads: bool
    device: "DeviceModule | None" = None
    """It takes the kernels."""


class Frame(Emitter):
    """Its function takes the context, where to put the result, and the arguments. It returns OK or FAILED."""

    def __init__(self, unit: Unit, function: Value, linkage: Linkage) -> None:
        super().__init__(unit, function)
        self.shown_name, self._subprogram = "", None
        self.context, self.linkage = function.args[0], linkage
        self.slots: dict[ir.Local, Value] = {}
        self.registers: dict[ir.Local, Value] = {}
        """The values of the locals that need no slot."""
        self.last_strides: dict[ir.Local, list[Value]] = {}
        """What the version of the loop that is being built knows of a subview's last strides."""
        self.access_group: Value = None
        """Marks the element accesses of a loop whose iterations are independent."""
        self.shared_slots: dict[object, Value] = {}
        self._on_failure: Value = None

    def show_as(self, name: str, span: Span) -> None:
        """To a debugger. A function that is never shown has no lines."""
        self.shown_name = name
        if self.unit.lines:
            self._subprogram = self.unit.lines.begin(self.function, name, self.linkage.locate(span))
            self.stand_at(span)

    def stand_at(self, span: Span | None) -> None:
        """What is emitted next belongs to this line, or to none."""
        if self._subprogram and self.unit.lines:
            self.debug_metadata = self.unit.lines.location(self._subprogram, span and self.linkage.locate(span))

    def position_at_end(self, block: Value) -> None:
        super().position_at_end(block)
        if self._subprogram and self.unit.lines:
            self.unit.lines.enter(block)

    def outlined(self, function: Value, span: Span, what: str = "loop in") -> "Frame":
        """For some of this function that becomes a function of its own."""
        frame = Frame(self.unit, function, self.linkage)
        frame.show_as(f"{what} {self.shown_name.removeprefix('loop in ').removeprefix('part of ')}", span)
        return frame

    def evaluate(self, expr: ir.Expr) -> Value:
        return self.linkage.evaluate(self, expr)

    def evaluate_condition(self, expr: ir.Expr) -> Value:
        return self.unequal(self.evaluate(expr), 0)

    def define(self, local: ir.Local, value: Value) -> None:
        if local in self.registers:
            self.registers[local] = value
        else:
            self.store(value, self.slot_of(local))

    def in_register(self, local: ir.Local) -> Value:
        """If its definition was left out as dead, so is this use, and any bits will do."""
        value = self.registers[local]
        return self.get(llvm_type(local.type), self.slot_of(local)) if value is None else value

    def slot_of(self, local: ir.Local) -> Value:
        if local not in self.slots:
            type_ = llvm_type(local.type)
            self.slots[local] = self.slot(type_)
            if local.type.owns_memory:  # A Drop may be reached along a path that never defined it.
                self.prologue.store(llvm.Constant(type_, None), self.slots[local])
        return self.slots[local]

    def check(self, holds: Value, span: Span, message: str, *values: Value, unsigned: bool = False) -> None:
        if known(holds):
            return
        passed, failed = self.append_basic_block(), self._on_failure or self.append_basic_block()
        self.cbranch(holds, passed, failed)  # LLVM knows that failure is unlikely, since it calls a cold function.
        if not self._on_failure:
            self.position_at_end(failed)
            self.record_failure(span, message, values, unsigned)
            self.give_up()
        self.position_at_end(passed)

    def record_failure(self, span: Span, message: str, values: Sequence[Value] = (), unsigned: bool = False) -> None:
        first, second, *others = [*values, word(0), word(0)][: max(2, len(values))]
        for position, value in enumerate(others, 2):
            self.put(self.offset(runtime.field(self, self.context, runtime.FAILURE_VALUES), position, I64), value)
        text = message.replace("{}", text_runtime.UNSIGNED_MARK if unsigned else text_runtime.SIGNED_MARK).encode()
        self.run(
            text_runtime.FAIL, self.context, *self.where(span), self.unit.data(text), word(len(text)), first, second
        )

    def where(self, span: Span) -> list[Value]:
        location = self.linkage.locate(span)
        file = NULL if is_core(location.file) else self.unit.data(os.fsencode(location.file) + b"\0")
        return [file, word(location.line), word(location.column)]

    def check_stack(self, span: Span) -> None:
        self.check(self.has_stack(self.get(I64, extra_margin(self.unit))), span, failures.STACK_OVERFLOW)

    def has_stack(self, beyond_margin: Value) -> Value:
        self.unit.checks_stack = True
        stack = self.ptrtoint(self.external("llvm.stacksave.p0", POINTER), I64)
        limit = runtime.get_field(self, self.context, runtime.STACK_LIMIT)
        return self.icmp_unsigned(">", stack, self.add(limit, beyond_margin))

    def call_function(self, callee: Hashable, result: Value, arguments: Sequence[Value], span: Span) -> None:
        may_recurse = callee in self.linkage.may_recurse
        if may_recurse:
            self.check_stack(span)
        # With `notail`, a recursion that overflows at one level of optimisation never becomes a loop at another.
        function, passed = self.linkage.callees[callee], [self.context, result, *arguments]
        status = self.call(function, passed, is_checked=may_recurse, tail="notail" * may_recurse)
        enters_core = not is_core(span.item.path) and is_core(self.linkage.program.functions[callee].span.item.path)
        self.pass_on_failure(status, span if enters_core else None)

    def pass_on_failure(self, status: Value, blamed: Span | None = None) -> None:
        with self.if_then(self.unequal(status, runtime.OK), likely=False):
            if blamed:
                self.take_blame(blamed)
            self.give_up()

    def take_blame(self, span: Span) -> None:
        self.run(text_runtime.TAKE_BLAME, self.context, *self.where(span))

    def give_up(self) -> None:
        self.ret(runtime.FAILED)

    @contextmanager
    def trying(self) -> Iterator[Value]:
        """Inside, a failed check only ends the attempt. Gives a slot that says afterwards whether none failed."""
        succeeded = self.slot(I1, I1(0))
        after = self._on_failure = self.append_basic_block()
        yield succeeded
        self._on_failure = None
        self.store(I1(1), succeeded)
        self.branch(after)
        self.position_at_end(after)

    @contextmanager
    def independently(self, properties: Sequence[Value]) -> Iterator[list[Value]]:
        """Inside, no iteration touches an element that another writes. Gives the properties for such a loop."""
        outer, self.access_group = self.access_group, self.distinct_metadata()
        yield [*properties, self.module.add_metadata(["llvm.loop.parallel_accesses", self.access_group])]
        self.access_group = outer

    def mark_access(self, instruction: Value) -> Value:
        if self.access_group:
            instruction.set_metadata("llvm.access.group", self.access_group)
        return instruction


def needing_no_slot(parameters: Iterable[ir.Local], body: ir.Block) -> list[ir.Local]:
    """The scalars and subviews that get one value, and whose address is never taken."""
    definitions = Counter(parameters)
    in_memory: set[ir.Local] = set()
    for statement in outside_parts(body):
        if local := walk.defined_local(statement):
            definitions[local] += 1
        in_memory.update(needing_memory(statement))
    return [
        local
        for local, count in definitions.items()
        if count == 1 and local not in in_memory and (isinstance(local.type, Scalar) or is_subview(local.type))
    ]
