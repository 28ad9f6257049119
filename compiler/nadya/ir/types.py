"""Types. They are interned, so `is` compares them. Extents are not part of a type; `nadya.shapes` tracks them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import field
from functools import cache
from typing import Any, NamedTuple, TypeAlias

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
    holds_unknown: bool = field(default=False, kw_only=True)
    """As when a closure captures a value that has an error."""
    is_staged: bool = field(default=False, kw_only=True)
    """It holds `Code` or a `Type`, and so exists only at compile time."""
    variables: "tuple[Variable, ...]" = field(default=(), kw_only=True)
    """What the closures in it borrow for each call that is handed it."""


class Variable(NamedTuple):
    """A mutable binding that a closure uses. The closure's type names it, so its value needs no pointer."""

    name: str
    serial: int
    """Tells apart those of one name that one function knows."""
    type: Type
    is_changed: bool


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


class Frozen:
    """Any other compile-time value, in a form that is quick to compare."""

    def __init__(self, constant: Any, digest: bytes) -> None:
        self.constant, self.digest = constant, digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


class Literal(NamedTuple):
    """A value as a template argument. Its text keeps `0.0` and `-0.0` apart in keys."""

    type: Type
    value: "int | float | str | Frozen"
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def integer(self) -> int:
        assert isinstance(self.value, int)
        return self.value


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
    is_recursive: bool = False

    @property
    def is_vector(self) -> bool:
        return len(self.items) == 1 and type(self.items[0]) is Buffer

    def __str__(self) -> str:
        return self.info.name + write_arguments(self.info.arguments)


@record
class Closure(Aggregate):
    """Each lambda has its own type, so every call is direct. Its items are its copies, then the arguments so far."""

    name: str
    code: Hashable
    copied: tuple[str, ...]
    depth: int

    @property
    def given(self) -> int:
        return len(self.items) - len(self.copied)

    def __str__(self) -> str:
        return f"<closure {self.name}>" if self.name else "<closure>"


class UnionInfo(NamedTuple):
    item: Item | None
    """None for the union of some closures, which no text declares."""
    name: str
    arguments: tuple[Argument, ...]
    cases: tuple[str, ...]
    is_list: bool = False


@record
class Union(Type):
    info: UnionInfo
    payloads: tuple[Type | None, ...]
    is_shared: bool
    """It is recursive: a value points at a counted node, which never changes."""

    @property
    def is_choice(self) -> bool:
        return self.info.item is None

    def __str__(self) -> str:
        return (
            " or ".join(map(str, self.payloads))
            if self.is_choice
            else self.info.name + write_arguments(self.info.arguments)
        )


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


def intern(key: tuple[object, ...], make: Callable[[], Type]) -> Type:
    return _interned.get(key) or _interned.setdefault(key, make())


def traits_of(parts: Sequence[Type], **changed: object) -> dict[str, Any]:
    """The fields of `Type` for a value that holds these."""
    flags = ("owns_memory", "holds_borrow", "holds_exclusive", "holds_drop", "holds_unknown", "is_staged")
    traits = {flag: any(getattr(part, flag) for part in parts) for flag in flags}
    variables = merged(variable for part in parts for variable in part.variables)
    return {**traits, "size": 1 + sum(part.size for part in parts), "variables": variables, **changed}


