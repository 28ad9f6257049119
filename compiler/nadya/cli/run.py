"""`nadya run`."""

import os
import sys

from nadya.cli.terminal import ERRORS_IN_TEXT, RUN_TIME_ERROR, wants_colour
from nadya.errors import RunError
from nadya.files import read_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nadya.analysis.workspace import Workspace

# Into a pipe or file, only a flood of output is buffered, so that a log is up to date when a run is interrupted.
_EAGER_LINES = 4096


def run(path: str, interpret: bool, level: int, use_cache: bool) -> int:
    path = os.path.normpath(os.path.join(path, "main.ndy")) if os.path.isdir(path) else path
    text = read_source(path)
    try:
        return _interpret(path, text) if interpret else _run_natively(path, text, level, use_cache)
    except RunError as error:
        print(error, file=sys.stderr)
        return RUN_TIME_ERROR


def _check(path: str, text: str) -> "tuple[Workspace | None, bool]":
    """Show the diagnostics. Gives a workspace unless there are errors, and whether there was anything to show."""
    from nadya.analysis.workspace import Workspace
    from nadya.diagnostics.model import has_errors

    workspace = Workspace()
    workspace.set_text(path, text)
    if reports := workspace.reports(path):
        from nadya.diagnostics.render import render_all

        sys.stderr.write(render_all(reports, workspace.text(path), wants_colour()))
    return None if has_errors(reports) else workspace, bool(reports)


def _interpret(path: str, text: str) -> int:
    from nadya.analysis.programs import program_from
    from nadya.interpreter.machine import run_program
    from nadya.interpreter.values import Failure
    from nadya.semantics.bodies import Script, body_of

    workspace, _ = _check(path, text)
    if workspace is None:
        return ERRORS_IN_TEXT
    program = program_from(workspace.database, body_of(workspace.database, Script(path)))
    try:
        return run_program(program, lambda line: _write(line.encode()))
    except Failure as failure:
        where = workspace.locate(failure.span)
        raise RunError(path, where.line, where.column, failure.message) from None


def _run_natively(path: str, text: str, level: int, use_cache: bool) -> int:
    import ctypes

    from nadya.native import cache
    from nadya.native.host import EVERY_LINE, NativeFailure
    from nadya.native.jit import load_entry

    # The first byte of an entry says whether the text has warnings, which are shown on every run.
    key = cache.cache_key("run", level, text)
    cached = cache.load(key) if use_cache else None
    if cached is None or cached[0]:
        workspace, has_warnings = _check(path, text)
        if workspace is None:
            return ERRORS_IN_TEXT
        if cached is None:
            from nadya.compilation import compile_script

            cached = bytes([has_warnings]) + compile_script(workspace, path, level)
            if use_cache:
                cache.store(key, cached)
    words = ctypes.create_string_buffer(8)
    try:
        load_entry(cached[1:]).call(words, _write, EVERY_LINE if sys.stdout.isatty() else _EAGER_LINES)
    except NativeFailure as failure:
        raise RunError(path, failure.line, failure.column, failure.message) from None
    return int.from_bytes(words.raw[:4], sys.byteorder)


def _write(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
