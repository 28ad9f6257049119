"""Runs the samples in every engine, and gathers what `nadya fpcheck` reports."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

from nadya.diagnostics.model import Span
from nadya.errors import Refusal
from nadya.fastmath.allowed import WIDENING, Verdict, judge
from nadya.fastmath.expression import Choices
from nadya.fastmath.lazy import LazyMachine
from nadya.fpcheck.inputs import Inputs
from nadya.fpcheck.precise import PreciseMachine, real
from nadya.fpcheck.subject import Outputs, Subject
from nadya.fpcheck.ulps import error_in_ulps
from nadya.interpreter.budget import Budget, OverBudget
from nadya.interpreter.expressions import Frame
from nadya.interpreter.lowered import LoweredFrame, LoweredMachine
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import Float, Type

_MOST_SAMPLES = 1_000
_STEPS_FOR_ALL_SAMPLES = 50_000
_DRAWS_PER_SAMPLE = 20
_MOST_SEARCHES, _MOST_STEPS_TO_SEARCH, _WORK_FOR_ALL_SEARCHES = 32, 100, 7_000
"""A search costs about the square of the steps."""
_OPERATIONS_PER_STEP = 2
# Where there is a `while`, a sample gets this many steps, and as many again for each hundred elements.
_STEPS_TO_END, _MOST_ENDLESS = 20_000, 3


class Worst(NamedTuple):
    ulps: float
    sample: list[Any]
    output: int
    element: int | None
    got: float
    exact: str


class Errors:
    """Of one version of the function, over its float outputs."""

    def __init__(self) -> None:
        self.all: list[float] = []
        self.not_finite = 0
        """Those that are rightly NaN or infinite, and would only flatter the median."""
        self.worst: Worst | None = None

    @property
    def median(self) -> float:
        return median(self.all) if self.all else 0.0

    def add(self, subject: Subject, sample: list[Any], got: Outputs, exact: Outputs) -> None:
        if isinstance(got, str) or isinstance(exact, str):
            return
        before = [None] * (len(got) - len(subject.changed)) + [sample[at].reshape(-1) for at in subject.changed]
        for output, (type_, values, references, old) in enumerate(zip(subject.types, got, exact, before)):
            if not isinstance(type_, Float):
                continue
            for element, (value, reference) in enumerate(zip(map(float, values), references)):
                ulps = error_in_ulps(value, reference := real(reference), type_)
                if not (ulps or math.isfinite(value)):
                    self.not_finite += 1
                elif ulps or old is None or float(old[element]) != value:
                    self.all.append(ulps)
                    if self.worst is None or ulps > self.worst.ulps:
                        position = element if len(values) > 1 else None
                        self.worst = Worst(ulps, sample, output, position, value, mp.nstr(reference, 21, min_fixed=-5))


class Findings:
    def __init__(self) -> None:
        self.samples: list[list[Any]] = []
        self.refused: Counter[str] = Counter()
        """The samples on which the strict code fails, by message."""
        self.endless: list[tuple[str, list[Any]]] = []
        self.strict, self.optimised = Errors(), Errors()
        self.searches: Counter[Verdict] = Counter()
        self.not_allowed: list[list[Any]] = []


def measure(subject: Subject, inputs: Inputs, wanted: int | None, seed: int, poll: Callable[[], None]) -> Findings:
    """Unless told, it takes as many samples as the interpreter can run in some seconds."""
    findings, random, steps = Findings(), np.random.default_rng(seed), 0
    most_steps = _STEPS_TO_END * (1 + inputs.elements(inputs.size) // 100) if subject.may_not_end else math.inf
    for draw in range(_DRAWS_PER_SAMPLE * (wanted or _MOST_SAMPLES)):
        count = len(findings.samples)
        is_spent = (not wanted and steps > _STEPS_FOR_ALL_SAMPLES) or len(findings.endless) == _MOST_ENDLESS
        if count == (wanted or _MOST_SAMPLES) or is_spent or (not count and draw == _MOST_SAMPLES):
            break
        sample = inputs.draw(random, inputs.size, is_wide=draw % 2 == 1)
        steps += _measure_sample(subject, sample, findings, partial(Budget, most_steps, poll))
    if not (findings.samples or findings.endless):
        cause = findings.refused.most_common(1)[0][0]
        raise Refusal(f"`{subject.signature.name}` fails on every sample ({cause}); narrow them with `--range`")
    return findings


def _measure_sample(subject: Subject, sample: list[Any], findings: Findings, new_budget: Callable[[], Budget]) -> int:
    """Gives the interpreter's steps. Compiled code cannot be stopped, so the interpreter must end first."""
    version, budget = "strict", new_budget()
    try:
        if subject.may_not_end:
            subject.interpret(LoweredMachine(subject.lowered, len, new_budget()), sample)
        if isinstance(strict := subject.run_natively(subject.strict, sample), str):
            findings.refused[strict] += 1
            return 0
        version = "optimised"
        replayed = subject.interpret(machine := _CountingMachine(subject.rewritten, len, budget), sample)
        version = "reference"
        exact = subject.interpret(PreciseMachine(subject.lowered, len, new_budget()), sample, _with_room_for_reals)
    except OverBudget:
        findings.endless.append((version, sample))
        return 0
    findings.samples.append(sample)
    optimised = subject.run_natively(subject.optimised, sample)
    findings.strict.add(subject, sample, strict, exact)
    findings.optimised.add(subject, sample, optimised, exact)
    is_allowed = _bits(replayed) == _bits(optimised)
    steps = max(budget.spent, machine.operations // _OPERATIONS_PER_STEP)
    most_searches = min(_MOST_SEARCHES, 1 + _WORK_FOR_ALL_SEARCHES // steps**2)
    if steps <= _MOST_STEPS_TO_SEARCH and findings.searches.total() < most_searches:
        findings.searches[verdict := _search(subject, sample, optimised)] += 1
        is_allowed &= verdict is not Verdict.FORBIDDEN
    if not is_allowed:
        findings.not_allowed.append(sample)
    return steps


class _CountingMachine(LoweredMachine):
    """A budget counts statements, and one of those may be a very long expression."""

    operations = 0

    def new_frame(self, values: dict[ir.Local, Any]) -> Frame:
        return _CountingFrame(self, values)


class _CountingFrame(LoweredFrame):
    def __init__(self, machine: _CountingMachine, values: dict[ir.Local, Any]) -> None:
        super().__init__(machine.program, machine.heap, values)
        self._machine = machine

    def compute(self, op: Op, source: Type, result: Type, operands: list[Any], span: Span, on_arrays: bool) -> Any:
        self._machine.operations += 1
        return super().compute(op, source, result, operands, span, on_arrays)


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
