"""Asks an x86 CPU which of the file's versions it can run."""

from collections.abc import Sequence
from functools import reduce

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter
from nadya.codegen.layout import I1, I32, Value
from nadya.targets import Target

_EAX, _EBX, _ECX = range(3)
_REGISTERS = llvm.LiteralStructType([I32] * 4)
_OSXSAVE = 27

# By leaf, subleaf and register of `cpuid`, the bit of each feature.
_BITS = {
    (1, 0, _ECX): {"sse3": 0, "ssse3": 9, "fma": 12, "cx16": 13, "sse4.1": 19, "sse4.2": 20, "movbe": 22}
    | {"popcnt": 23, "xsave": 26, "avx": 28, "f16c": 29},
    (7, 0, _EBX): {"bmi": 3, "avx2": 5, "bmi2": 8}
    | {"avx512f": 16, "avx512dq": 17, "avx512cd": 28, "avx512bw": 30, "avx512vl": 31},
    (7, 0, _ECX): {"avx512vnni": 11},
    (7, 1, _EAX): {"avxvnni": 4},
    (0x80000001, 0, _ECX): {"sahf": 0, "lzcnt": 5},
}
# By the width of the vectors, the registers that the operating system must save.
_SAVED_STATE = {256: 0x6, 512: 0xE6}


def chosen_version(emit: Emitter) -> Value:
    return emit.get(I32, _choice(emit))


def choose_version(emit: Emitter, targets: Sequence[Target]) -> None:
    """The last that fits. Until this has run, calls get the first, which fits every CPU."""

    def cpuid(leaf: int, subleaf: int, register: int) -> Value:
        signature, constraints = llvm.FunctionType(_REGISTERS, [I32, I32]), "={ax},={bx},={cx},={dx},{ax},{cx}"
        return emit.extract_value(emit.asm(signature, "cpuid", constraints, [I32(leaf), I32(subleaf)], True), register)

    def has_all(bits: Value, mask: int) -> Value:
        return emit.equal(emit.and_(bits, I32(mask)), mask)

    has_leaves = emit.icmp_unsigned(">=", cpuid(0, 0, _EAX), I32(7))
    with emit.if_then(emit.and_(has_leaves, has_all(cpuid(1, 0, _ECX), 1 << _OSXSAVE))):
        state = emit.asm(llvm.FunctionType(I32, [I32]), "xgetbv", "={ax},{cx},~{dx}", [I32(0)], True)
        answers = {question: cpuid(*question) for question in _BITS}  # A subleaf that is missing reads as zeros.
        for position, target in enumerate(targets[1:], 1):
            masks = {at: sum(1 << bit for name, bit in bits.items() if target.has(name)) for at, bits in _BITS.items()}
            tests = [has_all(answers[at], mask) for at, mask in masks.items()]
            with emit.if_then(reduce(emit.and_, [*tests, has_all(state, _SAVED_STATE[target.vector_bits])], I1(1))):
                emit.put(_choice(emit), I32(position))


def _choice(emit: Emitter) -> Value:
    return emit.unit.variable("nadya.version", I32)
