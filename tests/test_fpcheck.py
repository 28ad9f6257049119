"""`nadya fpcheck`."""

import json

import pytest

from nadya.cli.fpcheck import fpcheck
from nadya.cli.main import parse_command
from nadya.fastmath import table

KERNELS = """
struct Pair { re : f32, im : f32 }
fun gap(x : f64) -> f64 {
    assert(x >= 1 && x <= 1.001)
    opt:(x * x - 1)
}
fun total(t : &tensor<f32, (n,)>) -> f32 {
    assert(all(t > 2) && all(t < 3))
    let mut s = 0.0f
    attr[Parallel]
    for (i from 0 to n) s <- opt:(s + t[i])
    s
}
fun softmax(t : &mut tensor<f32>, unused : bool) {
    assert(all(abs(t) < 20))
    opt: { t <- exp(t) / sum(exp(t)) }
}
fun square(z : Pair, n : u8) -> Pair * u8 { (opt:(Pair(z.re * z.re - z.im * z.im, 2 * z.re * z.im)), n) }
fun steps(t : tensor<f64, (n + 1, 2)>, n : idx) -> tensor<f64, 2> { print(n)
    t[1:] - t[:n] }
fun root(a : f32) -> f32 {
    let mut x = a
    opt: { while (x * x != a) x <- 0.5 * (x + a / x) }
    x
}
fun grow(x : &mut f32, by : f32) {
    assert(by > x && x > 0 && by < 9)
    x <- opt:(log(x - 4) + by * 2)
}
fun folded(x : f32) -> f32 {
    let rec horner total rest = match rest with | [] -> total | c;tail -> horner (opt:(total * x + c)) tail
    horner x [0.1f; 0.7f]
}
fun never(x : f32) -> f32 { except("no") }
fun named(s : string) -> f32 { 1 }
fun count(x : f32) -> i32 { 1 }
template </T/>
fun same(x : T) -> T { x }
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capfd, deep):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NADYA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "main.ndy").write_text(KERNELS)

    def call(function, *flags):
        status = deep(fpcheck, parse_command(["fpcheck", "--function", function, "--samples", "12", *flags]))
        output, errors = capfd.readouterr()
        return status, json.loads(output) if "json" in flags else output or errors

    return call


def test_a_scalar_function(run):
    status, report = run("gap", "--format", "json")
    assert status == 0 and report["samples"] == 12 and report["speed"]["speed_up"] > 0
    assert report["inputs"]["x"] == {"low": 1, "high": 1.001, "origin": "assert", "shape": []}
    assert report["optimised"]["max_ulps"] <= 0.5 < 100 < report["strict"]["max_ulps"]
    worst = report["strict"]["worst"]
    assert worst["got"] == worst["input"]["x"] ** 2 - 1 != float(worst["exact"])
    assert report["allowed"].items() >= {"all": True, "steps": 1, "found": 12, "undecided": 0}.items()


def test_a_scope_in_a_closure(run):
    status, report = run("folded", "--range", "x=1:2", "--format", "json")
    assert status == 0 and report["allowed"].items() >= {"all": True, "steps": 1}.items()


def test_a_parallel_reduction(run):
    _, report = run("total", "--range", "n=300", "--format", "json")
    assert report["inputs"]["t"] == {"low": 2, "high": 3, "origin": "assert", "shape": [300]}
    assert report["allowed"]["all"] and report["allowed"]["reductions"] == 1
    assert report["optimised"]["max_ulps"] < report["strict"]["max_ulps"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["softmax", "--range", "t=-80:80", "--size", "9"], "t: from -80 to 80 (--range), shape (9,)"),
        (["softmax", "--size", "3"], "t: from -20 to 20 (assert)"),
        (["root", "--range", "a=2"], "The strict code does not seem to end on a = 2.0"),
        (["grow"], "outputs that are NaN or infinite"),
        (["total", "--strict-fp"], "reordered reductions 0"),
        (["square"], "in a loop)"),
        (["square"], "Worst optimised input: z = ("),
        (["steps", "--size", "3", "--strict-fp"], "shape (4, 2)"),
    ],
)
def test_other_signatures(run, arguments, words):
    status, output = run(*arguments)
    assert status == 0 and output.startswith(arguments[0]) and words in output and "Allowed: NO" not in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["totl"], "did you mean `total`?"),
        (["same"], "is a template"),
        (["named"], "only tensors, numbers"),
        (["count"], "gives no float"),
        (["never"], "fails on every sample (no)"),
        (["total", "--size", "100000000000"], "lower `--size`"),
        (["gap", "--range", "y=1:2"], "no parameter or extent `y`"),
    ],
)
def test_refusals(run, arguments, words):
    status, message = run(*arguments)
    assert status == 2 and words in message


def test_a_wrong_rewrite_is_reported(run, monkeypatch):
    monkeypatch.setattr(table, "FUSE", [rule._replace(after=table.read_pattern("fma(x, y, z)")) for rule in table.FUSE])
    status, output = run("gap")
    assert status == 101 and "Allowed: NO" in output and "line 5: a step is no `fma`" in output and "on x = " in output


def test_one_long_expression_counts_as_much_work(run, tmp_path):
    terms = " + ".join(f"x * {number}.5f" for number in range(300))
    (tmp_path / "main.ndy").write_text(f"fun long(x : f32) -> f32 {{ opt[fma]:({terms}) }}")
    status, report = run("long")
    assert status == 0 and "too large to search" in report
