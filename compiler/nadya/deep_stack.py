"""Threads with room for the deepest tree and the deepest recursion that the limits allow."""

import sys
import threading
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

_STACK_BYTES = 256 << 20
_PYTHON_FRAMES = 3_000_000

_lock = threading.Lock()
_host_limits: list[int] = []


def start_deep_thread(work: Callable[[], None], raises_limit: bool = True) -> threading.Thread:
    """Start `work` on a large stack. The host's recursion limit is back once all such threads have ended."""

    def run() -> None:
        with _lock:
            _host_limits.append(sys.getrecursionlimit())
            sys.setrecursionlimit(_PYTHON_FRAMES)
        try:
            work()
        finally:
            with _lock:
                sys.setrecursionlimit(_host_limits.pop())

    thread = threading.Thread(target=run if raises_limit else work, name="nadya", daemon=True)
    with _lock:
        usual_size = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        except RuntimeError:
            raise MemoryError(f"a thread with a stack of {_STACK_BYTES >> 20} MiB cannot be started") from None
        finally:
            threading.stack_size(usual_size)
    return thread


def call_on_deep_stack(work: "Callable[[], T]", raises_limit: bool = True) -> "T":
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    start_deep_thread(run, raises_limit).join()
    if errors:
        raise errors.pop()
    return results[0]
