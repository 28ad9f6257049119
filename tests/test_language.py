"""Every Markdown case, every example in the docs, and everything in examples/."""

import re

import pytest

from cases import PATH, all_cases, write_files
from engines import editor_reports_of, rendered, reports_of, run_everywhere


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_case(case, deep, tmp_path, monkeypatch):
    write_files(tmp_path, {**case.imported, PATH: case.text})
    monkeypatch.chdir(tmp_path)
    reports = sorted(
        deep(
            editor_reports_of if re.search("//~ (unused-name|strict-reduction)", case.text) else reports_of, case.text
        ),
        key=lambda report: report.file,
    )
    marks = sorted(case.marks("~"), key=lambda mark: mark[0])
    expected = [(path, line, *text.partition(": ")[::2]) for path, line, text in marks]
    assert [(r.file, r.line, r.code) for r in reports] == [mark[:3] for mark in expected], rendered(case.text)
    for report, (*_, words) in zip(reports, expected):
        assert words in " / ".join([report.message, report.hint, *(note.message for note in report.related)])
    if any(report.severity == "error" for report in reports):
        return
    outcome = deep(run_everywhere, case.text)
    assert outcome.output.splitlines() == [text for *_, text in case.marks(">")]
    if failures := case.marks("!"):
        assert outcome.failure and outcome.failure[:2] == failures[0][:2] and failures[0][2] in outcome.failure[3]
    else:
        assert outcome.failure is None
