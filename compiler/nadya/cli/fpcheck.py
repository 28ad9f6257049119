"""`nadya fpcheck`."""

import argparse
import json
import math
import time

from nadya.analysis.constants import known_constants
from nadya.cli.run import check_and_show, read_entry
from nadya.cli.terminal import complain, write_output
from nadya.errors import ERRORS_IN_TEXT, INTERNAL_ERROR, WRONG_CALL, Refusal
from nadya.fpcheck.inputs import Inputs
from nadya.fpcheck.measure import measure
from nadya.fpcheck.report import as_json, report_of
from nadya.fpcheck.speed import measure_speed
from nadya.fpcheck.subject import Options, Subject
from nadya.fpcheck.text import as_text

_SECONDS_OF_SILENCE = 10


def fpcheck(arguments: argparse.Namespace) -> int:
    path, text = read_entry(arguments.path)
    workspace, _ = check_and_show([path], {path: text})
    if workspace is None:
        return ERRORS_IN_TEXT
    options = Options(arguments.level, arguments.threads, arguments.strict_fp, not arguments.no_cache)
    try:
        subject = Subject(workspace, path, arguments.function, options)
        constants = known_constants(workspace.database, subject.body)
        inputs = Inputs(subject.signature, subject.body.function, constants, dict(arguments.ranges), arguments.size)
        subject.prepare()
        findings = measure(subject, inputs, arguments.samples, arguments.seed, _Patience().poll)
        speed = measure_speed(subject, inputs, findings.samples, arguments.size is None) if findings.samples else None
    except Refusal as refusal:
        return complain(str(refusal), WRONG_CALL)
    report = report_of(subject, inputs, findings, speed)
    report["allowed"]["flaws"] = [f"line {workspace.locate(span).line}: {message}" for span, message in subject.flaws]
    shown = json.dumps(as_json(report), allow_nan=False) if arguments.format == "json" else as_text(report)
    write_output(shown.encode() + b"\n")
    return 0 if report["allowed"]["all"] else INTERNAL_ERROR


class _Patience:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + _SECONDS_OF_SILENCE

    def poll(self) -> None:
        if time.monotonic() > self._deadline:
            self._deadline = math.inf
            complain("the reference is interpreted, and takes a while; lower `--size` or `--samples` to be quicker", 0)
