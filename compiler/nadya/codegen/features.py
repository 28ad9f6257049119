"""Asks LLVM about CPUs. llvmlite cannot list its tables, so both questions are asked by experiment."""

import os
import re
import tempfile

from llvmlite import binding

from nadya.native.jit import target_machine
from nadya.targets import X86_FEATURES, Target

_NAME = re.compile(r"[\w.-]+", re.ASCII)
_PROBE = """
define internal void @needs.{name}(ptr %mark) "target-cpu"="i386" "target-features"="+64bit,+{name}" {{
  store volatile i8 0, ptr %mark
  ret void
}}
define void @calls.{name}(ptr %mark) {{
  call void @needs.{name}(ptr %mark)
  ret void
}}
"""


def is_known(target: Target) -> bool:
    """It has at most one feature. LLVM complains of an unknown name on standard error, and carries on."""
    if not _NAME.fullmatch(target.cpu + target.features[1:]) or "help" in target.cpu + target.features:
        return False
    with tempfile.TemporaryFile() as complaints:
        usual = os.dup(2)
        try:
            os.dup2(complaints.fileno(), 2)
            target_machine.__wrapped__(0, target)
        finally:
            os.dup2(usual, 2)
            os.close(usual)
        return not complaints.tell()


def with_features_listed(target: Target) -> Target:
    """A CPU's name and each feature imply others. LLVM inlines a function only where all that it needs is there."""
    if not target.triple.startswith("x86"):
        return target
    machine = target_machine(2, target)
    module = binding.parse_assembly(
        "".join(_PROBE.format(name=name) for name in X86_FEATURES), binding.create_context()
    )
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    left = {function.name for function in module.functions}
    others = [feature for feature in target.features.split(",") if feature[1:] not in X86_FEATURES]
    listed = ["+-"[f"needs.{name}" in left] + name for name in X86_FEATURES]
    return target._replace(features=",".join([*others, *listed]))
