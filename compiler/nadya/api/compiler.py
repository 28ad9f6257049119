"""Checks one text, and compiles its functions on demand, from any of the host's threads."""

import threading
from collections.abc import Callable
from typing import TypeVar

from nadya.analysis.checks import check_body
from nadya.analysis.workspace import Workspace
from nadya.api.function import Compiled
from nadya.deep_stack import call_on_deep_stack
from nadya.diagnostics.model import Report, has_errors
from nadya.diagnostics.render import render_all
from nadya.errors import CompileError
from nadya.native import cache
from nadya.native.jit import load_entry
from nadya.semantics.boundary import boundary_of
from nadya.semantics.definitions import definition_of
from nadya.semantics.signatures import Instance, Signature, signature_of
from nadya.semantics.sources import GlobalName, file_items

T = TypeVar("T")

_LEVEL = 3
_SIGNS_OF_RECURSION = ("RecursionError", "stack overflow")


class Compiler:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._workspace = path, text, Workspace()
        self._lock = threading.Lock()

    def check(self) -> tuple[str, list[Signature]]:
        """The warnings as text, and the functions."""
        return self._with_enough_stack(self._check)

    def compile(self, name: str, ranks: tuple[int, ...]) -> Compiled:
        try:
            return self._with_enough_stack(lambda: self._compile(name, ranks))
        except CompileError as error:
            raise TypeError(f"`{name}` does not work for rank {' and '.join(map(str, ranks))}:\n{error}") from None

    def _with_enough_stack(self, work: Callable[[], T]) -> T:
        """The recursion limit belongs to the whole process, so it is raised only for a text that needs it."""

        def attempt() -> T:
            self._workspace.set_text(self._path, self._text)
            return work()

        with self._lock:
            try:
                return call_on_deep_stack(attempt, raises_limit=False)
            except RecursionError:
                pass
            except CompileError as error:
                if not any(sign in report.message for report in error.diagnostics for sign in _SIGNS_OF_RECURSION):
                    raise
            self._workspace = Workspace()
            return call_on_deep_stack(attempt)

    def _check(self) -> tuple[str, list[Signature]]:
        database = self._workspace.database
        warnings = self._render_or_refuse(self._workspace.reports(self._path))
        signatures = [signature_of(database, item) for item in file_items(database, self._path)]
        return warnings, [signature for signature in signatures if signature]

    def _compile(self, name: str, ranks: tuple[int, ...]) -> Compiled:
        workspace, database = self._workspace, self._workspace.database
        item = definition_of(database, GlobalName(self._path, name)).item
        signature = signature_of(database, item) if item else None
        assert item and signature
        if ranks:
            self._render_or_refuse(workspace.reports_of_instance(Instance(item, ranks)))
        body = boundary_of(database, Instance(item, ranks), signature.with_ranks(ranks))
        if body.diagnostics or check_body(database, body).diagnostics:
            raise TypeError(f"`{name}` cannot be called from Python: its result borrows from a copy of a tuple")
        key = cache.cache_key("call", _LEVEL, self._text, name, ranks)
        if (code := cache.load(key)) is None:
            from nadya.compilation import compile_body

            cache.store(key, code := compile_body(workspace, body, _LEVEL))
        return Compiled(load_entry(code), body.function.result.type)

    def _render_or_refuse(self, reports: list[Report]) -> str:
        rendered = render_all(reports, self._workspace.text(self._path)).rstrip()
        if has_errors(reports):
            raise CompileError(rendered, reports)
        return rendered
