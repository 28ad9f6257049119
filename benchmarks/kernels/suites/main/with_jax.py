import math

import jax.numpy as jnp
from jax import Array, lax, nn


def gemm(a: Array, b: Array) -> Array:
    return a @ b


def conv2d(image: Array, weights: Array) -> Array:
    return lax.conv(image[None], weights, (1, 1), "VALID")[0]


def depthwise(image: Array, weights: Array) -> Array:
    # XLA fuses these shifts, while its grouped convolution is slow on a CPU.
    h, w = image.shape[1] - 2, image.shape[2] - 2
    return sum(image[:, i : i + h, j : j + w] * weights[:, i, j, None, None] for i in range(3) for j in range(3))


def softmax(x: Array) -> Array:
    return nn.softmax(x, axis=1)


def layernorm(x: Array, gain: Array, bias: Array) -> Array:
    centred = x - x.mean(1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * gain + bias


def gelu(x: Array) -> Array:
    return nn.gelu(x, approximate=True)


def blend(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    return a * b + c * d - e


def dot(a: Array, b: Array) -> Array:
    return a @ b


def transposed(a: Array) -> Array:
    return a.T


def jacobi(a: Array, b: Array, steps: Array) -> tuple[Array, Array]:
    def sweep(old: Array, new: Array) -> Array:
        total = old[1:-1, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] + old[2:, 1:-1] + old[:-2, 1:-1]
        return new.at[1:-1, 1:-1].set(0.2 * total)

    def step(_: Array, grids: tuple[Array, Array]) -> tuple[Array, Array]:
        b = sweep(*grids)
        return sweep(b, grids[0]), b

    return lax.fori_loop(0, steps, step, (a, b))


def syrk(c: Array, a: Array, alpha: Array, beta: Array) -> Array:
    return jnp.where(jnp.tri(len(c), dtype=bool), beta * c + alpha * (a @ a.T), c)


def atax(a: Array, x: Array) -> tuple[Array, Array]:
    ax = a @ x
    return ax @ a, ax


def nbody(x: Array, y: Array, z: Array, mass: Array) -> tuple[Array, Array, Array]:
    dx, dy, dz = x - x[:, None], y - y[:, None], z - z[:, None]
    squared = dx * dx + dy * dy + dz * dz + 0.01
    pull = mass / (squared * jnp.sqrt(squared))
    return (dx * pull).sum(1), (dy * pull).sum(1), (dz * pull).sum(1)


def attention(q: Array, k: Array, v: Array) -> Array:
    return nn.softmax(q @ k.T / math.sqrt(q.shape[1]), axis=1) @ v
