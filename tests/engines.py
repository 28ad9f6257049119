"""Checks and runs programs in this process, verifying the IR after every pass."""

import ctypes
from typing import NamedTuple

from allocations import Allocations
from cases import PATH
from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.codegen.machine_code import emit_object, optimize_module
from nadya.codegen.module import emit_module
from nadya.diagnostics.render import render_all
from nadya.errors import RunError
from nadya.fastmath.replay import replay
from nadya.fastmath.scopes import rewrite_scopes
from nadya.ide.editor_diagnostics import editor_diagnostics
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import Failure
from nadya.ir import walk
from nadya.ir.verifier import verify
from nadya.native import host
from nadya.native.jit import host_target, load_entry, target_machine
from nadya.optimize.lower_tensors import lower_tensors
from nadya.optimize.pipeline import optimize
from nadya.semantics.bodies import Script, body_of

THREADS = 3
HOST = host_target()


class Outcome(NamedTuple):
    output: str
    status: int | None = 0
    failure: tuple[str, int, int, str] | None = None


def open_text(text):
    workspace = Workspace()
    workspace.set_text(PATH, text)
    return workspace


def reports_of(text):
    return open_text(text).reports_with_imports(PATH)


def editor_reports_of(text):
    workspace = open_text(text)
    return workspace.reports(PATH, editor_diagnostics(workspace, PATH))


def rendered(text):
    workspace = open_text(text)
    return render_all(workspace.reports_with_imports(PATH), workspace.text)


def checked_program(workspace, strict_fp=False):
    errors = [report for report in workspace.reports_with_imports(PATH) if report.severity == "error"]
    assert not errors, render_all(errors, workspace.text)
    program = program_from(workspace.database, body_of(workspace.database, Script(PATH)), strict_fp)
    for function in program.all_functions.values():
        verify(function)
    return program


def lowered(program, level, target=HOST):
    return optimize(program, level, target, after_pass=lambda function: verify(function, lowered=True))


def interpret(workspace, program, machine=Machine):
    output = []
    try:
        status = machine(program, output.append).run_to_the_end()
    except Failure as failure:
        where = workspace.locate(failure.span)
        return Outcome("".join(output), None, (where.file, where.line, where.column, failure.message))
    return Outcome("".join(output), status)


def object_code(workspace, program, level, target=HOST):
    return emit_object(emit_module(lowered(program, level, target), workspace.locate, target), level, target)


def llvm_module(workspace, program, target=HOST):
    return optimize_module(emit_module(lowered(program, 3, target), workspace.locate, target), 3, target)


def run_natively(workspace, program, level, allocations=None, target=HOST):
    return run_code(object_code(workspace, program, level, target), allocations or Allocations())


def run_code(code, allocations):
    entry = load_entry(code, THREADS, allocations.symbols)
    words, output = ctypes.create_string_buffer(8), []
    try:
        assert entry.call(words, output.append, 2) == host.OK, "memory was left for the entry point to free"
    except RunError as failure:
        return Outcome(b"".join(output).decode(), None, (failure.file, failure.line, failure.column, failure.message))
    finally:
        allocations.finish()
    return Outcome(b"".join(output).decode(), int.from_bytes(words.raw[:4], "little", signed=True))


def has_scopes(program):
    return any(function.has_scopes for function in program.all_functions.values())


def rewritten(program):
    """After the rewriter, whose steps are replayed."""

    def rewrite(function):
        function, log = rewrite_scopes(lower_tensors(function), program.constants)
        assert replay(function, log) == []
        return function

    return walk.map_functions(program, rewrite)


def run_everywhere(text, levels=(0, 3)):
    """The outcome in the interpreter, which every level of optimisation must give too."""
    workspace = open_text(text)
    program = checked_program(workspace)
    expected = interpret(workspace, program)
    for level in range(4) if has_scopes(program) else levels:
        assert run_natively(workspace, program, level) == expected, f"-O{level} differs on\n{text}"
    if has_scopes(program):
        rewritten(program)
        rewritten(strict := checked_program(workspace, strict_fp=True))
        assert run_natively(workspace, strict, 3) == expected
    return expected


def assembly_of(workspace, program, target=HOST):
    return target_machine(3, target).emit_assembly(llvm_module(workspace, program, target))
