"""Code lenses, and the commands behind them."""

import asyncio
import ctypes
import os
import signal
from pathlib import Path

import pytest
from editor import Editor, children_of, is_running, until
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path
from samples import ENDLESS

from binaries import execute as run_binary


def execute(editor, command, *more, msg_id=None, **params):
    return editor.send(
        "workspace/executeCommand", {"command": command, "arguments": [editor.uri, *more], **params}, msg_id
    )


async def test_lenses_run_and_show_ir(editor):
    editor.open("module lib\nstruct S {\n fun half(x : f32) -> f32 { x / 2 }\n}\nprint(lib.n)\nprint(1 / (lib.n - 2))")
    main = editor.uri
    editor.open("let n = 2", "lib.ndy", {"lib.ndy": "let n = 1", "json.py": "raise SystemExit(9)"})
    assert await editor.ask("codeLens") == []
    editor.uri = main
    lenses = await editor.ask("codeLens")
    assert [(lens["range"]["start"]["line"], lens["command"]["title"]) for lens in lenses] == [
        (4, "Run"),
        (4, "Compile"),
        (4, "Show IR"),
        (2, "Show IR"),
    ]
    ran, built, whole, method = [await editor.request("workspace/executeCommand", **lens["command"]) for lens in lenses]
    assert (ran["exitCode"], ran["stdout"]) == (70, "2\n") and "main.ndy:6:7: error: division by zero" in ran["stderr"]
    program = Path(to_fs_path(main)).parent / "build" / "main"
    assert built == {"exitCode": 0, "stdout": f"Wrote {program}\n", "stderr": ""}
    assert run_binary(program) == (ran["stdout"], ran["stderr"], 70)
    assert "define" in whole["stdout"] and "fmul float" in method["stdout"]
    assert "fun half(" in (await execute(editor, "nadya.showIr", "S.half", "nadya"))["stdout"]
    assert ".globl" in (await execute(editor, "nadya.showIr", None, "assembly"))["stdout"]


async def test_a_library_is_compiled_from_unsaved_text(editor):
    editor.open("attr[Extern]\nfun answer() -> i32 { 42 }", "lib.ndy", {"lib.ndy": "not saved yet"})
    folder = Path(to_fs_path(editor.uri)).parent
    assert [lens["command"]["title"] for lens in await editor.ask("codeLens")] == ["Compile", "Show IR"]
    assert (await execute(editor, "nadya.compile"))["exitCode"] == 0
    assert ctypes.CDLL(folder / "build" / "liblib.so").answer() == 42
    assert "int32_t answer(void);" in (folder / "build" / "lib.h").read_text()
    assert (await execute(editor, "nadya.compile", "arm.a", "--triple=aarch64-linux-gnu"))["exitCode"] == 0
    assert "AArch64" in run_binary("readelf", "-h", folder / "arm.a")[0]
    refused = await execute(editor, "nadya.compile", None, "--no-such-flag")
    assert refused["exitCode"] == 2 and "--no-such-flag" in refused["stderr"]
    with pytest.raises(JsonRpcException, match="save that first"):
        await editor.request("workspace/executeCommand", command="nadya.compile", arguments=["untitled:1"])


async def test_errors_and_wrong_calls(editor):
    found = await execute(editor.open("print(missing)", "untitled:Untitled-1"), "nadya.run")
    assert found["exitCode"] == 1 and "`missing` is not defined" in found["stderr"]
    assert "no function `f`" in (await execute(editor.open("", "untitled:2"), "nadya.showIr", "f"))["stderr"]
    for command, arguments in ("nadya.run", []), ("nadya.fly", [editor.uri]), ("nadya.showIr", [editor.uri, None, "c"]):
        with pytest.raises(JsonRpcException, match=command):
            await editor.request("workspace/executeCommand", command=command, arguments=arguments)
    with pytest.raises(JsonRpcException, match="No such file"):
        await editor.request("workspace/executeCommand", command="nadya.run", arguments=[editor.uri_of("gone.ndy")])


@pytest.mark.parametrize("how", ["request", "progress"])
async def test_an_endless_program_is_cancelled(editor, how):
    editor.client.progress_reports[how] = []
    running = execute(editor.open(ENDLESS + "\n$print(1)"), "nadya.run", msg_id=how, workDoneToken=how)
    (child,) = await until(lambda: children_of(editor.client._server.pid))
    assert await editor.ask("hover")
    if how == "request":
        editor.notify("$/cancelRequest", id=how)
    else:
        editor.notify("window/workDoneProgress/cancel", token=how)
    with pytest.raises(JsonRpcException) as failure:
        await running
    assert failure.value.code == -32800
    await until(lambda: not is_running(child))


async def test_a_flood_a_time_limit_and_a_crash_end_only_the_program(editor):
    flood = await execute(editor.open('while (true) { print("0123456789") }'), "nadya.run")
    assert len(flood["stdout"]) == 1 << 20 and "more than 1 MiB" in flood["stderr"]
    running = execute(editor.open(ENDLESS), "nadya.run")
    os.kill((await until(lambda: children_of(editor.client._server.pid)))[0], signal.SIGSEGV)
    assert "Segmentation fault" in (await running)["stderr"]
    editor.configure(commands={"timeLimit": 0.1})
    assert "it ran for 0.1 s" in (await execute(editor, "nadya.run"))["stderr"]
    assert await editor.codes() == []


async def test_an_editor_with_no_plugin_is_shown_the_results(client, tmp_path):
    capabilities = {"workspace": {"executeCommand": {}}, "window": {"showDocument": {"support": True}}}
    editor = await Editor(client, tmp_path).start(capabilities)
    run, _, show = await editor.open('$print("hello")').ask("codeAction", context={"diagnostics": []})
    await asyncio.gather(*(editor.request("workspace/executeCommand", **action) for action in (run, show)))
    assert "hello" in [message.message for message in client.messages]
    assert "define" in Path(to_fs_path(client.shown_documents[0].uri)).read_text()
