"""Times each request of the language server, sent straight after an edit."""

import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from editing import Client
from programs import LINES_PER_FUNCTION, program

_EDITS, _VISIBLE_LINES, _SECONDS_TO_SETTLE = 11, 60, 0.4
_CAPABILITIES = {
    "textDocument": {
        "completion": {"completionItem": {"snippetSupport": True}},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    }
}
_STRUCT = "struct Pair {\n    first : f32\n    fun swapped(&self) -> Pair { Pair(-self.first) }\n}\n"
_STORE = "    let _v = &low|[{}:] // edited\n"
_CALL = "    kernel0|(x, y, {}.0f)\n"


class Request(NamedTuple):
    name: str
    method: str
    inserted: str
    """The line that each edit adds, with `|` for the cursor."""
    target: float | None = None


REQUESTS = [
    Request("completion of a name", "textDocument/completion", "    print({} + |\n", 0.1),
    Request("completion of a member", "textDocument/completion", "    print(Pair({}).swapped().|\n", 0.1),
    Request("hover on a subview, with its picture", "textDocument/hover", "    let _v| = &low[{}:]\n", 0.1),
    Request("hover on an expression", "textDocument/hover", "    print(y[{}:] |* 2)\n", 0.1),
    Request("tokens of 60 lines", "textDocument/semanticTokens/range", _STORE, 0.1),
    Request("hints of 60 lines", "textDocument/inlayHint", "    let _v = y * {}|\n", 0.1),
    Request("references, 500 of them", "textDocument/references", _CALL, 1),
    Request("rename, in 500 places", "textDocument/rename", _CALL, 1),
    Request("prepare rename", "textDocument/prepareRename", _CALL),
    Request("signature help", "textDocument/signatureHelp", "    kernel0(x, y, {} + |\n"),
    Request("definition", "textDocument/definition", _CALL),
    Request("type definition", "textDocument/typeDefinition", "    let _p| = Pair({})\n"),
    Request("highlights", "textDocument/documentHighlight", _STORE),
    Request("ownership picture", "nadya/ownership", _STORE),
    Request("pulled diagnostics", "textDocument/diagnostic", "    x <- {}.0f|\n"),
    Request("quick fixes", "textDocument/codeAction", "    print({} + tota|)\n"),
    Request("all tokens", "textDocument/semanticTokens/full", _STORE),
    Request("token delta", "textDocument/semanticTokens/full/delta", _STORE),
    Request("document symbols", "textDocument/documentSymbol", _STORE),
    Request("workspace symbols", "workspace/symbol", _STORE),
    Request("prepare call hierarchy", "textDocument/prepareCallHierarchy", _CALL),
    Request("incoming calls, 500 of them", "callHierarchy/incomingCalls", _CALL),
    Request("outgoing calls", "callHierarchy/outgoingCalls", _CALL),
    Request("folding", "textDocument/foldingRange", _STORE),
    Request("selection ranges", "textDocument/selectionRange", _STORE),
    Request("code lenses", "textDocument/codeLens", _STORE),
    Request("formatting", "textDocument/formatting", "    print( {}|)\n"),
    Request("formatting of 60 lines", "textDocument/rangeFormatting", "    print( {}|)\n"),
]


def _lines(first: int, stop: int) -> dict[str, object]:
    return {"start": {"line": first, "character": 0}, "end": {"line": stop, "character": 0}}


def time_requests(command: list[str], folder: Path, lines: int) -> Iterator[tuple[Request, float, float]]:
    """Milliseconds from the edit to the answer: the median, and the first time. Every function calls `kernel0`."""
    path = folder / "requests" / "main.ndy"
    path.parent.mkdir()
    path.write_text(re.sub(r"= kernel\d+", "= kernel0", program("ndy", lines)) + _STRUCT)
    client, uri, choose = Client(command, _CAPABILITIES, path.parent), path.as_uri(), random.Random(3)
    opened = {"uri": uri, "languageId": "", "version": 0, "text": path.read_text()}
    client.notify("textDocument/didOpen", {"textDocument": opened})
    assert client.diagnostics(0) == []
    document, version, result_id = {"uri": uri}, 0, ""
    for request in REQUESTS:
        times = []
        for number in range(_EDITS):
            line = choose.randrange(LINES_PER_FUNCTION + 14, lines, LINES_PER_FUNCTION)
            text = request.inserted.format(number)
            position = {"line": line, "character": text.index("|")}
            name = {"line": 0 if "incoming" in request.method else line - 14, "character": 5}
            item = {
                "name": "",
                "kind": 12,
                "uri": uri,
                "range": _lines(0, 0),
                "selectionRange": {"start": name, "end": name},
            }
            visible = _lines(max(0, line - _VISIBLE_LINES // 2), line + _VISIBLE_LINES // 2)
            params: dict[str, Any] = {"textDocument": document, "position": position, "positions": [position]}
            params |= {"range": visible, "newName": "renamed", "query": "k12", "previousResultId": result_id}
            params |= {"item": item, "options": {"tabSize": 4, "insertSpaces": True}}
            params["context"] = {"includeDeclaration": True, "diagnostics": [], "triggerKind": 1, "isRetrigger": False}
            time.sleep(_SECONDS_TO_SETTLE)
            started = time.perf_counter()
            client.change(uri, version := version + 1, line, 0, text.replace("|", ""))
            result = client.request(request.method, params)
            times.append(1000 * (time.perf_counter() - started))
            assert result and (not isinstance(result, dict) or result.get("items", True)), request
            result_id = result.get("resultId", "") if isinstance(result, dict) else ""
            client.change(uri, version := version + 1, line, 1, "")
            assert client.diagnostics(version) == []
        yield request, median(times), times[0]
    client.stop()
