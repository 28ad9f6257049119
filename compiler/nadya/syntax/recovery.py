"""What the parser salvages from a statement with a syntax error."""

from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile

from nadya.syntax import tree
from nadya.syntax.foreign_words import BINDING_WORDS, FUNCTION_WORDS, IMPORT_WORDS, LATER_CLAUSES
from nadya.syntax.layout import BLOCK_CLOSERS, BLOCK_OPENERS, CLOSERS, OPENERS
from nadya.syntax.tables import END
from nadya.syntax.tokens import MID_LINE, Token

_DECLARING = frozenset({"fun", "struct", "type", "class", "enum", "trait", *FUNCTION_WORDS})


def statement_end(tokens: list[Token], first: int, error: int) -> int:
    """The position of the token that ends the statement which starts at `first` and goes wrong at `error`."""
    depth, has_body = 0, tokens[first].kind in ("if", "while", "for", "fun", "struct", "template", "attr")
    for position in range(first, len(tokens)):
        kind = tokens[position].kind
        if kind == END or (depth == 0 and position >= error and kind in BLOCK_CLOSERS):
            break
        if depth == 0 and position >= error and kind == "_NEWLINE":
            has_body = has_body or tokens[position - 1].text in (":", "with", "\\")
            if not _goes_on(tokens[first], tokens[position - 1], tokens[position + 1], has_body):
                break
        depth += depth_change(tokens[position])
    return position


def _goes_on(start: Token, before: Token, after: Token, has_body: bool) -> bool:
    """Past a line break. The lines that were meant as its body are no statements of the block around it."""
    if start.kind == "template" and before.text in (">", "/>"):
        return True
    is_its_end = after.text in LATER_CLAUSES or (after.kind, after.text) == ("BAD", "}")
    return has_body and start.indent != MID_LINE and (after.indent > start.indent or is_its_end)


def depth_change(token: Token) -> int:
    return (token.kind in BLOCK_OPENERS) - (token.kind in BLOCK_CLOSERS)


def broken_statement(tokens: list[Token]) -> tree.Broken:
    names = [tree.Name(token.start, token.end, token.text) for token in _defined(tokens) if token.kind == "NAME"]
    guesses = frozenset(token.text for token in _perhaps_defined(tokens) if token.kind == "NAME")
    return tree.Broken(tokens[0].start, tokens[-1].end, names, guesses)


def _defined(tokens: list[Token]) -> Iterator[Token]:
    tokens = tokens[tokens[0].text == "pub" and len(tokens) > 1 :]
    word = tokens[0].text
    if word in ("let", "mut"):
        in_binders = True
        for before, token in pairwise(tokens):
            in_binders = (in_binders and token.kind != "=") or (before.kind, token.kind) == (";", "let")
            if in_binders and before.kind in ("let", "mut", "rec", ",", "("):
                yield token
    elif word in BINDING_WORDS:
        yield from tokens[1:2]
    elif word in _DECLARING or word in ("template", "attr"):
        yield from [token for before, token in pairwise(tokens) if before.text in _DECLARING][:1]


def _perhaps_defined(tokens: list[Token]) -> list[Token]:
    """The cases of a union, the methods of an `impl`, what an import names, and the left of a `=`."""
    word = tokens[tokens[0].text == "pub" and len(tokens) > 1].text
    depths = accumulate((token.kind in OPENERS) - (token.kind in CLOSERS) for token in tokens)
    if word in ("type", "enum"):
        return [token for token, depth in zip(tokens, depths) if depth == (word == "enum")]
    if word == "impl":
        return [token for before, token in pairwise(tokens) if before.text in _DECLARING]
    if word in IMPORT_WORDS:
        return tokens
    left = list(takewhile(lambda token: token.kind in ("NAME", ",", "(", ")"), tokens))
    return left if len(left) < len(tokens) and tokens[len(left)].kind in ("=", ":", ";") else []
