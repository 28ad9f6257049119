"""Times checking, editing, renaming and compiling as programs grow, and a long session of edits."""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from commands import NADYA, NADYA_LS, time_command
from editing import Client
from large_programs import LAYOUTS, Layout
from programs import program

_SIZES = (1_000, 10_000, 100_000)
_EDITS, _RENAMES, _EDITS_OF_SESSION = 15, 5, 10_000
_SECONDS_TO_SETTLE = 0.5


def cost_of(*arguments: str, folder: Path) -> str:
    started = time.perf_counter()
    process = subprocess.Popen([NADYA, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - started:.3g} s, {usage.ru_maxrss / 1024:,.0f} MiB"


class Editor:
    """It has the project's folder and its edited file open."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        self.layout, self.uri, self.version = layout, (folder / layout.edited).as_uri(), 0
        self.client, self.choose = Client([NADYA_LS, "--stdio"], root=folder), random.Random(2)
        started = time.perf_counter()
        opened = {"uri": self.uri, "languageId": "nadya", "version": 0, "text": layout.texts[layout.edited]}
        self.client.notify("textDocument/didOpen", {"textDocument": opened})
        assert self.client.diagnostics(0) == []
        self.opening_ms = 1000 * (time.perf_counter() - started)

    def change(self, line: int, removed: int, inserted: str, errors: int) -> float:
        self.version, started = self.version + 1, time.perf_counter()
        self.client.change(self.uri, self.version, line, removed, inserted)
        assert len(self.client.diagnostics(self.version)) == errors
        return 1000 * (time.perf_counter() - started)

    def make_and_undo_mistake(self) -> tuple[float, float]:
        line = self.choose.choice(self.layout.mistake.lines)
        return self.change(line, 0, self.layout.mistake.text.format(self.version), 1), self.change(line, 1, "", 0)

    def rename(self) -> float:
        text = self.layout.texts[self.layout.edited]
        position = {"line": text.count("\n", 0, text.index(f"fun {self.layout.renamed}")), "character": 4}
        params = {"textDocument": {"uri": self.uri}, "position": position, "newName": "softened"}
        started = time.perf_counter()
        changes = self.client.request("textDocument/rename", params)["changes"]
        elapsed = time.perf_counter() - started
        assert sum(map(len, changes.values())) == sum(t.count(self.layout.renamed) for t in self.layout.texts.values())
        return 1000 * elapsed

    def wait_until_idle(self) -> None:
        before = -1.0
        while (now := self.client.cpu_seconds()) > before + 0.03:
            before = now
            time.sleep(_SECONDS_TO_SETTLE)


@contextmanager
def written(layout: Layout) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.environ["NADYA_CACHE_DIR"] = f"{name}/.cache"
        for path, text in layout.texts.items():
            Path(name, path).write_text(text)
        yield Path(name)


def figures(layout: Layout, compiles: bool) -> list[str]:
    with written(layout) as folder:
        checks = [cost_of("check", folder=folder) for _ in ("cold", "repeated")]
        editor, edits, renames = Editor(folder, layout), [], []
        for number in range(_EDITS):
            editor.wait_until_idle()
            edits.append(editor.make_and_undo_mistake()[0])
            renames += [editor.rename()] if number >= _EDITS - _RENAMES else []
        memory = editor.client.memory_mib("VmHWM")
        editor.client.stop()
        compiling = cost_of("compile", "main.ndy", "-mcpu=native", "-o", "out", folder=folder) if compiles else ""
    editing = [f"{median(edits):,.1f} ms", f"{median(renames):,.0f} ms (first {renames[0]:,.0f})", f"{memory:,.0f} MiB"]
    return [checks[0], checks[1].partition(",")[0], *editing, compiling]


def long_session(layout: Layout) -> str:
    with written(layout) as folder:
        editor, times, memory = Editor(folder, layout), [], []
        editor.wait_until_idle()
        while len(times) < _EDITS_OF_SESSION:
            times += editor.make_and_undo_mistake()
            memory += [f"{editor.client.memory_mib('VmRSS'):.1f}"] * (len(times) % 2_000 == 0)
        editor.client.stop()
    usual, slow = median(times), quantiles(times, n=100)[-1]
    latency = f"{usual:.1f} ms | {slow:.1f} ms | {slow / usual:.2f} | {max(times):.0f} ms"
    return f"{latency} | {', '.join(memory)} MiB"


def coming_back(layout: Layout, lines: int) -> str:
    with written(layout) as folder:
        Path(folder, "peer.rs").write_text(program("rs", lines))
        peer = time_command(["rustc", "--emit=metadata", "--crate-type=lib", "peer.rs"], folder)
        check, openings = time_command([NADYA, "check"], folder), []
        for _ in range(6):
            editor = Editor(folder, layout)
            openings.append(editor.opening_ms)
            editor.wait_until_idle()
            editor.client.stop()
    ours = [f"{ms:.0f} ms, {ms / peer:.2f}" for ms in (check, median(openings[1:]), openings[0])]
    return f"{peer:.0f} ms | {' | '.join(ours)}"


def print_header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=LAYOUTS, action="append", help="default: all")
    parser.add_argument("--lines", type=int, action="append", help="default: 1,000, 10,000 and 100,000")
    parser.add_argument("--table", choices=("growth", "session", "again"), action="append", help="default: all")
    parser.add_argument("--no-compile", action="store_true")
    arguments = parser.parse_args()
    layouts = {name: LAYOUTS[name] for name in arguments.layout or LAYOUTS}
    projects = {name: make(10_000) for name, (make, most) in layouts.items() if most > 10_000}
    if "growth" in (tables := arguments.table or ("growth", "session", "again")):
        print_header("Layout", "Lines", "Check", "again", "Edit to error", "Rename", "Server", "Compile")
        for name, (make, most) in layouts.items():
            for lines in [lines for lines in arguments.lines or _SIZES if lines <= most]:
                cells = figures(make(lines), not arguments.no_compile)
                print(f"| {name} | {lines:,} | {' | '.join(cells)} |", flush=True)
    if "session" in tables:
        print_header("Layout", "Median", "p99", "Ratio", "Worst", "Memory after each 2,000")
        for name, layout in projects.items():
            print(f"| {name} | {long_session(layout)} |", flush=True)
    if "again" in tables:
        print_header("Layout", "rustc", "Repeated check", "Reopening", "First opening")
        for name, layout in projects.items():
            print(f"| {name} | {coming_back(layout, 10_000)} |", flush=True)


if __name__ == "__main__":
    main()
