"""Puts the grammar and its parse tables in the wheel, so that no user waits for lark to analyse it."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GrammarHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        runpy.run_path(str(root / "compiler/nadya/syntax/tables.py"))["load_tables"]()
        if version != "editable":
            for name in ("nadya.lark", "nadya.tables"):
                build_data["force_include"][str(root / "grammars" / name)] = f"nadya/grammars/{name}"
