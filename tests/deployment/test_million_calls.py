"""A long-running Python host."""

import gc
import sys
from contextlib import suppress

import numpy as np

import nadya
from test_api import bytes_in_use
from test_dlpack_and_help import Foreign

SOURCE = """
fun add(y : &mut tensor<f32, (n,)>, x : tensor<f32, (n,)>) { y <- y + x }
fun made(t : tensor<f32, 1>, i : idx) -> tensor<f32, 1> * f32 {
    let own = t * 2
    (own + 1, own[i])
}
fun tail(t : &tensor<f32, 1>, name : string) -> &tensor<f32, 1> * string { (&t[1:], name + "!") }
template </T/>
fun total(t : tensor<T>) -> T { sum(t) }
"""


def test_a_million_calls_leak_nothing():
    module, x, y = nadya.loads(SOURCE), np.zeros(5, np.float32), np.zeros(5, np.float32)
    working = [
        lambda: module.add(y, x),
        lambda: module.add(y=Foreign(y[::-1]), x=x),
        lambda: module.made(x, 1),
        lambda: module.tail(x, "a"),
        lambda: module.total(x),
    ]
    failing = [
        (nadya.RunError, lambda: module.made(x, 5)),
        (nadya.RunError, lambda: module.made(x, i=5)),
        (ValueError, lambda: module.add(y, x[1:])),
        (ValueError, lambda: module.add(y, y)),
        (TypeError, lambda: module.add(y, Foreign(np.zeros(5)))),
    ]

    def measure_after(rounds):
        for _ in range(rounds):
            for call in working:
                call()
            for error, call in failing:
                with suppress(error):
                    raise AssertionError(call())
        gc.collect()
        return [sys.getrefcount(value) for value in (x, y, x.dtype)], sys.getallocatedblocks(), bytes_in_use()

    counts, blocks, size = measure_after(100)
    later_counts, later_blocks, later_size = measure_after(100_000)
    # If one kind of call leaked the smallest block, that would be 100,000 blocks, or 3.2 MB from malloc.
    assert later_counts == counts and later_blocks - blocks < 1000 and later_size - size < 1_500_000
