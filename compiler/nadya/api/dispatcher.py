"""A callable that checks each new kind of call in Python, and leaves the next of that kind to machine code."""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nadya.api.arguments import Arguments
from nadya.api.arrays import layout_of
from nadya.api.description import Description
from nadya.api.dlpack import as_array, holds_foreign_tensor, map_tensors
from nadya.api.loaded import Loaded
from nadya.native.plans import Plan

# The trampoline tries plans in turn, and a template can have one for each shape.
_MOST_KINDS = 32


class Dispatcher:
    # Python looks for `__call__` in the class. It finds this slot there, and so calls what the instance holds, with no
    # Python frame in between.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    if TYPE_CHECKING:
        __call__: Callable[..., Any]

    def __init__(self, description: Description, fixes_extents: bool = False) -> None:
        """`fixes_extents` says that other extents may need other code."""
        self.__name__ = self.__qualname__ = description.header.name
        self.__doc__, self._description, self._fixes_extents = description.text, description, fixes_extents
        self._parameter_names = description.header.names
        self._shown_names = [f"the argument `{name}` of `{self.__name__}`" for name in self._parameter_names]
        self.__call__ = self._call_in_python
        self._kinds: set[tuple[object, ...]] = set()
        self._plans: tuple[tuple[Plan, Loaded], ...] = ()

    def prepare(self, values: Sequence[Any]) -> tuple[Loaded, Arguments]:
        """Checks the arguments, and finds or compiles the code for them."""
        raise NotImplementedError

    @property
    def __signature__(self) -> inspect.Signature:
        return self._description.python_signature

    @property
    def __annotations__(self) -> dict[str, Any]:  # type: ignore[override]
        return self._description.annotations

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """With this, `inspect` and `help` take it for a function. Like a built-in one, it binds to no instance."""
        return self

    def _call_in_python(self, /, *values: Any, **named: Any) -> Any:
        if named or len(values) != len(self._parameter_names):
            values = self._in_order(values, named)
        if gpu := self._description.gpu:
            from nadya.api.device_calls import call_on_gpu

            return call_on_gpu(self.prepare, values, self._shown_names, gpu.compute_capability)
        if holds_foreign_tensor(values):
            return self(*[map_tensors(value, name, as_array) for value, name in zip(values, self._shown_names)])
        loaded, call = self.prepare(values)
        if not named and len(self._kinds) < _MOST_KINDS:
            self._learn(values, loaded)
        return loaded.run(call)

    def _in_order(self, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        names = self._parameter_names
        if len(values) + len(named) != len(names) or set(named) != set(names[len(values) :]):
            given = f"{len(values)} by position" + "".join(f" and `{name}`" for name in named)
            raise TypeError(f"`{self.__name__}` takes the arguments ({', '.join(names)}), but got {given}")
        return (*values, *[named[name] for name in names[len(values) :]])

    def _learn(self, values: Sequence[Any], loaded: Loaded) -> None:
        kind = tuple([self._kind_of_array(value) if type(value) is np.ndarray else type(value) for value in values])
        if kind in self._kinds:
            return
        self._kinds.add(kind)
        if loaded.trampoline and (plan := loaded.plan_for(values, self._fixes_extents)):
            # A running call may be using the earlier plans. So they never change, and each function holds its own.
            if earlier := self._plans:
                plan.next = ctypes.addressof(earlier[0][0])
            self._plans = plans = ((plan, loaded), *earlier)
            self.__call__ = loaded.trampoline((ctypes.addressof(plan), self._call_in_python, plans))

    def _kind_of_array(self, array: Any) -> object:
        return type(array.dtype), array.shape if self._fixes_extents else array.ndim, layout_of(array)
