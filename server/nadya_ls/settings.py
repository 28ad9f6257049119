"""What users may set, under `nadya`. docs/editors.md lists it."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from nadya.limits import budgets


class Settings(NamedTuple):
    hint_types: bool = True
    hint_frees: bool = True
    hint_copies: bool = True
    lens_to_run: bool = True
    lens_to_test: bool = True
    lens_to_compile: bool = True
    lens_to_show_ir: bool = True
    unused_names: bool = True
    snippets: bool = True
    syntax_tokens: bool = True
    shows_results: bool = True
    seconds_per_command: float = 60
    excluded: tuple[str, ...] = ()
    compile_time_steps: float = 0
    compile_time_memory: float = 0
    compile_time_depth: float = 0

    @property
    def budgets(self) -> list[int]:
        """0 leaves one as the command line would have it."""
        chosen = self.compile_time_steps, self.compile_time_memory, self.compile_time_depth
        return [int(min(amount, sys.maxsize)) or default for amount, default in zip(chosen, budgets())]


FIELDS = {
    "inlayHints.types": "hint_types",
    "inlayHints.frees": "hint_frees",
    "inlayHints.copies": "hint_copies",
    "codeLens.run": "lens_to_run",
    "codeLens.test": "lens_to_test",
    "codeLens.compile": "lens_to_compile",
    "codeLens.showIr": "lens_to_show_ir",
    "diagnostics.unusedNames": "unused_names",
    "completion.snippets": "snippets",
    "semanticTokens.syntax": "syntax_tokens",
    "commands.showResults": "shows_results",
    "commands.timeLimit": "seconds_per_command",
    "index.exclude": "excluded",
    "compileTime.steps": "compile_time_steps",
    "compileTime.memory": "compile_time_memory",
    "compileTime.depth": "compile_time_depth",
}


def read_settings(base: Settings, given: object) -> tuple[Settings, list[str]]:
    """Also gives a complaint about each value that is wrong. Other keys are the editor's own."""
    complaints = []
    for key, value in _flattened(given):
        if field := FIELDS.get(key.removeprefix("nadya.")):
            if expected := _expected(getattr(base, field), value):
                complaints.append(f"the setting `{key}` takes {expected}, so it is ignored")
            else:
                base = base._replace(**{field: tuple(value) if isinstance(value, list) else value})  # type: ignore[arg-type]
    return base, complaints


def _expected(default: object, value: object) -> str:
    """Empty if the value is right."""
    if isinstance(default, bool):
        return "true or false" * (not isinstance(value, bool))
    if isinstance(default, tuple):
        return "a list of strings" * (not (isinstance(value, list) and all(isinstance(part, str) for part in value)))
    return "a number from 0" * (isinstance(value, bool) or not (isinstance(value, int | float) and value >= 0))


def _flattened(given: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in given.items() if isinstance(given, dict) else ():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value
