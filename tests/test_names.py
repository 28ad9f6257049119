"""The editor finds names from the syntax alone. It must agree with the checker."""

from itertools import pairwise

import pytest

from cases import PATH, all_cases, write_files
from engines import open_text
from nadya.errors import Refusal
from nadya.ide.bodies import checked_names
from nadya.ide.names.rename import rename
from nadya.ide.names.resolution import Resolver, module_file, symbol_of_member
from nadya.ide.names.symbols import Cursor, Kind, Role
from nadya.ir import nodes as ir
from nadya.semantics.name_scope import FieldName, ModuleName
from nadya.semantics.sources import file_items, item_text

# A redefined `let` becomes a constant once its name is its own, and a constant cannot be moved.
REPORTED_AFTER_RENAME = {
    ("staging: a constant is moved out of a `let` that no `fun` can read", "t", "renamed"): ["move-out-of-borrow"]
}


def agrees(database, symbol, target):
    if isinstance(target, str):
        return symbol.name == target and symbol.span is None
    if isinstance(target, ModuleName):
        return module_file(database, symbol) == target.path
    if isinstance(target, ir.Local):
        is_made_up = target.role is ir.Role.CONSTANT or symbol.kind is Kind.TYPE_PARAMETER
        is_captured = (
            target.span.written != symbol.span
            and item_text(database, target.span.item)[target.span.start : target.span.end] != symbol.name
        )
        return symbol.name == target.name.partition("'")[0] and (
            symbol.span == target.span.written or is_made_up or is_captured
        )
    if isinstance(target, FieldName) or target.member:
        return symbol == symbol_of_member(database, target)
    return symbol.kind in (Kind.MODULE, Kind.TYPE_PARAMETER) or symbol.span.item is target.item


def valid_programs(folder):
    for number, case in enumerate(all_cases()):
        if "//~" not in case.text + "".join(case.imported.values()):
            write_files(folder / str(number), {**case.imported, PATH: case.text})
            yield folder / str(number), case


def test_every_name_of_every_valid_program(deep, tmp_path, monkeypatch):
    def check(case):
        database = open_text(case.text).database
        for item in file_items(database, PATH):
            resolver, checked = Resolver(database, item), checked_names(database, item)
            for name in resolver.index.occurrences:
                symbol, target = resolver.symbol(name), checked.get(name.end)
                may_be_unbound = name.role in (Role.MEMBER, Role.LABEL) or "!{" in item_text(database, item)
                assert symbol or may_be_unbound or name.text == "_", (case.name, name.text)
                assert not (target and symbol) or agrees(database, symbol, target), (case.name, name.text)

    for folder, case in valid_programs(tmp_path):
        monkeypatch.chdir(folder)
        deep(check, case)


@pytest.mark.parametrize("clashing", [False, True])
def test_renaming_keeps_what_every_name_means(deep, tmp_path, monkeypatch, clashing):
    """Each third definition gets a new name, or that of its neighbour."""

    def meanings(workspace):
        database = workspace.database
        resolvers = [Resolver(database, item) for item in file_items(database, PATH)]
        names = [(resolver, name) for resolver in resolvers for name in resolver.index.occurrences]
        order = {name.span(resolver.item): number for number, (resolver, name) in enumerate(names)}
        symbols = [resolver.symbol(name) for resolver, name in names]
        return names, [symbol and order.get(symbol.span, symbol.name) for symbol in symbols]

    def check(case):
        workspace = open_text(case.text)
        names, before = meanings(workspace)
        definitions = [(resolver.item, name) for resolver, name in names if name.role is Role.DEFINITION]
        for (_, neighbour), (item, name) in list(pairwise(definitions))[::3][:3]:
            new, lines = neighbour.text if clashing else "renamed", case.text.split("\n")
            try:
                places = rename(workspace, Cursor(item, name.start), new)
            except Refusal:
                continue
            for _, line, column, _, end in sorted(places, reverse=True):
                lines[line - 1] = lines[line - 1][: column - 1] + new + lines[line - 1][end - 1 :]
            after = open_text("\n".join(lines))
            codes = [report.code for report in after.reports(PATH)]
            expected = REPORTED_AFTER_RENAME.get((case.name, name.text, new), [])
            assert meanings(after)[1] == before and codes == expected, (case.name, name.text, new)

    for folder, case in valid_programs(tmp_path):
        monkeypatch.chdir(folder)
        deep(check, case)
