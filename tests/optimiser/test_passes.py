"""What each pass does and what it must refuse, as `nadya inspect` tells it. Every case also runs in every engine."""

import re

import numpy as np
import pytest

import nadya
from allocations import Allocations
from cases import PATH
from engines import HOST, assembly_of, checked_program, open_text, run_everywhere, run_natively
from nadya.analysis.programs import program_from
from nadya.codegen.module import emit_module
from nadya.optimize.pipeline import explain, optimize
from nadya.semantics.bodies import body_of
from nadya.semantics.sources import Instance, file_items
from nadya.targets import Target
from nest_checks import Subject
from test_structure import called_from_outside

WITH_VNNI = Target("x86_64-unknown-linux-gnu", "znver4", "+avx,+avx2,+avx512f,+avx512bw,+avx512vl,+avx512vnni,+sse2")
WITH_AVX2 = Target("x86_64-unknown-linux-gnu", "znver3", "+avx,+avx2,+fma,+sse2")

PROGRAM = """fun f(a : &mut tensor<f32, (n, n)>, b : &mut tensor<f32, (n, n)>, c : tensor<f32, (n, n)>,
    x : &mut tensor<f32, (n,)>, y : &mut tensor<f32, (n,)>, q : tensor<i8, (n, n)>, at : tensor<idx, (n,)>) {
BODY
}
fun total(t : tensor<f32, (n,)>) -> f32 {
    let mut s = 0.0f
    for (i from 0 to n) s <- s + t[i]
    s
}
fun doubled(t : tensor<f32, (m, n)>) -> tensor<f32, (m, n)> { t * 2 }
let n = 18
let mut a, b, c = (tensor((n, n), 0.0f), tensor((n, n), 0.0f), tensor((n, n), 0.0f))
let mut at = tensor((n,), 0i)
for (i from 0 to n) {
    at[i] <- i * 5 % 7
    for (j from 0 to n) {
        a[i, j] <- cast<f32>((i * 7 + j * 3) % 11) / 7 - 0.6
        c[i, j] <- cast<f32>((i * 5 + j * j) % 13) / 9 - 0.7
    }
}
b <- transpose(a) - c
let mut x, y = (copy(&a[3]), copy(&c[5]))
f(&mut a, &mut b, c, &mut x, &mut y, cast<i8>(c * 170), at)
print(repr((a, b, x, y)))
"""

IJ, IK, KJ, JI = (f"for ({outer} from 0 to n) for ({inner} from 0 to n) " for outer, inner in ("ij", "ik", "kj", "ji"))
IJK, EACH_I = IJ + "for (k from 0 to n) ", "for (i from 0 to n) "
ONE_THREAD = "attr[Parallel : false]\n"

