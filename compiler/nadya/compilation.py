"""The way from a checked program to object code, or to a listing."""

import gc
from collections.abc import Sequence

from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.codegen.machine_code import emit_object, optimize_module
from nadya.codegen.module import emit_module, emit_with_kernels
from nadya.ir import nodes as ir
from nadya.ir.printer import print_function
from nadya.native.jit import host_target, target_machine
from nadya.optimize.layouts import with_layouts
from nadya.optimize.pipeline import optimize
from nadya.semantics.bodies import Body, Script, body_of
from nadya.targets import Target


def compile_body(
    workspace: Workspace,
    entry: Body,
    level: int,
    strict_fp: bool = False,
    layouts: Sequence[ir.Layout | None] = (),
    gpu: Target | None = None,
) -> bytes:
    """Only what the entry can reach is compiled. `layouts` are of the arguments of the last call that it makes."""
    target, was_collecting = host_target(), gc.isenabled()
    gc.disable()  # Nearly all that is built stays in use until the end, and one full collection can outlast the rest.
    try:
        program = with_layouts(program_from(workspace.database, entry, strict_fp), layouts)
        if gpu:
            return compile_for_gpu(workspace, program, level, gpu)
        return emit_object(emit_module(optimize(program, level, target), workspace.locate, target), level, target)
    finally:
        if was_collecting:
            gc.enable()


def compile_for_gpu(workspace: Workspace, program: ir.Program, level: int, gpu: Target) -> bytes:
    from nadya.codegen.gpu.module import DeviceModule  # A program for the CPU starts sooner without them.
    from nadya.gpu.pipeline import optimize_for_gpu

    host = host_target()
    program = optimize_for_gpu(program, level, host)
    module = emit_with_kernels(program, workspace.locate, host, DeviceModule(program, workspace.locate, gpu), level)
    return emit_object(module, level, host)


def compile_script(
    workspace: Workspace, path: str, level: int, strict_fp: bool = False, gpu: Target | None = None
) -> bytes:
    return compile_body(workspace, body_of(workspace.database, Script(path)), level, strict_fp, gpu=gpu)


def listing(workspace: Workspace, bodies: Sequence[Body], stage: str, level: int) -> str:
    """Some bodies with all that they call, as optimised "nadya" IR, "llvm" IR or "assembly"."""
    target = host_target()
    programs = [optimize(program_from(workspace.database, body), level, target) for body in bodies]
    if stage == "nadya":
        functions = (function for program in programs for function in program.all_functions.values())
        return "".join(text + "\n\n" for text in dict.fromkeys(map(print_function, functions)))
    modules = [optimize_module(emit_module(program, workspace.locate, target), level, target) for program in programs]
    return "\n".join(
        str(module) if stage == "llvm" else target_machine(level, target).emit_assembly(module) for module in modules
    )
