"""Every runnable language case as a portable executable, and a sample under valgrind and on emulated CPUs."""

import signal

import pytest

from binaries import ARM, ON_ARM, ON_AVX2, ON_OLD_X86, VALGRIND, executable, execute, interpreted
from cases import PATH, ROOT, Case, all_cases, write_files
from engines import reports_of
from nadya.deep_stack import call_on_deep_stack
from nests_from_c import check

CASES = all_cases()
KERNELS = [Case(path.name, path.read_text("utf-8")) for path in sorted(ROOT.glob("examples/kernels/*.ndy"))]
# Results are compared by their bits, where printing would show six decimals.
BITS = Case(
    "bits",
    """
module core.Random as random
template </T, Bits/>
fun show() {
    let a, b = cast<T>(random.normal<f32>(1, (37, 53))), cast<T>(random.normal<f32>(2, (53, 41)))
    let product = matmul(a, b)
    let mixed = exp(a) * tanh(a) + log(abs(a) + 1) / erf(a + 4) - pow(abs(a), sin(a)) + round(a * 9) * cos(a * 999)
    let fast = opt:(sum(a * a + a / 3) + sum(tanh(product)))
    print((bitcast<Bits>(sum(product, 0)), bitcast<Bits>(sum(mixed, 1)), bitcast<Bits>(fma(a[0], a[1], floor(a[2])))))
    print(cast<i32>(a[3] * 50))
    assert(!isNaN(fast))
}
show<f32, u32>()
show<f64, u64>()
show<f16, u16>()
show<bf16, u16>()
let bytes = cast<i8>(random.normal<f32>(3, (64, 96)) * 40)
print(sum(matmul<i32>(bytes, transpose(bytes)), 0))
""",
)
SAMPLE = [BITS, *KERNELS, *[case for case in CASES if not case.marks("~")][::8]]


@pytest.fixture
def expected(case, tmp_path, monkeypatch):
    write_files(tmp_path, {**case.imported, PATH: case.text})
    monkeypatch.chdir(tmp_path)
    has_errors = any(report.severity == "error" for report in call_on_deep_stack(lambda: reports_of(case.text)))
    assert not has_errors or case.marks("~")
    return None if has_errors else interpreted(case.text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_as_an_executable(case, expected, tmp_path):
    if expected:
        assert execute(executable(tmp_path, case.text)) == expected


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: case.name)
def test_on_other_cpus_and_under_valgrind(case, expected, tmp_path):
    portable, for_arm = executable(tmp_path, case.text), executable(tmp_path, case.text, "arm", triple=ARM)
    for command in [portable], [*ON_OLD_X86, portable], [*ON_AVX2, portable], [*ON_ARM, for_arm]:
        assert execute(*command) == expected, command
    under_valgrind = execute(*VALGRIND, portable)
    # Valgrind 3.19 cannot decode some legal AVX2 code, such as one form of `vmovq`, which the emulator has run.
    if under_valgrind[2] == -signal.SIGILL:
        under_valgrind = execute(*VALGRIND, executable(tmp_path, case.text, "baseline", cpu="x86-64"))
    assert under_valgrind == expected


@pytest.mark.parametrize("case", SAMPLE[2::3], ids=lambda case: case.name)
@pytest.mark.parametrize("level", [0, 3])
def test_with_line_tables(case, expected, level, tmp_path):
    assert execute(executable(tmp_path, case.text, has_lines=True, level=level)) == expected


def test_the_emulated_cpu_really_lacks_avx(tmp_path):
    text = "module core.Random as random\nprint(sum(random.normal<f32>(1, (99,))) < 99)"
    assert execute(*ON_OLD_X86, executable(tmp_path, text)) == ("true\n", "", 0)
    assert "Illegal instruction" in execute(*ON_OLD_X86, executable(tmp_path, text, cpu="haswell"))[1]


@pytest.mark.parametrize("seed", range(8))
def test_random_loop_nests_from_c(seed, tmp_path, deep):
    counts = deep(check, seed, tmp_path)
    assert counts["runs"] or counts["failing runs"] or counts["refused"]
