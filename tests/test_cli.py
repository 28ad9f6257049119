"""The `nadya` command, as a process."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cases import write_files
from commands import NADYA, nadya, start
from nadya import cache
from nadya.diagnostics.codes import Code

CONFLICT = 'let mut t = tensor((4,), 0)\nlet r = &t[1:]\nprint("é😀"); \nt[2] <- 1\nprint(r)\n'
ENGINES = [[], ["-O0"], ["--interpret"]]


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_check_as_json():
    status, output, errors = nadya("check", "main.ndy", "--format", "json", main=CONFLICT)
    (report,) = json.loads(output)
    assert (status, errors) == (1, "")
    wanted = {"file": "main.ndy", "line": 4, "column": 1, "end_line": 4, "end_column": 10, "code": "borrow-conflict"}
    assert report.items() >= (wanted | {"severity": "error"}).items()
    assert [(note["file"], note["line"], note["column"]) for note in report["related"]] == [
        ("main.ndy", 2, 9),
        ("main.ndy", 5, 7),
    ]


def test_check_a_folder_once_for_each_file():
    Path("deep").mkdir()
    Path("deep/bad.ndy").write_text("print(missing)")
    status, output, errors = nadya("check", ".", "-O1", "deep/bad.ndy", main="print(1)")
    assert (status, output, errors.count("deep/bad.ndy:1:7")) == (1, "", 1)


def test_files_as_people_save_them():
    clean = "for (i from 0 to 2)\n    print(i)\n    print(missing)\n"
    saved = b"\xef\xbb\xbf" + b"for (i from 0 to 2)\r\n\tprint(i)\r\n    print(missing)"
    assert nadya("check", main=saved) == nadya("check", main=clean)
    assert nadya("run", main=saved.replace(b"missing", b"i")) == (0, "0\n0\n1\n1\n", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "absent.ndy"], "absent.ndy: No such file"),
        (["run", "absent.ndy"], "absent.ndy: No such file"),
        (["run"], "main.ndy: line 2 is not UTF-8"),
        (["run", "-O7"], "invalid choice"),
    ],
)
def test_a_wrong_call(arguments, cause):
    status, _, errors = nadya(*arguments, main=b"\n// caf\xe9")
    assert status == 2 and cause in errors and "Traceback" not in errors


@pytest.mark.parametrize("engine", ENGINES)
def test_exit_statuses(engine):
    assert nadya("run", *engine, "--", "ignored", main="fun main() -> i32 { 3 }") == (3, "", "")
    failing = 'print("before")\nfun f(n : i32) -> i32 { 1 / n }\nf(0)'
    assert nadya("run", *engine, main=failing) == (70, "before\n", "main.ndy:2:25: error: division by zero\n")
    assert nadya("run", *engine, main=CONFLICT)[:2] == (1, "")


def test_a_flood_of_output_is_complete():
    assert nadya("run", main="for (i from 0 to 30000) print(i)")[1].split() == list(map(str, range(30000)))


def test_a_closed_pipe_ends_the_run_quietly():
    Path("main.ndy").write_text("while (true) print(1)")
    with start("run") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGPIPE, "")


def test_an_interrupt_stops_a_native_loop_and_keeps_its_output():
    Path("main.ndy").write_text('print("started")\nwhile (true) {}')
    with start("run") as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGINT, "")


def test_watch_follows_changes():
    Path("main.ndy").write_text("print(missing)")
    with start("check", "--watch", "--format", "json") as process:
        try:
            assert len(json.loads(process.stdout.readline())) == 1
            Path(".new").write_text("print(1)")
            os.replace(".new", "main.ndy")
            assert json.loads(process.stdout.readline()) == []
        finally:
            process.kill()


def test_watch_waits_while_the_project_file_is_wrong():
    def save_project(text):
        Path(".new").write_text(text)
        os.replace(".new", "nadya-project.yml")

    Path("a.ndy").write_text("fun f() {}")
    Path("main.ndy").write_text("module a\na.f()")
    save_project("file: [a.ndy, main.ndy]")
    with start("check", "--watch") as process:
        try:
            assert "no errors" in str(process.stderr.readline())
            save_project("file: [")
            assert "nadya-project.yml: line 1: this is not YAML" in str(process.stderr.readline())
            save_project("file: [a.ndy, main.ndy]")
            assert "no errors" in str(process.stderr.readline())
        finally:
            process.kill()


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nadya", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_commands_import_only_what_they_need():
    Path("main.ndy").write_text("let n = 1\nfun main() { print(tensor((2,), n)) }")
    assert not imported_by("check") & {"numpy", "llvmlite", "lark", "islpy"}
    assert not imported_by("check") & {"llvmlite", "nadya.syntax"}
    assert "nadya.codegen" in imported_by("run")
    assert not imported_by("run") & {"numpy", "nadya.codegen", "nadya.syntax"}
    assert "nadya.codegen" in imported_by("run", "--no-cache")


def test_a_cached_run_still_warns():
    first = nadya("run", main="let n = 1\nprint(&mut n)")
    assert "missing-mut" in first[2] and nadya("run") == first


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"x" + data[100:]]
)
def test_a_damaged_entry_is_rebuilt(damage):
    nadya("run", main="print(7)")
    (entry,) = Path(".cache").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert nadya("run") == (0, "7\n", "")
    assert entry.read_bytes() == whole


def test_runs_at_the_same_time_share_a_cache():
    Path("main.ndy").write_text("print(7)")
    processes = [start("run") for _ in range(6)]
    assert [process.communicate(timeout=60) for process in processes] == [("7\n", "")] * 6
    assert len(list(Path(".cache").iterdir())) == 1


def test_a_cache_that_cannot_be_written_is_skipped():
    Path(".cache").write_text("a file")
    assert nadya("run", main="print(7)") == (0, "7\n", "")


def test_pruning_removes_the_oldest_entries_only():
    for age, key in enumerate(["new", "old"]):
        cache.store(key, bytes(1000))
        os.utime(next(Path(".cache").glob(key + "*")), (100 - age, 100 - age))
    Path(".cache/notes.txt").write_bytes(bytes(5000))
    cache.prune(".cache", 1500)
    assert (cache.load("new"), cache.load("old"), Path(".cache/notes.txt").exists()) == (bytes(1000), None, True)


PROJECT = {
    "nadya-project.yml": "project: {name: demo}\nfile:\n  - lib: [maths.ndy]\n  - start.ndy\n",
    "lib/maths.ndy": "fun answer() -> i32 { 42 }\n",
    "start.ndy": "module lib.maths\nprint(lib.maths.answer())\n",
    "unlisted.ndy": "broken +",
}


def test_a_project_is_run_and_checked_from_any_of_its_folders(tmp_path, monkeypatch):
    write_files(tmp_path, PROJECT)
    for folder in tmp_path, tmp_path / "lib":
        monkeypatch.chdir(folder)
        assert nadya("run") == (0, "42\n", "")
        assert nadya("check") == (0, "", "")
    Path("maths.ndy").write_text("fun answer() -> i32 { missing }")
    assert [report["file"] for report in json.loads(nadya("check", "--format", "json")[1])] == ["maths.ndy"]
    Path("../nadya-project.yml").write_text("file: [")
    status, _, errors = nadya("run")
    assert status == 2 and "nadya-project.yml: line 1: this is not YAML" in errors


def test_the_cache_follows_all_that_decides_an_import(tmp_path):
    write_files(
        tmp_path, {"app/main.ndy": "module lib\nprint(lib.n)", "app/lib.ndy": "let n = 1", "lib.ndy": "let n = 3"}
    )
    assert [nadya("run", "app")[1] for _ in range(2)] == ["1\n"] * 2
    Path("app/lib.ndy").write_text("let n = 2")
    assert nadya("run", "app")[1] == "2\n"
    Path("nadya-project.yml").touch()
    assert nadya("run", "app")[1] == "3\n"
    Path("lib.ndy").unlink()
    assert "import-error" in nadya("run", "app")[2]


def test_a_repeated_check_says_the_same_until_something_that_it_read_changes(tmp_path):
    write_files(tmp_path, {"main.ndy": "module util\nprint(util.size + 1)\n"})

    def codes():
        first, again = nadya("check", "main.ndy", "--format", "json"), nadya("check", "main.ndy", "--format", "json")
        assert first == again == nadya("check", "main.ndy", "--format", "json", "--no-cache")
        return first[0], [report["code"] for report in json.loads(first[1])]

    assert codes() == (1, ["import-error"])
    Path("util.ndy").write_bytes(b"let size = 1 // \xff")
    assert codes() == (1, ["import-error"])
    Path("util.ndy").write_text("let size = true")
    assert codes() == (1, ["type-mismatch"])
    Path("util.ndy").write_text("let size = 1234")
    assert codes() == (0, [])
    Path("nadya-project.yml").write_text("file: [main.ndy, util.ndy]")
    assert codes() == (1, ["import-error"])
    assert "comes after this file" in nadya("check", "main.ndy")[2]


def test_a_check_that_ran_out_of_memory_is_not_remembered():
    budgets = [f"--compile-time-{resource}={1 << 60}" for resource in ("steps", "memory")]
    text = "let t = tensor((1i << 56i,), 1u8)\nfun first() -> u8 { t[0] }"
    assert "out of memory" in nadya("check", *budgets, main=text)[2] and not list(Path().glob(".cache/*"))


def test_explain():
    status, output, _ = nadya("explain", "data-race")
    assert status == 0 and output.startswith("error[data-race]: ") and output.index("Wrong:") < output.index("Right:")
    assert [line.split()[0] for line in nadya("explain")[1].splitlines()] == [code.value for code in Code]
    status, _, errors = nadya("explain", "data-rice")
    assert status == 2 and "did you mean `data-race`?" in errors


def test_inspect():
    text = """\