# For each sentence: the bodies that must get it, and then those that must not.
CASES = {
    "needs no checks": (
        [IJ + "a[i, j] <- c[j, i]", "for (i from 1 to n) x[i] <- y[i - 1]", EACH_I + "if (i > 0) x[i] <- y[i - 1]"],
        [EACH_I + "x[i] <- y[at[i]]", EACH_I + "x[i] <- y[i + 1]", EACH_I + "x[i] <- y[i / 2 + 3]"],
    ),
    "checks are made once": (
        [EACH_I + "x[i] <- y[3]", EACH_I + "{ assert(i < 99)\n x[i] <- 1 }", EACH_I + "x[i] <- y[i + 1 - n / 18]"],
        [EACH_I + "{ assert(x[i] < 9)\n y[i] <- 1 }", EACH_I + "x[i] <- cast<f32>(9 / (at[i] - 4))"],
    ),
    "Interchanged": (
        [
            JI + "a[i, j] <- c[i, j] * 2",
            "let each m f = for (i from 0 to m) { f i }\nfor (j from 0 to n) each n (lambda(i) { a[i, j] <- c[i, j] })",
            "for (j from 0 to n) for (i from 1 to n) a[i, j] <- a[i - 1, j] + c[i, j]",
            "let mut m = -9.0f\n" + JI + "m <- max(m, c[i, j])\nx[0] <- m",
        ],
        [
            "for (j from 1 to n) for (i from 0 to n - 1) a[i, j] <- a[i + 1, j - 1] * 2",
            "let mut s = 0.0f\n" + JI + "s <- s + c[i, j]\nx[0] <- s",
            JI + "{ a[i, j] <- c[i, j]\n print(j) }",
            "for (j from 1 to n) { let p = (&mut a[:, j - 1 :], 2)\n"
            "for (i from 0 to n - 1) p[0][i, 1] <- p[0][i + 1, 0] }",
        ],
    ),
    "Fused with the loop before": (
        [
            "a <- c - reduceMax(c, 1, keep: true)",
            EACH_I + "x[i] <- y[i] * 2\n" + EACH_I + "y[i] <- x[i] + 1",
            "let d = doubled(c)\nx <- sum(d * d * d, 1) + reduceMax(d, 1) + reduceMin(d, 1)",
        ],
        [
            "for (i from 0 to n - 1) x[i] <- y[i] * 2\nfor (i from 0 to n - 1) y[i] <- x[i + 1]",
            "for (i from 1 to n) x[i] <- y[i - 1] * 2\nfor (i from 1 to n) y[i] <- x[i]",
            "let mut s = 0.0f\n" + EACH_I + "s <- max(s, x[i])\n" + EACH_I + "x[i] <- x[i] - s",
            "let r = if (x[0] > 9) &y else &x\n" + EACH_I + "a[0, i] <- r[n - 1 - i]\n" + EACH_I + "x[i] <- a[0, i]",
        ],
    ),
    "computed where they are read": (
        ["let t = exp(x)\ny <- reverse(t, 0)", "let t = doubled(c)\na <- t + 1", "let t = x * x\nx <- t + 1"],
        [
            "let t = exp(x)\nx <- reverse(t, 0)",
            "let t = x * 2\nx[3] <- 7\ny <- t",
            "let t = exp(x)\na <- c * t + b * t[0]",
            "let t = exp(x)\ny <- t\nprint(t)",
        ],
    ),
    "Only one row": (
        ["let e = exp(c)\na <- e / sum(e, 1, keep: true)"],
        ["let e = exp(c)\na <- e / sum(e, 0, keep: true)", "let e = exp(c)\na <- e / sum(e, 1, keep: true)\nprint(e)"],
    ),
    "In place": (
        ["let e = exp(c)\nlet s = sum(e)\nlet g = e / s\nprint(g)"],
        [
            "let e = exp(c)\nlet s = sum(e)\nlet g = transpose(e) / s\nprint(g)",
            "let e = exp(c)\nlet s = sum(e)\nlet g = e / s\nprint(g)\nprint(e)",
            "let e = exp(c)\nlet s = sum(e)\nlet g = e / e[0]\nprint(g)",
        ],
    ),
    "A contraction": (
        [
            IJK + "a[i, j] <- a[i, j] + b[i, k] * c[k, j]",
            KJ + EACH_I + "a[i, j] <- a[i, j] + abs(b[k, i] - c[j, k])",
            IK + "{ let f = b[i, k] * 2\n for (j from 0 to i + 1) a[i, j] <- max(a[i, j], f + c[k, j]) }",
            IJK + "if (k + j < n) a[i, j] <- a[i, j] + b[i, k] * c[0, k + j]",
            "a <- tanh(matmul(b + 1, transpose(c)) + x)",
            IJ + "{ let mut s = x[j]\n for (k from 0 to n) s <- s + b[i, k] * c[k, j]\n a[i, j] <- max(s, y[i]) }",
        ],
        [
            IJK + "a[i, j] <- a[i, j] + a[i, k] * c[k, j]",
            IK + "for (j from 0 to n) a[i, j] <- min(a[i, j], a[i, k] + a[k, j])",
            IJK + "if (k + i + j < n) a[i, j] <- a[i, j] + b[i, k] * c[k, j + i + k]",
            IJK + "x[j] <- x[j] * 0.5 + b[i, k] * c[k, j]",
            IJ + "for (k from 0 to j) a[i, j] <- a[i, j] + b[i, k] * c[k, j]",
            IJK + "a[i, j] <- a[i, j] + b[i, k] * c[k, (i + j) % n]",
        ],
    ),
    "4 products to an instruction": (
        [
            "a <- cast<f32>(matmul<i32>(q, q))",
            "a <- cast<f32>(matmul(cast<i32>(cast<u8>(q)), cast<i32>(transpose(q))))",
            "a <- cast<f32>(matmul<i32>(cast<u8>(q), cast<u8>(q)))",
        ],
        [
            "a <- cast<f32>(matmul<i16>(q, q))",
            "a <- cast<f32>(matmul(cast<i32>(q) * 3, cast<i32>(q)))",
            "a <- cast<f32>(matmul(cast<i32>(cast<u16>(q)), cast<i32>(q)))",
        ],
    ),
    "so that its contractions can be packed": (
        [
            EACH_I + "{ let mut t = tensor((n,), 0.0f)\n for (j from 0 to n) for (k from 0 to n) "
            "t[j] <- t[j] + b[i, k] * c[j, k]\n a[i] <- t - reduceMax(t) }"
        ],
        [
            EACH_I + "{ for (j from 0 to n) for (k from 0 to n) "
            "a[i, j] <- a[i, j] + b[i, k] * c[j, k]\n b[n - 1 - i] <- a[i] }"
        ],
    ),
    "computed first, in blocks": (
        ["let mut s = 0.0f\n" + EACH_I + "s <- s + exp(x[i])\ny[0] <- s"],
        [
            "let mut s = 0.0f\n" + EACH_I + "s <- s + exp(x[i] - s)\ny[0] <- s",
            "let mut s = 0.0f\nfor (i from 1 to n) { s <- s + exp(x[i - 1])\n x[i] <- sin(s) }",
        ],
    ),
    "each part is independent": (
        [EACH_I + "{ let s = total(c[i])\n for (j from 0 to n) y[j] <- y[j] + c[i, j] * s }"],
        [EACH_I + "{ let s = total(y)\n for (j from 0 to n) y[j] <- y[j] + c[i, j] * s / 99 }"],
    ),
    "Vectorised,": (
        [
            EACH_I + "if (x[i] > 0) y[i] <- sqrt(x[i])",
            "for (i from 0 to n / 2) x[2 * i] <- x[2 * i + 1]",
            "let mut m = -9.0f\n" + EACH_I + "if (x[i] > m) m <- x[i]\ny[0] <- m",
            "let mut s = 0\n" + EACH_I + "s <- s + cast<i32>(q[0, i])\ny[0] <- cast<f32>(s)",
        ],
        [
            "for (i from 1 to n) x[i] <- x[i - 1] * 2",
            "let mut s = 0.0f\n" + EACH_I + "s <- s + x[i]\ny[0] <- s",
            "let mut m = -9.0f\n" + EACH_I + "{ m <- max(m, x[i])\n y[i] <- m }",
            "attr[Vectorize : 1]\n" + EACH_I + "y[i] <- x[i]",
            EACH_I + "{ if (x[i] > 0.5) break\n y[i] <- 1 }",
        ],
    ),
    "Vectorised around its inner loops": (
        [EACH_I + "{ let mut s = 0.0f\n for (j from 0 to n) s <- s + 1 / (2 + x[j] * x[i])\n y[i] <- s }"],
        [
            EACH_I + "{ let mut s = 0.0f\n for (j from 0 to i) s <- s + 1 / (2 + x[j] * x[i])\n y[i] <- s }",
            EACH_I + "{ let mut s = 0.0f\n for (j from 0 to n) s <- s + 1 / (2 + x[j] * x[i])\n x[i] <- s / 99 }",
        ],
    ),
    "Unrolled and jammed": (
        [
            EACH_I
            + "{ let mut s = 0\n for (j from 0 to n) s <- s + cast<i32>(c[i, j] * y[j] * 9)\n x[i] <- cast<f32>(s) }",
            "for (i from 1 to n) for (j from 1 to n) a[i, j] <- c[i - 1, j] + c[i, j]",
        ],
        [IJ + "x[i] <- x[i] + c[i, j] * x[j] / 9", EACH_I + "for (j from 0 to i) y[i] <- y[i] + c[i, j] * x[j]"],
    ),
    "transposed in registers": (
        ["a <- transpose(c) + b", IJ + "y[i] <- y[i] + c[i, j] * x[j]"],
        [
            IJ + "{ y[i] <- y[i] + c[i, j]\n y[i] <- y[i] * 0.5 }",
            IJ + "a[i, j] <- a[j, i] + 1",
            EACH_I + "for (j from 0 to i) a[i, j] <- c[j, i]",
        ],
    ),
    "borders are split off": (
        [
            IJ + "a[i, j] <- if (i > 0 && j + 1 < n) c[i - 1, j + 1] else 0",
            EACH_I + "x[i] <- y[max(i - 2, 0)] + y[min(i + 1, n - 1)]",
        ],
        [IJ + "if (j > 0) a[i, j] <- a[i, j - 1] + 1", IJ + "if (j > i) a[i, j] <- c[i, j - i - 1]"],
    ),
    "run as one": (
        ["a <- b * c + 1", "x[0] <- reduceMax(c)"],
        ["a <- b + x", IJ + "a[i, j] <- cast<f32>(j)", "x[0] <- sum(c)", "for (i from 1 to n) a[i] <- a[i - 1] * 2"],
    ),
    "rows at a time": (["x <- sum(c, 0)"], ["x <- sum(c, 1)", "for (i from 1 to n) x <- x * 0.5 + c[i] * x[0]"]),
    "Tiled in time": (
        [
            "for (t from 0 to n) { for (i from 1 to n - 1) x[i] <- (y[i - 1] + y[i + 1]) * 0.5\n"
            " for (i from 1 to n - 1) y[i] <- (x[i - 1] + x[i + 1]) * 0.5 }"
        ],
        [
            "for (t from 0 to n) { for (i from 1 to n) x[i] <- y[n - i] * 0.5\n for (i from 1 to n) y[i] <- x[i - 1] }",
            "for (t from 0 to n) { for (i from 1 to n) x[i] <- y[i] - x[i - 1]\n for (i from 1 to n) y[i] <- x[i] }",
        ],
    ),
    "as a search": (
        [
            "let mut top, p = (0.0f, 0i)\n" + EACH_I + "if (x[i] > top) { top <- x[i]\n p <- i }\ny[p] <- top",
            "let mut l, h = (0.0f, 0.0f)\n"
            + EACH_I
            + "{ if (x[i] < l) l <- x[i]\n if (x[i] > h) h <- x[i] }\ny[0] <- h - l",
        ],
        [
            "let mut top = 0.0f\n" + EACH_I + "if (x[i] > top) top <- x[i] else top <- top / 2\ny[0] <- top",
            "let mut top = 0.0f\n" + EACH_I + "{ if (x[i] > top) top <- x[i]\n y[i] <- top }",
        ],
    ),
    "once its answer is known": (
        ["x[0] <- select(any(c > 0), 1, 2)"],
        ["let mut seen = false\n" + EACH_I + "{ seen <- seen | (x[i] > 0)\n y[i] <- 1 }\nprint(seen)"],
    ),
    "Split around": (
        [IK + "for (j from 0 to n) a[i, j] <- min(a[i, j], a[i, k] + a[k, j])", EACH_I + "x[i] <- x[i] - x[7]"],
        ["for (i from 1 to n) x[i] <- x[i - 1] - x[7]", EACH_I + "x[i] <- x[7] - x[i] * x[3]"],
    ),
    "Vectorised": (
        [
            "let mut k = 0i\n" + EACH_I + "if (x[i] > 0) k <- k + 1\ny[k] <- 1",
            EACH_I + "x[i] <- y[i / 4]",
            EACH_I + "x[i] <- y[(i + n - 1) % n] + y[(i + 1) % n]",
            EACH_I + "for (j from 0 to i) x[i] <- opt:(x[i] - c[i, j] * x[j] * 0)",
        ],
        [
            "let mut k = 0i\n" + EACH_I + "k <- k + at[i]\nprint(k)",
            "let mut k = 0i\n" + EACH_I + "{ k <- at[i]\n k <- k + 1 }\nprint(k)",
            EACH_I + "for (j from 0 to i + 1) x[i] <- opt:(x[i] - c[i, j] * x[j] * 0)",
        ],
    ),
    "Threads share": (
        [
            IJ + "a[i, j] <- c[i, j]",
            "let mut s = 0.0f\n" + EACH_I + "s <- s + total(c[i])\ny[0] <- s",
            ONE_THREAD + EACH_I + "x[i] <- 1\na <- c",
        ],
        [
            ONE_THREAD + IJK + "a[i, j] <- a[i, j] + b[i, k] * c[k, j]",
            ONE_THREAD + EACH_I + "{ print(i)\n a <- c }",
            "for (i from 0 to 9) x[i] <- 1",
            "for (i from 1 to n) x[i] <- x[i - 1]",
            EACH_I + "x[i / 2] <- y[i]",
            EACH_I + "x[at[i]] <- y[i]",
        ],
    ),
}
EXPECTED = [
    pytest.param(sentence, body, is_done, id=f"{sentence}-{'does' if is_done else 'refuses'}-{number}")
    for sentence, groups in CASES.items()
    for is_done, bodies in zip((True, False), groups)
    for number, body in enumerate(bodies)
]


