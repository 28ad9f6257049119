"""The thread pool, from Python."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nadya

SOURCE = """
fun fillRow(row : &mut tensor<i64, (n,)>, first : i64) {
    attr[Parallel]
    for (j from 0 to n) { row[j] <- first + j }
}
fun fill(t : &mut tensor<i64, (m, n)>, failAt : idx) -> i64 {
    let mut total = 0i64
    attr[Parallel]
    for (i from 0 to m) {
        assert(i < failAt, "row " + toStr(i))
        fillRow(&mut t[i], i * n)
        total <- total + sum(t[i])
    }
    total
}
fun descend(n : i32) -> i32 { descend(n + 1) + 1 }
fun overflow() {
    attr[Parallel]
    for (i from 0 to 64) { descend(0) }
}
"""


def fills_correctly(module, rows):
    array = np.zeros((rows, 7), np.int64)
    return module.fill(array, rows) == sum(range(array.size)) and array.ravel().tolist() == list(range(array.size))


def in_new_process(statements, **environment):
    head = f"import os, sys, nadya, numpy as np\nfrom test_threads import *\nsource = {SOURCE!r}\n"
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(__file__), **environment}
    done = subprocess.run([sys.executable, "-c", head + statements], env=environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_any_count_of_threads_and_iterations(threads):
    module = nadya.loads(SOURCE, threads=threads)
    assert all(fills_correctly(module, rows) for rows in (0, 1, 2, 3, 33, 1000))


def test_several_python_threads_share_the_pool():
    module = nadya.loads(SOURCE, threads=3)
    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(lambda rows: fills_correctly(module, rows % 50), range(2000)))


def test_a_failure_in_any_iteration_is_the_first_one_and_leaves_the_pool_healthy():
    module = nadya.loads(SOURCE, threads=4)
    for row in range(0, 200, 7):
        with pytest.raises(nadya.RunError, match=f"error: row {row}$"):
            module.fill(np.zeros((200, 3), np.int64), row)
    with pytest.raises(nadya.RunError, match="stack overflow"):
        module.overflow()
    assert fills_correctly(module, 100)


def test_workers_outlive_the_code_that_started_them():
    for _ in range(3):
        assert fills_correctly(nadya.loads(SOURCE, threads=3), 50)
        gc.collect()


def test_threads_are_made_once_and_as_many_as_asked_for():
    """The first call compiles, on a thread that may be listed for a moment after it has ended."""
    statements = """
module = nadya.loads(source)
module.fill(np.zeros((0, 7), np.int64), 1)
before = set(os.listdir("/proc/self/task"))
assert all(fills_correctly(module, 40) for _ in range(100))
print(len(set(os.listdir("/proc/self/task")) - before))
"""
    assert in_new_process(statements, NADYA_THREADS="4") == "3\n"


def test_a_forked_child_gets_a_pool_of_its_own():
    statements = """
import threading
module = nadya.loads(source, threads=3)
assert fills_correctly(module, 40)
busy = np.zeros((2000, 500), np.int64)
threading.Thread(target=lambda: [module.fill(busy, 2000) for _ in iter(int, 1)], daemon=True).start()
for _ in range(10):
    if os.fork() == 0:
        os._exit(0 if fills_correctly(module, 40) and len(os.listdir("/proc/self/task")) == 3 else 1)
    assert os.wait()[1] == 0
print("done")
"""
    assert in_new_process(statements) == "done\n"


def test_a_fork_waits_for_a_compilation():
    statements = """
import threading, time
module = nadya.loads(source + f"// {time.time()}")
threading.Thread(target=fills_correctly, args=(module, 1)).start()
time.sleep(0.01)
if os.fork() == 0:
    os._exit(module.fillRow(np.zeros(3, np.int64), 0) is not None)
print(os.wait()[1])
"""
    assert in_new_process(statements) == "0\n"
