"""Types. They are interned, so `is` compares them. Extents are not part of a type; `nadya.shapes` tracks them."""

from collections.abc import Hashable, Iterator
from dataclasses import field
from functools import cache
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import Item
from nadya.records import record


@record
class Type:
    owns_memory: bool
    """Something must be done when a value of it dies."""
    holds_borrow: bool
    holds_exclusive: bool
    size: int
    """How many parts it has when written out."""
    holds_drop: bool = field(default=False, kw_only=True)


@record
class Basic(Type):
    name: str

    def __str__(self) -> str:
        return self.name


@record
class Scalar(Basic):
    bits: int


@record
class Integer(Scalar):
    minimum: int
    maximum: int

    @property
    def is_signed(self) -> bool:
        return self.minimum < 0

    def holds_all_of(self, other: "Integer") -> bool:
        return self.minimum <= other.minimum and other.maximum <= self.maximum

    def wrap(self, value: int) -> int:
        return ((value - self.minimum) & (self.maximum - self.minimum)) + self.minimum


@record
class Float(Scalar):
    precision: int
    """Bits of the significand, the hidden one included."""
    max_exponent: int


@record
class Tensor(Type):
    element: Scalar
    rank: int

    def __str__(self) -> str:
        return f"tensor<{self.element}, {self.rank}>" if self.rank != ANY_RANK else f"tensor<{self.element}>"


@record
class Aggregate(Type):
    items: tuple[Type, ...]


@record
class Tuple(Aggregate):
    def __str__(self) -> str:
        return write_tuple_type([(item, str(item)) for item in self.items])


class Literal(NamedTuple):
    """A value as a template argument. Its text keeps `0.0` and `-0.0` apart in keys."""

    type: Type
    value: int | float | str
    text: str

    def __str__(self) -> str:
        return self.text


Argument: TypeAlias = Type | Literal


class StructInfo(NamedTuple):
    item: Item
    name: str
    arguments: tuple[Argument, ...]
    fields: tuple[str, ...]
    extents: tuple[tuple[int | None, ...], ...]
    """For each field that owns a tensor, those that its type fixes."""
    destructor: Hashable | None
    """The callee that is its `drop`."""


@record
class Struct(Aggregate):
    info: StructInfo

    @property
    def is_vector(self) -> bool:
        return len(self.items) == 1 and type(self.items[0]) is Buffer

    def __str__(self) -> str:
        return self.info.name + write_arguments(self.info.arguments)


@record
class Buffer(Type):
    """The growable array inside `core::Vector`. Only the core library can name it."""

    element: Type

    def __str__(self) -> str:
        return f"buffer<{self.element}>"


def write_arguments(arguments: tuple[Argument, ...]) -> str:
    return f"<{', '.join(map(str, arguments))}>" if arguments else ""


@record
class Reference(Type):
    target: Type
    exclusive: bool

    def __str__(self) -> str:
        return write_reference_type(self, str(self.target))


def write_tuple_type(items: list[tuple[Type, str]]) -> str:
    if len(items) < 2:
        return f"({items[0][1]},)" if items else "()"
    return " * ".join(_enclosed(type_, text) for type_, text in items)


def write_reference_type(reference: Reference, target: str) -> str:
    return ("&mut " if reference.exclusive else "&") + _enclosed(reference.target, target)


def _enclosed(type_: Type, text: str) -> str:
    return f"({text})" if isinstance(type_, Tuple) and len(type_.items) > 1 else text


# `setdefault` and not `functools.cache`, which may call twice, and so make two types, when threads race.
_interned: dict[tuple[object, ...], Type] = {}


def tensor_of(element: Scalar, rank: int) -> Type:
    key = ("tensor", element, rank)
    return _interned.get(key) or _interned.setdefault(key, Tensor(True, False, False, 1, element, rank))


def tuple_of(items: tuple[Type, ...]) -> Type:
    if known := _interned.get(items):
        return known
    owns, borrows = any(t.owns_memory for t in items), any(t.holds_borrow for t in items)
    exclusive, drops = any(t.holds_exclusive for t in items), any(t.holds_drop for t in items)
    size = 1 + sum(t.size for t in items)
    return _interned.setdefault(items, Tuple(owns, borrows, exclusive, size, items, holds_drop=drops))


def struct_of(info: StructInfo, items: tuple[Type, ...]) -> Type:
    parts, has_drop = tuple_of(items), info.destructor is not None
    size = parts.size + sum(argument.size for argument in info.arguments if isinstance(argument, Type))
    owns, drops = parts.owns_memory or has_drop, parts.holds_drop or has_drop
    struct = Struct(owns, parts.holds_borrow, parts.holds_exclusive, size, items, info, holds_drop=drops)
    return _interned.setdefault((info, items), struct)


