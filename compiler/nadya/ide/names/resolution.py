"""What a name stands for, beyond its own item. Only a member of a value needs the checker's types."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property

from nadya.diagnostics.model import Item
from nadya.ide.bodies import checked_names
from nadya.ide.faults import on_fault
from nadya.ide.names.index import index_of
from nadya.ide.names.symbols import (
    BEFORE_MEMBER,
    CALLED,
    TEMPLATE_ARGUMENT,
    Binding,
    Cursor,
    Index,
    Kind,
    Occurrence,
    Role,
    Symbol,
)
from nadya.ir import nodes as ir
from nadya.ir.types import Struct, Type, target_of
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import modules_in_order, modules_in_scope, script_positions
from nadya.semantics.name_scope import NAMED_TYPES, FieldName, Target, module_name
from nadya.semantics.rules import BUILTINS
from nadya.semantics.sources import (
    PRELUDE,
    PRELUDE_NAMES,
    GlobalName,
    Instance,
    defining_items,
    file_imports,
    file_names,
)
from nadya.semantics.templates import SELF

BUILTIN_TYPES = (*[name for name in NAMED_TYPES if name != "rtType"], "tensor")
OWN_TYPE = "Self"
_PART_OF_A_PATH = Symbol(Kind.MODULE, "")


class Resolver:
    """For the names of one item."""

    def __init__(self, database: Database, item: Item, index: Index | None = None) -> None:
        """`index` may be that of another text for the item."""
        self.database, self.item, self.index = database, item, index or index_of(database, item)

    @cached_property
    def _checked(self) -> Mapping[int, Target]:
        return checked_names(self.database, self.item)

    @cached_property
    def _template_parameters(self) -> list[Binding]:
        return [binding for binding in self.index.locals if binding.symbol.kind is Kind.TYPE_PARAMETER]

    def symbol(self, name: Occurrence) -> Symbol | None:
        symbol = self._nearest(name)
        may_hide = name.marks == TEMPLATE_ARGUMENT and symbol and symbol.kind in (Kind.VARIABLE, Kind.PARAMETER)
        return (self._hidden_type(name) if may_hide and name.role is Role.VALUE else None) or symbol

    def _hidden_type(self, name: Occurrence) -> Symbol | None:
        """Among template arguments, a binding hides a type only where the checker has asked for a value."""
        parameters = [b.symbol for b in self._template_parameters if b.symbol.name == name.text and b.sees(name.start)]
        type_ = parameters[-1] if parameters and self._checked else self.free(name.text, name.start, Role.TYPE)
        is_type = type_ and type_.kind in (Kind.TYPE, Kind.STRUCT, Kind.UNION, Kind.TYPE_PARAMETER)
        return type_ if is_type and not isinstance(self._checked.get(name.end), ir.Local) else None

    def _nearest(self, name: Occurrence) -> Symbol | None:
        if name.binding:
            return name.binding.symbol
        match name.role:
            case Role.MEMBER:
                return self._member(name)
            case Role.LABEL:
                struct = name.base and self.struct_named(name.base)
                target = Instance(struct, name.text) if struct else self._checked.get(name.end)
                return symbol_of_member(self.database, target)
            case Role.ATTRIBUTE:
                return Symbol(Kind.ATTRIBUTE, name.text)
            case Role.IMPORT:
                imports = file_imports(self.database, self.item.path)
                ending_here = (f.target for f in imports if (f.span.item, f.span.end) == (self.item, name.end))
                return Symbol(Kind.MODULE, next(ending_here, None) or "")
        return self.free(name.text, name.start, name.role, name.marks) or self._by_the_checker(name)

    def _by_the_checker(self, name: Occurrence) -> Symbol | None:
        """A pattern's case may be of a module that it does not name, and a local may hold a type."""
        if name.role is Role.TYPE:
            holders = [
                binding.symbol for binding in self.index.visible_at(name.start) if binding.symbol.name == name.text
            ]
            return holders[-1] if holders else self.free(name.text, name.start)
        if not name.text[0].isupper():
            return None
        checked = symbol_of_member(self.database, self._checked.get(name.end))
        guessed = [] if checked else imported_cases(self.database, self.item.path, [name.text])
        return checked or (guessed[0] if len(guessed) == 1 else None)

    def free(self, text: str, offset: int, role: Role = Role.VALUE, marks: int = 0) -> Symbol | None:
        """What a name means where no binding of this item hides it."""
        database, name, is_called = self.database, GlobalName(self.item.path, text), marks & CALLED
        if (
            text in NAMED_TYPES
            and (role is Role.TYPE or not lets_of(database, name))
            and not (is_called or declared_as(database, name))
        ):
            return Symbol(Kind.TYPE, text)
        if text == OWN_TYPE and (own := self._own_struct(offset)):
            return own
        lets, is_script = lets_of(database, name) if role is Role.VALUE else [], offset >= self.index.declaration_end
        if lets and is_script and (earlier := self._count_above(lets)):
            return lets[earlier - 1][1]
        if marks & BEFORE_MEMBER and (module := self._module((text,))) not in (None, _PART_OF_A_PATH):
            return module
        if declared := declared_as(database, name):
            is_case = declared.kind is Kind.UNION and declared.span and role is Role.VALUE and not marks & BEFORE_MEMBER
            return (
                member_of(database, Instance(declared.span.item, text)) if is_case and declared.span else None
            ) or declared
        if lets and not is_script and not (is_called and text in BUILTINS and not lets[0][1].is_closure):
            return lets[0][1]
        if module := self._module((text,)):
            return module
        if text in PRELUDE_NAMES:
            return declared_as(database, GlobalName(PRELUDE, text))
        if text == "tensor" and not is_called:
            return Symbol(Kind.TYPE, text)
        return Symbol(Kind.FUNCTION, text) if text in BUILTINS and role is Role.VALUE else None

    def target(self, name: Occurrence) -> Target | None:
        """What the checker took it for. In a statement with an error, that follows from the definitions."""
        if target := self._checked.get(name.end):
            return target
        if name.role is Role.MEMBER and name.base and isinstance(owner := self.type_of(name.base), Struct):
            if name.text in owner.info.fields:
                return FieldName(owner, owner.info.fields.index(name.text))
            method = Instance(owner.info.item, name.text)
            return method if member_of(self.database, method) else None
        symbol = self._without_types(name)
        return checked_names(self.database, symbol.span.item).get(symbol.span.end) if symbol and symbol.span else None

    def declared_type(self, name: Occurrence) -> Type | None:
        """Of a binding or field."""
        target = self.target(name)
        if isinstance(target, FieldName):
            return target.struct.items[target.position]
        return ir.written_type(target) if isinstance(target, ir.Local) else None

    def type_of(self, name: Occurrence) -> Type | None:
        """Where a borrow reads as its target."""
        type_ = self.declared_type(name)
        return type_ and target_of(type_)

    def struct_named(self, name: Occurrence) -> Item | None:
        """The struct or union whose members may follow this name, if the syntax says so."""
        symbol = self._own_struct(name.start) if name.text == SELF and name.binding else self._without_types(name)
        if symbol and (file := module_file(self.database, symbol)):
            symbol = declared_as(self.database, GlobalName(file, module_name(file)))
        return symbol.span.item if symbol and symbol.span and symbol.kind in (Kind.STRUCT, Kind.UNION) else None

    def _without_types(self, name: Occurrence) -> Symbol | None:
        return self._named_member(name) if name.role is Role.MEMBER else self.symbol(name)

    def _count_above(self, lets: list[tuple[int, Symbol]]) -> int:
        here = script_positions(self.database, self.item.path).get(self.item)
        if here is None:  # Its first statement is being completed. No query gets here, so lines may be read.
            return sum(symbol.span is not None and symbol.span.item.line < self.item.line for _, symbol in lets)
        return bisect_left(lets, here, key=lambda let: let[0])

    def _own_struct(self, offset: int) -> Symbol | None:
        structs = [binding for binding in self.index.top_level if binding.symbol.kind is Kind.STRUCT]
        return next((struct.symbol for struct in structs if struct.start <= offset <= struct.end), None)

    def _member(self, name: Occurrence) -> Symbol | None:
        return self._named_member(name) or symbol_of_member(self.database, self.target(name))

    def _named_member(self, name: Occurrence) -> Symbol | None:
        if name.base is None:
            return None
        root, segments = path_to(name)
        may_be_module = root.role is not Role.MEMBER and not root.binding and not self._is_let(root)
        if may_be_module:
            whole = self._module(segments)
            if whole and whole is not _PART_OF_A_PATH:
                return whole
            file = modules_in_scope(self.database, self.item.path).get(segments[:-1])
            if found := (file and exported_as(self.database, GlobalName(file, name.text))) or whole:
                return found
        is_short = len(segments) <= 2 or may_be_module
        struct = self.struct_named(name.base) if is_short else None
        return member_of(self.database, Instance(struct, name.text)) if struct else None

    def _is_let(self, name: Occurrence) -> bool:
        symbol = self.symbol(name) if name.start >= self.index.declaration_end else None
        return symbol is not None and symbol.kind is Kind.VARIABLE

    def _module(self, segments: tuple[str, ...]) -> Symbol | None:
        imports = file_imports(self.database, self.item.path)
        for found in imports:
            if found.name == segments:
                aliases = (b.symbol for b in index_of(self.database, found.span.item).top_level)
                alias = next((s for s in aliases if s.kind is Kind.MODULE and (s.name,) == segments), None)
                return alias or Symbol(Kind.MODULE, found.target or "")
        return _PART_OF_A_PATH if any(found.name[: len(segments)] == segments for found in imports) else None


