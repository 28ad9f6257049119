"""Renames a symbol, unless that could change what any name means."""

import os
from itertools import groupby

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Location, Span
from nadya.errors import Refusal
from nadya.files import is_core
from nadya.ide.names.index import index_of
from nadya.ide.names.references import (
    MEMBERS,
    OF_MEMBERS,
    Reference,
    files_that_see,
    in_all_aliases,
    is_local,
    items_with,
    meanings,
    places_of,
    references_to,
    template_instances,
)
from nadya.ide.names.resolution import BUILTIN_TYPES, OWN_TYPE, Resolver, binding_of, member_of, module_file, symbol_at
from nadya.ide.names.symbols import Binding, Cursor, Kind, Occurrence, Role, Symbol
from nadya.semantics.definitions import modules_in_order, modules_in_scope
from nadya.semantics.name_scope import module_name
from nadya.semantics.sources import GlobalName, Instance, defining_items, nodes_at
from nadya.semantics.templates import SELF
from nadya.syntax import tree
from nadya.syntax.tokens import KEYWORDS

_RESERVED = frozenset({SELF, OWN_TYPE, "_"})
_IN_SIGNATURES = {Kind.PARAMETER, Kind.TYPE_PARAMETER}
_CALLED_UNASKED = {(Kind.METHOD, "drop"): "a destructor", (Kind.FUNCTION, "main"): "the entry point"}


def prepare_rename(workspace: Workspace, cursor: Cursor) -> tuple[Location, str] | None:
    if not (found := symbol_at(workspace.database, cursor)):
        return None
    _own_definition(workspace, *found)
    return workspace.locate(found[0].span(cursor.item)), found[0].text


def rename(workspace: Workspace, cursor: Cursor, new: str, blind_spot: str = "") -> list[Location]:
    """The names to replace. `blind_spot` is a reason why files may be missing."""
    if not (found := symbol_at(workspace.database, cursor)):
        return []
    name, symbol = found
    _own_definition(workspace, name, symbol)
    if blind_spot and not is_local(symbol):
        raise Refusal(f"a use could be missed, since {blind_spot}; `index.exclude` leaves files out")
    if new in KEYWORDS or new in _RESERVED or not new.isidentifier():
        raise Refusal(f"`{new}` is {'reserved' if new in KEYWORDS or new in _RESERVED else 'not a name'}")
    if new == symbol.name:
        return []
    if role := _CALLED_UNASKED.get((symbol.kind, new)):
        raise Refusal(f"the name `{new}` would make this {role}")
    if new in BUILTIN_TYPES and symbol.kind not in MEMBERS:
        raise Refusal(f"`{new}` is a built-in type")
    if symbol.kind is Kind.CASE and not new[0].isupper():
        raise Refusal("a case starts with a capital letter, or a pattern would take it for a variable")
    if new[0].isupper() and symbol.span and symbol.kind is Kind.VARIABLE and _is_in_pattern(workspace, symbol.span):
        raise Refusal("a pattern would take a name with a capital letter for a case")
    aliases = in_all_aliases(workspace, symbol)
    return places_of(workspace, [reference for alias in aliases for reference in _checked(workspace, name, alias, new)])


def _is_in_pattern(workspace: Workspace, span: Span) -> bool:
    nodes = nodes_at(workspace.database, span.item, span.start)
    return any(isinstance(node, tree.Arm) and span.start < node.body.start for node in nodes)


def _checked(workspace: Workspace, name: Occurrence, symbol: Symbol, new: str) -> list[Reference]:
    definition, paths = _own_definition(workspace, name, symbol), files_that_see(workspace, symbol)
    references = references_to(workspace, symbol, paths)
    if symbol.kind in MEMBERS:
        _check_member(workspace, symbol, definition, new, paths)
    else:
        _check_locals(workspace, symbol, references, new)
        if symbol.is_top_level:
            _check_top_level(workspace, symbol, definition.item.path, new, paths)
    return references


def _own_definition(workspace: Workspace, name: Occurrence, symbol: Symbol) -> Span:
    if symbol.kind is Kind.MODULE and not symbol.span:
        raise Refusal("a module is named after its file; give it another name with `as`")
    if symbol.span is None or name.text in _RESERVED or is_core(symbol.span.item.path):
        raise Refusal(f"`{name.text}` is part of the language or its core library")
    if role := _CALLED_UNASKED.get((symbol.kind, symbol.name)):
        raise Refusal(f"`{symbol.name}` is {role} because of its name")
    home = symbol.span.item.path
    if symbol.kind is Kind.STRUCT and symbol.name == module_name(home) and workspace.importers(home):
        raise Refusal(f"the files that import {os.path.basename(home)} reach this struct by the module's name")
    return symbol.span


def _where(workspace: Workspace, span: Span) -> str:
    return f"{os.path.basename(span.item.path)}:{workspace.locate(span).line}"


