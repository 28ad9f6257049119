"""Checks one text, and compiles its functions on demand, from any of the host's threads."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from nadya.analysis.constants import check_body
from nadya.analysis.workspace import Workspace
from nadya.api.arrays import Layouts
from nadya.api.description import Description, describe
from nadya.api.function import Function
from nadya.api.loaded import Loaded
from nadya.api.trampoline import load_trampoline
from nadya.cached_code import cached_code
from nadya.deep_stack import call_on_deep_stack
from nadya.diagnostics.model import Report, has_errors
from nadya.diagnostics.render import render_all
from nadya.errors import CompileError
from nadya.ir.types import Argument, write_arguments
from nadya.native.jit import load_entry
from nadya.semantics.boundary import boundary_of, is_opaque
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.signatures import Signature, signature_of
from nadya.semantics.sources import GlobalName, Instance, file_items
from nadya.semantics.templates import header_of
from nadya.targets import Target

T = TypeVar("T")

_SIGNS_OF_RECURSION = ("RecursionError", "stack overflow")

# A fork waits for any compilation to end, since the child would inherit its locks without the thread that holds them.
_compiling = threading.Lock()
os.register_at_fork(before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release)


class Compiler:
    def __init__(
        self,
        path: str,
        text: str,
        threads: int | None,
        strict_fp: bool,
        level: int = 3,
        use_cache: bool = True,
        gpu: Target | None = None,
    ) -> None:
        self._path, self._text, self._threads, self._workspace = path, text, threads, Workspace()
        self._strict_fp, self._level, self._use_cache, self._gpu = strict_fp, level, use_cache, gpu

    def check(self) -> tuple[str, list[Description]]:
        """The warnings as text, and the functions."""
        return self._with_enough_stack(self._check)

    def function(self, described: Description, arguments: tuple[Argument, ...] = ()) -> Function:
        """It is compiled at its first call."""
        name = described.header.name

        def signature() -> Signature:
            instance = self._instance(name, arguments, ())
            found = signature_of(self._workspace.database, instance)
            if not found.open_ranks:
                self._render_or_refuse(self._workspace.reports_of_instance(instance))
            return found

        def compile_for(ranks: tuple[int, ...], layouts: Layouts) -> Loaded:
            return self._for_instance(name, arguments, ranks, lambda: self._compile(name, arguments, ranks, layouts))

        if arguments:
            described = described._replace(signature=self._for_instance(name, arguments, (), signature))
        return Function(described, compile_for)

    def _for_instance(
        self, name: str, arguments: tuple[Argument, ...], ranks: tuple[int, ...], work: Callable[[], T]
    ) -> T:
        try:
            return self._with_enough_stack(work)
        except CompileError as error:
            chosen = write_arguments(arguments) or f"rank {' and '.join(map(str, ranks))}"
            raise TypeError(f"`{name}` does not work for {chosen}:\n{error}") from None

    def _with_enough_stack(self, work: Callable[[], T]) -> T:
        """The recursion limit belongs to the whole process, so it is raised only for a text that needs it."""

        def attempt(afresh: bool) -> T:
            with _compiling:  # On this thread, which goes on if Ctrl-C ends the caller's wait.
                self._workspace = Workspace() if afresh else self._workspace
                self._workspace.set_text(self._path, self._text)
                return work()

        try:
            return call_on_deep_stack(partial(attempt, afresh=False), raises_limit=False)
        except RecursionError:
            pass
        except CompileError as error:
            if not any(sign in report.message for report in error.diagnostics for sign in _SIGNS_OF_RECURSION):
                raise
        return call_on_deep_stack(partial(attempt, afresh=True))

    def _check(self) -> tuple[str, list[Description]]:
        database = self._workspace.database
        warnings = self._render_or_refuse(self._workspace.reports_with_imports(self._path))
        headers = filter(None, [header_of(database, Instance(item)) for item in file_items(database, self._path)])
        return warnings, [
            describe(database, h)._replace(gpu=self._gpu)
            for h in headers
            if definition_of(database, GlobalName(self._path, h.name)).kind is Kind.FUNCTION
        ]

    def _instance(self, name: str, arguments: tuple[Argument, ...], ranks: tuple[int, ...]) -> Instance:
        item = definition_of(self._workspace.database, GlobalName(self._path, name)).item
        assert item, "only a function of this file is compiled"
        return Instance(item, "", arguments, ranks)

    def _compile(self, name: str, arguments: tuple[Argument, ...], ranks: tuple[int, ...], layouts: Layouts) -> Loaded:
        workspace, database = self._workspace, self._workspace.database
        instance = self._instance(name, arguments, ranks)
        if instance.is_generic:
            self._render_or_refuse(workspace.reports_of_instance(instance))
        signature = signature_of(database, instance._replace(ranks=())).with_ranks(ranks)
        if is_opaque(signature.result):
            raise TypeError(f"`{name}` cannot be called from Python, which has no value for `{signature.result}`")
        body = boundary_of(database, instance, signature)
        if body.diagnostics or check_body(database, body):
            raise TypeError(f"`{name}` cannot be called from Python: its result borrows from a copy of a tuple")
        identity = (name, write_arguments(arguments), ranks) if self._use_cache else None
        code = cached_code(workspace, body, self._level, self._strict_fp, identity, layouts, self._gpu)
        parameters, entry = [parameter.type for parameter in signature.parameters], load_entry(code, self._threads)
        trampoline = None if self._gpu else load_trampoline(self._use_cache)
        return Loaded(entry, parameters, body.function.result.type, trampoline)

    def _render_or_refuse(self, reports: list[Report]) -> str:
        rendered = render_all(reports, self._workspace.text).rstrip()
        if has_errors(reports):
            raise CompileError(rendered, reports)
        return rendered
