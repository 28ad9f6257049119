"""Runs a function of `random_nests.py` on many shapes, strides, targets and thread counts, and compares the bits."""

import ctypes
import random
import re
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np

from allocations import Allocations
from cases import PATH
from engines import HOST, has_scopes, object_code, open_text
from nadya.analysis.programs import program_from
from nadya.api.description import describe
from nadya.api.function import Function
from nadya.api.loaded import Loaded
from nadya.errors import RunError
from nadya.interpreter.borrows import Tag
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import Failure, Storage, TensorValue
from nadya.kernels import streaming
from nadya.native import host
from nadya.native.jit import load_entry
from nadya.optimize.pipeline import explain
from nadya.semantics.bodies import body_of
from nadya.semantics.boundary import boundary_of
from nadya.semantics.sources import Instance, file_items
from nadya.semantics.templates import header_of
from nest_inputs import Failed, Inputs, require_same
from random_nests import nest

_INTERPRETED_WORK, _COMPILED_WORK = 150, 1_500_000


def _target(cpu, *features):
    if all(HOST.has(feature) for feature in features):
        return HOST._replace(cpu=cpu, features=",".join(f"+{feature}" for feature in features))
    return None


_AVX2 = "avx", "avx2", "fma", "f16c"
_AVX512 = *_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"
_TARGETS = {
    "AVX-512 with VNNI": _target("x86-64-v4", *_AVX512, "avx512vnni"),
    "AVX2": _target("x86-64-v3", *_AVX2),
    "baseline": _target("x86-64", "sse2"),
    "host": HOST,
    "AVX-512": _target("x86-64-v4", *_AVX512),
    "AVX2 with VNNI": _target("x86-64-v3", *_AVX2, "avxvnni"),
}
TARGETS = {name: target for name, target in _TARGETS.items() if target}


class _FencedAllocations(Allocations):
    """A write just past a block shows when it is freed."""

    _FENCE = b"\xa5" * 256

    def _malloc(self, size):
        if address := super()._malloc(size + len(self._FENCE)):
            ctypes.memmove(address + size, self._FENCE, len(self._FENCE))
        return address

    def _free(self, address):
        size = self.live.get(address)
        if size and ctypes.string_at(address + size - len(self._FENCE), len(self._FENCE)) != self._FENCE:
            self.faults.append("memory past a block was written")
        super()._free(address)

    def taken_back(self, result):
        """A copy of a result, whose block is freed here and not by NumPy."""
        if not isinstance(result, np.ndarray):
            return result
        copy, memory = result.copy(), result.base
        memory = memory.base if isinstance(memory, np.ndarray) else memory
        self._free(memory.owner)
        memory.owner = None
        return copy

    def finish(self):
        super().finish()
        self._freed.clear()


class _LeakFree(NamedTuple):
    entry: host.Entry

    def call(self, words, write):
        assert self.entry.call(words, write) == host.OK, "memory was left for the entry point to free"


class Subject:
    """The first function of a text."""

    def __init__(self, text, strict_fp=False):
        self.workspace = workspace = open_text(text)
        self.errors = [report for report in workspace.reports_with_imports(PATH) if report.severity == "error"]
        if not self.errors:
            self._instance = instance = Instance(next(iter(file_items(workspace.database, PATH))))
            self._description = describe(workspace.database, header_of(workspace.database, instance))
            self.signature = self._description.signature
            self.program = program_from(
                workspace.database, boundary_of(workspace.database, instance, self.signature), strict_fp
            )

    def notes(self, target):
        found, database = set(), self.workspace.database
        explain(program_from(database, body_of(database, self._instance)), target, lambda _, note: found.add(note))
        return {re.sub(r"`.*`|\d+", "_", note) for note in found}

    def compiled(self, level, target=HOST):
        code = object_code(self.workspace, self.program, level, target)
        parameters = [parameter.type for parameter in self.signature.parameters]
        allocations, entries = _FencedAllocations(), {}

        def run(values, threads=1):
            if threads not in entries:
                entries[threads] = _LeakFree(load_entry(code, threads, allocations.symbols if level else {}))
            loaded = Loaded(entries[threads], parameters, self.program.entry.result.type, None)
            try:
                results = loaded.run(Function(self._description, lambda *_: loaded).prepare(values)[1])
                return [allocations.taken_back(result) if level else result for result in results]
            except RunError as failure:
                return Failed((failure.line, failure.column, failure.message))
            finally:
                allocations.finish()

        return run

    def interpret(self, values, machine=Machine, program=None):
        def argument(value, parameter):
            if isinstance(value, np.ndarray):
                return TensorValue(value, Storage(True), Tag(exclusive=parameter.type.exclusive))
            return value.item() if isinstance(value, np.integer) else value

        try:
            results = machine(program or self.program, len).run(*map(argument, values, self.program.entry.parameters))
        except Failure as failure:
            where = self.workspace.locate(failure.span)
            return Failed((where.line, where.column, failure.message))
        return [result.array if isinstance(result, TensorValue) else result for result in results]


def check(seed, targets=1, runs=12, made=None):
    """Counts of what happened, with the optimiser's notes. `made` stands in for the seed's own function."""
    made, rng = made or nest(seed), random.Random(seed)
    subject, counts = Subject(made.text), Counter()
    if subject.errors:
        return Counter(["refused"])
    names = [list(TARGETS)[(seed + at) % len(TARGETS)] for at in range(targets)]
    own = rng.choice([2 << 10, 16 << 10, HOST.own_cache_bytes])
    with mock.patch.object(streaming, "_SHARED_CACHE_BYTES", 4 * own):  # So that small results bypass the caches too.
        optimised = {name: subject.compiled(3, TARGETS[name]._replace(own_cache_bytes=own)) for name in names}
    plain = subject.compiled(0)
    for number in range(runs):
        is_small = number < runs // 4
        inputs = Inputs(made, rng, _INTERPRETED_WORK if is_small else _COMPILED_WORK >> rng.choice([0, 3, 6]))
        if not inputs.is_affordable:
            continue
        expected = inputs.outcome(plain)
        others = {
            f"{name} on {(t := number % 3 + 1)} threads": inputs.outcome(run, t) for name, run in optimised.items()
        }
        if is_small and expected != Failed() and not has_scopes(subject.program):
            others["the interpreter"] = inputs.outcome(subject.interpret)
            counts["interpreted"] += 1
        counts["failing runs" if isinstance(expected, Failed) else "runs"] += 1
        for name, outcome in others.items():
            require_same(made, expected, outcome, f"seed {seed}, for {inputs.sizes} and {inputs.shapes}: {name}")
    return counts + Counter(["programs", *subject.notes(TARGETS[names[0]])])
