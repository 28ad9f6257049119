"""The findings as plain data."""

import math
from typing import Any

import numpy as np

from nadya.fastmath.allowed import Verdict
from nadya.fpcheck.inputs import Inputs
from nadya.fpcheck.measure import Errors, Findings
from nadya.fpcheck.speed import Speed
from nadya.fpcheck.subject import Subject

_MOST_COUNTEREXAMPLES = 8


def report_of(subject: Subject, inputs: Inputs, findings: Findings, speed: Speed | None) -> dict[str, Any]:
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
        "counterexamples": [dict(zip(names, sample)) for sample in findings.not_allowed[:_MOST_COUNTEREXAMPLES]],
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


def as_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are strings."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return as_json((value if value.dtype.kind in "iub" else value.astype(float)).tolist())
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
