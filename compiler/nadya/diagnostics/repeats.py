"""One mistake gives one report, however often it shows."""

from collections import Counter
from collections.abc import Hashable, Iterable

from nadya.diagnostics.model import Diagnostic, Note, Related, Report, has_errors

_MOST_REPEATS_SHOWN = 3


def with_common_causes(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Each that has no cause yet is put down to the suspect that explains the most."""
    places = {(suspect, found.span): None for found in diagnostics if found.cause is None for suspect in found.suspects}
    counts = Counter(suspect for suspect, _ in places).most_common()
    ranks = {suspect: rank for rank, (suspect, count) in enumerate(counts) if count > 1}

    def blamed(found: Diagnostic) -> Diagnostic:
        suspect = min(ranks.keys() & found.suspects, key=ranks.__getitem__, default=None)
        if not suspect or found.cause is not None:
            return found
        notes = (Note(suspect.span.written, suspect.message), *found.related)
        return found._replace(related=notes, hint=", or ".join(filter(None, [suspect.hint, found.hint])), cause=suspect)

    return [blamed(found) if found.suspects else found for found in diagnostics]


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