def decisions(text, target=WITH_VNNI):
    workspace, sentences = open_text(text), []
    database = workspace.database
    checked_program(workspace)
    function = program_from(database, body_of(database, Instance(file_items(database, PATH)[0])))
    explain(function, target, lambda _, sentence: sentences.append(sentence))
    return "\n".join(sentences)


@pytest.mark.parametrize(("sentence", "body", "is_done"), EXPECTED)
def test_what_each_pass_does_and_refuses(sentence, body, is_done):
    text = PROGRAM.replace("BODY", body)
    assert (sentence in (told := decisions(text))) == is_done, told
    run_everywhere(text, levels=(0, 3))


@pytest.mark.parametrize(
    ("body", "obstacle"),
    [
        (EACH_I + "print(i)", "since it prints"),
        (EACH_I + "x[at[i]] <- 1", "since an index or a bound depends on data"),
        (EACH_I + "{ while (x[i] > 0) x[i] <- x[i] - 1 }", "since it holds a `while` loop"),
        ("for (i from 1 to n) x[i] <- x[i - 1]", "an iteration may depend on an earlier one through `x`"),
    ],
)
def test_an_obstacle_is_named(body, obstacle):
    assert obstacle in decisions(PROGRAM.replace("BODY", body))


@pytest.mark.parametrize("shape", [(3, 400_000), (400_001, 3)])
def test_joined_rows_keep_their_total_on_any_threads(shape):
    text = "fun f(t : tensor<i32, 2>) -> i32 { sum(t) }"
    values = np.random.default_rng(0).integers(-99, 99, shape, np.int32)
    assert nadya.loads(text, threads=3).f(values) == values.sum()


