"""The examples for C and C++, cross-linking, and gdb."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from binaries import ARM, ON_ARM, STRICT_WARNINGS, VALGRIND, executable, execute
from cases import PATH, ROOT
from commands import NADYA

FROM_C = """\
row 1 starts 10 22 12 26
mean 28
mean 48
mean 68
mean 88
images.ndy:13: index 4 is out of bounds for extent 4
errors: 1, and the first pixel is 34
"""
FROM_CPP = """\
refused: the argument `image` of `blend` is taken as `&mut`, but overlaps `other`
mean 3.5
mean 11.5
mean 19.5
"""


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/embedding", tmp_path / "x", ignore=lambda *_: ["build"]))


def test_the_examples_are_clean(example):
    warnings = " ".join(STRICT_WARNINGS)
    flags = [f"CFLAGS=-std=c99 {warnings}", f"CXXFLAGS=-std=c++11 {warnings} -Wold-style-cast"]
    assert execute("make", "-s", f"NADYA={NADYA}", *flags, MAKEFLAGS="") == (FROM_C + FROM_CPP, "", 0)
    assert execute(*VALGRIND, "build/from_c") == (FROM_C, "", 0)
    assert execute(*VALGRIND, "build/from_cpp") == (FROM_CPP, "", 0)


@pytest.mark.parametrize("name", ["libimages.so", "libimages.a"])
def test_cross_compiling_needs_only_the_extra(example, name):
    def compile_to(output):
        command = [NADYA, "compile", "images.ndy", f"--triple={ARM}", "-o", output, "--header", "images.h"]
        assert execute(*command, PATH=os.devnull) == ("", "", 0)
        return Path(output).read_bytes()

    assert compile_to(name) == compile_to(f"again_{name}")
    zig = [sys.executable, "-m", "ziglang", "cc", "--target=aarch64-linux-gnu"]
    assert execute(*zig, "from_c.c", Path(name).resolve(), "-o", "from_c")[2] == 0
    assert execute(*ON_ARM, "from_c") == (FROM_C, "", 0)


def test_an_arm_executable_starts_its_workers(tmp_path):
    text = "let mut t = tensor((9,), 0i)\nattr[Parallel]\nfor (i from 0 to 9) { t[i] <- i }\nprint(sum(t))"
    output, calls, _ = execute(*ON_ARM, "-strace", executable(tmp_path, text, triple=ARM))
    assert output == "36\n" and calls.count("clone(") == 2


DEBUGGED = """\
fun square(x : f64) -> f64 {
    let y = x * x
    y
}
fun total(t : tensor<f64, 1>) -> f64 {
    let mut s = 0.0
    for (i from 0 to size(t)) {
        if (i == 1) {
            s <- s + square(t[i])
        } else {
            s <- s + 1
        }
    }
    s
}
let t = tensor((2,), 2.0) * 2
print(total(t))
print(t[cast<idx>(total(t))])
"""


def debug(program, *commands):
    words = [word for command in commands for word in ("-ex", command)]
    return execute("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *words, program)[0]


def frames(transcript):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(.+) \(\) at main.ndy:(\d+)", transcript, re.M)


def test_gdb_breaks_steps_and_shows_a_backtrace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(PATH).write_text(DEBUGGED)
    assert execute(NADYA, "compile", PATH, "-g") == ("", "", 0)
    stepped = debug("./main", f"break {PATH}:16", "run", *["step"] * 14)
    assert list(map(int, re.findall(r"^(\d+)\t", stepped, re.M))) == [16, 17, 5, 6, 7, 8, 11, 7, 8, 9, 1, 2, 3, 7, 14]
    assert "9\t            s <- s + square(t[i])" in stepped
    assert frames(debug("./main", f"break {PATH}:2", "run", "bt")) == [
        ("square", "2"),
        ("total", "9"),
        ("top level", "17"),
    ]
    assert frames(debug("./main", "break 'nadya.fail'", "run", "bt")) == [("top level", "18")]


def test_gdb_finds_lines_in_optimised_parallel_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "let mut t = tensor((999,), 1i)\nattr[Parallel]\nfor (i from 0 to 999) {\n    t[i] <- i\n}\nprint(sum(t))"
    program = executable(tmp_path, text, has_lines=True, level=3)
    assert frames(debug(program, f"break {PATH}:4", "run", "bt"))[0] == ("loop in top level", "4")
