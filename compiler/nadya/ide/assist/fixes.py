"""Quick fixes. Each candidate is applied and checked, and only those that work are offered."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from nadya.analysis.checks import file_diagnostics
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Location, Replacement, Report
from nadya.errors import Refusal
from nadya.ide.assist.candidates import candidate_fixes
from nadya.ide.editor_diagnostics import editor_diagnostics
from nadya.ide.names.rename import rename
from nadya.ide.names.symbols import Cursor

_MOST_DIAGNOSTICS = 8
_NEVER_UNCOVERED = {code.value for code in (Code.SYNTAX, Code.IMPORT_ERROR, Code.BORROW_OF_TEMPORARY)}
_ALWAYS_WORKING = {Code.UNUSED_NAME.value, Code.STRICT_REDUCTION.value}
_HIDING_NAMES = {code.value for code in (Code.SYNTAX, Code.IMPORT_ERROR, Code.UNKNOWN_NAME)}


class QuickFix(NamedTuple):
    title: str
    report: Report
    edits: list[Replacement]
    is_preferred: bool
    """It may be applied unasked."""


def quick_fixes(workspace: Workspace, where: Location, with_unused: bool) -> list[QuickFix]:
    """For the diagnostics that touch a range. The likeliest for each comes first."""
    path, items = where.file, set(workspace.items_on(where.file, range(where.line, where.end_line + 1)))
    diagnostics = [
        *file_diagnostics(workspace.database, path),
        *editor_diagnostics(workspace, path, with_unused),
    ]
    near = {workspace.report(found): found for found in diagnostics if found.span.item in items}
    touching = [report for report in near if report.location[1:3] <= where[3:] and where[1:3] <= report.location[3:]]
    # Trying a text may give items new identities, so nothing that holds one is needed after this.
    candidates = {report: _candidates(workspace, report, near[report]) for report in touching[:_MOST_DIAGNOSTICS]}
    shown = {(report.code, report.location): report for report in workspace.reports(path)}  # Repeats are merged there.
    offered, trials = [], _Trials(workspace, path)
    for report, fixes in candidates.items():
        working = list(fixes.values()) if report.code in _ALWAYS_WORKING or not fixes else trials.working(report, fixes)
        report = shown.get((report.code, report.location), report)
        offered += [fix._replace(report=report, is_preferred=fix.is_preferred and len(working) == 1) for fix in working]
    return list({(fix.title, tuple(fix.edits)): fix for fix in offered}.values())  # Instances share their fixes.


def _candidates(workspace: Workspace, report: Report, diagnostic: Diagnostic) -> dict[str, QuickFix]:
    """By the text that each leads to."""
    found: dict[str, QuickFix] = {}
    for title, edits, is_risky in candidate_fixes(workspace, diagnostic):
        if all(edit.span.item.path == report.file for edit in edits) and not _clashes(
            workspace, diagnostic, edits[0].text
        ):
            replacements = [
                Replacement(workspace.locate(span), text) for span, text in edits if text or span.start < span.end
            ]
            found.setdefault(
                workspace.text_with(report.file, edits), QuickFix(title, report, replacements, not is_risky)
            )
    return found


def _clashes(workspace: Workspace, diagnostic: Diagnostic, new: str) -> bool:
    """Marking a name as unused renames it."""
    try:
        if diagnostic.code is Code.UNUSED_NAME and new:
            rename(workspace, Cursor(*diagnostic.span[:2]), new)
    except Refusal:
        return True
    return False


class _Trials:
    def __init__(self, workspace: Workspace, path: str) -> None:
        self._workspace, self._path, self._users = workspace, path, workspace.importers(path)

    @cached_property
    def _before(self) -> Counter[tuple[str, str]]:
        """It is kept, since each trial would make the checker start again."""
        return _tally(self._reports())

    def _reports(self) -> list[Report]:
        files = [file for file in (self._path, *self._users) if file in self._workspace]
        return [report for file in files for report in self._workspace.each_report(file)]

    def working(self, report: Report, fixes: dict[str, QuickFix]) -> list[QuickFix]:
        """Those that cause no diagnostic. Failing that, those that uncover only mistakes which this one was hiding."""
        before, clean, uncovering = self._before, [], []
        for text, fix in fixes.items():
            with self._workspace.trying(self._path, text):
                after = self._reports()
            if (report.code, report.message) in before - _tally(after):
                added = _tally(after) - before
                new = [found for found in after if (found.code, found.message) in added]
                line = report.line + sum(edit.text.count("\n") for edit in fix.edits if edit.location < report.location)
                if not new:
                    clean.append(fix)
                elif all(_was_hidden(found, report, line) for found in new):
                    uncovering.append(fix._replace(is_preferred=fix.is_preferred and report.code in _HIDING_NAMES))
        return clean or uncovering


def _was_hidden(new: Report, fixed: Report, line: int) -> bool:
    """`line` is where the fixed one would be now."""
    is_the_same_again = (new.code, new.file, new.line) == (fixed.code, fixed.file, line)
    is_lost_name = new.code == Code.UNKNOWN_NAME.value and fixed.code not in _HIDING_NAMES
    return not (new.code in _NEVER_UNCOVERED or is_the_same_again or is_lost_name)


def _tally(reports: list[Report]) -> Counter[tuple[str, str]]:
    return Counter((report.code, report.message) for report in reports)
