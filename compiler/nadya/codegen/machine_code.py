"""LLVM's passes, from the text of a module to machine code."""

from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import binding

from nadya.codegen.layout import Value
from nadya.codegen.masked_stores import hide_masks
from nadya.codegen.routines import inline_vector_versions
from nadya.native.jit import target_machine
from nadya.targets import Target

_TIDYING = ("always_inliner", "sroa", "simplify_cfg", "loop_rotate", "instruction_combine", "simplify_cfg")


class Module(NamedTuple):
    text: str
    has_plain_loops: bool = True
    """If all its loops are vector code already, LLVM's passes would take long to gain nothing."""
    other_targets: Sequence[Target] = ()
    """Those that some of its functions name in their attributes."""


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
        if any(each.has("avx512f") for each in (target, *emitted.other_targets)):
            hide_masks(module, context, passes)
    return module


def emit_object(emitted: Module, level: int, target: Target) -> bytes:
    return bytes(target_machine(level, target).emit_object(optimize_module(emitted, level, target)))
