"""Reads a tree as a type."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from nadya.diagnostics.codes import Code
from nadya.ir.types import (
    ANY_RANK,
    IDX,
    UNKNOWN,
    Argument,
    Literal,
    Scalar,
    Type,
    reference_to,
    target_of,
    tensor_of,
    tuple_of,
)
from nadya.limits import MAX_RANK, MAX_TYPE_SIZE
from nadya.syntax import tree

RANK_LIMIT = f"the rank of a tensor is from 1 to {MAX_RANK}"


class Scope(Protocol):
    """What the names in a type mean. Each method reports its own errors."""

    def report(self, code: Code, where: tree.Node, message: str, hint: str = "") -> None: ...

    def named_type(self, node: tree.Node, arguments: Sequence[tree.Node]) -> Type: ...

    def fixed_value(self, node: tree.Node, type_: Type | None) -> Argument: ...

    def computed_type(self, node: tree.Node) -> Type: ...


class WrittenShape(NamedTuple):
    fields: tuple[int, ...]
    """The tuple elements that lead to the tensor."""
    extents: Sequence[tree.Node]


class TypeReader:
    """Reads one type, and collects the extents written in it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.shapes: list[WrittenShape] = []

    def read(self, node: tree.Node, fields: tuple[int, ...] = ()) -> Type:
        match node:
            case tree.Name() | tree.Member():
                return self.scope.named_type(node, ())
            case tree.Generic(base=tree.Name(text="tensor")):
                return self._tensor(node, fields)
            case tree.Borrow():
                target = self.read(node.operand, fields)
                if isinstance(tree.ungrouped(node.operand), tree.Borrow):
                    return self._fail(Code.TYPE_MISMATCH, node, "there is no borrow of a borrow", "write one `&`")
                # `&T` of a template's borrow is a borrow of its target, as `&r` is.
                return target if target is UNKNOWN else reference_to(target_of(target), node.mutable is not None)
            case tree.Group():
                return self.read(node.inner, fields)
            case tree.TupleOf() if len(node.items) < 2:
                return self._tuple(node.items, fields)
            case tree.Binary() if node.operator.kind == "*":
                return self._tuple(tree.factors_of(node), fields)
            case tree.Generic():
                return self.scope.named_type(node.base, node.arguments)
            case tree.Call(callee=tree.Name(text="rtType"), arguments=[inner]):
                return self.read(inner, fields)
            case tree.Splice() | tree.Call() | tree.Generated() | tree.Value():
                return self.scope.computed_type(node)
        return self._fail(Code.TYPE_MISMATCH, node, "expected a type, such as `f32`, `i32 * i32` or `tensor<f32, 2>`")

    def _fail(self, code: Code, node: tree.Node, message: str, hint: str = "") -> Type:
        self.scope.report(code, node, message, hint)
        return UNKNOWN

    def _tuple(self, nodes: Sequence[tree.Node], fields: tuple[int, ...]) -> Type:
        items = tuple([self.read(item, (*fields, position)) for position, item in enumerate(nodes)])
        if sum(item.size for item in items) > MAX_TYPE_SIZE:
            return self._fail(Code.LIMIT, nodes[0], f"a tuple has at most {MAX_TYPE_SIZE} parts")
        return UNKNOWN if UNKNOWN in items else tuple_of(items)

    def _tensor(self, node: tree.Generic, fields: tuple[int, ...]) -> Type:
        element = self.read(node.arguments[0])
        if not isinstance(element, Scalar) and element is not UNKNOWN:
            message = f"a tensor holds numbers or bools, not `{element}`"
            element = self._fail(Code.TYPE_MISMATCH, node.arguments[0], message)
        match node.arguments[1:]:
            case []:
                return tensor_of(element, ANY_RANK) if isinstance(element, Scalar) else UNKNOWN
            case [tree.Number(text=text)] if text.isdecimal():
                rank = int(text[:9])
            case [tree.TupleOf(items=extents)]:
                rank = len(extents)
                self.shapes.append(WrittenShape(fields, extents))
            case [tree.Group(inner=extent)]:
                rank = 1
                self.shapes.append(WrittenShape(fields, [extent]))
            case [
                tree.Name()
                | tree.Member()
                | tree.Binary()
                | tree.Call()
                | tree.Splice()
                | tree.Value()
                | tree.Generated() as written
            ]:
                if not isinstance(value := self.scope.fixed_value(written, IDX), Literal):
                    return UNKNOWN
                rank = value.integer
            case _:
                return self._fail(Code.TYPE_MISMATCH, node, "expected a rank such as `2`, or extents such as `(m, n)`")
        if not 1 <= rank <= MAX_RANK:
            return self._fail(Code.LIMIT, node, RANK_LIMIT)
        return tensor_of(element, rank) if isinstance(element, Scalar) else UNKNOWN
