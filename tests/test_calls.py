"""Calls that the trampoline makes, beside the same calls through Python, which keywords force."""

import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import nadya
from nadya.api.loaded import Loaded
from test_api import bytes_in_use, grid

INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "idx"]
SOURCE = """
fun add(y : &mut tensor<f32, (m, n)>, x : tensor<f32, (m, n)>) { y <- y + x }
fun doubled(t : tensor<bf16>) -> tensor<bf16> { t * 2 }
fun parts(t : tensor<i64, 2>, count : &mut i8) -> i8 * () * tensor<i64, 2> * bool * tensor<i64, 1> {
    count <- count - 1
    (count, (), t + 1, count < 0, t[0] * 2)
}
fun at(t : tensor<f32, 2>, i : idx) -> f32 {
    print(i)
    t[0, i]
}
fun down(n : i64) -> i64 { if (n == 0) 0 else down(n - 1) * 3 + down(n / 99999999) }
fun seven() -> u64 { 0u64 - 7 }
template </T/>
fun same(x : T) -> T { x }
template </T, n : idx/>
fun length(t : tensor<T, (n,)>) -> idx { n }
"""


@pytest.fixture(scope="module")
def module():
    return nadya.loads(SOURCE)


@pytest.fixture
def in_python(monkeypatch):
    """Has an element for each call that Python has made."""
    calls, run = [], Loaded.run
    monkeypatch.setattr(Loaded, "run", lambda *arguments: calls.append(None) or run(*arguments))
    return calls


def outcome(function, /, *values, **named):
    try:
        return repr(function(*values, **named))
    except (TypeError, ValueError, OverflowError, nadya.RunError) as error:
        return repr(error)


@pytest.mark.parametrize("type_", [*INTEGERS, "f32", "f64", "f16", "bool"])
def test_scalars_agree(module, type_):
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0)]
    floats = [0.1, -1.0, -0.0, 1e-42, 3.4e38, 1e39, np.inf, np.nan]
    of_numpy = [np.int8(-1), np.uint64(3), np.uint64(2**63), np.float32(0.1), np.float64(-1), np.True_, np.False_]
    same = module.same[type_]
    for value in [0, -1, *edges, 10**400, *floats, *of_numpy, True, False, None, "1"] * 2:
        assert outcome(same, value) == outcome(same, x=value)


def test_plain_calls_leave_python(module, in_python):
    no_keywords = {}
    calls = [
        lambda: module.add(grid(), grid()),
        lambda: module.add(grid().T[::-1, ::2], pickle.loads(pickle.dumps(grid())).T[:, :2]),
        lambda: module.add(*grid().reshape(2, 2, 6)),
        lambda: module.add(grid()[:0], grid()[:0], **no_keywords),
        lambda: module.doubled(np.ones(3, ml_dtypes.bfloat16)),
        lambda: module.doubled(np.ones((3, 0, 2), ml_dtypes.bfloat16)),
        lambda: module.parts(np.ones((2, 2), np.int64), np.zeros((), np.int8)),
        lambda: module.parts(np.ones((2, 2), np.longlong), np.zeros((), np.int8)),
        lambda: module.seven(),
        lambda: module.same(1.5),
        lambda: module.same(True),
        lambda: module.same(np.float32(0.1)),
        lambda: module.length(np.ones(2)),
        lambda: module.length(np.ones(3)),
        lambda: module.length(np.ones(3, np.int8)),
    ]
    first = [repr(call()) for call in calls]
    in_python.clear()
    assert [repr(call()) for call in calls] == first and not in_python


def test_a_tuple_of_new_arrays(module):
    for _ in range(2):
        count = np.zeros((), np.int8)
        left, nothing, more, is_negative, row = module.parts(np.arange(6).reshape(3, 2).T, count)
        assert (left, nothing, is_negative, count) == (-1, None, True, -1)
        assert (more.tolist(), row.tolist()) == ([[1, 3, 5], [2, 4, 6]], [0, 4, 8])
        assert more.flags.writeable and more.flags.c_contiguous and more.flags.aligned


