"""The memory of the process's one thread pool, whose code nadya/codegen/thread_pool.py emits.

All compiled code exports `nadya_threads`: the function that its workers run, if it has a parallel loop, and then
two words that the host fills in, which are the pool and the most threads to use.
"""

import ctypes
import os

from nadya.limits import MAX_THREADS, count_in
from nadya.native.host import keep_for_ever

LINK_SYMBOL = "nadya_threads"
WORKER_STACK_BYTES = 256 << 20
POOL_BYTES = 512 + 8 * MAX_THREADS

_WORD = 8

_kept_for_ever: list[object] = []
"""Workers never end, so neither may the pool or the code that they wait in."""


def default_threads() -> int:
    return count_in("NADYA_THREADS") or len(os.sched_getaffinity(0))


def connect(link_address: int, threads: int | None, code: object) -> None:
    """One thread at a time may call this."""
    link = (ctypes.c_size_t * 3).from_address(link_address)
    if not link[0]:
        return
    if not _kept_for_ever:
        pool = (ctypes.c_size_t * (POOL_BYTES // _WORD))(link[0])
        _kept_for_ever.extend((pool, code))
        keep_for_ever(_kept_for_ever)
        # A child has none of the threads, so its pool starts afresh.
        os.register_at_fork(after_in_child=lambda: ctypes.memset(ctypes.addressof(pool) + _WORD, 0, POOL_BYTES - _WORD))
    link[1] = ctypes.addressof(_kept_for_ever[0])  # type: ignore[arg-type]
    link[2] = min(threads or default_threads(), MAX_THREADS)
