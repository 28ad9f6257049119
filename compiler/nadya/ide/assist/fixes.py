"""Quick fixes. Each candidate is applied and checked, and only those that work are offered."""

import re
from collections import Counter
from typing import NamedTuple

from nadya.analysis.checks import file_findings
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Location, Replacement, Report
from nadya.ide.assist.candidates import candidate_fixes
from nadya.ide.names.unused import unused_names

_MOST_DIAGNOSTICS = 8
_NEVER_UNCOVERED = (Code.SYNTAX.value, Code.IMPORT_ERROR.value, Code.UNSUPPORTED.value)


class QuickFix(NamedTuple):
    title: str
    report: Report
    edits: list[Replacement]


def quick_fixes(workspace: Workspace, where: Location, with_unused: bool) -> list[QuickFix]:
    """For the diagnostics that touch a range. The best for each comes first."""
    path = where.file
    diagnostics = [
        *file_findings(workspace.database, path).diagnostics,
        *(unused_names(workspace, path) if with_unused else ()),
    ]
    items = set(workspace.items_on(path, range(where.line, where.end_line + 1)))
    near = {workspace.report(found): found for found in diagnostics if found.span.item in items}
    touching = [report for report in near if report.location[1:3] <= where[3:] and where[1:3] <= report.location[3:]]
    # Trying a text may give items new identities, so nothing that holds one is needed after this.
    candidates = {
        report: {
            workspace.text_with(path, fix.edits): QuickFix(
                fix.title, report, [Replacement(workspace.locate(s), t) for s, t in fix.edits if t or s.start < s.end]
            )
            for fix in candidate_fixes(workspace, near[report])
            if all(edit.span.item.path == path for edit in fix.edits)
        }
        for report in touching[:_MOST_DIAGNOSTICS]
    }
    return [fix for report, fixes in candidates.items() for fix in _working(workspace, report, fixes)]


def _working(workspace: Workspace, report: Report, fixes: dict[str, QuickFix]) -> list[QuickFix]:
    """Those that cause no diagnostic. Failing that, those that uncover only mistakes which this one was hiding."""
    if report.code == Code.UNUSED_NAME.value:
        taken = set(re.findall(r"\b_\w+", workspace.text(report.file)))
        return [fix for fix in fixes.values() if fix.edits[0].text not in taken]
    before = _tally(workspace.reports(report.file)) if fixes else Counter()
    clean, uncovering = [], []
    for text, fix in fixes.items():
        with workspace.trying(report.file, text):
            after = workspace.reports(report.file)
        if (report.code, report.message) in before - _tally(after):
            added = _tally(after) - before
            new = [found for found in after if (found.code, found.message) in added]
            line = report.line + sum(edit.text.count("\n") for edit in fix.edits if edit.location < report.location)
            if not new:
                clean.append(fix)
            elif not any(
                found.code in _NEVER_UNCOVERED or (found.code, found.line) == (report.code, line) for found in new
            ):
                uncovering.append(fix)
    return clean or uncovering


def _tally(reports: list[Report]) -> Counter[tuple[str, str]]:
    return Counter((report.code, report.message) for report in reports)
