"""Hovers, from source text with `$` for the cursor."""

import pytest

from engines import PATH, open_text
from nadya.ide.documentation import builtin_declarations
from nadya.ide.hover import hover as hover_at
from nadya.ide.names.symbols import Cursor
from nadya.kernels.schedule import schedule
from nadya.optimize import form_kernels
from nadya.semantics.rules import BUILTINS


@pytest.fixture
def hover(editor):
    async def markdown(marked):
        found = await editor.open(marked).ask("hover")
        return found and found["contents"]["value"]

    return markdown


IMAGE = """\
fun bump(part : &mut tensor<i32, 2>) { part[(1, 0)] <- part[(1, 0)] + 50 }
let mut image = tensor((3, 4), 0)
let window = &mut image[(0:3:2, 1:4:1)]
print(window)
let corner = &mut window[(0:2:1, 2:3:1)]
bump(corner)
print(image[2])
"""


CURSOR = """\
/// A place.
struct Cursor {
    /// Where.
    at : &i32
    fun get(&self) -> &i32 { self.at }
}
"""
VECTOR = "module core::Vector\nlet x = 1\nlet mut v = core::Vector::new<&i32>()\n"


async def test_a_subview(hover):
    assert (await hover(IMAGE.replace("let window", "let win$dow"))).split("\n") == [
        "```nadya",
        "window: &mut tensor<i32, (2, 3)>",
        "```",
        "Exclusive subview of `image` `[0:3:2, 1:4]`, 6 of 12 elements. Static: `window[i, j]` is `image[2*i, j + 1]`.",
        "```",
        "· ■ ■ ■",
        "· · · ·",
        "· ■ ■ ■",
        "```",
        "Lives from line 3 to line 6, where `corner` is last used. Until then these elements of `image` are locked.",
    ]


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        (IMAGE.replace("(corner)", "($corner)"), "`image` `[0:3:2, 3:4]`, 2 of 12 elements"),
        (IMAGE.replace("(corner)", "(corner$)"), "`corner[i, j]` is `image[2*i, j + 3]`"),
        (
            IMAGE.replace("mut image =", "mut $image ="),
            "Lives from line 2 to line 7, where it is last used. Then it is freed.",
        ),
        (IMAGE.replace("(part :", "($part :"), "Exclusive subview. Dynamic: its origin is only known at run time"),
        ("fun f(t : &tensor<f32, (m, n)>, i : idx) {\n let $r = &t[i, 1:]\n print(r)\n}", "r: &tensor<f32, (n - 1,)>"),
        ("fun f(t : &tensor<f32, (m, n)>, i : idx) {\n let $r = &t[i, 1:]\n print(r)\n}", "`r[j]` is `t[i, j + 1]`"),
        ("fun f(t : &tensor<idx, 1>) { let $r = &t[t[0]:] }", "`r[i]` is `t[t[0] + i]`"),
        ("fun f(t : tensor<f32, (n,)>) {\n print($n)\n}", "n: idx"),
        ("let t = tensor((6,), 0)\nlet $g = transpose(group(&t, 2))", "Static: `g[i, j]` is `t[2*j + i]`"),
        ("let t = tensor((6,), 0)\nlet $r = if (t[0] > 0) &t[:2] else &t[2:4]", "Dynamic"),
        ("let t, u = tensor((6,), 0), tensor((3,), 0)\nlet mut r = &t[:2]\nr <- &u\nprint($r)", "`r[i]` is `u[i]`"),
        ("let $n = 1\nfor (i from 0 to 2) {\n print(n)\n}\n", "to line 4, where the loop ends that uses it on line 3"),
        ('let $s = "a"\nlet t = move(s)', "to line 2, where it is moved."),
        ('let $s = "a"', "Lives on line 1 only, since nothing uses it. It is freed at once."),
        ('fun f() -> string {\n let $s = "a"\n s\n}', "to line 3, and then on in the result."),
        ("let $table = tensor((4,), 1)\nfun f() -> i32 { table[0] }", "A constant, computed at compile time."),
        ("let table = tensor((4,), 1)\nfun f() -> i32 { $table[0] }", "table: tensor<i32, (4,)>"),
        ("/// The `width`.\nlet w = 1\nprint($w)", "The `width`\\."),
        ("fun $pick(a : &i32, b : &i32) -> &i32 { b }", "The result borrows from `b`."),
        (
            CURSOR + "fun $aim(c : &mut Cursor, to : &i32) { c.at <- to }",
            "After the call, `c.at` may borrow from `to`.",
        ),
        (CURSOR + "fun $look(c : &Cursor) -> &i32 { c.at }", "The result borrows from `c.at`."),
        ("fun $two(a : &i32, b : &i32) -> &i32 * &i32 { (b, a) }", "`result[0]` borrows from `b`."),
        (CURSOR + "fun f(c : $Cursor) {}", "struct Cursor {\n    at : &i32\n}\n```\nA place\\."),
        (CURSOR + "fun f(c : Cursor) { print(c.$at) }", "Cursor.at: &i32\n```\nWhere\\."),
        (CURSOR.replace("self.at", "$self.at"), "self: &Cursor"),
        (CURSOR + "fun f(c : Cursor) { c.$get() }", "fun get(&self) -> &i32"),
        (VECTOR + "v.$push(&x)", "the elements of `self` may borrow from `value`."),
        (VECTOR + "print(core::$Vector::ones<i32>())", "A module of the core library."),
        (VECTOR + "print($v)", "v: Vector<&i32>"),
        ("template </T, n : idx/>\nfun f(x : T) { print($x) }\nf<u8, 2>(1)", "x: u8"),
        ("template </T, n : idx/>\nfun f(x : T) {}\n$f<u8, 2>(1)", "template </T, n : idx/>\nfun f(x : T)"),
        (
            "struct G {\n on : &i32\n fun drop(&mut self) {}\n}\nlet $x = 1\nlet g = G(&x)\nlet h = &g\nprint(h)",
            "to line 8, where `h` is last used",
        ),
        ("template </T/>\nfun f(t : &tensor<T, (n,)>) { print($t) }", "t: &tensor<f32, (n,)>"),
        ("print($sum(tensor((1,), 0)))", "depends on the shape alone"),
        ("let $v = 1\nprint(v +)", "Uses in statements with errors are not counted."),
        ("let v = tensor((2,), 0)\nprint($v +)", "v: tensor<i32, (2,)>"),
        (CURSOR + "fun f(c : Cursor) { print(c.$at +) }", "Cursor.at: &i32"),
        ("/// Twice.\nfun f(x : i32) {}\n$f(1,", "Twice"),
        ("template </T/>\nfun f(x : $T) {}", "A template parameter."),
        ("module core::$Vector", "A module of the core library."),
        ("let a : u8 = 1$0", "u8"),
        ("let a, b = tensor((2, 1), 0.0), tensor((3,), 0.0)\nprint(a $* b > 0)", "tensor<f64, (2, 3)>"),
        ("let a, b = tensor((2, 1), 0.0), tensor((3,), 0.0)\nprint(a * b $> 0)", "tensor<bool, (2, 3)>"),
        ("fun f(t : &tensor<f32, (m, n)>) { print(t$[0, 1:]) }", "tensor<f32, (n - 1,)>"),
        ("fun f(t : &tensor<f32, (m, n)>) { print($sum(t, 1, keep: true)) }", "gives `tensor<f32, (m, 1)>`"),
        ("fun f(n : idx) { print(2 * (n + 1) $- n) }", "Its value is `n + 2`"),
        ("let t = tensor((4,), 0)\nprint($&t[1:3])", "Shared subview of `t` `[1:3]`, 2 of 4 elements"),
        ("print($if (true) 1.0f else 2)", "f32"),
    ],
)
async def test_hover_says(hover, marked, expected):
    assert expected in await hover(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "$",
        "let a = 1 $ + 2",
        "print(1 + /* $c */ 2)",
        "l$et a = 1",
        "let $broken = 1 +",
        "print($missing)",
        "// a $comment",
    ],
)
async def test_nothing_to_say(hover, marked):
    assert await hover(marked) is None


