"""Syntax errors in a user's words."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.syntax.habits import explain_habit
from nadya.syntax.tables import END
from nadya.syntax.tokens import BINARY_OPERATORS, KEYWORDS, Token

_END_OF_LINE = "the end of the line"
_WORDS = {
    **dict.fromkeys(("_NEWLINE", "_DEDENT", END), _END_OF_LINE),
    "NAME": "a name",
    "_CALL": "`(`",
    "_BODY": "`{`",
    "_CLOSE_ANGLE": "`>`",
    "_ARM": "`|`",
    "_NEXT": "`;`",
}
# After a whole operand or type, much could follow. These are the tokens that a user is likely to have forgotten.
_ENDINGS = (")", "]", "_CLOSE_ANGLE", "/>", "from", "to", "with", "->", "=", "{", ",", "_NEXT", "_NEWLINE")
SCOPE_HINT = "a fast-math scope reads `opt:(…)` or `opt: { … }`"
ALIAS_HINT = "`type` declares a union; for another name of a type, write `let Name = rtType(…)`"
SEMICOLON_HINT = "`;` joins a list; put each statement on its own line"
_COMPARATORS = frozenset({"==", "!=", "<", "<=", ">", ">="})


def explain_unexpected(item: Item, text: str, statement: list[Token], expected: set[str]) -> Diagnostic:
    """`statement` runs from the start of the statement to the token that cannot follow."""
    found = statement[-1]
    span = Span(item, found.start, found.end)
    if habit := explain_habit(text, span, expected):
        return habit
    if found.kind == "BAD":
        return _explain_bad_token(found, span)
    if not found.text and len(statement) > 1:
        span = Span(item, statement[-2].start, statement[-2].end)
    found_words = f"`{found.text}`" if found.text else _END_OF_LINE
    message = f"expected {_describe(expected)}, found {found_words}"
    is_cut_short = not found.text and ")" in expected and text[found.end :].lstrip(" ").startswith("//")
    hint = "`//` starts a comment; `/` on integers drops the remainder" if is_cut_short else _hint(statement, expected)
    return Diagnostic(Code.SYNTAX, span, message, hint=hint)


def _explain_bad_token(token: Token, span: Span) -> Diagnostic:
    if token.text.startswith("/*"):
        message, span = "expected a `*/` to close this comment", span._replace(end=span.start + 2)
    elif token.text.startswith('"'):
        message = 'expected a `"` to close this string on the same line'
    elif token.text in ")]}":
        message = f"this `{token.text}` has no opening bracket"
    else:
        letter = next((c for c in token.text if not ("a" + c).isidentifier()), token.text[0])
        shown = f"`{letter}`" if letter.isprintable() and letter != "`" else f"U+{ord(letter):04X}"
        message = f"the character {shown} has no meaning here"
    return Diagnostic(Code.SYNTAX, span, message)


def _describe(expected: set[str]) -> str:
    if "let" in expected:
        return "a statement"
    if "~" in expected:
        return "an expression" if "if" in expected else "a pattern"
    if "NUMBER" in expected and "${" in expected and "*" not in expected:
        return "an argument, which needs brackets if it starts with an operator"
    if "&" in expected and "${" in expected and "*" not in expected:
        return "a type"
    if expected & {")", "]"}:
        expected = expected - {":"}
    if "*" in expected or "_CALL" in expected or "from" in expected:
        expected = {kind for kind in _ENDINGS if kind in expected} or expected
    elif "NAME" in expected:
        expected = expected - {"mut", "rec", "&", "("}
    if "_NEWLINE" in expected:
        expected = expected - {",", "}"}
    words = sorted({_WORDS.get(kind, f"`{kind}`") for kind in expected})
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"


def _hint(statement: list[Token], expected: set[str]) -> str:
    found, first = statement[-1], statement[0]
    before = statement[-2].kind if len(statement) > 1 else ""
    if found.kind in (":", "{") and any(token.text in ("opt", "noopt") for token in statement):
        return SCOPE_HINT
    if before == "for" or expected & {"from", "to"}:
        return "a loop reads `for (i from 0 to n) { … }`"
    if found.kind in _COMPARATORS and "~" not in expected and any(t.kind in _COMPARATORS for t in statement[:-1]):
        return "comparisons do not chain; join them with `&&`"
    if found.kind in KEYWORDS and "NAME" in expected and "NUMBER" not in expected:
        return f"`{found.text}` is a keyword"
    if found.kind in BINARY_OPERATORS and found is first:
        return "to continue an expression, put the operator at the end of the line above"
    if first.kind == "type" and found.kind in ("_OPEN_ANGLE", "<"):
        return ALIAS_HINT
    if before == ";":
        return SEMICOLON_HINT
    return ""
