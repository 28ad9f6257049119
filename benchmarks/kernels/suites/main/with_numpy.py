import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from suite import Array


def gemm(c: Array, a: Array, b: Array) -> None:
    np.matmul(a, b, out=c)


def conv2d(out: Array, image: Array, weights: Array) -> None:
    columns = sliding_window_view(image, out.shape[1:], (1, 2)).reshape(weights[0].size, -1)
    np.matmul(weights.reshape(len(out), -1), columns, out=out.reshape(len(out), -1))


def depthwise(out: Array, image: Array, weights: Array) -> None:
    np.einsum("cijyx,cij->cyx", sliding_window_view(image, out.shape[1:], (1, 2)), weights, out=out)


def softmax(out: Array, x: Array) -> None:
    np.subtract(x, x.max(1, keepdims=True), out=out)
    np.exp(out, out=out)
    out /= out.sum(1, keepdims=True)


def layernorm(out: Array, x: Array, gain: Array, bias: Array) -> None:
    np.subtract(x, x.mean(1, keepdims=True), out=out)
    out /= np.sqrt(np.vecdot(out, out) / x.shape[1] + 1e-5)[:, None]
    out *= gain
    out += bias


def gelu(out: Array, x: Array) -> None:
    np.multiply(0.5 * x, 1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)), out=out)


def blend(out: Array, a: Array, b: Array, c: Array, d: Array, e: Array) -> None:
    np.multiply(a, b, out=out)
    out += c * d
    out -= e


def dot(a: Array, b: Array) -> Array:
    return a @ b


def transposed(out: Array, a: Array) -> None:
    np.copyto(out, a.T)


def jacobi(a: Array, b: Array, steps: int) -> None:
    for old, new in [(a, b), (b, a)] * int(steps):
        total = old[1:-1, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] + old[2:, 1:-1] + old[:-2, 1:-1]
        np.multiply(total, 0.2, out=new[1:-1, 1:-1])


def syrk(c: Array, a: Array, alpha: float, beta: float) -> None:
    # Only SciPy exposes OpenBLAS's update in place. Transposes have the Fortran order that it needs.
    from scipy.linalg.blas import get_blas_funcs

    get_blas_funcs("syrk", (a,))(alpha, a.T, beta, c.T, trans=True, overwrite_c=True)


def atax(y: Array, ax: Array, a: Array, x: Array) -> None:
    np.matmul(a, x, out=ax)
    np.matmul(ax, a, out=y)


def nbody(ax: Array, ay: Array, az: Array, x: Array, y: Array, z: Array, mass: Array) -> None:
    # All pairs at once would make temporaries of 64 MiB each.
    for start in range(0, len(x), 16):
        rows = slice(start, start + 16)
        dx, dy, dz = x - x[rows, None], y - y[rows, None], z - z[rows, None]
        squared = dx * dx + dy * dy + dz * dz + 0.01
        pull = mass / (squared * np.sqrt(squared))
        ax[rows], ay[rows], az[rows] = np.vecdot(dx, pull), np.vecdot(dy, pull), np.vecdot(dz, pull)


def attention(out: Array, q: Array, k: Array, v: Array) -> None:
    scores = q @ k.T
    scores /= math.sqrt(q.shape[1])
    softmax(scores, scores)
    np.matmul(scores, v, out=out)
