"""Every Markdown case, every example in the docs, and everything in examples/."""

import pytest

from cases import all_cases
from engines import rendered, reports_of, run_everywhere


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_case(case, deep):
    reports = deep(reports_of, case.text)
    expected = [(line, *text.partition(": ")[::2]) for line, text in case.marks("~")]
    assert [(r.location.line, r.code) for r in reports] == [(line, code) for line, code, _ in expected], rendered(
        case.text
    )
    for report, (_, _, words) in zip(reports, expected):
        assert words in f"{report.message} / {report.hint}"
    if any(report.severity == "error" for report in reports):
        return
    outcome = deep(run_everywhere, case.text)
    assert outcome.output.splitlines() == [text for _, text in case.marks(">")]
    if failures := case.marks("!"):
        assert outcome.failure and outcome.failure[0] == failures[0][0] and failures[0][1] in outcome.failure[2]
    else:
        assert outcome.failure is None
