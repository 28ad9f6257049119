"""`nadya run`."""

import os
import sys
from contextlib import contextmanager

from nadya import cache
from nadya.cli.terminal import wants_colour, write_output
from nadya.errors import ERRORS_IN_TEXT, RunError
from nadya.files import Disk, named_like, read_source
from nadya.limits import budgets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from nadya.analysis.workspace import Workspace
    from nadya.interpreter.machine import Machine
    from nadya.ir.nodes import Program


def run(
    path: str,
    level: int,
    strict_fp: bool,
    use_cache: bool,
    threads: int | None,
    arguments: list[str],
    device: str = "cpu",
) -> int:
    from nadya.native.devices import running_on, target_of_device
    from nadya.native.jit import code_key

    (path, text), gpu = read_entry(path), target_of_device(device)
    key = code_key("run", level, strict_fp, path, os.path.abspath(path), text, budgets(), gpu)
    code, has_warnings = (use_cache and cache.recall(key, {})) or (None, False)
    if code is None or has_warnings:
        workspace, has_warnings = check_and_show([path], {path: text})
        if workspace is None:
            return ERRORS_IN_TEXT
        if code is None:
            from nadya.compilation import compile_script

            code = compile_script(workspace, path, level, strict_fp, gpu)
            if use_cache:
                cache.remember(key, workspace.disk.snapshot(), (code, has_warnings))
    with running_on(gpu):
        return run_code(code, threads, arguments)


def read_entry(path: str) -> tuple[str, str]:
    """The name and the text of the file that a path stands for."""
    path = entry_file(path)
    return named_like(path, path), read_source(path)


def entry_file(path: str) -> str:
    """A folder stands for the entry point of its project, or else for its `main.ndy`."""
    if not os.path.isdir(path):
        return path
    from nadya.project import find_project

    project, main = find_project(path, Disk()), os.path.join(path, "main.ndy")
    is_meant = project and (os.path.samefile(project.root, path) or not os.path.exists(main))
    return project.entry if project and is_meant else os.path.normpath(main)


def check_and_show(paths: list[str], texts: dict[str, str]) -> "tuple[Workspace | None, bool]":
    """Gives a workspace unless there are errors, and whether there was anything to show.

    The last path is the entry point, and `texts` stand in for files.
    """
    from nadya.analysis.workspace import Workspace
    from nadya.diagnostics.model import has_errors

    workspace = Workspace(may_run=lambda path: path == paths[-1])
    workspace.set_texts(texts)
    if reports := workspace.reports_with_imports(*paths):
        from nadya.diagnostics.render import render_all

        sys.stderr.write(render_all(reports, workspace.text, wants_colour()))
    return None if has_errors(reports) else workspace, bool(reports)


def interpret(path: str, strict_fp: bool, fp_seed: int | None, arguments: list[str], device: str = "cpu") -> int:
    from nadya.analysis.programs import program_from
    from nadya.semantics.bodies import Script, body_of

    def write(line: str) -> None:
        write_output(line.encode(errors="surrogateescape"))

    path, text = read_entry(path)
    workspace, _ = check_and_show([path], {path: text})
    if workspace is None:
        return ERRORS_IN_TEXT
    program = program_from(workspace.database, body_of(workspace.database, Script(path)), strict_fp)
    if fp_seed is None:
        machine = machine_for(program, device)(write)
    else:
        from nadya.fastmath.lazy import LazyMachine
        from nadya.fastmath.seeded import SeededChoices

        machine = LazyMachine(program, write, SeededChoices(fp_seed))
    machine.arguments = arguments
    with located_failures(workspace):
        return machine.run_to_the_end()


def machine_for(program: "Program", device: str) -> "Callable[[Callable[[str], object]], Machine]":
    """For `cuda` it runs the kernels thread by thread, and needs no GPU."""
    from functools import partial

    from nadya.interpreter.machine import Machine

    if device == "cpu":
        return partial(Machine, program)
    from nadya.gpu.pipeline import with_kernels
    from nadya.interpreter.device import DeviceMachine

    return partial(DeviceMachine, with_kernels(program))


@contextmanager
def located_failures(workspace: "Workspace") -> "Iterator[None]":
    """Those of the interpreter become RunErrors."""
    from nadya.interpreter.values import Failure

    try:
        yield
    except Failure as failure:
        where = workspace.locate(failure.span)
        raise RunError(where.file, where.line, where.column, failure.message) from None


def run_code(code: bytes, threads: int | None, arguments: list[str]) -> int:
    import ctypes

    from nadya.native.host import EAGER_LINES, EVERY_LINE
    from nadya.native.jit import load_entry

    words = ctypes.create_string_buffer(8)
    entry = load_entry(code, threads)
    entry.arguments = b"".join(os.fsencode(argument) + b"\0" for argument in arguments)
    entry.call(words, write_output, EVERY_LINE if sys.stdout.isatty() else EAGER_LINES)
    return int.from_bytes(words.raw[:4], sys.byteorder)
