"""A template as a Python callable, which chooses its instance from the arguments."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from nadya.api.function import Function, in_order
from nadya.interpreter.values import dtype_of
from nadya.ir.types import (
    BOOL,
    F64,
    I32,
    IDX,
    SCALARS,
    STRING,
    UNKNOWN,
    Argument,
    Scalar,
    Type,
    tuple_of,
    with_rank,
)
from nadya.semantics.templates import Header, Inference

_OF_PYTHON = {bool: BOOL, float: F64, int: I32, str: STRING}


class Template:
    def __init__(self, header: Header, instantiate: Callable[[tuple[Argument, ...]], Function]) -> None:
        self.__name__, self._header, self._instantiate = header.name, header, instantiate
        self._by_kinds: dict[Hashable, Function] = {}
        self._by_arguments: dict[tuple[Argument, ...], Function] = {}

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        if named or len(values) != len(self._header.names):
            values = in_order(self.__name__, self._header.names, values, named)
        kinds = tuple(map(_kind_of, values))
        if (function := self._by_kinds.get(kinds)) is None:
            arguments = self._infer(values)
            function = self._by_arguments.get(arguments) or self._instantiate(arguments)
            if len(self._by_kinds) > 1024:  # There is one for each shape.
                self._by_kinds.clear()
            self._by_kinds[kinds] = self._by_arguments[arguments] = function
        return function(*values)

    def __repr__(self) -> str:
        return f"<nadya template {self.__name__}<{', '.join(parameter.name for parameter in self._header.template)}>>"

    def _infer(self, values: tuple[Any, ...]) -> tuple[Argument, ...]:
        """Python's numbers have no width, so they count last, as literals do."""
        inference = Inference(self._header)
        pairs = sorted(zip(self._header.patterns, values), key=lambda pair: {float: 1, int: 2}.get(type(pair[1]), 0))
        for pattern, value in pairs:
            inference.learn(pattern, _type_of(value), getattr(value, "shape", ()))
        for parameter, argument in zip(self._header.template, inference.arguments):
            if argument is UNKNOWN:
                raise TypeError(f"these arguments do not say what `{parameter.name}` of `{self.__name__}` is")
        return inference.arguments


def _kind_of(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape
    return tuple(map(_kind_of, value)) if isinstance(value, tuple | list) else type(value)


def _type_of(value: Any) -> Type:
    if isinstance(value, np.ndarray | np.generic):
        scalars: list[Scalar] = [scalar for scalar in SCALARS.values() if scalar is not IDX]
        return with_rank(next((scalar for scalar in scalars if dtype_of(scalar) == value.dtype), UNKNOWN), value.ndim)
    if isinstance(value, tuple | list):
        items = tuple(map(_type_of, value))
        return UNKNOWN if UNKNOWN in items else tuple_of(items)
    return _OF_PYTHON.get(type(value), UNKNOWN)
