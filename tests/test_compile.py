"""`nadya compile`, as a process."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

from binaries import built, executable, execute
from cases import ROOT, write_files
from commands import NADYA, nadya
from nadya.deploy.cpus import targets_for
from nadya.errors import Refusal

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PROJECT = {
    "demo/nadya-project.yml": "file:\n  - parts: [unused.ndy, low.ndy, high.ndy]\n  - main.ndy\n",
    "demo/parts/unused.ndy": "attr[Extern]\nfun unused() -> i32 { 9 }",
    "demo/parts/low.ndy": "attr[Extern]\nfun low() -> i32 { 1 }\n!{ low() }",
    "demo/parts/high.ndy": "module parts.low\nattr[Extern]\nfun high() -> i32 { 2 + parts.low.low() }",
    "demo/main.ndy": "module parts.high\nattr[Extern]\nfun main() -> i32 {\n print(3 + parts.high.high())\n 4\n}",
}
TEMPLATE = """\
let twice = lambda(n) { !{ ${n} + ${n} } }
template </T, n : i32, suffix : string/>
attr[Extern : "get_" + suffix]
fun get() -> T { cast<T>(${twice(n)} * 10) }
fun plain() -> i32 { 5 }
"""
SCALE = """
fun cold(x : i32) -> i32 { x + 1 }
attr[Extern]
fun scale(t : &mut tensor<f32, 1>) -> i32 {
    t <- t * 3
    cold(1)
}
"""


def exported(path):
    return {name for name in execute("nm", "-g", "--defined-only", "-j", path)[0].split() if "nadya_" not in name}


def test_an_executable_behaves_as_a_run_does():
    text = """module core.IO as io
