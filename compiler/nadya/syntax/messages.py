"""Syntax errors in a user's words."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Note, Span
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


def explain_unexpected(
    item: Item, text: str, statement: list[Token], expected: set[str], unpaired: list[Token]
) -> Diagnostic:
    """`statement` runs to the token that cannot follow. `unpaired` are the brackets without a partner in all of it."""
    found = statement[-1]
    span = Span(item, found.start, found.end)
    if found.kind == "BAD" and found not in unpaired:
        return explain_habit(text, span, expected) or _explain_bad_token(found, span)
    # A missing bracket makes a line look like many a habit.
    bracket = _only_one_on_line(text, found, unpaired)
    if stray := found if found.kind == "BAD" else bracket if bracket and bracket.kind == "BAD" else None:
        return _explain_bad_token(stray, Span(item, stray.start, stray.end))
    if not bracket and (habit := explain_habit(text, span, expected)):
        return habit
    if not found.text and len(statement) > 1:
        span = Span(item, statement[-2].start, statement[-2].end)
    found_words = f"`{found.text}`" if found.text else _END_OF_LINE
    message = f"expected {_describe(expected)}, found {found_words}"
    if not bracket:
        return Diagnostic(Code.SYNTAX, span, message, hint=_hint(statement, expected))
    note = Note(Span(item, bracket.start, bracket.end), f"this `{bracket.text}` is never closed")
    is_cut_short = text[found.end : found.end + 80].lstrip(" ").startswith("//")
    hint = "`//` starts a comment; `/` on integers drops the remainder" * is_cut_short
    return Diagnostic(Code.SYNTAX, span, message, related=(note,), hint=hint)


def _only_one_on_line(text: str, found: Token, unpaired: list[Token]) -> Token | None:
    """A `let` ends the parentheses around it, so two that are unpaired may well have been meant as a pair."""
    start, end = text.rfind("\n", 0, found.start), text.find("\n", found.start) % (len(text) + 1)
    on_line = [token for token in unpaired if start < token.start < end and token.text != "{"]
    return on_line[0] if len(on_line) == 1 else None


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
