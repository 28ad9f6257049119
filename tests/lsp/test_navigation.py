"""Definitions, references, highlights, symbols, calls, folds and selections."""

import pytest
from samples import GEOMETRY, IMPORT, LIBRARY


@pytest.mark.parametrize(
    ("marked", "file", "line"),
    [
        ("let a = 1\nlet a = a + 1\nprint($a)", "main.ndy", "let «a» = a + 1"),
        ("let a = 1\nlet a = $a + 1", "main.ndy", "let «a» = 1"),
        ("fun f() -> i32 { $late }\nlet late = 1", "main.ndy", "let «late» = 1"),
        ("fun f(t : tensor<f32, (n, n)>) { print($n) }", "main.ndy", "fun f(t : tensor<f32, («n», n)>) { print(n) }"),
        ("template </T/>\nfun f(x : $T) {}", "main.ndy", "template </«T»/>"),
        ("fun f(size : idx) {\n if ($size > \n}", "main.ndy", "fun f(«size» : idx) {"),
        ("fun f(a : , b : i32) {\n let c = b\n print($c)\n}", "main.ndy", "let «c» = b"),
        ("let add a b =\n    opt:($a + b)", "main.ndy", "let add «a» b ="),
        (IMPORT + "print(g.$unit)", "geometry.ndy", "let «unit» = 1.0f"),
        (IMPORT + "fun f(p : g::$Point) {}", "geometry.ndy", "struct «Point» {"),
        (IMPORT + "print(g.Point::origin().$y)", "geometry.ndy", "«y» : f32"),
        (IMPORT + "let p = g.Point($x: 1.0f, y: 2.0f)", "geometry.ndy", "«x» : f32"),
        (IMPORT + "let p = g.Point::origin()\nprint(p.$x +", "geometry.ndy", "«x» : f32"),
        (IMPORT + "print($g.unit)", "geometry.ndy", "«»/// A place."),
        ("module lib::$geometry", "geometry.ndy", "«»/// A place."),
        ("module core::Vector\nprint(core::Vector::ones<i32>().$len())", "Vector.ndy", "fun «len»(&self) -> idx {"),
        ("$print(1)", "Builtins.ndy", "fun «print»(value : V) {}"),
    ],
)
async def test_definition(editor, marked, file, line):
    (shown,) = editor.shown(await editor.open(marked, files=LIBRARY).ask("definition"))[file]
    assert shown.startswith(line)


@pytest.mark.parametrize("marked", ["$", "print($missing)", "// $print", "let x : $i32 = 1", "print($a)\nlet a = 1"])
async def test_no_definition(editor, marked):
    assert await editor.open(marked).ask("definition") == []


async def test_type_definition(editor):
    text = IMPORT + "module core::Vector\nlet v = core::Vector::new<g.Point>()\nlet r = &v\nprint($r)"
    found = await editor.open(text, files=LIBRARY).ask("typeDefinition")
    assert editor.shown(found) == {"Vector.ndy": ["struct «Vector» {"], "geometry.ndy": ["struct «Point» {"]}


async def test_references_reach_files_that_are_not_open(editor):
    user = "module lib::geometry\nfun f(p : lib::geometry::Point, y : f32) -> f32 { p.y + y } // y\n"
    generic = "template </T/>\nfun height(of : T) -> f32 { of.y }\n"
    caller = IMPORT + "module generic\nprint(generic.height(g.Point::origin()))\n"
    files = {**LIBRARY, "user.ndy": user, "generic.ndy": generic, "caller.ndy": caller}
    editor.open(GEOMETRY.replace("    y : f32", "    $y : f32"), "lib/geometry.ndy", files)
    shown = editor.shown(await editor.ask("references", context={"includeDeclaration": False}))
    assert shown["user.ndy"] == ["fun f(p : lib::geometry::Point, y : f32) -> f32 { p.«y» + y } // y"]
    assert shown["generic.ndy"] == ["fun height(of : T) -> f32 { of.«y» }"]
    assert "".join(shown["geometry.ndy"]).count("«") == 5
    assert len(await editor.ask("references", context={"includeDeclaration": True})) == 8


async def test_highlights_mark_reads_writes_and_moves(editor):
    text = (
        GEOMETRY + "let mut $p = Point::origin()\nprint(p.norm())\np.shift(p.y)\np.x <- 1\nlet r = &p\nlet q = move(p)"
    )
    found = await editor.open(text).ask("documentHighlight")
    assert [{1: "move", 2: "read", 3: "write"}[use["kind"]] for use in found] == [
        *("write", "read", "write", "read", "write", "read", "move")
    ]


async def test_document_symbols(editor):
    found = await editor.open(GEOMETRY + "fun broken(x : ) {\n}\n").ask("documentSymbol")
    assert [(symbol["name"], symbol["kind"]) for symbol in found] == [
        ("Point", 23),
        ("unit", 13),
        ("middle", 12),
        ("broken", 12),
    ]
    assert [child["name"] for child in found[0]["children"]] == ["x", "y", "norm", "shift", "origin"]
    assert found[2]["detail"] == "(a : Point, b : Point) -> Point"
    assert editor.text().at(found[1]["range"]) == "let unit = 1.0f"


async def test_workspace_symbols(editor):
    editor.open("fun normalOrder() {}\nfun other() {}", files=LIBRARY)
    found = await editor.request("workspace/symbol", query="nor")
    assert [(s["name"], s.get("containerName")) for s in found] == [("norm", "Point"), ("normalOrder", None)]
    assert await editor.request("workspace/symbol", query="]\\^") == []


async def test_call_hierarchy(editor):
    text = IMPORT + "fun $twice(p : g.Point) -> f32 { p.norm() + abs(p.norm()) }\nprint(twice(g.Point::origin()))"
    (twice,) = await editor.open(text, files=LIBRARY).ask("prepareCallHierarchy")
    (call,) = await editor.request("callHierarchy/outgoingCalls", item=twice)
    assert (call["to"]["name"], list(map(editor.text().at, call["fromRanges"]))) == ("norm", ["norm", "norm"])
    (back,) = await editor.request("callHierarchy/incomingCalls", item=call["to"])
    (top,) = await editor.request("callHierarchy/incomingCalls", item=back["from"])
    assert (back["from"]["name"], top["from"]["name"]) == ("twice", "main.ndy")
    calls = await editor.request("callHierarchy/outgoingCalls", item=top["from"])
    assert [call["to"]["name"] for call in calls] == ["twice", "origin"]


async def test_folding(editor):
    text = "module a\nmodule b\n// one\n// two\nfun f() {\n    if (true)\n        g(1,\n          2)\n}\n"
    text += "/* a\n b */\nfun g( {\n  1\n"
    found = await editor.open(text).ask("foldingRange")
    assert [(fold["startLine"], fold["endLine"], fold.get("kind")) for fold in found] == [
        *(
            (0, 1, "imports"),
            (2, 3, "comment"),
            (4, 7, None),
            (5, 7, None),
            (6, 7, None),
            (9, 10, "comment"),
            (11, 12, None),
        )
    ]


async def test_selection_ranges(editor):
    editor.open("fun f() {\n    let v = 2 * (a[$ix] + 1)\n}")
    (selection,), texts = await editor.ask("selectionRange", positions=[editor.cursor]), []
    while selection:
        texts.append(editor.text().at(selection["range"]))
        selection = selection.get("parent")
    assert texts[:6] == ["ix", "a[ix]", "a[ix] + 1", "(a[ix] + 1)", "2 * (a[ix] + 1)", "let v = 2 * (a[ix] + 1)"]
    assert texts[-1] == editor.text().content
