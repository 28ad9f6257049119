"""Parallel loops, called from Python, and the memory of a pipeline of large tensors."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np

import nadya

try:
    import numba
except ImportError:
    numba = None

Key = TypeVar("Key", bound=Hashable)

_SOURCE = """
fun mandelbrot(out : &mut tensor<i32, (h, w)>) {
    attr[Parallel : true]
    for (row from 0 to h) {
        for (column from 0 to w) {
            let real, imaginary = cast<f64>(column) * 3 / cast<f64>(w) - 2, cast<f64>(row) * 2 / cast<f64>(h) - 1
            let mut x, y, steps = 0.0, 0.0, 0
            while (steps < 300 && x * x + y * y < 4) {
                let next = x * x - y * y + real
                y <- 2 * x * y + imaginary
                x <- next
                steps <- steps + 1
            }
            out[row, column] <- steps
        }
    }
}

fun often(t : &mut tensor<i64, (n,)>, times : idx) {
    for (round from 0 to times) {
        attr[Parallel : true]
        for (i from 0 to n) { while (t[i] != round) t[i] <- round }
    }
}
"""
_ENTRIES, _STAGE_MIB = 20_000, 256


def mandelbrot(out: Any) -> None:
    h, w = out.shape
    for row in numba.prange(h):
        for column in range(w):
            real, imaginary, x, y, steps = column * 3 / w - 2, row * 2 / h - 1, 0.0, 0.0, 0
            while steps < 300 and x * x + y * y < 4:
                x, y, steps = x * x - y * y + real, 2 * x * y + imaginary, steps + 1
            out[row, column] = steps


def often(t: Any, times: int) -> None:
    for round_ in range(times):
        for i in numba.prange(len(t)):
            while t[i] != round_:
                t[i] = round_


def _medians(contenders: dict[Key, Callable[[], object]]) -> dict[Key, float]:
    """Seconds. The first round compiles, and is not counted."""
    times: dict[Key, list[float]] = {name: [] for name in contenders}
    for _ in range(12):
        for name, run in contenders.items():
            time.sleep(0.3)  # So that no peer's threads are still spinning.
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: median(samples[1:]) for name, samples in times.items()}


def time_on_threads() -> dict[tuple[str, int], float]:
    functions = {("Nadya", threads): nadya.loads(_SOURCE, threads=threads).mandelbrot for threads in (1, 2)}
    if numba:
        numba.set_num_threads(2)
        functions["Numba", 2] = numba.njit(parallel=True)(mandelbrot)
    images = {name: np.zeros((600, 900), np.int32) for name in functions}
    times = _medians({name: partial(function, images[name]) for name, function in functions.items()})
    assert all(np.array_equal(image, images["Nadya", 1]) for image in images.values())
    return {name: 1000 * seconds for name, seconds in times.items()}


def time_empty_loop() -> dict[str, float]:
    """Microseconds for a loop of two trivial iterations on two threads. A `while` keeps the loops as written."""
    functions = {"Nadya": nadya.loads(_SOURCE, threads=2).often}
    if numba:
        functions["Numba"] = numba.njit(parallel=True)(often)
    times = _medians({name: partial(function, np.zeros(2, np.int64), _ENTRIES) for name, function in functions.items()})
    return {name: 1e6 * seconds / _ENTRIES for name, seconds in times.items()}


def pipeline_memory(command: str) -> tuple[float, str, float]:
    """The peak resident size of `nadya run`, in MiB, with ten stages and with two."""

    def peak(stages: int) -> float:
        text = "fun stage(t : tensor<f32, 1>) -> tensor<f32, 1> { reverse(t, 0) + 1 }\n"
        text += f"let t1 = tensor(({_STAGE_MIB << 18},), 1.0f)\n"
        text += "".join(f"let t{n + 1} = stage(t{n})\n" for n in range(1, stages)) + f"assert(t{stages}[7] == {stages})"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "main.ndy").write_text(text)
            _, status, usage = os.wait4(subprocess.Popen([command, "run", "--no-cache", folder]).pid, 0)
        assert status == 0
        return usage.ru_maxrss / 1024

    return peak(10), "two stages", peak(2)
