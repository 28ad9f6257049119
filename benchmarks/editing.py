"""Drives a language server as an editor would, and times it."""

import json
import os
import random
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from programs import Mistake

_EDITS, _HOVERS = 25, 200
_SECONDS_TO_SETTLE = 0.5


class Timings(NamedTuple):
    open_ms: float
    edit_ms: float
    hover_ms: float
    memory_mib: float


class Client:
    def __init__(self, command: list[str], capabilities: object = None, root: Path | None = None) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._last_id = 0
        self.request(
            "initialize", {"processId": None, "rootUri": root and root.as_uri(), "capabilities": capabilities or {}}
        )
        self.notify("initialized", {})

    def notify(self, method: str, params: object, **more: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        headers = b"".join(iter(self.process.stdout.readline, b"\r\n"))
        return json.loads(self.process.stdout.read(int(re.findall(rb"Content-Length: (\d+)", headers)[0])))

    def request(self, method: str, params: object) -> Any:
        self._last_id += 1
        self.notify(method, params, id=self._last_id)
        while (message := self.receive()).get("id") != self._last_id:
            pass
        return message["result"]

    def diagnostics(self, version: int) -> list[Any]:
        """The errors among them."""
        while (params := self.receive().get("params", {})).get("version") != version:
            pass
        return [found for found in params["diagnostics"] if found["severity"] == 1]

    def change(self, uri: str, version: int, line: int, removed: int, inserted: str) -> None:
        edit = {"range": {"start": {"line": line, "character": 0}, "end": {"line": line + removed, "character": 0}}}
        document = {"uri": uri, "version": version}
        params = {"textDocument": document, "contentChanges": [{**edit, "text": inserted}], "wantDiagnostics": True}
        self.notify("textDocument/didChange", params)

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()

    def memory_mib(self, field: str) -> float:
        """VmRSS is the resident size, and VmHWM its peak."""
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024

    def cpu_seconds(self) -> float:
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def time_server(command: list[str], path: Path, code: str, mistake: Mistake, also_open: Sequence[Path] = ()) -> Timings:
    """Each timed edit puts a new mistake on one of its lines, and must give one error, with this code, there."""
    text, uri = path.read_text(), path.as_uri()
    lines, choose = text.split("\n"), random.Random(2)
    client = Client(command)
    time.sleep(_SECONDS_TO_SETTLE)
    started = time.perf_counter()
    for file in *also_open, path:
        opened = {"uri": file.as_uri(), "languageId": "", "version": 0, "text": file.read_text()}
        client.notify("textDocument/didOpen", {"textDocument": opened})
        assert client.diagnostics(0) == []
    opening = time.perf_counter() - started

    def change(version: int, line: int, removed: int, inserted: str) -> list[Any]:
        client.change(uri, version, line, removed, inserted)
        return client.diagnostics(version)

    edits, hovers = [], []
    for number in range(_EDITS):
        line = choose.choice(mistake.lines)
        time.sleep(_SECONDS_TO_SETTLE)  # So that no work is left over from the edit before.
        started = time.perf_counter()
        found = change(2 * number + 1, line, 0, mistake.text.format(number))
        edits.append(time.perf_counter() - started)
        assert [(d["code"], d["range"]["start"]["line"]) for d in found] == [(code, line)], found
        assert change(2 * number + 2, line, 1, "") == []
    position = {"line": line - 1, "character": lines[line - 1].index(mistake.hovered) + 1}
    for _ in range(_HOVERS):
        started = time.perf_counter()
        assert client.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": position})
        hovers.append(time.perf_counter() - started)
    memory = client.memory_mib("VmHWM")
    client.stop()
    return Timings(1000 * opening, 1000 * median(edits), 1000 * median(hovers), memory)
