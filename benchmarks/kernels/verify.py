"""Checks results against the NumPy form of the kernel, run in 64 bits."""

from typing import Any

import numpy as np

from contenders import Job
from suite import Array, python_form

# As a share of the largest element, since a sum that cancels has no small relative error.
_TOLERANCES = {"float32": 1e-4, "float64": 1e-12}


def reference(job: Job) -> list[Array]:
    wide = [argument.astype(np.float64 if argument.dtype.kind == "f" else np.int64) for argument in job.arguments]
    returned = python_form(job.suite, "NumPy", job.case)(*job.case.view(*wide))
    return wide[: job.case.written] or [np.asarray(returned)]


def is_right(job: Job, returned: Any, expected: list[Array]) -> bool:
    """Whether the call that has just given `returned` was right."""
    if returned is None:
        results = job.arguments[: job.case.written]
    else:
        results = returned if isinstance(returned, tuple) else (returned,)
    tolerance = _TOLERANCES.get(job.arguments[0].dtype.name, 0)
    return all(
        np.shape(result) == wanted.shape and np.abs(np.asarray(result) - wanted).max() <= tolerance * abs(wanted).max()
        for result, wanted in zip(results, expected, strict=True)
    )


def is_ordinary(array: Array) -> bool:
    """Whether it has no infinities, NaNs or subnormals, which could change a kernel's speed."""
    if array.dtype.kind != "f":
        return True
    return bool(np.all(np.isfinite(array) & ((array == 0) | (abs(array) >= np.finfo(array.dtype).tiny))))
