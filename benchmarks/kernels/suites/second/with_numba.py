"""Constants are f32 where the arrays are, since a bare float would widen the arithmetic to f64."""

import numpy as np
from numba import njit, prange
from numpy import float32 as f32
from numpy import int32 as i32

from suite import Array


def heads(out: Array, q: Array, k: Array) -> None:
    count, n, d = q.shape
    for b in prange(count):
        for i in range(n):
            for j in range(n):
                total = f32(0)
                for p in range(d):
                    total += q[b, i, p] * k[b, j, p]
                out[b, i, j] = f32(0.125) * total


def downsample(out: Array, image: Array, weights: Array, bias: Array) -> None:
    rows, columns, channels = image.shape
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            for f in range(out.shape[2]):
                total = bias[f]
                for i in range(3):
                    for j in range(3):
                        row, column = 2 * y + i - 1, 2 * x + j - 1
                        if row < 0 or row >= rows or column < 0 or column >= columns:
                            continue
                        for c in range(channels):
                            total += image[row, column, c] * weights[i, j, c, f]
                out[y, x, f] = max(total, f32(0))


def decode(out: Array, w: Array, x: Array, scales: Array) -> None:
    for i in prange(len(out)):
        total = i32(0)
        for j in range(len(x)):
            total = i32(total + i32(w[i, j]) * i32(x[j]))
        out[i] = scales[i] * f32(total)


def swiglu(out: Array, x: Array, gate: Array, up: Array) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            gated, raised = f32(0), f32(0)
            for k in range(x.shape[1]):
                gated += x[i, k] * gate[k, j]
                raised += x[i, k] * up[k, j]
            out[i, j] = gated / (f32(1) + np.exp(-gated)) * raised


@njit(fastmath=True, error_model="numpy")
def _normalise(out: Array, x: Array, gain: Array) -> None:
    squares = f32(0)
    for j in range(len(x)):
        squares += x[j] * x[j]
    scale = f32(1) / np.sqrt(squares / f32(len(x)) + f32(1e-5))
    for j in range(len(x)):
        out[j] = x[j] * scale * gain[j]


def rmsnorm(out: Array, x: Array, gain: Array) -> None:
    for i in prange(len(x)):
        _normalise(out[i], x[i], gain)


def project(y: Array, a: Array, x: Array) -> None:
    for j in prange(len(y)):
        total = 0.0
        for i in range(len(x)):
            total += a[i, j] * x[i]
        y[j] = total


def fir(out: Array, signal: Array, taps: Array) -> None:
    for i in prange(len(out)):
        total = f32(0)
        for j in range(len(taps)):
            total += signal[i + j] * taps[j]
        out[i] = total


def logsumexp(out: Array, x: Array) -> None:
    m, n = x.shape
    for i in prange(m):
        top, total = x[i, 0], f32(0)
        for j in range(n):
            top = max(top, x[i, j])
        for j in range(n):
            total += np.exp(x[i, j] - top)
        out[i] = top + np.log(total)


def recur(out: Array, w: Array, x: Array, u: Array, state: Array) -> None:
    for i in range(len(out)):
        total = f32(0)
        for j in range(len(x)):
            total += w[i, j] * x[j]
        for j in range(len(state)):
            total += u[i, j] * state[j]
        out[i] = np.tanh(total)


def laplacian(out: Array, u: Array) -> None:
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = u[y, x + 1] + u[y + 2, x + 1] + u[y + 1, x] + u[y + 1, x + 2] - 4 * u[y + 1, x + 1]
