"""A function's signature: all that its callers may depend on."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import repeat
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic
from nadya.files import is_core
from nadya.ir.types import (
    ANY_RANK,
    IDX,
    UNIT,
    UNKNOWN,
    Integer,
    Literal,
    Reference,
    Scalar,
    Tensor,
    Tuple,
    Type,
    Union,
    leaves_rank_open,
    reference_to,
    target_of,
    tensor_of,
    tensors_in,
    tuple_of,
)
from nadya.ir.unions import closures_of
from nadya.query.engine import Database, Query
from nadya.semantics.name_scope import CIRCULAR
from nadya.semantics.nesting import TOO_DEEP
from nadya.semantics.sources import Declaration, Instance
from nadya.semantics.templates import SELF
from nadya.semantics.type_scope import TypeScope
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree

Size: TypeAlias = "int | str | tuple[str, Size, Size]"
"""An extent in a signature: a number, a name, or an operator with its operands."""

ANY_SIZE = "_"


class DeclaredShape(NamedTuple):
    fields: tuple[int, ...]
    extents: tuple[Size, ...]
    path: str
    """The file whose constants the extents may name."""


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
    is_constructor: bool = False
    default: int | None = None
    """What its last argument is if it is left out. Only the core library can say so."""
    case: int | None = None
    """Set for the constructor of a union."""
    cycles: tuple[Diagnostic, ...] = ()
    """Reading it again would not show these."""

    @property
    def open_ranks(self) -> int:
        """How many tensors among the parameters leave their rank to the caller."""
        tensors = [tensor for parameter in self.parameters for tensor in tensors_in(parameter.type)]
        return 0 if self.is_constructor else sum(tensor.rank == ANY_RANK for tensor in tensors)

    def with_ranks(self, ranks: tuple[int, ...]) -> "Signature":
        """An open rank in the result is the highest of the parameters' open ranks, as in broadcasting."""
        if not ranks:
            return self
        remaining = iter(ranks)
        parameters = tuple(p._replace(type=_fix_ranks(p.type, remaining)) for p in self.parameters)
        return self._replace(parameters=parameters, result=_fix_ranks(self.result, repeat(max(ranks))))


@Query
def signature_of(database: Database, instance: Instance) -> Signature:
    """With its ranks left open. That of a struct is that of its constructor."""
    scope = TypeScope(database, instance.item)
    signature = SignatureReader(scope).read(scope.enter(instance), instance)
    return signature._replace(cycles=tuple([d for d in scope.diagnostics if d.message in (CIRCULAR, TOO_DEEP)]))


def is_lent(type_: Type) -> bool:
    """To a closure. It gets anything else as a value of its own."""
    return type_.owns_memory and (type_.holds_drop or not type_.holds_exclusive)


def open_ranks_of(declared: Type, actual: Type) -> list[int]:
    """The ranks that `actual` has where `declared` leaves them open; 1 where it has no tensor."""
    declared, actual = target_of(declared), target_of(actual)
    if isinstance(declared, Tensor) and declared.rank == ANY_RANK:
        return [actual.rank if isinstance(actual, Tensor) else 1]
    if not isinstance(declared, Tuple):
        return []
    items = (actual.items if isinstance(actual, Tuple) else ()) + (UNKNOWN,) * len(declared.items)
    return [rank for pair in zip(declared.items, items) for rank in open_ranks_of(*pair)]


def with_ranks_of(declared: Type, actual: Type) -> Type:
    ranks = open_ranks_of(declared, actual)
    return _fix_ranks(declared, iter(ranks)) if ranks else declared


def _fix_ranks(type_: Type, ranks: Iterator[int]) -> Type:
    match type_:
        case Tensor() if type_.rank == ANY_RANK:
            return tensor_of(type_.element, next(ranks))
        case Reference():
            return reference_to(_fix_ranks(type_.target, ranks), type_.exclusive)
        case Tuple():
            return tuple_of(tuple(_fix_ranks(item, ranks) for item in type_.items))
    return type_