def test_tiles_follow_the_target():
    text = PROGRAM.replace("BODY", "a <- matmul(b, c)\nb <- cast<f32>(matmul<i32>(q, q))")
    assert set(re.findall("tiles of (.*)", decisions(text))) == {
        "6 by 64.",
        "6 by 64, with 4 products to an instruction.",
    }
    assert set(re.findall("tiles of (.*)", decisions(text, WITH_AVX2))) == {
        "6 by 16.",
        "6 by 16, with 2 products to an instruction.",
    }


@pytest.mark.skipif(not HOST.triple.startswith("x86_64"), reason="LLVM is set up only for the host's architecture")
@pytest.mark.parametrize(("target", "instruction"), [(WITH_VNNI, "vpdpbusd"), (WITH_AVX2, "vpmaddwd")])
def test_int8_uses_the_dot_product_instruction(target, instruction):
    text = "fun f(a : tensor<i8, 2>, b : tensor<i8, 2>) -> tensor<i32, 2> { matmul<i32>(a, b) }"
    workspace, program, _ = called_from_outside(text)
    assert instruction in assembly_of(workspace, program, target)


def size_of_code(text):
    subject = Subject(text)
    return len(emit_module(optimize(subject.program, 3, WITH_AVX2), subject.workspace.locate, WITH_AVX2).text)


