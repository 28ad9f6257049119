"""Reads a tree as a type."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from nadya.diagnostics.codes import Code
from nadya.ir.types import (
    ANY_RANK,
    SCALARS,
    STRING,
    UNKNOWN,
    Reference,
    Scalar,
    Type,
    reference_to,
    tensor_of,
    tuple_of,
)
from nadya.limits import MAX_RANK
from nadya.syntax import tree

_NAMED: dict[str, Type] = {**SCALARS, "string": STRING}
_FOREIGN = {"int": "i32", "float": "f32", "double": "f64", "usize": "idx", "str": "string", "String": "string"}
_LATER = frozenset({"Option", "Code", "Type", "rtType"})


class Reporter(Protocol):
    def report(self, code: Code, node: tree.Node, message: str, hint: str = "") -> None: ...

    def is_declared(self, name: str) -> bool: ...


class WrittenShape(NamedTuple):
    fields: tuple[int, ...]
    """The tuple elements that lead to the tensor."""
    extents: Sequence[tree.Node]


class TypeReader:
    """Reads one type, and collects the extents written in it."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.shapes: list[WrittenShape] = []

    def read(self, node: tree.Node, fields: tuple[int, ...] = ()) -> Type:
        match node:
            case tree.Name():
                return self._named(node)
            case tree.Generic(base=tree.Name(text="tensor")):
                return self._tensor(node, fields)
            case tree.Borrow():
                target = self.read(node.operand, fields)
                if isinstance(target, Reference):
                    return self._fail(Code.TYPE_MISMATCH, node, "there is no borrow of a borrow", "write one `&`")
                return target if target is UNKNOWN else reference_to(target, node.mutable is not None)
            case tree.Group():
                return self.read(node.inner, fields)
            case tree.TupleOf() if len(node.items) < 2:
                return self._tuple(node.items, fields)
            case tree.Binary() if node.operator.kind == "*":
                return self._tuple(_factors(node), fields)
            case tree.Generic(base=tree.Name(text=name) as base) if name not in _NAMED:
                return self._named(base)
            case tree.Member() | tree.Generic(base=tree.Member()):
                return self._named(_path_root(node))
            case tree.Splice() | tree.Call():
                return self._fail(Code.UNSUPPORTED, node, "computed types are not supported yet")
        return self._fail(Code.TYPE_MISMATCH, node, "expected a type, such as `f32`, `i32 * i32` or `tensor<f32, 2>`")

    def _fail(self, code: Code, node: tree.Node, message: str, hint: str = "") -> Type:
        self.reporter.report(code, node, message, hint)
        return UNKNOWN

    def _named(self, node: tree.Node) -> Type:
        name = node.text if isinstance(node, tree.Name) else ""
        if name in _NAMED:
            return _NAMED[name]
        if name == "tensor":
            return self._fail(Code.TYPE_MISMATCH, node, "`tensor` needs an element type", "write `tensor<f32, 2>`")
        if name in _LATER:
            return self._fail(Code.UNSUPPORTED, node, f"`{name}` is not supported yet")
        if self.reporter.is_declared(name):
            return UNKNOWN
        hint = f"did you mean `{_FOREIGN[name]}`?" if name in _FOREIGN else ""
        return self._fail(Code.UNKNOWN_NAME, node, f"there is no type named `{name}`", hint)

    def _tuple(self, nodes: Sequence[tree.Node], fields: tuple[int, ...]) -> Type:
        items = tuple([self.read(item, (*fields, position)) for position, item in enumerate(nodes)])
        return UNKNOWN if UNKNOWN in items else tuple_of(items)

    def _tensor(self, node: tree.Generic, fields: tuple[int, ...]) -> Type:
        element = self.read(node.arguments[0])
        if element is UNKNOWN:
            return UNKNOWN
        if not isinstance(element, Scalar):
            return self._fail(
                Code.TYPE_MISMATCH, node.arguments[0], f"a tensor holds numbers or bools, not `{element}`"
            )
        match node.arguments[1:]:
            case []:
                return tensor_of(element, ANY_RANK)
            case [tree.Number(text=text)] if text.isdecimal():
                rank = int(text[:9])
            case [tree.TupleOf(items=extents)]:
                rank = len(extents)
                self.shapes.append(WrittenShape(fields, extents))
            case [tree.Group(inner=extent)]:
                rank = 1
                self.shapes.append(WrittenShape(fields, [extent]))
            case _:
                return self._fail(Code.TYPE_MISMATCH, node, "expected a rank such as `2`, or extents such as `(m, n)`")
        if not 1 <= rank <= MAX_RANK:
            return self._fail(Code.LIMIT, node, f"the rank of a tensor is from 1 to {MAX_RANK}")
        return tensor_of(element, rank)


def _factors(node: tree.Node) -> list[tree.Node]:
    factors = []
    while isinstance(node, tree.Binary) and node.operator.kind == "*":
        factors.append(node.right)
        node = node.left
    return [node, *reversed(factors)]


def _path_root(node: tree.Node) -> tree.Node:
    while isinstance(node, tree.Member | tree.Generic):
        node = node.base
    return node
