"""Constants are f32 where the arrays are, since a bare float would widen the arithmetic to f64."""

import numpy as np
from numba import njit, prange
from numpy import float32 as f32
from numpy import int32 as i32

from suite import Array


def product(c: Array, a: Array, b: Array) -> None:
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            c[i, j] = 0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(c.shape[1]):
                c[i, j] += factor * b[k, j]


def dense(out: Array, x: Array, w: Array, bias: Array) -> None:
    m, n = out.shape
    for i in prange(m):
        for j in range(n):
            out[i, j] = bias[j]
        for k in range(x.shape[1]):
            factor = x[i, k]
            for j in range(n):
                out[i, j] += factor * w[k, j]
        for j in range(n):
            out[i, j] = max(out[i, j], f32(0))


def quantised(out: Array, x: Array, w: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            total = i32(0)
            for k in range(x.shape[1]):
                total = i32(total + i32(x[i, k]) * i32(w[j, k]))
            out[i, j] = total


def moments(means: Array, variances: Array, x: Array) -> None:
    # Every row adds to all the totals, so these loops have no parallel form.
    m, n = x.shape
    means[:] = 0
    variances[:] = 0
    for i in range(m):
        for j in range(n):
            means[j] += x[i, j]
    means /= f32(m)
    for i in range(m):
        for j in range(n):
            variances[j] += (x[i, j] - means[j]) * (x[i, j] - means[j])
    variances /= f32(m)


def pool(out: Array, image: Array) -> None:
    for c in prange(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                top = image[c, 2 * y, 2 * x]
                for i in range(3):
                    for j in range(3):
                        top = max(top, image[c, 2 * y + i, 2 * x + j])
                out[c, y, x] = top


def blur(out: Array, image: Array, weights: Array) -> None:
    h, w = image.shape
    for y in prange(h):
        for x in range(w):
            total = f32(0)
            for i in range(5):
                for j in range(5):
                    row, column = y + i - 2, x + j - 2
                    if 0 <= row < h and 0 <= column < w:
                        total += image[row, column] * weights[i, j]
            out[y, x] = total


def heat(out: Array, u: Array) -> None:
    n = len(u)
    for i in prange(1, n - 1):
        for j in range(1, n - 1):
            for k in range(1, n - 1):
                around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k] + u[i, j, k - 1]
                out[i, j, k] = 0.4 * u[i, j, k] + 0.1 * (around + u[i, j, k + 1])


def covariance(out: Array, f: Array, p: Array, q: Array) -> None:
    n = len(f)
    fp = np.zeros((n, n))
    for i in range(n):
        for k in range(n):
            for j in range(n):
                fp[i, j] += f[i, k] * p[k, j]
    for i in range(n):
        for j in range(n):
            total = q[i, j]
            for k in range(n):
                total += fp[i, k] * f[j, k]
            out[i, j] = total


def grey(out: Array, red: Array, green: Array, blue: Array) -> None:
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = f32(0.299) * red[y, x] + f32(0.587) * green[y, x] + f32(0.114) * blue[y, x]


@njit(fastmath=True)
def _squared_distance(a: Array, b: Array) -> f32:
    total = f32(0)
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


def nearest(out: Array, points: Array, centres: Array) -> None:
    for i in prange(len(points)):
        least = np.finfo(f32).max
        for j in range(len(centres)):
            least = min(least, _squared_distance(points[i], centres[j]))
        out[i] = least
