"""The stack that a call must find free, where the usual margin would not hold the frames below it."""

from llvmlite import ir as llvm

from nadya.codegen.emitter import Unit
from nadya.codegen.layout import I8, I64, Value, word
from nadya.native.host import STACK_MARGIN


def extra_margin(unit: Unit) -> Value:
    """The address of the bytes that a recursive call needs."""
    return unit.variable("nadya.extra_margin", I64)


def settle_extra_margins(unit: Unit) -> dict[Value, int]:
    """For each function, once all are emitted. A frame's spills are taken to be as large as its slots."""
    sizes: dict[int, int] = {}
    depths: dict[Value, int] = {}

    def size_of(type_: Value) -> int:
        if id(type_) not in sizes:
            if isinstance(type_, llvm.LiteralStructType):
                sizes[id(type_)] = sum(map(size_of, type_.elements))
            elif isinstance(type_, llvm.ArrayType | llvm.VectorType):
                sizes[id(type_)] = type_.count * size_of(type_.element)
            else:
                sizes[id(type_)] = 1 if type_ is I8 else 8
        return sizes[id(type_)]

    def with_callees(function: Value) -> int:
        """One that is in a cycle, as for printing a tree, checks the stack itself."""
        if function not in depths:
            slots = [i for block in function.blocks[:1] for i in block.instructions if isinstance(i, llvm.AllocaInstr)]
            depths[function] = sum(size_of(slot.allocated_type) for slot in slots)
            depths[function] += max(map(with_callees, unit.unchecked_callees[function]), default=0)
        return depths[function]

    margins = {function: max(0, 2 * with_callees(function) - STACK_MARGIN // 2) for function in unit.module.functions}
    if unit.checks_stack:
        variable = extra_margin(unit)
        variable.initializer, variable.global_constant = word(max(margins.values())), True
    return margins
