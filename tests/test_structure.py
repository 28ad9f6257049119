"""What the compiler makes of a program, and not only what that prints."""

import re

import pytest

from allocations import Allocations
from engines import PATH, assembly_of, checked_program, lowered, open_text, run_natively
from nadya.analysis.constants import find_routine
from nadya.analysis.programs import program_from
from nadya.diagnostics.model import Item, Span
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import OwnershipFault
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.printer import print_function
from nadya.ir.types import F32, IDX
from nadya.ir.verifier import InvalidIR, verify
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.boundary import boundary_of
from nadya.semantics.signatures import signature_of
from nadya.semantics.sources import Instance, file_items

PACKED_MULTIPLY = re.compile(r"\bv?mulps\b|\bfmul\s+v\d+\.4s")
PACKED_INTEGER_ADD = re.compile(r"\bv?paddd\b|\badd\s+v\d+\.4s")


def called_from_outside(text):
    """The file's first function, with nothing known about its arguments."""
    workspace = open_text(text)
    assert workspace.reports(PATH) == []
    instance = Instance(file_items(workspace.database, PATH)[0])
    entry = boundary_of(workspace.database, instance, signature_of(workspace.database, instance))
    return workspace, program_from(workspace.database, entry), instance


def count(text, kind, level=0):
    _, program, instance = called_from_outside(text)
    body = lowered(program, level).functions[instance].body
    return sum(isinstance(node, kind) for statement in walk.statements(body) for node in walk.descendants(statement))


VECTORISED = {
    "broadcast": "fun f(a : tensor<f32, 2>, b : tensor<f32, 1>) -> tensor<f32, 2> { a * b + 1 }",
    "kept axis": "fun f(a : &mut tensor<f32, 2>) { a <- a * reduceMax(a, 1, keep: true) }",
    "plain loop": """fun f(y : &mut tensor<f32, 1>, x : tensor<f32, 1>, n : idx) {
        for (i from 0 to n) y[i] <- y[i] * x[i]
    }""",
    "stencil": """fun f(out : &mut tensor<f32, (m, n)>, t : tensor<f32, 2>) {
        for (i from 1 to m - 1) { for (j from 1 to n - 1) {
            let right = j + 1
            out[i][j] <- t[i - 1, j] * t[i, right] + t[i, j - 1]
        } }
    }""",
    "flat index": """fun f(t : &mut tensor<f32, 1>, rows : idx, width : idx) {
        for (r from 0 to rows) { for (c from 0 to width) { t[r * width + c] <- t[r * width + c] * 3 } }
    }""",
    "parallel loop": """fun f(y : &mut tensor<f32, (n,)>, x : tensor<f32, (n,)>) {
        attr[Parallel]
        for (i from 0 to n) y[i] <- y[i] * x[i]
    }""",
    "fields": """fun f(t : &mut tensor<f32, 1>, by : f32) { S(t, by).scale() }
struct S {
        t : &mut tensor<f32, 1>, by : f32
        fun scale(&mut self) { for (i from 0 to size(self.t)) self.t[i] <- self.t[i] * self.by }
    }""",
    "a closure that is handed to a loop": """fun f(y : &mut tensor<f32, 1>, x : tensor<f32, 1>, n : idx) {
        let each count action = for (i from 0 to count) action i
        each n (lambda(i) { y[i] <- y[i] * x[i] })
    }""",
    "dot product": "fun f(a : tensor<f32, 1>, b : tensor<f32, 1>) -> f32 { sum(a * b) }",
    "transcendentals": """fun f(x : tensor<f32, 1>) -> tensor<f32, 1> {
        exp(x) + log(x) + tanh(x) + erf(x) + pow(x, x) + cos(x)
    }""",
    "a sine that is nearly always near": "fun f(x : tensor<f32, 1>) -> tensor<f32, 1> { opt:(sin(x)) }",
    "a product in lanes": """fun f(x : tensor<f32, (n,)>) -> f32 {
        let mut p = 1.0f
        for (i from 0 to n) p <- opt:(p * x[i])
        p
    }""",
    "a product into an element": """fun f(p : &mut tensor<f32, (m,)>, x : tensor<f32, (m, n)>) {
        attr[Parallel]
        for (i from 0 to m) { for (j from 0 to n) {
            p[i] <- opt:(p[i] * x[i, j])
        } }
    }""",
    "short rows": """fun f(p : tensor<f32, (n, 3)>) -> f32 {
        let mut volume = 1.0f
        for (i from 0 to n) volume <- opt:(volume * p[i, 0] * p[i, 1] * p[i, 2])
        volume
    }""",
    "a hoisted reciprocal": """fun f(x : &mut tensor<f32, (m, n)>, by : tensor<f32, (m,)>) {
        opt: { for (i from 0 to m) { for (j from 0 to n) x[i, j] <- x[i, j] / by[i] } }
    }""",
    "shifted subviews": "fun f(out : &mut tensor<f32, (n,)>, t : tensor<f32, 1>) { out[:] <- t[:n] * t[1:n + 1] }",
}


@pytest.mark.parametrize("name", VECTORISED)
def test_vector_instructions(name):
    workspace, program, _ = called_from_outside(VECTORISED[name])
    assert PACKED_MULTIPLY.search(assembly_of(workspace, program))


def test_a_loop_that_converts_its_variable_is_vectorised():
    workspace, program, _ = called_from_outside(
        "fun f(t : &mut tensor<i32, (n,)>) { for (i from 0 to n) t[i] <- i + 1 }"
    )
    assert PACKED_INTEGER_ADD.search(assembly_of(workspace, program))


