"""Calls compiled code.

The entry point is `int entry(uint64_t *words, send, int64_t send_above, uintptr_t stack_limit)`. `words` holds the
arguments, and afterwards the result, each part in the low bytes of a word of its own:

    scalar     its value              &mut scalar   its address
    &string    bytes, length          subview       first element, extents, strides in bytes
    string     bytes, length, block   tensor        first element, extents, block

The caller frees each `block`. `int send(text, length, line, column)` gets output (line -1) once more than
`send_above` bytes are waiting, and the message of a failure. A result other than 0 stops the program.
"""

import ctypes
import threading
from collections.abc import Callable

ENTRY_SYMBOL = "nadya_entry"
OK, FAILED, LEAKED = range(3)

_SEND = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, _SEND, ctypes.c_int64, ctypes.c_size_t)
# For the frames below the last check, and for libc and Python, which printing calls.
_STACK_MARGIN = 256 << 10

_libc = ctypes.CDLL(None)
free = _libc.free
free.argtypes, free.restype = [ctypes.c_void_p], None


class NativeFailure(Exception):
    def __init__(self, line: int, column: int, message: str) -> None:
        self.line, self.column, self.message = line, column, message


class Entry:
    def __init__(self, address: int, keep_alive: object) -> None:
        self._function, self._keep_alive = _ENTRY(address), keep_alive

    def call(self, words: "ctypes.Array[ctypes.c_char]", write: Callable[[bytes], object], send_above: int = 0) -> int:
        """Releases the GIL. Gives OK, or LEAKED if the program left memory for the entry point to free."""
        thread = _thread
        outer, thread.write = thread.write, write
        status: int = self._function(words, thread.send, send_above, thread.stack_limit)
        thread.write = outer
        if status == FAILED or thread.error:
            error, thread.error = thread.error, None
            raise error or KeyboardInterrupt  # Only a signal at the very start of `send` goes unrecorded.
        return status


class _Thread(threading.local):
    def __init__(self) -> None:
        self.write: Callable[[bytes], object] = len
        self.error: BaseException | None = None
        self.send = _SEND(_receive)
        self.stack_limit = _lowest_stack_address() + _STACK_MARGIN


def _receive(text: int, length: int, line: int, column: int) -> int:
    """An exception cannot cross compiled code, so it waits until that has returned."""
    try:
        content = ctypes.string_at(text, length) if length else b""
        if line >= 0:
            raise NativeFailure(line, column, content.decode())
        _thread.write(content)
    except BaseException as error:
        _thread.error = _thread.error or error
        return FAILED
    return OK


def _lowest_stack_address() -> int:
    attributes, address, size = (ctypes.c_size_t * 32)(), ctypes.c_size_t(), ctypes.c_size_t()
    if _libc.pthread_getattr_np(ctypes.c_size_t(threading.get_ident()), attributes) == 0:
        _libc.pthread_attr_getstack(attributes, ctypes.byref(address), ctypes.byref(size))
        _libc.pthread_attr_destroy(attributes)
    return address.value


_thread = _Thread()
