"""The compiler's plain data as LSP's types."""

from collections.abc import Callable

from lsprotocol import types

from nadya.diagnostics.model import Location, Report
from nadya_ls.documents import Document

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def to_range(document: Document, location: Location) -> types.Range:
    start = document.position(location.line - 1, location.column - 1)
    return types.Range(start, document.position(location.end_line - 1, location.end_column - 1))


def to_diagnostic(report: Report, document_at: Callable[[str], Document]) -> types.Diagnostic:
    related = []
    for location, message in report.related:
        document = document_at(location.file)
        related.append(
            types.DiagnosticRelatedInformation(types.Location(document.uri, to_range(document, location)), message)
        )
    return types.Diagnostic(
        range=to_range(document_at(report.file), report.location),
        message=f"{report.message}\nhint: {report.hint}" if report.hint else report.message,
        severity=_SEVERITIES[report.severity],
        code=report.code,
        source="nadya",
        related_information=related or None,
    )
