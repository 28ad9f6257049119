"""Runs compile-time code, which has no access to anything outside the program."""

from collections.abc import Callable

from nadya.diagnostics.model import Span
from nadya.interpreter.budget import Budget
from nadya.interpreter.expressions import Frame, text_of
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import Failure, freeze
from nadya.ir import nodes as ir


def evaluate_constant(program: ir.Program, budget: Budget, note: Callable[[Span, str], object]) -> ir.Constant:
    """`note` is given what it prints."""
    return freeze(_CompileTimeMachine(program, note, budget).run(), program.entry.result.type)


class NoAccess(Failure):
    """Compile-time code reached for a file, the clock or the arguments."""


class _CompileTimeMachine(Machine):
    def __init__(self, program: ir.Program, note: Callable[[Span, str], object], budget: Budget) -> None:
        super().__init__(program, len, budget)
        self._note = note

    def print(self, frame: Frame, statement: ir.Print) -> None:
        self._note(statement.span, text_of(frame, statement.value))

    def foreign(self, frame: Frame, statement: ir.Foreign) -> None:
        raise NoAccess(statement.span, "")
