import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from suite import Array


def product(c: Array, a: Array, b: Array) -> None:
    np.matmul(a, b, out=c)


def dense(out: Array, x: Array, w: Array, bias: Array) -> None:
    np.matmul(x, w, out=out)
    out += bias
    np.maximum(out, 0, out=out)


def quantised(out: Array, x: Array, w: Array) -> None:
    # BLAS has no integers, but these sums stay below 2^24, where f32 is exact.
    out[...] = x.astype(np.float32) @ w.astype(np.float32).T


def moments(means: Array, variances: Array, x: Array) -> None:
    x.mean(0, out=means)
    x.var(0, out=variances, mean=means[None])


def pool(out: Array, image: Array) -> None:
    rows = np.maximum(np.maximum(image[:, :-2:2], image[:, 1:-1:2]), image[:, 2::2])
    np.maximum(np.maximum(rows[..., :-2:2], rows[..., 1:-1:2]), rows[..., 2::2], out=out)


def blur(out: Array, image: Array, weights: Array) -> None:
    shifts = sliding_window_view(np.pad(image, 2), image.shape)
    out[...] = 0
    for place in np.ndindex(5, 5):
        out += weights[place] * shifts[place]


def heat(out: Array, u: Array) -> None:
    m = slice(1, -1)
    around = u[:-2, m, m] + u[2:, m, m] + u[m, :-2, m] + u[m, 2:, m] + u[m, m, :-2] + u[m, m, 2:]
    np.add(0.4 * u[m, m, m], 0.1 * around, out=out[m, m, m])


def covariance(out: Array, f: Array, p: Array, q: Array) -> None:
    np.add(f @ p @ f.T, q, out=out)


def grey(out: Array, red: Array, green: Array, blue: Array) -> None:
    np.multiply(red, 0.299, out=out)
    out += 0.587 * green
    out += 0.114 * blue


def nearest(out: Array, points: Array, centres: Array) -> None:
    # Expanding the square hands the work to BLAS.
    rest = np.vecdot(centres, centres)[:, None] - 2 * centres @ points.T
    np.add(rest.min(0), np.vecdot(points, points), out=out)
