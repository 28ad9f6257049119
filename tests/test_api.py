"""`nadya.load`."""

import ctypes
import gc
import re
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import nadya
from cases import ROOT
from nadya.api import compiler

SOURCE = """
fun scale(t : &mut tensor<f32, 2>, by : f32) { t <- t * by }
fun add(y : &mut tensor<f32, (n,)>, x : tensor<f32, (n,)>) { y <- y + x }
fun doubled(mut t : tensor<bf16>) -> tensor<bf16> {
    t <- t * 2
    t
}
fun lastRow(t : &tensor<f32, (m, n)>) -> &tensor<f32, 1> { &t[m - 1, ::-1] }
fun mixed(pair : u64 * string, flag : bool, half : &f16, count : &mut i8) -> string * (u64 * bool) * f16 * &i8 {
    count <- count - 1
    (pair[1] + "é", (pair[0], !flag), half * 2, count)
}
let weights = tensor((2,), {1, 2})
fun table() -> &tensor<i32, 1> { &weights }
fun corner(t : tensor<f32>) -> f32 { t[0, 0] }
fun at(t : tensor<f32, 1>, i : idx) -> f32 {
    let large = tensor((1000000,), t[0])
    print(toStr(i) + "!")
    t[i] + large[i]
}
fun down(n : i64) -> i64 { down(n + 1) + 1 }
fun count(t : tensor<bool, 1>) -> i32 { sum<i32>(!t) }
"""


@pytest.fixture(scope="module")
def module():
    return nadya.loads(SOURCE)


def grid():
    return np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.mark.parametrize("select", [lambda a: a, lambda a: a[:, ::2], lambda a: a.T[::-1, 1:], lambda a: a[:0]])
def test_a_borrow_changes_the_array_in_place(module, select):
    array, expected = grid(), grid()
    assert module.scale(select(array), by=2) is None
    select(expected)[...] *= 2
    assert np.array_equal(array, expected)


def test_unaligned_and_broadcast_arrays(module):
    records = np.zeros(100, [("tag", "u1"), ("value", "f4")])
    module.add(records["value"], np.broadcast_to(np.float32(3), (100,)))
    assert np.all(records["value"] == 3) and not records["tag"].any()
    assert module.count(np.array([0, 1, 2], np.uint8).view(bool)) == 1


def test_an_owned_parameter_is_a_copy_of_any_rank(module):
    for shape in (3,), (2, 1, 2):
        array = np.ones(shape, ml_dtypes.bfloat16)
        result = module.doubled(array)
        assert result.dtype == array.dtype and result.shape == shape and np.all(result == 2) and np.all(array == 1)


def test_scalars_strings_and_tuples(module):
    count = np.array(-127, np.int8)
    assert module.mixed((2**64 - 1, "a\0"), True, 0.1, count) == (
        "a\0é",
        (2**64 - 1, False),
        float(np.float16(0.1) * 2),
        -128,
    )
    assert count == -128


def test_a_returned_subview_keeps_its_origin_alive(module):
    array = grid().copy()
    origin, view = weakref.ref(array), module.lastRow(array)
    assert np.shares_memory(view, array)
    del array
    assert origin() is not None and view.tolist() == [23, 22, 21, 20, 19, 18]
    del view
    assert origin() is None


def test_a_constant_outlives_its_module_and_is_read_only():
    table = nadya.loads(SOURCE).table()
    gc.collect()
    assert table.tolist() == [1, 2] and not table.flags.writeable


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m, a: m.scale(a.astype(float), 1), TypeError, "must be a 2-dimensional float32 array, not a 2-dim"),
        (lambda m, a: m.scale(a[0], 1), TypeError, "2-dimensional"),
        (lambda m, a: m.scale(a.tolist(), 1), TypeError, "not list"),
        (lambda m, a: m.scale(a.astype(">f4"), 1), TypeError, "float32"),
        (lambda m, a: m.scale(a, "1"), TypeError, "must be a float"),
        (lambda m, a: m.scale(a), TypeError, r"takes the arguments \(t, by\)"),
        (lambda m, a: m.corner(a[0]), TypeError, "does not work for rank 1"),
        (lambda m, a: m.at(a[0], 2**63), ValueError, "does not fit"),
        (lambda m, a: m.add(a[0], a[1, :3]), ValueError, r"`x` of `add` has shape \(3,\)"),
        (lambda m, a: m.add(a[0, 1:], a[0, :5]), ValueError, "overlaps the argument `x`"),
        (lambda m, a: m.scale(np.broadcast_to(a, a.shape), 1), ValueError, "read-only"),
        (lambda m, a: m.scale(as_strided(a, (3, 3), (8, 4)), 1), ValueError, "overlaps itself"),
        (lambda m, a: m.missing, AttributeError, "has no top-level `fun missing`"),
    ],
)
def test_the_boundary_refuses(module, call, error, words):
    array = grid()
    with pytest.raises(error, match=words):
        call(module, array)
    assert np.array_equal(array, grid())


