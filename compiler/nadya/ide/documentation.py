"""Signatures and `///` comments, as they are written."""

import os
from functools import cache
from typing import NamedTuple

from nadya.diagnostics.model import Item, Location
from nadya.files import CORE_FOLDER, read_source
from nadya.ide.markdown import code_block, prose
from nadya.ide.names.symbols import Kind, Symbol
from nadya.query.engine import Database
from nadya.semantics.closures import parameters_of
from nadya.semantics.sources import Declaration, as_declaration, declaration_of, item_text, nodes_at
from nadya.syntax import tree
from nadya.syntax.items import split_items
from nadya.syntax.parser import parse


class Written(NamedTuple):
    declaration: Declaration
    text: str
    """That of its item."""

    def quote(self, node: tree.Node) -> str:
        return " ".join(self.text[node.start : node.end].split())

    @property
    def parameters(self) -> list[tree.Parameter] | list[tree.Binder]:
        """Or a struct's fields."""
        node = self.declaration.node
        return list(node.parameters) if isinstance(node, tree.Function) else self.declaration.fields

    @property
    def comment(self) -> list[str]:
        is_case = isinstance(self.declaration.node, tree.Case)
        shares_line = is_case and self.text[
            self.text.rfind("\n", 0, self.declaration.start) + 1 : self.declaration.start
        ].strip("| \t")
        return [] if shares_line else comment_above(self.text, self.declaration.start)


class Builtin(NamedTuple):
    written: Written
    location: Location


def written_as(database: Database, symbol: Symbol) -> Written | None:
    """For a function, method, struct, union, case or named closure whose declaration parses."""
    if symbol.span is None:
        return builtin_declarations()[symbol.name].written if symbol.kind is Kind.FUNCTION else None
    item, start, _ = symbol.span
    if symbol.is_closure:
        for node in nodes_at(database, item, start):
            if (closure := tree.closure_bound_by(node)) and (name := tree.defined_names(node)[0]).start == start:
                return Written(_as_function(node, name, closure), item_text(database, item))
        return None
    if symbol.kind not in (Kind.FUNCTION, Kind.METHOD, Kind.STRUCT, Kind.UNION, Kind.CASE):
        return None
    declaration = declaration_of(database, item, symbol.name * (symbol.kind in (Kind.METHOD, Kind.CASE)))
    return (
        Written(declaration, item_text(database, item))
        if declaration and declaration.node.name.start == start
        else None
    )


def _as_function(whole: tree.Node, name: tree.Name, closure: tree.LetFunction | tree.Lambda) -> Declaration:
    parameters = [
        tree.Parameter(part.start, part.end, None, None, names[0], None)
        for part in parameters_of(closure)
        if (names := tree.defined_names(part))
    ]
    header_end = closure.parameters[-1].end if isinstance(closure, tree.LetFunction) else closure.body.start
    body = tree.Block(header_end, whole.end, [])
    return Declaration(tree.Function(whole.start, whole.end, name, parameters, None, body), (), (), whole.start)


def signature_text(written: Written) -> str:
    """On one line, from its name on."""
    node = written.declaration.node
    if isinstance(node, tree.Union) or (isinstance(node, tree.Case) and not node.payload):
        return node.name.text
    result = f" -> {written.quote(node.result)}" if isinstance(node, tree.Function) and node.result else ""
    return f"{node.name.text}({', '.join(map(written.quote, written.parameters))}){result}"


def written_function(database: Database, item: Item) -> tuple[str, list[str]]:
    """A top-level function's header on one line, and its `///` lines."""
    declaration = declaration_of(database, item)
    assert declaration, "only a declaration has a signature"
    written = Written(declaration, item_text(database, item))
    return f"{_template_of(written, ' ')}fun {signature_text(written)}", comment_lines(written.text, declaration.start)


def _template_of(written: Written, end: str) -> str:
    parameters = written.declaration.parameters
    return f"template </{', '.join(map(written.quote, parameters))}/>{end}" * bool(parameters)


def describe_declaration(written: Written) -> list[str]:
    """A struct is shown with its fields."""
    declaration, node = written.declaration, written.declaration.node
    template = _template_of(written, "\n")
    if isinstance(node, tree.Function):
        code = written.text[node.start : node.body.start].rstrip()
    elif isinstance(node, tree.Union | tree.Case):
        template, code = (
            "",
            "\n".join(line for line in written.text[node.start : node.end].split("\n") if "///" not in line),
        )
    else:
        fields = [f"    {written.quote(field)}" for field in declaration.fields]
        code = "\n".join([f"struct {node.name.text} {{", *fields, "}"])
    return [code_block(template + code, "nadya"), *written.comment]


def comment_above(text: str, offset: int) -> list[str]:
    """The `///` lines just above the line at an offset, as one paragraph of Markdown, or none."""
    return [prose(lines)] if (lines := comment_lines(text, offset)) else []


def comment_lines(text: str, offset: int) -> list[str]:
    lines: list[str] = []
    end = text.rfind("\n", 0, offset)
    while end > 0 and (line := text[(start := text.rfind("\n", 0, end)) + 1 : end].strip()).startswith("///"):
        lines.append(line[3:].strip())
        end = start
    return lines[::-1]


def comment_of_line(text: str, start: int) -> list[str]:
    """That of a field or `let`, if it is the first thing on its line."""
    return [] if text[text.rfind("\n", 0, start) + 1 : start].strip() else comment_above(text, start)


@cache
def builtin_declarations() -> dict[str, Builtin]:
    path, found, lines_above = os.path.join(CORE_FOLDER, "Builtins.ndy"), {}, 0
    for text in split_items(read_source(path)):
        for declaration in filter(None, map(as_declaration, parse(Item(path, 0), text).statements)):
            name = declaration.node.name
            line, column = (
                lines_above + text.count("\n", 0, name.start) + 1,
                name.start - text.rfind("\n", 0, name.start),
            )
            location = Location(path, line, column, line, column + len(name.text))
            found[name.text] = Builtin(Written(declaration, text), location)
        lines_above += text.count("\n")
    return found
