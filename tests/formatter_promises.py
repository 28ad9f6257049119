"""What the formatter promises for any text."""

from cases import PATH
from engines import open_text
from nadya.diagnostics.model import Item
from nadya.ide.formatting import formatted_text
from nadya.syntax.formatting.items import outline
from nadya.syntax.items import split_items
from nadya.syntax.parser import parse
from nadya.syntax.tokens import tokenize, with_comments


def formatted(text):
    return formatted_text(open_text(text), PATH)


def meaning(text):
    """An item with a syntax error stands for itself."""
    found = []
    for part in split_items(text):
        statements, errors = parse(Item("", 0), part)
        found += [part] if errors else outline(statements)
    return found, [token.text.split() for token in with_comments(text, tokenize(text)) if token.kind == "COMMENT"]


def check_promises(text):
    result = formatted(text)
    assert meaning(result) == meaning(text), text
    assert formatted(result) == result, text
