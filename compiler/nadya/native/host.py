"""Calls compiled code.

The entry point is `int entry(uint64_t *words, send, uint64_t eager_lines, uintptr_t stack_limit)`. `words` holds the
arguments, and afterwards the result, each part in the low bytes of a word of its own:

    scalar     its value              &mut scalar   its address
    &string    bytes, length          subview       first element, extents, strides in bytes
    string     bytes, length, block   tensor        first element, extents, block

The caller frees each `block`. `int send(message *)` gets output, or the cause of a failure; a result other than 0
stops the program. The first `eager_lines` lines of output are sent one by one, and the rest in batches. A message
whose line is ASKS_FOR_ARGUMENTS is given the program's arguments as its text, each followed by a zero byte. One
whose line is ASKS_DEVICE has the words of a request, which nadya/native/cuda/requests.py describes.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Generator

from nadya.errors import RunError

ENTRY_SYMBOL = "nadya_entry"
OK, FAILED, LEAKED = range(3)

EVERY_LINE = -1
# Into a pipe or file, only a flood of output is buffered, so that a log is up to date when a run is interrupted.
EAGER_LINES = 4096
IS_OUTPUT, ASKS_FOR_ARGUMENTS, ASKS_DEVICE = -1, -2, -3


class _Message(ctypes.Structure):
    """A line below 0 says what else it is than a failure."""

    _fields_ = (
        ("text", ctypes.c_void_p),
        ("length", ctypes.c_int64),
        ("file", ctypes.c_char_p),
        ("line", ctypes.c_int64),
        ("column", ctypes.c_int64),
    )


_SEND = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, _SEND, ctypes.c_int64, ctypes.c_size_t)
# For the frames below the last check, and for libc and Python, which printing calls.
STACK_MARGIN = 256 << 10

_libc = ctypes.CDLL(None)
free = _libc.free
free.argtypes, free.restype = [ctypes.c_void_p], None


class Entry:
    def __init__(self, address: int, keep_alive: object) -> None:
        self.address, self._function, self._keep_alive = address, _ENTRY(address), keep_alive
        self.arguments = b""

    def call(
        self, words: "ctypes.Array[ctypes.c_char]", write: Callable[[bytes], object], eager_lines: int = EVERY_LINE
    ) -> int:
        """Releases the GIL, and raises RunError. Gives OK, or LEAKED if memory was left for the entry point to free."""
        idle = this_thread.receivers  # There are several only if `write` itself calls compiled code.
        receiver = idle.pop() if idle else _Receiver()
        receiver.write, receiver.arguments = write, self.arguments
        status: int = self._function(words, receiver.send, eager_lines, this_thread.stack_limit)
        error, receiver.error = receiver.error, None
        idle.append(receiver)
        try:
            if error:
                raise error
        finally:
            del error  # Or this frame and the traceback would keep each other, and the arguments, alive.
        return status


def read_message(address: int, write: Callable[[bytes], object], arguments: bytes) -> None:
    """Raises RunError if it is a failure. `arguments` must outlive the call."""
    message = _Message.from_address(address)
    if message.line == ASKS_FOR_ARGUMENTS:
        message.text, message.length = ctypes.cast(ctypes.c_char_p(arguments), ctypes.c_void_p), len(arguments)
        return
    if message.line == ASKS_DEVICE:
        assert this_thread.serve_device, "code for a GPU is called in a session"
        this_thread.serve_device(message.text, message.length)
        return
    content = ctypes.string_at(message.text, message.length) if message.length else b""
    if message.line >= 0:
        raise RunError(os.fsdecode(message.file), message.line, message.column, content.decode(errors="replace"))
    if content:  # Otherwise a loop only listens for signals, which must not need an output that works.
        write(content)


def keep_for_ever(value: object) -> None:
    """It is not freed even when the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


class _Receiver:
    """An exception cannot cross compiled code, so it waits here until that has returned."""

    def __init__(self) -> None:
        self.write: Callable[[bytes], object] = len
        self.arguments = b""
        self.error: BaseException | None = None
        # A signal that came during the computation raises on entry to the callback. Only a generator is inside
        # its `try` by then.
        messages = self._receive()
        next(messages)
        self.send = _SEND(messages.send)

    def _receive(self) -> Generator[int, int, None]:
        while True:
            try:
                while True:
                    address = yield FAILED if self.error else OK
                    read_message(address, self.write, self.arguments)
            except GeneratorExit:
                return
            except BaseException as error:
                self.error = self.error or error


class _Thread(threading.local):
    def __init__(self) -> None:
        self.receivers: list[_Receiver] = []
        self.serve_device: Callable[[int, int], None] | None = None
        attributes, lowest, size = (ctypes.c_size_t * 32)(), ctypes.c_size_t(), ctypes.c_size_t()
        if _libc.pthread_getattr_np(ctypes.c_size_t(threading.get_ident()), attributes) == 0:
            _libc.pthread_attr_getstack(attributes, ctypes.byref(lowest), ctypes.byref(size))
            _libc.pthread_attr_destroy(attributes)
        self.stack_limit = lowest.value + min(STACK_MARGIN, size.value // 2)


this_thread = _Thread()
