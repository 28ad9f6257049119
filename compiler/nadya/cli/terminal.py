"""What goes to the terminal."""

import os
import sys


def complain(message: str, status: int) -> int:
    print(f"nadya: {message}", file=sys.stderr)
    return status


def write_output(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def wants_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR")
