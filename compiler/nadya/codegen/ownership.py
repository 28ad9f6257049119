"""Copies, empties and destroys values of any type, and grows buffers."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.frame import Frame
from nadya.codegen.layout import BUFFER, I1, I8, I64, NULL, POINTER, Value, llvm_type, word
from nadya.codegen.text_runtime import JOIN
from nadya.codegen.views import element_count
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.ir.types import STRING, UNIT, Aggregate, Buffer, Tensor, Type, destructor_of

_FIRST_CAPACITY = 4


def copy(frame: Frame, value: Value, type_: Type, span: Span) -> Value:
    """A tensor gets here only inside a buffer: other copies have been lowered to loops."""
    if not type_.owns_memory:
        return value
    parts = frame.unpack(value)
    if isinstance(type_, Aggregate):
        return frame.pack(value.type, [copy(frame, *item, span) for item in zip(parts, type_.items)])
    if type_ is STRING:
        return checked_string(frame, frame.run(JOIN, frame.context, *parts, parts[0], word(0)), span)
    if isinstance(type_, Tensor):
        size = frame.mul(element_count(frame, parts[1:]), word(type_.element.bits // 8))
        data = allocate(frame, size, span)
        frame.copy_bytes(data, parts[0], size)
        return frame.pack(value.type, [data, *parts[1:]])
    assert isinstance(type_, Buffer)
    element, length = llvm_type(type_.element), parts[1]
    data = allocate(frame, frame.mul(length, _size_of(frame, element)), span)
    with frame.count(length) as position:
        item = copy(frame, frame.get(element, frame.offset(parts[0], position, element)), type_.element, span)
        frame.put(frame.offset(data, position, element), item)
    return frame.pack(value.type, [data, length, length])


def allocate(frame: Frame, size: Value, span: Span) -> Value:
    data = frame.run(runtime.ALLOCATE, frame.context, size)
    frame.check(frame.unequal(data, NULL), span, failures.OUT_OF_MEMORY)
    return data


def checked_string(frame: Frame, string: Value, span: Span) -> Value:
    frame.check(frame.unequal(frame.extract_value(string, 0), NULL), span, failures.OUT_OF_MEMORY)
    return string


def empty(frame: Frame, address: Value, type_: Type) -> None:
    """Leave a place owning nothing, so that a later Drop does nothing. A tensor keeps its extents."""
    if destructor_of(type_):
        frame.put(_is_alive(frame, address, type_), I8(0))
    elif isinstance(type_, Aggregate):
        for member, item in _owning_members(frame, address, type_):
            empty(frame, member, item)
    elif type_.owns_memory:
        frame.put(address, BUFFER(None) if isinstance(type_, Buffer) else NULL)


def destroy(frame: Frame, address: Value, type_: Type, span: Span) -> None:
    """A struct goes before its fields, and the last field or element first."""
    if destructor := destructor_of(type_):
        with frame.if_then(frame.unequal(frame.get(I8, _is_alive(frame, address, type_)), 0)):
            frame.call_function(destructor, frame.slot(llvm_type(UNIT)), [address], span)
            _destroy_parts(frame, address, type_, span)
            empty(frame, address, type_)
    elif isinstance(type_, Aggregate):
        _destroy_parts(frame, address, type_, span)
    elif type_.owns_memory:
        if isinstance(type_, Buffer) and type_.element.owns_memory:
            with each_slot(frame, address, type_, backwards=True) as (slot, _):
                destroy(frame, slot, type_.element, span)
        frame.run(runtime.RELEASE, frame.get(POINTER, address))
        empty(frame, address, type_)


@contextmanager
def each_slot(frame: Frame, address: Value, type_: Buffer, backwards: bool = False) -> Iterator[tuple[Value, Value]]:
    """Its address, and how many came before it."""
    data, length, _ = frame.unpack(frame.get(BUFFER, address))
    with frame.count(length, frame.as_written()) as done:
        position = frame.sub(frame.sub(length, word(1)), done) if backwards else done
        yield frame.offset(data, position, llvm_type(type_.element)), done


def resize(frame: Frame, address: Value, type_: Buffer, grows: bool, span: Span) -> None:
    element, (_, length, capacity) = llvm_type(type_.element), frame.unpack(frame.get(BUFFER, address))
    if grows:
        with frame.if_then(frame.equal(length, capacity), likely=False):
            frame.check(
                frame.run(_GROW, frame.context, address, _size_of(frame, element)), span, failures.OUT_OF_MEMORY
            )
        if type_.element.owns_memory:
            frame.put(frame.offset(frame.get(POINTER, address), length, element), llvm.Constant(element, None))
    frame.put(frame.member(address, BUFFER, 1), frame.add(length, word(1 if grows else -1)))


def _destroy_parts(frame: Frame, address: Value, type_: Type, span: Span) -> None:
    for member, item in reversed(_owning_members(frame, address, type_)):
        destroy(frame, member, item, span)


def _owning_members(frame: Frame, address: Value, type_: Type) -> list[tuple[Value, Type]]:
    assert isinstance(type_, Aggregate)
    return [
        (frame.member(address, llvm_type(type_), at), item) for at, item in enumerate(type_.items) if item.owns_memory
    ]


def _is_alive(frame: Frame, address: Value, type_: Type) -> Value:
    layout = llvm_type(type_)
    return frame.member(address, layout, len(layout.elements) - 1)


def _size_of(emit: Emitter, type_: Value) -> Value:
    return emit.ptrtoint(emit.offset(NULL, 1, type_), I64)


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
