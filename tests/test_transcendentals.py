"""A sample of tests/accuracy.py, the special values, and that every engine gives the same bits."""

import itertools
import math

import numpy as np
import pytest

from accuracy import BOUNDS, NAMES, compiled, exact_values, samples, worst_against_mpmath
from nadya.analysis.routines import routine_of
from nadya.interpreter.routines import run_routine
from nadya.interpreter.values import dtype_of
from nadya.ir.operations import ROUGH_VERSIONS, Op
from nadya.ir.types import BF16, F16, F32, F64

SPECIALS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0]
# The doubles and the float that are closest to a multiple of pi / 2, and the edges of the two reductions.
HARD_ANGLES = [math.ldexp(6381956970095103, 797), math.ldexp(16367173, 72), 2.0**17, 2.0**17 + 1, 2.0**40, 2.0**40 + 1]


def texts(values):
    return [repr(float(value)) for value in values]


def reference(name, x, y):
    """The C library knows the special values, but is 8 ulp off at the hardest angle."""
    if name in ("sin", "cos") and len(x) < 100:
        return np.where(x == 0, getattr(np, name)(x), np.array(exact_values(name, x, y), float))
    return np.power(x, y) if name == "pow" else np.vectorize(math.erf)(x) if name == "erf" else getattr(np, name)(x)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_error_bounds(name, dtype):
    assert all(error <= BOUNDS[scope] for scope, error in worst_against_mpmath(name, dtype, 400).items())


@pytest.mark.parametrize("type_", [F32, F64], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_special_values_and_the_interpreter(name, type_):
    dtype = dtype_of(type_)
    edges = [*SPECIALS, 2.0, -2.0, 3.0, 0.5, -0.5, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
    pairs = itertools.product(edges, edges) if name == "pow" else zip(*[edges + HARD_ANGLES] * 2)
    x, y = np.array(list(pairs)).astype(dtype).T.copy()
    expected = reference(name, x.astype(float), y.astype(float)).astype(dtype)
    is_exact = np.isin(x, SPECIALS[1:5]) | ~np.isfinite(expected) | (name == "pow" and np.isin(y, SPECIALS[1:5]))
    for scope, op in zip(BOUNDS, (Op(name), ROUGH_VERSIONS[Op(name)])):
        got = compiled(name, type_.name, scope)(x, y)
        assert texts(got[is_exact]) == texts(expected[is_exact])
        np.testing.assert_array_max_ulp(got[~is_exact], expected[~is_exact], BOUNDS[scope] + 1)
        operands = [np.concatenate(both) for both in zip((x, y), samples(name, dtype.type, 20))]
        interpreted = run_routine(routine_of, op, type_, operands[: 1 + (name == "pow")])
        assert texts(interpreted) == texts(compiled(name, type_.name, scope)(*operands))


@pytest.mark.parametrize("type_", [F16, BF16], ids=str)
@pytest.mark.parametrize("name", ["exp", "sin"])
def test_every_half(name, type_):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype_of(type_))
    got, expected = compiled(name, type_.name, "")(x, x), reference(name, x.astype(float), None).astype(x.dtype)
    apart = abs(got.view(np.int16).astype(int) - expected.view(np.int16))
    assert (np.isnan(got) == np.isnan(expected)).all() and apart[~np.isnan(got)].max() <= 1


def test_powers_that_are_exact():
    x, y = np.array([(x, y) for x in range(-12, 13) for y in range(7)], float).T.copy()
    for type_ in F32, F64:
        assert compiled("pow", type_.name, "")(*(v.astype(dtype_of(type_)) for v in (x, y))).tolist() == (x**y).tolist()
