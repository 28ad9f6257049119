"""Makes and grows the buffers behind vectors."""

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.folding import known
from nadya.codegen.frame import Frame
from nadya.codegen.layout import BUFFER, I1, I32, I64, NULL, POINTER, Value, llvm_type, word
from nadya.codegen.ownership import allocate
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.ir.types import Buffer

_FIRST_CAPACITY = 4


def empty_buffer(frame: Frame, count: Value, type_: Buffer, span: Span) -> Value:
    if known(count) == 0:
        return BUFFER(None)
    size, overflows = frame.unpack(frame.smul_with_overflow(count, frame.size_of(llvm_type(type_.element))))
    frame.check(frame.not_(overflows), span, failures.OUT_OF_MEMORY)
    data = allocate(frame, size, span)
    if type_.element.owns_memory:
        frame.external("memset", POINTER, data, I32(0), size)
    return frame.pack(BUFFER, [data, count, count])


def resize(frame: Frame, address: Value, type_: Buffer, grows: bool, span: Span) -> None:
    element, (_, length, capacity) = llvm_type(type_.element), frame.unpack(frame.get(BUFFER, address))
    if grows:
        with frame.if_then(frame.equal(length, capacity), likely=False):
            frame.check(frame.run(_GROW, frame.context, address, frame.size_of(element)), span, failures.OUT_OF_MEMORY)
        if type_.element.owns_memory:
            frame.put(frame.offset(frame.get(POINTER, address), length, element), llvm.Constant(element, None))
    frame.put(frame.member(address, BUFFER, 1), frame.add(length, word(1 if grows else -1)))


def _grow(emit: Emitter, context: Value, address: Value, item_size: Value) -> None:
    """False if there is no memory."""
    old, length, capacity = emit.unpack(emit.get(BUFFER, address))
    capacity = emit.intrinsic("umax", emit.add(capacity, capacity), word(_FIRST_CAPACITY))
    data = emit.run(runtime.ALLOCATE, context, emit.mul(capacity, item_size))
    with emit.if_then(emit.equal(data, NULL)):
        emit.ret(I1(0))
    with emit.if_then(emit.unequal(old, NULL)):
        emit.copy_bytes(data, old, emit.mul(length, item_size))
        emit.run(runtime.RELEASE, old)
    emit.put(address, emit.pack(BUFFER, [data, length, capacity]))
    emit.ret(I1(1))


_GROW = Routine("nadya.grow", I1, [POINTER, POINTER, I64], _grow)
