"""Pairs brackets before layout, so that one which is missing spoils a line and not the rest of the item."""

from nadya.syntax.tokens import MID_LINE, Token

CLOSER_OF = {"(": ")", "[": "]", "{": "}", "!{": "}", "${": "}"}
_CLOSERS = frozenset(CLOSER_OF.values())
_STATEMENT_KEYWORDS = frozenset({"let", "fun"})


def find_unclosed(tokens: list[Token]) -> tuple[set[Token], int]:
    """The opening brackets without a partner, and the deepest nesting. A stray closing one becomes BAD."""
    unclosed: set[Token] = set()
    stack: list[tuple[Token, int]] = []
    braces_missing = sum(1 if t.kind != "}" else -1 for t in tokens if t.text[-1] in "{}" and t.kind != "BAD")
    deepest = line_indent = 0
    for token in tokens:
        kind = token.kind
        if token.indent != MID_LINE:
            line_indent = token.indent
            while braces_missing > 0 and stack and _has_ended_by_indentation(*stack[-1], token):
                braces_missing -= CLOSER_OF[stack[-1][0].kind] == "}"
                unclosed.add(stack.pop()[0])
        if kind in CLOSER_OF:
            stack.append((token, line_indent))
            deepest = max(deepest, len(stack))
        elif kind in _CLOSERS or kind in _STATEMENT_KEYWORDS:
            while stack and stack[-1][0].kind in "([" and kind not in ")]":
                unclosed.add(stack.pop()[0])
            # Where a `{` is missing, its `}` is the one that stands further in than the line of the open brace.
            if kind == "}" and braces_missing < 0 and stack and token.indent > stack[-1][1]:
                token.kind, braces_missing = "BAD", braces_missing + 1
            elif stack and CLOSER_OF[stack[-1][0].kind] == kind:
                stack.pop()
            elif kind in _CLOSERS:
                token.kind = "BAD"
    unclosed.update(opener for opener, _ in stack)
    return unclosed, deepest


def unpaired_among(tokens: list[Token], unclosed: set[Token]) -> list[Token]:
    return [token for token in tokens if token in unclosed or (token.kind == "BAD" and token.text in _CLOSERS)]


def _has_ended_by_indentation(opener: Token, opener_indent: int, first_on_line: Token) -> bool:
    if first_on_line.kind == CLOSER_OF[opener.kind] or first_on_line.kind == "{":
        return first_on_line.indent < opener_indent
    return first_on_line.indent <= opener_indent
