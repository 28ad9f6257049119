"""The start and the end of a command's process."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from nadya.deep_stack import call_on_deep_stack
from nadya.errors import INTERNAL_ERROR, RUN_TIME_ERROR, WRONG_CALL, DeviceError, RunError


def prepare_process() -> None:
    # Python's own handlers cannot run while machine code does.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 (it lasts as long as the process)
    gc.set_threshold(200_000, 20, 100)


def finish_with(command: Callable[[], int]) -> None:
    """The command's result is the exit status, and what it raises becomes a message."""
    status, message = _outcome_of(command)
    with suppress(OSError):  # The status still tells, if standard error is lost.
        print(message, end="\n" * bool(message), file=sys.stderr, flush=True)
    os._exit(status & 0xFF)  # Freeing every tree and unloading LLVM would take longer than many runs.


def _outcome_of(command: Callable[[], int]) -> tuple[int, str]:
    try:
        status = call_on_deep_stack(command)
        sys.stdout.flush()
    except RunError as error:
        return RUN_TIME_ERROR, str(error)
    except DeviceError as error:
        return WRONG_CALL, f"nadya: {error}"
    except OSError as error:
        return WRONG_CALL, ": ".join(map(str, filter(None, ["nadya", error.filename, error.strerror or error])))
    except MemoryError as error:
        return INTERNAL_ERROR, f"nadya: out of memory: {error}".removesuffix(": ")
    except Exception as error:
        return INTERNAL_ERROR, f"nadya: internal error, please report it: {type(error).__name__}: {error}"
    return status, ""
