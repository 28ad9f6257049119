"""Folders, files on disk, settings and progress."""

import os

import pytest
from editor import Editor, until
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from cases import write_files

PICK = "fun pick(a : &i32, _b : &i32) -> &i32 { a }\n"
OTHER_PICK = "fun pick(_a : &i32, b : &i32) -> &i32 { b }\n"
CALLER = "module lib\nlet mut a, b = 1, 2\nlet r = lib.pick(&a, &b)\nb <- 3\nprint(r)\n"


async def test_an_edit_in_one_file_reaches_the_files_that_import_it(editor):
    await editor.open(CALLER, "a b/main.ndy", {"a b/lib.ndy": PICK}).pushed_codes_become("a b/main.ndy", [])
    await editor.open(OTHER_PICK, "a b/lib.ndy").pushed_codes_become("a b/main.ndy", ["borrow-conflict"])
    write_files(editor.folder, {"a b/lib.ndy": PICK + "missing()"})
    editor.close(editor.uri)
    await editor.pushed_codes_become("a b/main.ndy", [])
    await editor.pushed_codes_become("a b/lib.ndy", ["unknown-name"])
    write_files(editor.folder, {"a b/lib.ndy": OTHER_PICK})  # Nothing reports this.
    await editor.pushed_codes_become("a b/main.ndy", ["borrow-conflict"])


async def test_watched_files_come_and_go(editor):
    def report(change):
        editor.notify("workspace/didChangeWatchedFiles", changes=[{"uri": editor.uri_of("new.ndy"), "type": change}])

    write_files(editor.folder, {"new.ndy": "missing()"})
    report(1)
    await editor.pushed_codes_become("new.ndy", ["unknown-name"])
    (editor.folder / "new.ndy").unlink()
    report(3)
    await editor.pushed_codes_become("new.ndy", [])


async def test_the_project_of_an_open_file_is_indexed_outside_the_folders(editor, tmp_path_factory):
    root = tmp_path_factory.mktemp("elsewhere")
    write_files(root, {"nadya-project.yml": "", "a/lib.ndy": PICK, "main.ndy": "module a::lib as l\nprint(l.pick)"})
    editor.open(PICK.replace("pick", "$pick"), (root / "a/lib.ndy").as_uri())
    assert list(editor.shown(await editor.ask("references", context={"includeDeclaration": False}))) == ["main.ndy"]


async def test_several_roots_with_settings_watchers_and_progress(client, tmp_path):
    files = {
        "one/lib.ndy": "fun first() {}",
        "two/lib.ndy": "fun second() {}",
        "two/main.ndy": "module lib\nlib.first()",
    }
    write_files(tmp_path, {**files, "one/build/old.ndy": "fun stale() {}", "one/bad.ndy": ""})
    (tmp_path / "one/bad.ndy").write_bytes(b"\xff")
    registered, roots = [], [tmp_path / "one", tmp_path / "two"]
    client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: registered.extend(params.registrations))
    client.set_configuration({"index": {"exclude": ["build"]}, "inlayHints": {"types": "no"}}, section="nadya")
    workspace = {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}}
    editor = await Editor(client, tmp_path).start(
        {"workspace": workspace, "window": {"workDoneProgress": True}},
        workspaceFolders=[{"uri": root.as_uri(), "name": root.name} for root in roots],
    )

    async def names():
        return sorted(symbol["name"] for symbol in await editor.request("workspace/symbol", query=""))

    await editor.pushed_codes_become("two/main.ndy", ["unknown-name"])
    assert "`inlayHints.types` takes true or false" in (await until(lambda: client.messages))[0].message
    assert await names() == ["first", "second"]
    assert {"globPattern": "**/*.ndy"} in registered[0].register_options["watchers"]
    steps = await until(lambda: next((s for s in client.progress_reports.values() if s and s[-1].kind == "end"), None))
    assert steps[0].title == "Indexing Nadya files"
    editor.set_folders(removed=roots[1:])
    await editor.pushed_codes_become("two/main.ndy", [])
    assert await names() == ["first"]


