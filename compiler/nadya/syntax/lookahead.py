"""The three questions that the layout pass answers by reading ahead from a token."""

from collections.abc import Iterator

from nadya.syntax.brackets import CLOSER_OF
from nadya.syntax.tokens import MID_LINE, Token

_FURTHEST = 256
_IN_TYPE_ARGUMENTS = frozenset(
    {"NAME", "NUMBER", "STRING", "true", "false", "mut", "(", "${", ",", ".", "::", "&", "*", "+", "-", "/", "%"}
)


def opens_type_arguments(tokens: list[Token], position: int) -> bool:
    """Is the `>` that matches this `<` followed directly by `(`, `::` or `.`?"""
    depth = 1
    for at, token in _at_same_depth(tokens, position):
        if token.kind == "<":
            depth += 1
        elif token.kind in (">", ">>"):
            depth -= len(token.kind)
            if depth <= 0:
                after = tokens[at + 1 : at + 2]
                return depth == 0 and any(t.start == token.end and t.kind in ("(", "::", ".") for t in after)
        elif token.kind not in _IN_TYPE_ARGUMENTS:
            return False
    return False


def opens_arm(tokens: list[Token], position: int) -> bool:
    """Does a pattern and its `->` follow this `|`?"""
    ends = (token.kind for _, token in _at_same_depth(tokens, position) if token.kind in ("->", "|", "match"))
    return next(ends, None) == "->"


def opens_scope(tokens: list[Token], position: int) -> bool:
    """Is this `opt` or `noopt` followed by `:(` or `: {`, perhaps after a list of rewrites?"""
    ahead = [token.kind for _, token in _at_same_depth(tokens, position)]
    if ahead[:1] == ["["]:
        del ahead[0]
    return ahead[:2] in ([":", "("], [":", "{"])


def _at_same_depth(tokens: list[Token], position: int) -> Iterator[tuple[int, Token]]:
    """The tokens that follow, to the end of the line or the enclosing bracket, skipping what brackets hold."""
    depth = 0
    for at in range(position + 1, min(len(tokens), position + _FURTHEST)):
        token = tokens[at]
        if depth == 0 and token.indent != MID_LINE and tokens[at - 1].kind not in (",", ":"):
            return
        if token.kind in (")", "]", "}"):
            depth -= 1
            if depth < 0:
                return
        elif depth == 0:
            yield at, token
        depth += token.kind in CLOSER_OF
