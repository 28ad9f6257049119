"""How much faster the scopes make one function."""

import contextlib
import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from nadya.errors import RunError
from nadya.fpcheck.inputs import Inputs
from nadya.fpcheck.subject import Subject, copied
from nadya.interpreter.values import dtype_of
from nadya.ir.types import Aggregate, Scalar, Struct, Type

_CALLS = 1 << 15
_LONG_ENOUGH, _TOO_SHORT = 300e-6, 40e-6
_MOST_ELEMENTS = 1 << 22
_ROUNDS, _MOST_SECONDS = 15, 2.0
_DRIVER = "fpcheck_calls"


class Speed(NamedTuple):
    strict: float
    optimised: float
    """Seconds for one call."""
    size: int | None
    """That of the free extents. None for calls in a compiled loop."""


def measure_speed(subject: Subject, inputs: Inputs, samples: list[list[Any]], may_grow: bool) -> Speed | None:
    """None if the call from Python would be most of the time."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(RunError):
        if inputs.parameters and all(isinstance(parameter.type, Scalar) for parameter in inputs.parameters):
            return _in_a_loop(subject, samples)
        functions, size, sample = [subject.strict, subject.optimised], inputs.size, samples[0]
        while may_grow and min(_seconds(subject.strict, sample) for _ in range(2)) < _LONG_ENOUGH:
            elements = [sum(math.prod(inputs.shape_of(p, n)) for p in inputs.parameters) for n in (size, 2 * size)]
            if not elements[0] < elements[1] <= _MOST_ELEMENTS:
                break
            larger = inputs.draw(np.random.default_rng(0), 2 * size)
            if isinstance(subject.run_natively(subject.strict, larger), str):
                break
            size, sample = 2 * size, larger
        strict, optimised = _medians(functions, sample)
        return Speed(strict, optimised, size) if strict > _TOO_SHORT else None
    return None


def _in_a_loop(subject: Subject, samples: list[list[Any]]) -> Speed | None:
    types = [parameter.type for parameter in subject.signature.parameters]
    results = list(_scalars_in("result", subject.signature.result))
    declared = [f"x{at} : &tensor<{type_}, 1>" for at, type_ in enumerate(types)]
    declared += [f"y{at} : &mut tensor<{type_}, 1>" for at, (_, type_) in enumerate(results)]
    call = f"let result = {subject.signature.name}({', '.join(f'x{at}[index]' for at in range(len(types)))})"
    body = "\n".join([call, *(f"y{at}[index] <- {text}" for at, (text, _) in enumerate(results))])
    text = (
        f"{subject.text}\nfun {_DRIVER}({', '.join(declared)}) {{\nfor (index from 0 to {_CALLS}) {{\n{body}\n}}\n}}\n"
    )
    arrays = [np.resize(np.array(column, dtype_of(type_)), _CALLS) for column, type_ in zip(zip(*samples), types)]
    arrays += [np.empty(_CALLS, dtype_of(type_)) for _, type_ in results]
    strict, optimised = _medians(subject.compile(text, _DRIVER), arrays)
    return Speed(strict / _CALLS, optimised / _CALLS, None)


def _scalars_in(text: str, type_: Type) -> Iterator[tuple[str, Type]]:
    if isinstance(type_, Scalar):
        yield text, type_
    for at, item in enumerate(type_.items if isinstance(type_, Aggregate) else ()):
        yield from _scalars_in(
            f"{text}.{type_.info.fields[at]}" if isinstance(type_, Struct) else f"{text}[{at}]", item
        )


def _medians(functions: Sequence[Callable[..., Any]], sample: list[Any]) -> list[float]:
    """They take turns, so that both meet the same noise. The first round compiles."""
    rounds = [[_seconds(function, sample) for function in functions]]
    while len(rounds) < 3 or (len(rounds) <= _ROUNDS and sum(map(sum, rounds[1:])) < _MOST_SECONDS):
        rounds.append([_seconds(function, sample) for function in functions])
    return [median(times) for times in zip(*rounds[1:])]


def _seconds(function: Callable[..., Any], sample: list[Any]) -> float:
    arguments = copied(sample)
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started
