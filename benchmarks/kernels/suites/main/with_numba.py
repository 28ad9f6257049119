"""Constants are f32, since a bare float would widen the arithmetic to f64."""

import numpy as np
from numba import prange
from numpy import float32 as f32

from suite import Array


def gemm(c: Array, a: Array, b: Array) -> None:
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            total = f32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def conv2d(out: Array, image: Array, weights: Array) -> None:
    for f in prange(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                total = f32(0)
                for c in range(image.shape[0]):
                    for i in range(3):
                        for j in range(3):
                            total += image[c, y + i, x + j] * weights[f, c, i, j]
                out[f, y, x] = total


def depthwise(out: Array, image: Array, weights: Array) -> None:
    for c in prange(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(out.shape[2]):
                total = f32(0)
                for i in range(3):
                    for j in range(3):
                        total += image[c, y + i, x + j] * weights[c, i, j]
                out[c, y, x] = total


def softmax(out: Array, x: Array) -> None:
    m, n = x.shape
    for i in prange(m):
        top, total = x[i, 0], f32(0)
        for j in range(n):
            top = max(top, x[i, j])
        for j in range(n):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(n):
            out[i, j] /= total


def layernorm(out: Array, x: Array, gain: Array, bias: Array) -> None:
    m, n = x.shape
    for i in prange(m):
        total, squares = f32(0), f32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = f32(1) / np.sqrt(squares / f32(n) + f32(1e-5))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * gain[j] + bias[j]


def gelu(out: Array, x: Array) -> None:
    for i in prange(len(x)):
        v = x[i]
        out[i] = f32(0.5) * v * (f32(1) + np.tanh(f32(0.7978845608) * (v + f32(0.044715) * v * v * v)))


def blend(out: Array, a: Array, b: Array, c: Array, d: Array, e: Array) -> None:
    for i in prange(len(out)):
        out[i] = a[i] * b[i] + c[i] * d[i] - e[i]


def dot(a: Array, b: Array) -> f32:
    total = f32(0)
    for i in prange(len(a)):
        total += a[i] * b[i]
    return total


def transposed(out: Array, a: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = a[j, i]


def jacobi(a: Array, b: Array, steps: int) -> None:
    n = len(a)
    for _ in range(steps):
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                b[i, j] = f32(0.2) * (a[i, j] + a[i, j - 1] + a[i, j + 1] + a[i + 1, j] + a[i - 1, j])
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                a[i, j] = f32(0.2) * (b[i, j] + b[i, j - 1] + b[i, j + 1] + b[i + 1, j] + b[i - 1, j])


def syrk(c: Array, a: Array, alpha: f32, beta: f32) -> None:
    for i in prange(a.shape[0]):
        for j in range(i + 1):
            total = f32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            c[i, j] = beta * c[i, j] + alpha * total


def atax(y: Array, ax: Array, a: Array, x: Array) -> None:
    # Every row adds to all of y, so these loops have no parallel form.
    m, n = a.shape
    y[:] = 0
    for i in range(m):
        total = f32(0)
        for j in range(n):
            total += a[i, j] * x[j]
        ax[i] = total
        for j in range(n):
            y[j] += a[i, j] * total


def nbody(ax: Array, ay: Array, az: Array, x: Array, y: Array, z: Array, mass: Array) -> None:
    for i in prange(len(x)):
        sx, sy, sz = f32(0), f32(0), f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + f32(0.01)
            pull = mass[j] / (squared * np.sqrt(squared))
            sx += dx * pull
            sy += dy * pull
            sz += dz * pull
        ax[i], ay[i], az[i] = sx, sy, sz


def attention(out: Array, q: Array, k: Array, v: Array) -> None:
    n, d = q.shape
    for i in prange(n):
        scores = np.empty(n, f32)
        for j in range(n):
            score = f32(0)
            for p in range(d):
                score += q[i, p] * k[j, p]
            scores[j] = score / np.sqrt(f32(d))
        top, total = scores[0], f32(0)
        for j in range(n):
            top = max(top, scores[j])
        for j in range(n):
            scores[j] = np.exp(scores[j] - top)
            total += scores[j]
        for p in range(d):
            out[i, p] = 0
        for j in range(n):
            weight = scores[j] / total
            for p in range(d):
                out[i, p] += weight * v[j, p]
