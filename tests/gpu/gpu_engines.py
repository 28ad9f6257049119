"""Runs programs for a GPU: their kernels in the interpreter, and their PTX through ptxas and the driver."""

import math
import os
import subprocess
import tempfile
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import files
from shutil import which

import pytest

import simulator
from allocations import Allocations
from engines import HOST, checked_program, has_scopes, interpret, open_text, run_code
from nadya.codegen.gpu.module import DeviceModule
from nadya.codegen.machine_code import emit_object
from nadya.codegen.module import emit_with_kernels
from nadya.gpu.pipeline import explain_for_gpu, optimize_for_gpu, with_kernels
from nadya.interpreter.budget import Budget, OverBudget
from nadya.interpreter.device import DeviceMachine
from nadya.ir import device, walk
from nadya.ir.verifier import verify
from nadya.native.devices import running_on, target_of_device

IS_SIMULATED = os.environ.get("NADYA_TEST_DRIVER") != "real"
needs_simulator = pytest.mark.skipif(not IS_SIMULATED, reason="only the simulated driver can show this")


def gpu():
    if IS_SIMULATED:
        simulator.install()
    return target_of_device("cuda")


def launches_in(program):
    statements = (s for function in program.all_functions.values() for s in walk.statements(function.body))
    return [statement for statement in statements if isinstance(statement, device.Launch)]


def verified(program):
    for function in program.all_functions.values():
        verify(function, lowered=True)
    return program


@cache
def _ptxas():
    return which("ptxas") or next(path.locate() for path in files("nvidia-cuda-nvcc") if path.name == "ptxas")


@cache
def assemble(ptx, architecture="sm_90"):
    """What ptxas says of each kernel."""
    with tempfile.TemporaryDirectory() as folder:
        with open(source := os.path.join(folder, "kernels.ptx"), "w") as file:
            file.write(ptx)
        command = [_ptxas(), "-v", f"-arch={architecture}", source, "-o", os.path.join(folder, "kernels.cubin")]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return done.stderr


def _assembled(module, level, emit=DeviceModule.ptx):
    assemble(text := emit(module, level))
    return text


DeviceModule.ptx = _assembled  # So all the PTX of this process is checked, however it is asked for.


def gpu_code(workspace, program, level):
    program = verified(optimize_for_gpu(program, level, HOST))
    kernels = DeviceModule(program, workspace.locate, gpu())
    return emit_object(emit_with_kernels(program, workspace.locate, HOST, kernels, level), level, HOST)


def run_on_gpu(workspace, program, level):
    code = gpu_code(workspace, program, level)
    with running_on(gpu()):
        return run_code(code, Allocations())


def notes_of(text):
    """Those of the top-level statements, by line."""
    workspace, found = open_text(text), {}
    explain_for_gpu(
        checked_program(workspace), lambda span, note: found.setdefault(workspace.locate(span).line, []).append(note)
    )
    return {line: " ".join(notes) for line, notes in found.items()}


def run_for_gpu(text, reference=interpret, most_steps=math.inf, levels=(0, 3)):
    """The reference outcome, which the interpreted kernels and the PTX must give too, and the count of launches."""
    workspace = open_text(text)
    program = checked_program(workspace)
    mapped = verified(with_kernels(program))
    if not (launches := launches_in(mapped)):
        return None, 0
    expected = reference(workspace, program)
    with suppress(OverBudget):
        machine = partial(DeviceMachine, budget=Budget(most_steps, lambda: None))
        assert interpret(workspace, mapped, machine) == expected, f"the interpreted kernels differ on\n{text}"
    for level in levels:
        assert run_on_gpu(workspace, program, level) == expected, f"-O{level} differs on\n{text}"
    if has_scopes(program):
        assert run_on_gpu(workspace, checked_program(workspace, strict_fp=True), 3) == expected
    return expected, len(launches)
