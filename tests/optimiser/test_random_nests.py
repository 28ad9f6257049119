"""Loop nests give the interpreter's bits at -O3, on any number of threads, with each set of vector instructions."""

from collections import Counter

import pytest

from nest_checks import TARGETS, check
from random_nests import written

PROGRAMS = 24

# Those that a language case cannot show: they read out of bounds, or need `opt:` to keep its bits.
WRITTEN = {
    "an operand of a contraction that exists only under its condition": written(
        """
        for (i from 0 to m) for (j from 0 to n) {
            let mut t = 0f32
            for (p from 0 to k) t <- t + (if (j + 1 < n) a[i, p] * b[p, j + 1] else 0)
            y[i, j] <- t
        }""",
        a="mk",
        b="kn",
        y="mn",
    ),
    "a transposed element that exists only under its condition": written(
        "for (i from 0 to 64) for (j from 0 to 64) y[i, j] <- if (i < 55) a[j, i] else 0",
        a=["64", "55"],
        y=["64", "64"],
    ),
    "an ordered total of inlined loops": written("for (i from 0 to m) s <- opt:(s + dot(&a[i], b))", a="mn", b="n"),
    "an ordered total that is not to be vectorised": written(
        "attr[Vectorize : 1]\nfor (i from 0 to m) s <- opt:(s + a[i])", a="m"
    ),
}


def test_random_nests_agree(deep):
    counts = deep(lambda: sum((check(seed, runs=8) for seed in range(PROGRAMS)), Counter()))
    assert counts["programs"] > PROGRAMS * 3 // 4 and counts["interpreted"] and counts["failing runs"]
    for start in "A contraction", "Fused", "Interchanged", "Threads share", "Tiled", "Unrolled", "Vectorised around":
        assert any(note.startswith(start) for note in counts), start


@pytest.mark.parametrize("name", WRITTEN)
def test_written_nest_agrees(name, deep):
    assert deep(check, 0, min(3, len(TARGETS)), 12, WRITTEN[name])["runs"]
