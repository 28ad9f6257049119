"""A lowered program as LLVM IR."""

from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TYPE_CHECKING

from nadya.codegen.cutting import cut_into_parts, too_long_to_inline
from nadya.codegen.emitter import Unit
from nadya.codegen.entry import emit_entry
from nadya.codegen.expressions import evaluate
from nadya.codegen.frame import Frame, Linkage
from nadya.codegen.frame_sizes import settle_extra_margins
from nadya.codegen.layout import I32, Value, word
from nadya.codegen.machine_code import Module
from nadya.codegen.places import have_layouts
from nadya.codegen.routines import Routines
from nadya.codegen.statements import FunctionEmitter, parameter_types
from nadya.codegen.thread_pool import emit_link
from nadya.diagnostics.model import Location, Span
from nadya.ir import failures, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.targets import Target

if TYPE_CHECKING:
    from nadya.codegen.gpu.module import DeviceModule


def emit_module(program: ir.Program, locate: Callable[[Span], Location], target: Target) -> Module:
    """For this process."""
    unit = Unit(hears_signals=True)
    return _with_entry(unit, emit_functions(unit, program, locate, target, program.all_functions, {}))


def emit_with_kernels(
    program: ir.Program, locate: Callable[[Span], Location], target: Target, kernels: "DeviceModule", level: int
) -> Module:
    """As `emit_module`, for a program with launches. The PTX is part of its data."""
    from nadya.codegen.gpu.requests import finish

    unit = Unit(hears_signals=True)
    linkage = emit_functions(unit, program, locate, target, program.all_functions, {}, kernels)
    finish(unit, linkage, kernels, level)
    return _with_entry(unit, linkage)


def _with_entry(unit: Unit, linkage: Linkage) -> Module:
    emit_entry(unit, linkage.program.entry, linkage.callees[None])
    emit_link(unit)
    return Module(str(unit.module), has_plain_loops(linkage))


def emit_functions(
    unit: Unit,
    program: ir.Program,
    locate: Callable[[Span], Location],
    target: Target,
    functions: Mapping[Hashable, ir.Function],
    emitted: Mapping[Hashable, Value],
    kernels: "DeviceModule | None" = None,
) -> Linkage:
    """Some of the program's functions. The others are `emitted` already."""
    unit.has_fma = target.has_fma

    def define(function: ir.Function) -> Value:
        """Numbered, so that no user's name can be one of libc's."""
        return unit.define(f"{function.name}.{len(unit.module.globals)}", I32, parameter_types(function))

    def emit(function: ir.Function, definition: Value) -> Value:
        frame = Frame(unit, definition, linkage)
        frame.show_as(function.name, function.span)
        for copy in function.copies:
            with frame.if_then(have_layouts(frame, definition.args[2:], copy)):
                frame.ret(frame.call(emit(copy, define(copy)), definition.args))
        FunctionEmitter(frame).emit(cut_into_parts(function))
        return definition

    def guard(function: ir.Function, definition: Value, margin: int) -> Value:
        definition.attributes.add("noinline")  # Or its frame would be entered before the check.
        frame = Frame(unit, define(function), linkage)
        frame.check(frame.has_stack(word(margin)), function.span, failures.STACK_TOO_SMALL)
        frame.ret(frame.call(definition, frame.function.args, is_checked=True))
        return frame.function

    defined = {key: define(function) for key, function in functions.items()}
    for key in too_long_to_inline(functions):
        defined[key].attributes.add("noinline")
    has_threads = any(type(statement) is low.Fork for statement in _statements(program))
    routines = Routines(unit, program.routine_of, lambda f, made: FunctionEmitter(Frame(unit, made, linkage)).emit(f))
    callees = ChainMap({**emitted, **defined}, routines)
    linkage = Linkage(
        program,
        callees,
        _may_recurse(program),
        locate,
        evaluate,
        routines.run,
        routines.code_of,
        target,
        has_threads,
        kernels,
    )
    for key, function in functions.items():
        with unit.writing_out():
            emit(function, defined[key])
    routines.keep_vector_versions()
    margins = settle_extra_margins(unit)
    for key in [key for key in (None, *program.other_entries) if key in functions]:
        # A checked callee may be inlined too, so an entry that has any needs room for the largest.
        if margin := max(margins.values()) if key in linkage.may_recurse else margins[defined[key]]:
            callees[key] = guard(functions[key], defined[key], margin)
    return linkage


def has_plain_loops(linkage: Linkage) -> bool:
    return bool(linkage.may_recurse) or any(map(_repeats, _statements(linkage.program)))


def _statements(program: ir.Program) -> Iterator[ir.Statement]:
    return (s for function in walk.with_copies(program.all_functions.values()) for s in walk.statements(function.body))


def _repeats(statement: ir.Statement) -> bool:
    if isinstance(statement, low.Kernel):
        return statement.has_plain_loops
    if isinstance(statement, ir.For | low.BlockedSum):
        return not statement.hints.cold
    return isinstance(statement, ir.Loop) or (isinstance(statement, ir.Return) and statement.again is not None)


def _may_recurse(program: ir.Program) -> set[Hashable]:
    """The functions from which a cycle of calls can be reached."""
    callers = walk.callers_in(program)
    unsettled = Counter(caller for each in callers.values() for caller in each)
    finite = [key for key in callers if not unsettled[key]]
    for callee in finite:  # The list grows.
        unsettled.subtract(callers[callee])
        finite += [caller for caller in callers[callee] if not unsettled[caller]]
    return set(program.all_functions).difference(finite)
