import jax.numpy as jnp
from jax import Array, lax, nn


def product(a: Array, b: Array) -> Array:
    return a @ b


def dense(x: Array, w: Array, bias: Array) -> Array:
    return nn.relu(x @ w + bias)


def quantised(x: Array, w: Array) -> Array:
    return jnp.matmul(x, w.T, preferred_element_type=jnp.int32)


def moments(x: Array) -> tuple[Array, Array]:
    return x.mean(0), x.var(0)


def pool(image: Array) -> Array:
    return lax.reduce_window(image, -jnp.inf, lax.max, (1, 3, 3), (1, 2, 2), "VALID")


def blur(image: Array, weights: Array) -> Array:
    (h, w), padded = image.shape, jnp.pad(image, 2)
    return sum(padded[i : i + h, j : j + w] * weights[i, j] for i in range(5) for j in range(5))


def heat(out: Array, u: Array) -> Array:
    m = slice(1, -1)
    around = u[:-2, m, m] + u[2:, m, m] + u[m, :-2, m] + u[m, 2:, m] + u[m, m, :-2] + u[m, m, 2:]
    return out.at[m, m, m].set(0.4 * u[m, m, m] + 0.1 * around)


def covariance(f: Array, p: Array, q: Array) -> Array:
    return f @ p @ f.T + q


def grey(red: Array, green: Array, blue: Array) -> Array:
    return 0.299 * red + 0.587 * green + 0.114 * blue


def nearest(points: Array, centres: Array) -> Array:
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).min(1) + (points * points).sum(1)
