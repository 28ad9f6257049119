"""The inputs of all queries, and the trees parsed from them."""

from collections.abc import Sequence
from typing import NamedTuple

from nadya.diagnostics.model import Item, Span, internal_error
from nadya.ir.types import Argument
from nadya.query.engine import Database, Input, Query
from nadya.syntax import tree
from nadya.syntax.parser import Parsed, parse


class GlobalName(NamedTuple):
    path: str
    name: str


class Instance(NamedTuple):
    """A `fun`, method or struct with all that its uses decide: the unit that is checked and compiled."""

    item: Item
    member: str = ""
    arguments: tuple[Argument, ...] = ()
    """For the template parameters; those of a method's struct come first."""
    ranks: tuple[int, ...] = ()
    """For the tensor parameters that leave theirs open."""

    @property
    def is_generic(self) -> bool:
        return bool(self.arguments or self.ranks)


class Import(NamedTuple):
    name: tuple[str, ...]
    """Its path, or its alias."""
    span: Span
    target: str | None
    """The module's file. If there is none, `problem` says why."""
    problem: str = ""
    hint: str = ""


@Input
def file_imports(database: Database, path: str) -> tuple[Import, ...]:
    """They never form a cycle."""
    return ()


@Input
def item_text(database: Database, item: Item) -> str:
    return ""


@Input
def file_items(database: Database, path: str) -> tuple[Item, ...]:
    return ()


@Input
def script_items(database: Database, path: str) -> tuple[Item, ...]:
    """The items that hold top-level statements, in order."""
    return ()


@Input
def defining_items(database: Database, name: GlobalName) -> tuple[Item, ...]:
    """An input and not a query over the file, so that an edit reaches only the users of the names it changes."""
    return ()


@Input
def file_names(database: Database, path: str) -> frozenset[str]:
    """All that its top level defines."""
    return frozenset()


@Query
def parsed(database: Database, item: Item) -> Parsed:
    try:
        return parse(item, item_text(database, item))
    except Exception as error:
        return Parsed((), (internal_error(error, item),))


class Declaration(NamedTuple):
    """A `fun` or `struct`, with what stands before it."""

    node: tree.Function | tree.Struct
    parameters: Sequence[tree.Node]
    """Those of its `template`."""
    attributes: Sequence[tree.Named]
    start: int

    @property
    def fields(self) -> list[tree.Binder]:
        members = self.node.members if isinstance(self.node, tree.Struct) else ()
        return [member for member in members if isinstance(member, tree.Binder)]

    @property
    def methods(self) -> "list[Declaration]":
        members = map(as_declaration, self.node.members) if isinstance(self.node, tree.Struct) else ()
        return [member for member in members if member and isinstance(member.node, tree.Function)]


def as_declaration(statement: tree.Node) -> Declaration | None:
    node, parameters, attributes = statement, list[tree.Node](), list[tree.Named]()
    while isinstance(node, tree.Attributed | tree.Template):
        if isinstance(node, tree.Attributed):
            attributes += node.attributes
            node = node.target
        else:
            parameters += node.parameters
            node = node.declaration
    is_declaration = isinstance(node, tree.Function | tree.Struct)
    return Declaration(node, parameters, attributes, statement.start) if is_declaration else None  # type: ignore[arg-type]


def declaration_of(database: Database, item: Item, member: str = "") -> Declaration | None:
    """That of an item, which always starts it, or that of one of its methods."""
    statements = parsed(database, item).statements
    declaration = as_declaration(statements[0]) if statements else None
    if declaration and member:
        return next((method for method in declaration.methods if method.node.name.text == member), None)
    return declaration


def method_names(database: Database, item: Item) -> list[str]:
    declaration = declaration_of(database, item)
    return list(dict.fromkeys(method.node.name.text for method in declaration.methods)) if declaration else []


def declared_in(database: Database, item: Item) -> list[Instance]:
    """An item's declaration and each of its methods, with no arguments."""
    members = ["", *method_names(database, item)] if declaration_of(database, item) else []
    return [Instance(item, member) for member in members]


def script_statements(database: Database, item: Item) -> list[tree.Node]:
    statements = parsed(database, item).statements[bool(declaration_of(database, item)) :]
    return [statement for statement in statements if type(statement) is not tree.Module]
