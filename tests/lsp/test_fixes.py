"""Each quick fix that is offered is applied, and the result checked again."""

import pytest
from samples import GEOMETRY, LIBRARY

SCALE = "fun scale(t : &mut tensor<i32, 1>) { t <- 1 }\n"
TENSOR = "let t = tensor((2,), 0)\n"
GUARD = "struct G {\n fun drop(&mut self) {}\n}\nlet g = G()\n"


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("let n = 1\nn <- 2", ["let mut n = 1"]),
        ("let (a, b) = (1, 2)\nprint(&mut b)", ["let mut (a, b)"]),
        ("fun f(n : i32) { n <- 2 }", ["f(mut n : i32)", "f(n : &mut i32)"]),
        ("fun f(t : &tensor<i32, 1>) { t[0] <- 2 }", ["t : &mut tensor"]),
        ("struct C {\n n : i32\n fun bump(&self) { self.n <- 1 }\n}", ["bump(&mut self)"]),
        (GEOMETRY + "let p = Point::origin()\np.shift(1)", ["let mut p"]),
        (TENSOR + "let r = &t[0:1]\nr <- 1", ["let mut t = tensor((2,), 0)\nlet r = &mut t[0:1]"]),
        (TENSOR + "let u = move(t)\nprint(t + u)", ["u = copy(t)", "u = &t"]),
        (TENSOR + "let u = if (true) move(t) else move t\nprint(t + u)", ["copy(t) else copy t", "&t else &t"]),
        (TENSOR + "let r = &t\nlet u = move(t)\nprint(r + u)", ["u = copy(t)", "u = &t", "let r = t"]),
        ("fun f(s : &string) -> string { move(s) }", ["{ copy(s) }", "{ &s }"]),
        (GUARD + "let h = move(g)\nprint(g)", ["let h = &g"]),
        (GUARD + "let h = g", ["h = move(g)", "h = &g"]),
        ("fun show(t : &tensor<i32, 1>) {}\n" + TENSOR + "show(t[0:1])", ["show(&t[0:1])"]),
        (SCALE + "let mut t = tensor((2,), 0)\nscale(t)", ["scale(&mut t)"]),
        (SCALE + "let mut t = tensor((2,), 0)\nscale(&t)", ["scale(&mut t)"]),
        (SCALE + TENSOR + "scale(t)", ["let mut t = tensor((2,), 0)\nscale(&mut t)"]),
        ("let n = 1\nlet x : f32 = n + n", ["= cast<f32>(n + n)"]),
        ("let n, x = 1, 2.0\nprint(n * x)", ["cast<f64>(n) * x", "n * cast<i32>(x)"]),
        ("let n, x = 1, 2.0\nlet y : f64 = n * x", ["cast<f64>(n) * x"]),
        (TENSOR + "print(sqrt(t))", ["sqrt(cast<f32>(t))", "sqrt(cast<f64>(t))"]),
        ("let n, x = 1, 2.0\nprint(if (true) x else n)", ["else cast<f64>(n)", "cast<i32>(x) else"]),
        ('let n = 1\nprint("n = " + n)', ["+ toStr(n)"]),
        ("// Title\n\nprint(core::Vector::ones<i32>())", ["// Title\n\nmodule core::Vector\n\nprint(core"]),
        ("/// Doc.\nfun f(v : Vector<i32>) {}", ["module core::Vector as Vector\n\n/// Doc."]),
        ("module core::Vector\nprint(lib.geometry.unit)", ["Vector\nmodule lib::geometry\nprint"]),
        ("print(geometry.unit)", ["module lib::geometry as geometry\n"]),
        ("print(Point::origin())", ["module lib::geometry\n\nprint(lib::geometry::Point::origin())"]),
        ("module lib::geometry as g\nprint(unit)", ["print(g::unit)"]),
        ("let total = 1\nprint(totl)", ["print(total)"]),
        ("pirnt(1)", ["print(1)"]),
        ("let x : float = 1", ["x : f32"]),
        (GEOMETRY + "fun f(p : Piont) {}", ["p : Point"]),
        (GEOMETRY + "print(Point::origin().nrom())", [".norm()"]),
        ("attr[Paralel]\nfor (i from 0 to 2) {}", ["attr[Parallel]"]),
        ("struct C {\n n : i32\n fun get(&self) -> i32 { n }\n}", ["{ self.n }"]),
        ("let mut a, b = 1, 2\nlet mut r = &mut a\nlet s = &mut b\nr <- s", ["r <- copy(s)", "r <- &mut s"]),
        (
            TENSOR + "fun f(u : tensor<i32, 1>) { u[0] <- 1 }\nf(t)",
            ["let mut t = tensor((2,), 0)\nfun f(u : &mut tensor<i32, 1>) { u[0] <- 1 }\nf(&mut t)", "f(mut u"],
        ),
        ("let mut t = tensor((2,), 0)\nlet a = t[0:1]\na[0] <- 1", ["let mut a = t", "a = &mut t[0:1]"]),
        ("let mut t = tensor((2,), 0)\nlet mut a = &t[0:2]\nprint(t[0])\na[0] <- 1", []),
        ("let a, b = 1000, 2u8\nprint(b + a)", ["cast<i32>(b) + a", "b + cast<u8>(a)"]),
        (SCALE + "let mut t = tensor((2,), 0)\nscale t", ["scale (&mut t)"]),
        (SCALE + "let mut t = tensor((2,), 0)\nscale(reverse(t, 0))", []),
        ("let k = 1\nfun f() { k <- 2 }", []),
        ("let mut x = 1\nx = 2", ["x <- 2"]),
        ("let mut x = 1\nx *= x + 2 // c", ["x <- x * (x + 2) // c"]),
        ("fn f() {}", ["fun f() {}"]),
        ("for i in range(3):\n    print(i)", ["for (i from 0 to 3)\n    print(i)"]),
        ("let n = 3\nfor (i in 0..n + 1) { print(i) }", ["for (i from 0 to n + 1) {"]),
        ('if "a:" < "b" { print(1) } // c', ['if ("a:" < "b") {']),
        ("print('a b')", ['print("a b")']),
        ("let n = 1 # one", ["1 // one"]),
        ("let r = (1, 2)\nprint(r.1)", ["r[1]"]),
        ("print(true and false)", ["true && false"]),
        ("let n = 1\nprint(f32(n))", ["cast<f32>(n)"]),
        ("module lib::geomtry", ["lib::geometry"]),
        ("print(True)", ["print(true)"]),
        ("module core::Vector\nprint(core::Vector::new<i32>().length())", [".len()"]),
        (
            "fun f(t : &mut tensor<i32, 1>, i : idx, j : idx) {\n let a = &mut t[:i]\n t[j] <- 1\n a <- 2\n}",
            [")\n t[j]"],
        ),
        ("for (i from 0 to 2) { i <- 1 }", []),
        ("let x : i32 = (1, 2)", []),
    ],
)
async def test_fixes(editor, text, results):
    editor.configure(diagnostics={"unusedNames": False})
    editor.open(text, files=LIBRARY)
    await editor.request("workspace/symbol", query="")  # It waits for the index.
    (diagnostic,) = await editor.diagnostics()
    actions = await editor.ask("codeAction", range=diagnostic["range"], context={"diagnostics": [diagnostic]})
    fixed = [editor.text().edited(action["edit"]["changes"][editor.uri]) for action in actions]
    assert len(fixed) == len(results), fixed
    for action, result, expected in zip(actions, fixed, results):
        assert expected in result and action["diagnostics"] == [diagnostic] and action["kind"] == "quickfix"
        assert await editor.open(result).codes() == []


