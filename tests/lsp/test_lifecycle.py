"""The server's start and end, and messages that are wrong, over plain pipes."""

import json
import subprocess
import sys

import pytest
from editor import COMMAND, children_of, is_running, until
from samples import ENDLESS

from nadya_ls.transport import read_frame

HOVER = {"textDocument": {"uri": "untitled:1"}, "position": {"line": 0, "character": 0}}
OPENED = {"textDocument": {"uri": "untitled:1", "languageId": "nadya", "version": 0, "text": "print(1)"}}
PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, NOT_INITIALISED = -32700, -32600, -32601, -32602, -32002


@pytest.fixture
def server():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield process
        process.kill()


def send(server, content, header=b"Content-Length: %d\r\n\r\n"):
    body = content if isinstance(content, bytes) else json.dumps({"jsonrpc": "2.0", **content}).encode()
    server.stdin.write(header % len(body) + body)
    server.stdin.flush()


def response(server):
    message = json.loads(read_frame(server.stdout))
    return response(server) if "method" in message else message


def outcome(server, method, *params):
    """The error's code, or else whether there is a result."""
    send(server, {"id": 7, "method": method, **dict(zip(["params"], params))})
    message = response(server)
    assert message["id"] == 7
    return message["error"]["code"] if "error" in message else message["result"] is not None


def test_every_request_is_answered_at_each_stage(server):
    send(server, {"method": "textDocument/didOpen", "params": OPENED})
    assert outcome(server, "textDocument/hover", HOVER) == outcome(server, "shutdown") == NOT_INITIALISED
    assert outcome(server, "initialize", {}) == INVALID_PARAMS
    newer = {"hover": {"contentFormat": ["html"]}, "documentSymbol": {"symbolKind": {"valueSet": [1, 99]}}, "new": {}}
    options = {"jsonrpc": "in a setting", "id": 1}
    assert (
        outcome(server, "initialize", {"capabilities": {"textDocument": newer}, "initializationOptions": options})
        is True
    )
    assert outcome(server, "initialize", {"capabilities": {}}) == INVALID_REQUEST
    assert outcome(server, "textDocument/hover", HOVER) is False
    send(server, {"method": "textDocument/didOpen", "params": OPENED})
    assert outcome(server, "textDocument/hover", HOVER) is True
    assert outcome(server, "textDocument/hover", {}) == outcome(server, "textDocument/hover") == INVALID_PARAMS
    for method in "no/such", "$/unknown", "textDocument/moniker", "initialized":
        assert outcome(server, method) == NO_METHOD
    assert outcome(server, "shutdown", {}) is False
    assert outcome(server, "textDocument/hover", HOVER) == INVALID_REQUEST
    send(server, {"method": "exit"})
    assert (server.wait(60), server.stderr.read()) == (0, b"")


def test_a_malformed_message_is_refused_and_spoils_no_other(server):
    assert outcome(server, "initialize", {"capabilities": {}}) is True
    for content, identity, code in [
        *[(text, None, PARSE_ERROR) for text in (b"", b'{"id": 1', b'"\xff"')],
        *[(content, None, INVALID_REQUEST) for content in (b"[]", b"3", {"method": 3}, {"id": [1], "method": "a"})],
        (b'{"id": 0, "method": "shutdown"}', 0, INVALID_REQUEST),
        ({"id": "x"}, "x", INVALID_REQUEST),
    ]:
        send(server, content)
        message = response(server)
        assert (message["id"], message["error"]["code"]) == (identity, code)
    for ignored in {"method": "$/cancelRequest"}, {"method": "$/new"}, {"id": 9, "result": 1}, {"id": None, "error": 1}:
        send(server, ignored)
    send(server, {"id": 1, "method": "no/such"}, b"Content-Type: x; charset=utf8\r\ncontent-length:%d\r\n\r\n")
    assert response(server)["id"] == 1
    send(server, {"method": "exit"})
    assert server.wait(60) == 1 and b"Traceback" not in server.stderr.read()


def test_it_ends_with_the_editor_though_its_input_stays_open(server):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as editor:
        assert outcome(server, "initialize", {"capabilities": {}, "processId": editor.pid}) is True
        editor.kill()
    assert server.wait(60) == 1


@pytest.mark.parametrize("end", ["input closes", "output closes", "killed"])
async def test_a_program_does_not_outlive_the_server(server, end, tmp_path):
    (tmp_path / "main.ndy").write_text(ENDLESS)
    outcome(server, "initialize", {"capabilities": {}})
    command = {"command": "nadya.run", "arguments": [(tmp_path / "main.ndy").as_uri()]}
    send(server, {"id": 2, "method": "workspace/executeCommand", "params": command})
    (child,) = await until(lambda: children_of(server.pid))
    if end == "output closes":
        server.stdout.close()
        send(server, {"id": 3, "method": "no/such"})
    else:
        server.kill() if end == "killed" else server.stdin.close()
    server.wait(30)
    assert server.stderr.read() == b""
    await until(lambda: not is_running(child))