def allocations_of(text):
    workspace, allocations = open_text(text), Allocations()
    run_natively(workspace, checked_program(workspace), 3, allocations)
    return allocations


def test_temporaries_in_a_loop_are_allocated_once_or_never():
    text = """fun f(t : &mut tensor<f32, (m, n)>) {
        for (i from 1 to m) {
            let shift = tensor((3,), {t[i - 1, 0], 1.0f, 2.0f}) * 2
            let row = exp(t[i - 1] - sum(shift))
            t[i] <- row / sum(row) + reverse(row, 0)
        }
    }
let mut t = tensor((ROWS, 5000), 1.0f)
f(&mut t)"""
    assert allocations_of(text.replace("ROWS", "200")).count == allocations_of(text.replace("ROWS", "2")).count == 2


def test_a_chain_of_whole_tensors_needs_one_buffer():
    stages = "".join(f"let t{n + 1} = t{n} - reduceMax(t{n})\n" for n in range(4))
    text = f"fun f(mut t0 : tensor<f32, 1>) -> tensor<f32, 1> {{\n{stages}t4\n}}\nprint(f(tensor((1000000,), 1.0f))[0])"
    assert allocations_of(text).peak_bytes < 4_100_000


def test_code_grows_gently_with_the_number_of_broadcast_operands():
    def size(count):
        names = [f"a{n}" for n in range(count)]
        parameters = ", ".join(f"{name} : tensor<f32, 1>" for name in names)
        return size_of_code(f"fun f({parameters}) -> tensor<f32, 1> {{ {' + '.join(names)} }}")

    assert size(14) < 5 * size(7)


@pytest.mark.parametrize("bounds", ["max(I - 2, 0) to min(I + 3, n)", "0 to I / 2 + I / 3 + I / 5"])
def test_a_deep_nest_of_dependent_bounds_compiles(bounds):
    loops = "".join(f"for (i{n + 1} from {bounds.replace('I', f'i{n}')}) " for n in range(10))
    text = f"fun f(a : tensor<f32, 1>, y : &mut tensor<f32, (n,)>, i0 : idx) {{ {loops}y[i1] <- y[i1] + a[i10] }}"
    assert size_of_code(text) < 1_000_000


def test_a_parallel_loop_keeps_its_threads_where_the_solver_gives_up():
    text = """fun f(t : &mut tensor<i32, 1>, batch : idx, planes : idx, h : idx, w : idx) {
        attr[Parallel]
        for (n from 0 to batch) for (c from 0 to planes) for (i from 0 to h) for (j from 0 to w) {
            t[((n * planes + c) * h + i) * w + j] <- n + c
        }
    }"""
    workspace, program, _ = called_from_outside(text)
    assert "pthread_create" in assembly_of(workspace, program)
    assert "Not threaded" not in decisions(text)
