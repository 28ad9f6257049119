"""LSP's frames on standard input and output."""

import re
from collections.abc import Callable
from typing import BinaryIO

# It is searched for, so that a frame of a wrong length spoils only itself.
_LENGTH = re.compile(rb"content-length:\s*(\d{1,10})\s*$", re.IGNORECASE)


def read_frame(stream: BinaryIO) -> bytes | None:
    """Its content, or None at the end of the input."""
    length = None
    while line := stream.readline():
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif length is not None and line.isspace():
            return stream.read(length)
    return None


class Output:
    def __init__(self, stream: BinaryIO, on_loss: Callable[[], None]) -> None:
        self._stream, self.close = stream, on_loss

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
            self._stream.flush()
        except OSError:
            self.close()
