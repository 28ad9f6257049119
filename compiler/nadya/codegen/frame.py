"""The LLVM function that is being built for one Nadya function: its locals, and its way out on failure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir as llvm

from nadya.codegen import runtime, text_runtime
from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.folding import known
from nadya.codegen.layout import I1, I64, Value, llvm_type, word
from nadya.diagnostics.model import Location, Span
from nadya.ir import nodes as ir


class Frame(Emitter):
    """Its function takes the context, where to put the result, and the arguments. It returns OK or FAILED."""

    def __init__(
        self,
        unit: Unit,
        function: Value,
        locate: Callable[[Span], Location],
        evaluate: Callable[["Frame", ir.Expr], Value],
    ) -> None:
        super().__init__(unit, function)
        self.context = function.args[0]
        self.locate, self._evaluate = locate, evaluate
        self.slots: dict[ir.Local, Value] = {}
        self.registers: dict[ir.Local, Value] = {}
        """The values of the locals that need no slot."""
        self.last_strides: dict[ir.Local, Value] = {}
        """What the version of the loop that is being built knows of a subview's last stride."""
        self.access_group: Value = None
        """Marks the element accesses of a loop whose iterations are independent."""
        self.shared_slots: dict[object, Value] = {}
        self._on_failure: Value = None

    def evaluate(self, expr: ir.Expr) -> Value:
        return self._evaluate(self, expr)

    def evaluate_condition(self, expr: ir.Expr) -> Value:
        return self.unequal(self.evaluate(expr), 0)

    def define(self, local: ir.Local, value: Value) -> None:
        if local in self.registers:
            self.registers[local] = value
        else:
            self.store(value, self.slot_of(local))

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
            self.ret(runtime.FAILED)
        self.position_at_end(passed)

    def record_failure(self, span: Span, message: str, values: Sequence[Value] = (), unsigned: bool = False) -> None:
        first, second, *others = [*values, word(0), word(0)][: max(2, len(values))]
        for position, value in enumerate(others, 2):
            self.put(self.offset(runtime.field(self, self.context, runtime.FAILURE_VALUES), position, I64), value)
        text = message.replace("{}", text_runtime.UNSIGNED_MARK if unsigned else text_runtime.SIGNED_MARK).encode()
        where = self.locate(span)
        line, column = word(where.line), word(where.column)
        self.run(text_runtime.FAIL, self.context, line, column, self.unit.data(text), word(len(text)), first, second)

    def pass_on_failure(self, status: Value) -> None:
        with self.if_then(self.unequal(status, runtime.OK), likely=False):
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

    def mark_access(self, instruction: Value) -> Value:
        if self.access_group:
            instruction.set_metadata("llvm.access.group", self.access_group)
        return instruction
