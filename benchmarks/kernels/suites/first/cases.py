"""Ten kernels away from the main suite's sizes, types and loop orders."""

import numpy as np

from suite import Case

CASES = [
    Case(
        "product",
        "f64 product 509x383x251, i-k-j",
        {"M": 509, "N": 383, "K": 251},
        lambda data, m, n, k: (
            data.output(m, n, dtype=np.float64),
            data.signed(m, k, dtype=np.float64),
            data.signed(k, n, dtype=np.float64),
        ),
    ),
    Case(
        "dense",
        "dense layer with ReLU 250x300x784",
        {"M": 250, "N": 300, "K": 784},
        lambda data, m, n, k: (data.output(m, n), data.signed(m, k), data.signed(k, n), data.signed(n)),
    ),
    Case(
        "quantised",
        "int8 product 256x384x512",
        {"M": 256, "N": 384, "K": 512},
        lambda data, m, n, k: (data.output(m, n, dtype=np.int32), data.int8(m, k), data.int8(n, k)),
    ),
    Case(
        "moments",
        "column mean and variance 3001x517",
        {"M": 3001, "N": 517},
        lambda data, m, n: (data.output(n), data.output(n), data.positive(m, n)),
        written=2,
    ),
    Case(
        "pool",
        "max pool 3x3, stride 2, 64x113x113",
        {"C": 64, "H": 56, "W": 56},
        lambda data, c, h, w: (data.output(c, h, w), data.signed(c, 2 * h + 1, 2 * w + 1)),
    ),
    Case(
        "blur",
        "5x5 filter padded by if, 721x1283",
        {"H": 721, "W": 1283},
        lambda data, h, w: (data.output(h, w), data.positive(h, w), data.signed(5, 5)),
    ),
    Case(
        "heat",
        "strict f64 heat-3d 97",
        {"N": 97},
        lambda data, n: (data.positive(n, n, n, dtype=np.float64), data.positive(n, n, n, dtype=np.float64)),
        updates=True,
        strict=True,
    ),
    Case(
        "covariance",
        "f64 F P F' + Q, 6x6",
        {"N": 6},
        lambda data, n: (data.output(n, n, dtype=np.float64), *(data.signed(n, n, dtype=np.float64) for _ in "fpq")),
    ),
    Case(
        "grey",
        "grey from channel views 1080x1920",
        {"H": 1080, "W": 1920},
        lambda data, h, w: (data.output(h, w), data.positive(h, w, 3)),
        view=lambda out, image: (out, image[:, :, 0], image[:, :, 1], image[:, :, 2]),
    ),
    Case(
        "nearest",
        "nearest of 50 centres, 10007x24",
        {"N": 10007, "K": 50, "D": 24},
        lambda data, n, k, d: (data.output(n), data.signed(n, d), data.signed(k, d)),
    ),
]
