"""Copies, empties and destroys values of any type."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce

from nadya.codegen import runtime, unions
from nadya.codegen.frame import Frame
from nadya.codegen.layout import BUFFER, I8, NULL, POINTER, Value, llvm_type, union_members, word
from nadya.codegen.text_runtime import JOIN
from nadya.codegen.views import element_count
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.ir.types import STRING, UNIT, Aggregate, Buffer, Tensor, Type, Union, destructor_of, held_in_place


def copy(frame: Frame, value: Value, type_: Type, span: Span) -> Value:
    """A tensor gets here only inside a buffer or union: other copies have been lowered to loops."""
    if not type_.owns_memory:
        return value
    if isinstance(type_, Union):
        return _copy_union(frame, value, type_, span)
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
    data = allocate(frame, frame.mul(length, frame.size_of(element)), span)
    with frame.count(length) as position:
        item = copy(frame, frame.get(element, frame.offset(parts[0], position, element)), type_.element, span)
        frame.put(frame.offset(data, position, element), item)
    return frame.pack(value.type, [data, length, length])


def _copy_union(frame: Frame, value: Value, union: Union, span: Span) -> Value:
    if union.is_shared:
        unions.share(frame, value)
        return value
    result, case = frame.slot(value.type, value), frame.extract_value(value, 0)
    for member in [member for member in union_members(union) if member.owns_memory]:
        is_used = [frame.equal(case, at) for at, payload in enumerate(union.payloads) if payload is member]
        with frame.if_then(reduce(frame.or_, is_used)):
            address = unions.payload_address(frame, result, union, member)
            frame.put(address, copy(frame, frame.get(llvm_type(member), address), member, span))
    return frame.get(value.type, result)


def unwrap(frame: Frame, value: Value, union: Union, payload: Type, span: Span) -> Value:
    """The payload of a union that has been moved out."""
    if not union.is_shared:
        return frame.extract_value(value, unions.member_position(union, payload))
    held = frame.get(llvm_type(payload), unions.payload_in(frame, value, payload))
    result = frame.slot(held.type, held)
    with frame.if_else(unions.is_only_holder(frame, value)) as (alone, among_others):
        with alone:
            frame.run(runtime.RELEASE, value)
        with among_others:
            if not payload.holds_drop:  # What cannot be copied is never shared.
                frame.store(copy(frame, held, payload, span), result)
                unions.let_go(frame, value)
    return frame.get(held.type, result)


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
        frame.put(_life_flag(frame, address, type_), I8(0))
    elif isinstance(type_, Aggregate):
        for member, item in _owning_members(frame, address, type_):
            empty(frame, member, item)
    elif type_.owns_memory:
        frame.put(address, llvm_type(type_)(None) if isinstance(type_, Buffer | Union) else NULL)


def destroy(frame: Frame, address: Value, type_: Type, span: Span) -> None:
    """A struct goes before its fields, and the last field or element first.

    A shared node waits until the one that holds it is done with, which keeps the stack bounded.
    """
    waiting = frame.slot(POINTER, NULL) if _holds_nodes(type_) else None
    _destroy(frame, address, type_, span, waiting)
    if waiting:
        unions.destroy_waiting(frame, waiting)


@cache
def _holds_nodes(type_: Type) -> bool:
    return type_.owns_memory and (
        (type(type_) is Union and type_.is_shared) or any(map(_holds_nodes, held_in_place(type_)))
    )


def _destroy(frame: Frame, address: Value, type_: Type, span: Span, waiting: Value) -> None:
    if destructor := destructor_of(type_):
        with frame.if_then(is_alive(frame, address, type_)):
            frame.call_function(destructor, frame.slot(llvm_type(UNIT)), [address], span)
            _destroy_parts(frame, address, type_, span, waiting)
            empty(frame, address, type_)
    elif isinstance(type_, Union) and type_.is_shared:
        destroyers = [payload and _destroyer(frame, payload, span) for payload in type_.payloads]
        unions.release(frame, frame.get(POINTER, address), waiting, destroyers)
        empty(frame, address, type_)
    elif isinstance(type_, Aggregate | Union):
        _destroy_parts(frame, address, type_, span, waiting)
    elif type_.owns_memory:
        if isinstance(type_, Buffer) and type_.element.owns_memory:
            with each_slot(frame, address, type_, backwards=True) as (slot, _):
                _destroy(frame, slot, type_.element, span, waiting)
        frame.run(runtime.RELEASE, frame.get(POINTER, address))
        empty(frame, address, type_)


def _destroyer(frame: Frame, payload: Type, span: Span) -> Value:
    made, key = frame.unit.made, ("destroy", payload)
    if key not in made:
        inner = Frame(frame.unit, made.setdefault(key, unions.new_destroyer(frame.unit)), frame.linkage)
        _, node, waiting = inner.function.args
        _destroy(inner, unions.payload_in(inner, node, payload), payload, span, waiting)
        inner.ret(runtime.OK)
    return made[key]


@contextmanager
def each_slot(frame: Frame, address: Value, type_: Buffer, backwards: bool = False) -> Iterator[tuple[Value, Value]]:
    """Its address, and how many came before it."""
    data, length, _ = frame.unpack(frame.get(BUFFER, address))
    with frame.count(length, frame.as_written()) as done:
        position = frame.sub(frame.sub(length, word(1)), done) if backwards else done
        yield frame.offset(data, position, llvm_type(type_.element)), done


def _destroy_parts(frame: Frame, address: Value, type_: Type, span: Span, waiting: Value) -> None:
    for member, item in reversed(_owning_members(frame, address, type_)):
        _destroy(frame, member, item, span, waiting)


def _owning_members(frame: Frame, address: Value, type_: Type) -> list[tuple[Value, Type]]:
    if isinstance(type_, Union):
        return [
            (unions.payload_address(frame, address, type_, member), member)
            for member in union_members(type_)
            if member.owns_memory
        ]
    assert isinstance(type_, Aggregate)
    return [
        (frame.member(address, llvm_type(type_), at), item) for at, item in enumerate(type_.items) if item.owns_memory
    ]


def is_alive(frame: Frame, address: Value, type_: Type) -> Value:
    """Of a struct with a `drop`."""
    return frame.unequal(frame.get(I8, _life_flag(frame, address, type_)), 0)


def _life_flag(frame: Frame, address: Value, type_: Type) -> Value:
    layout = llvm_type(type_)
    return frame.member(address, layout, len(layout.elements) - 1)