fun down(n : i64) -> i64 { if (n == 0) 0 else down(n - 1) * 3 + down(n / 999999999999) }
print(io.args())
print(down(1000000))
print(down(1i64 << 40))
"""
    assert nadya("compile", main=text) == (0, "", "")
    ran = execute("./main", "a b", "", "é")
    assert ran == execute(NADYA, "run", "--", "a b", "", "é") and ran[2] == 70 and ran[0].endswith("\n0\n")
    assert set(re.findall(r"NEEDED.*\[(.*)\]", execute("readelf", "-d", "main")[0])) <= {"libc.so.6", "libm.so.6"}
    with open("/dev/full", "w") as full:
        ended = subprocess.run(["./main"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, "standard output: No space left on device\n")


def test_a_project_a_target_and_a_file():
    write_files(Path(), PROJECT)
    assert nadya("compile", "-w", "demo", "-o", "demo.o", "--O1", "-fopenmp", "-fPIC", "-lm", "-L.") == (0, "", "")
    assert execute("./demo.o") == ("6\n", "", 4)
    assert nadya("compile", "demo", "-static")[0] == 0 and exported("libmain.a") == {"unused", "low", "high", "main"}
    assert nadya("compile", "-w", "demo", "-t", "parts/high.ndy", "--object=shared", "-o", "demo")[0] == 0
    assert ctypes.CDLL("demo/libhigh.so").high() == 3
    assert nadya("compile", "-i", "demo/parts/low.ndy", "--lowering-level=object")[0] == 0 and exported("low.o") == {
        "low"
    }


def test_a_template_is_instantiated_on_request():
    requests = ["--function", "get", "-a", '{i32, 2, "a"}', "-a", '{u8, 1 + 2, "b"}', "--function", "plain"]
    assert nadya("compile", "main.ndy", "-o", "get.so", *requests, main=TEMPLATE) == (0, "", "")
    loaded = ctypes.CDLL("./get.so")
    assert (loaded.get_a(), loaded.get_b(), loaded.plain()) == (40, 60, 5)
    listing = nadya("compile", "--lowering-level=runtime", *requests)[1]
    assert '// For <u8, 3, "b">:\ntemplate' in listing and "cast<T>((3 + 3) * 10)" in listing


def test_hot_functions_have_a_version_for_each_level():
    def listing(stage, text=SCALE, **options):
        return built(text, stage=stage, **options).output.decode()

    names = re.findall(r"^fun (\w+)", listing("nadya-dialect"), re.M)
    assert (names.count("scale"), names.count("cold")) == (3, 1)
    assert all(word in listing("asm") for word in ("cpuid", "\tmulps", "%ymm", "%zmm"))
    assert "cpuid" not in listing("asm", cpu="x86-64-v3") + listing("asm", "print(1)")
    assert re.search(r"fmul\s+v\d+\.4s", listing("asm", triple="aarch64-linux-gnu"))
    assert "pthread_create" in listing("llvmir") and "pthread" not in listing("llvmir", most_threads=1)
    dots = "attr[Extern]\nfun f(a : tensor<i8, 2>, b : tensor<i8, 2>) -> tensor<i32, 2> { matmul<i32>(a, b) }"
    assert listing("nadya-dialect", dots).count("with VNNI") == 2 and "VNNI" not in listing("nadya-dialect")


@pytest.mark.parametrize(
    ("cpu", "arch", "switches", "widths"),
    [
        (None, None, [], [128, 256, 256, 512, 512]),
        (None, None, ["avx2", "fma"], [128, 256, 256]),
        (None, None, ["no-avx512f", "popcnt"], [128, 256, 256]),
        (None, None, ["sse4.2"], [128]),
        ("znver4", None, [], [512]),
        ("znver4", None, ["no-mmx"], [512]),
        (None, "i686", [], [128]),
        ("icelake_client", None, ["no-avx512f"], [256]),
        ("znver4", "x86-64", ["avx"], [256]),
    ],
)
def test_flags_choose_the_levels(cpu, arch, switches, widths):
    assert [target.vector_bits for target in targets_for("x86_64-linux-gnu", cpu, arch, switches)] == widths


@pytest.mark.parametrize(
    ("triple", "cpu", "arch", "switches", "cause"),
    [
        ("armv7-linux-gnueabihf", None, None, [], "use `--triple=x86_64"),
        ("aarch64-apple-darwin", None, None, [], "Linux with glibc"),
        ("x86_64-linux-gnu", "cortex-a53", None, [], "no x86_64 CPU named `cortex-a53`"),
        ("x86_64-linux-gnu", "help", None, [], "no x86_64 CPU"),
        ("x86_64-linux-gnu", None, None, ["avx9"], "no x86_64 feature named `avx9`"),
        ("x86_64-linux-gnu", "znver4", None, ["no-sse2"], "C ABI"),
        ("aarch64-linux-gnu", "znver4", None, [], "such as `cortex-a53`"),
        ("aarch64-linux-gnu", "native", None, [], "this machine's CPU"),
        ("aarch64-linux-gnu", None, "armv7-a", [], "write it as `armv8-a`"),
        ("aarch64-linux-gnu", None, "armv8-a+nosimd", [], "C ABI"),
        ("aarch64-linux-gnu", None, None, ["dotprod"], "needs `-march` or `-mcpu`"),
    ],
)
def test_a_wrong_target_says_what_to_do(triple, cpu, arch, switches, cause, capfd):
    with pytest.raises(Refusal, match=cause):
        targets_for(triple, cpu, arch, switches)
    assert capfd.readouterr() == ("", "")


def test_equal_input_gives_equal_bytes():
    outputs = []
    for seed in "12":
        write_files(Path(seed), {"main.ndy": (ROOT / "examples/embedding/images.ndy").read_text()})
        command = [NADYA, "compile", "-shared", "-o", f"lib{seed}.so", "--header", f"{seed}.h"]
        subprocess.run(command, cwd=seed, env=os.environ | {"PYTHONHASHSEED": seed, "NADYA_THREADS": seed}, check=True)
        outputs.append([Path(seed, name).read_bytes() for name in (f"lib{seed}.so", f"{seed}.h")])
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("text", "arguments", "status", "cause"),
    [
        ("print(x)", [], 1, "`x` is not defined"),
        ("attr[Extern]\nfun exit() {}", ["-shared"], 1, "main.ndy:2:5"),
        ("print(1)", ["-lnot-there"], 2, "cannot find -lnot-there"),
        ("print(1)", ["-shared"], 2, "would export nothing"),
        ("print(1)", ["--header", "old.h"], 2, "is for a library"),
        ("let k = cold(2)" + SCALE, [], 2, "nothing to run; add `-shared`"),
        (SCALE, ["-shared", "--header", "main.ndy"], 2, "must not replace a source file"),
        (SCALE, ["-shared", "--header", "old"], 2, "cannot be one file"),
        (SCALE, ["-static", "-O0", "--header", "/dev/full"], 2, "No space left"),
        (SCALE, ["-shared", "--header", "absent/old.h"], 2, "its folder does not exist"),
        (TEMPLATE, ["-shared", "--function", "got"], 2, "did you mean `get`?"),
        (TEMPLATE, ["-shared", "--function", "get"], 2, "needs -a '{T, n, suffix}'"),
        (TEMPLATE, ["-shared", "--function", "get", "-a", '{f31, 1, "a"}'], 2, "no type named `f31`"),
        (TEMPLATE, ["-shared", "--function", "get", "-a", "{/> } fun x() {"], 2, "takes types and values"),
        ("", ["-a", "{1}"], 2, "there is none"),
        ("", ["--rtlib=libgcc"], 2, "`--rtlib` does not apply: the output needs only libc"),
        ("", ["-WLinker,-s"], 2, "`-WLinker` does not apply"),
        ("", ["--ll=3"], 2, "no MLIR"),
    ],
)
def test_a_failed_build_leaves_the_earlier_output(text, arguments, status, cause):
    Path("old").write_text("earlier")
    outcome = nadya("compile", "main.ndy", "-o", "old", *arguments, main=text)
    assert outcome[:2] == (status, "") and cause in outcome[2]
    assert Path("old").read_text() == "earlier" and Path("main.ndy").read_text() == text
    assert sorted(os.listdir()) == ["main.ndy", "old"]


@pytest.mark.parametrize("triple", [None, "aarch64-linux-gnu"])
def test_a_missing_linker_says_what_to_install(triple, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr("nadya.deploy.linking.find_spec", lambda name: None)
    with pytest.raises(Refusal, match="pip install ziglang"):
        built("print(1)", triple)
    assert built(SCALE, triple, kind="static", level=0).output.startswith(b"!<arch>")


def test_a_running_program_can_be_rebuilt(tmp_path):
    with subprocess.Popen(
        [executable(tmp_path, "while (true) { print(1) }", "main")], stdout=subprocess.PIPE
    ) as running:
        assert nadya("compile", main="print(2)") == (0, "", "")
        assert running.stdout.readline() == b"1\n" and execute("./main") == ("2\n", "", 0)
        running.kill()
