"""Times each built-in and core function on a small and a large input, beside NumPy or plain Python, on one thread.

Ratios are Nadya's time over the peer's. The exit status is 1 if a result differs from the peer's.
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from io import StringIO
from time import perf_counter
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # It is read when NumPy is imported.

import numpy as np

import nadya
from library_cases import CASES, DTYPES, IMPORTS, Case

_SIDES = {"small": 13, "large": 1_003}
_TURNS, _SECONDS_PER_TURN, _SLOW = 5, 0.004, 0.05
_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items() if name != "idx"}


def type_of(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"tensor<{_NAMES[value.dtype]}, {value.ndim}>"
    if isinstance(value, np.generic):
        return _NAMES[value.dtype]
    return {bool: "bool", int: "idx", float: "f64", str: "string", type(None): "()"}[type(value)]


def compiled(case: Case, arguments: tuple[Any, ...], result: Any) -> Callable[..., Any]:
    types = [type_of(argument) for argument in arguments]
    parameters = [f"{name} : {'&mut ' * (f'{name} <-' in case.nadya)}{type_}" for name, type_ in zip("abc", types)]
    result_type = type_of(result).replace("i64", "idx") if "argMax" in case.nadya else type_of(result)
    imports = "".join(f"module {path} as {alias}\n" for alias, path in IMPORTS.items() if f"{alias}." in case.nadya)
    return nadya.loads(f"{imports}fun f({', '.join(parameters)}) -> {result_type} {{\n{case.nadya}\n}}", threads=1).f


def outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
    """Its result, what it prints, and what it leaves in a copy of its first argument."""
    first = np.copy(arguments[0]) if isinstance(arguments[0], np.ndarray) else arguments[0]
    with redirect_stdout(StringIO()) as printed:
        return [function(first, *arguments[1:]), printed.getvalue(), first]


def agree(ours: Any, theirs: Any) -> bool:
    if np.asarray(theirs).dtype.kind not in "fV":
        return np.array_equal(ours, theirs)
    tolerance = {2: 0.02, 4: 1e-4, 8: 1e-11}[np.asarray(theirs).itemsize]
    wide = [np.asarray(value, np.float64) for value in (ours, theirs)]
    return wide[0].shape == wide[1].shape and np.allclose(*wide, tolerance, tolerance, equal_nan=True)


def best_seconds(calls: list[Callable[[], Any]]) -> list[float]:
    """The contenders take turns, so that all meet the same noise."""
    best = [_SECONDS_PER_TURN] * len(calls)
    for turn in range(_TURNS + 1):
        for position, call in enumerate(calls):
            if turn < 2 or best[position] < _SLOW:
                count, started = max(1, int(_SECONDS_PER_TURN / 4 / best[position])), perf_counter()
                for _ in range(count):
                    call()
                seconds = (perf_counter() - started) / count
                best[position] = min(seconds, best[position]) if turn else seconds
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names to run")
    parser.add_argument("--sides", type=int, nargs=2, default=_SIDES.values(), help="of the small and large matrices")
    options = parser.parse_args()
    ratios, are_right = {}, True
    print("| Function | Small, µs | Peer | Ratio | Large, µs | Peer | Ratio |\n" + "| --- " * 7 + "|")
    for case in (case for case in CASES if re.search(options.pattern, case.name)):
        cells, function = [], None
        for size, side in zip(_SIDES, options.sides):
            arguments = case.arguments(side)
            expected = outcome(case.reference or case.peer, arguments)
            function = function or compiled(case, arguments, expected[0])
            if not all(map(agree, outcome(function, arguments), expected)):
                print(f"{case.name}: the {size} result is not the peer's", file=sys.stderr)
                are_right = False
            with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
                ours, theirs = best_seconds([partial(function, *arguments), partial(case.peer, *arguments)])
            ratios[case.name] = max(ratios.get(case.name, (0, "")), (ours / theirs, size))
            cells += [f"{1e6 * ours:,.2f}", f"{1e6 * theirs:,.2f}", f"{ours / theirs:.3g}"]
        print(f"| {' | '.join([case.name, *cells])} |", flush=True)
    print("\nThe worst ten:")
    for name, (ratio, size) in sorted(ratios.items(), key=lambda entry: entry[1], reverse=True)[:10]:
        print(f"{ratio:8.3g}  {name}, {size}")
    return 0 if are_right else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.exit(main())
