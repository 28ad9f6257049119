import jax.numpy as jnp
from jax import Array, lax, nn


def heads(q: Array, k: Array) -> Array:
    return 0.125 * q @ k.mT


def downsample(image: Array, weights: Array, bias: Array) -> Array:
    layouts = ("NHWC", "HWIO", "NHWC")
    return nn.relu(lax.conv_general_dilated(image[None], weights, (2, 2), "SAME", dimension_numbers=layouts)[0] + bias)


def decode(w: Array, x: Array, scales: Array) -> Array:
    return scales * jnp.matmul(w, x, preferred_element_type=jnp.int32)


def swiglu(x: Array, gate: Array, up: Array) -> Array:
    return nn.silu(x @ gate) * (x @ up)


def rmsnorm(x: Array, gain: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(1, keepdims=True) + 1e-5) * gain


def project(a: Array, x: Array) -> Array:
    return x @ a


def fir(signal: Array, taps: Array) -> Array:
    # XLA fuses these shifts, while its convolution of one channel is slow on a CPU.
    n = len(signal) - len(taps) + 1
    return sum(signal[j : j + n] * taps[j] for j in range(len(taps)))


def logsumexp(x: Array) -> Array:
    return nn.logsumexp(x, axis=1)


def recur(w: Array, x: Array, u: Array, state: Array) -> Array:
    return jnp.tanh(w @ x + u @ state)


def laplacian(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
