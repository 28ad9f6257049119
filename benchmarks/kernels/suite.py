"""What a suite is: a folder under suites/, in which a kernel has the same name in every file.

cases.py lists the kernels and their arguments. kernels.ndy, kernels.c, with_numpy.py and with_numba.py write their
results to the leading arguments, and with_jax.py returns them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Arguments = tuple[Any, ...]

SUITES = ("main", "first", "second")
PEERS = ("NumPy", "Numba", "gcc", "clang", "JAX")
FROM_C = "Nadya from C"
COMPILERS = {"gcc": "gcc", "clang": "clang-22"}


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    sizes: dict[str, int]
    """The parameters of `make`, and C's macros."""
    make: Callable[..., Arguments]
    written: int = 1
    """How many leading arguments take results. With none, the kernel returns a scalar."""
    updates: bool = False
    """Whether those arguments are read as well."""
    view: Callable[..., Arguments] = lambda *arguments: arguments
    """Takes strided views of the arguments. C and JAX, which have no such views, index the whole arrays themselves."""
    strict: bool = False

    def arguments(self) -> Arguments:
        """The same values on every call."""
        return self.make(Data(), *self.sizes.values())


class Data:
    """Makes ordinary NumPy arrays, with no special alignment."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def signed(self, *shape: int, dtype: DTypeLike = np.float32, scale: float = 1) -> Array:
        return self._random.uniform(-scale, scale, shape).astype(dtype)

    def positive(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        return self._random.uniform(0.5, 1.5, shape).astype(dtype)

    def int8(self, *shape: int) -> Array:
        return self._random.integers(-128, 128, shape, np.int8)

    def output(self, *shape: int, dtype: DTypeLike = np.float32) -> Array:
        """Holds a value that no kernel gives, so that an element left unwritten is noticed."""
        return np.full(shape, 1 << 30, dtype)


def folder(suite: str) -> Path:
    return Path(__file__).parent / "suites" / suite


def cases(suite: str) -> list[Case]:
    return import_module(f"suites.{suite}.cases").CASES


def python_form(suite: str, peer: str, case: Case) -> Callable[..., Any]:
    return getattr(import_module(f"suites.{suite}.with_{peer.lower()}"), case.name)
