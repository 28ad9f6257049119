"""What the parser salvages from a statement with a syntax error."""

from itertools import pairwise

from nadya.syntax import tree
from nadya.syntax.layout import BLOCK_CLOSERS, BLOCK_OPENERS
from nadya.syntax.tables import END
from nadya.syntax.tokens import Token

FOREIGN_FUNCTION_KEYWORDS = frozenset({"fn", "def", "func", "function"})


def statement_end(tokens: list[Token], first: int, error: int) -> int:
    """The position of the token that ends the statement which starts at `first` and goes wrong at `error`."""
    depth = 0
    for position in range(first, len(tokens)):
        kind = tokens[position].kind
        if kind == END or (depth == 0 and position >= error and (kind == "_NEWLINE" or kind in BLOCK_CLOSERS)):
            break
        depth += depth_change(tokens[position])
    return position


def depth_change(token: Token) -> int:
    return (token.kind in BLOCK_OPENERS) - (token.kind in BLOCK_CLOSERS)


def names_defined_by(tokens: list[Token]) -> list[tree.Name]:
    """A guess at what a broken statement was meant to define."""
    named: list[Token] = []
    if tokens[0].kind == "let":
        in_binders = True
        for before, token in pairwise(tokens):
            in_binders = (in_binders and token.kind != "=") or (before.kind, token.kind) == (";", "let")
            if in_binders and before.kind in ("let", "mut", "rec", ",", "("):
                named.append(token)
    elif tokens[0].text in FOREIGN_FUNCTION_KEYWORDS or tokens[0].text in ("var", "const"):
        named = tokens[1:2]
    elif tokens[0].kind in ("fun", "struct", "type", "template", "attr"):
        named = [token for before, token in pairwise(tokens) if before.kind in ("fun", "struct", "type")][:1]
    return [tree.Name(token.start, token.end, token.text) for token in named if token.kind == "NAME"]
