"""The entry point of an `Extern` function. It checks what the borrow checker assumes of any caller."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from nadya.codegen import ownership, runtime
from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.frame import Frame, Linkage
from nadya.codegen.layout import I8, I32, I64, NULL, POINTER, VOID, Value, llvm_type, word
from nadya.codegen.places import view_in
from nadya.codegen.standalone import process
from nadya.codegen.standalone.descriptors import describe, descriptor_type, resolve
from nadya.codegen.standalone.interface import Export, Part
from nadya.codegen.standalone.overlap import Elements, overlap_test
from nadya.ir.types import BOOL, STRING, UNIT, Integer, Reference, Scalar, Tensor, Type, is_subview, leaves, target_of
from nadya.native.host import EVERY_LINE

Call = Callable[[Emitter, list[Value]], Value]
"""Is given the context, the place for the result and the arguments, and gives the status."""


class _Memory(NamedTuple):
    part: Part
    subview: Value
    """Its address."""
    elements: Elements
    is_exclusive: bool


def emit_checked_call(unit: Unit, linkage: Linkage, export: Export, result: Type, call: Call) -> Value:
    """A function that takes the context, the place for a scalar result, and C's arguments."""
    types = [POINTER, POINTER, *_c_types(export)]
    frame = Frame(unit, unit.define(f"{export.name}.checked", I32, types, ["alwaysinline"]), linkage)
    _, returned, *given = frame.function.args
    for position, (part, value) in enumerate(zip([*export.parameters, *export.outputs], given)):
        is_result = position >= len(export.parameters)
        if value.type == POINTER and (is_result or not is_subview(part.type)):
            message = f"the pointer is null, in {_subject(export, part, is_result)}"
            frame.check(frame.unequal(value, NULL), export.span, message)
    memories: list[_Memory] = []
    arguments = [_take(frame, export, part, value, memories) for part, value in zip(export.parameters, given)]
    _check_exclusive(frame, export, memories)
    slot = frame.slot(llvm_type(result))
    frame.pass_on_failure(call(frame, [frame.context, slot, *arguments]))
    whole = frame.get(llvm_type(result), slot)
    parts = [
        (frame.extract_value(whole, list(fields)) if fields else whole, type_)
        for fields, type_ in leaves(result)
        if type_ is not UNIT
    ]
    # Only when nothing more can fail does the caller come to own anything.
    values = [_give(frame, export, *part) for part in parts]
    for value, (_, type_), place in zip(values, parts, given[len(arguments) :] or [returned]):
        if type_.owns_memory:
            frame.run(runtime.DETACH, frame.extract_value(value, 0))
        frame.put(place, value)
    frame.ret(runtime.OK)
    return frame.function


def emit_export(unit: Unit, export: Export, checked: Value, most_threads: int) -> None:
    """After a failure, every result is zero."""
    result = llvm_type(export.returned) if export.returned else VOID
    emit = process.export(unit, export.name, result, _c_types(export), export.is_weak)
    if export.returned and export.returned.bits < 32:  # Some compilers count on the rest of the register.
        is_signed = isinstance(export.returned, Integer) and export.returned.is_signed
        emit.function.return_value.add_attribute("signext" if is_signed else "zeroext")
    context = process.begin_call(emit, process.SEND, word(EVERY_LINE), most_threads, is_library=True)
    returned = emit.slot(result) if export.returned else NULL
    status = emit.call(checked, [context, returned, *emit.function.args])
    with emit.if_then(emit.unequal(status, runtime.OK), likely=False):
        for part, place in zip(export.outputs, emit.function.args[len(export.parameters) :]):
            with emit.if_then(emit.unequal(place, NULL)):
                emit.put(place, _output_type(part.type)(None))
        process.report_failure(emit, context)
        emit.ret(result(None)) if export.returned else emit.ret_void()
    process.end_call(emit, context)
    emit.ret(emit.get(result, returned)) if export.returned else emit.ret_void()


def _c_types(export: Export) -> list[Value]:
    inputs = [llvm_type(part.type) if isinstance(part.type, Scalar) else POINTER for part in export.parameters]
    return inputs + [POINTER] * len(export.outputs)


def _output_type(type_: Type) -> Value:
    return descriptor_type(tensor.rank) if isinstance(tensor := target_of(type_), Tensor) else llvm_type(type_)


def _subject(export: Export, part: Part, is_result: bool = False) -> str:
    return f"the {'place for' if is_result else 'argument'} `{'.'.join(part.path)}` of `{export.name}`"


def _take(frame: Frame, export: Export, part: Part, value: Value, memories: list[_Memory]) -> Value:
    if not isinstance(part.type, Reference):
        return frame.canonical_bool(value) if part.type is BOOL else value
    target, is_exclusive = part.type.target, part.type.exclusive
    if isinstance(target, Tensor):
        elements = Elements(target.rank, target.element.bits // 8)
        subview = resolve(frame, value, elements, is_exclusive, _subject(export, part), export.span)
        value = frame.get(elements.layout, subview)
    elif isinstance(target, Scalar):
        elements, subview = Elements(0, target.bits // 8), frame.slot(POINTER, value)
    else:  # A string starts as a subview of its bytes does.
        elements, length = Elements(1, 1), frame.external("strlen", I64, value)
        value = subview = frame.slot(elements.layout, frame.pack(elements.layout, [value, length, word(1)]))
    memories.append(_Memory(part, subview, elements, is_exclusive))
    return value


def _check_exclusive(frame: Frame, export: Export, memories: Sequence[_Memory]) -> None:
    for pair in combinations(memories, 2):
        first, second = pair if pair[0].is_exclusive else pair[::-1]
        if first.is_exclusive:
            meet = frame.run(overlap_test(first.elements, second.elements), first.subview, second.subview)
            message = f"{_subject(export, first.part)} is taken as `&mut`, but overlaps `{'.'.join(second.part.path)}`"
            frame.check(frame.not_(meet), export.span, message)


def _give(frame: Frame, export: Export, value: Value, type_: Type) -> Value:
    if isinstance(tensor := target_of(type_), Tensor):
        return describe(frame, view_in(frame, value, type_), tensor.element.bits // 8)
    if type_ is not STRING:
        return value
    text, length = frame.unpack(value)
    ended = ownership.allocate(frame, frame.add(length, word(1)), export.span)
    frame.copy_bytes(ended, text, length)
    frame.put(frame.offset(ended, length), I8(0))
    frame.run(runtime.RELEASE, text)
    return frame.insert_value(value, ended, 0)
