import pytest
from pygls.exceptions import JsonRpcException
from samples import GEOMETRY, IMPORT, LIBRARY


async def renamed(editor, new):
    changes = (await editor.ask("rename", newName=new))["changes"]
    return {uri.rpartition("/")[2]: editor.text(uri).edited(edits) for uri, edits in changes.items()}


@pytest.mark.parametrize(
    "marked",
    [
        'let $§ = 1\nprint(§)\nlet old = § // old\nprint(old + "old")',
        "fun f(t : tensor<f32, (§, § + 1)>) -> tensor<f32, (§,)> { tensor(($§,), 0.0f) }\nlet old = 1",
        "fun f(t : tensor<f32, (§,)>, $§ : idx) {}",
        "let $§ = 2\nfun f(t : tensor<f32, (§ + 1,)>, u : tensor<f32, §>) { print(§) }\nfun g(old : i32) {}",
        "template </$§/>\nstruct Box {\n v : §\n fun get(&self) -> § { cast<§>(self.v) }\n}",
        "template </T/>\nstruct Box {\n $§ : T\n fun f(&self, o : Box<T>) -> T { self.§ + o.§ }\n}\nBox(§: 1).§",
        "struct $§ {\n fun make() -> § { §() }\n fun same() -> Self { Self() }\n}\nlet a : § = §::make()",
        "struct A { $§ : i32 }\nstruct B { old : A }\nprint(B(A(1)).old.§)",
        "struct B { $§ : i32 }\ntemplate </T/>\nfun make() -> T { T(§: 1) }\nprint(make<B>().§)",
        "module core::Vector as $§\nlet v : §<i32> = §::new<i32>()",
        "fun f($§ : i32) {\n let y = § +\n print(§(\n}",
        "fun $§() {}\nlet go = lambda(x) { §() }\nmatch 1 with | old -> old",
        "fun f() {\n let $§ = 1\n print(§)\n let fresh = 2\n print(fresh)\n}",
    ],
)
async def test_renaming(editor, marked):
    assert await renamed(editor.open(marked.replace("§", "old")), "fresh") == {
        "main.ndy": marked.replace("$", "").replace("§", "fresh")
    }


async def test_a_file_that_is_not_open_keeps_all_but_its_names(editor):
    saved = "\ufeff/* 😀 */ module lib::geometry as g\r\n\r\n\tprint(/* 😀\f */ g.unit)  // unit\r\nprint(g.unit)"
    (editor.folder / "user.ndy").write_bytes(saved.encode())
    editor.open(GEOMETRY.replace("let unit", "let $unit"), "lib/geometry.ndy", LIBRARY)
    assert await renamed(editor, "one") == {
        "geometry.ndy": GEOMETRY.replace("let unit", "let one"),
        "user.ndy": saved[1:].replace("g.unit", "g.one"),
    }


async def test_prepare(editor):
    found = await editor.open("let size = 1\nprint(si$ze)").ask("prepareRename")
    assert (editor.text().at(found["range"]), found["placeholder"]) == ("size", "size")
    assert await editor.open("print($1)").ask("prepareRename") is None
    with pytest.raises(JsonRpcException, match="part of the language"):
        await editor.open("$print(1)").ask("prepareRename")


TWO_STRUCTS = "struct A { $v : i32 }\nstruct B { v : i32 }\n"


@pytest.mark.parametrize(
    ("marked", "new", "reason"),
    [
        ("let $a = 1", "let", "reserved"),
        ("let $a = 1", "two words", "not a name"),
        ("let $a = 1", "f32", "built-in type"),
        ("let $a = 1\nlet b = 2", "b", "already has a top-level `b`"),
        ("fun $f() {}\nprint(1)", "print", "would hide the `print` that is used at main.ndy:2"),
        ("fun $f() {}\nfun g(h : i32) { f() }", "h", "the parameter `h` at main.ndy:2 is in the way"),
        ("fun f($a : i32, b : i32) {}", "b", "in the way"),
        ("fun f() {\n let $a = 1\n let b = 2\n print(a + b)\n}", "b", "in the way"),
        ("fun f(b : i32) {\n let $a = 1\n print(a + b)\n}", "b", "would hide"),
        ("let k = 1\nfun f($a : i32) { print(a + k) }", "k", "would hide"),
        ("fun f(t : tensor<f32, ($m, n)>) {}", "n", "in the way"),
        ("struct P { $x : i32, y : i32 }", "y", "already has a member"),
        ("struct P { fun $close(&mut self) {} }", "drop", "a destructor"),
        ("fun $main() {}", "start", "the entry point"),
        ("struct P { fun f(&self) { print($self) } }", "me", "part of the language"),
        ("module core::Vector\nprint(core::Vector::$ones<i32>())", "twos", "core library"),
        ("module lib::$geometry", "shapes", "named after its file"),
        (IMPORT + "print(g.$unit)", "middle", "already has a top-level"),
        (TWO_STRUCTS + "template </T/>\nfun f(x : T) { print(x.v) }\nf(A(1))\nf(B(1))", "w", "other structs too"),
        ("template </n : idx/>\nfun g(u : tensor<i32, ($m,)>) {}", "n", "in the way"),
        ("template </$T/>\nstruct S {\n template </U/>\n fun g(u : U) {}\n}", "U", "in the way"),
        ("let $k = 2i\nstruct S { a : tensor<i32, (k + 1,)>, b : tensor<i32, (n,)> }", "n", "in the way"),
        (TWO_STRUCTS + "print(missing().v)", "w", "an error hides what `v` at main.ndy:3 is"),
    ],
)
async def test_refusals(editor, marked, new, reason):
    with pytest.raises(JsonRpcException, match=reason):
        await editor.open(marked, files=LIBRARY).ask("rename", newName=new)
