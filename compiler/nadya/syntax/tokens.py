"""The lexer. A keyword's or operator's kind is its own text."""

import re
from itertools import islice

from nadya.records import record

KEYWORDS = frozenset(
    {"let", "mut", "rec", "fun", "struct", "type", "module", "template", "attr", "lambda", "match", "with"}
    | {"if", "else", "for", "while", "break", "continue", "return", "true", "false", "_end_"}
)
BINARY_OPERATORS = frozenset(
    {"+", "-", "*", "/", "%", "<<", ">>", "&", "^", "|", "==", "!=", "<", "<=", ">", ">=", "&&", "||", "<|"}
)
MID_LINE = -1

LINE_COMMENT = r"//[^\n]*"
BLOCK_COMMENT = r"/\*[\s\S]*?\*/"
UNCLOSED_COMMENT = r"/\*[\s\S]*"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
UNCLOSED_STRING = r'"[^\n]*'
FOREIGN_COMMENT = r'[#][^\n]*|"{3}[\s\S]*?(?:"{3}|\Z)'
"""Each is one mistake, whatever brackets and quotes it holds."""

_COMMENT = re.compile(f"{LINE_COMMENT}|{BLOCK_COMMENT}")
_NOT_IN_NAMES = r"\x00-/:-@\[-^`{-\x7f\s"
_TOKEN = re.compile(
    rf"""[^\S\n]*+(?:
      (?P<NAME>[^0-9{_NOT_IN_NAMES}][^{_NOT_IN_NAMES}]*)
    | (?P<newline>\n)
    | (?P<comment>{LINE_COMMENT}|{BLOCK_COMMENT})
    | (?P<BAD>{UNCLOSED_COMMENT}|{FOREIGN_COMMENT})
    | (?P<operator><-|->|<\||</(?![/*])|/>|<<|>>|[<>=!]=|&&|\|\||::|[!$]\{{|[-+*/%&|^~!<>=()\[\]{{}},.:;])
    | (?P<NUMBER>0[xX]\w*|[0-9][0-9_]*(?:\.(?!\.)[0-9_]*)?(?:[eE][-+][0-9])?\w*)
    | (?P<STRING>{STRING})
    | (?P<stray>{UNCLOSED_STRING}|\S)
    )""",
    re.VERBOSE,
)


@record
class Token:
    kind: str
    text: str
    start: int
    end: int
    indent: int = MID_LINE
    """The indentation of the line, if this token is its first."""


def tokenize(text: str) -> list[Token]:
    tokens = []
    line_start: int | None = 0
    for match in _TOKEN.finditer(text.rstrip()):
        kind = match.lastgroup or ""
        word = match[kind]
        end = match.end()
        if kind == "NAME":
            if word in KEYWORDS:
                kind = word
            elif not word.isidentifier():
                kind = "BAD"
        elif kind == "operator":
            kind = word
        elif kind == "newline":
            line_start = end
            continue
        elif kind == "comment":
            if "\n" in word:
                line_start = end - len(word) + word.rindex("\n") + 1
            continue
        elif kind == "stray":
            kind = "BAD"
        start = end - len(word)
        if line_start is None:
            tokens.append(Token(kind, word, start, end))
        else:
            tokens.append(Token(kind, word, start, end, indentation(text[line_start:start])))
            line_start = None
    return tokens


def has_more_tokens_than(text: str, most: int) -> bool:
    """Comments and line ends count too."""
    return len(text) > most and any(islice(_TOKEN.finditer(text.rstrip()), most, None))


def with_comments(text: str, tokens: list[Token]) -> list[Token]:
    """The tokens of a text, with its comments among them. Their kind is COMMENT."""
    found, position = list[Token](), 0
    for token in [*tokens, Token("", "", len(text), len(text))]:
        if token.start - position > 1:
            found += [
                Token("COMMENT", m[0], m.start(), m.end()) for m in _COMMENT.finditer(text, position, token.start)
            ]
        found.append(token)
        position = token.end
    return found[:-1]


def indentation(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))
