"""The rewriter, the executable semantics, and the two checks that hold the one to the other."""

import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nadya
from cases import PATH, ROOT
from engines import checked_program, llvm_module, open_text, run_everywhere
from nadya.analysis.programs import program_from
from nadya.fastmath import ranges, rewriter, table
from nadya.fastmath.allowed import WIDENING, Budget, Search, Verdict, judge
from nadya.fastmath.expression import identity_of
from nadya.fastmath.lazy import LazyMachine
from nadya.fastmath.replay import replay
from nadya.fastmath.scopes import rewrite_scopes
from nadya.interpreter.expressions import Frame
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import scalar
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import Rewrite
from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.ir.terms import INPUT, write_term
from nadya.ir.types import BF16, F16, F32, F64
from nadya.optimize.lower_tensors import lower_tensors
from nadya.semantics.bodies import body_of
from nadya.semantics.sources import Instance, file_items
from random_scopes import check_expressions, check_loop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def function_of(body):
    return f"fun f(a : f64, b : f64, c : f64, d : f64) -> f64 {{\n{body}\n}}"


def program_of(text):
    database = open_text(text).database
    return program_from(database, body_of(database, Instance(file_items(database, PATH)[0])))


def rewrite(text):
    return rewrite_scopes(lower_tensors(program_of(text).entry), {})


def lazily(body, *arguments):
    program = program_of(function_of(body))
    return lambda choices: identity_of(LazyMachine(program, len, choices).run(*map(np.float64, arguments)))


@pytest.mark.parametrize(
    ("body", "compiled"),
    [
        ("opt:(a * b + c)", "fma(a, b, c)"),
        ("opt[fma]:(c - a * b)", "fma(-a, b, c)"),
        ("opt: { let p = a * b\n (p + c) / (p - d) }", "fma(a, b, c) / fma(a, b, -d)"),
        ("opt: { let p = a * b\n print(p)\n p + c }", "p + c"),
        ("opt:(a * b + a * c)", "a * (b + c)"),
        ("opt:(a / d - b / d)", "(a - b) / d"),
        ("opt:(1 + 2 * a + 3 * a * a - 4 * a * a * a)", "fma(a, fma(a, fma(-4.0, a, 3.0), 2.0), 1.0)"),
        ("opt:(a + b + c + d)", "(a + b) + (c + d)"),
        ("opt[reassociate]:(a * a * a * a)", "(a * a) * (a * a)"),
        ("opt[fma, commute]:(a + b + c + d)", "a + b + c + d"),
        ("opt:(2 * a * 3)", "2.0 * 3.0 * a"),
        ("opt:(1 * a + 0)", "a"),
        ("opt:(a / 3)", "a * (1.0 / 3.0)"),
        ("opt:(a / 0)", "a / 0.0"),
        ("opt:(a / b)", "a / b"),
        ("assert(d > 1 && d < 9)\n opt:(max(a / d, b / d))", "max(a * (1.0 / d), b * (1.0 / d))"),
        ("assert(d > 0 && d < 9)\n opt:(max(a / d, b / d))", "max(a / d, b / d)"),
        ("opt:(exp(a))", "~exp(a)"),
        ("opt:(a - a)", "a - a"),
        ("assert(abs(a) < 9)\n opt:(a - a)", "0.0"),
        ("assert(!isNaN(a))\n opt:(a - a)", "a - a"),
        ("let n = cast<f64>(cast<i32>(a))\n opt:(n * n * 0)", "0.0"),
        ("if (isNaN(a) || b != b) return 0\n opt:(if (a < b) b else a)", "max(a, b)"),
        ("if (a > 0) return 0\n opt:(if (a < 5) a else 5)", "select(a < 5.0, a, 5.0)"),
        ("if (a > 0) opt:(select(isNaN(log(a)), b, c)) else 0", "select(false, b, c)"),
        ("let t = tensor((1,), b)\n assert(abs(a) < 9 && sum(t) > 0)\n opt:(a - a)", "0.0"),
        ("let t = tensor((1,), b)\n assert(abs(a) < 9 || sum(t) > 0)\n opt:(a - a)", "a - a"),
        ("let mut x = 1.0\n assert(x < 2)\n x <- a\n opt:(select(x != x, b, c))", "select(x != x, b, c)"),
    ],
)
def test_what_the_rewriter_makes(body, compiled):
    function, log = rewrite(function_of(body))
    last = list(log.formulas.values())[-1]
    assert write_term(last.after, lambda x: last.inputs[x.label].name if x.op == INPUT else x.label) == compiled
    assert replay(function, log) == []


def test_a_long_sum_is_rewritten_in_parts(deep):
    terms = " + ".join(f"x * {k}" for k in range(1000))
    assert deep(run_everywhere, f"let x = 2.0\nprint(opt:({terms}))").output == "999000.000000\n"


