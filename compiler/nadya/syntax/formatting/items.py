"""Formats a file item by item, and makes sure that no tree changes."""

from collections.abc import Sequence

from nadya.diagnostics.model import Item
from nadya.syntax import tree
from nadya.syntax.formatting.lines import rewrite
from nadya.syntax.items import split_items
from nadya.syntax.parser import Parsed, parse
from nadya.syntax.tokens import Token


def format_item(text: str, parsed: Parsed) -> str | None:
    """None if it has a syntax error, or a layout that no standard one could stand for."""
    if parsed.diagnostics:
        return None
    formatted = rewrite(text, parsed.statements)
    if formatted == text:
        return text
    again = [parse(Item("", 0), part) for part in split_items(formatted)]
    statements = [statement for part in again for statement in part.statements]
    is_same = not any(part.diagnostics for part in again) and outline(statements) == outline(parsed.statements)
    return formatted if is_same else None


def fit_together(texts: Sequence[str], formatted: Sequence[str | None]) -> list[str]:
    """The new text of each of a file's items."""
    result, left_alone = list[str](), ""
    for text, new in zip(reversed(texts), reversed(formatted)):
        # An item that is left alone may join one above it that moved to the margin, or that lost its last `;`.
        if new is None or (left_alone and split_items(new + left_alone)[-1] != left_alone):
            result.append(left_alone := text)
        else:
            result.append(new[:-1] if not result and new.endswith("\n\n") else new)
            left_alone = ""
    # A declaration that moves to the margin ends an unclosed bracket above it, and so may split an item below.
    kept = {text for text, new in zip(texts, formatted) if new is None}
    return result[::-1] if not kept or kept.issubset(split_items("".join(reversed(result)))) else list(texts)


def outline(statements: Sequence[tree.Node]) -> list[object]:
    """Trees without their positions."""
    found: list[object] = []
    for node in (node for statement in statements for node in tree.descendants(statement)):
        fields = [getattr(node, name) for name in node.__match_args__ if name not in ("start", "end")]
        found.append((type(node), *map(_plain, fields)))
    return found


def _plain(field: object) -> object:
    if isinstance(field, list):
        return len(field)
    return field.text if isinstance(field, Token) else True if isinstance(field, tree.Node) else field
