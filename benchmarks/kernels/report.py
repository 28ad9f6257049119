"""Results, and their Markdown."""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean, median
from typing import NamedTuple

from suite import FROM_C

BEST = "the best peer"
_MEAN_TARGETS = {"NumPy": 2, "Numba": 6, "gcc": 2, "clang": 2, "JAX": 2, BEST: 1.3}
_WORST_TARGET, _GEMM_TARGET, _FROM_C_TARGET = 0.9, 1, 1.1


class Result(NamedTuple):
    title: str
    times: dict[str, float]
    """Milliseconds, by contender."""
    startup: dict[str, dict[str, float]]
    """Milliseconds, by contender and stage."""
    wrong: list[str]
    """The contenders whose result was wrong. They are not timed."""

    def peer_time(self, peer: str) -> float | None:
        if peer == BEST:
            return min((time for name, time in self.times.items() if name != "Nadya"), default=None)
        return self.times.get(peer)

    def speed_over(self, peer: str) -> float | None:
        ours, theirs = self.times.get("Nadya"), self.peer_time(peer)
        return theirs / ours if ours and theirs else None


def _figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    return (f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")) + unit


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _header(*cells: str) -> str:
    return f"{_row(cells)}\n{_row(['---', *['---:'] * (len(cells) - 1)])}"


def times_header(names: list[str]) -> str:
    ratio = "Time over the JIT's" if FROM_C in names else "Speed over the best peer"
    return _header("Kernel, ms", *names, *[ratio] * (len(names) > 1))


def times_row(result: Result, names: list[str]) -> str:
    times = ["**wrong**" if name in result.wrong else _figure(result.times.get(name)) for name in names]
    return _row([result.title, *times, *[_figure(result.speed_over(BEST), "x")] * (len(names) > 1)])


def summary(results: list[Result]) -> Iterator[str]:
    def row(what: str, speed: float, target: float) -> str:
        return _row([what, _figure(speed, "x"), f"≥ {target}: {'met' if speed >= target else 'missed'}"])

    compared = [(speed, result.title) for result in results if (speed := result.speed_over(BEST))]
    if not compared:
        if ours := [result.times["Nadya"] for result in results if "Nadya" in result.times]:
            yield f"Geometric mean: {_figure(geometric_mean(ours))} ms"
        return
    yield _header("Nadya's speed", "Measured", "Target")
    for peer, target in _MEAN_TARGETS.items():
        if speeds := [speed for result in results if (speed := result.speed_over(peer))]:
            yield row(f"over {peer}, geometric mean of {len(speeds)}", geometric_mean(speeds), target)
    speed, title = min(compared)
    yield row(f"over the best peer, at worst ({title})", speed, _WORST_TARGET)
    for result in results:
        if result.title.startswith("gemm") and (speed := result.speed_over("NumPy")):
            yield row(f"over OpenBLAS, {result.title}", speed, _GEMM_TARGET)


def from_c_summary(results: list[Result]) -> str:
    ratios = {result.title: ratio for result in results if (ratio := result.speed_over(FROM_C))}
    worst, compiling = max(ratios, key=ratios.__getitem__), [result.startup[FROM_C]["cold"] for result in results]
    return (
        f"Time from C over the JIT's (target ≤ {_FROM_C_TARGET}): {_figure(geometric_mean(ratios.values()), 'x')} in "
        f"geometric mean, and {_figure(ratios[worst], 'x')} at worst ({worst}). `nadya compile` of one kernel takes "
        f"{_figure(min(compiling))} to {_figure(max(compiling))} ms."
    )


def first_calls(results: list[Result]) -> Iterator[str]:
    yield _header("First call less the run, ms", "Nadya, empty cache", "Numba", "Ratio (≤ 1)", "Nadya, warm cache")
    for result in results:
        ours, numba = result.startup["Nadya"], result.startup.get("Numba", {}).get("cold")
        figures = [ours["cold"], numba, numba and ours["cold"] / numba]
        yield _row([result.title, *map(_figure, figures), f"{ours['warm']:.1f}"])
    cold, warm = (median(result.startup["Nadya"][stage] for result in results) for stage in ("cold load", "warm load"))
    yield (
        f"\nBefore each first call, a fresh `nadya.load` of the suite's whole file takes {_figure(cold)} ms with an "
        f"empty cache and {_figure(warm)} ms with a warm one."
    )