def names_in(size: Size) -> Iterator[str]:
    if isinstance(size, str):
        yield size
    elif isinstance(size, tuple):
        yield from names_in(size[1])
        yield from names_in(size[2])


class SignatureReader:
    def __init__(self, scope: TypeScope) -> None:
        self.scope, self.report = scope, scope.report
        self.extent_names: list[tree.Name] = []
        self.unbound_names: set[str] = set()
        """The extents of tensors whose type is unknown, which the body may use all the same."""

    def read(self, declaration: Declaration, instance: Instance) -> Signature:
        if isinstance(declaration.node, tree.Function):
            return self._function(declaration.node, instance)._replace(default=self._default(declaration))
        fields = []
        for field in declaration.fields:
            assert field.type, "the grammar gives each field a type"
            type_, shapes = self._type(field.type)
            fields.append(Parameter(field.name.text, type_, Passing.OWNED, shapes))
        name, result = declaration.node.name.text, self.scope.own_type()
        case = result.info.cases.index(name) if instance.member and isinstance(result, Union) else None
        return Signature(name, tuple(fields), result, (), is_constructor=True, case=case)

    def _default(self, declaration: Declaration) -> int | None:
        written = [attribute.value for attribute in declaration.attributes if attribute.name.text == "Default"]
        is_given = written and is_core(self.scope.item.path)
        return int(written[0].text) if is_given and isinstance(written[0], tree.Number) else None

    def _function(self, node: tree.Function, instance: Instance) -> Signature:
        has_self = bool(instance.member and node.parameters and node.parameters[0].name.text == SELF)
        parameters = tuple([self._parameter(p, has_self and p is node.parameters[0]) for p in node.parameters])
        result, shapes = self._type(node.result) if node.result else (UNIT, ())
        signature = Signature(node.name.text, parameters, result, shapes)
        if node.result and leaves_rank_open(result) and not signature.open_ranks:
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

    def _parameter(self, node: tree.Parameter, is_self: bool) -> Parameter:
        name = node.name.text
        if node.type is None and not is_self:
            hint = "only the first parameter of a method can be `self`" if name == SELF else f"write `{name} : f32`"
            self.report(Code.SYNTAX, node, f"expected a type for the parameter `{name}`", hint)
            return Parameter(name, UNKNOWN, Passing.OWNED, ())
        if node.type and is_self:
            self.report(Code.SYNTAX, node.type, "`self` takes no type", "write `&self`, `&mut self` or `mut self`")
        type_, shapes = self._type(node.type) if node.type and not is_self else (self.scope.own_type(), ())
        if node.ampersand and type_ is not UNKNOWN:
            type_ = reference_to(target_of(type_), node.mutable is not None)
            return Parameter(name, type_, Passing.EXCLUSIVE if node.mutable else Passing.VALUE, shapes)
        if node.mutable:
            return Parameter(name, type_, Passing.EXCLUSIVE if node.ampersand else Passing.OWNED, shapes)
        # A closure that is only lent could not use its exclusive borrows.
        is_small = (
            isinstance(type_, Scalar | Reference) or type_ is UNKNOWN or bool(closures_of(type_) and not is_lent(type_))
        )
        return Parameter(name, type_, Passing.VALUE if is_small else Passing.LENT, shapes)

    def _type(self, node: tree.Node) -> tuple[Type, tuple[DeclaredShape, ...]]:
        reader = TypeReader(self.scope)
        type_ = reader.read(node)
        shapes = [
            DeclaredShape(fields, tuple(map(self._size, extents)), self.scope.item.path)
            for fields, extents in reader.shapes
        ]
        if type_ is UNKNOWN:
            self.unbound_names.update(size for shape in shapes for size in shape.extents if isinstance(size, str))
        return type_, () if type_ is UNKNOWN else tuple(shapes)

    def _size(self, node: tree.Node) -> Size:
        match node:
            case tree.Name() | tree.Member() | tree.Splice() if (
                not isinstance(node, tree.Name) or node.text in self.scope.arguments
            ):
                value = self.scope.fixed_value(node, IDX)
                return value.integer if isinstance(value, Literal) else ANY_SIZE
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
