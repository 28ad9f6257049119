"""Hovers, from source text with `$` for the cursor."""

import pytest

from nadya.ide.documentation import builtin_descriptions
from nadya.ide.session import Session
from nadya.semantics.rules import BUILTINS


def hover(marked):
    before = marked[: marked.index("$")]
    session = Session()
    session.set_text("main.ndy", marked.replace("$", "", 1))
    found = session.hover("main.ndy", before.count("\n") + 1, len(before) - before.rfind("\n"))
    return found and found.markdown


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


def test_a_subview():
    assert hover(IMAGE.replace("let window", "let win$dow")).split("\n") == [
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
    ],
)
def test_hover_says(marked, expected):
    assert expected in hover(marked)


@pytest.mark.parametrize("marked", ["$", "let a = 1$0", "let $broken = 1 +", "print($missing)", "// a $comment"])
def test_nothing_to_say(marked):
    assert hover(marked) is None


def test_comments_stay_text():
    text = hover("/// ![x](http://a) <b> `ok`\nfun $f(/* ``` */ a : i32) {}")
    assert text.startswith("````nadya\n")
    assert text.endswith("\\!\\[x\\]\\(http\\:\\/\\/a\\) \\<b\\> `ok`")


def test_the_core_library_describes_every_builtin():
    assert builtin_descriptions().keys() == BUILTINS.keys()
    assert all(len(paragraphs) == 2 for paragraphs in builtin_descriptions().values())
