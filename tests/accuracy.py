"""Measures the error of the transcendentals. `python tests/accuracy.py` prints the table in docs/fast-math.md.

f64 is compared with mpmath, on samples. f32 is compared with our own f64, on every one of its values.
"""

import math
import sys
import warnings
from functools import cache

import numpy as np
from mpmath import mp

import nadya

NAMES = ("exp", "log", "sin", "cos", "tanh", "erf", "pow")
BOUNDS = {"": 2, "opt[approximate]:": 4}

_APPLY = "fun apply(x : tensor<{T}, 1>, y : tensor<{T}, 1>) -> tensor<{T}, 1> {{ {scope}({name}({arguments})) }}"
_ALL_OF_F32 = """
fun worst() -> f64 {{
    let mut found = 0.0
    attr[Parallel : true]
    for (bits from 0 to 0x100000000) {{
        let x = bitcast<f32>(cast<u32>(bits))
        let got, exact = cast<f64>({scope}({name}(x))), {name}(cast<f64>(x))
        let unit = max(bitcast<f64>(bitcast<u64>(exact) & 0x7ff0000000000000), 1.1754943508222875e-38) / 8388608
        let isSame = (got == exact) | (isNaN(got) & isNaN(exact)) | (isInf(got) & (got == cast<f64>(cast<f32>(exact))))
        found <- max(found, select(isSame, 0, abs(got - exact) / unit))
    }}
    found
}}"""


@cache
def compiled(name, type_, scope):
    text = _APPLY.format(T=type_, scope=scope, name=name, arguments="x, y" if name == "pow" else "x")
    return nadya.loads(text).apply


def samples(name, dtype, count, seed=0):
    """All magnitudes, and more where the routine's result is neither trivial nor out of range."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    highest = math.log(info.max)

    def by_bits():
        return np.nan_to_num(random.integers(0, 256, count * info.bits // 8, np.uint8).view(dtype))

    def uniform(limit):
        return random.uniform(-limit, limit, count)

    with np.errstate(all="ignore"):
        if name == "pow":
            x = np.concatenate([abs(by_bits()), 1 + uniform(0.5), 1 + uniform(1e-3), np.sqrt(2) + uniform(0.01)])
            y = random.uniform(-1.05 * highest, highest, len(x)) / np.log(x)
            x, y = np.concatenate([x, uniform(20)]), np.concatenate([y, uniform(30).round()])
            return x.astype(dtype), np.nan_to_num(y).astype(dtype)
        quarters = (2.0 ** abs(uniform(45))).round() * (np.pi / 2)
        near = {"exp": [uniform(highest * 1.06)], "log": [1 + uniform(0.5)], "sin": [quarters], "cos": [quarters]}
        parts = [by_bits(), uniform(1.5), uniform(7), uniform(1) * 2.0 ** uniform(45), *near.get(name, [uniform(20)])]
        x = np.concatenate(parts).astype(dtype)
    return (abs(x) if name == "log" else x), x


def exact_values(name, x, y):
    with mp.workprec(120):
        return [mp.power(a, b) if name == "pow" else getattr(mp, name)(a) for a, b in zip(x.tolist(), y.tolist())]


def worst_against_mpmath(name, dtype, count):
    """For each scope."""
    from nadya.fpcheck.ulps import error_in_ulps
    from nadya.ir.types import SCALARS

    x, y = samples(name, dtype, count)
    if name == "exp":
        x = x.clip(-1e6, 1e6)  # mpmath is slow to find how far out of range the others are.
    exact, type_ = exact_values(name, x, y), SCALARS[f"f{8 * x.itemsize}"]
    results = {scope: compiled(name, type_.name, scope)(x, y).tolist() for scope in BOUNDS}
    return {scope: max(error_in_ulps(*pair, type_) for pair in zip(got, exact)) for scope, got in results.items()}


def worst_of_f32(name, scope):
    if name != "pow":
        return nadya.loads(_ALL_OF_F32.format(name=name, scope=scope)).worst()
    worst = 0
    for seed in range(40):
        x, y = samples(name, np.float32, 1_000_000, seed)
        got, exact = compiled(name, "f32", scope)(x, y), compiled(name, "f64", "")(x.astype(float), y.astype(float))
        with np.errstate(all="ignore"):
            unit = np.ldexp(1.0, np.frexp(np.maximum(abs(exact), 2.0**-126))[1] - 24)
            worst = max(worst, np.where(np.isinf(got) & (got == exact.astype("f4")), 0, abs(got - exact) / unit).max())
    return worst


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # It compares an approximate result exactly, on purpose.
    print("| Function | f32 | f32, approximate | f64 | f64, approximate |\n" + "| --- " * 5 + "|")
    for function in sys.argv[1:] or NAMES:
        errors = [worst_of_f32(function, scope) for scope in BOUNDS]
        errors += worst_against_mpmath(function, np.float64, 100_000).values()
        print(
            f"| `{function}` |", " | ".join(f"{math.ceil(100 * error) / 100:.2f}" for error in errors), "|", flush=True
        )