def _would_hide(workspace: Workspace, use: Reference) -> Refusal:
    return Refusal(f"it would hide the `{use.name.text}` that is used at {_where(workspace, use.span)}")


def _check_member(workspace: Workspace, symbol: Symbol, definition: Span, new: str, paths: list[str]) -> None:
    database, home = workspace.database, definition.item.path
    if member_of(database, Instance(definition.item, new)):
        raise Refusal(f"the struct already has a member named `{new}`")
    stands_for_module = index_of(database, definition.item).top_level[0].symbol.name == module_name(home)
    if stands_for_module and defining_items(database, GlobalName(home, new)):
        raise Refusal(f"the module of this struct already has a `{new}`")
    for (item, name), symbols in meanings(workspace, symbol.name, items_with(workspace, symbol.name, paths)):
        if symbol in symbols and (len(symbols) > 1 or is_core(item.path)):
            raise Refusal(
                f"the generic code at {_where(workspace, name.span(item))} uses this name for other structs too"
            )
        is_doubtful = not symbols and name.role in OF_MEMBERS and home in modules_in_order(database, item.path)
        if is_doubtful and template_instances(workspace, item) != []:
            raise Refusal(f"an error hides what `{name.text}` at {_where(workspace, name.span(item))} is; fix it first")


def _check_locals(workspace: Workspace, symbol: Symbol, references: list[Reference], new: str) -> None:
    """No binding of the new name may come between a use and the symbol, nor the symbol between that and its uses."""
    database, own = workspace.database, binding_of(workspace.database, symbol)
    assert own and symbol.span
    if quoted := _unbound_in_quote(workspace, own, (symbol.name, new)):
        raise Refusal(f"the quote at {_where(workspace, quoted)} may look for that name where it is spliced")
    for item, in_item in groupby(references, key=lambda reference: reference.item):
        index = index_of(database, item)
        is_home = item is symbol.span.item and (is_local(symbol) or symbol.kind is Kind.VARIABLE)
        rivals = [binding for binding in index.locals if binding.symbol.name == new]
        uses = [name for _, name in in_item if name.role in (Role.VALUE, Role.TYPE)]
        for rival in rivals:
            is_twin = is_home and (rival.visible_from, rival.visible_to) == (own.visible_from, own.visible_to)
            # An extent or a template parameter of this name would not hide the other, but become it.
            is_twin |= is_home and {rival.symbol.kind, symbol.kind} <= _IN_SIGNATURES and _overlap(rival, own)
            is_nearer = not is_home or rival.visible_from >= own.visible_from
            if is_twin or (is_nearer and any(rival.sees(use.start) for use in uses)):
                assert rival.symbol.span
                raise Refusal(
                    f"the {rival.symbol.kind.value} `{new}` at {_where(workspace, rival.symbol.span)} is in the way"
                )
        for name in index.occurrences if is_home else ():
            is_exposed = name.text == new and name.role in (Role.VALUE, Role.TYPE) and own.sees(name.start)
            if is_exposed and not (name.binding and name.binding.visible_from > own.visible_from):
                raise _would_hide(workspace, Reference(item, name))


def _unbound_in_quote(workspace: Workspace, binding: Binding, names: tuple[str, str]) -> Span | None:
    database, paths = workspace.database, [path for path in workspace.paths if not is_core(path)]
    for item in items_with(workspace, "!{", paths) if binding.meets_splice or binding.symbol.is_top_level else ():
        resolver = Resolver(database, item)
        for name in [name for name in resolver.index.occurrences if name.text in names and name.role is Role.VALUE]:
            is_quoted = any(isinstance(node, tree.Quote) for node in nodes_at(database, item, name.start))
            if is_quoted and not resolver.symbol(name):
                return name.span(item)
    return None


def _overlap(first: Binding, second: Binding) -> bool:
    return first.sees(second.visible_from) or second.sees(first.visible_from)


def _check_top_level(workspace: Workspace, symbol: Symbol, home: str, new: str, paths: list[str]) -> None:
    database = workspace.database
    if defining_items(database, GlobalName(home, new)) or any(n[0] == new for n in modules_in_scope(database, home)):
        raise Refusal(f"this file already has a top-level `{new}`")
    if symbol.kind is Kind.STRUCT and new == module_name(home) and workspace.importers(home):
        raise Refusal("the module's name would then stand for this struct in the files that import it")
    for item in items_with(workspace, new, paths):
        resolver = Resolver(database, item)
        for name in [name for name in resolver.index.occurrences if name.text == new and not name.binding]:
            if name.role is Role.MEMBER:  # Such as a method of the struct that the module stands for.
                base = resolver.symbol(name.base) if name.base else None
                is_hidden = base is not None and module_file(database, base) == home
            else:
                is_hidden = item.path == home and name.role in (Role.VALUE, Role.TYPE)
            if is_hidden:
                raise _would_hide(workspace, Reference(item, name))
