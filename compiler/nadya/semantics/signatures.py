"""A function's signature: all that its callers may depend on."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import repeat
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.ir.types import (
    ANY_RANK,
    IDX,
    UNIT,
    UNKNOWN,
    Integer,
    Reference,
    Scalar,
    Tensor,
    Tuple,
    Type,
    reference_to,
    target_of,
    tensor_of,
    tuple_of,
)
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.sources import GlobalName, declared_function
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree

Size: TypeAlias = "int | str | tuple[str, Size, Size]"
"""An extent in a signature: a number, a name, or an operator with its operands."""

ANY_SIZE = "_"


class DeclaredShape(NamedTuple):
    fields: tuple[int, ...]
    extents: tuple[Size, ...]


class Passing(Enum):
    VALUE = auto()
    """A scalar or a borrow."""
    LENT = auto()
    OWNED = auto()
    """`mut p : T`"""
    EXCLUSIVE = auto()
    """`mut &p : T`, which takes `&x` as `&mut x`."""


class Parameter(NamedTuple):
    name: str
    type: Type
    passing: Passing
    shapes: tuple[DeclaredShape, ...]


class Signature(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    result: Type
    result_shapes: tuple[DeclaredShape, ...]

    @property
    def open_ranks(self) -> int:
        """How many tensors among the parameters leave their rank to the caller."""
        return sum(t.rank == ANY_RANK for parameter in self.parameters for t in tensors_in(parameter.type))

    def with_ranks(self, ranks: tuple[int, ...]) -> "Signature":
        """An open rank in the result is the highest of the parameters' open ranks, as in broadcasting."""
        if not ranks:
            return self
        remaining = iter(ranks)
        parameters = tuple(p._replace(type=fix_ranks(p.type, remaining)) for p in self.parameters)
        return self._replace(parameters=parameters, result=fix_ranks(self.result, repeat(max(ranks))))


class Instance(NamedTuple):
    """A function with a rank for each open one: the unit that is checked and compiled."""

    item: Item
    ranks: tuple[int, ...] = ()


@Query
def signature_of(database: Database, item: Item) -> Signature | None:
    node = declared_function(database, item)
    return SignatureReader(database, item).read(node) if node else None


def tensors_in(type_: Type) -> Iterator[Tensor]:
    type_ = target_of(type_)
    if isinstance(type_, Tensor):
        yield type_
    elif isinstance(type_, Tuple):
        for item in type_.items:
            yield from tensors_in(item)


def open_ranks_of(declared: Type, actual: Type) -> list[int]:
    """The ranks that `actual` has where `declared` leaves them open; 1 where it has no tensor."""
    declared, actual = target_of(declared), target_of(actual)
    if isinstance(declared, Tensor) and declared.rank == ANY_RANK:
        return [actual.rank if isinstance(actual, Tensor) else 1]
    if not isinstance(declared, Tuple):
        return []
    items = (actual.items if isinstance(actual, Tuple) else ()) + (UNKNOWN,) * len(declared.items)
    return [rank for pair in zip(declared.items, items) for rank in open_ranks_of(*pair)]


def fix_ranks(type_: Type, ranks: Iterator[int]) -> Type:
    match type_:
        case Tensor() if type_.rank == ANY_RANK:
            return tensor_of(type_.element, next(ranks))
        case Reference():
            return reference_to(fix_ranks(type_.target, ranks), type_.exclusive)
        case Tuple():
            return tuple_of(tuple(fix_ranks(item, ranks) for item in type_.items))
    return type_


def names_in(size: Size) -> Iterator[str]:
    if isinstance(size, str):
        yield size
    elif isinstance(size, tuple):
        yield from names_in(size[1])
        yield from names_in(size[2])


class SignatureReader:
    def __init__(self, database: Database, item: Item) -> None:
        self.database, self.item = database, item
        self.diagnostics: list[Diagnostic] = []
        self.extent_names: list[tree.Name] = []

    def read(self, node: tree.Function) -> Signature:
        parameters = tuple([self._parameter(parameter) for parameter in node.parameters])
        result, shapes = self._type(node.result) if node.result else (UNIT, ())
        signature = Signature(node.name.text, parameters, result, shapes)
        if node.result and any(t.rank == ANY_RANK for t in tensors_in(result)) and not signature.open_ranks:
            self.report(Code.TYPE_MISMATCH, node.result, "the result needs a rank, since no parameter leaves one open")
            signature = signature._replace(result=UNKNOWN, result_shapes=())
        seen: dict[str, Type] = {}
        for written, parameter in zip(node.parameters, parameters):
            if parameter.name in seen and parameter.name != "_":
                self.report(Code.DUPLICATE_NAME, written.name, f"there are two parameters named `{parameter.name}`")
            seen[parameter.name] = parameter.type
        for name in self.extent_names:
            if type(found := seen.get(name.text, IDX)) is not Integer and found is not UNKNOWN and name.text != "_":
                self.report(Code.TYPE_MISMATCH, name, f"an extent is an `idx`, but `{name.text}` is `{found}`")
        return signature

    def report(self, code: Code, node: tree.Node, message: str, hint: str = "") -> None:
        self.diagnostics.append(Diagnostic(code, Span(self.item, node.start, node.end), message, hint=hint))

    def is_declared(self, name: str) -> bool:
        return definition_of(self.database, GlobalName(self.item.path, name)).kind is Kind.REPORTED

    def _parameter(self, node: tree.Parameter) -> Parameter:
        name = node.name.text
        if node.type is None:
            self.report(Code.SYNTAX, node, f"expected a type for the parameter `{name}`", f"write `{name} : f32`")
            return Parameter(name, UNKNOWN, Passing.OWNED, ())
        type_, shapes = self._type(node.type)
        if node.ampersand and type_ is not UNKNOWN:
            type_ = reference_to(target_of(type_), node.mutable is not None)
            return Parameter(name, type_, Passing.EXCLUSIVE if node.mutable else Passing.VALUE, shapes)
        if node.mutable:
            return Parameter(name, type_, Passing.OWNED, shapes)
        is_small = isinstance(type_, Scalar | Reference) or type_ is UNKNOWN
        return Parameter(name, type_, Passing.VALUE if is_small else Passing.LENT, shapes)

    def _type(self, node: tree.Node) -> tuple[Type, tuple[DeclaredShape, ...]]:
        reader = TypeReader(self)
        type_ = reader.read(node)
        shapes = [DeclaredShape(fields, tuple(map(self._size, extents))) for fields, extents in reader.shapes]
        return type_, () if type_ is UNKNOWN else tuple(shapes)

    def _size(self, node: tree.Node) -> Size:
        match node:
            case tree.Name():
                self.extent_names.append(node)
                return node.text
            case tree.Number(text=text) if (digits := text.replace("_", "").removesuffix("i")).isdecimal():
                if len(digits) < 19:
                    return int(digits)
            case tree.Group():
                return self._size(node.inner)
            case tree.Binary() if node.operator.kind in ("+", "-", "*", "/", "%"):
                return node.operator.kind, self._size(node.left), self._size(node.right)
        self.report(
            Code.TYPE_MISMATCH, node, "an extent in a signature is made of names, whole numbers and `+ - * / %`"
        )
        return ANY_SIZE
