"""Semantic tokens. The types and most modifiers have their names from LSP, which editors' themes know."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item
from nadya.files import is_core
from nadya.ide.faults import on_fault
from nadya.ide.names.resolution import Resolver
from nadya.ide.names.symbols import BORROWED, MOVED, WRITTEN, Kind, Occurrence, Role
from nadya.ir.types import Reference
from nadya.query.engine import Database, Query
from nadya.semantics.sources import item_text, parsed
from nadya.syntax import tree
from nadya.syntax.layout import laid_out
from nadya.syntax.tokens import with_comments

_OF_NAMES = {
    Kind.VARIABLE: "variable",
    Kind.PARAMETER: "parameter",
    Kind.TYPE_PARAMETER: "typeParameter",
    Kind.FUNCTION: "function",
    Kind.METHOD: "method",
    Kind.STRUCT: "struct",
    Kind.FIELD: "property",
    Kind.UNION: "enum",
    Kind.CASE: "enumMember",
    Kind.MODULE: "namespace",
    Kind.TYPE: "type",
    Kind.ATTRIBUTE: "decorator",
}
_OF_SYNTAX = {"COMMENT": "comment", "STRING": "string", "NUMBER": "number"}
_LINE = re.compile(".+")

TYPES = (*_OF_NAMES.values(), "operator", "keyword", *_OF_SYNTAX.values())
MODIFIERS = ("declaration", "defaultLibrary", "modification", "mutable", "borrowed", "moved", "fastMath")

_NUMBERS = {kind: TYPES.index(name) for kind, name in _OF_NAMES.items()}
_DECLARATION, _LIBRARY, _MODIFICATION, _MUTABLE, _BORROWED, _MOVED, _FAST_MATH = (1 << n for n in range(len(MODIFIERS)))


class Tokens(NamedTuple):
    """Those of an item."""

    numbers: list[int]
    """Five for each token, as in LSP, but counting characters."""
    last_line: int
    is_ascii: bool


_Piece = tuple[int, int, int, int]


def semantic_tokens(workspace: Workspace, path: str, lines: range, with_syntax: bool) -> Iterator[tuple[int, Tokens]]:
    """For each item on some lines, its first line from 0 and its tokens. Syntax is keywords, literals and comments."""
    for item in workspace.items_on(path, lines):
        yield item.line, workspace.cached(_all_tokens if with_syntax else _meaningful_tokens, item)


@Query
def _all_tokens(database: Database, item: Item) -> Tokens:
    return _tokens(database, item, with_syntax=True)


@Query
def _meaningful_tokens(database: Database, item: Item) -> Tokens:
    return _tokens(database, item, with_syntax=False)


@on_fault(lambda: Tokens([], 0, True))
def _tokens(database: Database, item: Item, with_syntax: bool) -> Tokens:
    text, resolver = item_text(database, item), Resolver(database, item)
    scopes = _fast_math_scopes(database, item) if "opt" in text else []
    pieces = [piece for name in resolver.index.occurrences if (piece := _of_name(resolver, name))]
    pieces += _of_syntax(text, bool(scopes)) if with_syntax or scopes else ()
    kept, is_fast = [], bytearray(len(text))
    for first, stop, is_opt in scopes:
        is_fast[first:stop] = bytes([is_opt]) * (stop - first)
    for start, end, type_, modifiers in sorted(pieces):
        if is_fast[start] and TYPES[type_] != "comment":
            kept.append((start, end, type_, modifiers | _FAST_MATH))
        elif type_ < len(_NUMBERS) or (with_syntax and TYPES[type_] != "operator"):
            kept.append((start, end, type_, modifiers))
    return _encode(text, kept)


def _encode(text: str, pieces: list[_Piece]) -> Tokens:
    numbers, previous, line = list[int](), 0, 0
    for start, end, type_, modifiers in pieces:
        breaks = text.count("\n", previous, start)
        numbers += (
            breaks,
            start - (text.rfind("\n", 0, start) + 1 if breaks else previous),
            end - start,
            type_,
            modifiers,
        )
        previous, line = start, line + breaks
    return Tokens(numbers, line, text.isascii())


@on_fault(lambda: None)  # It may be the item that defines it that is at fault.
def _of_name(resolver: Resolver, name: Occurrence) -> _Piece | None:
    symbol = resolver.symbol(name)
    if symbol is None:
        return None
    marks, kind = name.marks, symbol.shown_kind
    modifiers = _DECLARATION * (name.role is Role.DEFINITION) | _MUTABLE * symbol.is_mutable
    if kind in (Kind.VARIABLE, Kind.PARAMETER, Kind.FIELD):
        modifiers |= (
            _MODIFICATION * bool(marks & WRITTEN) | _BORROWED * bool(marks & BORROWED) | _MOVED * bool(marks & MOVED)
        )
        type_ = resolver.declared_type(name)
        modifiers |= _BORROWED | _MUTABLE * type_.exclusive if isinstance(type_, Reference) else 0
    elif kind is not Kind.MODULE and (symbol.span is None or is_core(symbol.span.item.path)):
        modifiers |= _LIBRARY
    return name.start, name.end, _NUMBERS[kind], modifiers


def _of_syntax(text: str, with_operators: bool) -> Iterator[_Piece]:
    for token in with_comments(text, laid_out(text)):
        kind = _OF_SYNTAX.get(token.kind)
        if kind is None and token.kind not in ("NAME", "BAD"):
            kind = "keyword" if token.text.isidentifier() else "operator" if token.kind in "+-*/" else None
        if kind and (with_operators or kind != "operator"):
            for line in _LINE.finditer(text, token.start, token.end):  # A token may not span lines.
                yield line.start(), line.end(), TYPES.index(kind), 0


def _fast_math_scopes(database: Database, item: Item) -> list[tuple[int, int, bool]]:
    """Outer ones first."""
    nodes = (node for statement in parsed(database, item).statements for node in tree.descendants(statement))
    return [
        (node.body.start, node.end, node.keyword.kind == "opt") for node in nodes if isinstance(node, tree.FastMath)
    ]
