"""Diagnostics, and their quick fixes."""

from lsprotocol import types

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Report
from nadya.ide.assist.fixes import quick_fixes
from nadya_ls.features.lenses import commands_as_actions
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
    "hint": types.DiagnosticSeverity.Hint,
}
_QUICK_FIX = types.CodeActionKind.QuickFix


def to_diagnostic(at: Snapshot, report: Report) -> types.Diagnostic:
    related = [types.DiagnosticRelatedInformation(at.to_location(place), message) for place, message in report.related]
    return types.Diagnostic(
        range=at.to_range(report.location),
        message=f"{report.message}\nhint: {report.hint}" if report.hint else report.message,
        severity=_SEVERITIES[report.severity],
        code=report.code,
        source="nadya",
        tags=[types.DiagnosticTag.Unnecessary] if report.code == Code.UNUSED_NAME.value else None,
        related_information=related or None,
    )


@answers(
    types.TEXT_DOCUMENT_DIAGNOSTIC, types.DiagnosticOptions(inter_file_dependencies=True, workspace_diagnostics=False)
)
def pull(at: Snapshot, params: types.DocumentDiagnosticParams) -> types.DocumentDiagnosticReport:
    found = [to_diagnostic(at, report) for report in at.session.reports(at.path, at.settings.unused_names)]
    identity = str(hash(repr(found)))
    if identity == params.previous_result_id:
        return types.RelatedUnchangedDocumentDiagnosticReport(identity)
    return types.RelatedFullDocumentDiagnosticReport(found, result_id=identity)


@answers(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_QUICK_FIX]))
def code_actions(at: Snapshot, params: types.CodeActionParams) -> list[types.CodeAction | types.Command]:
    only = params.context.only
    if only and _QUICK_FIX not in only and types.CodeActionKind.Empty not in only:
        return []
    said = at.client.can("text_document.code_action")
    if said and not said.code_action_literal_support:
        return [*commands_as_actions(at, params.range)]
    actions = [
        types.CodeAction(title, _QUICK_FIX, [to_diagnostic(at, report)], is_preferred, edit=at.workspace_edit(edits))
        for title, report, edits, is_preferred in quick_fixes(
            at.workspace, at.place(params.range), at.settings.unused_names
        )
    ]
    return [*actions, *(() if only else commands_as_actions(at, params.range))]
