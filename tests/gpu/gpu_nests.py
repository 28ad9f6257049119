"""Runs the functions of `random_nests.py` as kernels, which must give the bits or the error of the CPU's -O0."""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import simulator
from gpu_engines import IS_SIMULATED, gpu_code, launches_in, verified
from nadya.api.device_calls import call_on_gpu
from nadya.api.function import Function
from nadya.api.loaded import Loaded
from nadya.errors import RunError
from nadya.gpu.pipeline import with_kernels
from nadya.interpreter.device import DeviceMachine
from nadya.native.jit import load_entry
from nest_checks import Subject
from nest_inputs import Failed, Inputs, require_same
from random_nests import nest
from seeds import main

_INTERPRETED_WORK, _COMPILED_WORK = 150, 200_000


class GpuSubject(Subject):
    def on_gpu(self, level):
        parameters = [parameter.type for parameter in self.signature.parameters]
        entry = load_entry(gpu_code(self.workspace, self.program, level), 2)
        loaded = Loaded(entry, parameters, self.program.entry.result.type, None)
        function = Function(self._description, lambda *_: loaded)

        def run(values):
            try:
                return call_on_gpu(function.prepare, values, [""] * len(values), 0)
            except RunError as failure:
                return Failed((failure.line, failure.column, failure.message))

        return run


def check(seed, _targets=1, runs=8, made=None):
    """Counts of what happened. A scope may add in another order on a GPU, so scopes are ignored."""
    made, rng = made or nest(seed), random.Random(seed)
    subject, counts = GpuSubject(made.text, strict_fp=True), Counter()
    if subject.errors:
        return Counter(["refused"])
    mapped = verified(with_kernels(subject.program))
    plain, on_gpu = subject.compiled(0), subject.on_gpu(0 if seed % 5 == 0 else 3)
    for number in range(runs):
        is_small = number < runs // 4
        inputs = Inputs(made, rng, _INTERPRETED_WORK if is_small else _COMPILED_WORK >> rng.choice([0, 3, 6]))
        if not inputs.is_affordable:
            continue
        expected, others = inputs.outcome(plain), {"the PTX": inputs.outcome(on_gpu)}
        if is_small and expected != Failed():
            others["the interpreter"] = inputs.outcome(subject.interpret, DeviceMachine, mapped)
            counts["interpreted"] += 1
        counts["failing runs" if isinstance(expected, Failed) else "runs"] += 1
        for name, outcome in others.items():
            require_same(made, expected, outcome, f"seed {seed}, for {inputs.sizes} and {inputs.shapes}: {name}")
    return counts + Counter(["programs"] + ["kernels"] * len(launches_in(mapped)))


def with_fresh_driver(check):
    def checked(seed, targets):
        if IS_SIMULATED:
            simulator.reset()
        return check(seed, targets)

    return checked


if __name__ == "__main__":
    main(with_fresh_driver(check), __doc__, lambda seed: nest(seed).text)
