"""Finding one's way: definitions, references, symbols, calls, folds and selections."""

import os
from heapq import nsmallest

from lsprotocol import types

from nadya.diagnostics.model import Location
from nadya.ide.folding import Content, folds
from nadya.ide.names.calls import function_at, incoming_calls, outgoing_calls
from nadya.ide.names.navigation import definitions, type_definitions
from nadya.ide.names.outline import Entry, outline, search
from nadya.ide.names.references import find_references
from nadya.ide.names.symbols import Kind
from nadya.ide.selections import selections
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

_KINDS = {
    Kind.VARIABLE: types.SymbolKind.Variable,
    Kind.FUNCTION: types.SymbolKind.Function,
    Kind.METHOD: types.SymbolKind.Method,
    Kind.STRUCT: types.SymbolKind.Struct,
    Kind.FIELD: types.SymbolKind.Field,
    Kind.UNION: types.SymbolKind.Enum,
    Kind.CASE: types.SymbolKind.EnumMember,
    Kind.MODULE: types.SymbolKind.Module,
}
# For a client that lists no kinds, and so knows only those of LSP 2.
_OLDER_KINDS = _KINDS | {Kind.STRUCT: types.SymbolKind.Class, Kind.CASE: types.SymbolKind.Constructor}
_FOLDS = {Content.COMMENT: types.FoldingRangeKind.Comment, Content.IMPORTS: types.FoldingRangeKind.Imports}


@answers(types.TEXT_DOCUMENT_DEFINITION)
def definition(at: Snapshot, params: types.DefinitionParams) -> list[types.Location]:
    return list(map(at.to_location, definitions(at.workspace, at.cursor(params.position))))


@answers(types.TEXT_DOCUMENT_TYPE_DEFINITION)
def type_definition(at: Snapshot, params: types.TypeDefinitionParams) -> list[types.Location]:
    return list(map(at.to_location, type_definitions(at.workspace, at.cursor(params.position))))


@answers(types.TEXT_DOCUMENT_REFERENCES)
def references(at: Snapshot, params: types.ReferenceParams) -> list[types.Location]:
    at.session.catch_up()
    found = find_references(at.workspace, at.cursor(params.position), params.context.include_declaration)
    return list(map(at.to_location, found))


@answers(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def document_symbols(
    at: Snapshot, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation]:
    def nested(entry: Entry) -> types.DocumentSymbol:
        symbol, detail, name, whole, children = entry
        ranges = at.to_range(whole), at.to_range(name)
        return types.DocumentSymbol(
            symbol.name,
            kinds[symbol.shown_kind],
            *ranges,
            detail or None,
            children=list(map(nested, children)) or None,
        )

    def flat(entry: Entry, container: str | None) -> types.SymbolInformation:
        symbol = entry.symbol
        return types.SymbolInformation(
            at.to_location(entry.whole), symbol.name, kinds[symbol.shown_kind], container_name=container
        )

    entries, kinds = outline(at.workspace, at.path), _kinds_for(at, "text_document.document_symbol")
    if at.client.can("text_document.document_symbol.hierarchical_document_symbol_support"):
        return list(map(nested, entries))
    return [found for e in entries for found in (flat(e, None), *(flat(child, e.symbol.name) for child in e.children))]


@answers(types.WORKSPACE_SYMBOL)
def workspace_symbols(at: Snapshot, params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    at.session.catch_up()
    kinds = _kinds_for(at, "workspace.symbol")
    return [
        types.SymbolInformation(
            at.to_location(place), symbol.name, kinds[symbol.shown_kind], container_name=container or None
        )
        for symbol, container, place in search(at.workspace, params.query)
    ]


def _kinds_for(at: Snapshot, capability: str) -> dict[Kind, types.SymbolKind]:
    return _KINDS if at.client.can(f"{capability}.symbol_kind.value_set") else _OLDER_KINDS


@answers(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY)
def prepare_calls(at: Snapshot, params: types.CallHierarchyPrepareParams) -> list[types.CallHierarchyItem] | None:
    entry = function_at(at.workspace, at.cursor(params.position))
    return [_call_item(at, entry)] if entry else None


@answers(types.CALL_HIERARCHY_INCOMING_CALLS)
def callers(at: Snapshot, params: types.CallHierarchyIncomingCallsParams) -> list[types.CallHierarchyIncomingCall]:
    at.session.catch_up()
    entry = _function_of(at, params.item)
    return [
        types.CallHierarchyIncomingCall(_call_item(at, caller), list(map(at.to_range, places)))
        for caller, places in (incoming_calls(at.workspace, entry.symbol) if entry else ())
    ]


@answers(types.CALL_HIERARCHY_OUTGOING_CALLS)
def callees(at: Snapshot, params: types.CallHierarchyOutgoingCallsParams) -> list[types.CallHierarchyOutgoingCall]:
    entry = _function_of(at, params.item)
    caller = entry.symbol if entry else at.path if params.item.kind == types.SymbolKind.File else None
    return [
        types.CallHierarchyOutgoingCall(_call_item(at, callee), list(map(at.to_range, places)))
        for callee, places in (outgoing_calls(at.workspace, caller) if caller else ())
    ]


def _function_of(at: Snapshot, item: types.CallHierarchyItem) -> Entry | None:
    is_function = item.kind != types.SymbolKind.File
    return function_at(at.workspace, at.cursor(item.selection_range.start)) if is_function else None


def _call_item(at: Snapshot, entry: Entry | str) -> types.CallHierarchyItem:
    if isinstance(entry, str):
        start = at.to_location(Location(entry, 1, 1, 1, 1))
        name = os.path.basename(entry)
        return types.CallHierarchyItem(
            name, types.SymbolKind.File, start.uri, start.range, start.range, detail="top level"
        )
    symbol, whole, name_range = entry.symbol, at.to_location(entry.whole), at.to_range(entry.name)
    return types.CallHierarchyItem(
        symbol.name, _KINDS[symbol.shown_kind], whole.uri, whole.range, name_range, detail=entry.detail
    )


@answers(types.TEXT_DOCUMENT_FOLDING_RANGE)
def folding(at: Snapshot, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
    found, most = folds(at.workspace, at.path), at.client.can("text_document.folding_range.range_limit")
    if most and len(found) > most:  # The client would drop the last ones, and the shortest matter least.
        longest = set(nsmallest(most, found, key=lambda fold: fold.first - fold.last))
        found = [fold for fold in found if fold in longest]
    return [types.FoldingRange(first, last, kind=_FOLDS.get(what)) for first, last, what in found]


@answers(types.TEXT_DOCUMENT_SELECTION_RANGE)
def selection(at: Snapshot, params: types.SelectionRangeParams) -> list[types.SelectionRange]:
    found = []
    for position in params.positions:
        *inner, outermost = selections(at.workspace, at.cursor(position))
        found.append(types.SelectionRange(at.to_range(outermost)))
        for location in reversed(inner):
            found[-1] = types.SelectionRange(at.to_range(location), found[-1])
    return found
