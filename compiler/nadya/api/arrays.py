"""Where the elements of a NumPy array lie."""

import ctypes

import numpy as np

from nadya.interpreter.values import Array
from nadya.ir.nodes import Layout

# Far more than any slicing needs. Past it, NumPy gives up, and the arrays count as overlapping.
_MOST_OVERLAP_WORK = 100_000
_COMMON_STEPS = (1, -1, 2, 3, 4)
Layouts = tuple[Layout | None, ...]


def address_of(array: Array) -> int:
    """The first field of NumPy's C struct, which is part of its ABI. `array.ctypes.data` takes ten times as long."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def layout_of(value: object) -> Layout | None:
    """Code is compiled for each of the few in which vectors can be loaded whole, and for matrices of one row."""
    if not isinstance(value, np.ndarray) or not value.ndim:
        return None
    unit_axes = sum(1 << axis for axis, extent in enumerate(value.shape) if extent == 1) * (value.ndim > 1)
    step, rest = divmod(value.strides[-1], value.itemsize)
    if step != 1 and value.strides[0] == value.itemsize:
        return Layout(1, True, unit_axes)
    return Layout(step * (step in _COMMON_STEPS and not rest), False, unit_axes)


def may_overlap(first: Array, second: Array) -> bool:
    try:
        return bool(np.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(array: Array) -> bool:
    """If two elements overlap, shifting both shows it between the first slice along some axis and the rest."""
    array = np.asarray(array)
    while array.size > 1:
        if may_overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
