"""Executes statements."""

import math
from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from nadya.diagnostics.model import Span
from nadya.files import is_core
from nadya.interpreter import reductions
from nadya.interpreter.borrows import Tag
from nadya.interpreter.budget import Budget, OverBudget
from nadya.interpreter.expressions import Frame, text_of
from nadya.interpreter.foreign import call_foreign
from nadya.interpreter.heap import Heap
from nadya.interpreter.races import RaceLog
from nadya.interpreter.values import GONE, Failure, OwnershipFault, Pointer, thaw
from nadya.ir import failures, walk
from nadya.ir import nodes as ir
from nadya.limits import MAX_INTERPRETED_CALL_DEPTH


class Jump(Enum):
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


class Machine:
    def __init__(self, program: ir.Program, write: Callable[[str], object], budget: Budget | None = None) -> None:
        self.program, self.write = program, write
        self.heap = Heap(budget or Budget(math.inf, lambda: None), self._run_drop)
        self.constants = {local: thaw(value, local.type) for local, value in program.constants.items()}
        self.constant_roots = {local: Tag(exclusive=False) for local in program.constants}
        self.depth = 0
        self.arguments: Sequence[str] = ()
        self.totals: dict[tuple[Frame, ir.Local, ir.Path], list[Any]] = {}
        """What the parallel loops that are running have accumulated."""

    def run(self, *arguments: Any) -> Any:
        """Raises Failure for a run-time error."""
        with np.errstate(all="ignore"):
            return self._invoke(self.program.entry, list(arguments))

    def run_to_the_end(self) -> int:
        """The exit status of a script."""
        status: int = self.run()
        if self.heap.live_values:
            raise OwnershipFault(f"{self.heap.live_values} values were never freed")
        return status

    def new_frame(self, values: dict[ir.Local, Any]) -> Frame:
        return Frame(self.program, self.heap, values)

    def execute(self, frame: Frame, statement: ir.Statement) -> Jump | None:
        jump: Jump | None = getattr(self, _METHODS[type(statement)])(frame, statement)
        return jump

    def _invoke(self, function: ir.Function, arguments: list[Any]) -> Any:
        while True:
            frame = self.new_frame(dict(zip(function.parameters, arguments)))
            for local in function.constants:
                frame.values[local], frame.roots[local] = self.constants[local], self.constant_roots[local]
            self.block(frame, function.body)
            for local in [local for local in frame.roots if local.role is not ir.Role.CONSTANT]:
                frame.end(local)
            if frame.again is None:
                return frame.values[function.result]
            arguments = frame.again

    def _call(self, callee: Hashable, arguments: list[Any], span: Span) -> Any:
        self.depth += 1
        if self.depth > (self.heap.budget.depth or MAX_INTERPRETED_CALL_DEPTH):
            raise OverBudget(span, "depth") if self.heap.budget.depth else Failure(span, failures.STACK_OVERFLOW)
        try:
            result = self._invoke(self.program.functions[callee], arguments)
        except RecursionError:
            raise Failure(span, failures.STACK_OVERFLOW) from None
        except Failure as failure:
            if is_core(failure.span.item.path):  # The user's call is the place to look at.
                failure.span = span
            raise
        self.depth -= 1
        return result

    def _run_drop(self, destructor: Hashable, at: Pointer, span: Span) -> None:
        tag = (at.tag or Tag()).lend(at.path, None, exclusive=True)
        self._call(destructor, [Pointer(at.container, at.key, None, tag)], span)

    def block(self, frame: Frame, block: ir.Block) -> Jump | None:
        jump = None
        for statement in block:
            self.heap.budget.spend(1, statement.span)
            try:
                if jump := self.execute(frame, statement):
                    break
            except MemoryError:
                raise Failure(statement.span, failures.OUT_OF_MEMORY) from None
        for statement in block if frame.roots else ():
            if type(statement) is ir.Let and statement.local.role is ir.Role.BINDING:
                frame.end(statement.local)
        return jump

    def let(self, frame: Frame, statement: ir.Let) -> None:
        value = frame.evaluate(statement.value)
        frame.start_loans()
        frame.define(statement.local, value)

    def assign(self, frame: Frame, statement: ir.Assign) -> None:
        value, at = frame.evaluate(statement.value), frame.locate(statement.place)
        frame.start_loans()
        frame.touch(at, writes=True)
        self.heap.drop(at, statement.place.type, statement.span)
        at.container[at.key] = value

    def resize(self, frame: Frame, statement: ir.Resize) -> None:
        at = frame.locate(statement.place)
        frame.touch(at, writes=True)
        if statement.grows:
            at.container[at.key].append(GONE)
        else:
            at.container[at.key].pop()

    def accumulate(self, frame: Frame, statement: ir.Accumulate) -> None:
        self.totals[frame, statement.place.local, statement.place.path].append(frame.evaluate(statement.value))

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
        frame.touch(at, writes=True)
        self.heap.usable(target).array[...] = value.reshape(shape) if value.ndim else value

    def call(self, frame: Frame, statement: ir.Call) -> None:
        arguments = [frame.evaluate(argument) for argument in statement.arguments]
        frame.start_loans()
        for argument in arguments:
            self.heap.usable(argument, deeply=False)
        frame.define(statement.result, self._call(statement.callee, arguments, statement.span))

    def foreign(self, frame: Frame, statement: ir.Foreign) -> None:
        if self.heap.race_logs:
            raise OwnershipFault("a parallel loop does input or output")
        arguments = [frame.evaluate(argument) for argument in statement.arguments]
        frame.start_loans()
        frame.define(statement.result, call_foreign(statement, arguments, self.heap, self.arguments))

    def leave(self, frame: Frame, statement: ir.Return) -> Jump:
        if statement.again is not None:
            frame.again = [frame.evaluate(argument) for argument in statement.again]
        return Jump.RETURN

    def expect_shape(self, frame: Frame, statement: ir.ExpectShape) -> None:
        actual = frame.measure(statement.place).array.shape
        declared = tuple([frame.evaluate(extent) for extent in statement.extents])
        if actual != declared:
            raise Failure(statement.span, failures.wrong_shape(statement.subject, len(actual)), *actual, *declared)

    def print(self, frame: Frame, statement: ir.Print) -> None:
        if self.heap.race_logs:
            raise OwnershipFault("a parallel loop prints")
        self.write(text_of(frame, statement.value) + "\n")

    def fail(self, frame: Frame, statement: ir.Fail) -> None:
        raise Failure(statement.span, text_of(frame, statement.message))

    def drop(self, frame: Frame, statement: ir.Drop) -> None:
        if statement.place.local in frame.values:
            at = frame.locate(statement.place)
            if at.container[at.key] is not GONE:
                frame.touch(at, writes=True)
            self.heap.drop(at, statement.place.type, statement.span)

    def branch(self, frame: Frame, statement: ir.If) -> Jump | None:
        return self.block(frame, statement.then if frame.evaluate(statement.condition) else statement.otherwise)

    def scope(self, frame: Frame, statement: ir.Scope) -> Jump | None:
        return self.block(frame, statement.body)

    def jump(self, frame: Frame, statement: ir.Statement) -> Jump | None:
        return _JUMPS.get(type(statement))

    def loop(self, frame: Frame, statement: ir.Loop) -> Jump | None:
        while (jump := self.block(frame, statement.body)) in (None, Jump.CONTINUE):
            self.heap.budget.spend(1, statement.span)
        return jump if jump is Jump.RETURN else None

    def count(self, frame: Frame, statement: ir.For) -> Jump | None:
        start, stop, step = [frame.evaluate(bound) for bound in (statement.start, statement.stop, statement.step)]
        if step == 0:
            raise Failure(statement.step.span, failures.ZERO_STEP)
        run = self._count_in_parallel if statement.is_parallel else self.iterate_over
        return run(frame, statement, range(start, stop, step))

    def iterate_over(self, frame: Frame, loop: ir.For, counters: range) -> Jump | None:
        for counter in counters:
            self.heap.budget.spend(1, loop.span)
            frame.define(loop.variable, counter)
            if loop.is_parallel:
                self.heap.race_logs[-1].iteration += 1
            if (jump := self.block(frame, loop.body)) in (Jump.BREAK, Jump.RETURN):
                if loop.is_parallel:
                    raise OwnershipFault("an iteration leaves a parallel loop")
                return jump if jump is Jump.RETURN else None
        return None

    def _count_in_parallel(self, frame: Frame, statement: ir.For, counters: range) -> Jump | None:
        """A reduction belongs to the outermost parallel loop that its scalar is outside of."""
        updates = {(frame, *key): update for key, update in walk.reductions_of(statement).items()}
        updates = {key: update for key, update in updates.items() if key not in self.totals}
        self.totals |= {key: [] for key in updates}
        for local in frame.values:
            frame.root_of(local)
        self.heap.race_logs.append(log := RaceLog())
        self.iterate_over(frame, statement, counters)
        for key, update in updates.items():
            log.iteration += 1  # So that an iteration which looked at the total is a race.
            at, before = frame.locate(update.place), frame.load(update.place)
            frame.touch(at, writes=True)
            at.container[at.key] = reductions.combine(update, before, self.totals.pop(key))
        self.heap.race_logs.pop()
        return None


# By name, so that a subclass can replace one.
_METHODS: dict[type[ir.Statement], str] = {
    ir.Let: "let",
    ir.Assign: "assign",
    ir.Resize: "resize",
    ir.Accumulate: "accumulate",
    ir.Store: "store",
    ir.Call: "call",
    ir.ExpectShape: "expect_shape",
    ir.Print: "print",
    ir.Fail: "fail",
    ir.Drop: "drop",
    ir.If: "branch",
    ir.Loop: "loop",
    ir.For: "count",
    ir.Scope: "scope",
    **dict.fromkeys((ir.Settle, ir.Break, ir.Continue), "jump"),
    ir.Return: "leave",
    ir.Foreign: "foreign",
}
_JUMPS = {ir.Break: Jump.BREAK, ir.Continue: Jump.CONTINUE}