@pytest.mark.parametrize("name", ["takes", "gives"])
def test_a_union_does_not_cross_the_boundary(name):
    module = nadya.loads("fun takes(x : List<i32>) {}\nfun gives(x : i32) -> Option<i32> { Some x }")
    with pytest.raises(TypeError, match=r"List<i32>|Option<i32>"):
        getattr(module, name)(1)


def test_interleaved_arguments_do_not_overlap(module):
    array = np.arange(6, dtype=np.float32)
    module.add(array[0::2], array[1::2])
    assert array.tolist() == [1, 1, 5, 3, 9, 5]


class MallocStatistics(ctypes.Structure):
    _fields_ = [(f"field{number}", ctypes.c_size_t) for number in range(10)]


def bytes_in_use():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocStatistics
    statistics = mallinfo()
    return statistics.field4 + statistics.field7  # Mapped, and in the heap.


def test_a_run_time_error_leaves_the_process_healthy(module, capsys):
    row, halves = grid()[0], np.ones(100_000, ml_dtypes.bfloat16)
    assert module.at(row, 2) == 2
    module.doubled(halves)
    before = bytes_in_use()
    for _ in range(50):
        module.doubled(halves)
        with pytest.raises(nadya.RunError, match=r"^<string>:19:7: error: index 9 is out of bounds for extent 6$"):
            module.at(row, 9)
    assert bytes_in_use() - before < 1_000_000
    assert capsys.readouterr().out == "2!\n" + "9!\n" * 50


@pytest.mark.parametrize("pivot", [2**63 - 1, -(2**63)])
def test_a_pivot_far_outside_its_loop_changes_nothing(pivot):
    text = """fun f(a : &mut tensor<i32, (n,)>, k : idx) {
        for (j from 1 to n) {
            a[j] <- a[j] + 1
            if (k >= 0) if (k < n) a[j] <- a[j] + a[k]
        }
    }"""
    a = np.ones(20, np.int32)
    nadya.loads(text).f(a, pivot)
    assert a.tolist() == [1] + [2] * 19


def test_joined_rows_of_a_hugely_negative_length_are_empty():
    text = """fun f(a : tensor<i64, 2>, s : idx, m : idx, n : idx) -> i64 {
        let mut total = 0i64
        for (i from 0 to m) for (j from 0 to n) total <- total + a[i * s, j]
        total
    }"""
    assert nadya.loads(text).f(np.ones((20, 3), np.int64), 0, 5, -(2**61)) == 0


def test_a_store_before_a_tensor_that_is_too_large_is_kept():
    text = "fun f(y : &mut tensor<f32, 1>, n : idx) -> f32 {\ny <- 1\nlet t = tensor((n,), 1.0f)\nsum(t)\n}"
    y = np.zeros(3, np.float32)
    with pytest.raises(nadya.RunError, match="too large"):
        nadya.loads(text).f(y, 1 << 50)
    assert y.all()


def test_endless_recursion_on_any_thread(module):
    with ThreadPoolExecutor(1) as pool:
        for call in lambda: module.down(0), pool.submit(module.down, 0).result:
            with pytest.raises(nadya.RunError, match="stack overflow"):
                call()


def test_threads_share_a_module():
    module, arrays = nadya.loads(SOURCE + "\n// Not cached."), [grid() for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(module.scale, arrays, range(8)))
    assert all(np.array_equal(array, grid() * by) for by, array in enumerate(arrays))


SLOW = """fun churn(done : &mut tensor<i64, 1>, n : i64) {
    done <- 1
    let mut x = 1i64
    for (i from 0 to n) x <- x * x + 7 ^ x >> 3
    done <- 2
    print(x)
}"""


@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_call_releases_the_gil_and_passes_on_a_signals_exception(by_keyword):
    churn, state, seen = nadya.loads(SLOW).churn, np.zeros(1, np.int64), []
    churn(state, 0)
    state[0] = 0

    def interrupt():
        while state[0] == 0:
            pass
        seen.append(int(state[0]))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def handler(*_):
        raise TimeoutError

    usual = signal.signal(signal.SIGUSR1, handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(TimeoutError):
        churn(state, n=300_000_000) if by_keyword else churn(state, 300_000_000)
    signal.signal(signal.SIGUSR1, usual)
    assert seen == [1]


ENDLESS = """
fun grow(t : &mut tensor<i64, 1>) { while (true) { t <- copy(t) + 1 } }
fun chase(t : &mut tensor<i64, 1>) {
    let mut head, tail = 0i, 1i
    while (head < tail) {
        t[0] <- tail
        tail <- tail + 1
        head <- head + 1
    }
}
fun again(t : &mut tensor<i64, 1>) {
    t[0] <- t[0] + 1
    again(t)
}
"""


@pytest.mark.parametrize("name", ["grow", "chase", "again"])
def test_a_signals_handler_runs_in_an_endless_loop_and_may_end_it(name, monkeypatch):
    monkeypatch.setattr(sys, "stdout", object())  # What prints nothing needs none.
    function, state, seen = getattr(nadya.loads(ENDLESS), name), np.zeros(1, np.int64), []

    def handler(*_):
        seen.append(int(state[0]))
        if len(set(seen) - {0}) == 2:
            raise KeyboardInterrupt

    usual = signal.signal(signal.SIGVTALRM, handler)
    try:
        for _ in range(2):  # The second call does not go through Python.
            seen.clear()
            state[0] = 0
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
            with pytest.raises(KeyboardInterrupt):
                function(state)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            assert seen[-2] < seen[-1] == state[0]
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)