def test_any_two_layouts_agree(module):
    """Overlaps of every sort, by a few bytes too, must be refused or accepted alike."""
    random, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        shape, unit = random.integers(0, 4, 2), random.choice([1, 4])
        layouts = [(200 + unit * random.integers(-12, 12), unit * random.integers(-8, 9, 2)) for _ in range(2)]
        outcomes = []
        for call in module.add, lambda y, x: module.add(y, x=x):
            memory = np.full(512, 0x3F, np.uint8)
            views = [np.ndarray(shape, np.float32, memory, offset, strides) for offset, strides in layouts]
            outcomes.append((outcome(call, *views), memory.tobytes()))
        assert outcomes[0] == outcomes[1], (shape, layouts)
        refused += "overlaps" in outcomes[0][0]
    assert 500 < refused < 2500


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (lambda a: (a, grid().astype(np.int32)), TypeError, "must be a 2-dimensional float32 array"),
        (lambda a: (a, grid().astype(">f4")), TypeError, "must be a 2-dimensional float32 array"),
        (lambda a: (a, grid()[0]), TypeError, "not a 1-dimensional"),
        (lambda a: (a, np.ma.array(grid())), TypeError, "masked"),
        (lambda a: (a, 1.0), TypeError, "not float"),
        (lambda a: (a,), TypeError, "takes the arguments"),
        (lambda a: (a, grid(), grid()), TypeError, "takes the arguments"),
        (lambda a: (a, grid()[:2]), ValueError, r"`x` of `add` has shape \(2, 6\)"),
        (lambda a: (a, a), ValueError, "overlaps the argument `x`"),
        (lambda a: (as_strided(a, writeable=False), grid()), ValueError, "read-only"),
        (lambda a: (as_strided(a, a.shape, (4, 4)), grid()), ValueError, "overlaps itself"),
    ],
)
def test_a_warm_function_still_refuses(module, arguments, error, words):
    module.add(grid(), grid())
    array = grid()
    with pytest.raises(error, match=words):
        module.add(*arguments(array))
    assert np.array_equal(array, grid())


def test_more_kinds_than_plans(module):
    for _ in range(2):
        assert [module.length["u8"](np.ones(n, np.uint8)) for n in range(40)] == list(range(40))


def test_output_and_failures(module, in_python, capsys):
    module.at(grid(), 0)
    in_python.clear()
    assert module.at(grid(), 2) == 2
    with pytest.raises(nadya.RunError, match=r"^<string>:10:10: error: index 9 is out of bounds for extent 6$"):
        module.at(grid(), 9)
    assert capsys.readouterr().out == "0\n2\n9\n" and not in_python


def test_printing_may_call_again_or_raise(module):
    lines = []

    def write(text):
        lines.append(text)
        if text == "1\n":
            assert module.at(grid(), 2) == 2
        if text == "3\n":
            raise BrokenPipeError

    with redirect_stdout(SimpleNamespace(write=write)):
        for _ in range(2):
            assert module.at(grid(), 1) == 1
            with pytest.raises(BrokenPipeError):
                module.at(grid(), 3)
    assert "".join(lines) == "1\n2\n3\n" * 2


def test_each_thread_has_its_own_stack_limit(module, in_python):
    assert module.down(0) == 0
    in_python.clear()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(module.down, 100).result() == 0
        for call in lambda: module.down(10**7), pool.submit(module.down, 10**7).result:
            with pytest.raises(nadya.RunError, match="stack overflow"):
                call()
    assert not in_python


def test_nothing_leaks(module):
    whole, count, array = np.ones((9, 9), np.int64), np.zeros((), np.int8), grid()

    def use():
        module.parts(whole, count)
        module.add(array, grid())
        module.same(1.5)
        assert "shape" in outcome(module.add, array, grid()[:2])
        assert "overlaps" in outcome(module.add, array, array)
        assert "fit" in outcome(module.down, 2**70)

    def measure():
        gc.collect()
        counts = [sys.getrefcount(value) for value in (whole, count, array, whole.dtype, np.ndarray, module.parts)]
        return counts, [sys.getallocatedblocks(), sys.getrefcount(None), bytes_in_use() // 100]

    use()
    counts, sizes = measure()
    for _ in range(3000):
        use()
    later_counts, later_sizes = measure()
    assert later_counts == counts and later_sizes == pytest.approx(sizes, abs=1000)


def test_a_result_outlives_its_function():
    doubled = nadya.loads(SOURCE).doubled
    results, function = [doubled(np.ones(2, ml_dtypes.bfloat16)) for _ in range(2)], weakref.ref(doubled)
    del doubled
    gc.collect()
    assert function() is None and results[1].tolist() == [2, 2]


def test_finalisers_and_threads_may_call_until_the_end():
    script = """
import gc, sys, threading, nadya, numpy as np
class Holder:
    def __init__(self, twice):
        self.twice, self.cycle, self.kept = twice, self, [twice(np.ones(2)) for _ in range(2)]
    def __del__(self):
        self.kept = self.twice(self.kept[1])
def load():
    twice = nadya.loads("fun twice(t : tensor<f64, 1>) -> tensor<f64, 1> { t * 2 }").twice
    twice(np.ones(2))
    return twice
def spin(twice, array):
    while True:
        twice(array)
gc.disable()  # So that the holder is finalised last, in the order of creation.
Holder(load())
gc.collect()
last = Holder(load())
threading.Thread(target=spin, args=(load(), np.ones(1000)), daemon=True).start()
"""
    ended = subprocess.run([sys.executable, "-X", "dev", "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
