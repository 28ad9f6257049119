"""Fourteen f32 kernels from inference and PolyBench."""

import numpy as np

from suite import Case

CASES = [
    Case(
        "gemm",
        "gemm 1024",
        {"M": 1024, "N": 1024, "K": 1024},
        lambda data, m, n, k: (data.output(m, n), data.signed(m, k), data.signed(k, n)),
    ),
    Case(
        "conv2d",
        "conv2d 3x3, 64x56x56",
        {"F": 64, "C": 64, "H": 56, "W": 56},
        lambda data, f, c, h, w: (data.output(f, h, w), data.signed(c, h + 2, w + 2), data.signed(f, c, 3, 3)),
    ),
    Case(
        "depthwise",
        "depthwise 3x3, 64x56x56",
        {"C": 64, "H": 56, "W": 56},
        lambda data, c, h, w: (data.output(c, h, w), data.signed(c, h + 2, w + 2), data.signed(c, 3, 3)),
    ),
    Case(
        "softmax",
        "softmax 1024x1024",
        {"M": 1024, "N": 1024},
        lambda data, m, n: (data.output(m, n), data.signed(m, n, scale=4)),
    ),
    Case(
        "layernorm",
        "layernorm 1024x1024",
        {"M": 1024, "N": 1024},
        lambda data, m, n: (data.output(m, n), data.signed(m, n), data.positive(n), data.signed(n)),
    ),
    Case("gelu", "tanh GELU 1M", {"N": 1 << 20}, lambda data, n: (data.output(n), data.signed(n, scale=4))),
    Case(
        "blend",
        "a*b+c*d-e 4M",
        {"N": 4 << 20},
        lambda data, n: (data.output(n), *(data.signed(n) for _ in range(5))),
    ),
    Case("dot", "dot 1M", {"N": 1 << 20}, lambda data, n: (data.positive(n), data.signed(n)), written=0),
    Case(
        "transposed",
        "transpose 2048x2048",
        {"M": 2048, "N": 2048},
        lambda data, m, n: (data.output(n, m), data.signed(m, n)),
    ),
    # Each step is two sweeps. Averages of positive values stay ordinary however often they are taken.
    Case(
        "jacobi",
        "jacobi-2d 1000x1000, 40 sweeps",
        {"N": 1000},
        lambda data, n: (data.positive(n, n), data.positive(n, n), np.int64(20)),
        written=2,
        updates=True,
    ),
    # With beta below 1, repeated calls converge.
    Case(
        "syrk",
        "syrk 768",
        {"N": 768, "M": 768},
        lambda data, n, m: (data.signed(n, n), data.signed(n, m), np.float32(1.5), np.float32(0.5)),
        updates=True,
    ),
    Case(
        "atax",
        "atax 2000",
        {"M": 2000, "N": 2000},
        lambda data, m, n: (data.output(n), data.output(m), data.signed(m, n), data.signed(n)),
        written=2,
    ),
    Case(
        "nbody",
        "n-body 4096",
        {"N": 4096},
        lambda data, n: (*(data.output(n) for _ in "xyz"), *(data.signed(n) for _ in "xyz"), data.positive(n)),
        written=3,
    ),
    Case(
        "attention",
        "attention 512x64",
        {"N": 512, "D": 64},
        lambda data, n, d: (data.output(n, d), *(data.signed(n, d, scale=2) for _ in "qkv")),
    ),
]
