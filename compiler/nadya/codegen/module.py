"""A lowered program as LLVM IR, and that as machine code for this CPU."""

from collections import ChainMap
from collections.abc import Callable, Hashable
from typing import NamedTuple

from llvmlite import binding

from nadya.codegen.emitter import Unit
from nadya.codegen.entry import emit_entry
from nadya.codegen.expressions import evaluate
from nadya.codegen.frame import Frame, Linkage
from nadya.codegen.layout import I32, Value
from nadya.codegen.masked_stores import hide_masks
from nadya.codegen.routines import Routines, inline_vector_versions
from nadya.codegen.statements import FunctionEmitter, parameter_types
from nadya.codegen.thread_pool import emit_link
from nadya.diagnostics.model import Location, Span
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.native.jit import target_machine
from nadya.targets import Target

_TIDYING = ("always_inliner", "sroa", "simplify_cfg", "loop_rotate", "instruction_combine", "simplify_cfg")


class Module(NamedTuple):
    text: str
    has_plain_loops: bool = True
    """If all its loops are vector code already, LLVM's passes would take long to gain nothing."""


def emit_module(program: ir.Program, locate: Callable[[Span], Location], target: Target) -> Module:
    unit = Unit()
    functions = [program.entry, *program.functions.values()]
    # Numbered, so that no user's name can be one of libc's.
    defined = [unit.define(f"{f.name}.{number}", I32, parameter_types(f)) for number, f in enumerate(functions)]

    def emit(function: ir.Function, definition: Value) -> None:
        FunctionEmitter(Frame(unit, definition, linkage)).emit(function)

    statements = [statement for function in functions for statement in walk.statements(function.body)]
    has_threads = any(type(statement) is low.Fork for statement in statements)
    routines = Routines(unit, program.routine_of, emit)
    callees = ChainMap(dict(zip(program.functions, defined[1:])), routines)
    linkage = Linkage(
        program, callees, _may_recurse(program), locate, evaluate, routines.run, routines.code_of, target, has_threads
    )
    for function, definition in zip(functions, defined):
        emit(function, definition)
    routines.keep_vector_versions()
    emit_entry(unit, program.entry, defined[0])
    emit_link(unit)
    return Module(str(unit.module), bool(linkage.may_recurse) or any(map(_repeats, statements)))


def _repeats(statement: ir.Statement) -> bool:
    if isinstance(statement, low.Kernel):
        return statement.has_plain_loops
    if isinstance(statement, ir.For | low.BlockedSum):
        return not statement.hints.cold
    return isinstance(statement, ir.Loop) or (isinstance(statement, ir.Return) and statement.again is not None)


def optimize_module(emitted: Module, level: int, target: Target) -> Value:
    machine, context = target_machine(level, target), binding.create_context()
    module = binding.parse_assembly(emitted.text, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if level:
        options = binding.create_pipeline_tuning_options(speed_level=level)
        options.slp_vectorization = level > 1
        passes = binding.create_pass_builder(machine, options)
        manager = passes.getModulePassManager() if emitted.has_plain_loops else binding.create_new_module_pass_manager()
        for name in () if emitted.has_plain_loops else _TIDYING:
            getattr(manager, f"add_{name}_pass")()
        manager.run(module, passes)
        inline_vector_versions(module, passes)
        if target.has("avx512f"):
            hide_masks(module, context, passes)
    return module


def emit_object(emitted: Module, level: int, target: Target) -> bytes:
    return bytes(target_machine(level, target).emit_object(optimize_module(emitted, level, target)))


def _may_recurse(program: ir.Program) -> set[Hashable]:
    """The functions from which a cycle of calls can be reached."""
    callees = {
        key: {callee for statement in walk.statements(function.body) for callee in walk.callees_of(statement)}
        for key, function in program.functions.items()
    }
    callers: dict[Hashable, list[Hashable]] = {key: [] for key in callees}
    for caller, called in callees.items():
        for callee in called:
            callers[callee].append(caller)
    finite = [key for key, called in callees.items() if not called]
    for callee in finite:  # The list grows.
        for caller in callers[callee]:
            callees[caller].remove(callee)
            finite += [caller] * (not callees[caller])
    return set(callees).difference(finite)
