"""How values lie in memory.

A bool is a byte, and an f16 or bf16 is its bits. A string is {bytes, length}. An owned tensor is contiguous:
{elements, extents}. A subview is {first element, extents, strides in bytes}, and any other borrow is a pointer.
A buffer is {elements, length, capacity}. A struct with a `drop` ends in a byte that says whether it is still alive.
A union is {case, one member for each type of payload}, and the members that it does not use are zero. A shared union
points at a node, {count, case, payload}, or for a case with no payload is that case plus one. A constant's count is 0.
Elements may be unaligned, as NumPy's may.
"""

from functools import cache
from typing import Any, TypeAlias

from llvmlite import ir as llvm

from nadya.ir.types import (
    F32,
    F64,
    NEVER,
    STRING,
    Aggregate,
    Buffer,
    Reference,
    Scalar,
    Tensor,
    Type,
    Union,
    destructor_of,
    types_among,
)

Value: TypeAlias = Any
"""An llvmlite value or type; the library has no annotations."""

I1, I8, I16, I32, I64 = (llvm.IntType(bits) for bits in (1, 8, 16, 32, 64))
FLOAT, DOUBLE, VOID, POINTER = llvm.FloatType(), llvm.DoubleType(), llvm.VoidType(), llvm.PointerType()
NULL = llvm.Constant(POINTER, None)
BUFFER = llvm.LiteralStructType([POINTER, I64, I64])


@cache
def llvm_type(type_: Type) -> Value:
    if isinstance(type_, Scalar):
        return FLOAT if type_ is F32 else DOUBLE if type_ is F64 else llvm.IntType(type_.bits)
    if isinstance(type_, Aggregate):
        return llvm.LiteralStructType([llvm_type(item) for item in type_.items] + [I8] * bool(destructor_of(type_)))
    if isinstance(type_, Union):
        return POINTER if type_.is_shared else llvm.LiteralStructType([I32, *map(llvm_type, union_members(type_))])
    if type_ is NEVER:
        return llvm.LiteralStructType([])
    if isinstance(type_, Buffer):
        return BUFFER
    if isinstance(type_, Reference):
        return pointer_and_words(2 * type_.target.rank) if isinstance(type_.target, Tensor) else POINTER
    assert isinstance(type_, Tensor) or type_ is STRING
    return pointer_and_words(type_.rank if isinstance(type_, Tensor) else 1)


def union_members(union: Union) -> list[Type]:
    return list(dict.fromkeys(types_among(union.payloads)))


def node_type(payload: Type) -> Value:
    return llvm.LiteralStructType([I64, I64, llvm_type(payload)])


def word(value: int) -> Value:
    return llvm.Constant(I64, value)


def like(value: Value, element: Value) -> Value:
    """The type `element`, or a vector of it if the value is a vector."""
    return llvm.VectorType(element, value.type.count) if isinstance(value.type, llvm.VectorType) else element


def suffix_of(type_: Value) -> str:
    """As in the name of an overloaded intrinsic."""
    if isinstance(type_, llvm.VectorType):
        return f"v{type_.count}{suffix_of(type_.element)}"
    return "p0" if type_ == POINTER else str(type_.intrinsic_name)


def pointer_and_words(count: int) -> Value:
    return llvm.LiteralStructType([POINTER] + [I64] * count)
