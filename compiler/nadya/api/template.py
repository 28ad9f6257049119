"""A template as a Python callable, which chooses its instance from the arguments."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nadya.api.arguments import Arguments
from nadya.api.description import Description
from nadya.api.dispatcher import Dispatcher
from nadya.api.function import Function
from nadya.api.loaded import Loaded
from nadya.interpreter.floats import narrow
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
    Float,
    Integer,
    Scalar,
    Type,
    tuple_of,
    with_rank,
)
from nadya.semantics.name_scope import NAMED_TYPES
from nadya.semantics.spelling import literal
from nadya.semantics.templates import Inference

_OF_PYTHON = {bool: BOOL, float: F64, int: I32, str: STRING}


class Template(Dispatcher):
    """`template[np.float32, 4]` chooses the first arguments, and the call implies the rest."""

    def __init__(
        self,
        description: Description,
        instantiate: Callable[[tuple[Argument, ...]], Function],
        chosen: Mapping[str, Argument] = {},
    ) -> None:
        header = description.header
        implies_values = any(parameter.type is not None for parameter in header.template[len(chosen) :])
        super().__init__(description, fixes_extents=implies_values)
        self._header, self._instantiate, self._chosen = header, instantiate, chosen
        self._by_kinds: dict[Hashable, Function] = {}
        self._by_arguments: dict[tuple[Argument, ...], Function] = {}
        self._by_choice: dict[tuple[Argument, ...], Template] = {}

    def __getitem__(self, given: Any) -> "Template":
        values, chosen = given if isinstance(given, tuple) else (given,), dict(self._chosen)
        free = self._header.template[len(chosen) :]
        if len(values) > len(free):
            raise TypeError(f"`{self.__name__}` takes {len(free)} template arguments, but got {len(values)}")
        for parameter, value in zip(free, values):
            argument = (
                _type_named(value)
                if parameter.type is None
                else _literal_of(value, self._header.type_of(parameter, chosen))
            )
            if argument is None:
                type_ = self._header.type_of(parameter, chosen)
                wanted = f"a value of type {type_}" if type_ is not UNKNOWN else "given in a Nadya `fun` that calls it"
                wanted = wanted if parameter.type is not None else "a dtype"
                raise TypeError(
                    f"the template argument `{parameter.name}` of `{self.__name__}` must be {wanted}, not {value!r}"
                )
            chosen[parameter.name] = argument
        choice = tuple(chosen.values())
        if choice not in self._by_choice:
            self._by_choice[choice] = Template(self._description, self._instantiate, chosen)
        return self._by_choice[choice]

    def prepare(self, values: Sequence[Any]) -> tuple[Loaded, Arguments]:
        kinds = tuple(map(_kind_of, values))
        if (function := self._by_kinds.get(kinds)) is None:
            arguments = self._infer(values)
            function = self._by_arguments.get(arguments) or self._instantiate(arguments)
            if len(self._by_kinds) > 1024:  # There is one for each shape.
                self._by_kinds.clear()
            self._by_kinds[kinds] = self._by_arguments[arguments] = function
        return function.prepare(values)

    def __repr__(self) -> str:
        return f"<nadya template {self.__name__}<{', '.join(parameter.name for parameter in self._header.template)}>>"

    def _infer(self, values: Sequence[Any]) -> tuple[Argument, ...]:
        """Python's numbers have no width, so they count last, as literals do."""
        inference = Inference(self._header)
        inference.bound |= self._chosen
        typed = zip(self._shown_names, self._header.patterns, values)
        for name, pattern, value in sorted(typed, key=lambda entry: _precedence(entry[2])):
            if pattern and _type_of(value) is UNKNOWN:
                found = getattr(value, "dtype", type(value).__name__)
                raise TypeError(f"{name} is {found}, for which Nadya has no type")
            inference.learn(pattern, _type_of(value), getattr(value, "shape", ()))
        for parameter, argument in zip(self._header.template, inference.arguments):
            if argument is UNKNOWN:
                message = f"these arguments do not say what `{parameter.name}` of `{self.__name__}` is"
                raise TypeError(f"{message}; give it as `{self.__name__}[…](…)`")
        return inference.arguments


def _precedence(value: Any) -> int:
    return {float: 2, int: 3}.get(type(value), int(isinstance(value, np.generic)))


def _type_named(name: Any) -> Type | None:
    """As in Nadya, or as a dtype."""
    if isinstance(name, str) and name in NAMED_TYPES:
        return NAMED_TYPES[name]
    with suppress(TypeError):
        return None if name is None or (type_ := _type_of(np.zeros((), name))) is UNKNOWN else type_
    return None


def _literal_of(value: Any, type_: Type) -> Argument | None:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(type_, Float) and type(value) in (int, float):
        return literal(type_, float(narrow(np.float64(value), type_)))
    if isinstance(type_, Integer):
        return literal(type_, value) if type(value) is int and type_.wrap(value) == value else None
    return literal(type_, value) if _OF_PYTHON.get(type(value)) is type_ else None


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
