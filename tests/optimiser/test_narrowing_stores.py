"""A store of narrowed integers leaves the elements beside its own alone, whichever lanes its mask keeps."""

import numpy as np
import pytest

from nest_checks import TARGETS, Subject

LENGTHS = 1, 9, 17, 33, 65
LOOPS = {
    "a last vector of one lane": "for (i from 0 to N) y[R, i] <- cast<T>(x[i] >> 3)",
    "a clamp": "for (i from 0 to N) y[R, i] <- cast<T>(min(max(x[i], 0), 255))",
    "every other element": "for (i from 0 to N) y[R, 2 * i] <- cast<T>(x[i] >> 3)",
    "a condition on the index": "for (i from 0 to N) if (i % 16 == 3) y[R, i] <- cast<T>(x[i] >> 3)",
}


@pytest.mark.parametrize("wide, narrow", [(16, 8), (32, 8), (32, 16), (64, 8), (64, 32)])
@pytest.mark.parametrize("name", LOOPS)
def test_neighbours_are_kept(name, wide, narrow, deep):
    loops = [LOOPS[name].replace("N", str(length)).replace("R", str(row)) for row, length in enumerate(LENGTHS)]
    header = f"fun f(x : tensor<i{wide}, (65,)>, y : &mut tensor<T, (5, 140)>) -> (i32,) {{"
    text = "\n".join([header, *loops, "(0,)", "}"]).replace("T", f"u{narrow}")

    def outcome(run):
        y = np.full((5, 140), 77, f"u{narrow // 8}")
        run([np.arange(-20, 45, dtype=f"i{wide // 8}") * 13, y])
        return y.tolist()

    def compare():
        subject = Subject(text)
        expected = outcome(subject.interpret)
        for target in list(TARGETS.values())[:2]:
            assert outcome(subject.compiled(3, target)) == expected

    deep(compare)
