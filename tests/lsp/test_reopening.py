"""What an earlier check found is shown at once, but only while no file has changed.

Each test turns a hint off in between, since only the remembered diagnostics can then hold it.
"""

import os
from pathlib import Path

from editor import Editor, until
from lsprotocol import types

from cases import write_files

MAIN = "module lib\nlet spare = lib.f()"


async def test_a_reopened_document(client, tmp_path):
    refreshes = []
    client.protocol.fm.features[types.WORKSPACE_DIAGNOSTIC_REFRESH] = refreshes.append
    capabilities = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}
    editor = await Editor(client, tmp_path).start(capabilities)
    await editor.open(MAIN, files={"lib.ndy": "fun f() -> i32 { 1 }"}).pushed_codes_become("main.ndy", ["unused-name"])
    editor.close(editor.uri)
    editor.configure(diagnostics={"unusedNames": False})
    pushed = _record_pushes(client)
    editor.open(MAIN)
    await until(lambda: pushed[-2:] == [("main.ndy", ["unused-name"]), ("main.ndy", [])])

    editor.close(editor.uri)
    editor.configure(diagnostics={"unusedNames": True})
    editor.open(MAIN)
    await until(lambda: pushed[-1] == ("main.ndy", ["unused-name"]))
    editor.close(editor.uri)
    assert await editor.open(MAIN, files={"lib.ndy": "fun g() {}"}).codes() == ["unused-name", "unknown-name"]


async def test_the_other_files_of_a_reopened_folder(client, tmp_path):
    write_files(tmp_path, {"spare.ndy": "let spare = 1"})
    cache, editor = Path(os.environ["NADYA_CACHE_DIR"]), await Editor(client, tmp_path).start()
    editor.set_folders(added=[tmp_path])
    await until(lambda: any(str(tmp_path).encode() in _content(entry) for entry in cache.iterdir()))
    editor.set_folders(removed=[tmp_path])
    editor.configure(diagnostics={"unusedNames": False})
    await editor.pushed_codes_become("spare.ndy", [])
    pushed = _record_pushes(client)
    editor.set_folders(added=[tmp_path])
    await until(lambda: pushed == [("spare.ndy", ["unused-name"]), ("spare.ndy", [])])


async def test_a_remembered_file_that_is_no_longer_indexed(client, tmp_path):
    write_files(tmp_path, {"wrong.ndy": "print(missing)"})
    cache, editor = Path(os.environ["NADYA_CACHE_DIR"]), await Editor(client, tmp_path).start()
    editor.set_folders(added=[tmp_path])
    await until(lambda: any(str(tmp_path).encode() in _content(entry) for entry in cache.iterdir()))
    editor.set_folders(removed=[tmp_path])
    editor.configure(index={"exclude": ["wrong.ndy"]})
    await editor.pushed_codes_become("wrong.ndy", [])
    pushed = _record_pushes(client)
    editor.set_folders(added=[tmp_path])
    await until(lambda: pushed == [("wrong.ndy", ["unknown-name"]), ("wrong.ndy", [])])


def _content(entry):
    return entry.read_bytes() if entry.name.count(".") == 1 else b""  # The others are being written.


def _record_pushes(client):
    pushed = []
    client.protocol.fm.features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = lambda params: pushed.append(
        (params.uri.rpartition("/")[2], [found.code for found in params.diagnostics])
    )
    return pushed
