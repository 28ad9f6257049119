"""Kernels under `opt:`, beside the same C under `-O3 -march=native -ffast-math` with libmvec, on one thread.

Every contender repeats its kernel in a loop of its own, so that no time goes to calls from Python. Nadya's is a
`while`, since the optimiser would move a `for` inside the kernel.
"""

import ctypes
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import nadya

_FLAGS = ["-O3", "-march=native", "-ffast-math", "-shared", "-fPIC"]
_COMPILERS = {"gcc": ["gcc"], "clang": [shutil.which("clang-22") or "clang", "-fveclib=libmvec"]}
_ROUNDS, _SECONDS_PER_ROUND = 41, 0.004
_COEFFICIENTS = (0.5, -0.25, 0.125, 0.3, -0.7, 0.9, 0.11, -0.35, 0.05)


class Kernel(NamedTuple):
    """Its code reads `x` and `y`, and writes `out`. All have `n` elements of type `T`, or four times as many."""

    name: str
    nadya: str
    c: str
    sizes: tuple[int, ...] = (3_001, 100_003, 4_000_037)


def _elementwise(name: str, nadya_text: str, c_text: str) -> Kernel:
    return Kernel(
        name,
        f"for (i from 0 to n) {{ let v = x[i]\n out[i] <- {nadya_text} }}",
        f"for (long i = 0; i < n; i++) {{ T v = x[i]; out[i] = {c_text}; }}",
    )


def _horner(write: Callable[[float], str]) -> str:
    return " + v * (".join(map(write, _COEFFICIENTS)) + ")" * (len(_COEFFICIENTS) - 1)


def _function(name: str) -> Kernel:
    return _elementwise(name, f"{name}(v)", f"{name}(v)")


KERNELS = [
    Kernel(
        "sum",
        "let mut s : T = 0\n for (i from 0 to n) { s <- s + x[i] }\n out[0] <- s",
        "T s = 0; for (long i = 0; i < n; i++) s += x[i]; out[0] = s;",
    ),
    Kernel(
        "dot",
        "let mut s : T = 0\n for (i from 0 to n) { s <- s + x[i] * y[i] }\n out[0] <- s",
        "T s = 0; for (long i = 0; i < n; i++) s += x[i] * y[i]; out[0] = s;",
    ),
    _elementwise("polynomial", _horner(str), _horner("(T){}".format)),
    Kernel(
        "n-body",
        """for (i from 0 to n) {
            let mut ax : T, ay : T, az : T = 0, 0, 0
            for (j from 0 to n) {
                let dx, dy, dz = x[j] - x[i], x[n + j] - x[n + i], x[2 * n + j] - x[2 * n + i]
                let d = dx * dx + dy * dy + dz * dz + 0.01
                let s = y[j] / (d * sqrt(d))
                ax <- ax + dx * s
                ay <- ay + dy * s
                az <- az + dz * s
            }
            out[i] <- ax
            out[n + i] <- ay
            out[2 * n + i] <- az
        }""",
        """for (long i = 0; i < n; i++) {
            T ax = 0, ay = 0, az = 0;
            for (long j = 0; j < n; j++) {
                T dx = x[j] - x[i], dy = x[n + j] - x[n + i], dz = x[2 * n + j] - x[2 * n + i];
                T d = dx * dx + dy * dy + dz * dz + (T)0.01;
                T s = y[j] / (d * sqrt(d));
                ax += dx * s; ay += dy * s; az += dz * s;
            }
            out[i] = ax; out[n + i] = ay; out[2 * n + i] = az;
        }""",
        sizes=(1_000, 4_096),
    ),
    *map(_function, ("exp", "tanh")),
]
OTHERS = [
    Kernel(
        "sum of exp",
        "let mut s : T = 0\n for (i from 0 to n) { out[i] <- exp(x[i])\n s <- s + out[i] }\n out[0] <- s",
        "T s = 0; for (long i = 0; i < n; i++) { out[i] = exp(x[i]); s += out[i]; } out[0] = s;",
    ),
    Kernel(
        "normalise",
        "for (i from 0 to n) { out[i] <- x[i] / y[0] }",
        "for (long i = 0; i < n; i++) out[i] = x[i] / y[0];",
    ),
    *map(_function, ("log", "sin", "cos", "erf")),
    _elementwise("pow", "pow(v, y[i])", "pow(v, y[i])"),
]

