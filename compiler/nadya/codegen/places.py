"""Finds places in memory."""

from collections.abc import Sequence
from functools import reduce

from nadya.codegen.frame import Frame
from nadya.codegen.layout import BUFFER, I1, Value, llvm_type
from nadya.codegen.unions import payload_address
from nadya.codegen.views import View, contiguous, take_step
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.ir.types import BOOL, Tensor, Type, Union, is_subview, target_of


def address_of(frame: Frame, place: ir.Place) -> Value:
    """Of anything but a subview."""
    return view_of(frame, place).data if place.is_view else _follow(frame, place)[0]


def view_of(frame: Frame, place: ir.Place) -> View:
    if place.local in frame.registers:
        value, type_ = frame.in_register(place.local), place.local.type
    else:
        address, type_ = _follow(frame, place)
        value = load_at(frame, address, type_)
    view = view_in(frame, value, type_)
    if assumed := frame.last_strides.get(place.local):
        view.strides[-len(assumed) :] = assumed
    tensor = target_of(type_)
    assert isinstance(tensor, Tensor)
    for step in place.steps[len(place.base_steps) :]:
        view = take_step(frame, view, step, tensor.element.bits // 8)
    return view


def view_in(frame: Frame, value: Value, type_: Type) -> View:
    """Of an owned tensor or a subview."""
    data, *words = frame.unpack(value)
    if isinstance(type_, Tensor):
        return contiguous(frame, data, words, type_.element.bits // 8)
    return View(data, words[: len(words) // 2], words[len(words) // 2 :])


def have_layouts(frame: Frame, arguments: Sequence[Value], function: ir.Function) -> Value:
    """Whether a copy of a function may take them. What lies in rows too is not taken as transposed."""
    tests = [I1(1)]
    for value, parameter, layout in zip(arguments, function.parameters, function.layouts):
        if layout and isinstance(tensor := target_of(parameter.type), Tensor):
            (_, extents, strides), step = view_in(frame, value, parameter.type), layout.step * tensor.element.bits // 8
            tests += [frame.equal(extent, 1) for axis, extent in enumerate(extents) if layout.unit_axes >> axis & 1]
            tests += [frame.equal(strides[0 if layout.is_transposed else -1], step)] if step else []
            tests += [frame.unequal(strides[-1], step)] if layout.is_transposed else []
    return reduce(frame.and_, tests)


def load(frame: Frame, place: ir.Place) -> Value:
    """Without copying what it owns."""
    if place.local in frame.registers and not place.steps:
        return frame.in_register(place.local)
    return load_at(frame, address_of(frame, place), place.type, is_element=place.is_view)


def load_at(frame: Frame, address: Value, type_: Type, is_element: bool = False) -> Value:
    value = frame.get(llvm_type(type_), address)
    if is_element:
        frame.mark_access(value)
    return frame.canonical_bool(value) if type_ is BOOL else value


def _follow(frame: Frame, place: ir.Place) -> tuple[Value, Type]:
    """The address and type of a place's base. A subview is its own target."""
    address, type_ = frame.slot_of(place.local), place.local.type
    for step in place.base_steps:
        if isinstance(step, ir.Field):
            address = frame.member(address, llvm_type(type_), step.index)
        elif isinstance(step, ir.Payload) and isinstance(type_, Union):
            address = payload_address(frame, address, type_, ir.type_after(step, type_))
        elif isinstance(step, ir.Slot):
            (data, length, _), at = frame.unpack(frame.get(BUFFER, address)), frame.evaluate(step.at)
            frame.check(frame.icmp_unsigned("<", at, length), step.at.span, failures.OUT_OF_BOUNDS, at, length)
            address = frame.offset(data, at, llvm_type(ir.type_after(step, type_)), inbounds=True)
        elif is_subview(type_):
            break
        else:
            address = frame.get(llvm_type(type_), address)
        type_ = ir.type_after(step, type_)
    return address, type_
