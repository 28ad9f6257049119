"""`nadya.load`, and the modules that it gives."""

import os
import threading
import warnings
from functools import partial
from typing import Any, NamedTuple

from nadya.analysis.checks import check_body
from nadya.analysis.workspace import Workspace
from nadya.api.function import Compiled, Function
from nadya.deep_stack import call_on_deep_stack
from nadya.diagnostics.model import Item, Report, has_errors
from nadya.diagnostics.render import render_all
from nadya.errors import CompileError
from nadya.files import read_source
from nadya.native import cache
from nadya.native.jit import load_entry
from nadya.semantics.boundary import boundary_of
from nadya.semantics.signatures import Instance, Signature, signature_of
from nadya.semantics.sources import file_items

_LEVEL = 3


def load(
    path: str | os.PathLike[str], *, threads: int | None = None, strict_fp: bool = False, device: str = "cpu"
) -> "Module":
    """Check a file. Each of its functions is compiled when first called; its top-level statements do not run.

    Raises CompileError for errors in the text. Code uses one thread and strict floats whatever the options say.
    """
    return Module(os.fspath(path), read_source(os.fspath(path)), _Options(threads, strict_fp, device))


def loads(text: str, *, threads: int | None = None, strict_fp: bool = False, device: str = "cpu") -> "Module":
    """As `load`, for a text."""
    return Module("<string>", text.removeprefix("\ufeff"), _Options(threads, strict_fp, device))


class _Options(NamedTuple):
    threads: int | None
    strict_fp: bool
    device: str


class Module:
    """Has an attribute for each top-level `fun`."""

    def __init__(self, path: str, text: str, options: _Options) -> None:
        if options.device != "cpu":
            raise ValueError(
                f"device {options.device!r} is not supported{' yet' * (options.device == 'cuda')}; use 'cpu'"
            )
        if options.threads is not None and options.threads < 1:
            raise ValueError(f"threads must be at least 1, not {options.threads}")
        compiler = _Compiler(path)
        reports, signatures = call_on_deep_stack(lambda: compiler.check(text))
        if reports:
            warnings.warn(compiler.render(reports), stacklevel=3)
        self.__path = path
        for item, signature in signatures.items():
            vars(self)[signature.name] = Function(path, signature, partial(compiler.compile, item))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{vars(self).get('_Module__path')} has no function `{name}`", name=name, obj=self)

    def __repr__(self) -> str:
        return f"<nadya module {self.__path!r}>"


class _Compiler:
    def __init__(self, path: str) -> None:
        self.path, self.workspace = path, Workspace()
        self._lock = threading.Lock()

    def check(self, text: str) -> tuple[list[Report], dict[Item, Signature]]:
        """The warnings, and the functions."""
        database = self.workspace.database
        self.workspace.set_text(self.path, text)
        reports = self.workspace.reports(self.path)
        self._refuse_errors(reports)
        signatures = {item: signature_of(database, item) for item in file_items(database, self.path)}
        return reports, {item: signature for item, signature in signatures.items() if signature}

    def render(self, reports: list[Report]) -> str:
        return render_all(reports, self.workspace.text(self.path)).rstrip()

    def compile(self, item: Item, ranks: tuple[int, ...]) -> Compiled:
        def work() -> Compiled:
            with self._lock:
                return self._compile(Instance(item, ranks))

        return call_on_deep_stack(work)

    def _compile(self, instance: Instance) -> Compiled:
        workspace, database = self.workspace, self.workspace.database
        signature = signature_of(database, instance.item)
        assert signature
        self._refuse_errors(workspace.reports_of_instance(instance) if instance.ranks else [])
        body = boundary_of(database, instance, signature.with_ranks(instance.ranks))
        if body.diagnostics or check_body(database, body).diagnostics:
            raise TypeError(
                f"`{signature.name}` cannot be called from Python: its result borrows from a copy of a tuple"
            )
        key = cache.cache_key("call", _LEVEL, workspace.text(self.path), signature.name, instance.ranks)
        if (code := cache.load(key)) is None:
            from nadya.compilation import compile_body

            cache.store(key, code := compile_body(workspace, body, _LEVEL))
        return Compiled(load_entry(code), body.function.result.type)

    def _refuse_errors(self, reports: list[Report]) -> None:
        if has_errors(reports):
            raise CompileError(self.render(reports), reports)