_NADYA = """
fun once(x : &tensor<T, 1>, y : &tensor<T, 1>, out : &mut tensor<T, 1>, n : idx) {{ opt: {{ {} }} }}
fun repeat(x : &tensor<T, 1>, y : &tensor<T, 1>, out : &mut tensor<T, 1>, n : idx, times : idx) {{
    let mut left = times
    while (left > 0) {{
        once(x, y, out, n)
        left <- left - 1
    }}
}}"""
_C = """
#include <tgmath.h>
__attribute__((noinline)) void once(const T *restrict x, const T *restrict y, T *restrict out, long n) {{ {} }}
void repeat(const T *x, const T *y, T *out, long n, long times) {{
    for (long round = 0; round < times; round++) {{ once(x, y, out, n); __asm__ volatile("" ::: "memory"); }}
}}"""

Contender = Callable[[np.ndarray, np.ndarray, np.ndarray, int, int], object]


def _from_c(command: list[str], kernel: Kernel, dtype: type, library: Path) -> Contender:
    arguments = [*command, *_FLAGS, f"-DT={'float' if dtype is np.float32 else 'double'}", "-xc", "-", "-o", library]
    subprocess.run([*arguments, "-lmvec", "-lm"], input=_C.format(kernel.c), text=True, check=True)
    repeat = ctypes.CDLL(str(library)).repeat
    repeat.argtypes = [*[np.ctypeslib.ndpointer()] * 3, ctypes.c_long, ctypes.c_long]
    return repeat


def _aligned(values: np.ndarray) -> np.ndarray:
    """So that no run depends on where the allocator happens to put an array."""
    room = np.empty(values.nbytes + 64, np.uint8)
    array = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype)
    array[:] = values
    return array


def _time(contenders: dict[str, Contender], dtype: type, n: int, length: int) -> dict[str, float]:
    """Median microseconds. They take turns, so that all meet the same noise."""
    x, y, out = (_aligned(np.random.default_rng(seed).uniform(0.1, 3, length).astype(dtype)) for seed in range(3))
    results, times = [], {name: [] for name in contenders}
    for run in contenders.values():
        run(x, y, out, n, 1)
        results.append(out.copy())
    for result in results:
        np.testing.assert_allclose(result, results[0], rtol=5e-3, atol=1e-4 * abs(results[0]).max())
    started = time.perf_counter()
    run(x, y, out, n, 8)
    repeats = max(1, int(_SECONDS_PER_ROUND * 8 / (time.perf_counter() - started)))
    for _ in range(_ROUNDS):
        for name, run in contenders.items():
            started = time.perf_counter()
            run(x, y, out, n, repeats)
            times[name].append((time.perf_counter() - started) / repeats)
    return {name: 1e6 * median(samples) for name, samples in times.items()}


def time_kernels(kernels: list[Kernel], dtype: type) -> Iterator[tuple[str, int, dict[str, float]]]:
    with tempfile.TemporaryDirectory() as folder:
        for kernel in kernels:
            text = _NADYA.format(kernel.nadya).replace("T", f"f{8 * np.dtype(dtype).itemsize}")
            contenders = {"Nadya": nadya.loads(text, threads=1).repeat}
            for name, command in _COMPILERS.items():
                if shutil.which(command[0]):
                    contenders[name] = _from_c(command, kernel, dtype, Path(folder, f"{kernel.name}-{name}.so"))
            for n in kernel.sizes if kernel in KERNELS else kernel.sizes[:1]:
                yield kernel.name, n, _time(contenders, dtype, n, 3 * n if kernel.name == "n-body" else n)


if __name__ == "__main__":
    chosen = [kernel for kernel in KERNELS + OTHERS if kernel.name in sys.argv[1:] or not sys.argv[1:]]
    print("| Kernel | Type | n | Nadya, µs | gcc | clang | Ratio to the better |\n" + "| --- " * 7 + "|")
    for number in np.float32, np.float64:
        for kernel_name, size, found in time_kernels(chosen, number):
            ours = found.pop("Nadya")
            figures = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (ours, *found.values())]
            cells = [
                kernel_name,
                f"f{8 * number().itemsize}",
                f"{size:,}",
                *figures,
                f"{ours / min(found.values()):.2f}",
            ]
            print("|", " | ".join(cells), "|", flush=True)
