"""Reads Python objects and plans. Only an object's type and the public fields of NumPy 2 are read in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_int64, sizeof

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter
from nadya.codegen.layout import I8, I32, I64, POINTER, Value
from nadya.native.plans import Slot

WRITEABLE = 0x400

# What follows the object's header in `PyArrayObject_fields` and in `PyArray_Descr`.
_ARRAY = {
    "data": POINTER,
    "nd": I32,
    "dimensions": POINTER,
    "strides": POINTER,
    "base": POINTER,
    "descr": POINTER,
    "flags": I32,
}
_DTYPE = {"typeobj": POINTER, "kind": I8, "type": I8, "byteorder": I8}
_HEADER_BYTES, _POINTER_BYTES = object.__basicsize__, 8


def type_of(emit: Emitter, value: Value) -> Value:
    """It ends the header in every build of CPython, whatever comes before."""
    return emit.get(POINTER, emit.offset(value, _HEADER_BYTES - _POINTER_BYTES))


def array_field(emit: Emitter, array: Value, name: str) -> Value:
    return _field(emit, array, _ARRAY, name)


def dtype_field(emit: Emitter, dtype: Value, name: str) -> Value:
    return _field(emit, dtype, _DTYPE, name)


def _field(emit: Emitter, value: Value, fields: dict[str, Value], name: str) -> Value:
    layout = llvm.LiteralStructType(fields.values())
    return emit.get(fields[name], emit.member(emit.offset(value, _HEADER_BYTES), layout, list(fields).index(name)))


def imported(emit: Emitter, symbol: str) -> Value:
    """The address of an object."""
    return emit.unit.variable(symbol, I8, "external")


def error_is_set(emit: Emitter) -> Value:
    return emit.unequal(emit.external("PyErr_Occurred", POINTER), POINTER(None))


class Table:
    """A Plan or a Slot, at run time."""

    def __init__(self, emit: Emitter, layout: type[Structure], address: Value) -> None:
        self._emit, self._layout, self.address = emit, layout, address

    def __getitem__(self, name: str) -> Value:
        is_number = (name, c_int64) in self._layout._fields_
        field = self._emit.offset(self.address, getattr(self._layout, name).offset)
        return self._emit.get(I64 if is_number else POINTER, field)


@contextmanager
def each(emit: Emitter, count: Value) -> Iterator[Value]:
    """A loop that is too short to gain from unrolling."""
    with emit.count(count, emit.as_written()) as position:
        yield position


@contextmanager
def each_slot(emit: Emitter, slots: Value, count: Value) -> Iterator[tuple[Value, Table]]:
    with each(emit, count) as position:
        yield position, Table(emit, Slot, emit.offset(slots, position, llvm.ArrayType(I8, sizeof(Slot))))


def words_from(emit: Emitter, words: Value, slot: Table) -> Value:
    return emit.offset(words, slot["first_word"], I64)


def word_at(emit: Emitter, words: Value, position: Value) -> Value:
    return emit.get(I64, emit.offset(words, position, I64))
