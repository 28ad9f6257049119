"""`nadya test`, a program's arguments, and the flags that limit compile-time code."""

import json
import os
from pathlib import Path

import pytest

from cases import write_files
from commands import nadya
from engines import reports_of

TESTS = """\
module core.Test as test
let limit = 3
attr[Test]
fun addsUp() {
    print("not shown")
    assert(test.allClose(0.1 + 0.2, 0.3, 1e-9))
}
attr[Test]
fun staysBelow() {
    print("shown")
    assert(4 < limit, "4 is too much")
}
fun last(t : tensor<i32, 1>) -> i32 { t[2] }
attr[Test]
fun readsPastTheEnd() { last(tensor((2,), 0)) }
attr[Test]
fun addsNothing() {}
print("top level")
"""
REPORT = """\
main.ndy: addsUp ... ok
main.ndy: staysBelow ... FAILED
    shown
    main.ndy:11:5: error: 4 is too much
main.ndy: readsPastTheEnd ... FAILED
    main.ndy:13:41: error: index 2 is out of bounds for extent 2
main.ndy: addsNothing ... ok
2 passed, 2 failed
"""


pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize("engine", [[], ["--interpret"]])
def test_a_failure_shows_its_output_and_stops_no_other_test(engine):
    assert nadya("test", *engine, main=TESTS) == (70, REPORT, "")


def test_choosing_by_a_part_of_the_name():
    passed = "main.ndy: addsUp ... ok\nmain.ndy: addsNothing ... ok\n2 passed, 0 failed\n"
    assert nadya("test", "-k", "dds", "--interpret", main=TESTS) == (0, passed, "")


def test_a_project_is_tested_from_any_of_its_folders(tmp_path, monkeypatch):
    files = {
        "nadya-project.yml": "file:\n  - lib: [maths.ndy]\n  - start.ndy\n",
        "lib/maths.ndy": "fun answer() -> i32 { 42 }\nattr[Test]\nfun works() { assert(answer() > 0) }",
        "start.ndy": "module lib.maths\nattr[Test]\nfun works() { assert(lib.maths.answer() == 42) }",
        "unlisted.ndy": "attr[Test]\nfun fails() { assert(false) }",
    }
    write_files(tmp_path, files)
    assert nadya("test", "start.ndy", "--interpret") == (0, "start.ndy: works ... ok\n1 passed, 0 failed\n", "")
    monkeypatch.chdir("lib")
    status, output, _ = nadya("test", "-O0")
    assert status == 0
    assert sorted(output.splitlines()) == [
        "../start.ndy: works ... ok",
        "2 passed, 0 failed",
        "maths.ndy: works ... ok",
    ]


@pytest.mark.parametrize(
    ("main", "arguments", "status", "cause"),
    [
        (None, [], 2, "no .ndy file"),
        (None, ["absent.ndy"], 2, "absent.ndy: No such file"),
        ("fun plain() {}", [], 2, "`attr[Test]` before a `fun`"),
        ("attr[Test]\nfun fine() {}", ["-k", "other"], 2, "no such test"),
        ("attr[Test]\nfun f(t : tensor<f32>) {}", [], 1, "no parameters"),
        ("attr[Test]\ntemplate </T/>\nfun f() {}", [], 1, "no template"),
        ("attr[Test]\nfun fine() {}\nattr[Test]\nfun takes(n : i32) {}", [], 1, "no parameters"),
    ],
)
def test_nothing_runs(main, arguments, status, cause):
    found, output, errors = nadya("test", *arguments, main=main)
    assert (found, output) == (status, "") and cause in errors


@pytest.mark.parametrize("rest", ["fun f(n : i32) {}", "fun f() -> bool { false }"])
def test_what_cannot_be_a_test(rest):
    (report,) = reports_of("attr[Test]\n" + rest)
    assert report.code == "syntax" and "no parameters, no template and no result" in report.message


@pytest.mark.parametrize("engine", ["-O0", "--interpret"])
def test_arguments_reach_the_program_as_they_are(engine):
    main = 'module core.IO as io\nmodule core.List.List as list\nprint(list.map (lambda(a) { a + "." }) (io.args()))'
    words = ["", "two words", "é😀", "--", "--help", "-O7", ""]
    assert nadya("run", engine, "--", *words, main=main) == (0, "[.;two words.;é😀.;--.;--help.;-O7.;.]\n", "")
    assert nadya("run", engine) == (0, "[]\n", "")


def costly(elements, depth):
    """Filling 32 elements is a step, and each takes 8 bytes."""
    nest = "let rec nest n = if (n == 0) 0 else 1 + nest (n - 1)\n"
    return nest + f"print(${{ tensor(({elements},), 1i)[0] }})\nprint(${{ nest {depth} }})"


@pytest.mark.parametrize(
    ("budget", "amount", "line", "cause"),
    [("steps", "9000", 2, "9000 steps"), ("memory", "7", 2, "7 MiB"), ("depth", "50", 3, "50 deep")],
)
def test_lowering_a_budget(budget, amount, line, cause):
    flag = f"--compile-time-{budget}"
    status, output, _ = nadya("check", "--format", "json", flag, amount, main=costly(1 << 20, 60))
    (report,) = json.loads(output)
    assert (status, report["code"], report["line"]) == (1, "limit", line)
    assert cause in report["message"] and flag in report["hint"]


def test_raising_each_budget_above_its_default():
    steps, memory, depth = "--compile-time-steps=9000000", "--compile-time-memory=300", "--compile-time-depth=100100"
    Path("main.ndy").write_text(costly(257 << 17, 1))
    assert "more than 500000 steps" in nadya("check")[2]
    assert "more than 256 MiB" in nadya("check", steps)[2]
    assert nadya("run", "--interpret", steps, memory, depth, main=costly(257 << 17, 100_010)) == (0, "1\n100010\n", "")


def test_a_flag_overrides_the_environment_and_the_cache_hides_neither(monkeypatch):
    monkeypatch.setenv("NADYA_COMPILE_TIME_DEPTH", "50")
    assert nadya("run", "-O0", "--compile-time-depth", "70", main=costly(1, 60)) == (0, "1\n60\n", "")
    status, output, errors = nadya("run", "-O0")
    assert (status, output) == (1, "") and "more than 50 deep" in errors


@pytest.mark.parametrize("flag", ["--compile-time-steps=0", "--compile-time-memory=1G", "--compile-time-depth=-1"])
def test_a_wrong_budget(flag):
    status, _, errors = nadya("test", flag)
    assert status == 2 and "expected a whole number from 1" in errors


def test_compile_time_code_reaches_no_file_argument_or_clock():
    lines = [
        "print(${ time.now() })",
        "print(${ io.args() })",
        'print(${ io.loadNpy<u8, 1>("main.ndy")[0] })',
        '${ io.saveNpy("out.npy", tensor((1,), 0)) }',
        "let started = time.now()",
    ]
    rest = "\nfun since() -> f64 { time.now() - started }"
    reports = reports_of("module core.IO as io\nmodule core.Time as time\n" + "\n".join(lines) + rest)
    assert [(found.code, found.location.line) for found in reports] == [("not-compile-time", n) for n in range(3, 8)]
    assert all("no files, arguments or clock" in found.message for found in reports) and os.listdir() == []