def merged(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    """Each once, as changed if any changes it, and in one order."""
    in_order = sorted(variables, key=lambda variable: (variable.name, variable.serial, variable.is_changed))
    return tuple({variable[:2]: variable for variable in in_order}.values())


def types_among(arguments: Iterable[object]) -> list[Type]:
    return [argument for argument in arguments if isinstance(argument, Type)]


def tuple_of(items: tuple[Type, ...]) -> Type:
    return _interned.get(items) or _interned.setdefault(items, Tuple(**traits_of(items), items=items))


def struct_of(info: StructInfo, items: tuple[Type, ...]) -> Type:
    size = tuple_of(items).size + sum(argument.size for argument in types_among(info.arguments))
    drop = {"owns_memory": True, "holds_drop": True} if info.destructor else {}
    return intern((info, items), lambda: Struct(**traits_of(items, size=size, **drop), items=items, info=info))


def union_of(info: UnionInfo, payloads: tuple[Type | None, ...]) -> Type:
    """One that is not recursive itself. It is still shared if it is what lets a struct contain itself."""

    def make() -> Type:
        held = types_among(payloads)
        is_shared = any(map(_reaches_recursive_struct, held))
        traits = traits_of(held, **{"owns_memory": True} if is_shared else {})
        return Union(**traits, info=info, payloads=payloads, is_shared=is_shared)

    return intern((info, payloads), make)


def _reaches_recursive_struct(type_: Type) -> bool:
    return (type(type_) is Struct and type_.is_recursive) or any(map(_reaches_recursive_struct, held_in_place(type_)))


def closure_of(
    name: str,
    code: Hashable,
    copies: Sequence[tuple[str, Type]],
    given: Sequence[Type],
    depth: int,
    used: Iterable[Variable],
    is_staged: bool,
    holds_unknown: bool,
) -> Type:
    items, copied = (*(type_ for _, type_ in copies), *given), tuple([name for name, _ in copies])
    traits = traits_of(items, variables=merged([*used, *tuple_of(items).variables]))
    traits["is_staged"] |= is_staged
    traits["holds_unknown"] |= holds_unknown
    return intern(
        (code, items), lambda: Closure(**traits, items=items, name=name, code=code, copied=copied, depth=depth)
    )


def buffer_of(element: Type) -> Type:
    return intern(
        ("buffer", element),
        lambda: Buffer(**traits_of([element], owns_memory=True, size=element.size), element=element),
    )


def reference_to(target: Type, exclusive: bool) -> Type:
    key = ("&", target, exclusive)
    return _interned.get(key) or _interned.setdefault(
        key,
        Reference(
            False,
            True,
            exclusive,
            target.size,
            target,
            exclusive,
            holds_unknown=target.holds_unknown,
            is_staged=target.is_staged,
            variables=target.variables,
        ),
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
UNKNOWN = Basic(False, False, False, 1, "?", holds_unknown=True)
"""The type of what has an error already, or is never reached. It agrees with every type."""

NEVER = Basic(False, False, False, 1, "_")
"""It has no values: the elements of `[]`, where nothing says more. A union of it converts to one of any type."""
CODE = Basic(False, False, False, 1, "Code", is_staged=True)
TYPE = Basic(False, False, False, 1, "Type", is_staged=True)
LATER_NAME = Basic(False, False, False, 1, "(a run-time name)", is_staged=True)
"""Of a binding of the code that is being generated, as the generator sees it: only a quote can use it."""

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


def leaves_rank_open(type_: Type) -> bool:
    return any(tensor.rank == ANY_RANK for tensor in tensors_in(type_))


def tensors_in(type_: Type) -> Iterator[Tensor]:
    """Those that a type spells out, through tuples and borrows."""
    type_ = target_of(type_)
    if isinstance(type_, Tensor):
        yield type_
    elif isinstance(type_, Tuple):
        for item in type_.items:
            yield from tensors_in(item)


def held_in_place(type_: Type) -> Sequence[Type]:
    """The types one step inside a type. They end at a shared union, and so are finite."""
    if isinstance(type_, Aggregate):
        return type_.items
    if isinstance(type_, Union):
        return () if type_.is_shared else types_among(type_.payloads)
    return (type_.element,) if type(type_) is Buffer else (type_.target,) if type(type_) is Reference else ()


@cache
def depth_of(type_: Type) -> int:
    if isinstance(type_, Closure):
        return type_.depth
    is_recursive = (type(type_) is Struct and type_.is_recursive) or (type(type_) is Union and type_.is_shared)
    inner = (
        types_among(type_.info.arguments)
        if is_recursive and isinstance(type_, Struct | Union)
        else held_in_place(type_)
    )
    return 1 + max(map(depth_of, inner), default=0)


def numbers_in(type_: Type) -> list[Type]:
    if isinstance(element := element_of(type_), Integer | Float):
        return [element]
    parts = held_in_place(type_) if isinstance(type_, Tuple | Reference) else ()
    return [
        number
        for part in (types_among(type_.info.arguments) if isinstance(type_, Union) else parts)
        for number in numbers_in(part)
    ]


def destructor_of(type_: Type) -> Hashable | None:
    return type_.info.destructor if type(type_) is Struct else None


def destructors_in(type_: Type) -> Sequence[Hashable]:
    """Each `drop` that destroying a value of this type may call."""
    if not type_.holds_drop:
        return ()
    return list(filter(None, map(destructor_of, types_reached(type_, lambda part: part.holds_drop))))


def types_reached(type_: Type, is_followed: Callable[[Type], bool] = lambda part: True) -> Iterator[Type]:
    """It, and each that its values can hold, once. Recursive data is followed too."""
    reached = [type_]
    for holder in reached:  # The list grows.
        yield holder
        parts = types_among(holder.payloads) if isinstance(holder, Union) else held_in_place(holder)
        reached += [part for part in dict.fromkeys(parts) if is_followed(part) and part not in reached]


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