def test_a_chain_of_lets_is_not_expanded(deep):
    lets = "let x = x * x + x - x * x\n" * 60 + "let x = x + 1\n" * 900
    assert deep(run_everywhere, "let x = 1.0\nopt[fma]: {\n" + lets + "print(x) }").output == "901.000000\n"


TINY, ABOVE_ONE = 2.0**-53, 1 + 2.0**-30


@pytest.mark.parametrize(
    ("body", "arguments", "results"),
    [
        ("a * a - b", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0]),
        ("opt:(a * a - b)", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0, 2.0**-60]),
        ("opt[reassociate]:(a * a - b)", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0]),
        ("opt: { let p = a * a\n p - b }", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0, 2.0**-60]),
        ("opt: { let p = a * a\n let r = p - b\n if (p > 9) 7 else r }", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0]),
        ("opt:(noopt:(a * a) - b)", (ABOVE_ONE, 1 + 2.0**-29, 0, 0), [0.0]),
        ("opt[reassociate]:(b + a + b)", (1, TINY, 0, 0), [1.0]),
        ("opt[reassociate, commute]:(b + a + b)", (1, TINY, 0, 0), [1.0, 1 + 2 * TINY]),
        ("let mut s = b\n opt[reassociate]: { s <- s + a\n s <- s + b }\n s", (1, TINY, 0, 0), [1.0, 1 + 2 * TINY]),
        ("let mut s = -1.0\n s <- opt:(s + opt[commute]:(a * b))\n s", (0.1, 10, 0, 0), [0.0]),
        ("let mut s = 0.0\n s <- opt[reassociate]:(s + a * b * a)\n s", (1e200, 1e-200, 0, 0), [1e200]),
        ("opt:(a + 0)", (-0.0, 0, 0, 0), [0.0, -0.0]),
        ("opt:(a * 0)", (-3, 0, 0, 0), [0.0, -0.0]),
        ("opt:(a * 0)", (math.inf, 0, 0, 0), [math.nan]),
        ("opt:(a / b)", (5, 3, 0, 0), [5 / 3, 5 * (1 / 3)]),
        ("opt:(a / b)", (1e-320, 2e-320, 0, 0), [0.5]),
        ("opt:(if (a < b) b else a)", (-0.0, 0, 0, 0), [0.0, -0.0]),
        ("opt:(if (a < b) b else a)", (3, math.nan, 0, 0), [3.0]),
        ("opt:(a * b - a * c)", (1e300, 3e300, 4e300, 0), [math.nan, math.inf, -math.inf]),
    ],
)
def test_the_set_of_allowed_results(body, arguments, results):
    search = Search(WIDENING[-1])
    assert set(search.results(lazily(body, *arguments))) == set(map(identity_of, results)) and search.is_complete


def test_a_search_says_when_its_budget_ran_out():
    run = lazily("opt:((a + b) * (c - d) * (a - c) + b * d)", 0.1, 0.7, 0.3, 0.9)
    few, more = (Search(Budget(forms, 100)) for forms in (20, 400))
    assert set(few.results(run)) < set(more.results(run)) and not few.is_complete
    assert judge(run, "12345.0", [Budget(20, 100)]) is Verdict.UNDECIDED


def without_condition(rule):
    return rule._replace(needs=())


