"""What a call's output and failures become in Python."""

import sys

from nadya.errors import RunError
from nadya.ir.failures import OUT_OF_MEMORY, STACK_OVERFLOW, STACK_TOO_SMALL
from nadya.native.host import read_message
from nadya.semantics.boundary import HOST_LINE


def write(content: bytes) -> None:
    if sys.stdout is not None:
        sys.stdout.write(content.decode(errors="replace"))


def blame_caller(failure: RunError) -> None:
    """Raises ValueError if it was the arguments that failed a check."""
    if failure.line == HOST_LINE and failure.message not in (STACK_OVERFLOW, STACK_TOO_SMALL, OUT_OF_MEMORY):
        raise ValueError(failure.message) from None


def receive(address: int) -> None:
    try:
        read_message(address, write, b"")
    except RunError as failure:
        blame_caller(failure)
        raise
