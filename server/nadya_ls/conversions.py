"""The compiler's plain data as LSP's types."""

from lsprotocol import types

from nadya.diagnostics.model import Location, Report
from nadya_ls.documents import Document

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def to_range(document: Document, location: Location) -> types.Range:
    start = document.position(location.line - 1, location.column - 1)
    return types.Range(start, document.position(location.end_line - 1, location.end_column - 1))


def to_diagnostic(document: Document, report: Report) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(types.Location(document.uri, to_range(document, location)), message)
        for location, message in report.related
    ]
    return types.Diagnostic(
        range=to_range(document, report.location),
        message=f"{report.message}\nhint: {report.hint}" if report.hint else report.message,
        severity=_SEVERITIES[report.severity],
        code=report.code,
        source="nadya",
        related_information=related or None,
    )
