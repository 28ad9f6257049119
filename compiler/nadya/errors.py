"""The ways in which a Nadya program, or a request about one, fails."""

# Exit statuses.
ERRORS_IN_TEXT, WRONG_CALL, RUN_TIME_ERROR, INTERNAL_ERROR = 1, 2, 70, 101

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nadya.diagnostics.model import Report


class CompileError(Exception):
    """The program text has errors. `diagnostics` lists them, with any warnings."""

    def __init__(self, rendered: str, diagnostics: "list[Report]") -> None:
        super().__init__(rendered, diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return str(self.args[0])


class RunError(Exception):
    """A run-time check failed, or the program called `except`. Lines and columns count from 1."""

    def __init__(self, file: str, line: int, column: int, message: str) -> None:
        super().__init__(file, line, column, message)
        self.file, self.line, self.column, self.message = file, line, column, message

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: error: {self.message}"


class Refusal(Exception):
    """What was asked for cannot be done, though the program's text may be right. Its text says why."""


class DeviceError(RuntimeError):
    """There is no usable GPU, or its driver has reported an error."""
