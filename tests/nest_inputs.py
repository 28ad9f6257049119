"""Arguments for a function of `random_nests.py`, and what a run with them gives."""

import ctypes
import mmap
from math import prod

import numpy as np

from nadya.interpreter.values import dtype_of
from nadya.ir.types import SCALARS
from random_nests import SIZES, USUAL_SIZES

_libc = ctypes.CDLL(None)


class Failed(tuple):
    pass


def _dtype(element):
    return dtype_of(SCALARS[element])


def _numbers(rng, element, count):
    dtype = _dtype(element)
    if element[0] in "iu" or element == "bool":
        return rng.integers(*((0, 2) if element == "bool" else (-(1 << 15), 1 << 15)), count).astype(dtype)
    values = rng.standard_normal(count)
    if rng.random() < 0.15:
        values = np.where(rng.random(count) < 0.7, np.copysign(0.0, values), -abs(values))
    if count and rng.random() < 0.1:
        values[rng.integers(0, count, 3)] = rng.choice([np.nan, np.inf, -np.inf, 1e30], 3)
    with np.errstate(all="ignore"):
        return values.astype(dtype)


def _fenced(values, at_end):
    """A copy, with an unreadable page just before or just after it."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0)
    copy = memory[page + (room - values.nbytes) * at_end :][: values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


class Inputs:
    """Any one extent may be wrong, or 1. Any one size may be negative, so far that arithmetic on it wraps round."""

    def __init__(self, made, rng, most_work):
        sizes = {size: rng.choice([rng.choice(USUAL_SIZES), rng.randrange(150)]) for size in SIZES}
        self.sizes = sizes = sizes | {"r": rng.choice([0, 1, 2, 2, 3, 3, 3, 4])} | made.fixed
        if rng.random() < 0.25 and (long := rng.choice(SIZES)) not in made.fixed:
            sizes |= {size: rng.randrange(1, 12) for size in SIZES if size not in made.fixed}
            sizes[long] = rng.randrange(1500, 5000)
        free = [size for size in sizes if size not in made.fixed]

        def shapes():
            return [[max(0, *(eval(need, {}, sizes) for need in axis)) for axis in t.needs] for t in made.tensors]

        def work():
            return max([*(eval(product, {}, sizes) for product in made.work), *map(prod, shapes())])

        while work() > most_work and (large := [size for size in free if sizes[size] > 2 + (size == "r")]):
            size = rng.choice([*large, max(large, key=sizes.get)])
            sizes[size] = sizes[size] * 2 // 3
        self.is_affordable, self.shapes = work() <= 4 * most_work, shapes()
        if self.shapes and rng.random() < 0.2:
            shape = rng.choice(self.shapes)
            axis = rng.randrange(len(shape))
            shape[axis] = rng.choice([1, 1, max(shape[axis] - 1, 0), shape[axis] + 1])
        numbers = np.random.default_rng(rng.getrandbits(32))
        alpha = _dtype(made.element).type(rng.choice([0, 1, 2, 3, 3, 3]) * (0.7 if "f" in made.element else 1))
        if rng.random() < 0.1 and (size := rng.choice(SIZES)) in free:
            sizes[size] = rng.choice([-1, -(1 << rng.randrange(56, 64)), -(1 << rng.randrange(56, 63)) + 3])
        self._scalars, self._layouts = [*(sizes[size] for size in free), alpha], []
        is_strided = rng.random() < 0.35
        for tensor, shape in zip(made.tensors * self.is_affordable, self.shapes):
            steps = [rng.choice([1, 1, 1, -1, 2, -2][: 6 if is_strided else 1]) for _ in shape]
            is_turned = is_strided and rng.random() < 0.3
            whole = [extent * abs(step) for extent, step in zip(shape, steps)]
            values = _numbers(numbers, tensor.element, prod(whole))
            self._layouts.append((values, whole, steps, is_turned, rng.random() < 0.7))

    def outcome(self, run, *options):
        """The failure, or else the results and all the memory of the arguments."""
        memory, views = [], []
        for values, whole, steps, is_turned, at_end in self._layouts:
            memory.append(_fenced(values, at_end))
            array = memory[-1].reshape(whole[::-1]).T if is_turned else memory[-1].reshape(whole)
            views.append(array[tuple(slice(None, None, step) for step in steps)])
        try:
            results = run([*self._scalars, *views], *options)
        except ValueError:  # The boundary has refused an extent.
            return Failed()
        return results if isinstance(results, Failed) else [*map(bits_of, results), *map(bits_of, memory)]


def bits_of(value):
    array = np.array(value)
    if array.dtype.kind not in "iub":
        with np.errstate(all="ignore"):
            array = array.astype(np.float64)
        array[np.isnan(array)] = np.nan
    return array.shape, array.tobytes()


def require_same(made, expected, outcome, where):
    """Parallel iterations may fail in another order."""
    failures = [isinstance(own, Failed) for own in (expected, outcome)]
    if outcome == expected or (all(failures) and "Parallel" in made.text):
        return
    if any(failures):
        how = " and ".join(str(own) if isinstance(own, Failed) else "success" for own in (expected, outcome))
    else:
        how = f"in results and tensors {[at for at, pair in enumerate(zip(expected, outcome)) if pair[0] != pair[1]]}"
    raise AssertionError(f"{where} differs from -O0: {how}")