def symbol_at(database: Database, cursor: Cursor) -> tuple[Occurrence, Symbol] | None:
    resolver = Resolver(database, cursor.item)
    name = resolver.index.at(cursor.offset)
    symbol = name and resolver.symbol(name)
    return (name, symbol) if name and symbol and symbol != _PART_OF_A_PATH else None


def path_to(name: Occurrence) -> tuple[Occurrence, tuple[str, ...]]:
    """The first name of a path, and all its names up to this one."""
    segments = [name.text]
    while name.base:
        name = name.base
        segments.append(name.text)
    return name, tuple(segments[::-1])


def module_file(database: Database, symbol: Symbol) -> str | None:
    if symbol.kind is not Kind.MODULE:
        return None
    return modules_in_scope(database, symbol.span.item.path).get((symbol.name,)) if symbol.span else symbol.name or None


def symbol_of_member(database: Database, target: Target | None) -> Symbol | None:
    if isinstance(target, FieldName):
        return member_of(database, Instance(target.struct.info.item, target.struct.info.fields[target.position]))
    return member_of(database, Instance(target.item, target.member)) if isinstance(target, Instance) else None


@Query
def member_of(database: Database, member: Instance) -> Symbol | None:
    return _members_by_name(database, member.item).get(member.member)


@Query
def _members_by_name(database: Database, item: Item) -> dict[str, Symbol]:
    return {binding.symbol.name: binding.symbol for binding in reversed(index_of(database, item).members)}


