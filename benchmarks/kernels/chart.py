"""Draws each contender's speed relative to the best peer, with a panel for each thread count."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from report import BEST, Result

# Okabe and Ito's colours, each with a shape of its own, and a height in its row so that ties stay visible.
_STYLES = {
    "Nadya": ("#0072B2", "o", 0),
    "NumPy": ("#E69F00", "s", -0.3),
    "Numba": ("#009E73", "^", -0.15),
    "gcc": ("#CC79A7", "D", 0),
    "clang": ("#D55E00", "v", 0.15),
    "JAX": ("#555555", "x", 0.3),
}
# Anything slower is drawn at this edge, so that the close races stay legible.
_FLOOR = 1 / 32


def draw(runs: dict[int, list[Result]], path: Path) -> None:
    titles = [result.title for result in next(iter(runs.values()))]
    figure = Figure(figsize=(3 + 4.5 * len(runs), 1.6 + 0.4 * len(titles)), layout="constrained")
    panels = figure.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)[0]
    top = max(2, *(result.speed_over(BEST) or 0 for results in runs.values() for result in results))
    for panel, (threads, results) in zip(panels, runs.items()):
        for name, (colour, marker, height) in _STYLES.items():
            points = [
                (max(best / result.times[name], _FLOOR), row + height)
                for row, result in enumerate(results)
                if name in result.times and (best := result.peer_time(BEST))
            ]
            if points:
                size, layer = (90, 3) if name == "Nadya" else (22, 4)
                panel.scatter(*zip(*points), size, colour, marker=marker, label=name, zorder=layer)
        for row, result in enumerate(results):
            if speed := result.speed_over(BEST):
                place = panel.get_yaxis_transform()
                panel.text(0.99, row, f"{speed:.2f}x", transform=place, ha="right", va="center", c=_STYLES["Nadya"][0])
            if row % 2 == 0:
                panel.axhspan(row - 0.5, row + 0.5, color="#F2F2F2", zorder=0)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=f"{threads} thread{'s' * (threads > 1)}", xscale="log", xlim=(_FLOOR / 1.3, 2.6 * top))
        panel.xaxis.set_major_locator(LogLocator(2, numticks=20))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter(FuncFormatter(_tick))
        panel.tick_params(left=False)
    panels[0].set_yticks(range(len(titles)), titles)
    panels[0].set_ylim(len(titles) - 0.5, -0.5)
    figure.supxlabel("Speed relative to each kernel's best peer (log scale; right is faster)", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    # The same figures then give the same file.
    with rc_context({"svg.hashsalt": "kernels"}):
        figure.savefig(path, dpi=130, metadata={"Date": None})


def _tick(value: float, _position: int) -> str:
    text = f"{value:g}" if value >= 1 else f"1/{1 / value:g}"
    return f"≤{text}" if value <= _FLOOR else text
