import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from suite import Array


def heads(out: Array, q: Array, k: Array) -> None:
    np.matmul(0.125 * q, k.mT, out=out)


def downsample(out: Array, image: Array, weights: Array, bias: Array) -> None:
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, weights.shape[:3])[::2, ::2, 0]
    np.maximum(np.tensordot(windows, weights, 3) + bias, 0, out=out)


def decode(out: Array, w: Array, x: Array, scales: Array) -> None:
    # BLAS has no integers, but these sums stay below 2^24, where f32 is exact.
    np.multiply(w.astype(np.float32) @ x.astype(np.float32), scales, out=out)


def swiglu(out: Array, x: Array, gate: Array, up: Array) -> None:
    gated = x @ gate
    np.multiply(gated / (1 + np.exp(-gated)), x @ up, out=out)


def rmsnorm(out: Array, x: Array, gain: Array) -> None:
    np.divide(x, np.sqrt(np.vecdot(x, x) / x.shape[1] + 1e-5)[:, None], out=out)
    out *= gain


def project(y: Array, a: Array, x: Array) -> None:
    np.matmul(x, a, out=y)


def fir(out: Array, signal: Array, taps: Array) -> None:
    out[...] = np.correlate(signal, taps)


def logsumexp(out: Array, x: Array) -> None:
    top = x.max(1)
    np.add(top, np.log(np.exp(x - top[:, None]).sum(1)), out=out)


def recur(out: Array, w: Array, x: Array, u: Array, state: Array) -> None:
    np.tanh(w @ x + u @ state, out=out)


def laplacian(out: Array, u: Array) -> None:
    np.subtract(u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:], 4 * u[1:-1, 1:-1], out=out)
