"""Turns one kernel into calls that are compiled, bound to their arguments and ready to time."""

import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import nadya
from suite import COMPILERS, FROM_C, Arguments, Case, folder, python_form

Call = Callable[[], Any]


class Job(NamedTuple):
    suite: str
    case: Case
    arguments: Arguments
    threads: int

    @property
    def views(self) -> Arguments:
        return self.case.view(*self.arguments)


class Contender(NamedTuple):
    calls: list[Call]
    """Ways to build the kernel, of which the fastest counts."""
    startup: dict[str, float] | None = None
    """Seconds spent before the kernel first runs, by stage."""


def seconds(call: Call) -> float:
    started = perf_counter()
    call()
    return perf_counter() - started


def _nadya(job: Job) -> Contender:
    def load() -> tuple[Call, float]:
        started = perf_counter()
        module = nadya.load(folder(job.suite) / "kernels.ndy", threads=job.threads)
        return partial(getattr(module, job.case.name), *job.views), perf_counter() - started

    # An empty cache for each kernel, so that none gains from the one before.
    os.environ["NADYA_CACHE_DIR"] = tempfile.mkdtemp()
    call, cold_load = load()
    cold = seconds(call)
    call, warm_load = load()
    warm = seconds(call)
    run = min(warm, seconds(call))
    return Contender([call], {"cold load": cold_load, "cold": cold - run, "warm load": warm_load, "warm": warm - run})


def _nadya_from_c(job: Job) -> Contender:
    """A portable shared library, and a C function that calls it through the header."""
    name, build = job.case.name, Path(tempfile.mkdtemp())
    command = [sys.executable, "-m", "nadya", "compile", folder(job.suite) / "kernels.ndy", "--function", name]
    compile_ = partial(subprocess.run, [*command, "-o", "libkernel.so", "--header", "kernel.h"], cwd=build, check=True)
    compiling = seconds(compile_)
    call = f"{name}({', '.join(map(_c_expression, job.views))})"
    body = f"{call}; return 0;" if job.case.written else f"return {call};"
    (build / "caller.c").write_text(f'#include "kernel.h"\ndouble call(void) {{ {body} }}\n')
    link = ["cc", "-O2", "-shared", "-fPIC", "caller.c", build / "libkernel.so", "-o", "caller.so"]
    subprocess.run(link, cwd=build, check=True)
    function = ctypes.CDLL(str(build / "caller.so")).call
    function.restype = None if job.case.written else ctypes.c_double
    return Contender([function], {"cold": compiling})


def _c_expression(argument: Any) -> str:
    if not isinstance(argument, np.ndarray):
        return repr(argument.item())
    steps = [stride // argument.itemsize for stride in argument.strides]
    shape, strides = (", ".join(map(str, numbers)) for numbers in (argument.shape, steps))
    descriptor = f"nadya_tensor_{argument.dtype.kind}{8 * argument.itemsize}_{argument.ndim}"
    return f"&({descriptor}){{(void *){argument.ctypes.data}, {{{shape}}}, {{{strides}}}}}"


def _numpy(job: Job) -> Contender:
    return Contender([partial(python_form(job.suite, "NumPy", job.case), *job.views)])


def _numba(job: Job) -> Contender:
    import numba

    loops = python_form(job.suite, "Numba", job.case)
    parallel = job.threads > 1 and "prange" in loops.__code__.co_names
    # Python's error model would test every divisor for zero, which keeps loops scalar.
    function = numba.njit(loops, fastmath=not job.case.strict, parallel=parallel, error_model="numpy")
    # This is all of a first call but the run, whose noise would swamp a subtraction where it takes seconds.
    compiling = seconds(partial(function.compile, tuple(map(numba.typeof, job.views))))
    return Contender([partial(function, *job.views)], {"cold": compiling})


def _jax(job: Job) -> Contender:
    import jax

    case, form = job.case, python_form(job.suite, "JAX", job.case)
    function = jax.jit(lambda *arguments: form(*case.view(*arguments)[0 if case.updates else case.written :]))
    # Copies, since JAX may share an aligned array's memory, which the other contenders overwrite.
    placed = [jax.device_put(np.array(argument)) for argument in job.arguments]

    def call() -> Any:
        results = function(*placed)
        (results[0] if case.written > 1 else results).block_until_ready()
        return results

    call()
    return Contender([call])


def _c(job: Job, compiler: str, options: list[str]) -> Call:
    case, build = job.case, Path(tempfile.mkdtemp())
    macros = [f"-D{case.name.upper()}", *(f"-D{name}={size}" for name, size in case.sizes.items())]
    floats = "-ffp-contract=off" if case.strict else "-ffast-math"
    source, compiled, library = folder(job.suite) / "kernels.c", build / "kernel.o", build / "kernel.so"
    flags = ["-O3", "-march=native", floats, "-fPIC", *options, *macros]
    subprocess.run([compiler, *flags, "-c", source, "-o", compiled], check=True)
    # Linked without -ffast-math, with which gcc's library would turn off subnormals for the whole process.
    openmp = ["-fopenmp"] * (job.threads > 1)
    subprocess.run([compiler, "-shared", *openmp, compiled, "-o", library, "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(library)), case.name)
    function.restype = None if case.written else np.ctypeslib.as_ctypes_type(job.arguments[0].dtype)
    return partial(function, *map(_c_value, job.arguments))


def _c_value(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    return np.ctypeslib.as_ctypes_type(argument.dtype)(argument.item())


def _gcc(job: Job) -> Contender:
    # OpenMP hides `restrict` and the outer loop from gcc, which can cost more than a second thread gains.
    threadings = [["-fopenmp"], []] if job.threads > 1 else [[]]
    return Contender([_c(job, COMPILERS["gcc"], threading) for threading in threadings])


def _clang(job: Job) -> Contender:
    polly = ["-mllvm", "-polly", *["-fveclib=libmvec"] * (not job.case.strict)]
    by_polly = ["-mllvm", "-polly-parallel", "-mllvm", "-polly-omp-backend=LLVM", "-mllvm", "-polly-scheduling=static"]
    threadings = [["-fopenmp"], by_polly] if job.threads > 1 else [[]]
    return Contender([_c(job, COMPILERS["clang"], polly + threading) for threading in threadings])


def warm_up(names: list[str], threads: int) -> None:
    """Compile something trivial, so that no kernel's first call pays for starting a compiler."""
    nadya.loads("fun clear(t : &mut tensor<f32, 1>) { t <- 0 }").clear(np.ones(4, np.float32))
    if "Numba" in names:
        import numba

        @numba.njit(parallel=threads > 1)
        def clear(t: Any) -> None:
            for i in numba.prange(len(t)):
                t[i] = 0

        clear(np.ones(4, np.float32))


BUILDERS = {
    "Nadya": _nadya,
    FROM_C: _nadya_from_c,
    "NumPy": _numpy,
    "Numba": _numba,
    "gcc": _gcc,
    "clang": _clang,
    "JAX": _jax,
}
