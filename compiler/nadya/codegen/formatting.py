"""Appends a value's text to the context's buffer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from nadya.codegen import floats, text_runtime
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, I64, POINTER, Value, llvm_type, word
from nadya.codegen.ownership import each_slot
from nadya.codegen.places import address_of, load_at, view_in, view_of
from nadya.codegen.scalars import resize
from nadya.codegen.views import View
from nadya.ir import nodes as ir
from nadya.ir.types import (
    BOOL,
    IDX,
    Aggregate,
    Buffer,
    Float,
    Integer,
    Reference,
    Scalar,
    Struct,
    Tensor,
    Type,
    target_of,
)


def append_text(frame: Frame, value: ir.Expr, exact: bool = False) -> None:
    formatter = _Formatter(frame, exact)
    if isinstance(value, ir.Read) and isinstance(value.type, Tensor):
        formatter.tensor(view_of(frame, value.place), value.type)
    elif isinstance(value, ir.Read) and not isinstance(value.type, Scalar):
        formatter.at(address_of(frame, value.place), value.type)
    else:
        formatter.value(frame.evaluate(value), value.type)


class _Formatter:
    def __init__(self, frame: Frame, exact: bool) -> None:
        self.frame, self.exact = frame, exact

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
            frame.run(text_runtime.append_shortest(type_), context, value)
        elif isinstance(type_, Float):
            frame.run(text_runtime.APPEND_FLOAT, context, floats.to_double(frame, value, type_))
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
