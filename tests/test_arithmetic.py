"""Every operation on every type: compiled code gives the interpreter's bits, and both give exact results."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nadya
from engines import run_everywhere
from nadya.interpreter import floats, reductions
from nadya.interpreter.arithmetic import cast, compute
from nadya.interpreter.text import to_text
from nadya.interpreter.values import dtype_of
from nadya.ir.floats import round_ratio
from nadya.ir.operations import PREDICATES, Op, Reduction, accepts
from nadya.ir.types import BF16, BOOL, F16, F32, F64, IDX, SCALARS, Float, Integer

FLOATS = [F16, BF16, F32, F64]
UNARY = {Op.NEG: "-a", Op.NOT: "!a", Op.INVERT: "~a"} | {
    op: f"{op}(a)" for op in (Op.ABS, Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND, Op.IS_NAN, Op.IS_INF)
}
BINARY = {op: f"a {op} b" for op in Op if not op.value[-1].isalpha() and op not in (*UNARY, Op.AND_THEN, Op.OR_ELSE)}
SPELLINGS = UNARY | BINARY | {Op.MIN: "min(a, b)", Op.MAX: "max(a, b)", Op.FMA: "fma(a, b, c)"}


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def samples(type_, seed, count=1500):
    """Random bits, with the corner values in every pairing."""
    rng, dtype = np.random.default_rng(seed), dtype_of(type_)
    if type_ is BOOL:
        return rng.random(count) < 0.5
    values = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if isinstance(type_, Float):
        corners = [0.0, -0.0, 0.5, 1.0, -1.5, 2.5, math.inf, -math.inf, math.nan, 2.0**31, 2.0**63, 2.0**64, 255.5]
        values[500:1000] = rng.normal(0, 30, 500).astype(dtype)
    else:
        corners = [type_.wrap(n) for n in (0, 1, -1, 2, 7, 64, type_.minimum, type_.maximum)]
    values[:500] = rng.choice(np.array(corners, dtype), 500)
    return values


def assert_same_bits(actual, expected, what):
    actual, expected = np.asarray(actual), np.asarray(expected)
    both_nan = (actual != actual) & (expected != expected)
    raw = f"u{expected.itemsize}"
    assert actual.dtype == expected.dtype, what
    assert np.all((actual.view(raw) == expected.view(raw)) | both_nan), what


@pytest.mark.parametrize("type_", [t for t in SCALARS.values() if t is not IDX], ids=str)
def test_operations_and_casts_match_the_interpreter(type_):
    a, b, c = (samples(type_, seed) for seed in range(3))
    b = np.where(b == 0, b.dtype.type(3), b) if isinstance(type_, Integer) else b
    cases = {}
    for op, text in SPELLINGS.items():
        if accepts(op, type_):
            result, operands = (
                BOOL if op in PREDICATES else type_,
                [a, b, c][: 1 if op in UNARY else 3 if op is Op.FMA else 2],
            )
            cases[text] = result, compute(op, type_, result, operands, None, on_arrays=True)
    cases |= {f"cast<{other}>(a)": (other, np.asarray(cast(a, type_, other))) for other in SCALARS.values()}
    parameters = ", ".join(f"{name} : tensor<{type_}, (n,)>" for name in "abc")
    results = " * ".join(f"tensor<{result}, 1>" for result, _ in cases.values())
    module = nadya.loads(f"fun all({parameters}) -> {results} {{ ({', '.join(cases)}) }}")
    for (text, (_, expected)), actual in zip(cases.items(), module.all(a, b, c)):
        assert_same_bits(actual, expected, text)


@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_the_interpreter_rounds_once(type_):
    def exactly(fraction):
        return round_ratio(fraction.numerator, fraction.denominator, type_)

    a, b, c = (samples(type_, seed) for seed in range(3))
    c[1000:1250] = -(a * b)[1000:1250]
    fused, quotients = floats.fma(type_, a, b, c), floats.compute(Op.DIV, type_, [a, b])
    for x, y, z, total, quotient in zip(*(array.astype(np.float64).tolist() for array in (a, b, c, fused, quotients))):
        if all(map(math.isfinite, (x, y, z))) and y:
            assert total == exactly(Fraction(x) * Fraction(y) + Fraction(z))
            assert quotient == exactly(Fraction(x) / Fraction(y))
    for near_tie in (1 + 2.0**-type_.precision + 2.0**-52, 1 + 3 * 2.0**-type_.precision - 2.0**-52):
        assert float(floats.narrow(np.float64(near_tie), type_)) == exactly(Fraction(near_tie))


@given(st.fractions(min_value=-(10**30), max_value=10**30))
def test_rounding_a_fraction_matches_python(fraction):
    assert round_ratio(fraction.numerator, fraction.denominator, F64) == float(fraction)


@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_sums_have_the_interpreters_order(type_):
    module = nadya.loads(
        f"""fun sums(t : tensor<{type_}, 2>) ->
            {type_} * tensor<{type_}, 1> * tensor<{type_}, 1> * tensor<{type_}, 1> {{
            (sum(t), sum(t, 1), sum(t, 0), mean(t, 1))
        }}"""
    )
    for shape in (1, 31), (3, 33), (2, 1024), (7, 1031), (2000, 3), (1, 7 * 1024 + 5):
        array = np.random.default_rng(0).normal(0, 1, shape).astype(dtype_of(type_))[:, ::-1]
        wanted = [(Reduction.SUM, None), (Reduction.SUM, 1), (Reduction.SUM, 0), (Reduction.MEAN, 1)]
        for actual, (reduction, axis) in zip(module.sums(array), wanted):
            expected = reductions.reduce(reduction, array, type_, axis, None)
            assert_same_bits(np.asarray(actual, array.dtype), expected, (shape, reduction, axis))


def test_the_order_of_a_sum_is_the_documented_one():
    def block_sum(block):
        runs = len(block) // 32
        lanes = [sum((block[32 * run + lane] for run in range(runs)), np.float32(0)) for lane in range(32)]
        while len(lanes) > 1:
            lanes = [low + high for low, high in zip(lanes, lanes[len(lanes) // 2 :])]
        return sum(block[32 * runs :], lanes[0])

    values = np.random.default_rng(1).normal(0, 1, 6 * 1024 + 77).astype(np.float32)
    sums = [block_sum(values[start : start + 1024]) for start in range(0, len(values), 1024)]
    while len(sums) > 1:
        sums = [sum(sums[start + 1 : start + 2], sums[start]) for start in range(0, len(sums), 2)]
    assert nadya.loads("fun f(t : tensor<f32, 1>) -> f32 { sum(t) }").f(values) == sums[0]


@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_repr_reads_back(type_):
    values = samples(type_, 0)[950:1100]
    values = values[np.isfinite(values.astype(np.float64))]
    bits = values.view(f"u{values.itemsize}")
    listed = f"tensor<u{type_.bits}>(({len(bits)},), {{{', '.join(map(str, bits))}}})"
    text = run_everywhere(f"print(repr(bitcast<{type_}>({listed})))").output.strip()
    again = run_everywhere(
        f"print(all(bitcast<u{type_.bits}>({text.replace('tensor', f'tensor<{type_}>')}) == {listed}))"
    )
    assert again.output == "true\n"


@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_repr_has_the_fewest_digits(type_):
    """Among them are short decimals, subnormals, and powers of two, whose neighbours are not equally far."""
    short = [digits * 10.0**power for digits in (1, -25, 999, 123456) for power in range(-9, 20)]
    powers = 2.0 ** np.linspace(2 - type_.max_exponent - type_.precision, type_.max_exponent, 300).round()
    values = np.concatenate([samples(type_, 0)[400:1200], np.array([*short, *powers]).astype(dtype_of(type_))])
    text = nadya.loads(f"fun f(t : tensor<{type_}, 1>) -> string {{ repr(t) }}").f(values)
    assert text.partition("{")[2][:-2].split(",") == [to_text(value, type_, exact=True) for value in values]


@pytest.mark.parametrize("type_", [t for t in SCALARS.values() if isinstance(t, Integer) and t is not IDX], ids=str)
def test_dividing_a_tensor_by_one_number(type_):
    module = nadya.loads(
        f"fun f(t : tensor<{type_}, 1>, d : {type_}) -> tensor<{type_}, 1> * tensor<{type_}, 1> {{ (t / d, t % d) }}"
    )
    values = samples(type_, 0, 1501)
    near_powers = [sign * (1 << power) + gap for power in range(type_.bits) for gap in (-1, 0, 1) for sign in (1, -1)]
    for divisor in {*map(type_.wrap, near_powers), *values[-40:].tolist()} - {0}:
        divisors = np.full_like(values, divisor)
        for op, actual in zip((Op.DIV, Op.REM), module.f(values, divisor)):
            assert_same_bits(actual, compute(op, type_, type_, [values, divisors], None, on_arrays=True), (op, divisor))
    assert module.f(values[:0], 0)[0].size == 0
    with pytest.raises(nadya.RunError, match="division by zero"):
        module.f(values, 0)
