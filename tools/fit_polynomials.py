"""Prints compiler/nadya/core/Math/Polynomials.ndy. `make polynomials` runs it.

Each polynomial is a minimax fit, under a weight that turns its error into the relative error of the routine's result.
Coefficients are rounded one at a time, lowest first, and the others are fitted again to make up for it.
"""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf

mp.prec = 240
_POINTS = 500
_ROUNDS = 8

Function = Callable[[mpf], mpf]


class Fit(NamedTuple):
    meaning: str
    target: Function
    weight: Function
    low: float
    high: float
    terms: int


def fits(single: bool) -> dict[str, Fit]:
    def pick(for_f32: int, for_f64: int) -> int:
        return for_f32 if single else for_f64

    def exp(terms: int) -> Fit:
        meaning = "(exp(x) - 1 - x) / x², for |x| up to log(2) / 2"
        return Fit(meaning, lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.exp(x), -0.3467, 0.3467, terms)

    def even(meaning: str, whole: Function, start: Function, power: int, limit: float, terms: int) -> Fit:
        def target(x: mpf) -> mpf:
            return (whole(mp.sqrt(x)) - start(mp.sqrt(x))) / mp.sqrt(x) ** power

        meaning = f"{meaning}, for x = s² and |s| up to {limit}"
        return Fit(meaning, target, lambda x: mp.sqrt(x) ** power / whole(mp.sqrt(x)), 0, limit**2, terms)

    def erf_weight(x: mpf) -> mpf:
        """The floor keeps the fit sane where erfc is too small to matter."""
        return mp.erfc(1 + x) + mp.ldexp(1, pick(-21, -50))

    def log(s: mpf) -> mpf:
        return 2 * mp.atanh(s)

    return {
        "exp": exp(pick(5, 11)),
        "roughExp": exp(pick(4, 10)),
        "log": even("(2 atanh(s) - 2 s) / s³", log, lambda s: 2 * s, 3, 0.1716, pick(3, 7)),
        "logTail": even(
            "(2 atanh(s) - 2 s - 2 s³ / 3) / s⁵", log, lambda s: 2 * s + 2 * s**3 / 3, 5, 0.1716, pick(3, 7)
        ),
        "sin": even("(sin(s) - s) / s³", mp.sin, mpf, 3, 0.8, pick(3, 6)),
        "wideSin": even("(sin(s) - s) / s³", mp.sin, mpf, 3, 1.585, pick(4, 7)),
        "cos": even("(cos(s) - 1) / s²", mp.cos, lambda s: 1, 2, 0.8, pick(4, 7)),
        "tanh": even("(tanh(s) - s) / s³", mp.tanh, mpf, 3, 0.625, pick(5, 11)),
        "erf": even("(erf(s) - s) / s", mp.erf, mpf, 1, 1, pick(6, 12)),
        "erfTail": Fit(
            "log(erfc(1 + x)), from 0 until erf rounds to 1",
            lambda x: mp.log(mp.erfc(1 + x)),
            erf_weight,
            0,
            pick(3, 5),
            pick(6, 17),
        ),
    }


def remez(points: list[mpf], values: list[mpf], weights: list[mpf], powers: range) -> list[mpf]:
    count = len(powers) + 1
    chosen = [int((position + 0.5) * len(points) / count) for position in range(count)]
    best: tuple[mpf, list[mpf]] = mp.inf, []
    for _ in range(_ROUNDS):
        rows = [[*(points[at] ** power for power in powers), (-1) ** k / weights[at]] for k, at in enumerate(chosen)]
        *coefficients, _ = mp.lu_solve(rows, [values[at] for at in chosen])
        errors = [
            weight * (value - x ** powers[0] * mp.polyval(coefficients, x, asc=True))
            for x, value, weight in zip(points, values, weights)
        ]
        best = min(best, (max(map(abs, errors)), coefficients))
        runs = groupby(enumerate(errors), lambda pair: pair[1] > 0)
        peaks = [max(run, key=lambda pair: abs(pair[1]))[0] for _, run in runs]
        while len(peaks) > count:
            del peaks[0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1]
        if peaks == chosen or len(peaks) < count:
            break
        chosen = peaks
    return best[1]


def coefficients_of(fit: Fit, dtype: type[np.floating]) -> list[np.floating]:
    middle, radius = mpf(fit.low + fit.high) / 2, mpf(fit.high - fit.low) / 2
    points = [middle - radius * mp.cospi(mpf(2 * k + 1) / (2 * _POINTS)) for k in range(_POINTS)]
    values, weights, found = list(map(fit.target, points)), list(map(fit.weight, points)), []
    for power in range(fit.terms):
        # Across 0, an odd power of x would flip the sign of the error.
        signed = [weight * mp.sign(x) ** power for x, weight in zip(points, weights)]
        found.append(dtype(float(remez(points, values, signed, range(power, fit.terms))[0])))
        values = [value - mpf(float(found[-1])) * x**power for x, value in zip(points, values)]
    return found


def write_horner(coefficients: list[np.floating]) -> list[str]:
    texts = [str(coefficient) for coefficient in coefficients]
    *lower, top = [texts[at : at + 3] for at in range(0, len(texts), 3)]
    innermost = [top[0], f"fma({top[-1]}, x, {top[0]})", f"Self::degree2(x, {', '.join(top)})"][len(top) - 1]
    steps = [innermost, *(f"Self::degree3(x, {', '.join(three)}, rest)" for three in reversed(lower))]
    return [*(f"let rest{' : T' * (step == top[0])} = {step}" for step in steps[:-1]), steps[-1]]


def main() -> None:
    print("// Minimax polynomials for Elementary.ndy. tools/fit_polynomials.py writes this file.\n")
    print("template </T, isSingle : bool/>\nstruct Polynomials {")
    print("    fun degree2(x : T, a : T, b : T, c : T) -> T { fma(fma(c, x, b), x, a) }")
    print("    fun degree3(x : T, a : T, b : T, c : T, d : T) -> T { fma(fma(fma(d, x, c), x, b), x, a) }")
    for (name, single), double in zip(fits(True).items(), fits(False).values()):
        print(f"\n    /// {single.meaning}.\n    fun {name}(x : T) -> T {{")
        for header, fit, dtype in ("if (isSingle) {", single, np.float32), ("} else {", double, np.float64):
            print(" " * 8 + header, *write_horner(coefficients_of(fit, dtype)), sep="\n" + " " * 12)
        print("        }\n    }")
    print("}")


if __name__ == "__main__":
    main()
