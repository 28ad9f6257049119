"""Drives `nadya-ls` through pytest-lsp, from source text with `$` for the cursor."""

import asyncio
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsprotocol import converters, types
from pygls.uris import to_fs_path

from cases import PATH, write_files
from nadya.ide.colouring import MODIFIERS, TYPES

COMMAND = [str(Path(sys.executable).with_name("nadya-ls")), "--stdio"]
CONVERTER = converters.get_converter()
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
MARKDOWN = {"documentationFormat": ["markdown"]}
KINDS = {"valueSet": list(range(1, 26))}
CAPABILITIES = {
    "textDocument": {
        "codeLens": {},
        "completion": {"completionItem": {"snippetSupport": True, **MARKDOWN}, "completionItemKind": KINDS},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True, "symbolKind": KINDS},
        "signatureHelp": {"signatureInformation": MARKDOWN},
        "rename": {"prepareSupport": True},
    },
    "workspace": {"workspaceFolders": True, "symbol": {"symbolKind": KINDS}},
}


def plain(value):
    """As it is in JSON, with each tuple a list."""
    value = CONVERTER.unstructure(value)
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return [plain(part) for part in value] if isinstance(value, list | tuple) else value


async def until(condition):
    async with asyncio.timeout(30):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


def _state_and_parent(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    return "Z", ""


def children_of(pid):
    return [int(path.name) for path in Path("/proc").glob("[0-9]*") if _state_and_parent(path.name)[1] == str(pid)]


def is_running(pid):
    return _state_and_parent(pid)[0] != "Z"


def decoded(text, data):
    line = column = 0
    for first in range(0, len(data), 5):
        down, right, length, type_, modifiers = data[first : first + 5]
        line, column = line + down, right + column * (not down)
        range_ = {"start": {"line": line, "character": column}, "end": {"line": line, "character": column + length}}
        yield " ".join(
            [text.at(range_), TYPES[type_], *(name for at, name in enumerate(MODIFIERS) if modifiers >> at & 1)]
        )


class Text(NamedTuple):
    """Works out positions on its own, so that the server's are checked."""

    content: str
    encoding: str = "utf-16"

    def position(self, offset):
        *above, line = re.split(r"\r\n|\r|\n", self.content[:offset])
        codec, unit = CODECS[self.encoding]
        return {"line": len(above), "character": len(line.encode(codec)) // unit}

    def offset(self, position):
        start = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", self.content))][position["line"]]
        codec, unit = CODECS[self.encoding]
        before = self.content[start:].encode(codec)[: position["character"] * unit].decode(codec)
        assert "\n" not in before and len(before.encode(codec)) == position["character"] * unit, "past the line's end"
        return start + len(before)

    def at(self, range_):
        return self.content[self.offset(range_["start"]) : self.offset(range_["end"])]

    def edited(self, edits):
        content = self.content
        for edit in sorted(edits, key=lambda edit: self.offset(edit["range"]["start"]))[::-1]:
            start, end = self.offset(edit["range"]["start"]), self.offset(edit["range"]["end"])
            content = content[:start] + edit["newText"] + content[end:]
        return content

    def marked(self, ranges):
        return self.edited([{"range": range_, "newText": f"«{self.at(range_)}»"} for range_ in ranges])


class Editor:
    def __init__(self, client, folder, encoding="utf-16"):
        self.client, self.folder, self.encoding = client, folder, encoding
        self.texts, self.versions = {}, {}
        self.uri = self.cursor = None

    async def start(self, capabilities=CAPABILITIES, **params):
        capabilities = {**capabilities, "general": {"positionEncodings": [self.encoding]}}
        params = CONVERTER.structure({"capabilities": capabilities, **params}, types.InitializeParams)
        self.server = plain(await self.client.initialize_session(params))["capabilities"]
        return self

    def notify(self, method, **params):
        self.client.protocol.notify(method, CONVERTER.structure(params, types.METHOD_TO_TYPES[method][2]))

    def send(self, method, params, msg_id=None):
        known = types.METHOD_TO_TYPES.get(method)
        params = CONVERTER.structure(params, known[2]) if known else params
        return asyncio.wrap_future(self.client.protocol.send_request(method, params, msg_id=msg_id))

    async def request(self, method, **params):
        """pytest-lsp checks the result against the specification."""
        params = CONVERTER.structure(params, types.METHOD_TO_TYPES[method][2])
        return plain(await self.client.protocol.send_request_async(method, params))

    async def ask(self, feature, **params):
        """About the latest document that was opened, at its cursor or else as a whole."""
        whole = {"start": self.text().position(0), "end": self.text().position(len(self.text().content))}
        range_ = {"start": self.cursor, "end": self.cursor} if self.cursor else whole
        defaults = {"textDocument": {"uri": self.uri}, "position": self.cursor, "range": range_}
        return await self.request(f"textDocument/{feature}", **{**defaults, **params})

    def uri_of(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def text(self, uri=None):
        """That of an open document, or else of a file."""
        uri = uri or self.uri
        content = self.texts[uri] if uri in self.texts else Path(to_fs_path(uri)).read_bytes().decode("utf-8-sig")
        return Text(content, self.encoding)

    def set_folders(self, added=(), removed=()):
        event = {
            key: [{"uri": f.as_uri(), "name": f.name} for f in v] for key, v in (("added", added), ("removed", removed))
        }
        self.notify("workspace/didChangeWorkspaceFolders", event=event)

    def open(self, marked, name=PATH, files=None):
        """`files` are written to disk. The text itself is not."""
        write_files(self.folder, files or {})
        self.uri, found = self.uri_of(name), re.search(r"\$(?!\{)", marked)
        content = marked[: found.start()] + marked[found.end() :] if found else marked
        self.cursor = found and Text(content, self.encoding).position(found.start())
        if self.uri in self.texts:
            self.change(content)
        else:
            self.texts[self.uri], self.versions[self.uri] = content, 0
            self.notify(
                "textDocument/didOpen",
                textDocument={"uri": self.uri, "languageId": "nadya", "version": 0, "text": content},
            )
        return self

    def change(self, text, range_=None):
        edit = {"range": range_, "newText": text}
        self.texts[self.uri] = self.text().edited([edit]) if range_ else text
        self.versions[self.uri] += 1
        change = {"range": range_, "text": text} if range_ else {"text": text}
        document = {"uri": self.uri, "version": self.versions[self.uri]}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[change])

    def close(self, uri):
        del self.texts[uri]
        self.notify("textDocument/didClose", textDocument={"uri": uri})

    def configure(self, **settings):
        self.notify("workspace/didChangeConfiguration", settings={"nadya": settings})

    async def diagnostics(self):
        return (await self.ask("diagnostic"))["items"]

    async def codes(self):
        return [found["code"] for found in await self.diagnostics()]

    async def pushed_codes_become(self, name, codes):
        uri, pushed = self.uri_of(name), self.client.diagnostics
        await until(lambda: uri in pushed and [found.code for found in pushed[uri]] == codes)

    def shown(self, locations):
        """The lines of some locations, marked, by the name of their file."""
        by_uri = {}
        for location in locations:
            by_uri.setdefault(location["uri"], []).append(location["range"])
        marked = {uri.rpartition("/")[2]: self.text(uri).marked(ranges) for uri, ranges in by_uri.items()}
        return {name: [line.strip() for line in text.split("\n") if "«" in line] for name, text in marked.items()}