def imported_cases(database: Database, path: str, names: Sequence[str] = ()) -> list[Symbol]:
    """Those with some names, or else all, in what a file imports directly or not."""
    modules = modules_in_order(database, path)[:-1]
    candidates = [GlobalName(file, name) for file in modules for name in names or file_names(database, file)]
    found = [exported_as(database, name) for name in candidates if name.name[0].isupper()]
    return [symbol for symbol in found if symbol and symbol.kind is Kind.CASE]


def exported_as(database: Database, name: GlobalName) -> Symbol | None:
    """What other files see."""
    return declared_as(database, name) or next((symbol for _, symbol in lets_of(database, name)[-1:]), None)


@Query
def declared_as(database: Database, name: GlobalName) -> Symbol | None:
    symbols = (binding.symbol for _, binding in _definitions(database, name))
    return next((symbol for symbol in symbols if symbol.kind not in (Kind.VARIABLE, Kind.MODULE)), None)


@Query
def lets_of(database: Database, name: GlobalName) -> list[tuple[int, Symbol]]:
    """Each with the position of its item among the top-level statements."""
    lets = [(item, b.symbol) for item, b in _definitions(database, name) if b.symbol.kind is Kind.VARIABLE]
    return [(script_positions(database, name.path)[item], symbol) for item, symbol in lets]


@on_fault(list[tuple[Item, Binding]])
def _definitions(database: Database, name: GlobalName) -> list[tuple[Item, Binding]]:
    bindings = ((item, b) for item in defining_items(database, name) for b in index_of(database, item).top_level)
    return [(item, binding) for item, binding in bindings if binding.symbol.name == name.name]


def binding_of(database: Database, symbol: Symbol) -> Binding | None:
    definition = symbol.span and index_of(database, symbol.span.item).at(symbol.span.start)
    return definition.binding if definition else None
