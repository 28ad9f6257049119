"""Compares the borrow checker's verdicts with rustc's, on generated programs that both languages can express.

python tests/against_rustc.py 5000

Where only Nadya accepts a program, it must run without a fault, and each of rustc's errors must come from one of its
known limits. Any other difference is printed.
"""

import json
import re
import subprocess
import sys
from bisect import bisect_right
from collections import Counter
from itertools import accumulate

from engines import rendered, reports_of, run_everywhere
from random_programs import portable_program
from random_types import RUST_PRELUDE

_BATCH = 250
_UNEXPLAINED = "the verdicts differ"


def rustc_errors(bodies):
    functions = [f"fn f{number}() {{\n{body}\n}}\n" for number, body in enumerate(bodies)]
    first_lines = list(accumulate((text.count("\n") for text in functions), initial=RUST_PRELUDE.count("\n") + 1))
    command = ["rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata=-", "--error-format=json", "-"]
    done = subprocess.run(command, input=(RUST_PRELUDE + "".join(functions)).encode(), capture_output=True)
    errors = [[] for _ in bodies]
    for message in map(json.loads, done.stderr.decode().splitlines()):
        if message["level"] == "error" and message["spans"]:
            code = message["code"] and message["code"]["code"]
            assert code and (code[:3] == "E05" or code in ("E0381", "E0382", "E0499", "E0716")), message["rendered"]
            errors[bisect_right(first_lines, message["spans"][0]["line_start"]) - 1].append(message)
    return errors


def known_limit(error, body):
    """The limit that a program with this error runs into, if any."""
    primary = next(span for span in error["spans"] if span["is_primary"])
    lines = {span["line_start"] for span in error["spans"]}
    if len(lines) == 1 and "used by call" in error["rendered"]:
        return "an explicit `&mut` argument has no two phases"
    labels = [span["label"] or "" for span in error["spans"] if span["byte_start"] == primary["byte_start"]]
    if error["code"]["code"] == "E0506" and "borrow later used here" in labels:
        return "a borrow is live while it is being stored, even if nothing uses it later"
    if any(re.match(r"x\d+ = ", line["text"]) for span in error["spans"] for line in span["text"]):
        return "a variable has one lifetime for all the values that it ever holds"
    if re.search(r"\} else \{ (Holder \{ to: )?&mut ", body):
        return "an `if` that yields `&mut` ties the lifetimes inside both targets together"
    if re.search(r"\.n\b|(\.\w+|\(\*x\d+\)) = ", body):
        return "all fields of a struct are live together, and storing to one ends no loan"
    return None


def compare(seeds):
    programs = [portable_program(seed) for seed in seeds]
    for seed, program, errors in zip(seeds, programs, rustc_errors([program.rust for program in programs])):
        is_accepted = not any(report.severity == "error" for report in reports_of(program.nadya))
        limits = [known_limit(error, program.rust) for error in errors]
        if is_accepted != bool(errors):
            yield "both accept" if is_accepted else "both refuse"
        elif is_accepted and all(limits):
            run_everywhere(program.nadya, levels=())
            yield f"only Nadya accepts; in rustc, {limits[0]}"
        else:
            print(f"seed {seed}:\n{program.nadya}\n{rendered(program.nadya)}", *(error["rendered"] for error in errors))
            yield _UNEXPLAINED


if __name__ == "__main__":
    total = int(sys.argv[1])
    outcomes = Counter(
        outcome for at in range(0, total, _BATCH) for outcome in compare(range(at, min(at + _BATCH, total)))
    )
    for outcome, number in outcomes.most_common():
        print(f"{number:7,}  {outcome}")
    sys.exit(_UNEXPLAINED in outcomes)
