"""Ten more kernels, unlike those of the other two suites."""

import numpy as np

from suite import Case

CASES = [
    Case(
        "heads",
        "batched q k', 12x197x197x64",
        {"B": 12, "N": 197, "D": 64},
        lambda data, b, n, d: (data.output(b, n, n), data.signed(b, n, d), data.signed(b, n, d)),
    ),
    Case(
        "downsample",
        "HWC conv 3x3, stride 2, padded by if, 57x57x32 to 48",
        {"H": 29, "W": 29, "C": 32, "F": 48},
        lambda data, h, w, c, f: (
            data.output(h, w, f),
            data.signed(2 * h - 1, 2 * w - 1, c),
            data.signed(3, 3, c, f),
            data.signed(f),
        ),
    ),
    Case(
        "decode",
        "int8 matrix times vector, scaled, 4099x1000",
        {"M": 4099, "N": 1000},
        lambda data, m, n: (data.output(m), data.int8(m, n), data.int8(n), data.positive(m)),
    ),
    Case(
        "swiglu",
        "SwiGLU on transposed views 61x1376x512",
        {"M": 61, "N": 1376, "K": 512},
        lambda data, m, n, k: (data.output(m, n), data.signed(m, k), *(data.signed(n, k, scale=0.1) for _ in "gu")),
        view=lambda out, x, gate, up: (out, x, gate.T, up.T),
    ),
    Case(
        "rmsnorm",
        "RMS norm through a helper 1333x771",
        {"M": 1333, "N": 771},
        lambda data, m, n: (data.output(m, n), data.signed(m, n), data.positive(n)),
    ),
    Case(
        "project",
        "strict f64 A' x by columns, 1501x1203",
        {"M": 1501, "N": 1203},
        lambda data, m, n: (
            data.output(n, dtype=np.float64),
            data.signed(m, n, dtype=np.float64),
            data.signed(m, dtype=np.float64),
        ),
        strict=True,
    ),
    Case(
        "fir",
        "strict FIR, 63 taps, 100003",
        {"N": 100003, "K": 63},
        lambda data, n, k: (data.output(n), data.signed(n + k - 1), data.signed(k)),
        strict=True,
    ),
    Case(
        "logsumexp",
        "log-sum-exp of short rows 50021x21",
        {"M": 50021, "N": 21},
        lambda data, m, n: (data.output(m), data.signed(m, n, scale=4)),
    ),
    Case(
        "recur",
        "RNN cell 13 to 24",
        {"N": 24, "K": 13},
        lambda data, n, k: (data.output(n), data.signed(n, k), data.signed(k), data.signed(n, n), data.signed(n)),
    ),
    Case(
        "laplacian",
        "f64 Laplacian of every other point, 1003x1403",
        {"H": 500, "W": 700},
        lambda data, h, w: (data.output(h, w, dtype=np.float64), data.signed(2 * h + 3, 2 * w + 3, dtype=np.float64)),
        view=lambda out, fine: (out, fine[::2, ::2]),
    ),
]
