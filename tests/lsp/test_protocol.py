"""Edits, positions, cancellation, and what a client says that it can take."""

import asyncio
import os

import pytest
from editor import Editor, decoded
from lsprotocol import types
from pygls.exceptions import JsonRpcException

TEXT = """\
let mut t = tensor((12,), 0)
let evens = &mut t[0:12:2]
let _odds = &mut t[1:12:2]
evens <- 1
"""


def functions(count):
    return "".join(f"fun f{number}() {{ print({number}) }}\n" for number in range(count))


def between(*corners):
    line, character, end_line, end_character = corners
    return {"start": {"line": line, "character": character}, "end": {"line": end_line, "character": end_character}}


async def test_an_error_comes_and_goes_with_the_edit(editor):
    await editor.open(TEXT).pushed_codes_become("main.ndy", [])
    editor.change("2", between(2, 19, 2, 20))
    await editor.pushed_codes_become("main.ndy", ["borrow-conflict"])
    editor.change("// one\r\n// two\n", between(0, 0, 0, 0))
    (error,) = await editor.diagnostics()
    assert (error["severity"], error["range"]) == (1, between(4, 12, 4, 26))
    assert [editor.text().at(note["location"]["range"]) for note in error["relatedInformation"]] == [
        "&mut t[0:12:2]",
        "evens",
    ]
    editor.change("print(evens[0] + 1", between(5, 0, 5, 10))
    await editor.pushed_codes_become("main.ndy", ["syntax"])
    editor.close(editor.uri)
    await editor.pushed_codes_become("main.ndy", [])


async def test_a_pull_says_when_nothing_has_changed(editor):
    first = await editor.open("print(missing)").ask("diagnostic")
    assert (await editor.ask("diagnostic", previousResultId=first["resultId"]))["kind"] == "unchanged"
    editor.change("print(1)")
    assert (await editor.ask("diagnostic", previousResultId=first["resultId"]))["items"] == []


