"""Appends a value's text to the context's buffer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from nadya.codegen import float_text, floats, text_runtime
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, I64, POINTER, Value, llvm_type, word
from nadya.codegen.ownership import each_slot
from nadya.codegen.places import address_of, load_at, view_in, view_of
from nadya.codegen.scalars import resize
from nadya.codegen.unions import case_at, payload_address
from nadya.codegen.views import View
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.ir.types import (
    BOOL,
    IDX,
    NEVER,
    Aggregate,
    Buffer,
    Closure,
    Float,
    Integer,
    Reference,
    Scalar,
    Struct,
    Tensor,
    Type,
    Union,
    target_of,
)
from nadya.ir.unions import CONS, element_of_list, is_named_union, live_cases


def append_text(frame: Frame, value: ir.Expr, exact: bool = False) -> None:
    formatter = _Formatter(frame, exact, value.span)
    if isinstance(value, ir.Read) and isinstance(value.type, Tensor):
        formatter.tensor(view_of(frame, value.place), value.type)
    elif isinstance(value, ir.Read) and not isinstance(value.type, Scalar):
        formatter.at(address_of(frame, value.place), value.type)
    else:
        formatter.value(frame.evaluate(value), value.type)


def append_scalar(frame: Frame, value: Value, type_: Type, span: Span) -> None:
    _Formatter(frame, False, span).value(value, type_)


class _Formatter:
    def __init__(self, frame: Frame, exact: bool, span: Span) -> None:
        self.frame, self.exact, self.span = frame, exact, span

    def at(self, address: Value, type_: Type) -> None:
        frame = self.frame
        if isinstance(tensor := target_of(type_), Tensor):
            self.tensor(view_in(frame, load_at(frame, address, type_), type_), tensor)
        elif isinstance(type_, Reference):
            self.at(frame.get(POINTER, address), type_.target)
        elif isinstance(type_, Buffer):
            self._literal("[")
            with each_slot(frame, address, type_) as (slot, before):
                frame.run(
                    text_runtime.APPEND, frame.context, frame.unit.data(b","), frame.intrinsic("umin", before, word(1))
                )
                self.at(slot, type_.element)
            self._literal("]")
        elif isinstance(type_, Union):
            self._union(address, type_, is_payload=False)
        elif isinstance(type_, Closure) or type_ is NEVER:
            self._literal(str(type_))
        elif isinstance(type_, Aggregate):
            members = [frame.member(address, llvm_type(type_), position) for position in range(len(type_.items))]
            items = [partial(self.at, *member) for member in zip(members, type_.items)]
            if isinstance(type_, Struct):
                self._struct(type_, items)
            else:
                self._tuple(items)
        else:
            self.value(load_at(frame, address, type_), type_)

    def value(self, value: Value, type_: Type) -> None:
        frame, context = self.frame, self.frame.context
        if isinstance(type_, Integer):
            frame.run(text_runtime.APPEND_INTEGER, context, resize(frame, value, type_, I64), I1(type_.is_signed))
        elif isinstance(type_, Float) and self.exact:
            frame.run(float_text.append_shortest(type_), context, value)
        elif isinstance(type_, Float):
            frame.run(float_text.APPEND_FLOAT, context, floats.to_double(frame, value, type_))
        elif type_ is BOOL:
            is_true = frame.unequal(value, 0)
            text = frame.select(is_true, frame.unit.data(b"true"), frame.unit.data(b"false"))
            frame.run(text_runtime.APPEND, context, text, frame.select(is_true, word(4), word(5)))
        else:
            frame.run(text_runtime.APPEND, context, *frame.unpack(value))

    def tensor(self, view: View, type_: Tensor) -> None:
        frame = self.frame
        self._literal("tensor(")
        self._tuple([partial(self.value, extent, IDX) for extent in view.extents])
        self._literal(",{")
        separator_length = frame.slot(I64, word(0))
        with ExitStack() as loops:
            address = view.data
            for extent, stride in zip(view.extents, view.strides):
                address = frame.offset(
                    address, frame.mul(loops.enter_context(frame.count(extent, frame.as_written())), stride)
                )
            frame.run(text_runtime.APPEND, frame.context, frame.unit.data(b","), frame.get(I64, separator_length))
            frame.put(separator_length, word(1))
            self.at(address, type_.element)
        self._literal("})")

    def _union(self, address: Value, union: Union, is_payload: bool) -> None:
        if not union.is_shared:
            self._case(address, union, is_payload)
            return
        frame, key = self.frame, ("format", union, self.exact, is_payload)
        if key not in frame.unit.made:
            function = frame.unit.made[key] = frame.unit.define(
                f"format.{len(frame.module.globals)}", I1, [POINTER, POINTER]
            )
            inner = _Formatter(Frame(frame.unit, function, frame.linkage), self.exact, self.span)
            with inner.frame.trying() as had_room:
                inner.frame.check_stack(self.span)
                if union.info.is_list:
                    inner._list(function.args[1], union)
                else:
                    inner._case(function.args[1], union, is_payload)
            inner.frame.ret(inner.frame.get(I1, had_room))
        frame.check(frame.call(frame.unit.made[key], [frame.context, address]), self.span, failures.STACK_OVERFLOW)

    def _case(self, address: Value, union: Union, is_payload: bool) -> None:
        frame, case = self.frame, case_at(self.frame, address, union)
        for position in live_cases(union):
            name, payload = union.info.cases[position], union.payloads[position]
            with frame.if_then(frame.equal(case, position)):
                if payload is None or union.is_choice:
                    self._literal(str(payload or name))
                    continue
                self._literal("(" * is_payload + name + " ")
                if is_named_union(payload):
                    self._union(payload_address(frame, address, union, payload), payload, is_payload=True)
                else:
                    self.at(payload_address(frame, address, union, payload), payload)
                if is_payload:
                    self._literal(")")

    def _list(self, address: Value, union: Union) -> None:
        frame, pair = self.frame, ir.type_after(ir.Payload(CONS), union)
        rest, separator_length = frame.slot(POINTER, frame.get(POINTER, address)), frame.slot(I64, word(0))
        self._literal("[")
        with frame.repeat(lambda: frame.equal(case_at(frame, rest, union), CONS)):
            frame.run(text_runtime.APPEND, frame.context, frame.unit.data(b";"), frame.get(I64, separator_length))
            frame.put(separator_length, word(1))
            head = payload_address(frame, rest, union, pair)
            self.at(head, element_of_list(union))
            frame.put(rest, frame.get(POINTER, frame.member(head, llvm_type(pair), 1)))
        self._literal("]")

    def _tuple(self, items: Sequence[Callable[[], None]]) -> None:
        for position, append_item in enumerate(items):
            self._literal("," if position else "(")
            append_item()
        self._literal("()" if not items else ",)" if len(items) == 1 else ")")

    def _struct(self, struct: Struct, items: Sequence[Callable[[], None]]) -> None:
        if struct.is_vector:
            items[0]()
            return
        self._literal(f"{struct.info.name}(")
        for position, append_item in enumerate(items):
            self._literal("," * bool(position) + f"{struct.info.fields[position]}:")
            append_item()
        self._literal(")")

    def _literal(self, text: str) -> None:
        text_runtime.append_literal(self.frame, self.frame.context, text)
