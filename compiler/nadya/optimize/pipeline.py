"""The passes, in order."""

from collections.abc import Callable

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.optimize.hoist_checks import hoist_checks
from nadya.optimize.hoist_fields import hoist_fields
from nadya.optimize.interleave import interleave_chains
from nadya.optimize.lower_parallel import lower_parallel
from nadya.optimize.lower_tensors import lower_tensors
from nadya.optimize.unit_strides import mark_unit_strides

Pass = Callable[[ir.Function], ir.Function]


def optimize(program: ir.Program, level: int, after_pass: Callable[[ir.Function], None] | None = None) -> ir.Program:
    # Each with the lowest level at which it runs. Scopes are rewritten at all, so that the level changes no result.
    passes: list[tuple[Pass, int]] = [
        (lower_tensors, 0),
        (lambda function: _rewrite_scopes(function, program), 0),
        (lower_parallel, 0),
        (hoist_fields, 2),
        (interleave_chains, 2),
        (hoist_checks, 2),
        (mark_unit_strides, 2),
    ]

    def run_passes(function: ir.Function) -> ir.Function:
        for run_pass, lowest_level in passes:
            if level >= lowest_level:
                function = run_pass(function)
                if after_pass:
                    after_pass(function)
        return function

    return walk.map_functions(program, run_passes)


def _rewrite_scopes(function: ir.Function, program: ir.Program) -> ir.Function:
    if not function.has_scopes:
        return function
    from nadya.fastmath.scopes import rewrite_scopes  # Most programs need none of it.

    return rewrite_scopes(function, program.constants)[0]
