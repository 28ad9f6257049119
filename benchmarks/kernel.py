"""`a*b + c*d - e` on 4M floats, called from Python. Each call allocates its result."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

import nadya

_ELEMENTS, _ROUNDS = 4 << 20, 60
_SOURCE = """
fun blend(a : tensor<f32, 1>, b : tensor<f32, 1>, c : tensor<f32, 1>, d : tensor<f32, 1>, e : tensor<f32, 1>) ->
    tensor<f32, 1> { a*b + c*d - e }
"""


def blend(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    return a * b + c * d - e


def blend_in_a_loop(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    result = np.empty_like(a)
    for i in range(len(a)):
        result[i] = a[i] * b[i] + c[i] * d[i] - e[i]
    return result


def time_kernel() -> dict[str, float]:
    """Median milliseconds, by implementation. They take turns, so that all meet the same noise."""
    contenders: dict[str, Callable[..., Any]] = {"Nadya": nadya.loads(_SOURCE, threads=1).blend, "NumPy": blend}
    try:
        import numba

        contenders["Numba"] = numba.njit(blend)
        contenders["Numba, as a loop"] = numba.njit(blend_in_a_loop)
    except ImportError:
        pass
    arrays = [np.random.default_rng(seed).random(_ELEMENTS, np.float32) for seed in range(5)]
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for function in contenders.values():
        assert np.array_equal(function(*arrays), blend(*arrays))
    for _ in range(_ROUNDS // 10):
        for name, function in contenders.items():
            for _ in range(10):
                started = time.perf_counter()
                function(*arrays)
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * median(samples) for name, samples in times.items()}
