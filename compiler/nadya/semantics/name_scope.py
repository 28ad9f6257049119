"""What names and paths mean in one declaration, and the values that are known while it is checked."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Fix, Item, Note, Span, respelling
from nadya.ir import nodes as ir
from nadya.ir.types import BOOL, IDX, SCALARS, STRING, UNKNOWN, Argument, Integer, Literal, Struct, Type
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import (
    Definition,
    Kind,
    definition_of,
    modules_in_scope,
    script_positions,
    statements_defining,
)
from nadya.semantics.sources import GlobalName, Instance
from nadya.semantics.spelling import INTEGER_OPERATORS, compute_integer, literal, read_number, read_text
from nadya.semantics.suggestions import similar_globals, similar_names
from nadya.syntax import tree

NAMED_TYPES: dict[str, Type] = {**SCALARS, "string": STRING}

AT_RUN_TIME = Literal(UNKNOWN, 0, "_")
"""The argument for a template parameter that is only an extent, and that the call does not fix."""

_MOST_MISTAKES_GUESSED_AT = 20


class FieldName(NamedTuple):
    struct: Struct
    position: int


class ModuleName(NamedTuple):
    path: str


Target: TypeAlias = ir.Local | Instance | FieldName | ModuleName | str


class Mention(NamedTuple):
    """A name in the text. A string stands for a built-in."""

    span: Span
    target: Target


class InModule(NamedTuple):
    path: str | None
    """None if the import failed."""
    name: str
    """Empty for the module itself."""


class NameScope:
    def __init__(self, database: Database, item: Item) -> None:
        self.database, self.item = database, item
        self.diagnostics: list[Diagnostic] = []
        self.mentions: list[Mention] = []
        self.arguments: dict[str, Argument] = {}
        """Those of the template. UNKNOWN stands for any."""
        self.names: dict[str, ir.Local] = {}
        self.is_constant = False

    def span(self, node: tree.Node) -> Span:
        return Span(self.item, node.start, node.end)

    def report(
        self,
        code: Code,
        where: tree.Node | Span,
        message: str,
        hint: str = "",
        related: tuple[Note, ...] = (),
        fixes: tuple[Fix, ...] = (),
    ) -> None:
        span = where if isinstance(where, Span) else self.span(where)
        self.diagnostics.append(Diagnostic(code, span, message, "", related, hint, fixes))

    def report_unknown(self, where: tree.Node | Span, message: str, meant: Sequence[str], hint: str = "") -> None:
        """`meant` is what could stand in its place, the likeliest first. `hint` is for when nothing could."""
        span = where if isinstance(where, Span) else self.span(where)
        fixes = tuple(respelling(span, text) for text in meant)
        self.report(Code.UNKNOWN_NAME, span, message, f"did you mean `{meant[0]}`?" if meant else hint, (), fixes)

    def similar(self, name: str, path: str, *others: Iterable[str]) -> list[str]:
        """Among a file's top-level names, and some others."""
        if len(self.diagnostics) > _MOST_MISTAKES_GUESSED_AT:
            return []
        return similar_names(name, chain(similar_globals(self.database, GlobalName(path, name)), *others))

    def definition(self, name: str) -> Definition:
        definition = definition_of(self.database, GlobalName(self.item.path, name))
        if self.is_constant and definition.kind in (Kind.CONSTANT, Kind.MUTABLE) and definition.item:
            # As in the script, only earlier ones count, which also keeps constants free of cycles.
            positions = script_positions(self.database, self.item.path)
            if positions.get(definition.item, -1) >= positions.get(self.item, -1):
                return Definition(Kind.NOTHING)
        return definition

    def in_module(self, node: tree.Node) -> InModule | None:
        """What a path means, if it is an imported module or a name in one. A local hides a module."""
        segments, root = list[str](), node
        while type(root) is tree.Member:
            segments.insert(0, root.name.text)
            root = root.base
        if type(root) is not tree.Name or root.text in self.names:
            return None
        modules, whole = modules_in_scope(self.database, self.item.path), (root.text, *segments)
        if whole in modules:
            return InModule(modules[whole], "")
        if whole[:-1] not in modules or not isinstance(node, tree.Member):
            return None
        if path := modules[whole[:-1]]:
            self.mentions.append(Mention(self.span(node.base), ModuleName(path)))
        return InModule(path, whole[-1])

    def declared(self, node: tree.Node) -> Definition | None:
        """What a name or path means at the top level, if it is one. A module stands for the struct of its name."""
        if type(node) is tree.Name and (definition := self.definition(node.text)).kind is not Kind.NOTHING:
            return definition
        if found := self.in_module(node):
            if found.path is None:
                return Definition(Kind.REPORTED)
            return definition_of(self.database, GlobalName(found.path, found.name or module_name(found.path)))
        return Definition(Kind.NOTHING) if type(node) is tree.Name else None

    def fixed_value(self, node: tree.Node, type_: Type) -> Argument:
        """A template argument or the value of an attribute; UNKNOWN after an error."""
        value = self.evaluate(node, type_)
        if value is None:
            hint = "write a literal, a template parameter, a `let` of those, or `+ - * / %` of such integers"
            self.report(Code.NOT_COMPILE_TIME, node, "this value must be known while the program is checked", hint)
        if not isinstance(value, Literal) or type_ is UNKNOWN:
            return UNKNOWN
        if fitted := fit(value, type_):
            return fitted
        self.report(Code.TYPE_MISMATCH, node, f"expected `{type_}`, found `{value.type}`")
        return UNKNOWN

    def evaluate(self, node: tree.Node, expected: Type | None) -> Argument | None:
        """None if it is not known, and UNKNOWN after an error."""
        match node:
            case tree.Group():
                return self.evaluate(node.inner, expected)
            case tree.Number():
                return read_number(self.report, node, expected, None) or UNKNOWN
            case tree.Unary(operand=tree.Number() as number) if node.operator.kind == "-":
                return read_number(self.report, number, expected, node) or UNKNOWN
            case tree.Boolean():
                return literal(BOOL, node.text == "true")
            case tree.Text():
                return literal(STRING, read_text(self.report, node))
            case tree.Binary() if node.operator.kind in INTEGER_OPERATORS:
                return self._compute(node, expected)
            case tree.Name() if node.text in self.arguments and node.text not in self.names:
                value = self.arguments[node.text]
                return value if isinstance(value, Literal) or value is UNKNOWN else None
            case tree.Name() if node.text not in self.names:
                return self._global(node, GlobalName(self.item.path, node.text), self.definition(node.text))
            case tree.Member() if (found := self.in_module(node)) and found.path and found.name:
                name = GlobalName(found.path, found.name)
                return self._global(node, name, definition_of(self.database, name))
        return self.local_literal(node)

    def local_literal(self, node: tree.Node) -> Argument | None:
        """Only a body has locals."""
        return None

    def _global(self, node: tree.Node, name: GlobalName, definition: Definition) -> Argument | None:
        if definition.kind is Kind.STRUCT or (definition.kind is Kind.NOTHING and name.name in NAMED_TYPES):
            self.report(Code.TYPE_MISMATCH, node, f"`{name.name}` is a type, but a value is needed here")
        elif definition.kind is Kind.NOTHING:
            message = f"no value named `{name.name}` is known here at compile time"
            written = node.name if isinstance(node, tree.Member) else node
            self.report_unknown(written, message, self.similar(name.name, name.path, self.arguments))
        elif definition.kind is not Kind.REPORTED:
            return _literal_of(self.database, name) if definition.kind is Kind.CONSTANT else None
        return UNKNOWN

    def _compute(self, node: tree.Binary, expected: Type | None) -> Argument | None:
        flip = -1 if type(node.left) is tree.Number else 1  # A literal takes the type of the other operand.
        first_node, second_node = [node.left, node.right][::flip]
        first = self.evaluate(first_node, expected)
        second = self.evaluate(second_node, first.type) if isinstance(first, Literal) else first
        if not (isinstance(first, Literal) and isinstance(second, Literal)):
            return second
        type_ = IDX if IDX in (first.type, second.type) else first.type
        if not (isinstance(type_, Integer) and fit(first, type_) and fit(second, type_)):
            return None
        left, right = [int(first.value), int(second.value)][::flip]
        result = compute_integer(node.operator.kind, left, right, type_)
        return None if result is None else literal(type_, result)


def fit(value: Literal, type_: Type) -> Literal | None:
    """An integer converts to and from `idx`."""
    converts = IDX in (value.type, type_) and isinstance(value.type, Integer) and isinstance(type_, Integer)
    fits = value.type is type_ or (
        converts and isinstance(type_, Integer) and type_.wrap(int(value.value)) == value.value
    )
    return literal(type_, value.value) if fits else None


def module_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


@Query
def _literal_of(database: Database, name: GlobalName) -> Literal | None:
    """From the text alone, since a signature may ask. The script reports any mistake in it."""
    item = definition_of(database, name).item
    assert item, "only a constant has a value"
    (statement,) = statements_defining(database, item, name.name)
    assert isinstance(statement, tree.Let)
    scope = NameScope(database, item)
    scope.is_constant = True
    for binder, written in zip(statement.binders, statement.values):
        if isinstance(binder, tree.Binder) and binder.name.text == name.name:
            declared = NAMED_TYPES.get(binder.type.text) if isinstance(binder.type, tree.Name) else None
            value = scope.evaluate(written, declared)
            return fit(value, declared or value.type) if isinstance(value, Literal) else None
    return None
