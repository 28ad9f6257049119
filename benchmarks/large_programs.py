"""The program of `programs.py` in four layouts, with a `main` that runs all of it."""

import random
import re
from collections.abc import Callable
from typing import NamedTuple

from programs import LINES_PER_FUNCTION, Mistake, mistake_in, program

_LINES_PER_FILE = 200
_PARAMETERS = "x : &mut tensor<f32, (n,)>, y : &tensor<f32, (n,)>, scale : f32"
_INPUTS = "let mut x = tensor((30000,), 1.0f)\nlet y = tensor((30000,), 2.0f)\n"


class Layout(NamedTuple):
    texts: dict[str, str]
    """The last is the entry point."""
    edited: str
    mistake: Mistake
    renamed: str
    """It is defined in the edited file, and used once in 20 lines."""


def _main(callee: str) -> str:
    return f"fun main() {{\n{_INPUTS}print({callee}(&mut x, &y, 0.5f))\n}}\n"


def _chained(count: int, first_call: str, shared: str) -> str:
    """Each function calls the one before it, and the shared one."""
    calls = iter([first_call, *(f"kernel{number}(x, y, total)" for number in range(count))])
    text = program("ndy", count * LINES_PER_FUNCTION)
    return re.sub(r"let rest = .*", lambda _: f"let rest = {shared}({next(calls)})", text)


_SHARED = "fun damped(value : f32) -> f32 { value * damping }\nlet damping = 0.5f\n"


def one_file(lines: int) -> Layout:
    count = lines // LINES_PER_FUNCTION
    text = _chained(count, "scale", "damped") + _SHARED + _main(f"kernel{count - 1}")
    return Layout({"main.ndy": text}, "main.ndy", mistake_in("ndy", lines), "damped")


def many_files(lines: int) -> Layout:
    """Each has a constant, and imports the first, the one before it and one other. The edits are in the first."""
    count, choose = _LINES_PER_FILE // LINES_PER_FUNCTION, random.Random(1)
    texts = {"nadya-project.yml": "project: {name: large}\n", "m0.ndy": _chained(count, "scale", "damped") + _SHARED}
    for number in range(1, lines // _LINES_PER_FILE):
        imports = "".join(f"module m{other}\n" for other in sorted({0, choose.randrange(number), number - 1}))
        first_call = f"m{number - 1}.kernel{count - 1}(x, y, gain)"
        texts[f"m{number}.ndy"] = f"{imports}let gain = {number}.5f\n{_chained(count, first_call, 'm0.damped')}"
    last = f"m{len(texts) - 2}"
    texts["main.ndy"] = f"module {last}\n" + _main(f"{last}.kernel{count - 1}")
    return Layout(texts, "m0.ndy", mistake_in("ndy", _LINES_PER_FILE), "damped")


def _statements(lines: int) -> str:
    """The bodies of the functions one after another, each with names of its own and still 20 lines long."""
    bodies = re.findall(r"(?s)\{\n(.*?)    let rest", program("ndy", lines))
    ends = "    let rest = damped(total)\n    outcome <- outcome + rest\n\n\n"
    return "".join(
        re.sub(r"\b(total|half|low|high|rest)\b", rf"\g<1>{number}", f"\n{body}{ends}")
        for number, body in enumerate(bodies)
    )


def one_function(lines: int) -> Layout:
    header = f"fun all({_PARAMETERS}) -> f32 {{\n    let mut outcome = 0.0f\n"
    text = f"{header}{_statements(lines)}    outcome\n}}\n{_SHARED}{_main('all')}"
    return Layout({"main.ndy": text}, "main.ndy", mistake_in("ndy", lines, first_line=2), "damped")


def one_script(lines: int) -> Layout:
    header = f"{_INPUTS}let n, scale = shape(x)[0], 0.5f\nlet mut outcome = 0.0f\n"
    text = header + re.sub(r"(?m)^    ", "", _statements(lines)) + f"print(outcome)\n{_SHARED}"
    mistake = mistake_in("ndy", lines, first_line=4)
    return Layout({"main.ndy": text}, "main.ndy", mistake._replace(text=mistake.text.lstrip()), "damped")


LAYOUTS: dict[str, tuple[Callable[[int], Layout], int]] = {
    "many files": (many_files, 100_000),
    "one file": (one_file, 100_000),
    "one function": (one_function, 10_000),
    "one script": (one_script, 10_000),
}
"""With the most lines that each is timed at."""
