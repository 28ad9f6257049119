"""Python values as arguments. The boundary enforces what the checker assumes of any caller."""

import numbers
import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from nadya.api.arrays import address_of, may_overlap, overlaps_itself
from nadya.interpreter.floats import narrow
from nadya.interpreter.values import Array, dtype_of
from nadya.ir.types import (
    ANY_RANK,
    BOOL,
    F64,
    STRING,
    Aggregate,
    Float,
    Integer,
    Reference,
    Scalar,
    Tensor,
    Type,
    target_of,
)
from nadya.limits import MAX_RANK
from nadya.semantics.boundary import is_opaque


class Arguments:
    """The words of one call (see nadya/native/host.py), and what must stay alive for it."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.ranks: list[int] = []
        self.arrays: list[Array] = []
        self.names: list[str] = []
        self.exclusive: list[int] = []

    def add_array(self, array: Array, name: str, exclusive: bool) -> None:
        if exclusive:
            if not array.flags.writeable:
                raise ValueError(f"{name} is read-only, but the function takes it as `&mut`")
            if not array.flags.forc and overlaps_itself(array):
                raise ValueError(f"{name} overlaps itself, but the function takes it as `&mut`")
            self.exclusive.append(len(self.arrays))
        self.arrays.append(array)
        self.names.append(name)
        self.words.append(address_of(array))

    def check_exclusive(self) -> None:
        for position in self.exclusive:
            for other, array in enumerate(self.arrays):
                if other != position and may_overlap(self.arrays[position], array):
                    raise ValueError(f"{self.names[position]} is taken as `&mut`, but overlaps {self.names[other]}")


Converter = Callable[[Any, Arguments], None]


def converter(type_: Type, name: str) -> Converter:
    """Adds a value of this type to a call. `name` says which argument it is, for errors."""
    target, exclusive = target_of(type_), isinstance(type_, Reference) and type_.exclusive
    if isinstance(target, Tensor):
        return _array_converter(target.element, target.rank, name, exclusive)
    if is_opaque(target):
        return _unpassable(
            type_, name, "it has no value for a vector, a union, a closure, `Code`, a `Type`, or a struct with a `drop`"
        )
    if exclusive and not isinstance(target, Scalar):
        return _unpassable(type_, name, "its strings and tuples cannot change")
    if exclusive:
        return _array_converter(target, None, name, True)
    if isinstance(target, Aggregate):
        return _tuple_converter(target, name)
    if target is STRING:
        return _string_converter(name)
    encode = _scalar_encoder(target, name)
    return lambda value, call: call.words.append(encode(value))


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    found = f"a {value.ndim}-dimensional {value.dtype} array" if isinstance(value, np.ndarray) else type(value).__name__
    return TypeError(f"{name} must be {wanted}, not {found}")


def _array_converter(element: Type, rank: int | None, name: str, exclusive: bool) -> Converter:
    """A rank of None stands for a scalar that the function changes: a 0-dimensional array."""
    dtype = dtype_of(element)
    ranks = range(1, MAX_RANK + 1) if rank == ANY_RANK else [rank or 0]
    wanted = (
        f"a {dtype} array of 1 to {MAX_RANK} dimensions"
        if rank == ANY_RANK
        else f"a {ranks[0]}-dimensional {dtype} array"
    )

    def convert(value: Any, call: Arguments) -> None:
        if not isinstance(value, np.ndarray) or value.dtype != dtype or value.ndim not in ranks:
            raise _wrong_type(name, wanted, value)
        if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array, whose mask would be ignored")
        call.add_array(value, name, exclusive)
        call.words += value.shape
        call.words += value.strides
        if rank == ANY_RANK:
            call.ranks.append(value.ndim)

    return convert


def _tuple_converter(type_: Aggregate, name: str) -> Converter:
    items = [converter(item, f"element {position} of {name}") for position, item in enumerate(type_.items)]

    def convert(value: Any, call: Arguments) -> None:
        if not isinstance(value, tuple | list) or len(value) != len(items):
            raise _wrong_type(name, f"a tuple of {len(items)} values", value)
        for convert_item, item in zip(items, value):
            convert_item(item, call)

    return convert


def _string_converter(name: str) -> Converter:
    def convert(value: Any, call: Arguments) -> None:
        if not isinstance(value, str):
            raise _wrong_type(name, "a str", value)
        content = np.frombuffer(value.encode(), np.uint8)
        call.add_array(content, name, exclusive=False)
        call.words.append(len(content))

    return convert


def _unpassable(type_: Type, name: str, reason: str) -> Converter:
    def refuse(value: Any, call: Arguments) -> None:
        raise TypeError(f"{name} is `{type_}`, which Python cannot pass, since {reason}")

    return refuse


def _scalar_encoder(type_: Type, name: str) -> Callable[[Any], int]:
    """Gives a scalar's bits as a signed word."""

    def encode_bool(value: Any) -> int:
        if not isinstance(value, bool | np.bool_):
            raise _wrong_type(name, "a bool", value)
        return int(value)

    def encode_integer(value: Any) -> int:
        assert isinstance(type_, Integer)
        if not isinstance(value, int | np.integer) or isinstance(value, bool):
            raise _wrong_type(name, "an int", value)
        if not type_.minimum <= (number := operator.index(value)) <= type_.maximum:
            raise ValueError(f"{name} is {number}, which does not fit in {type_}")
        return number - (number >> 63 << 64) if number > 0 else number

    def encode_float(value: Any) -> int:
        assert isinstance(type_, Float)
        if not (isinstance(value, float | numbers.Real) or type(value) is dtype_of(type_).type) or isinstance(
            value, bool
        ):
            raise _wrong_type(name, "a float", value)
        number = float(value)
        if type_ is F64 or (type_.bits == 32 and abs(number) < 1e38):
            return int.from_bytes(struct.pack("<d" if type_ is F64 else "<f", number), "little", signed=True)
        with np.errstate(all="ignore"):
            return int.from_bytes(narrow(np.float64(number), type_).tobytes(), "little")

    return encode_bool if type_ is BOOL else encode_integer if isinstance(type_, Integer) else encode_float
