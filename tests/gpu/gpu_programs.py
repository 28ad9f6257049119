"""Runs generated programs with every loop that can be one as a kernel, so that tensors move as often as they can."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).parent.parent))

from engines import reports_of, run_natively
from gpu_engines import run_for_gpu
from gpu_nests import with_fresh_driver
from nadya.gpu import schedule
from random_programs import random_program
from random_turns import program_of_turns
from seeds import main


def text_of(seed):
    return (program_of_turns if seed % 2 else random_program)(seed)


def check(seed, _targets=1):
    text = text_of(seed)
    if any(report.severity == "error" for report in reports_of(text)):
        return Counter(["refused"])
    with mock.patch.object(schedule, "_FEWEST_WORTH_A_LAUNCH", 0):
        outcome, launches = run_for_gpu(
            text, partial(run_natively, level=0), most_steps=100_000, levels=[3 * (seed % 4 > 1)]
        )
    if not outcome:
        return Counter(["without a kernel"])
    return Counter(["programs", *["kernels"] * launches, *["failing programs"] * bool(outcome.failure)])


if __name__ == "__main__":
    main(with_fresh_driver(check), __doc__, text_of)
