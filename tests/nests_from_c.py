"""Calls the functions of `random_nests.py` from C, on this CPU and emulated ones, and compares with the JIT's -O0."""

import ctypes
import io
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from binaries import ARM, ON_ARM, ON_AVX2, ON_OLD_X86, host_program, library
from nadya.interpreter.values import dtype_of
from nadya.ir.types import Tensor, target_of
from nest_checks import Subject
from nest_inputs import Failed, Inputs, require_same
from random_nests import nest
from seeds import main

_MOST_WORK = 100_000
_ARM_COMPILER = (sys.executable, "-m", "ziglang", "cc", "--target=aarch64-linux-gnu")
_START = """
#include <stdio.h>
#include <stdlib.h>
#include "kernels.h"
#define GET(from, bytes) if (fread(from, 1, bytes, stdin) != (size_t)(bytes)) return 1
#define PUT(from, bytes) fwrite(from, 1, bytes, stdout)
static void fail(const nadya_error *e, void *unused) {
    printf("%lld %lld %s", (long long)e->line, (long long)e->column, e->message);
    exit(70);
}
int main(void) {
    nadya_set_error_handler(fail, NULL);
"""


def _host_source(header):
    """It reads each argument, and writes back each one's memory and then each result."""
    name, written = re.search(r"^void (\w+)\((.*)\);", header.rpartition("/* fun")[2], re.M).groups()
    before, passed, after = [], [], []
    for at, parameter in enumerate(written.split(", ")):
        type_, own = re.match(r"(?:const )?(\w+)", parameter)[1], f"v{at}"
        is_result, is_tensor = "*result" in parameter, "tensor" in type_
        before.append(f"{type_} {own};" + f"GET(&{own}, sizeof {own});" * (not is_result))
        passed.append("&" * (is_result or is_tensor) + own)
        if is_tensor and not is_result:
            before.append(
                f"int64_t n{at}[2]; GET(n{at}, 16); char *m{at} = malloc(n{at}[0] + 1); GET(m{at}, n{at}[0]);"
            )
            before.append(f"{own}.data = (void *)(m{at} + n{at}[1]);")
            after.append(f"PUT(m{at}, n{at}[0]);")
        elif is_tensor:
            after.append(f"PUT({own}.shape, sizeof {own}.shape);")
            after.append(f"PUT({own}.data, {own}.shape[0] * {own}.stride[0] * sizeof *{own}.data); nadya_free(&{own});")
        elif is_result:
            after.append(f"PUT(&{own}, sizeof {own});")
    return _START + "\n".join([*before, f"{name}({', '.join(passed)});", *after, "}"])


def _runner(command, signature):
    def run(values, threads):
        given, spans = b"", []
        for value, parameter in zip(values, signature.parameters):
            if not isinstance(target_of(parameter.type), Tensor):
                given += np.array(value, dtype_of(parameter.type)).tobytes()
                continue
            low, high = byte_bounds(value) if value.size else [value.ctypes.data] * 2
            steps = [stride // value.itemsize for stride in value.strides]
            words = [0, *value.shape, *steps, *[0] * value.ndim, 0, high - low, value.ctypes.data - low]
            given += np.array(words, np.int64).tobytes() + ctypes.string_at(low, high - low)
            spans.append((low, high - low))
        ended = subprocess.run(
            command, input=given, capture_output=True, env=os.environ | {"NADYA_THREADS": str(threads)}
        )
        if ended.returncode == 70:
            line, column, message = ended.stdout.decode().split(" ", 2)
            return Failed() if message.startswith("the argument") else Failed((int(line), int(column), message))
        assert ended.returncode == 0, ended.stderr
        answer = io.BytesIO(ended.stdout)
        for low, length in spans:
            ctypes.memmove(low, answer.read(length), length)
        return [_read(answer, type_) for type_ in signature.result.items]

    return run


def _read(answer, type_):
    is_tensor = isinstance(type_, Tensor)
    shape = np.frombuffer(answer.read(8 * type_.rank), np.int64) if is_tensor else ()
    dtype = dtype_of(type_.element if is_tensor else type_)
    value = np.frombuffer(answer.read(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    return value if is_tensor else value.item()


def check(seed, folder, runs=8):
    made, rng = nest(seed), random.Random(seed)
    subject, counts, runners = Subject(made.text), Counter(), {}
    if subject.errors:
        return Counter(["refused"])
    for triple, compiler, emulators in (None, ("cc",), [[], ON_OLD_X86, ON_AVX2]), (ARM, _ARM_COMPILER, [ON_ARM]):
        (own := folder / str(triple)).mkdir()
        built = library(own, made.text, triple=triple, functions=[(subject.signature.name, None)])
        host = host_program(own, _host_source((own / "kernels.h").read_text()), built, compiler=compiler)
        runners |= {" ".join(emulator): _runner([*emulator, host], subject.signature) for emulator in emulators}
    plain = subject.compiled(0)
    for number in range(runs):
        inputs = Inputs(made, rng, _MOST_WORK >> rng.choice([0, 3, 6]))
        for name, run in runners.items() if inputs.is_affordable else ():
            expected, outcome = inputs.outcome(plain), inputs.outcome(run, number % 3 + 1)
            require_same(made, expected, outcome, f"seed {seed}, for {inputs.sizes}: {name or 'this CPU'}")
            counts["failing runs" if isinstance(expected, Failed) else "runs"] += 1
    return counts + Counter(["programs"])


def _check_in_a_folder(seed, _targets):
    with tempfile.TemporaryDirectory() as scratch:
        return check(seed, Path(scratch))


if __name__ == "__main__":
    main(_check_in_a_folder, __doc__, lambda seed: nest(seed).text)
