"""The overlap test against enumeration."""

import re
from contextlib import suppress
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import reports_of

SHAPE = (4, 6)


@st.composite
def subviews(draw):
    """Text that borrows part of `t`, and the numbers of the elements in that part."""
    text, array = "&mut t", np.arange(np.prod(SHAPE)).reshape(SHAPE)
    for _ in range(draw(st.integers(1, 4))):
        kind = draw(st.sampled_from(["ranges", "ranges", "ranges", "transpose", "reverse", "group", "reshape"]))
        if kind == "transpose":
            text, array = f"transpose({text})", array.T
        elif kind == "reverse":
            axis = draw(st.integers(0, array.ndim - 1))
            text, array = f"reverse({text}, {axis})", np.flip(array, axis)
        elif kind == "group" and len(array) % (size := draw(st.integers(2, 3))) == 0:
            text, array = f"group({text}, {size})", array.reshape(len(array) // size, size, *array.shape[1:])
        elif kind == "reshape" and array.size % (size := draw(st.integers(2, 3))) == 0 and array.flags.c_contiguous:
            text, array = f"reshape({text}, ({size}, {array.size // size}))", array.reshape(size, array.size // size)
        elif array.size:
            axes = [draw(ranges(extent) | st.integers(0, extent - 1)) for extent in array.shape[:-1]]
            axes.append(draw(ranges(array.shape[-1])))
            written = [f"{a.start}:{a.stop}:{a.step}" if isinstance(a, range) else str(a) for a in axes]
            text = f"&mut ({text})[{', '.join(written)}]"
            slices = [
                slice(a.start, a.stop if a.stop >= 0 else None, a.step) if isinstance(a, range) else a for a in axes
            ]
            array = array[tuple(slices)]
    return text, set(array.flat)


def ranges(extent):
    upwards = st.builds(range, st.integers(0, extent - 1), st.integers(0, extent), st.integers(1, 3))
    return upwards | st.builds(range, st.integers(0, extent - 1), st.integers(-1, extent - 1), st.integers(-3, -1))


def conflicts(first, second, header=f"t : &mut tensor<i32, {SHAPE}>"):
    reports = reports_of(f"fun f({header}) {{\n let a = {first}\n let b = {second}\n a <- 1\n}}")
    assert {report.code for report in reports} <= {"borrow-conflict"}
    return reports


@settings(max_examples=600)
@given(subviews(), subviews())
def test_constant_view_chains_are_exact(first, second):
    reports, common = conflicts(first[0], second[0]), first[1] & second[1]
    assert bool(reports) == bool(common)
    for row, column in re.findall(r"t\[(\d+), (\d+)\]", " ".join(report.message for report in reports)):
        assert int(row) * SHAPE[1] + int(column) in common


BOUNDS = ["0", "k", "k + 1", "n - k", "n / 2", "2 * k", "k % 3", "k / 2 - 1", "min(k, 3)", "max(k, 2)", "n - 1", "n"]


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.sampled_from(BOUNDS), st.sampled_from(BOUNDS), st.sampled_from([1, 2, -1, -3])),
        min_size=2,
        max_size=2,
    )
)
def test_symbolic_ranges_are_exact(both):
    def selected(start, stop, step, n, k):
        def value(bound):
            truncating = (
                bound.replace("k / 2", "int(k / 2)").replace("n / 2", "n // 2").replace("k % 3", "(k - int(k / 3) * 3)")
            )
            return eval(truncating, {"n": n, "k": k})

        return set(range(value(start), value(stop), step)) & set(range(n))

    borrows = [f"&mut t[{start}:{stop}:{step}]" for start, stop, step in both]
    reports = reports_of(
        f"fun f(t : &mut tensor<i32, (n,)>, k : idx) {{\n let a = {borrows[0]}\n let b = {borrows[1]}\n a <- 1\n}}"
    )
    if not any(report.code == "out-of-bounds" for report in reports):
        meet = any(selected(*both[0], n, k) & selected(*both[1], n, k) for n in range(20) for k in range(-12, 22))
        assert bool(reports) == meet


PRODUCTS = ["0", "w", "i * w", "(i + 1) * w", "j * w", "(j + 1) * w", "i * w + j", "(i + 2) * w - 1", "i * j", "w * w"]
PRODUCTS += ["i * w * j", "i / w", "i % w", "j + i"]
GUARDS = ["true", "i < j", "i != j", "i + 1 < j", "w > 0", "j < w", "i >= 0 && j > i && w >= j"]


class Truncating(int):
    def __truediv__(self, other):
        return int(int(self) / other)

    def __mod__(self, other):
        return self - self / other * other


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(*[st.sampled_from(PRODUCTS)] * 2, st.sampled_from(["1", "1", "2", "-1", "w"])), min_size=2, max_size=2
    ),
    st.sampled_from(GUARDS),
)
def test_run_time_sizes_are_never_wrongly_disjoint(both, guard):
    def common(i, j, w):
        names = {"i": Truncating(i), "j": j, "w": w, "true": True}
        with suppress(ZeroDivisionError, ValueError):
            first, second = (set(range(*[eval(bound, names) for bound in bounds])) for bounds in both)
            return {element for element in first & second if element >= 0 and eval(guard.replace("&&", "and"), names)}
        return set()

    first, second = (f"&mut t[{start} : {stop} : {step}]" for start, stop, step in both)
    header = f"fun f(t : &mut tensor<i32, 1>, i : idx, j : idx, w : idx) {{\n assert({guard})\n"
    reports = reports_of(f"{header} let a = {first}\n let b = {second}\n a <- 1\n}}")
    if not reports:
        assert not any(common(*values) for values in product(range(-3, 6), repeat=3))
    for report in reports:
        if advice := re.search(r"`(assert\(.*\))`", report.hint):
            assert not reports_of(f"{header} {advice[1]}\n let a = {first}\n let b = {second}\n a <- 1\n}}")
        witness = {name: int(value) for name, value in re.findall(r"`(\w) = (-?\d+)`", report.message)}
        if len(witness) == 3:
            assert int(re.search(r"t\[(\d+)\]", report.message)[1]) in common(**witness)


def test_an_answer_is_remembered_only_for_the_same_question():
    header = "t : &mut tensor<i32, 1>, i : idx, j : idx, w : idx"
    assert not conflicts("&mut t[i * w:(i + 1) * w]", "&mut t[(i + 1) * w:(i + 2) * w]", header)
    assert conflicts("&mut t[i * w:(i + 1) * w]", "&mut t[(j + 1) * w:(j + 2) * w]", header)
