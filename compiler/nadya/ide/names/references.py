"""All the places that name a symbol."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from nadya.analysis.checks import reached_from
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.files import is_core
from nadya.ide.bodies import Key, bodies_in, mentions_in
from nadya.ide.examples import instances_used_by
from nadya.ide.names.resolution import Resolver, module_file, symbol_at, symbol_of_member
from nadya.ide.names.symbols import Cursor, Kind, Occurrence, Role, Symbol
from nadya.semantics.bodies import Script
from nadya.semantics.keys import Application
from nadya.semantics.name_scope import module_name
from nadya.semantics.sources import GlobalName, Instance, declaration_of, file_items, item_text

MEMBERS = (Kind.FIELD, Kind.METHOD)
OF_MEMBERS = (Role.MEMBER, Role.LABEL)


class Reference(NamedTuple):
    item: Item
    name: Occurrence

    @property
    def span(self) -> Span:
        return self.name.span(self.item)


def find_references(workspace: Workspace, cursor: Cursor, with_definition: bool) -> list[Location]:
    found = symbol_at(workspace.database, cursor)
    symbols = in_all_aliases(workspace, found[1]) if found else []
    references = [r for symbol in symbols for r in references_to(workspace, symbol, files_that_see(workspace, symbol))]
    return places_of(workspace, [r for r in references if with_definition or r.name.role is not Role.DEFINITION])


def in_all_aliases(workspace: Workspace, symbol: Symbol) -> list[Symbol]:
    """The same definition, under each path of its file."""
    if symbol.span is None or symbol.span.item.path not in workspace:
        return [symbol]
    file, line, column, _, _ = workspace.locate(symbol.span)
    aliases = [alias for alias in workspace.aliases(file) if workspace.text(alias) == workspace.text(file)]
    found = (symbol_at(workspace.database, Cursor(*workspace.offset_at(alias, line, column))) for alias in aliases)
    return [pair[1] for pair in found if pair]


def places_of(workspace: Workspace, references: Iterable[Reference]) -> list[Location]:
    """Each once, however many paths its file has."""
    places = (workspace.locate(reference.span) for reference in references)
    return list(dict.fromkeys(place._replace(file=workspace.usual_path(place.file)) for place in places))


def is_local(symbol: Symbol) -> bool:
    return symbol.span is not None and not symbol.is_top_level and symbol.kind not in MEMBERS


def files_that_see(workspace: Workspace, symbol: Symbol) -> list[str]:
    """A value can reach a file that does not import its struct, so a member may be named anywhere."""
    home = symbol.span.item.path if symbol.span else module_file(workspace.database, symbol)
    if home and symbol.span and (is_local(symbol) or symbol.kind is Kind.MODULE):
        return [home]
    paths = [path for path in workspace.paths if path == home or not is_core(path)]
    if home is None or symbol.kind in (*MEMBERS, Kind.CASE):
        return paths
    importers = set(workspace.importers(home))
    return [path for path in paths if path == home or path in importers]


def references_to(workspace: Workspace, symbol: Symbol, paths: Iterable[str]) -> list[Reference]:
    text = module_name(symbol.name) if symbol.kind is Kind.MODULE and not symbol.span else symbol.name
    items = [symbol.span.item] if symbol.span and is_local(symbol) else items_with(workspace, text, paths)
    return [reference for reference, symbols in meanings(workspace, text, items) if symbol in symbols]


def items_with(workspace: Workspace, text: str, paths: Iterable[str]) -> list[Item]:
    database = workspace.database
    items = (item for path in paths if text in workspace.text(path) for item in file_items(database, path))
    return [item for item in items if text in item_text(database, item)]


def meanings(workspace: Workspace, text: str, items: Iterable[Item]) -> Iterator[tuple[Reference, set[Symbol]]]:
    """Each name with this text. In a template, a member may mean something else for each instance."""
    database, users = workspace.database, _Users(workspace)
    for item in items:
        database.poll()
        resolver = Resolver(database, item)
        names = [name for name in resolver.index.occurrences if name.text == text]
        has_members = any(name.role in OF_MEMBERS for name in names)
        instances = [*(template_instances(workspace, item) or ()), *users.of(item)] if has_members else []
        mentions = [mentions_in(database, instance).get(item, {}) for instance in instances]
        for name in names:
            others = [symbol_of_member(database, found.get(name.end)) for found in mentions if name.role in OF_MEMBERS]
            yield Reference(item, name), {symbol for symbol in (resolver.symbol(name), *others) if symbol}


class _Users:
    """The bodies, in any file, that an item's closures and quotes are checked in. All files are searched only once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._database = workspace, workspace.database

    def of(self, item: Item) -> list[Key]:
        return self._of_quotes if "!{" in item_text(self._database, item) else self._of_closures.get(item, [])

    @cached_property
    def _reached(self) -> list[Key]:
        paths = [path for path in self._workspace.paths if not is_core(path)]
        keys = (key for path in paths for key in (Script(path), *reached_from(self._database, path)))
        return [key for key in keys if not isinstance(key, GlobalName)]

    @cached_property
    def _of_quotes(self) -> list[Key]:
        splicing = items_with(self._workspace, "${", self._workspace.paths)
        return [*(key for item in splicing for key in bodies_in(self._database, item)), *self._reached]

    @cached_property
    def _of_closures(self) -> dict[object, list[Key]]:
        found: dict[object, list[Key]] = {}
        for key in self._reached:
            if isinstance(key, Application):
                found.setdefault(key.code.site.source, []).append(key)
        return found


def template_instances(workspace: Workspace, item: Item) -> list[Instance] | None:
    """Those that any file uses. None if the item holds no template."""
    declaration = declaration_of(workspace.database, item)
    if not declaration or not any(part.parameters for part in (declaration, *declaration.methods)):
        return None
    used = (instances_used_by(workspace.database, path).get(item, ()) for path in workspace.paths)
    return list(dict.fromkeys(instance for instances in used for instance in instances))
