"""The passes, in order."""

from collections.abc import Callable

from nadya.ir import nodes as ir
from nadya.optimize.hoist_checks import hoist_checks
from nadya.optimize.hoist_fields import hoist_fields
from nadya.optimize.lower_parallel import lower_parallel
from nadya.optimize.lower_tensors import lower_tensors
from nadya.optimize.unit_strides import mark_unit_strides

Pass = Callable[[ir.Function], ir.Function]

# Each with the lowest level at which it runs.
_PASSES: list[tuple[Pass, int]] = [
    (lower_tensors, 0),
    (lower_parallel, 0),
    (hoist_fields, 2),
    (hoist_checks, 2),
    (mark_unit_strides, 2),
]


def optimize(program: ir.Program, level: int, after_pass: Callable[[ir.Function], None] | None = None) -> ir.Program:
    def run_passes(function: ir.Function) -> ir.Function:
        for run_pass, lowest_level in _PASSES:
            if level >= lowest_level:
                function = run_pass(function)
                if after_pass:
                    after_pass(function)
        return function

    functions = {key: run_passes(function) for key, function in program.functions.items()}
    return ir.Program(run_passes(program.entry), functions, program.constants)
