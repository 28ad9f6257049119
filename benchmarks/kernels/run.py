"""Times plainly written kernels beside NumPy, Numba, gcc, clang with Polly and JAX, and prints Markdown tables.

The exit status is 1 if a result is wrong.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import report
from report import Result
from suite import COMPILERS, FROM_C, PEERS, SUITES, cases

_THREAD_VARIABLES = ("NADYA_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_SETTINGS = {
    # In ms. LLVM's OpenMP workers still spin between calls, but the next turn need not wait the default 200.
    "KMP_BLOCKTIME": "20",
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    # Every call is awaited at once, so handing it to another thread would only slow JAX.
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="the default is each in turn")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="the kernels to run")
    peers = [peer.lower() for peer in PEERS]
    parser.add_argument("--peers", nargs="+", type=str.lower, choices=[*peers, "none"], default=peers)
    parser.add_argument("--from-c", action="store_true", help="compare a portable library with the JIT, and no peers")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the results to an .svg or .png file")
    options = parser.parse_args()
    options.peers = ["none"] if options.from_c else options.peers
    known = [case.name for case in cases(options.suite)]
    if unknown := [name for name in options.only if name not in known]:
        parser.error(f"no kernel {unknown[0]}; choose from {', '.join(known)}")
    if options.chart and (options.chart.suffix not in (".svg", ".png") or not options.chart.parent.is_dir()):
        parser.error("--chart needs an .svg or .png file in a folder that exists")
    if options.chart and (options.peers == ["none"] or not find_spec("matplotlib")):
        parser.error("--chart needs a peer, and matplotlib")
    return options


def is_installed(peer: str) -> bool:
    if peer not in COMPILERS:
        return find_spec(peer.lower()) is not None
    if not shutil.which(COMPILERS[peer]):
        return False
    # Polly and OpenMP are packaged apart from clang.
    probe = [COMPILERS[peer], "-fopenmp", *["-mllvm", "-polly"] * (peer == "clang"), "-shared", "-xc", os.devnull]
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.run(probe, cwd=scratch, capture_output=True).returncode == 0


def blas_note() -> str:
    """Kernels for an older CPU can halve OpenBLAS's speed, so a report must say which ran."""
    if not find_spec("threadpoolctl"):
        return "NumPy's BLAS is unknown, since threadpoolctl is not installed."
    from threadpoolctl import threadpool_info

    found = [f"{blas['internal_api']} {blas['version']} for {blas.get('architecture')}" for blas in threadpool_info()]
    forced = " OPENBLAS_CORETYPE forces that choice, which may slow NumPy." * ("OPENBLAS_CORETYPE" in os.environ)
    return f"NumPy's BLAS is {', '.join(found) or 'unknown'}.{forced}"


def measure_in_child(suite: str, threads: int, names: list[str], only: list[str]) -> Iterator[Result]:
    """Libraries size their thread pools as they load, so each thread count needs a process that starts pinned."""
    request = json.dumps({"suite": suite, "threads": threads, "names": names, "only": only})
    command = [sys.executable, Path(__file__).with_name("measure.py"), request]
    allowed = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as scratch:
        counts = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment = {**os.environ, **_SETTINGS, **counts, "TMPDIR": scratch, "NADYA_CACHE_DIR": scratch}
        os.sched_setaffinity(0, sorted(allowed)[-threads:])
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
            os.sched_setaffinity(0, allowed)
            for line in child.stdout or ():
                yield Result(*json.loads(line))
    if child.returncode:
        sys.exit(f"The measuring process ended with status {child.returncode}.")


def main() -> int:
    options, names = parse_options(), ["Nadya"]
    names += [FROM_C] * options.from_c
    for peer in PEERS:
        if peer.lower() in options.peers:
            if is_installed(peer):
                names.append(peer)
            else:
                print(f"{peer} is left out: it is not installed, or not in full.\n")
    if "NumPy" in names:
        print(blas_note(), end="\n\n")
    runs: dict[int, list[Result]] = {}
    for threads in [options.threads] if options.threads else [1, 2]:
        if threads > len(os.sched_getaffinity(0)):
            print(f"{threads} threads are left out: there are too few CPUs.\n")
            continue
        print(f"## Suite {options.suite}, {threads} thread{'s' * (threads > 1)}\n")
        print(report.times_header(names), flush=True)
        results = runs[threads] = []
        for result in measure_in_child(options.suite, threads, names, options.only):
            results.append(result)
            print(report.times_row(result, names), flush=True)
        if options.from_c:
            print("", report.from_c_summary(results), "", sep="\n")
        else:
            print("", *report.summary(results), "", *report.first_calls(results), "", sep="\n")
    if options.chart and runs:
        from chart import draw

        draw(runs, options.chart)
    return int(any(result.wrong for results in runs.values() for result in results))


if __name__ == "__main__":
    sys.exit(main())
