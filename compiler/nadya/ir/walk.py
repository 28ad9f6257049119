"""Visiting and rebuilding IR. Both follow the nodes' declared fields, so a new node needs no code here."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from typing import Any, TypeAlias, TypeVar

from nadya.ir import nodes as ir

Node: TypeAlias = ir.Expr | ir.Place | ir.Step | ir.Range | ir.Statement
N = TypeVar("N", bound=Node)


def parts(node: Node) -> list[Node]:
    """The expressions, places and steps directly inside a node, in the order of evaluation. No blocks."""
    found: list[Node] = []
    for name in _part_fields(type(node)):
        value = getattr(node, name)
        if type(value) is list or type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def descendants(node: Node) -> Iterator[Node]:
    """The node and all its parts, outermost first and from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(parts(node))


def blocks(statement: ir.Statement) -> list[ir.Block]:
    return [getattr(statement, name) for name in _block_fields(type(statement))]


def statements(block: ir.Block) -> Iterator[ir.Statement]:
    """Every statement, at any depth, in the order of the text."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        for name in reversed(_block_fields(type(statement))):
            pending += reversed(getattr(statement, name))


def defined_local(statement: ir.Statement) -> ir.Local | None:
    if type(statement) is ir.Let:
        return statement.local
    if type(statement) is ir.For:
        return statement.variable
    return statement.result if type(statement) is ir.Call or type(statement) is ir.BlockedSum else None


def changed(node: N, **fields: object) -> N:
    result = copy(node)
    for name, value in fields.items():
        setattr(result, name, value)
    return result


def map_parts(node: N, rewrite: Callable[[Any], Node]) -> N:
    """The node with each direct part rewritten; the node itself if none changes."""
    fields: dict[str, object] = {}
    for name in _part_fields(type(node)):
        value = getattr(node, name)
        if type(value) is list or type(value) is tuple:
            items = [rewrite(item) for item in value]
            if any(new is not old for new, old in zip(items, value)):
                fields[name] = tuple(items)
        elif value is not None and (new := rewrite(value)) is not value:
            fields[name] = new
    return changed(node, **fields) if fields else node


def map_blocks(statement: ir.Statement, rewrite: Callable[[ir.Block], ir.Block]) -> ir.Statement:
    names = _block_fields(type(statement))
    return changed(statement, **{name: rewrite(getattr(statement, name)) for name in names}) if names else statement


def with_body(function: ir.Function, body: ir.Block) -> ir.Function:
    return ir.Function(function.name, function.span, function.parameters, function.result, body, function.constants)


@cache
def _part_fields(node_type: type) -> tuple[str, ...]:
    return _fields_that_mention(node_type, ("nodes.Expr", "nodes.Place", "nodes.Step"))


@cache
def _block_fields(node_type: type) -> tuple[str, ...]:
    return _fields_that_mention(node_type, ("nodes.Statement",))


def _fields_that_mention(node_type: Any, words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        name for name, field in node_type.__dataclass_fields__.items() if any(w in str(field.type) for w in words)
    )