def buffer_of(element: Type) -> Type:
    borrows, exclusive = element.holds_borrow, element.holds_exclusive
    buffer = Buffer(True, borrows, exclusive, element.size, element, holds_drop=element.holds_drop)
    return _interned.setdefault(("buffer", element), buffer)


def reference_to(target: Type, exclusive: bool) -> Type:
    key = ("&", target, exclusive)
    return _interned.get(key) or _interned.setdefault(
        key, Reference(False, True, exclusive, target.size, target, exclusive)
    )


def _integer(name: str, bits: int, signed: bool) -> Integer:
    minimum = -(1 << bits - 1) if signed else 0
    return Integer(False, False, False, 1, name, bits, minimum, minimum + (1 << bits) - 1)


ANY_RANK = 0
"""The rank of `tensor<T>` in a signature, until an instance fixes it."""

BOOL = Scalar(False, False, False, 1, "bool", 8)
IDX = _integer("idx", 64, True)
I8, I16, I32, I64 = (_integer(f"i{bits}", bits, True) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (_integer(f"u{bits}", bits, False) for bits in (8, 16, 32, 64))
WIDE, WIDEST = _integer("i128", 128, True), _integer("i256", 256, True)
"""They hold the exact totals of parallel reductions. No program can name them."""
F16 = Float(False, False, False, 1, "f16", 16, 11, 15)
BF16 = Float(False, False, False, 1, "bf16", 16, 8, 127)
F32 = Float(False, False, False, 1, "f32", 32, 24, 127)
F64 = Float(False, False, False, 1, "f64", 64, 53, 1023)
STRING = Basic(True, False, False, 1, "string")
UNIT = tuple_of(())
UNKNOWN = Basic(False, False, False, 1, "?")
"""The type of what has an error already, or is never reached. It agrees with every type."""

SCALARS = {t.name: t for t in (BOOL, IDX, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64)}


def element_of(type_: Type) -> Type:
    return type_.element if type(type_) is Tensor else type_


def rank_of(type_: Type) -> int:
    return type_.rank if type(type_) is Tensor else 0


def target_of(type_: Type) -> Type:
    return type_.target if type(type_) is Reference else type_


def is_subview(type_: Type) -> bool:
    return type(type_) is Reference and type(type_.target) is Tensor


def with_rank(element: Type, rank: int) -> Type:
    """A tensor of `element`, or `element` itself at rank 0."""
    return tensor_of(element, rank) if rank and isinstance(element, Scalar) else element


def tensors_in(type_: Type) -> Iterator[Tensor]:
    """Those that a type spells out, through tuples and borrows."""
    type_ = target_of(type_)
    if isinstance(type_, Tensor):
        yield type_
    elif isinstance(type_, Tuple):
        for item in type_.items:
            yield from tensors_in(item)


@cache
def depth_of(type_: Type) -> int:
    inner = type_.items if isinstance(type_, Aggregate) else (type_.element,) if type(type_) is Buffer else ()
    return 1 + max(map(depth_of, (type_.target,) if type(type_) is Reference else inner), default=0)


def destructor_of(type_: Type) -> Hashable | None:
    return type_.info.destructor if type(type_) is Struct else None


def destructors_in(type_: Type) -> Iterator[Hashable]:
    """Each `drop` that destroying a value of this type may call."""
    if type_.holds_drop:
        if destructor := destructor_of(type_):
            yield destructor
        for part in type_.items if isinstance(type_, Aggregate) else [type_.element] if type(type_) is Buffer else ():
            yield from destructors_in(part)


def parts_of(type_: Type) -> tuple[Type, ...]:
    """The fields that live and move one by one. A struct with a `drop` stays whole."""
    return type_.items if isinstance(type_, Aggregate) and not (type_.holds_drop and destructor_of(type_)) else ()


class Leaf(NamedTuple):
    fields: tuple[int, ...]
    type: Type


@cache
def leaves(type_: Type) -> tuple[Leaf, ...]:
    """The parts that have no parts, in order. `()` counts as one, so that every value has a part."""
    return tuple(_leaves(type_, ()))


def _leaves(type_: Type, fields: tuple[int, ...]) -> Iterator[Leaf]:
    if parts := parts_of(type_):
        for index, item in enumerate(parts):
            yield from _leaves(item, (*fields, index))
    else:
        yield Leaf(fields, type_)
