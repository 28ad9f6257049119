"""Semantic tokens. pygls sends a namespace as it is, but would convert each number of an lsprotocol result."""

from collections.abc import Iterable, Iterator
from itertools import count
from types import SimpleNamespace

from lsprotocol import types

from nadya.ide.colouring import MODIFIERS, TYPES, Tokens, semantic_tokens
from nadya.sequences import common_ends
from nadya_ls.documents import Document
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

_LEGEND = types.SemanticTokensLegend(list(TYPES), list(MODIFIERS))
_PER_TOKEN = 5

_identities = count()
_last_sent: dict[str, tuple[str, list[int]]] = {}


@answers(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _LEGEND)
def full(at: Snapshot, params: object) -> SimpleNamespace:
    identity, numbers = _remember(at)
    return SimpleNamespace(resultId=identity, data=numbers)


@answers(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL_DELTA, _LEGEND)
def delta(at: Snapshot, params: types.SemanticTokensDeltaParams) -> SimpleNamespace:
    old_identity, old = _last_sent.get(at.path, (None, []))
    if old_identity != params.previous_result_id:
        return full(at, params)
    identity, new = _remember(at)
    prefix, suffix = (length - length % _PER_TOKEN for length in common_ends(old, new))
    edit = {"start": prefix, "deleteCount": len(old) - prefix - suffix, "data": new[prefix : len(new) - suffix]}
    return SimpleNamespace(resultId=identity, edits=[edit] if edit["deleteCount"] or edit["data"] else [])


@answers(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, _LEGEND)
def in_range(at: Snapshot, params: types.SemanticTokensRangeParams) -> SimpleNamespace:
    _, line, column, end_line, end_column = at.place(params.range)
    items = semantic_tokens(at.workspace, at.path, at.lines(params.range), at.settings.syntax_tokens)
    tokens = (token for first_line, own in items for token in _decoded(own, first_line))
    start, end = (line - 1, column - 1), (end_line - 1, end_column - 1)
    inside = [token for token in tokens if start < (token[0], token[1] + token[2]) and token[:2] < end]
    return SimpleNamespace(data=_encoded(at.document, inside, 0))


def _remember(at: Snapshot) -> tuple[str, list[int]]:
    numbers, line = list[int](), 0
    every_line = range(1, len(at.document.lines) + 1)
    for first_line, own in semantic_tokens(at.workspace, at.path, every_line, at.settings.syntax_tokens):
        if own.numbers and own.is_ascii:
            numbers += own.numbers
            numbers[-len(own.numbers)] += first_line - line
        else:
            numbers += _encoded(at.document, _decoded(own, first_line), line)
        line = first_line + own.last_line if own.numbers else line
    for closed in _last_sent.keys() - at.opened.keys():
        del _last_sent[closed]
    _last_sent[at.path] = str(next(_identities)), numbers
    return _last_sent[at.path]


def _decoded(tokens: Tokens, line: int) -> Iterator[tuple[int, ...]]:
    """With absolute lines and columns."""
    column = 0
    for first in range(0, len(tokens.numbers), _PER_TOKEN):
        down, right, *rest = tokens.numbers[first : first + _PER_TOKEN]
        line, column = line + down, right if down else column + right
        yield line, column, *rest


def _encoded(document: Document, tokens: Iterable[tuple[int, ...]], previous_line: int) -> list[int]:
    numbers, previous_start = list[int](), 0
    for line, column, length, type_, modifiers in tokens:
        start, end = document.units(line, column), document.units(line, column + length)
        numbers += (
            line - previous_line,
            start - previous_start * (line == previous_line),
            end - start,
            type_,
            modifiers,
        )
        previous_line, previous_start = line, start
    return numbers
