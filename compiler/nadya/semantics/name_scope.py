"""What names and paths mean in one declaration, and the values that are known while it is checked."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Fix, GeneratedItem, Item, Note, Span, respelling
from nadya.files import is_core
from nadya.ir import nodes as ir
from nadya.ir.types import (
    BOOL,
    CODE,
    IDX,
    SCALARS,
    STRING,
    TYPE,
    UNKNOWN,
    Argument,
    Frozen,
    Integer,
    Literal,
    Struct,
    Tuple,
    Type,
)
from nadya.query.engine import Database, Query, QueryCycle
from nadya.semantics.definitions import (
    LETS,
    Definition,
    Kind,
    definition_of,
    let_before,
    modules_in_scope,
    statements_defining,
)
from nadya.semantics.keys import Capture, Purpose, Sight, Site, Surroundings, Thunk, evaluator
from nadya.semantics.lost_names import is_lost
from nadya.semantics.nesting import TOO_DEEP, TooDeep, computing, is_nested
from nadya.semantics.sites import site_of
from nadya.semantics.sources import PRELUDE, PRELUDE_NAMES, GlobalName, Instance
from nadya.semantics.spelling import INTEGER_OPERATORS, compute_integer, literal, read_number, read_text
from nadya.semantics.suggestions import similar_globals, similar_names
from nadya.syntax import tree
from nadya.syntax.foreign_words import Advice

NAMED_TYPES: dict[str, Type] = {**SCALARS, "string": STRING, "Code": CODE, "Type": TYPE, "rtType": TYPE}

AT_RUN_TIME = Literal(UNKNOWN, 0, "_")
"""The argument for a template parameter that is only an extent, and that the call does not fix."""

_MOST_MISTAKES_GUESSED_AT = 20
CIRCULAR = "computing this at compile time needs the very code that it is part of"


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
        self.struct: Instance | None = None
        """The one whose declaration this is in."""
        self.sight = Sight.CONSTANTS
        self.position: Item | None = None
        """The top-level statement that this is in."""
        self.generator: Thunk | None = None
        """The splice that has made the text here, if one has."""
        self.thunks: dict[Thunk, Span] = {}

    def span(self, node: tree.Node) -> Span:
        return Span(self.item, node.start, node.end)

    def span_of(self, where: tree.Node | Span) -> Span:
        return where if isinstance(where, Span) else self.span(where)

    def report(
        self,
        code: Code,
        where: tree.Node | Span,
        message: str,
        hint: str = "",
        related: tuple[Note, ...] = (),
        fixes: tuple[Fix, ...] = (),
        cause: Hashable = None,
    ) -> None:
        span = self.span_of(where)
        self.diagnostics.append(Diagnostic(code, span, message, "", related, hint, fixes, cause))

    def report_unknown(
        self, where: tree.Node | Span, message: str, meant: Sequence[str], hint: str = "", cause: Hashable = None
    ) -> None:
        """`meant` is what could stand in its place, the likeliest first. `hint` is for when nothing could."""
        span = self.span_of(where)
        fixes = tuple(respelling(span, text) for text in meant)
        self.report(
            Code.UNKNOWN_NAME, span, message, f"did you mean `{meant[0]}`?" if meant else hint, (), fixes, cause
        )

    def report_advice(self, where: tree.Node | Span, message: str, advice: Advice) -> None:
        """Of a name from another language."""
        span = self.span_of(where)
        self.report(Code.UNKNOWN_NAME, span, message, advice.hint, (), advice.fixes(span))

    def is_lost(self, name: str) -> bool:
        return is_lost(self.database, self.item, name)

    def similar(self, name: str, path: str, *others: Iterable[str]) -> list[str]:
        """Among a file's top-level names, and some others."""
        if len(self.diagnostics) > _MOST_MISTAKES_GUESSED_AT:
            return []
        return similar_names(name, chain(similar_globals(self.database, GlobalName(path, name)), *others))

    def definition(self, name: str, sight: Sight | None = None) -> Definition:
        """Generated code falls back on the file of its splice, and all code on the prelude."""
        item = self.item
        while (found := definition_of(self.database, GlobalName(item.path, name))).kind is Kind.NOTHING:
            if not isinstance(item, GeneratedItem):
                return definition_of(self.database, GlobalName(PRELUDE, name)) if name in PRELUDE_NAMES else found
            item = item.host
        is_ordered = (sight or self.sight) is Sight.EARLIER_CONSTANTS and found.kind in LETS
        if is_ordered and self.position and self.position.path == item.path:
            # As in the script, only earlier ones count, which also keeps constants free of cycles.
            return let_before(self.database, GlobalName(item.path, name), self.position)
        return found if found.item or item is self.item else Definition(found.kind, item)

    @property
    def modules(self) -> Mapping[tuple[str, ...], str | None]:
        item, modules = self.item, modules_in_scope(self.database, self.item.path)
        while isinstance(item, GeneratedItem):
            item = item.host
            modules = {**modules_in_scope(self.database, item.path), **modules}
        return modules

    def site(self, node: tree.Node) -> Site:
        return site_of(self.database, self.generator or self.item, node)

    @contextmanager
    def inside(self, item: Item, generator: Thunk | None = None) -> Iterator[None]:
        outer = self.item, self.generator
        self.item, self.generator = item, generator or self.generator
        yield
        self.item, self.generator = outer

    def thunk(self, node: tree.Node, expected: Type | None, purpose: Purpose) -> Thunk:
        """For computing a node at compile time."""
        site, sight = self.site(node), Sight.EARLIER_CONSTANTS if self.sight is Sight.LOCALS else self.sight
        surroundings = Surroundings(
            tuple(self.arguments.items()), self.struct, sight, self.position, self.names_for(site)
        )
        thunk = Thunk(site, surroundings, None if expected is UNKNOWN else expected, purpose)
        self.thunks.setdefault(thunk, self.span(node))
        return thunk

    def computed(self, thunk: Thunk) -> Literal | None:
        """None if there is a mistake, which the thunk reports."""
        try:
            with computing(thunk):
                return evaluator(self.database, None)(self.database, thunk)
        except TooDeep:
            if is_nested():
                raise
            # The thunk is forgotten, since gathering its diagnostics would start down the same way again.
            self.report(Code.LIMIT, self.thunks.pop(thunk), TOO_DEEP, "end the recursion with an `if` in a splice")
            return None
        except QueryCycle:
            self.report(Code.COMPILE_TIME_ERROR, self.thunks[thunk], CIRCULAR)
            return None

    def names_for(self, site: Site) -> tuple[Capture, ...]:
        """What compile-time code is told of the locals that it names. Only a body has any."""
        return ()

    def in_module(self, node: tree.Node) -> InModule | None:
        """What a path means, if it is an imported module or a name in one. A local hides a module."""
        segments, root = list[str](), node
        while type(root) is tree.Member:
            segments.insert(0, root.name.text)
            root = root.base
        if type(root) is not tree.Name or root.text in self.names:
            return None
        modules, whole = self.modules, (root.text, *segments)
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

    def fixed_value(self, node: tree.Node, type_: Type | None) -> Argument:
        """A template argument or the value of an attribute; UNKNOWN after an error."""
        value = self.evaluate(node, type_) or self.computed(self.thunk(node, type_, Purpose.ARGUMENT))
        if not isinstance(value, Literal) or type_ is UNKNOWN:
            return UNKNOWN
        if fitted := fit(value, type_ or value.type):
            return fitted
        self.report(Code.TYPE_MISMATCH, node, f"expected `{type_}`, found `{value.type}`")
        return UNKNOWN

    def evaluate(self, node: tree.Node, expected: Type | None) -> Argument | None:
        """None if it takes the interpreter, and UNKNOWN after an error."""
        match node:
            case tree.Group():
                return self.evaluate(node.inner, expected)
            case tree.Value(value=Literal() as known):
                return known
            case tree.Call(callee=tree.Name(text="partsOf"), arguments=[tree.Name(text=written)]) if is_core(
                self.item.path
            ):
                whole = self.arguments[written]
                return whole if whole is UNKNOWN else literal(IDX, len(whole.items) if isinstance(whole, Tuple) else 1)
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
        return self.local_literal(node) if isinstance(node, tree.Name | tree.Call) else None

    def local_literal(self, node: tree.Node) -> Argument | None:
        """Only a body has locals."""
        return None

    def _global(self, node: tree.Node, name: GlobalName, definition: Definition) -> Argument | None:
        if definition.kind is Kind.STRUCT or (definition.kind is Kind.NOTHING and name.name in NAMED_TYPES):
            self.report(Code.TYPE_MISMATCH, node, f"`{name.name}` is a type, but a value is needed here")
        elif definition.kind is not Kind.REPORTED:
            # Only what is in sight counts, or a `let` that names itself would need its own value.
            is_constant = definition.kind is definition_of(self.database, name).kind is Kind.CONSTANT
            return _literal_of(self.database, name) if is_constant else None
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
        left, right = [first.integer, second.integer][::flip]
        result = compute_integer(node.operator.kind, left, right, type_)
        return None if result is None else literal(type_, result)


def fit(value: Literal, type_: Type) -> Literal | None:
    """An integer converts to and from `idx`."""
    if value.type is type_:
        return value if isinstance(value.value, Frozen) else literal(type_, value.value)
    converts = IDX in (value.type, type_) and isinstance(value.type, Integer)
    fits = converts and isinstance(type_, Integer) and type_.wrap(value.integer) == value.value
    return literal(type_, value.integer) if fits else None


def module_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


@Query
def _literal_of(database: Database, name: GlobalName) -> Literal | None:
    """From the text alone, since a signature may ask. The script reports any mistake in it."""
    item = definition_of(database, name).item
    assert item, "only a constant has a value"
    (statement,) = statements_defining(database, item, name.name)
    if not isinstance(statement, tree.Let):
        return None
    scope = NameScope(database, item)
    scope.sight, scope.position = Sight.EARLIER_CONSTANTS, item
    for binder, written in zip(statement.binders, statement.values):
        if isinstance(binder, tree.Binder) and binder.name.text == name.name:
            declared = NAMED_TYPES.get(binder.type.text) if isinstance(binder.type, tree.Name) else None
            value = scope.evaluate(written, declared) if declared or not binder.type else None
            return fit(value, declared or value.type) if isinstance(value, Literal) else None
    return None
