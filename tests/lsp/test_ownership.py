"""Inlay hints, semantic tokens, and the request behind the VS Code extension's pictures."""

import pytest
from editor import decoded, plain


async def with_hints(editor, text):
    hints = await editor.open(text).ask("inlayHint")
    places = [{"start": hint["position"], "end": hint["position"]} for hint in hints]
    return editor.text().edited([{"range": at, "newText": f"«{hint['label']}»"} for at, hint in zip(places, hints)])


@pytest.mark.parametrize(
    "expected",
    [
        """\
let mut image«: tensor<f32, (3, 4)>» = tensor((3, 4), 0.0f)
let backup«: tensor<f32, (3, 4)>» = image«copy: 48 bytes»
let row«: &mut tensor<f32, (4,)>», n : i32 = &mut image[0], 1
row <- 1«frees image» // the last use
let last«: tensor<f32, (3, 4)>» = backup
print(last)«frees last»""",
        """\
fun f(t : &mut tensor<f64, (n,)>, quiet : bool) {
    let own«: tensor<f64, (n,)>» = copy(t«copy: 8*n bytes»)
    t[1:] <- t[:n - 1]«via a temporary: 8*(n - 1) bytes»
    if (quiet) {«frees own if true»
        return
    }
    for (i from 0 to n) {
        print(own[i])
    }«frees own»
}""",
        """\
struct G {
    fun drop(&mut self) {}
}
let g«: G», pair«: tensor<u8, (2,)> * i32» = G(), (tensor((2,), 0u8), 1)«drops g»
let other«: tensor<u8, (2,)> * i32» = pair«copy: 2 bytes»«frees other[0]»
print(pair)
print(pair +)""",
    ],
)
async def test_inlay_hints(editor, expected):
    text = "".join(part.rpartition("»")[2] for part in expected.split("«"))
    assert await with_hints(editor, text) == expected


async def test_hints_keep_to_their_range_and_settings(editor):
    editor.open('let a = "a"\nlet b$ = "b"\nlet c = "c"')
    assert [hint["label"] for hint in await editor.ask("inlayHint")] == [": string", "frees b"]
    editor.configure(inlayHints={"types": False})
    assert [hint["label"] for hint in await editor.ask("inlayHint")] == ["frees b"]


async def test_semantic_tokens(editor):
    editor.configure(semanticTokens={"syntax": False})
    text = 'fun f(r : &mut i32) { r <- 1 }\nlet mut s = ("😀", 1)\nf(&mut s[1])\nprint(move(s))\n'
    text += "let _ = opt:(2 * noopt:(s))"
    found = await editor.open(text).ask("semanticTokens/full")
    assert list(decoded(editor.text(), found["data"])) == [
        "f function declaration",
        "r parameter declaration mutable borrowed",
        "i32 type defaultLibrary",
        "r parameter modification mutable borrowed",
        "s variable declaration mutable",
        "f function",
        "s variable modification mutable borrowed",
        "print function defaultLibrary",
        "move function defaultLibrary",
        "s variable mutable moved",
        "_ variable declaration",
        "2 number fastMath",
        "* operator fastMath",
        "noopt keyword fastMath",
        "s variable mutable",
    ]


async def test_tokens_of_a_range_and_of_the_syntax(editor):
    editor.open('let a = 1\n/* one\n   two */ for (i from 0 to a) print("x")\nprint(a)')
    lines = {"start": {"line": 1, "character": 0}, "end": {"line": 2, "character": 21}}
    found = await editor.ask("semanticTokens/range", range=lines)
    assert list(decoded(editor.text(), found["data"])) == [
        *("/* one comment", "   two */ comment", "for keyword", "i variable declaration", "from keyword")
    ]


async def test_a_delta_leads_to_the_new_tokens(editor):
    lines = [f"let v{number} = {number}\n" for number in range(50)]
    old = await editor.open("".join(lines)).ask("semanticTokens/full")
    editor.change("".join([*lines[:20], "print(v1) // é\n\n", *lines[21:]]))
    (edit,) = (await editor.ask("semanticTokens/full/delta", previousResultId=old["resultId"]))["edits"]
    old["data"][edit["start"] : edit["start"] + edit["deleteCount"]] = edit["data"]
    unknown = await editor.ask("semanticTokens/full/delta", previousResultId="forgotten")
    assert old["data"] == unknown["data"] and len(edit["data"]) <= 20


async def ownership(editor, marked):
    editor.open(marked)
    found = await editor.send("nadya/ownership", {"textDocument": {"uri": editor.uri}, "position": editor.cursor})
    return found.life, found.tensor


def drawn(cells):
    return ["".join("·◧■"[cell] for cell in row) for row in plain(cells)]


async def test_a_life(editor):
    text = """\
let mut $t = tensor((4,), 0)
let r = &t[0:2]

print(r)
// Between two borrows.
let w = &mut t[1]
w <- 1
let u = move(t)
print(u)
t <- tensor((4,), 1)
for (i from 0 to 2) {
    print(t[i])
}
print(1)"""
    life, _ = await ownership(editor, text)
    assert {entry.line: entry.state for entry in life.lines} == {
        **dict.fromkeys([0, 4, 9, 10, 11, 12], "live"),
        **dict.fromkeys([1, 2, 3], "shared"),
        **dict.fromkeys([5, 6], "exclusive"),
        7: "moved",
    }
    assert (life.name, life.freed) == ("t", [12])


async def test_a_map_of_live_subviews_and_a_conflict(editor):
    text = """\
let mut t = tensor((2, 6), 0)
let dead = &t[0]
let left = &mut t[:, 0:4]
let corner = &mut left[1, 2:]
let $right = &t[:, 3:6]
corner <- right[0, 0]"""
    _, tensor = await ownership(editor, text)
    assert (tensor.name, tensor.type) == ("t", "tensor<i32, (2, 6)>")
    assert [(view.name, view.exclusive, view.selection, drawn(view.cells)) for view in tensor.subviews] == [
        ("left", True, "[:, 0:4]", ["■■■■··", "■■■■··"]),
        ("corner", True, "[1, 2:4]", ["······", "··■■··"]),
        ("right", False, "[:, 3:6]", ["···■■■", "···■■■"]),
    ]
    assert [(found.line, drawn(found.cells)) for found in tensor.conflicts] == [(4, ["···■··", "···■··"])]


async def test_a_map_of_symbolic_subviews_shows_them_meeting(editor):
    text = "fun f(t : &mut tensor<f32, 1>, i : idx, j : idx) {\n let a = &mut t[i:i + 2]\n $let b = &t[j]\n a <- b\n}"
    life, tensor = await ownership(editor, text)
    (conflict,) = tensor.conflicts
    assert life is None and drawn(conflict.cells)[0].count("■") == 1 and "Drawn for" in tensor.notes[0]


async def test_a_map_follows_a_borrow_that_is_pointed_elsewhere(editor):
    _, tensor = await ownership(
        editor, "let mut t = tensor((2, 2), 0)\nlet mut r = &mut t[0]\nr <- &mut t[1]\n$r[0] <- 1"
    )
    assert (tensor.name, [drawn(view.cells) for view in tensor.subviews]) == ("t", [["··", "■■"]])