def test_an_elementwise_expression_is_one_loop_without_temporaries():
    text = """fun f(out : &mut tensor<f32, 1>, a : tensor<f32, 1>, b : tensor<f32, 1>) {
        out <- select(a > b, sqrt(a * b), out - reverse(a, 0)) / sum(b * b) + tensor(shape(a), 1.0f)
    }"""
    assert (count(text, ir.For), count(text, low.Allocate)) == (1, 0)


@pytest.mark.parametrize(
    ("store", "temporaries"),
    [
        ("t <- t * 2", 0),
        ("t[0::2] <- t[1::2]", 0),
        ("t[:k] <- t[k:]", 0),
        ("t[1:] <- t[:k]", 1),
        ("t <- reverse(t, 0)", 1),
    ],
)
def test_only_an_overlapping_store_needs_a_temporary(store, temporaries):
    assert count(f"fun f(t : &mut tensor<f32, 1>, k : idx) {{ {store} }}", low.Allocate) == temporaries


@pytest.mark.parametrize(("rest", "copies"), [("b", 0), ("a + b", 1)])
def test_a_last_use_is_not_copied(rest, copies):
    text = f"fun f(mut a : tensor<f32, 1>) -> f32 {{\n let b = a\n sum({rest})\n}}"
    assert count(text, low.Allocate) == copies


def test_destruction_points():
    _, program, instance = called_from_outside(
        """fun f(flag : bool, mut unused : string) {
            let a, b = "a", "b"
            let loan = &a
            if (flag) { print(b) }
            print(loan)
            print(flag)
        }"""
    )
    assert [re.sub(r"%\d+", "", line) for line in print_function(program.functions[instance]).split("\n")[1:-2]] == [
        "    Drop(unused)",
        "    Let(a, 'a':string)",
        "    Let(b, 'b':string)",
        "    Let(loan, Borrow(a))",
        "    If(flag)",
        "        Print(b)",
        "        Drop(b)",
        "    Else",
        "        Drop(b)",
        "    Print(loan.Deref)",
        "    Drop(a)",
        "    Print(flag)",
    ]


@pytest.mark.parametrize("level", [0, 3])
def test_a_pipeline_holds_two_stages_at_a_time(level):
    stages = "".join(f"let t{n + 1} = stage(t{n})\n" for n in range(10))
    text = "fun stage(t : tensor<f32, 1>) -> tensor<f32, 1> { reverse(t, 0) + 1 }\n"
    workspace, allocations = open_text(f"{text}let t0 = tensor((1000000,), 0.0f)\n{stages}print(t10[0])"), Allocations()
    assert run_natively(workspace, checked_program(workspace), level, allocations).output == "10.000000\n"
    assert allocations.peak_bytes < 8_001_000


@pytest.mark.parametrize("index", ["i * i", "t[i]", "k", "i % 3"])
def test_a_check_that_is_not_affine_stays_in_the_loop(index):
    text = f"fun f(t : &mut tensor<idx, 1>, mut k : idx) {{ for (i from 0 to 9) {{\n k <- t[{index}]\n }} }}"
    _, program, instance = called_from_outside(text)
    statements = walk.statements(lowered(program, 3).functions[instance].body)
    outermost = [s.value.place.steps[-1] for s in statements if isinstance(s, ir.Assign)]
    assert outermost and not any(step.proved for step in outermost)


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ("t[i] <- 1", 0),
        ("{ if (i == 3) return ()\n t[i] <- 1 }", 0),
        ("for (k from 0 to i) t[k] <- 1", 0),
        ("for (k from 0 to i) { if (t[k] > 0) return () }", 1),
        ("{ if (i > 1) { if (i == 3) return () }\n t[i] <- 1 }", 1),
    ],
)
def test_only_what_becomes_one_small_block_is_inlined(body, calls):
    text = f"fun f(t : &mut tensor<f32, (n,)>) {{\n let set i = {body}\n for (i from 0 to n) set i\n}}"
    assert (count(text, ir.Call, level=3), count(text, ir.Call, level=0)) == (calls, 1)


def test_the_verifier_refuses_bad_ir():
    span = Span(Item(PATH, 0), 0, 0)
    result, stranger = build.temporary(IDX, span), build.temporary(IDX, span)
    for statement in (
        ir.Let(span, result, ir.Const(F32, span, 1.0)),
        ir.Let(span, result, build.read(stranger, span)),
        ir.Break(span),
    ):
        with pytest.raises(InvalidIR):
            verify(ir.Function("f", span, [], result, [statement], []))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("let t = tensor((1,), 0)\nlet r = &t[0]\nlet u = move(t)\nprint(u)\nprint(r)", "moved or freed"),
        ('let s = "a"\nlet t = move(s)\nprint(s)', "moved or freed"),
        ("let mut t = tensor((6,), 0)\nlet r = &t[::2]\nt[1::3] <- 1\nprint(r)", "loan was broken"),
        ("let r = {\n let n = 1\n &n\n}\nprint(r)", "its target ended"),
        ("let mut t = tensor((3,), 0)\nattr[Parallel]\nfor (i from 0 to 2) t[i] <- t[i + 1]", "race"),
        ("attr[Parallel]\nfor (i from 0 to 2) print(i)", "prints"),
    ],
)
def test_the_interpreter_catches_what_the_checker_refuses(text, fault):
    database = open_text(text).database
    with pytest.raises(OwnershipFault, match=fault):
        Machine(program_from(database, body_of(database, Script(PATH))), len).run_to_the_end()


def test_the_interpreter_catches_a_leak():
    without_drops = body_of(open_text("let t = tensor((1,), 0)").database, Script(PATH)).function
    with pytest.raises(OwnershipFault, match="never freed"):
        Machine(ir.Program(without_drops, {}, {}, find_routine), len).run_to_the_end()
