"""Times calls in turns, so that all meet the same noise."""

import threading
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

from contenders import Call, seconds

_ROUNDS, _SLOW_ROUNDS = 7, 2
# In seconds. A sample holds enough calls to outweigh the clock, and a slow call is its own warm-up.
_TURN, _SAMPLE, _SLOW, _PATIENCE = 0.03, 0.0002, 0.3, 2


def take_turns(calls: list[Call], estimates: list[float]) -> list[float]:
    """For each call, the median of its turns' best seconds. `estimates` tell which are too slow for many turns."""
    turns: list[list[float]] = [[] for _ in calls]
    for round_ in range(_ROUNDS):
        for call, estimate, times in zip(calls, estimates, turns):
            if min([estimate, *times]) < _SLOW:
                wait_for_workers()
                times.append(_turn(call))
            elif round_ < _SLOW_ROUNDS:
                wait_for_workers()
                times.append(seconds(call))
    return [median(times) for times in turns]


def _turn(call: Call) -> float:
    call()
    best = seconds(call)
    count, deadline = max(1, int(_SAMPLE / best)), perf_counter() + _TURN - best
    while (started := perf_counter()) < deadline:
        for _ in range(count):
            call()
        best = min(best, (perf_counter() - started) / count)
    return best


def wait_for_workers() -> None:
    """Thread pools spin for a while after their work, which would take a core from the next contender."""
    deadline = perf_counter() + _PATIENCE
    while _is_another_thread_running():
        if perf_counter() > deadline:
            raise RuntimeError("a worker thread never sleeps, so no timing would be fair")
        sleep(0.002)


def _is_another_thread_running() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            state = (task / "stat").read_text().rpartition(")")[2].split()[0]
            if state == "R" and int(task.name) != threading.get_native_id():
                return True
    return False