fun top(t : &tensor<i32, 2>) -> &tensor<i32, 1> { &t[0] }
let image = tensor((3, 4), 0)
let backup = image
let window = &image[0:3:2, 1:4]
print(top(window))
let last = backup
"""
    status, output, _ = nadya("inspect", "--format", "json", main=text)
    found = {(note["line"], note["kind"], note["name"]): note["message"] for note in json.loads(output)}
    assert status == 0 and found[1, "relation", "top"] == "The result borrows from `t`."
    assert "to line 5, where `window` is last used" in found[2, "lifetime", "image"]
    assert found[3, "copy", "image"] == "This copies `image`, 48 bytes."
    assert "`window[i, j]` is `image[2*i, j + 1]`" in found[4, "subview", "window"]
    assert found.keys() >= {(5, "destruction", "image"), (6, "elided-copy", "backup"), (6, "destruction", "last")}
    assert "5 | print(top(window))\n  | ^ destruction: `image` is freed after this.\n" in nadya("inspect")[1]
    assert nadya("inspect", main=CONFLICT)[:2] == (1, "")


def test_inspect_tells_what_is_done_to_each_loop():
    text = """\
fun f(t : &mut tensor<f32, (n, n)>) {
    for (j from 0 to n) for (i from 0 to n) t[i, j] <- 1
    for (i from 0 to n) print(t[i])
}
"""
    notes = json.loads(nadya("inspect", "--format", "json", main=text)[1])
    told = {(note["line"], note["message"]) for note in notes if note["kind"] == "optimisation"}
    assert (2, "Interchanged: its loops run in the order `i`, `j`.") in told
    assert (3, "Left in its order, and not threaded unasked, since it prints.") in told


def test_fmt_keeps_how_a_file_is_saved():
    assert nadya("fmt", "--check", main=b"\xef\xbb\xbfprint( 1 )\r\n\r\n\r\nprint(2)")[::2] == (
        1,
        "nadya: main.ndy is not formatted\n",
    )
    Path("main.ndy").rename("real.ndy")
    Path("real.ndy").chmod(0o640)
    Path("main.ndy").symlink_to("real.ndy")
    assert nadya("fmt", "main.ndy") == nadya("fmt", "--check") == (0, "", "")
    assert Path("real.ndy").read_bytes() == b"\xef\xbb\xbfprint(1)\r\n\r\nprint(2)\r\n"
    assert Path("main.ndy").is_symlink() and Path("real.ndy").stat().st_mode & 0o777 == 0o640


def test_fmt_reports_a_syntax_error_and_formats_the_rest():
    status, _, errors = nadya("fmt", main="let  a = (\nlet  b = missing\n")
    assert status == 1 and "error[syntax]" in errors and "unknown-name" not in errors
    assert Path("main.ndy").read_text() == "let  a = (\nlet b = missing\n"


def test_fmt_that_cannot_finish_leaves_the_file_whole():
    text = "print( 1 )\n" * 1000
    Path("main.ndy").write_text(text)
    limited = subprocess.run(["sh", "-c", 'ulimit -f 1 && exec "$0" fmt', NADYA], capture_output=True, text=True)
    assert limited.returncode == 2 and "File too large" in limited.stderr
    assert Path("main.ndy").read_text() == text and os.listdir() == ["main.ndy"]


RESIDUE = """fun residue(x : f64) -> f64 { opt:(x * x - (1.0 + 2.0 / 134217728.0)) }
print(residue(1.0 + 1.0 / 134217728.0) > 0)
"""


def test_strict_fp_ignores_scopes_and_has_its_own_cache_entry():
    assert [nadya("run", *flags, main=RESIDUE)[1] for flags in ([], ["--strict-fp"], [])] == [
        "true\n",
        "false\n",
        "true\n",
    ]
    assert "rewrite: Applied `fma`" in nadya("inspect")[1] and "rewrite" not in nadya("inspect", "--strict-fp")[1]


def test_seeds_show_that_a_result_depends_on_rewrites():
    outputs = [nadya("run", "--interpret", "--fp-seed", str(seed), main=RESIDUE)[1] for seed in (1, 2, 3, 4, 5, 1)]
    assert set(outputs) == {"true\n", "false\n"} and outputs[0] == outputs[-1]
    assert nadya("run", "--fp-seed", "1") == (2, "", "nadya: `--fp-seed` needs `--interpret`\n")


def test_a_loop_that_cannot_be_vectorised_compiles_quietly():
    loop = "attr[Parallel, Vectorize : 8]\nfor (i from 0 to 99) t[i] <- 9 / t[i]"
    assert nadya("run", main=f"let mut t = tensor((99,), 3)\n{loop}\nprint(t[0])") == (0, "3\n", "")
