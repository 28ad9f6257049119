"""One mistake gives one report, however often it shows."""

from collections import Counter
from collections.abc import Hashable, Iterable

from nadya.diagnostics.model import Diagnostic, Note, Related, Report, has_errors

_MOST_REPEATS_SHOWN = 3


def with_common_causes(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Each is put down to the suspect that explains the most."""
    places = {(suspect, found.span): None for found in diagnostics for suspect in found.suspects}
    counts, causes = Counter(suspect for suspect, _ in places), Counter(found.cause for found in diagnostics)
    ranks = {suspect: rank for rank, (suspect, _) in enumerate(counts.most_common())}

    def blamed(found: Diagnostic) -> Diagnostic:
        suspect = min(found.suspects, key=ranks.__getitem__, default=None)
        if not suspect or counts[suspect] <= (1 if found.cause is None else causes[found.cause]):
            return found
        note = Note(suspect.span.written, suspect.message)
        if found.cause is not None:  # Its notes and its hint are about that lesser cause.
            found = found._replace(related=(), hint="")
        hint = ", or ".join(filter(None, [suspect.hint, found.hint]))
        return found._replace(related=(note, *found.related), hint=hint, cause=suspect)

    return list(map(blamed, diagnostics))


def without_repeats(found: Iterable[tuple[Report, Hashable]]) -> list[Report]:
    """In the order of the text. Each comes with its diagnostic's `cause`."""
    unique: dict[Hashable, Report] = {}
    repeats: dict[Hashable, list[Report]] = {}
    for report, cause in sorted(found, key=lambda pair: pair[0].location):
        key = _place_of(report)
        if key not in unique:
            unique[key] = report
            repeats.setdefault(key if cause is None else ("cause", cause), []).append(report)
    return sorted(map(_as_one, repeats.values()), key=lambda report: report.location)


def _place_of(report: Report) -> Hashable:
    """It is the same in each instance of a template, and for each use of a loan on one line."""
    if report.code in ("borrow-conflict", "use-after-move") and report.related:
        return report.code, report.line, report.related[0].location
    return report.code, report.location


def _as_one(reports: list[Report]) -> Report:
    """A warning never stands for an error."""
    first, *later = sorted(reports, key=lambda report: not has_errors([report]))
    notes = [Related(report.location, "the same mistake shows here") for report in later[:_MOST_REPEATS_SHOWN]]
    return first._replace(related=(*first.related, *notes)) if notes else first