async def test_comments_stay_text(hover):
    text = await hover("/// ![x](http://a) <b> `ok`\nfun $f(/* ``` */ a : i32) {}")
    assert text.startswith("````nadya\n")
    assert text.endswith("\\!\\[x\\]\\(http\\:\\/\\/a\\) \\<b\\> `ok`")


def test_the_core_library_describes_every_builtin():
    assert builtin_declarations().keys() == BUILTINS.keys()
    assert all(builtin.written.comment for builtin in builtin_declarations().values())


@pytest.mark.parametrize(
    ("tensor", "view", "rows", "note"),
    [
        ("(2, 2, 3)", "&t[1, :, 1:]", ["···", "···", "·■■", "·■■"], "The rows run through the first 2 axes."),
        ("(2, 6)", "&reshape(&t, (3, 4))[1]", ["····■■", "■■····"], ""),
        ("(12,)", "&group(&t, 4)[1:, 1:3]", ["·····■■··■■·"], ""),
        ("(3, 2)", "&reverse(transpose(&t), 1)[0, :2]", ["··", "■·", "■·"], ""),
        ("(32, 64)", "&t[:16, 1:]", ["◧" + "■" * 31] * 8 + ["·" * 32] * 8, "up to 2 by 2 elements. ◧ is some"),
        ("(1000000000,)", "&t[500000000:500000001]", ["·" * 16 + "◧" + "·" * 15], "up to 31,250,000 elements"),
        ("(n,)", "&t[1:n:2]", ["·■" * 6], "Drawn for `n = 12`."),
        ("(n,)", "&t[k:k + 2]", ["···■■·······"], "`k = 3`"),
        ("(n,)", "&t[k * w:(k + 1) * w]", ["······■■····"], "`w = 2`"),
        ("(n, n)", "&t[1:n - 1, 0]", ["·" * 8, *["■" + "·" * 7] * 6, "·" * 8], "`n = 8`"),
    ],
)
async def test_pictures(hover, tensor, view, rows, note):
    text = await hover(f"fun f(t : &tensor<u8, {tensor}>, k : idx, w : idx) {{\n assert(k > 2)\n let $v = {view}\n}}")
    picture, after = text.split("```\n")[2:4]
    assert picture.replace(" ", "").split() == rows and note in after


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("f$or (i from 0 to n) t[i] <- t[i] * 2", "Vectorised"),
        ("f$or (i from 1 to n) t[i] <- t[i - 1] * 2", "may depend on an earlier one through `t`"),
        ("f$or (i from 0 to n) print(t[i])", "since it prints"),
        ("f$or (i from 0 to n) t[i] <- t[i] * 2", "Runs on the GPU"),
        ("f$or (i from 1 to n) t[i] <- t[i - 1]", "With `--device cuda`\\:\nOn the host"),
        ("wh$ile (t[0] > 0) t[0] <- t[0] - 1", "Compiled as it is written"),
        ("f$or (i from 0 to n) t[i] <- missing", "once the file has no errors"),
    ],
)
async def test_a_loop_tells_what_is_done_or_what_stands_in_the_way(hover, body, words):
    assert words in await hover(f"fun f(t : &mut tensor<f32, (n,)>) {{\n    {body}\n}}\n")


async def test_a_loop_tells_of_a_kernel_that_is_inlined_in_it(hover):
    doubling = "fun double(t : &mut tensor<f32, 1>) { t <- t * 2 }\n"
    loop = "fun f(t : &mut tensor<f32, 1>, n : idx) {\n    f$or (i from 0 to n) { double(t)\n print(i) }\n}\n"
    assert "launches the kernels inside it" in await hover(doubling + loop)


def test_only_the_loop_at_the_cursor_is_optimised(monkeypatch):
    scheduled = []
    monkeypatch.setattr(form_kernels, "schedule", lambda *parts: scheduled.append(parts) or schedule(*parts))
    loop = "    for (i from 0 to n) t[i] <- t[i] * 2\n    print(n)\n"
    workspace = open_text(f"fun f(t : &mut tensor<f32, (n,)>) {{\n{loop * 5}}}\n")
    assert "Vectorised" in hover_at(workspace, Cursor(*workspace.offset_at(PATH, 6, 6))).markdown
    assert len(scheduled) == 1