async def test_fast_typing_ends_with_the_last_version(editor):
    editor.open(TEXT)
    for column, letter in enumerate("if (true) {} print(t[0] + 1"):
        editor.change(letter, between(4, column, 4, column))
    editor.change("\nmissing()", between(4, 27, 4, 27))
    await editor.pushed_codes_become("main.ndy", ["syntax", "unknown-name"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_positions(client, tmp_path, encoding):
    editor = await Editor(client, tmp_path, encoding).start()
    assert editor.server["positionEncoding"] == encoding and editor.server["textDocumentSync"]["change"] == 2
    start = '\ufeff// \f \u2028 😀\r\n/* 😀 */ let 크기=""\r\n\r/* \f😀 */ let _ = "😀" + '
    _unused, error = await editor.open(start + "크기x", "untitled:a%20b").diagnostics()
    assert editor.text().at(error["range"]) == "크기x"
    editor.change("크기", error["range"])
    editor.cursor, text = editor.text().position(len(start) + 2), editor.text()
    assert await editor.codes() == [] and text.at((await editor.ask("hover"))["range"]) == "크기"
    uses = await editor.ask("references", context={"includeDeclaration": True})
    assert [text.at(use["range"]) for use in uses] == ["크기", "크기"]
    assert text.edited((await editor.ask("rename", newName="s"))["changes"][editor.uri]) == text.content.replace(
        "크기", "s"
    )
    assert "크기" in [item["label"] for item in (await editor.ask("completion"))["items"]]
    tokens = list(decoded(text, (await editor.ask("semanticTokens/full"))["data"]))
    assert tokens[0] == "// \f \u2028 😀 comment" and tokens[-2:] == ['"😀" string', "크기 variable"]
    editor.cursor = None
    hints = await editor.ask("inlayHint")
    assert [text.content[: text.offset(hint["position"])][-2:] for hint in hints] == ["크기", "크기"]
    edits = await editor.ask("formatting", options={"tabSize": 4, "insertSpaces": True})
    assert text.edited(edits) == text.content.replace('=""', ' = ""') + "\r\n"


@pytest.mark.parametrize("folder", ["file:///c%3A/my%20work", "file:///no/such%20folder/100%25"])
async def test_odd_uris(editor, folder):
    editor.open("fun helper() {}", f"{folder}/lib.ndy").open("module lib\nlib.$helper()", f"{folder}/main.ndy")
    assert await editor.codes() == []
    assert [place["uri"] for place in await editor.ask("definition")] == [f"{folder}/lib.ndy"]


async def test_a_file_whose_name_is_not_utf8_or_whose_uri_names_this_host(editor):
    (folder := editor.folder / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "lib.ndy").write_text("fun helper() {}")
    editor.open("module lib\nlib.$helper()", (folder / "main.ndy").as_uri().replace("://", "://localhost"))
    assert [place["uri"] for place in await editor.ask("definition")] == [(folder / "lib.ndy").as_uri()]


async def test_text_and_uris_that_no_file_could_have(editor):
    assert await editor.open("print(missing)\0", "file:///a%00/b.ndy").codes() == ["syntax"]
    editor.open('print("a\ud83d")', "untitled:half")
    result = await editor.request("workspace/executeCommand", command="nadya.run", arguments=[editor.uri])
    assert result["stdout"] == "a?\n"


async def test_an_old_client_gets_only_what_it_knows(client, tmp_path):
    said = {"codeAction": {}, "hover": {"contentFormat": ["plaintext", "markdown"]}, "foldingRange": {"rangeLimit": 1}}
    editor = await Editor(client, tmp_path).start({"textDocument": said})
    editor.open("/// A `point`.\nstruct P {\n  x : i32\n}\nfun f() {\n  let a = 1\n  a <- 2\n}\nlet _ = $P(1)")
    assert (await editor.ask("hover"))["contents"]["kind"] == "plaintext"
    (item,) = [item for item in (await editor.ask("completion"))["items"] if item["label"] == "P"]
    assert item["kind"] == types.CompletionItemKind.Class and "```" not in item["documentation"].strip()
    assert (await editor.ask("documentSymbol"))[0]["kind"] == types.SymbolKind.Class
    assert (await editor.request("workspace/symbol", query="P"))[0]["kind"] == types.SymbolKind.Class
    assert await editor.ask("foldingRange") == [{"startLine": 4, "endLine": 6}]
    assert await editor.codes() == ["immutable-assign"]
    assert await editor.ask("codeAction", range=between(6, 0, 6, 8), context={"diagnostics": []}) == []


async def test_formatting(editor):
    options = {"tabSize": 2, "insertSpaces": False}
    editor.open("fun a(){\r\nprint( 1 )\r\n\r\n\r\n}\r\nlet  broken = \r\nfun b( ){}")
    assert editor.text().edited(await editor.ask("formatting", options=options)) == (
        "fun a() {\r\n    print(1)\r\n}\r\nlet  broken = \r\nfun b() {}\r\n"
    )
    edits = await editor.ask("rangeFormatting", options=options, range=between(6, 0, 6, 1))
    assert editor.text().edited(edits) == editor.text().content.replace("b( ){}", "b() {}\r\n")


async def test_a_hover_is_answered_among_endless_constants(editor):
    constants = "".join(f"let c{n} = spin()\nfun f{n}() -> i32 {{ c{n} }}\n" for n in range(200))
    editor.open("fun $spin() -> i32 { while (true) {} }\n" + constants)
    assert "fun spin()" in (await editor.ask("hover"))["contents"]["value"]


async def test_thirty_cancelled_hovers_behind_a_slow_check_are_each_answered(editor):
    document = {"textDocument": {"uri": editor.open(functions(10_000)).uri}}
    check = editor.send("textDocument/diagnostic", document)
    params = {**document, "position": {"line": 1, "character": 4}}
    hovers = [editor.send("textDocument/hover", params, f"hover {number}") for number in range(30)]
    for number in range(30):
        editor.notify("$/cancelRequest", id=f"hover {number}")
    errors = await asyncio.gather(*hovers, return_exceptions=True)
    assert [error.code for error in errors] == [types.LSPErrorCodes.RequestCancelled] * 30 and not check.done()
    editor.change("print(1)")
    with pytest.raises(JsonRpcException) as outdated:
        await check
    assert outdated.value.code == types.LSPErrorCodes.ContentModified and await editor.codes() == []


async def test_a_request_outlasts_an_edit_of_another_document(editor):
    editor.open(functions(1000))
    tokens = editor.send("textDocument/semanticTokens/full", {"textDocument": {"uri": editor.uri}})
    editor.open("print(1)", "other.ndy")
    assert len((await tokens).data) == 1000 * 4 * 5
