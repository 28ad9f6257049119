"""The versions of a program for several CPUs, and its entry points, as one LLVM module."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.frame import Linkage
from nadya.codegen.layout import I32, Value
from nadya.codegen.line_tables import LineTables
from nadya.codegen.machine_code import Module
from nadya.codegen.module import emit_functions, has_plain_loops
from nadya.codegen.standalone import process
from nadya.codegen.standalone.cpu_choice import chosen_version
from nadya.codegen.standalone.executable import emit_main
from nadya.codegen.standalone.exports import emit_checked_call, emit_export
from nadya.codegen.standalone.interface import Export
from nadya.codegen.standalone.loading import emit_start_and_end
from nadya.diagnostics.model import Location, Span
from nadya.optimize.cpu_versions import Version
from nadya.targets import Target


class Entries(NamedTuple):
    """They are the program's, in order."""

    has_main: bool
    exports: Sequence[Export]


def emit_standalone(
    versions: Sequence[Version],
    entries: Entries,
    locate: Callable[[Span], Location],
    most_threads: int,
    lines: LineTables | None,
) -> Module:
    unit, linkages, made = Unit(lines, most_threads == 1), list[Linkage](), list[dict[Hashable, Value]]()
    unit.attributes = ["uwtable"]  # For debuggers and profilers.
    for target, program, own, base in versions:
        unit.cpu_attributes = _attributes_for(target) if linkages else []
        unit.made = dict(made[base]) if made else {}
        emitted = {key: linkages[base].callees[key] for key in program.all_functions if key not in own}
        linkages.append(emit_functions(unit, program, locate, target, own, emitted))
        made.append(unit.made)
    unit.cpu_attributes, program = [], versions[0].program

    def call(key: Hashable, emit: Emitter, arguments: list[Value]) -> Value:
        return _call_chosen(emit, [linkage.callees[key] for linkage in linkages], arguments)

    keys, functions = [None, *program.other_entries], program.all_functions
    for function in [linkage.callees[key] for linkage in linkages for key in keys] * bool(lines):
        function.attributes.add("noinline")  # Its caller has no lines, and so could not keep those of this.
    checked = [
        emit_checked_call(unit, linkages[0], export, functions[key].result.type, partial(call, key))
        for export, key in zip(entries.exports, keys[entries.has_main :])
    ]
    # Only now is it known what a call can allocate, and so what its end must free.
    for export, function in zip(entries.exports, checked):
        emit_export(unit, export, function, most_threads)
    if entries.exports:
        process.emit_interface(unit)
    if entries.has_main:
        emit_main(unit, partial(call, None), most_threads)
    targets = [version.target for version in versions]
    emit_start_and_end(unit, targets)
    if lines:
        lines.put_blocks_in_order()
    return Module(str(unit.module), any(map(has_plain_loops, linkages)), targets[1:])


def _attributes_for(target: Target) -> list[str]:
    values = {"target-cpu": target.cpu, "target-features": target.features, "prefer-vector-width": target.vector_bits}
    return [f'"{name}"="{value}"' for name, value in values.items()]


def _call_chosen(emit: Emitter, functions: Sequence[Value], arguments: list[Value]) -> Value:
    if all(function is functions[0] for function in functions):
        return emit.call(functions[0], arguments)
    status, version = emit.slot(I32), chosen_version(emit)
    for position, function in enumerate(functions):
        with emit.if_then(emit.equal(version, position)):
            emit.put(status, emit.call(function, arguments))
    return emit.get(I32, status)
