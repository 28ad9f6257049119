"""The child process that run.py starts for each thread count. It prints a line of JSON for each kernel."""

import gc
import json
import sys
from time import perf_counter

import numpy as np

from contenders import BUILDERS, Job, warm_up
from report import Result
from suite import cases
from turns import take_turns, wait_for_workers
from verify import is_ordinary, is_right, reference


def measure(job: Job, names: list[str]) -> Result:
    expected, initial = reference(job), job.case.arguments()

    def reset() -> None:
        for argument, values in zip(job.arguments, initial):
            if isinstance(argument, np.ndarray):
                argument[...] = values
        wait_for_workers()

    result = Result(job.case.title, {}, {}, [])
    owners, calls, estimates = [], [], []
    for name in names:
        reset()
        # Or a compiler could be charged for a collection that walks all the other libraries' objects.
        gc.collect()
        gc.freeze()
        contender = BUILDERS[name](job)
        if contender.startup:
            result.startup[name] = {stage: 1000 * time for stage, time in contender.startup.items()}
        for call in contender.calls:
            reset()
            started = perf_counter()
            returned = call()
            estimate = perf_counter() - started
            if is_right(job, returned, expected):
                owners.append(name)
                calls.append(call)
                estimates.append(estimate)
            else:
                result.wrong.append(name)
    for name, time in zip(owners, take_turns(calls, estimates)):
        result.times[name] = min(1000 * time, result.times.get(name, np.inf))
    if not result.wrong and not all(map(is_ordinary, job.arguments)):
        raise RuntimeError(f"repeated calls of {job.case.name} left values that are subnormal or not finite")
    return result


def main(suite: str, threads: int, names: list[str], only: list[str]) -> None:
    warm_up(names, threads)
    for case in cases(suite):
        if not only or case.name in only:
            print(json.dumps(measure(Job(suite, case, case.arguments(), threads), names)), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
