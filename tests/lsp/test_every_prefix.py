"""Every request, at the end of every prefix of each example. For speed, the answers are called in this process."""

import json
import re

import attrs
import pytest
from editor import CONVERTER, Text, decoded, plain
from lsprotocol import types

import nadya_ls.server  # noqa: F401 (it registers the features)
from cases import ROOT, all_cases
from nadya.analysis import checks
from nadya.ide import colouring, folding, formatting, hints
from nadya.ide.names import index
from nadya.ide.session import Session
from nadya.syntax import parser
from nadya_ls.documents import Document, path_of
from nadya_ls.features.registry import FEATURES
from nadya_ls.snapshot import Client, Snapshot

URI = "untitled:prefix"


@pytest.fixture
def no_hidden_faults(caplog):
    yield
    assert not caplog.get_records("call")


def parameters(method, position, whole):
    item = types.CallHierarchyItem("", types.SymbolKind.Function, URI, whole, types.Range(position, position))
    context = types.ReferenceContext(True) if method == types.TEXT_DOCUMENT_REFERENCES else None
    if method == types.TEXT_DOCUMENT_CODE_ACTION:
        context, whole = types.CodeActionContext([]), types.Range(types.Position(position.line, 0), position)
    values = {"text_document": types.TextDocumentIdentifier(URI), "position": position, "positions": [position]}
    values |= {"range": whole, "context": context, "item": item, "new_name": "other", "query": "b"}
    values |= {"previous_result_id": "0", "options": types.FormattingOptions(4, True)}
    kind = types.METHOD_TO_TYPES.get(method, (None, None, types.TextDocumentPositionParams))[2]
    return kind(**{field.name: values[field.name] for field in attrs.fields(kind) if field.name in values})


def ask_everything(session, text, offset):
    document = Document.of(URI, 0, text, "utf-16")
    session.set_text(path_of(URI), text)
    position = document.position(text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1)
    whole = types.Range(types.Position(0, 0), types.Position(len(document.lines), 0))
    for method, feature in FEATURES.items():
        try:
            result = feature.answer(
                Snapshot(session, Client(), {URI: document}, URI), parameters(method, position, whole)
            )
        except Exception as error:
            assert "Cannot rename" in str(error), f"{method} at the mark in\n{text[:offset]}«»{text[offset:]}"
            continue
        if method == types.TEXT_DOCUMENT_DIAGNOSTIC:
            assert all(found.code != "internal-error" for found in result.items), text
        elif offset % 50 == 0:
            json.dumps(result, default=lambda part: CONVERTER.unstructure(part) if attrs.has(part) else vars(part))
    assert session.workspace.text(URI) == text


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ndy")), ids=lambda path: path.name)
def test_every_prefix(path, deep, no_hidden_faults):
    session, text = Session(), path.read_text()
    deep(lambda: [ask_everything(session, text[:length], length) for length in range(len(text) + 1)])


def test_some_places_in_every_test_program(deep, no_hidden_faults):
    def visit():
        for case in all_cases():
            ask_everything(Session(), case.text, len(case.text) // 2)

    deep(visit)


FAULTY = "fun first(a : i32) {\n  let faulty  = 1\n}\n"
SOUND = "fun second() {\n  let idle  = 1\n  let t = tensor((2,), 0)\n  print(t[5])\n}\nfun third() { first(1) }\n"


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (parser, "parse"),
        (index, "build_index"),
        (checks, "body_of"),
        (hints, "bodies_in"),
        (colouring, "laid_out"),
        (folding, "laid_out"),
        (formatting, "format_item"),
    ],
    ids=lambda part: getattr(part, "__name__", part),
)
def test_an_internal_error_in_one_item_leaves_the_results_of_the_others(module, name, monkeypatch):
    def answers():
        session, document = Session(), Document.of(URI, 0, FAULTY + SOUND, "utf-16")
        session.set_text(URI, document.text)
        whole, position = types.Range(types.Position(0, 0), types.Position(9, 0)), types.Position(6, 8)
        at = Snapshot(session, Client(), {URI: document}, URI)
        found = {
            method: feature.answer(at, parameters(method, position, whole))
            for method, feature in FEATURES.items()
            if "ename" not in method
        }
        data, lists = found[types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL].data, [found["textDocument/diagnostic"].items]
        lists += [value for value in found.values() if isinstance(value, list)]
        tokens = " ".join(decoded(Text(document.text), data))
        parts = [json.dumps(plain(part)) for each in lists for part in each]
        below = [part for part in parts if re.search(r'ine": [3-7]', part) and not re.search(r'ine": [0-28]', part)]
        return below, tokens[tokens.index("second") : tokens.index("third")], found["textDocument/hover"]

    def failing(*arguments):
        first_line = [getattr(getattr(given, "item", given), "line", None) for given in arguments]
        if 0 in first_line or any(isinstance(given, str) and "faulty" in given for given in arguments):
            faults.append(name)
            raise KeyError("injected")
        return real(*arguments)

    expected, real, faults = answers(), getattr(module, name), []
    monkeypatch.setattr(module, name, failing)
    assert answers() == expected and faults and len(expected[0]) > 8
