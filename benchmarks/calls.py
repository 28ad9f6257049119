"""What a call from Python costs beside its work, and what the first one costs with and without the cache."""

import json
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import nadya

_ELEMENTS, _CALLS, _ROUNDS, _KERNELS, _PROCESSES = 8, 20_000, 25, 12, 5
_STATES = ("cold", "cached")
_SOURCE = """
fun add(out : &mut tensor<f32, (n,)>, a : tensor<f32, (n,)>, b : tensor<f32, (n,)>) { out <- a + b }
fun blend(a : tensor<f32, 1>, b : tensor<f32, 1>, c : tensor<f32, 1>) -> tensor<f32, 1> { a * b + c }
fun at(a : tensor<f32, 1>, i : idx, by : f32) -> f32 { a[i] * by }
template </T/>
fun addAny(out : &mut tensor<T>, a : tensor<T>, b : tensor<T>) { out <- a + b }
"""
_KERNEL = """
fun kernel{number}(out : &mut tensor<f32, (m, n)>, a : tensor<f32, (m, k)>, b : tensor<f32, (k, n)>) {{
    for (i from 0 to m) for (j from 0 to n) {{
        let mut total = {number}f32
        for (p from 0 to k) total <- total + a[i, p] * b[p, j]
        out[i, j] <- exp(total)
    }}
}}
"""
_NUMBA_KERNEL = """
@numba.njit(cache=True)
def kernel{number}(out, a, b):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = numba.float32({number})
            for p in range(a.shape[1]):
                total += a[i, p] * b[p, j]
            out[i, j] = math.exp(total)
"""


def add(out: Any, a: Any, b: Any) -> None:
    for i in range(len(out)):
        out[i] = a[i] + b[i]


def blend(a: Any, b: Any, c: Any) -> Any:
    return a * b + c


def at(a: Any, i: int, by: float) -> Any:
    return a[i] * by


def time_calls() -> dict[str, dict[str, float]]:
    """Median microseconds, by kind of call and implementation. They take turns, so that all meet the same noise."""
    kernels = nadya.loads(_SOURCE)
    a, b, c = (np.arange(_ELEMENTS, dtype=np.float32) for _ in range(3))
    cases = {
        "three small arrays": (kernels.add, add, (c, a, b)),
        "three small arrays, and a new one": (kernels.blend, blend, (a, b, c)),
        "an array and two scalars, giving a scalar": (kernels.at, at, (a, 3, 0.5)),
        "three small arrays, to a template of open rank": (kernels.addAny, add, (c, a, b)),
    }
    return {what: _race(_contenders(ours, plain), arguments) for what, (ours, plain, arguments) in cases.items()}


def _contenders(ours: Callable[..., Any], plain: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    try:
        import numba
    except ImportError:
        return {"Nadya": ours}
    return {"Nadya": ours, "Numba": numba.njit(plain)}


def _race(contenders: dict[str, Callable[..., Any]], arguments: tuple[Any, ...]) -> dict[str, float]:
    results = [function(*arguments) for function in contenders.values() for _ in range(2)]
    assert all(np.array_equal(result, results[0]) for result in results)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(_ROUNDS):
        for name, function in contenders.items():
            names = dict(zip("fxyz", (function, *arguments)))
            times[name].append(timeit.timeit("f(x, y, z)", number=_CALLS, globals=names))
    return {name: 1e6 * median(samples) / _CALLS for name, samples in times.items()}


def time_starts(folder: Path) -> dict[str, dict[str, float]]:
    """Median milliseconds, by step and implementation, in a new process with an empty cache and then in another."""
    (folder / "dozen.ndy").write_text("".join(_KERNEL.format(number=number) for number in range(_KERNELS)))
    (folder / "dozen.py").write_text(
        "import math, numba\n" + "".join(_NUMBA_KERNEL.format(number=number) for number in range(_KERNELS))
    )
    times: dict[str, dict[str, list[float]]] = {}
    for number, name, state in product(range(_PROCESSES), ["Nadya", "Numba"][: 1 + bool(find_spec("numba"))], _STATES):
        cache = str(folder / f"{name}{number}")
        environment = {**os.environ, "NADYA_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache}
        steps = json.loads(subprocess.check_output([sys.executable, __file__, name, str(folder)], env=environment))
        for step, milliseconds in steps.items():
            times.setdefault(f"{step}, {state}", {}).setdefault(name, []).append(milliseconds)
    return {step: {name: median(samples) for name, samples in own.items()} for step, own in times.items()}


def _start(name: str, folder: str) -> dict[str, float]:
    """In a process of its own, once the implementation is imported."""
    if name == "Nadya":
        load = partial(nadya.load, os.path.join(folder, "dozen.ndy"))
    else:
        import_module("numba")
        sys.path.append(folder)
        load = partial(import_module, "dozen")
    arrays = [np.zeros((4, 4), np.float32) for _ in range(3)]
    moments = [time.perf_counter()]
    kernels = load()
    for number in range(_KERNELS):
        moments.append(time.perf_counter())
        getattr(kernels, f"kernel{number}")(*arrays)
    loading, first, *later = 1000 * np.diff([*moments, time.perf_counter()])
    return {
        "loading a dozen kernels": loading,
        "the process's first call": first,
        "a later kernel's first call": median(later),
    }


if __name__ == "__main__":
    print(json.dumps(_start(*sys.argv[1:])))
