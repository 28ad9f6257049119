"""The overlap test against enumeration."""

import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import reports_of

SHAPE = (4, 6)


@st.composite
def subviews(draw):
    """Text that borrows part of `t`, and the same part of an array of element numbers."""
    text, array = "&mut t", np.arange(np.prod(SHAPE)).reshape(SHAPE)
    for _ in range(draw(st.integers(1, 3))):
        kind = draw(st.sampled_from(["ranges", "ranges", "transpose", "reverse", "group", "reshape"]))
        if kind == "transpose":
            text, array = f"transpose({text})", array.T
        elif kind == "reverse":
            text, array = f"reverse({text}, 0)", array[::-1]
        elif kind == "group" and len(array) % 2 == 0:
            text, array = f"group({text}, 2)", array.reshape(len(array) // 2, 2, *array.shape[1:])
        elif kind == "reshape" and array.size % 2 == 0 and array.flags.c_contiguous:
            text, array = f"reshape({text}, (2, {array.size // 2}))", array.reshape(2, array.size // 2)
        elif array.size:
            axes = [draw(ranges(extent)) for extent in array.shape]
            written = [f"{axis.start}:{axis.stop}:{axis.step}" for axis in axes]
            text = f"{text}[{', '.join(written)}]" if text == "&mut t" else f"&mut ({text})[{', '.join(written)}]"
            array = array[tuple(slice(axis.start, axis.stop if axis.stop >= 0 else None, axis.step) for axis in axes)]
    return text, set(array.flat)


def ranges(extent):
    upwards = st.builds(range, st.integers(0, extent - 1), st.integers(0, extent), st.integers(1, 3))
    return upwards | st.builds(range, st.integers(0, extent - 1), st.integers(-1, extent - 1), st.integers(-3, -1))


def conflicts(first, second, header=f"t : &mut tensor<i32, {SHAPE}>"):
    reports = reports_of(f"fun f({header}) {{\n let a = {first}\n let b = {second}\n a <- 1\n}}")
    assert {report.code for report in reports} <= {"borrow-conflict"}
    return reports


@settings(max_examples=200)
@given(subviews(), st.tuples(*map(ranges, SHAPE)))
def test_a_conflict_is_reported_whenever_subviews_meet(view, axes):
    text, covered = view
    other = set(np.arange(np.prod(SHAPE)).reshape(SHAPE)[np.ix_(*axes)].flat)
    reports = conflicts(text, f"&mut t[{', '.join(f'{axis.start}:{axis.stop}:{axis.step}' for axis in axes)}]")
    if covered & other:
        assert reports
    # A borrow of a borrow keeps the whole of the first locked, so only a single borrow is exact.
    if text.count("&mut") == 1:
        assert bool(reports) == bool(covered & other)
        for report in reports:
            row, column = map(int, re.search(r"t\[(\d+), (\d+)\]", report.message).groups())
            assert row * SHAPE[1] + column in covered & other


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
