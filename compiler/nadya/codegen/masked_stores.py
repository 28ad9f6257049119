"""Steers round a fault in LLVM 22.1.0's back end for AVX-512 (llvm-project issue 179489).

It merges a truncation into a masked store. If the mask is a constant with one lane, it then stores that lane at its old
width, over its neighbours. So each mask of an integer store is hidden from the back end. That happens last, because
LLVM's own passes make such stores and fold their masks.
"""

import re

from llvmlite import binding

from nadya.codegen.layout import Value

_NARROW_STORE = re.compile(r"llvm\.masked\.store\.v(\d+)i(8|16|32)\.p0")
_STAND_IN = """
@{name}.lanes = private constant <{count} x i1> splat (i1 true)

define linkonce_odr void @{name}(<{count} x i{bits}> %value, ptr %pointer, <{count} x i1> %mask) alwaysinline {{
  %all = load volatile <{count} x i1>, ptr @{name}.lanes
  %hidden = and <{count} x i1> %mask, %all
  call void @{intrinsic}(<{count} x i{bits}> %value, ptr %pointer, <{count} x i1> %hidden)
  ret void
}}
"""


def hide_masks(module: Value, context: Value, passes: Value) -> None:
    stand_ins = []
    for function in module.functions:
        if found := _NARROW_STORE.fullmatch(function.name):
            function.name = name = found[0].replace("llvm", "nadya")
            stand_ins.append(_STAND_IN.format(name=name, intrinsic=found[0], count=found[1], bits=found[2]))
    if stand_ins:
        header = f'target datalayout = "{module.data_layout}"\n'
        module.link_in(binding.parse_assembly(header + "".join(stand_ins), context))
        manager = binding.create_new_module_pass_manager()
        manager.add_always_inliner_pass()
        manager.run(module, passes)
