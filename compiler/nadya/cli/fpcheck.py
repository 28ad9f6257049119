"""`nadya fpcheck`."""

import argparse
import json
import math
import time
from typing import Any

import numpy as np

from nadya.analysis.constants import known_constants
from nadya.cli.run import check_and_show, read_entry
from nadya.cli.terminal import complain, write_output
from nadya.errors import ERRORS_IN_TEXT, INTERNAL_ERROR, WRONG_CALL
from nadya.fastmath.allowed import Verdict
from nadya.fpcheck.inputs import Inputs, Refusal
from nadya.fpcheck.measure import Errors, Findings, measure
from nadya.fpcheck.precise import BITS
from nadya.fpcheck.speed import Speed, measure_speed
from nadya.fpcheck.subject import Options, Subject

_MOST_SHOWN = 8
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
    report = _report(subject, inputs, findings, speed)
    report["allowed"]["flaws"] = [f"line {workspace.locate(span).line}: {message}" for span, message in subject.flaws]
    shown = json.dumps(_as_json(report), allow_nan=False) if arguments.format == "json" else _as_text(report)
    write_output(shown.encode() + b"\n")
    return 0 if report["allowed"]["all"] else INTERNAL_ERROR


class _Patience:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + _SECONDS_OF_SILENCE

    def poll(self) -> None:
        if time.monotonic() > self._deadline:
            self._deadline = math.inf
            complain("the reference is interpreted, and takes a while; lower `--size` or `--samples` to be quicker", 0)


def _report(subject: Subject, inputs: Inputs, findings: Findings, speed: Speed | None) -> dict[str, Any]:
    names = [parameter.name for parameter in inputs.parameters]

    first = findings.samples[0] if findings.samples else findings.endless[0][1]

    def errors(found: Errors) -> dict[str, Any]:
        if not (worst := found.worst):
            return {"median_ulps": 0, "max_ulps": 0, "not_finite": found.not_finite, "worst": None}
        where = {"output": worst.output, "element": worst.element, "got": worst.got, "exact": worst.exact}
        at = {"input": dict(zip(names, worst.sample)), **where}
        return {"median_ulps": found.median, "max_ulps": worst.ulps, "not_finite": found.not_finite, "worst": at}

    def sampled(name: str, value: Any) -> dict[str, Any]:
        low, high, _, origin = inputs.domains.get(name, (value, value, 0, "extent"))
        shape = value.shape if isinstance(value, np.ndarray) else ()
        return {"low": low, "high": high, "origin": origin, "shape": shape}

    allowed = {
        "all": not (subject.flaws or findings.not_allowed),
        "steps": subject.steps,
        "reductions": subject.reductions,
        "found": findings.searches[Verdict.ALLOWED],
        "undecided": findings.searches[Verdict.UNDECIDED],
        "counterexamples": [dict(zip(names, sample)) for sample in findings.not_allowed[:_MOST_SHOWN]],
    }
    return {
        "function": subject.signature.name,
        "samples": len(findings.samples),
        "skipped": findings.refused.total(),
        "inputs": {name: sampled(name, value) for name, value in zip(names, first)},
        "endless": [{"version": version, "input": dict(zip(names, sample))} for version, sample in findings.endless],
        "strict": errors(findings.strict),
        "optimised": errors(findings.optimised),
        "speed": speed and {**speed._asdict(), "speed_up": speed.strict / speed.optimised},
        "allowed": allowed,
    }


def _as_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are strings."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _as_json((value if value.dtype.kind in "iub" else value.astype(float)).tolist())
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(report: dict[str, Any]) -> str:
    skipped = f", leaving out {report['skipped']:,} on which it fails" * bool(report["skipped"])
    lines = [f"{report['function']}: {report['samples']:,} sample{'s' * (report['samples'] != 1)}{skipped}"]
    for name, found in report["inputs"].items():
        span = f"from {found['low']:g} to {found['high']:g}" if found["low"] != found["high"] else f"{found['low']:g}"
        lines.append(f"  {name}: {span} ({found['origin']})" + f", shape {found['shape']}" * bool(found["shape"]))
    lines += [
        f"The {found['version']} code does not seem to end on {_write_sample(found['input'])}"
        for found in report["endless"]
    ]
    if not report["samples"]:
        return "\n".join(lines)
    lines += ["", f"Error in ulps, against {BITS} bits", f"{'median':>21}{'max':>11}"]
    versions = {name: report[name] for name in ("strict", "optimised")}
    lines += [f"  {name:<10}{found['median_ulps']:>9.3g}{found['max_ulps']:>11.3g}" for name, found in versions.items()]
    if count := report["optimised"]["not_finite"]:
        lines.append(f"  Not counted: {count:,} outputs that are NaN or infinite, as they should be")
    for name, worst in [(name, found["worst"]) for name, found in versions.items() if found["worst"]]:
        where = f" in element {worst['element']}" * (worst["element"] is not None)
        where += f" {'of' if where else 'in'} output {worst['output']}" * bool(worst["output"])
        lines += ["", f"Worst {name} input: {_write_sample(worst['input'])}"]
        lines += [f"  gives {worst['got']!r}{where}, and should give {worst['exact']}"]
    return "\n".join([*lines, "", _write_speed(report["speed"]), *_write_verdict(report["allowed"])])


def _write_sample(sample: dict[str, Any]) -> str:
    def write(value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(write, value))})"
        if not np.ndim(value):
            return str(value).lower()
        more = ", …" * (value.size > _MOST_SHOWN)
        return f"tensor({value.shape}, {{{', '.join(map(write, value.flat[:_MOST_SHOWN]))}{more}}})"

    return ", ".join(f"{name} = {write(value)}" for name, value in sample.items()) or "()"


def _write_speed(speed: dict[str, Any] | None) -> str:
    if not speed:
        return "Speed-up: not measured, since a call is too short to time, and cannot be put in a loop"
    scale, unit = (1e9, "ns") if speed["strict"] < 1e-6 else (1e6, "µs") if speed["strict"] < 1e-3 else (1e3, "ms")
    how = (
        f"on {speed['elements']:,} input value{'s' * (speed['elements'] != 1)}" + ", in a loop" * speed["is_in_a_loop"]
    )
    times = f"{speed['strict'] * scale:.3g} {unit} strict, {speed['optimised'] * scale:.3g} {unit} optimised"
    return f"Speed-up: {speed['speed_up']:.2f}x ({times}, {how})"


def _write_verdict(allowed: dict[str, Any]) -> list[str]:
    if not allowed["all"]:
        causes = [*allowed["flaws"], *(f"on {_write_sample(sample)}" for sample in allowed["counterexamples"])]
        return ["Allowed: NO. This is a fault in the compiler; please report it.", *("  " + cause for cause in causes)]
    searched = allowed["found"] + allowed["undecided"]
    cut = "; the budget cut the search for the rest short" * bool(allowed["undecided"])
    return [
        "Allowed: yes, every compiled result",
        f"  Replayed against the table: rewrite steps {allowed['steps']}, reordered reductions {allowed['reductions']}",
        "  Each result has the bits that those steps give",
        f"  {allowed['found']} of {searched} were also found in the set of allowed results{cut}"
        if searched
        else "  The set of allowed results is too large to search",
    ]
