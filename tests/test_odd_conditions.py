"""The `nadya` command where the system or a file that it finds is against it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nadya.files import Disk
from nadya.project import find_project


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NADYA_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def shell(command, main="print(1)"):
    Path("main.ndy").write_text(main)
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr


def test_a_full_disk_is_named_and_changes_no_other_status():
    assert shell("nadya run >/dev/full") == (2, "nadya: No space left on device\n")
    assert shell("nadya run 2>/dev/full", 'except("stop")') == (70, "")


def test_too_little_memory_for_the_stack():
    status, errors = shell("ulimit -v 200000; nadya check")
    assert status == 101 and errors.startswith("nadya: out of memory: a thread with a stack")


def test_a_pipe_is_not_imported():
    os.mkfifo("pipe.ndy")
    status, errors = shell("nadya check main.ndy", "module pipe")
    assert status == 1 and "it is not a regular file" in errors


def with_large_frames(own, chained, end):
    """`deep` and each function of a chain below it hold many values of 2 KiB."""

    def struct(name, field, count):
        return f"struct {name} {{ {', '.join(f'f{at} : {field}' for at in range(count))} }}\n"

    text = struct("Row", "i64", 16) + struct("Table", "Row", 16)
    text += f"fun make() -> Table {{ let row = Row({'1, ' * 15}1)\nTable({'row, ' * 15}row) }}\n"
    text += "fun f0() {}\n" + "".join(f"fun f{i + 1}() {{\n" + "make()\n" * 50 + f"f{i}() }}\n" for i in range(chained))
    return text + "attr[Extern]\nfun deep() -> i32 {\n" + "make()\n" * own + f"f{chained}()\n{end} }}\n"


def from_python(stack_kib, text):
    Path("call.py").write_text(
        "from nadya.api.compiler import Compiler\n"
        "compiler = Compiler('main.ndy', open('main.ndy').read(), 1, False, level=0)\n"
        "exit(compiler.function(compiler.check()[1][-1])())\n"
    )
    return shell(f"ulimit -s {stack_kib}; python call.py", text)


@pytest.mark.parametrize(("own", "chained"), [(300, 0), (0, 6)])
def test_endless_recursion_with_frames_larger_than_the_stacks_margin(own, chained):
    status, errors = from_python(4096, with_large_frames(own, chained, "deep() + 1"))
    assert status == 1 and errors.endswith("error: stack overflow: the recursion is too deep\n")


TOO_SMALL = "stack overflow: this call needs more stack than its thread has left\n"


@pytest.mark.parametrize(("own", "chained"), [(300, 0), (0, 6)])
def test_frames_larger_than_the_callers_stack(own, chained):
    text = with_large_frames(own, chained, "7")
    status, errors = from_python(512, text)
    assert status == 1 and errors.endswith(TOO_SMALL)
    assert from_python(4096, text) == (7, "")


def test_compiled_frames_larger_than_the_stack():
    text = with_large_frames(300, 0, "7")
    Path("host.c").write_text("int deep(void);\nint main(void) { return deep(); }")
    assert shell("nadya compile -O0 main.ndy -o deep.a && cc host.c deep.a -lm -o host", text) == (0, "")
    assert shell("./host") == (7, "")
    assert TOO_SMALL in shell("ulimit -s 512; ./host")[1]
    as_program = text + "fun main() -> i32 { deep() }"
    assert shell("nadya compile -O0 main.ndy -o program && ulimit -s 512 && ./program", as_program) == (7, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file: " + "[" * 100_000, "line 1: this nests more than 200 deep"),
        ("file:\n  [a]: [main.ndy]", "line 2: expected the name of a folder"),
        ('file: {"a\\0": [main.ndy]}', "expected the name of a folder"),
        ('file: ["\\ud800.ndy"]', "expected a file that ends in"),
        ('file: ["\\U99999999"]', "this is not YAML"),
        ('file: ["\\U00110000"]', "this is not YAML"),
        ("a: &a [x.ndy]\nb: &b [*a, *a]\nfile: [*b, *b]", "this entry is used twice"),
    ],
    ids=lambda text: text[:30],
)
def test_a_malformed_project_file(text, cause):
    Path("nadya-project.yml").write_text(text)
    with pytest.raises(OSError, match=cause):
        find_project(".", Disk())
