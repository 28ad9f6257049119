"""The programs in examples/kernels, against NumPy, and those and examples/programs in every engine."""

import math
import subprocess
import sys

import numpy as np
import pytest

import nadya
from cases import ROOT
from engines import editor_reports_of, run_everywhere

KERNELS = ROOT / "examples/kernels"


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "nadya", *arguments], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("path", sorted(KERNELS.glob("*.ndy")), ids=lambda path: path.stem)
def test_every_engine_prints_the_same(path, deep):
    outcome = deep(run_everywhere, path.read_text("utf-8"))
    assert outcome.output and outcome.status == 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/programs/*.ndy")), ids=lambda path: path.stem)
def test_a_program_passes_its_own_checks_in_every_engine(path, deep):
    text = path.read_text("utf-8")
    assert deep(editor_reports_of, text) == []
    outcome = deep(run_everywhere, text)
    assert outcome.output and outcome.status == 0


def test_their_own_tests_pass():
    report = command("test", "-O0", KERNELS)
    assert all(path.name in report for path in KERNELS.glob("*.ndy"))


def transformer_block(x, heads, norm1, qkv, merge, norm2, up, down):
    def layer_norm(t, affine):
        return (t - t.mean(1, keepdims=True)) / np.sqrt(t.var(1, keepdims=True) + 1e-5) * affine[0] + affine[1]

    tokens, width = x.shape
    q, k, v = (layer_norm(x, norm1) @ qkv).reshape(tokens, 3, heads, -1).transpose(1, 2, 0, 3)
    scores = np.where(np.tri(tokens, dtype=bool), q @ k.mT / math.sqrt(width // heads), -np.inf)
    weights = np.exp(scores - scores.max(2, keepdims=True))
    x = x + np.hstack(weights / weights.sum(2, keepdims=True) @ v) @ merge
    hidden = layer_norm(x, norm2) @ up
    return x + 0.5 * hidden * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) @ down


@pytest.mark.parametrize(("tokens", "heads", "width", "hidden"), [(1, 1, 4, 8), (7, 3, 15, 11), (37, 2, 70, 129)])
def test_transformer(tmp_path, tokens, heads, width, hidden):
    shapes = {
        "norm1": (2, width),
        "qkv": (width, 3 * width),
        "merge": (width, width),
        "norm2": (2, width),
        "up": (width, hidden),
        "down": (hidden, width),
    }
    draw = np.random.default_rng(0).standard_normal
    weights = {name: draw(shape, np.float32) / math.sqrt(shape[0]) for name, shape in shapes.items()}
    x = draw((tokens, width), np.float32)
    for name, array in (weights | {"input": x, "heads": np.array([heads])}).items():
        np.save(tmp_path / f"{name}.npy", array)
    command("run", KERNELS / "transformer.ndy", "--", tmp_path)
    expected = transformer_block(x.astype(np.float64), heads, **weights)
    np.testing.assert_allclose(np.load(tmp_path / "output.npy"), expected, atol=1e-4)


def test_tiles():
    tiles = nadya.load(KERNELS / "tiles.ndy", threads=3)
    for shape, side in [((1, 1), 4), ((16, 32), 8), ((37, 53), 16), ((5, 3), 1), ((3, 41), 7)]:
        # Whole numbers keep the blur exact, so no pixel can fall on the other side of the threshold.
        image = np.round(normal(*shape, dtype=np.float32) * 20)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), (3, 3))
        blurred = (windows * np.outer([1, 2, 1], [1, 2, 1])).sum((2, 3), np.float32) / 16
        expected = np.sqrt(
            (blurred[1:-1, 2:] - blurred[1:-1, :-2]) ** 2 + (blurred[2:, 1:-1] - blurred[:-2, 1:-1]) ** 2
        )
        out = np.full_like(image, np.nan)
        tiles.edges(out, image, 10.0, side)
        np.testing.assert_array_equal(out, expected > 10)


def test_conjugate_gradient():
    solve = nadya.load(KERNELS / "conjugate_gradient.ndy").solveDense
    for n in (1, 8, 37):
        a, b = normal(n, n) @ normal(n, n).T + np.eye(n), normal(n)
        np.testing.assert_allclose(solve(a, b, 10 * n), np.linalg.solve(a, b), atol=1e-9)
    with pytest.raises(nadya.RunError, match="gave up after 2 steps"):
        solve(a, b, 2)
    with pytest.raises(nadya.RunError, match="not positive definite"):
        solve(-a, b, 100)


def test_fft():
    kernels = nadya.load(KERNELS / "fft.ndy", threads=3)
    for n in (1, 2, 8, 512):
        signals = normal(n, 3, 2)
        expected = signals.view(complex)[..., 0].copy()
        expected[:, 1] = np.fft.fft(expected[:, 1])
        kernels.fft(signals[:, 1])
        np.testing.assert_allclose(signals.view(complex)[..., 0], expected, atol=1e-10)
    image = normal(4, 32, 2)
    expected = np.fft.fft2(image.view(complex)[..., 0])
    kernels.fft2(image)
    np.testing.assert_allclose(image.view(complex)[..., 0], expected, atol=1e-10)
    with pytest.raises(nadya.RunError, match="power of two"):
        kernels.fft(normal(7, 2))


def test_unrolled():
    filters = nadya.load(KERNELS / "unrolled.ndy")
    half_band = np.array([-1, 0, 9, 16, 9, 0, -1]) / 32
    for n in (7, 8, 101, 1031):
        x = normal(n, dtype=np.float32)
        np.testing.assert_allclose(filters.lowPass(x), np.correlate(x, half_band), atol=1e-6)
        x = normal(n)[::-2]
        np.testing.assert_array_equal(filters.slope(x), x[2:] - x[:-2])
    assert filters.lowPass(normal(3, dtype=np.float32)).size == 0