@pytest.mark.parametrize(
    ("name", "wrong", "body", "arguments", "flaw"),
    [
        (
            "FUSE",
            [rule._replace(after=table.read_pattern("fma(x, y, z)")) for rule in table.FUSE],
            "opt:(a * b - c)",
            (2, 3, 5, 0),
            "no `fma` of the table",
        ),
        ("RECIPROCAL", without_condition(table.RECIPROCAL), "opt:(a / 1e-320)", (1e-320, 0, 0, 0), "neither proved"),
    ],
)
def test_both_checks_catch_a_wrong_rewrite(monkeypatch, tmp_path, name, wrong, body, arguments, flaw):
    monkeypatch.setenv("NADYA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(table, name, wrong)
    result = nadya.loads(function_of(body)).f(*arguments)
    (found,) = replay(*rewrite(function_of(body)))
    monkeypatch.undo()
    assert flaw in found.message
    assert judge(lazily(body, *arguments), identity_of(result)) is Verdict.FORBIDDEN


def test_both_checks_catch_a_rewrite_that_the_scope_does_not_list(monkeypatch, tmp_path):
    start = rewriter._Rewriter.__init__
    body, arguments = "opt[commute]:(a + b + c + d)", (1, 0, TINY, TINY)
    monkeypatch.setenv("NADYA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        rewriter._Rewriter, "__init__", lambda self, *a: start(self, *a) or vars(self).update(allowed=set(Rewrite))
    )
    assert "does not allow `reassociate`" in replay(*rewrite(function_of(body)))[0].message
    assert (
        judge(lazily(body, *arguments), identity_of(nadya.loads(function_of(body)).f(*arguments))) is Verdict.FORBIDDEN
    )


@pytest.mark.parametrize(
    "update", ["s <- s + a", "s <- opt:(s * 0.5 + a)", "s <- opt:(a - s)", "s <- opt:(s + a); print(s)"]
)
def test_the_replay_refuses_lanes_for_what_is_no_reduction(update):
    function, log = rewrite(
        function_of(f"let mut s = 0.0\nfor (i from 0 to 99) {{ {update.replace(';', chr(10))} }}\ns")
    )
    (loop,) = [statement for statement in walk.statements(function.body) if isinstance(statement, ir.For)]
    assert loop.order is None
    loop.order = ir.Order(((function.body[0].local, Op.ADD),), (8, 4))
    assert "is not a reduction" in replay(function, log)[0].message


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions(seed, deep):
    tally = Counter()
    with np.errstate(all="ignore"):
        deep(check_expressions, seed, tally)
    assert tally["not the strict result"] and not (tally["undecided"] or tally["seeded: forbidden"])


@pytest.mark.parametrize("seed", range(1, 15))
def test_random_loops(seed, deep):
    deep(check_loop, seed)


@pytest.mark.parametrize("update", ["s[0] <- opt:(s[0] - a)", "t[i, j] <- opt:(t[i, j] / s[0])"])
def test_nothing_that_another_thread_may_write_is_touched_early(update):
    text = f"""let mut s, t = (1.0, 1.0), tensor((4, 99), 1.0)
    attr[Parallel]
    for (i from 0 to 4) {{
        for (j from 0 to 99) {{ if (i == 0) {update} }}
        if (i == 0) s[0] <- 5
    }}"""
    function, log = rewrite(function_of(text + "\nt[0, 0]"))
    assert not log.fallbacks and not any(
        getattr(statement, "order", None) for statement in walk.statements(function.body)
    )


def test_a_parallel_sum_has_the_same_bits_on_any_threads():
    text = """fun f(t : &tensor<f32, (n,)>) -> f32 {
        let mut s = 0.0f
        attr[Parallel]
        for (i from 0 to n) s <- opt:(s + t[i])
        s
    }"""
    data = np.random.default_rng(0).random(3_000_017, np.float32)
    results = {nadya.loads(text, threads=threads).f(t) for threads in (1, 2, 5) for t in (data, data.repeat(2)[::2])}
    assert len(results) == 1 and results.pop() == pytest.approx(data.sum(dtype=float), 1e-6)
    assert nadya.loads(text, threads=5, strict_fp=True).f(data) == np.add.accumulate(data)[-1]


def test_llvm_gets_no_fast_math_flag():
    workspace = open_text("let t = tensor((99,), 0.5f)\nprint(opt:(sum(exp(t) * t / sum(t) + sin(t))))")
    module = llvm_module(workspace, checked_program(workspace))
    assert "llvm.fma" in str(module) and not re.search(r" (fast|reassoc|contract|arcp|afn) ", str(module))


OPERATIONS = {
    **dict.fromkeys([Op.NEG, Op.ABS, Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND, *sorted(TRANSCENDENTALS)], 1),
    **dict.fromkeys([Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MIN, Op.MAX, Op.POW, Op.ROUGH_POW], 2),
    Op.FMA: 3,
}


@settings(max_examples=800)
@given(st.sampled_from(list(OPERATIONS)), st.sampled_from([F16, BF16, F32, F64]), st.data())
def test_a_range_holds_every_result(op, type_, data):
    numbers = st.floats(width=max(type_.bits, 32 * (type_ is BF16)))
    with np.errstate(all="ignore"):
        pairs = [[scalar(data.draw(numbers), type_) for _ in range(2)] for _ in range(OPERATIONS[op])]
        operands = [ranges.exactly(float(x)).or_else(ranges.exactly(float(other))) for x, other in pairs]
        machine = Machine(program_of(function_of("0")), len)
        span = machine.program.entry.span
        result = float(Frame(machine.program, machine.heap, {}).apply(type_, span, op, [x for x, _ in pairs]))
    found = ranges.of_floats(op, operands, type_)
    assert found.may_be_nan if math.isnan(result) else found.low <= result <= found.high and abs(result) >= found.least


def test_the_docs_have_the_table():
    rows = [f"| `{rewrite}` | {' | '.join(table.describe(rewrite))} |".replace("|  |", "| |") for rewrite in Rewrite]
    assert "\n".join(rows) in (ROOT / "docs/fast-math.md").read_text(), "\n".join(rows)