def test_an_interrupted_compilation_ends_before_the_next_begins(monkeypatch):
    module, real, order = nadya.loads("fun one() -> i32 { 1 }"), compiler.cached_code, []

    def interrupted(*arguments):
        order.append("begins")
        if len(order) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)
        code = real(*arguments)
        order.append("ends")
        return code

    monkeypatch.setattr(compiler, "cached_code", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        module.one()
    signal.signal(signal.SIGINT, usual)
    assert module.one() == 1 and order == ["begins", "ends"] * 2


def test_errors_and_warnings_in_the_text():
    with pytest.raises(nadya.CompileError, match=r"error\[unknown-name\]") as caught:
        nadya.loads("\ufeff\r\nprint(missing)")
    assert [(d.file, d.line, d.column, d.code) for d in caught.value.diagnostics] == [
        ("<string>", 2, 7, "unknown-name")
    ]
    with pytest.warns(UserWarning, match="missing-mut"):
        nadya.loads("let n = 1\nprint(&mut n)")


def test_a_deep_text_leaves_the_recursion_limit_as_it_was():
    limit = sys.getrecursionlimit()
    assert nadya.loads(f"fun f(x : i32) -> i32 {{ {' + '.join(['x'] * 2000)} }}").f(2) == 4000
    assert sys.getrecursionlimit() == limit


def test_the_blur_example_matches_numpy():
    image, out = np.random.default_rng(0).random((42, 77), np.float32), np.empty((40, 75), np.float32)
    nadya.load(ROOT / "examples/blur.ndy").blur(out, image)
    assert np.array_equal(out, sum(image[r : r + 40, c : c + 75] for r in range(3) for c in range(3)) / 9)


def test_the_example_in_the_docs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["array"].sum() == 12


def test_templates_are_instantiated_from_the_arguments():
    module = nadya.loads("""
template </T, n : idx/>
fun shifted(t : tensor<T, (n,)>, by : T) -> tensor<T, 1> * idx { (t - by, n) }
template </T/>
fun zero() -> T { 0 }
""")
    for dtype, length in (np.float32, 2), (np.uint8, 3):
        result, n = module.shifted(np.full(length, 3, dtype), by=1)
        assert (result.dtype, result.tolist(), n) == (dtype, [2] * length, length)
    with pytest.raises(TypeError, match="does not work for <bool, 1>"):
        module.shifted(np.zeros(1, bool), True)
    with pytest.raises(TypeError, match="do not say what `T`"):
        module.zero()
    assert (module.zero[np.float32](), module.zero["idx"](), module.shifted["u8", 1](np.ones(1, np.uint8), 1)[1]) == (
        0,
        0,
        1,
    )
    with pytest.raises(TypeError, match="must be a value of type idx"):
        module.shifted["u8", 1.5]


def test_a_struct_crosses_as_a_tuple():
    module = nadya.loads("""
module core::Vector
struct Layer { weights : tensor<f32, (2,)>, name : string }
fun renamed(layer : Layer) -> Layer { Layer(layer.weights * 2, layer.name + "!") }
fun many() -> core::Vector<i32> { core::Vector::ones(2) }
""")
    weights, name = module.renamed((np.ones(2, np.float32), "a"))
    assert (weights.tolist(), name) == ([2, 2], "a!") and not hasattr(module, "Layer")
    with pytest.raises(ValueError, match="shape"):
        module.renamed((np.ones(3, np.float32), "a"))
    with pytest.raises(TypeError, match="no value for `Vector<i32>`"):
        module.many()


def test_imports_are_followed(tmp_path):
    (tmp_path / "main.ndy").write_text("module lib\nfun f(n : i32) -> i32 { lib.g(n) }")
    for factor in 2, 3:
        (tmp_path / "lib.ndy").write_text(f"fun g(n : i32) -> i32 {{ {factor} / n }}")
        module = nadya.load(tmp_path / "main.ndy")
        assert module.f(1) == factor
    with pytest.raises(nadya.RunError) as error:
        module.f(0)
    assert error.value.file == str(tmp_path / "lib.ndy")