async def test_an_editor_that_pulls_gets_no_second_copy(client, tmp_path):
    refreshes = []
    client.protocol.fm.features[types.WORKSPACE_DIAGNOSTIC_REFRESH] = refreshes.append
    capabilities = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}
    editor = await Editor(client, tmp_path).start(capabilities)
    await editor.open(CALLER, files={"lib.ndy": OTHER_PICK}).pushed_codes_become("main.ndy", ["borrow-conflict"])
    assert await editor.codes() == ["borrow-conflict"] and not client.diagnostics[editor.uri]
    editor.open(PICK, "lib.ndy")
    await until(lambda: refreshes)


async def test_plain_text_and_versioned_edits(client, tmp_path):
    capabilities = {
        "textDocument": {"hover": {"contentFormat": ["plaintext"]}},
        "workspace": {"workspaceEdit": {"documentChanges": True}},
    }
    editor = (await Editor(client, tmp_path).start(capabilities)).open("/// Does (nothing), `a\\b`.\nfun $f() {}")
    assert (await editor.ask("hover"))["contents"] == {"kind": "plaintext", "value": "fun f()\nDoes (nothing), `a\\b`."}
    assert (await editor.ask("rename", newName="g"))["documentChanges"][0]["textDocument"]["version"] == 0
    assert "location" in (await editor.ask("documentSymbol"))[0]


USER = "module shared::lib as l\nl.f()"


async def renamed_files(editor):
    changes = (await editor.ask("rename", newName="gg"))["changes"]
    return {
        uri.removeprefix(editor.folder.as_uri() + "/"): editor.text(uri).edited(edits) for uri, edits in changes.items()
    }


async def test_a_file_with_several_paths_is_edited_once_and_by_its_unsaved_text(editor):
    write_files(editor.folder, {"shared/lib.ndy": "fun f() {}", "app/a.ndy": USER})
    (editor.folder / "app/shared").symlink_to("../shared")
    (editor.folder / "app/latest.ndy").symlink_to("a.ndy")
    expected = {"shared/lib.ndy": "// unsaved\nfun gg() {}", "app/a.ndy": USER.replace("f()", "gg()")}
    assert await renamed_files(editor.open("// unsaved\nfun $f() {}", "shared/lib.ndy")) == expected
    assert await renamed_files(editor.open(USER.replace("f()", "$f()"), "app/a.ndy")) == expected


async def test_rename_finds_every_user_or_refuses(editor):
    files = {".hidden/nadya-project.yml": "file: [", ".hidden/a.ndy": USER}
    editor.open("fun $f() {}", ".hidden/shared/lib.ndy", files)
    await editor.diagnostics()
    (editor.folder / ".hidden/nadya-project.yml").write_text("")
    os.mkfifo(editor.folder / "pipe.ndy")
    (editor.folder / os.fsdecode(b".hidden/caf\xe9.ndy")).write_text("module shared::lib\nshared.lib.f()")
    assert len((await editor.ask("rename", newName="gg"))["changes"]) == 3
    (editor.folder / ".hidden/a.ndy").write_bytes(USER.encode() + b" // \xe9")
    with pytest.raises(JsonRpcException, match="line 2 is not UTF-8"):
        await editor.ask("rename", newName="gg")


async def test_an_editor_may_spell_a_uri_in_its_own_way(editor):
    editor.open("", files={"c++/a.ndy": "missing()"})
    await editor.request("workspace/symbol", query="")
    await editor.pushed_codes_become("c++/a.ndy", ["unknown-name"])
    editor.open("missing()", f"{editor.folder.as_uri()}/c++/a.ndy")
    await editor.pushed_codes_become("c++/a.ndy", [])


async def test_hints_are_refreshed_when_another_file_changes_them(client, tmp_path):
    refreshes = []
    client.protocol.fm.features[types.WORKSPACE_INLAY_HINT_REFRESH] = refreshes.append
    editor = await Editor(client, tmp_path).start({"workspace": {"inlayHint": {"refreshSupport": True}}})
    editor.open(CALLER, files={"lib.ndy": PICK}).open(OTHER_PICK, "lib.ndy")
    await until(lambda: refreshes)
    editor.close(editor.uri)
    await until(lambda: len(refreshes) > 1)
