"""`nadya-ls --stdio`, driven through pytest-lsp."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

COMMAND = [str(Path(sys.executable).with_name("nadya-ls")), "--stdio"]
URI = "untitled:a%20b"
TEXT = """\
let mut t = tensor((12,), 0)
let evens = &mut t[0:12:2]
let odds = &mut t[1:12:2]
evens <- 1
"""


@pytest_lsp.fixture(config=ClientServerConfig(server_command=COMMAND))
async def client(lsp_client: LanguageClient):
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client):
        self.client, self.version = client, 0

    async def start(self, text, encoding="utf-16"):
        general = types.GeneralClientCapabilities(position_encodings=[encoding])
        self.server = await self.client.initialize_session(
            types.InitializeParams(types.ClientCapabilities(general=general))
        )
        self.client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "nadya", 0, text))
        )
        return self

    def edit(self, start, end, text):
        self.version += 1
        change = types.TextDocumentContentChangePartial(types.Range(types.Position(*start), types.Position(*end)), text)
        document = types.VersionedTextDocumentIdentifier(self.version, URI)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def diagnostics(self):
        async with asyncio.timeout(60):
            while (
                await self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
            ).version != self.version:
                pass
        return list(self.client.diagnostics[URI])

    def hover(self, line, character, **options):
        params = types.HoverParams(types.TextDocumentIdentifier(URI), types.Position(line, character))
        return asyncio.wrap_future(self.client.protocol.send_request(types.TEXT_DOCUMENT_HOVER, params, **options))


def corners(range_):
    return range_.start.line, range_.start.character, range_.end.line, range_.end.character


async def test_an_error_comes_and_goes_with_the_edit(client):
    editor = await Editor(client).start(TEXT)
    assert editor.server.capabilities.text_document_sync.change == types.TextDocumentSyncKind.Incremental
    assert await editor.diagnostics() == []
    editor.edit((2, 18), (2, 19), "2")
    (error,) = await editor.diagnostics()
    assert (error.code, error.severity, corners(error.range)) == ("borrow-conflict", 1, (2, 11, 2, 25))
    related = [(note.location.uri, corners(note.location.range)) for note in error.related_information]
    assert related == [(URI, (1, 12, 1, 26)), (URI, (3, 0, 3, 5))]
    editor.edit((0, 0), (0, 0), "// one\r\n// two\n")
    assert corners((await editor.diagnostics())[0].range) == (4, 11, 4, 25)
    editor.edit((5, 0), (9, 0), "")
    assert await editor.diagnostics() == []


async def test_a_hover_sees_the_edit_before_it(client):
    editor = await Editor(client).start(TEXT)
    editor.edit((1, 21), (1, 23), "6")
    hover = await editor.hover(3, 2)
    assert hover.contents.kind == types.MarkupKind.Markdown and corners(hover.range) == (3, 0, 3, 5)
    assert "evens: &mut tensor<i32, (3,)>" in hover.contents.value and "to line 4" in hover.contents.value
    assert await editor.hover(99, 0) is None


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 15), ("utf-16", 13), ("utf-32", 12)])
async def test_positions(client, encoding, column):
    editor = await Editor(client).start('\ufeff// \f \u2028\r\nlet s = ""\rprint("😀" + x)', encoding)
    assert corners((await editor.diagnostics())[0].range) == (2, column, 2, column + 1)
    editor.edit((2, column), (2, column + 1), "s")
    assert await editor.diagnostics() == []
    assert corners((await editor.hover(2, column)).range) == (2, column, 2, column + 1)


async def test_fast_typing_ends_with_the_last_version(client):
    editor = await Editor(client).start(TEXT)
    for column, letter in enumerate("if (true) {} print(t[0] + 1"):
        editor.edit((4, column), (4, column), letter)
    assert [error.code for error in await editor.diagnostics()] == ["syntax"]
    client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(URI)))
    assert not (await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)).diagnostics


async def test_slow_work_gives_way(client):
    spinning = "".join(f"let c{n} = spin()\nfun f{n}() -> i32 {{ c{n} }}\n" for n in range(200))
    editor = await Editor(client).start("fun spin() -> i32 { while (true) {} }\n" + spinning)
    assert "fun spin()" in (await editor.hover(0, 5)).contents.value
    cancelled, outdated = editor.hover(1, 4, msg_id="slow"), editor.hover(1, 4)
    client.cancel_request(types.CancelParams("slow"))
    editor.edit((0, 20), (0, 35), "1")
    errors = await asyncio.gather(cancelled, outdated, return_exceptions=True)
    assert all(isinstance(error, JsonRpcException) for error in errors)
    assert errors[1].code == types.LSPErrorCodes.ContentModified
    assert await editor.diagnostics() == []


def test_every_request_is_answered_and_the_end_of_input_ends_the_server():
    hover = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 0}}
    requests = [("textDocument/hover", hover), ("initialize", {"capabilities": {}}), ("textDocument/hover", {})]
    requests += [("shutdown", None), ("textDocument/hover", hover)]
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        codes = []
        for number, (method, params) in enumerate(requests):
            body = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            server.stdin.flush()
            length, *_ = iter(server.stdout.readline, b"\r\n")
            codes.append(json.loads(server.stdout.read(int(length.split()[1]))).get("error", {}).get("code"))
        server.stdin.close()
        assert (codes, server.wait(60)) == ([-32002, None, -32602, None, -32600], 0)


async def test_an_edit_in_one_file_reaches_the_files_that_import_it(client, tmp_path):
    library, main = tmp_path / "a lib" / "lib.ndy", tmp_path / "a lib" / "main.ndy"
    library.parent.mkdir()
    library.write_text("fun pick(a : &i32, b : &i32) -> &i32 { a }\n")
    text = "module lib\nlet mut a, b = 1, 2\nlet r = lib.pick(&a, &b)\nb <- 3\nprint(r)\n"
    await Editor(client).start("")

    def open_file(path, text):
        item = types.TextDocumentItem(path.as_uri(), "nadya", 0, text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    async def codes_become(path, codes):
        async with asyncio.timeout(60):
            while (
                path.as_uri() not in client.diagnostics or [d.code for d in client.diagnostics[path.as_uri()]] != codes
            ):
                await asyncio.sleep(0.01)

    open_file(main, text)
    await codes_become(main, [])
    open_file(library, "fun pick(a : &i32, b : &i32) -> &i32 { b }\n")
    await codes_become(main, ["borrow-conflict"])
    library.write_text("fun pick(a : &i32, b : &i32) -> &i32 { a }\nfun broken() { missing }\n")
    client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(library.as_uri())))
    await codes_become(main, [])
    await codes_become(library, ["unknown-name"])
    library.write_text("fun pick(a : &i32, b : &i32) -> &i32 { b }\nfun broken() { missing }\n")
    await codes_become(main, ["borrow-conflict"])
    client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(main.as_uri())))
    await codes_become(library, [])
