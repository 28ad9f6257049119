"""The stack that a recursive call must find free, where the usual margin would not hold the module's largest frame."""

from llvmlite import ir as llvm

from nadya.codegen.emitter import Unit
from nadya.codegen.layout import I8, I64, Value, word
from nadya.native.host import STACK_MARGIN


def extra_margin(unit: Unit) -> Value:
    """The address of its bytes."""
    return unit.variable("nadya.extra_margin", I64)


def settle_extra_margin(unit: Unit) -> None:
    """Once the functions are emitted. A frame's spills are taken to be as large as its slots."""
    if not unit.checks_stack:
        return
    sizes: dict[int, int] = {}

    def size_of(type_: Value) -> int:
        if id(type_) not in sizes:
            if isinstance(type_, llvm.LiteralStructType):
                sizes[id(type_)] = sum(map(size_of, type_.elements))
            elif isinstance(type_, llvm.ArrayType | llvm.VectorType):
                sizes[id(type_)] = type_.count * size_of(type_.element)
            else:
                sizes[id(type_)] = 1 if type_ is I8 else 8
        return sizes[id(type_)]

    prologues = [function.blocks[0].instructions for function in unit.module.functions if function.blocks]
    largest = max(sum(size_of(i.allocated_type) for i in own if isinstance(i, llvm.AllocaInstr)) for own in prologues)
    variable = extra_margin(unit)
    variable.initializer, variable.global_constant = word(max(0, 2 * largest - STACK_MARGIN // 2)), True
