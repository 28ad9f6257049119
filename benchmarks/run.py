"""Times Nadya beside its peers, in one run, and prints a Markdown table. A peer that is not on PATH is left out."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from after_edit import time_requests
from calls import time_calls, time_starts
from closures import time_fib, time_handed_closure, time_list
from commands import NADYA, NADYA_LS, time_command
from editing import Timings, time_server
from kernel import time_kernel
from parallel import pipeline_memory, time_empty_loop, time_on_threads
from programs import SUBVIEWS, mistake_in, program, project, with_generated_code, with_live_subviews

_FILES = _SUBVIEWS = 50


class Row(NamedTuple):
    what: str
    ours: float
    peer: str
    theirs: float | None
    target: float | None = None
    """The highest ratio of ours to theirs that meets the target."""
    unit: str = "ms"

    def __str__(self) -> str:
        def figure(value: float) -> str:
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

        if self.theirs is None:
            return f"| {self.what} | {figure(self.ours)} | {self.peer}: not installed | | |"
        ratio = self.ours / self.theirs
        verdict = f"≤ {self.target:.3g}: {'met' if ratio <= self.target else 'missed'}" if self.target else ""
        return f"| {self.what} | {figure(self.ours)} | {self.peer}: {figure(self.theirs)} | {ratio:.3g} | {verdict} |"


def editing(folder: Path, lines: int) -> Iterator[Row]:
    clangd = shutil.which("clangd-22") or shutil.which("clangd")
    ours = time_server([NADYA_LS, "--stdio"], folder / f"k{lines}.ndy", "borrow-conflict", mistake_in("ndy", lines))
    theirs = (
        time_server([clangd], folder / f"k{lines}.cpp", "undeclared_var_use", mistake_in("cpp", lines))
        if clangd
        else None
    )
    size, is_large = f"{lines:,} lines", lines == 10_000
    yield Row(f"edit to error, {size}", ours.edit_ms, "clangd", theirs and theirs.edit_ms, 0.1 if is_large else 0.5)
    yield Row(f"warm hover, {size}", ours.hover_ms, "clangd", theirs and theirs.hover_ms, 4)
    yield Row(f"open to diagnostics, {size}", ours.open_ms, "clangd", theirs and theirs.open_ms)
    memory = theirs and theirs.memory_mib
    yield Row(f"server's peak memory, {size}", ours.memory_mib, "clangd", memory, 1 if is_large else None, "MiB")
    if is_large:
        for what, timings in harder_edits(folder, lines):
            yield Row(f"edit to error, {size}, {what}", timings.edit_ms, "clangd", theirs and theirs.edit_ms, 0.1)
        for request, usual, first in time_requests([NADYA_LS, "--stdio"], folder, lines):
            what = f"edit to {request.name} (first {first:,.0f} ms)"
            yield Row(what, usual, "clangd", theirs and theirs.edit_ms, request.target)


def harder_edits(folder: Path, lines: int) -> Iterator[tuple[str, Timings]]:
    server, root = [NADYA_LS, "--stdio"], folder / "project"
    root.mkdir()
    for name, text in project(_FILES, lines).items():
        (root / name).write_text(text)
    mistake, entry = mistake_in("ndy", lines // _FILES), root / f"m{_FILES - 1}.ndy"
    yield f"in {_FILES} files", time_server(server, root / "m0.ndy", "borrow-conflict", mistake, [entry])
    text, mistakes = with_generated_code(lines)
    (folder / "generated.ndy").write_text(text)
    for name, mistake in mistakes.items():
        yield (
            f"templates and splices, {name}",
            time_server(server, folder / "generated.ndy", "borrow-conflict", mistake),
        )
    for name, subview in SUBVIEWS.items():
        text, mistake = with_live_subviews(lines, subview, _SUBVIEWS)
        (folder / "many.ndy").write_text(text)
        yield f"{_SUBVIEWS} live subviews, {name}", time_server(server, folder / "many.ndy", "borrow-conflict", mistake)


def checking(folder: Path, lines: int) -> Iterator[Row]:
    rustc = ["rustc", "--emit=metadata", "--crate-type=lib", f"k{lines}.rs"]
    ours = time_command([NADYA, "check", f"k{lines}.ndy"], folder, cold=True)
    theirs = time_command(rustc, folder) if shutil.which("rustc") else None
    yield Row(f"cold `nadya check`, {lines:,} lines", ours, "rustc", theirs, 4 if lines == 10_000 else None)


def hello_world(folder: Path) -> Iterator[Row]:
    (folder / "hello.ndy").write_text('print("hello")\n')
    (folder / "hello.mojo").write_text('def main():\n    print("hello")\n')
    mojo = time_command(["mojo", "run", "hello.mojo"], folder) if shutil.which("mojo") else None
    for state, target in ("cold", 0.25), ("cached", 0.1):
        ours = time_command([NADYA, "run", "hello.ndy"], folder, runs=15, cold=state == "cold")
        yield Row(f"`nadya run` of hello world, {state}", ours, "warm Mojo", mojo, target)


def kernel() -> Iterator[Row]:
    times = time_kernel()
    for peer, target in ("Numba", 1), ("Numba, as a loop", None), ("NumPy", 1 / 1.8):
        yield Row("`a*b + c*d - e`, 4M f32, from Python", times["Nadya"], peer, times.get(peer), target)


def calls(folder: Path) -> Iterator[Row]:
    for what, times in time_calls().items():
        yield Row(f"a call with {what}", times["Nadya"], "Numba", times.get("Numba"), 2, "µs")
    for what, times in time_starts(folder).items():
        yield Row(what, times["Nadya"], "Numba", times.get("Numba"))


def parallel() -> Iterator[Row]:
    times = time_on_threads()
    yield Row("Mandelbrot, two threads", times["Nadya", 2], "one thread", times["Nadya", 1], 1 / 1.8)
    yield Row("Mandelbrot, two threads", times["Nadya", 2], "Numba's `prange`", times.get(("Numba", 2)))
    entering = time_empty_loop()
    yield Row("entering a parallel loop", entering["Nadya"], "Numba's `prange`", entering.get("Numba"), unit="µs")
    yield Row("peak memory of ten stages", *pipeline_memory(NADYA), 1.02, "MiB")


def closures(folder: Path) -> Iterator[Row]:
    times = time_fib(folder)
    yield Row("`fib 38` as a closure", times["Nadya"], "clang -O2", times.get("clang"), 1.2)
    times = time_handed_closure()
    yield Row("a closure handed to a loop", times["byClosure"], "the loop written out", times["byHand"], 1.05)
    for length in 250_000, 1_000_000, 4_000_000:
        times = time_list(length)
        yield Row(f"sorting, folding and freeing a list of {length:,}", times["Nadya"], "Python", times["Python"])


def rows(folder: Path) -> Iterator[Row]:
    for lines in 1_000, 10_000:
        for language in "ndy", "cpp", "rs":
            (folder / f"k{lines}.{language}").write_text(program(language, lines))
        yield from editing(folder, lines)
        yield from checking(folder, lines)
    yield from hello_world(folder)
    yield from kernel()
    yield from calls(folder)
    yield from parallel()
    yield from closures(folder)


if __name__ == "__main__":
    print("| What | Nadya | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(scratch)):
            print(row, flush=True)
