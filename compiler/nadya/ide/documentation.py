"""Signatures and `///` comments, as they are written."""

import os
from functools import cache

import nadya
from nadya.diagnostics.model import Item
from nadya.files import read_source
from nadya.ide.markdown import code_block, prose
from nadya.syntax import tree
from nadya.syntax.items import split_items
from nadya.syntax.parser import parse


def describe_function(function: tree.Function, text: str) -> list[str]:
    """`text` is that of the function's item."""
    return [
        code_block(text[function.start : function.body.start].rstrip(), "nadya"),
        *comment_above(text, function.start),
    ]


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
    path = os.path.join(os.path.dirname(nadya.__file__), "core", "Builtins.ndy")
    return {
        statement.name.text: describe_function(statement, text)
        for text in split_items(read_source(path))
        for statement in parse(Item(path, 0), text).statements
        if isinstance(statement, tree.Function)
    }
