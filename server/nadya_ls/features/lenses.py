"""The places where the commands are offered."""

import os

from lsprotocol import types

from nadya.diagnostics.model import Location
from nadya.files import is_core
from nadya.ide.entry_points import entry_point, functions_marked, functions_of
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

RUN, TEST, COMPILE, SHOW_IR = "nadya.run", "nadya.test", "nadya.compile", "nadya.showIr"


@answers(types.TEXT_DOCUMENT_CODE_LENS)
def code_lenses(at: Snapshot, params: types.CodeLensParams) -> list[types.CodeLens]:
    return [types.CodeLens(at.to_range(location), command) for location, command in _offers(at)]


def commands_as_actions(at: Snapshot, range_: types.Range) -> list[types.Command]:
    """For an editor that runs commands, and shows no lenses."""
    if at.client.can("text_document.code_lens") or not at.client.can("workspace.execute_command"):
        return []
    lines = at.lines(range_)
    return [command for location, command in _offers(at) if location.line in lines]


def _offers(at: Snapshot) -> list[tuple[Location, types.Command]]:
    if is_core(at.path):
        return []
    uri, entry, offers = at.document.uri, entry_point(at.workspace, at.path), []
    if entry and at.settings.lens_to_run:
        offers.append((entry, types.Command("Run", RUN, arguments=[uri])))
    if at.settings.lens_to_test:
        offers += [
            (where, types.Command("Run Test", TEST, arguments=[uri, name]))
            for name, where in functions_marked(at.workspace, at.path, "Test")
        ]
    if at.settings.lens_to_compile and os.path.isabs(at.path):
        exported = [where for _, where in functions_marked(at.workspace, at.path, "Extern")]
        offers += [
            (where, types.Command("Compile", COMPILE, arguments=[uri]))
            for where in ([entry] if entry else exported[:1])
        ]
    if at.settings.lens_to_show_ir:
        functions = functions_of(at.workspace, at.path)
        if entry and all(location != entry for _, location in functions):
            offers.append((entry, types.Command("Show IR", SHOW_IR, arguments=[uri])))
        offers += [(where, types.Command("Show IR", SHOW_IR, arguments=[uri, name])) for name, where in functions]
    return offers
