"""Runs the samples in every engine, and gathers what `nadya fpcheck` reports."""

import math
from collections import Counter
from collections.abc import Hashable
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from nadya.fastmath.allowed import WIDENING, Verdict, judge
from nadya.fastmath.expression import Choices
from nadya.fastmath.lazy import LazyMachine
from nadya.fpcheck.inputs import Inputs, Refusal
from nadya.fpcheck.precise import PreciseMachine, real
from nadya.fpcheck.subject import Outputs, Subject
from nadya.fpcheck.ulps import error_in_ulps
from nadya.interpreter.heap import Budget, OverBudget
from nadya.interpreter.lowered import LoweredMachine
from nadya.ir.types import Float

_MOST_SAMPLES, _FEWEST_SAMPLES = 1_000, 2
_STEPS_FOR_ALL_SAMPLES = 50_000
_DRAWS_PER_SAMPLE = 20
_MOST_SEARCHES, _MOST_STEPS_TO_SEARCH = 32, 100


class Worst(NamedTuple):
    ulps: float
    sample: list[Any]
    output: int
    element: int
    got: float
    exact: float


class Errors:
    """Of one version of the function, over all its float outputs."""

    def __init__(self) -> None:
        self.all: list[float] = []
        self.worst: Worst | None = None

    @property
    def median(self) -> float:
        return median(self.all) if self.all else 0.0

    def add(self, subject: Subject, sample: list[Any], got: Outputs, exact: Outputs) -> None:
        if isinstance(got, str) or isinstance(exact, str):
            return
        for output, (type_, values, references) in enumerate(zip(subject.types, got, exact)):
            for element, (value, reference) in enumerate(zip(values, references) if isinstance(type_, Float) else ()):
                assert isinstance(type_, Float)
                self.all.append(ulps := error_in_ulps(float(value), real(reference), type_))
                if self.worst is None or ulps > self.worst.ulps:
                    self.worst = Worst(ulps, sample, output, element, float(value), float(reference))


class Findings:
    def __init__(self) -> None:
        self.samples: list[list[Any]] = []
        self.refused: Counter[str] = Counter()
        """The samples on which the strict code fails, by message."""
        self.strict, self.optimised = Errors(), Errors()
        self.searches: Counter[Verdict] = Counter()
        self.not_allowed: list[list[Any]] = []


def measure(subject: Subject, inputs: Inputs, wanted: int | None, seed: int) -> Findings:
    """Unless told, it takes as many samples as the interpreter can run in some seconds."""
    findings, random, steps = Findings(), np.random.default_rng(seed), 0
    for draw in range(_DRAWS_PER_SAMPLE * (wanted or _MOST_SAMPLES)):
        count = len(findings.samples)
        is_spent = not wanted and count >= _FEWEST_SAMPLES and steps > _STEPS_FOR_ALL_SAMPLES
        if count == (wanted or _MOST_SAMPLES) or is_spent or (not count and draw == _MOST_SAMPLES):
            break
        sample = inputs.draw(random, inputs.size, is_wide=draw % 2 == 1)
        if isinstance(strict := subject.run_natively(subject.strict, sample), str):
            findings.refused[strict] += 1
        else:
            steps += _measure_sample(subject, sample, strict, findings)
    if not findings.samples:
        cause = findings.refused.most_common(1)[0][0]
        raise Refusal(f"`{subject.signature.name}` fails on every sample ({cause}); narrow them with `--range`")
    return findings


def _measure_sample(subject: Subject, sample: list[Any], strict: Outputs, findings: Findings) -> int:
    """Gives the interpreter's steps."""
    findings.samples.append(sample)
    optimised = subject.run_natively(subject.optimised, sample)
    exact = subject.interpret(PreciseMachine(subject.lowered, len), sample, _with_room_for_reals)
    findings.strict.add(subject, sample, strict, exact)
    findings.optimised.add(subject, sample, optimised, exact)
    budget = Budget(math.inf, lambda: None)
    is_allowed = _bits(subject.interpret(LoweredMachine(subject.rewritten, len, budget), sample)) == _bits(optimised)
    if findings.searches.total() < _MOST_SEARCHES and budget.spent <= _MOST_STEPS_TO_SEARCH:
        findings.searches[verdict := _search(subject, sample, optimised)] += 1
        is_allowed &= verdict is not Verdict.FORBIDDEN
    if not is_allowed:
        findings.not_allowed.append(sample)
    return budget.spent


def _search(subject: Subject, sample: list[Any], compiled: Outputs) -> Verdict:
    def run(choices: Choices) -> Hashable:
        budget = Budget(100 * _MOST_STEPS_TO_SEARCH, lambda: None)  # With other roundings, a loop may never end.
        return _bits(subject.interpret(LazyMachine(subject.program, len, choices, budget), sample))

    try:
        return judge(run, _bits(compiled), WIDENING[:3])
    except OverBudget:
        return Verdict.UNDECIDED


def _with_room_for_reals(array: Any) -> Any:
    return array.copy() if array.dtype.kind in "iub" else array.astype(object)


def _bits(outputs: Outputs) -> Hashable:
    def of(value: Any) -> object:
        return value if isinstance(value, str | int | np.integer | np.bool_) else repr(float(value))

    return outputs if isinstance(outputs, str) else tuple(tuple(map(of, values)) for values in outputs)
