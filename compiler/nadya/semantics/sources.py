"""The inputs of all queries, and the trees parsed from them."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import GeneratedItem, Item, Span
from nadya.files import CORE_FOLDER, read_source
from nadya.ir.types import Argument, Variable, merged, types_among
from nadya.query.engine import Database, Input, Query
from nadya.syntax import tree
from nadya.syntax.items import split_items
from nadya.syntax.parser import Parsed, parse_or_report

PRELUDE = CORE_FOLDER + "Prelude.ndy"
PRELUDE_NAMES = ("Option", "Some", "None", "List")


class GlobalName(NamedTuple):
    path: str
    name: str
    version: Item | None = None
    """Where several items define or store it, the one after which it is meant."""


class Instance(NamedTuple):
    """A `fun`, method, struct, union or case with all that its uses decide: the unit that is checked and compiled."""

    item: Item
    member: str = ""
    arguments: tuple[Argument, ...] = ()
    """For the template parameters; those of a method's struct come first."""
    ranks: tuple[int, ...] = ()
    """For the tensor parameters that leave theirs open."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        return merged(variable for type_ in types_among(self.arguments) for variable in type_.variables)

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
    return item_text(database, item.original) if isinstance(item, GeneratedItem) else _prelude().get(item, "")


@Input
def file_items(database: Database, path: str) -> tuple[Item, ...]:
    return ()


Part: TypeAlias = tuple[Item, ...]
"""A short run of a file's items. A query over the file goes through its parts, so that an edit repeats only one."""


@Input
def file_parts(database: Database, path: str) -> tuple[Part, ...]:
    return ()


@Input
def script_items(database: Database, path: str) -> tuple[Item, ...]:
    """The items that hold top-level statements, in order."""
    return ()


@Input
def defining_items(database: Database, name: GlobalName) -> tuple[Item, ...]:
    """An input and not a query over the file, so that an edit reaches only the users of the names it changes."""
    return (
        tuple([item for item in _prelude() if name.name in _names_in(database, item)]) if name.path == PRELUDE else ()
    )


def _names_in(database: Database, item: Item) -> list[str]:
    return [name.text for statement in parsed(database, item).statements for name in tree.defined_names(statement)]


@cache
def _prelude() -> dict[Item, str]:
    """No file imports it, so it is the default of the inputs."""
    texts = split_items(read_source(PRELUDE))
    lines = accumulate([text.count("\n") for text in texts], initial=0)
    return {Item(PRELUDE, line): text for line, text in zip(lines, texts)}


@Input
def file_names(database: Database, path: str) -> frozenset[str]:
    """All that its top level defines."""
    return frozenset()


@Query
def parsed(database: Database, item: Item) -> Parsed:
    return parse_or_report(item, item_text(database, item))


def nodes_at(database: Database, item: Item, offset: int) -> list[tree.Node]:
    """Those that touch an offset, outermost first."""
    return tree.nodes_at(parsed(database, item).statements, offset)


class Declaration(NamedTuple):
    """A `fun`, `struct`, `type` or case, with what stands before it."""

    node: tree.Function | tree.Struct | tree.Union | tree.Case
    parameters: Sequence[tree.Node]
    """Those of its `template`."""
    attributes: Sequence[tree.Named]
    start: int

    @property
    def fields(self) -> list[tree.Binder]:
        if isinstance(self.node, tree.Case):
            parts = tree.factors_of(self.node.payload) if self.node.payload else []
            return [tree.Binder(p.start, p.end, tree.Name(p.start, p.end, str(at)), p) for at, p in enumerate(parts)]
        members = self.node.members if isinstance(self.node, tree.Struct) else ()
        return [member for member in members if isinstance(member, tree.Binder)]

    @property
    def methods(self) -> "list[Declaration]":
        members = map(as_declaration, self.node.members) if isinstance(self.node, tree.Struct) else ()
        return [member for member in members if member and isinstance(member.node, tree.Function)]

    @property
    def cases(self) -> "list[Declaration]":
        return (
            [Declaration(case, (), (), case.start) for case in self.node.cases]
            if isinstance(self.node, tree.Union)
            else []
        )


def as_declaration(statement: tree.Node) -> Declaration | None:
    node, parameters, attributes = statement, list[tree.Node](), list[tree.Named]()
    while isinstance(node, tree.Attributed | tree.Template):
        if isinstance(node, tree.Attributed):
            attributes += node.attributes
            node = node.target
        else:
            parameters += node.parameters
            node = node.declaration
    if isinstance(node, tree.Union):
        parameters += [tree.Binder(name.start, name.end, name, None) for name in node.parameters]
    is_declaration = isinstance(node, tree.Function | tree.Struct | tree.Union)
    return Declaration(node, parameters, attributes, statement.start) if is_declaration else None  # type: ignore[arg-type]


def declaration_of(database: Database, item: Item, member: str = "") -> Declaration | None:
    """That of an item, which always starts it, or that of one of its methods or cases."""
    if member:
        return _members_of(database, item).get(member)
    statements = parsed(database, item).statements
    return as_declaration(statements[0]) if statements else None


@Query
def _members_of(database: Database, item: Item) -> dict[str, Declaration]:
    """Of two with one name, the first counts."""
    declaration = declaration_of(database, item)
    members = declaration.methods or declaration.cases if declaration else []
    return {member.node.name.text: member for member in reversed(members)}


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


@Query
def name_span(database: Database, declared: Instance) -> Span:
    declaration = declaration_of(database, declared.item, declared.member)
    name = declaration.node.name if declaration else tree.Node(0, 0)
    return Span(declared.item, name.start, name.end)
