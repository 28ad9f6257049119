"""What the VS Code extension and the docs must say as the compiler and the server do."""

import json
import re

import nadya
from cases import ROOT
from nadya.ide.colouring import MODIFIERS
from nadya.semantics.name_scope import NAMED_TYPES
from nadya.syntax.tokens import KEYWORDS
from nadya_ls.settings import FIELDS, Settings, read_settings

MANIFEST = json.loads((ROOT / "vscode-extension/package.json").read_text())


def test_the_grammar_knows_each_keyword_and_type():
    rules = json.loads((ROOT / "grammars/nadya.tmLanguage.json").read_text())["repository"]
    patterns = [rule["match"] for rule in (*rules["keywords"]["patterns"], rules["names"]["patterns"][0])]
    assert [word for word in (*KEYWORDS, *NAMED_TYPES) if not re.fullmatch("|".join(patterns), word)] == []


def test_the_manifest_has_the_version_modifiers_and_defaults():
    contributed = MANIFEST["contributes"]
    defaults = {key: setting["default"] for key, setting in contributed["configuration"]["properties"].items()}
    assert MANIFEST["version"] == nadya.__version__
    assert {modifier["id"] for modifier in contributed["semanticTokenModifiers"]} < set(MODIFIERS)
    assert read_settings(Settings(), defaults) == (Settings(), [])
    assert {key.removeprefix("nadya.") for key in defaults} - FIELDS.keys() == {"server.path", "life.enabled"}


def test_each_setting_is_documented():
    assert [key for key in FIELDS if f"`{key}`" not in (ROOT / "docs/editors.md").read_text()] == []
