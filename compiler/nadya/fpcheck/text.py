"""A report as text."""

from typing import Any

import numpy as np

from nadya.fpcheck.precise import BITS

_MOST_ELEMENTS = 8


def as_text(report: dict[str, Any]) -> str:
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
        more = ", …" * (value.size > _MOST_ELEMENTS)
        return f"tensor({value.shape}, {{{', '.join(map(write, value.flat[:_MOST_ELEMENTS]))}{more}}})"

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
