"""Signatures and `///` comments, as they are written."""

import os
from functools import cache

from nadya.diagnostics.model import Item
from nadya.files import CORE_FOLDER, read_source
from nadya.ide.markdown import code_block, prose
from nadya.semantics.sources import Declaration, as_declaration
from nadya.syntax import tree
from nadya.syntax.items import split_items
from nadya.syntax.parser import parse


def describe_declaration(declaration: Declaration, text: str) -> list[str]:
    """`text` is that of its item. A struct is shown with its fields."""
    node = declaration.node
    template = [f"template </{', '.join(text[p.start : p.end] for p in declaration.parameters)}/>"] * bool(
        declaration.parameters
    )
    if isinstance(node, tree.Function):
        lines = [text[node.start : node.body.start].rstrip()]
    else:
        lines = [
            f"struct {node.name.text} {{",
            *(f"    {text[field.start : field.end]}" for field in declaration.fields),
            "}",
        ]
    return [code_block("\n".join(template + lines), "nadya"), *comment_above(text, declaration.start)]


def comment_above(text: str, offset: int) -> list[str]:
    """The `///` lines just above the line at an offset, as one paragraph of Markdown, or none."""
    lines: list[str] = []
    end = text.rfind("\n", 0, offset)
    while end > 0 and (line := text[(start := text.rfind("\n", 0, end)) + 1 : end].strip()).startswith("///"):
        lines.append(line[3:].strip())
        end = start
    return [prose(lines[::-1])] if lines else []


@cache
def builtin_descriptions() -> dict[str, list[str]]:
    path = os.path.join(CORE_FOLDER, "Builtins.ndy")
    return {
        declaration.node.name.text: describe_declaration(declaration, text)
        for text in split_items(read_source(path))
        for statement in parse(Item(path, 0), text).statements
        if (declaration := as_declaration(statement))
    }
