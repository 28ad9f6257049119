"""An accepted program never uses freed memory or leaks, and gives the same output in every engine."""

import os

from engines import reports_of, run_everywhere
from random_programs import random_program

PROGRAMS = int(os.environ.get("NADYA_TEST_PROGRAMS", "150"))
OWNERSHIP_ERRORS = {"borrow-conflict", "use-after-move", "dangling-borrow"}


def test_accepted_programs_agree():
    accepted = 0
    for seed in range(PROGRAMS):
        text = random_program(seed)
        codes = {report.code for report in reports_of(text) if report.severity == "error"}
        assert codes <= OWNERSHIP_ERRORS, text
        if not codes:
            assert run_everywhere(text).failure is None, text
            accepted += 1
    assert PROGRAMS // 5 < accepted < PROGRAMS
