"""The syntax tree. Nodes are never changed once built, and their offsets are relative to their item."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from nadya.diagnostics.model import Item
from nadya.records import record
from nadya.syntax.tokens import Token

N = TypeVar("N", bound="Node")


@record
class Node:
    start: int
    end: int


@record
class Name(Node):
    text: str


@record
class Number(Node):
    text: str


@record
class Text(Node):
    """A string literal, with its quotes and escapes."""

    text: str


@record
class Boolean(Node):
    text: str


@record
class Group(Node):
    inner: Node


@record
class TupleOf(Node):
    items: Sequence[Node]


@record
class ListOf(Node):
    items: Sequence[Node]


@record
class Elements(Node):
    """`{1, 2, 3}`"""

    items: Sequence[Node]


@record
class Unary(Node):
    operator: Token
    operand: Node


@record
class Binary(Node):
    left: Node
    operator: Token
    right: Node


@record
class Borrow(Node):
    mutable: Token | None
    operand: Node


@record
class Call(Node):
    callee: Node
    arguments: Sequence[Node]


@record
class Apply(Node):
    """`f a` or `f <| a`"""

    callee: Node
    argument: Node


@record
class Named(Node):
    """`keep: true`, as an argument or an attribute."""

    name: Name
    value: Node | None


@record
class Index(Node):
    base: Node
    axes: Sequence[Node]


@record
class Range(Node):
    first: Node | None
    stop: Node | None
    step: Node | None


@record
class Member(Node):
    base: Node
    name: Name


@record
class Generic(Node):
    base: Node
    arguments: Sequence[Node]


@record
class Block(Node):
    statements: Sequence[Node]


@record
class If(Node):
    condition: Node
    then: Node
    otherwise: Node | None


@record
class While(Node):
    condition: Node
    body: Node


@record
class For(Node):
    variable: Name
    first: Node
    stop: Node
    step: Node | None
    body: Node


@record
class Jump(Node):
    keyword: Token


@record
class Return(Node):
    value: Node | None


@record
class Assign(Node):
    target: Node
    value: Node


@record
class Binder(Node):
    name: Name
    type: Node | None


@record
class Let(Node):
    mutable: Token | None
    binders: Sequence[Node]
    values: Sequence[Node]


@record
class LetFunction(Node):
    recursive: Token | None
    name: Name
    parameters: Sequence[Node]
    body: Node


@record
class Lambda(Node):
    parameters: Sequence[Node]
    body: Block


@record
class Arm(Node):
    patterns: Sequence[Node]
    body: Node


@record
class Match(Node):
    subjects: Sequence[Node]
    arms: Sequence[Arm]


@record
class Quote(Node):
    statements: Sequence[Node]


@record
class Splice(Node):
    statements: Sequence[Node]


@record
class FastMath(Node):
    keyword: Token
    rewrites: Sequence[Name]
    body: Node


@record
class Parameter(Node):
    mutable: Token | None
    ampersand: Token | None
    name: Name
    type: Node | None


@record
class Function(Node):
    name: Name
    parameters: Sequence[Parameter]
    result: Node | None
    body: Block


@record
class Struct(Node):
    name: Name
    members: Sequence[Node]


@record
class Case(Node):
    name: Name
    payload: Node | None


@record
class Union(Node):
    name: Name
    parameters: Sequence[Name]
    cases: Sequence[Case]


@record
class Template(Node):
    parameters: Sequence[Node]
    declaration: Node


@record
class Attributed(Node):
    attributes: Sequence[Named]
    target: Node


@record
class Module(Node):
    path: Sequence[Name]
    alias: Name | None


@record
class Broken(Node):
    """A statement with a syntax error. It still defines its names, so that their uses are not errors too."""

    names: Sequence[Name]
    guesses: frozenset[str]
    """Names that it may define, or that may exist already, as in `x = 1`."""


@record
class Generated(Node):
    """What a splice in a quote has become. Its statements' offsets are those of `item`. No parser makes one."""

    item: Item
    statements: Sequence[Node]


@record
class Value(Node):
    """A compile-time value in generated code."""

    value: Hashable


def children(node: Node) -> Iterator[Node]:
    for field in node.__match_args__:
        value = getattr(node, field)
        if isinstance(value, Node):
            yield value
        elif isinstance(value, list):
            yield from value


def descendants(node: Node) -> Iterator[Node]:
    """The node and all that it holds, outermost first and from left to right."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(list(children(node)))


def nodes_at(statements: Iterable[Node], offset: int) -> list[Node]:
    """Those that touch an offset, outermost first. Of two neighbours that do, the later counts."""
    path: list[Node] = []
    while touching := [node for node in statements if node.start <= offset <= node.end]:
        path.append(last := touching[-1])
        if type(last) is Block:  # It may be very long.
            after = bisect_right(last.statements, offset, key=lambda statement: statement.start)
            statements = last.statements[max(after - 1, 0) : after]
        else:
            statements = children(last)
    return path


def rebuilt(node: N, change: Callable[[Node], Node]) -> N:
    """A copy, with each child changed."""
    parts = [getattr(node, field) for field in node.__match_args__]
    make: Callable[..., N] = type(node)
    return make(
        *[change(p) if isinstance(p, Node) else [change(i) for i in p] if isinstance(p, list) else p for p in parts]
    )


def callee_and_arguments(node: Call | Apply) -> tuple[Node, Sequence[Node]]:
    if isinstance(node, Call):
        return ungrouped(node.callee), node.arguments
    callee, arguments = ungrouped(node), []
    while type(callee) is Apply:
        arguments.append(callee.argument)
        callee = callee.callee
    return ungrouped(callee), arguments[::-1]


def base_and_types(node: Node) -> tuple[Node, Sequence[Node]]:
    """Of `f<T>`, and of a plain `f`."""
    return (node.base, node.arguments) if isinstance(node, Generic) else (node, ())


def factors_of(node: Node) -> list[Node]:
    factors = []
    while isinstance(node, Binary) and node.operator.kind == "*":
        factors.append(node.right)
        node = node.left
    return [node, *reversed(factors)]


def ungrouped(node: Node) -> Node:
    while type(node) is Group:
        node = node.inner
    return node


def path_text(node: Node) -> str:
    """A name, or a path such as `core::Vector`; `…` for any other part."""
    if type(node) is Member:
        return f"{path_text(node.base)}::{node.name.text}"
    return node.text if type(node) is Name else "…"


def defined_names(node: Node) -> list[Name]:
    """The names that a statement or binder brings into scope."""
    match node:
        case Binder() | Function() | LetFunction() | Struct():
            return [node.name]
        case Let(binders=parts) | TupleOf(items=parts):
            return [name for part in parts for name in defined_names(part)]
        case Union():
            return [node.name, *(case.name for case in node.cases)]
        case Template(declaration=inner) | Attributed(target=inner):
            return defined_names(inner)
        case Broken():
            return list(node.names)
    return []


def closure_bound_by(node: Node) -> LetFunction | Lambda | None:
    """Of `let f x = …` and of `let f = lambda …`."""
    if isinstance(node, Let) and not node.mutable and len(node.binders) == 1 and isinstance(node.values[0], Lambda):
        return node.values[0]
    return node if isinstance(node, LetFunction) else None