async def test_a_fix_may_uncover_the_next_mistake(editor):
    editor.open('let total = 1\nlet copied = to$tl\nprint(copied + "!")')
    (action,) = await editor.ask("codeAction", context={"diagnostics": []})
    assert action["title"] == "Change to `total`" and action["isPreferred"]


async def test_a_fix_that_may_lose_something_says_so_and_is_not_preferred(editor):
    (action,) = await editor.open("let x = 0.5\nlet _n : i32 = $x").ask("codeAction", context={"diagnostics": []})
    assert (action["title"], action["isPreferred"]) == ("Cast to `i32`, which may change the value", False)


async def test_did_you_mean(editor):
    (diagnostic,) = await editor.open("fun length() {}\nlenght()").diagnostics()
    assert diagnostic["message"].endswith("hint: did you mean `length`?")


@pytest.mark.parametrize(
    ("text", "unused"),
    [
        ("fun f(a : i32, _b : i32, t : tensor<f32, (n,)>) {\n let c = t\n for (i from 0 to 2) {}\n}", ["a", "c"]),
        ("let a = 1\nlet a = 2\nlet b = a\nlet c = 3\nfun f() -> i32 { c }", ["a", "b"]),
        ("module core::Vector\nmodule lib::geometry as g\nmodule noisy\nprint(g.unit)", ["core::Vector"]),
        ("module core::Vector /* a\n b */\nfun f(a : i32) {}\nfun g(_a : i32) {}", ["core::Vector", "a"]),
        ("fun f(a : i32) {\n let b = a\n print(\n}", []),
        ("struct S {\n fun f(&self) {}\n}\ntemplate </T/>\nfun g(x : T) { print(x) }", []),
    ],
)
async def test_unused_names(editor, text, unused):
    found = await editor.open(text, files={**LIBRARY, "noisy.ndy": "fun hi() { print(1) }\nlet x = hi()"}).diagnostics()
    warnings = [diagnostic for diagnostic in found if diagnostic["code"] == "unused-name"]
    assert [editor.text().at(warning["range"]) for warning in warnings] == unused
    assert all((warning["severity"], warning["tags"]) == (2, [1]) for warning in warnings)
    actions = await editor.ask("codeAction", context={"diagnostics": []})
    fixed = editor.text().edited([edit for action in actions for edit in action["edit"]["changes"][editor.uri]])
    assert "unused-name" not in await editor.open(fixed).codes()


async def test_what_another_file_may_import_is_not_unused(editor):
    assert await editor.open("let exported = 1", "constants.ndy").codes() == ["unused-name"]
    editor.open("module constants\nprint(constants.exported)")
    assert await editor.open("let exported = 1", "constants.ndy").codes() == []


async def test_a_fix_is_offered_though_a_repeat_would_take_its_place(editor):
    editor.open("fun f(x : f32) -> f64 {\n let y : f64 = x\n let z : f64 = x\n y + z\n}")
    (diagnostic,) = await editor.diagnostics()
    (action,) = await editor.ask("codeAction", range=diagnostic["range"], context={"diagnostics": [diagnostic]})
    assert action["title"] == "Cast to `f64`" and action["diagnostics"] == [diagnostic]
