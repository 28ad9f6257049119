"""How much faster the scopes make one function."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from nadya.errors import CompileError, RunError
from nadya.fpcheck.inputs import Inputs
from nadya.fpcheck.subject import Subject, copied
from nadya.interpreter.values import dtype_of
from nadya.ir.types import Aggregate, Scalar, Struct, Tensor, Type, element_of, target_of

_MOST_CALLS = 1 << 15
_ELEMENTS_IN_ALL_CALLS = 1 << 17
_LONG_ENOUGH = 300e-6
_MOST_ELEMENTS, _MOST_DOUBLINGS = 1 << 22, 16
_ROUNDS, _MOST_SECONDS = 15, 2.0
_DRIVER = "fpcheck_calls"


class Speed(NamedTuple):
    strict: float
    optimised: float
    """Seconds for one call."""
    elements: int
    """Of all its arguments."""
    is_in_a_loop: bool


def measure_speed(subject: Subject, inputs: Inputs, samples: list[list[Any]], may_grow: bool) -> Speed | None:
    """A call that is too short to time from Python is repeated in a compiled loop, if one can be written for it."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(RunError, CompileError):
        elements, sample = inputs.elements(inputs.size), samples[0]

        def is_too_short() -> bool:
            return min(_seconds(subject.strict, sample) for _ in range(3)) < _LONG_ENOUGH

        for size in [inputs.size << k for k in range(_MOST_DOUBLINGS) if may_grow and not subject.may_not_end]:
            if elements < inputs.elements(size) <= _MOST_ELEMENTS and is_too_short():
                larger = inputs.draw(np.random.default_rng(0), size)
                if not isinstance(subject.run_natively(subject.strict, larger), str):
                    elements, sample, samples = inputs.elements(size), larger, [larger]
        if is_too_short():
            return _in_a_loop(subject, samples, elements) if inputs.parameters else None
        strict, optimised = _medians([subject.strict, subject.optimised], sample)
        return Speed(strict, optimised, elements, False)
    return None


def _in_a_loop(subject: Subject, samples: list[list[Any]], elements: int) -> Speed:
    """Each call has arguments of its own, so that none can be left out."""
    calls = min(_MOST_CALLS, max(4, _ELEMENTS_IN_ALL_CALLS // elements))
    declared, arrays = list[str](), list[Any]()

    def column(type_: Type, values: Sequence[Any]) -> str:
        """Its element for one call."""
        array = np.array(values, dtype_of(element_of(type_)))
        arrays.append(np.resize(array, (calls, *array.shape[1:])))
        declared.append(f"x{len(arrays)} : &mut tensor<{element_of(type_)}, {array.ndim}>")
        return f"x{len(arrays)}[index]"

    def argument(type_: Type, values: Sequence[Any]) -> str:
        if not isinstance(type_, Aggregate):
            sign = "&mut " if type_.holds_exclusive else "&" * (type_.holds_borrow or isinstance(type_, Tensor))
            return sign + column(target_of(type_), values)
        return f"{type_ if isinstance(type_, Struct) else ''}({', '.join(map(argument, type_.items, zip(*values)))},)"

    types = [parameter.type for parameter in subject.signature.parameters]
    lines = [f"let result = {subject.signature.name}({', '.join(map(argument, types, zip(*samples)))})"]
    lines += [f"{column(type_, [0])} <- {text}" for text, type_ in _scalars_in("result", subject.signature.result)]
    header = f"fun {_DRIVER}({', '.join(declared)}) {{ for (index from 0 to {calls}) {{"
    strict, optimised = _medians(subject.compile("\n".join([subject.text, header, *lines, "} }"]), _DRIVER), arrays)
    return Speed(strict / calls, optimised / calls, elements, True)


def _scalars_in(text: str, type_: Type) -> Iterator[tuple[str, Type]]:
    if isinstance(type_, Scalar):
        yield text, type_
    for at, item in enumerate(type_.items if isinstance(type_, Aggregate) else ()):
        member = f".{type_.info.fields[at]}" if isinstance(type_, Struct) else f"[{at}]"
        yield from _scalars_in(text + member, item)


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
