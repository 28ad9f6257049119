"""The passes, in order."""

from collections.abc import Callable
from functools import partial

from nadya.diagnostics.model import Span
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.optimize.cut_pieces import cut_pieces
from nadya.optimize.hoist_checks import hoist_checks
from nadya.optimize.hoist_fields import hoist_fields
from nadya.optimize.inline_calls import inline_calls
from nadya.optimize.interleave import interleave_chains
from nadya.optimize.lower_parallel import lower_parallel
from nadya.optimize.lower_tensors import lower_tensors
from nadya.optimize.unit_strides import mark_unit_strides
from nadya.targets import Target

Pass = Callable[[ir.Program], ir.Program]


def optimize(
    program: ir.Program,
    level: int,
    target: Target,
    after_pass: Callable[[ir.Function], None] | None = None,
    note: Callable[[Span, str], object] = lambda span, sentence: None,
) -> ir.Program:
    """`note` is told what was done to each loop, or what stood in the way."""
    # Each with the lowest level at which it runs. Scopes are rewritten at all, so that the level changes no result.
    passes: list[tuple[Pass, int]] = [
        (_on_each(lower_tensors), 0),
        (_on_each(partial(_rewrite_scopes, program=program)), 0),
        (_on_each(cut_pieces), 0),
        (_on_each(lower_parallel), 0),
        (inline_calls, 2),
        (_on_each(partial(_form_kernels, target=target, note=note)), 2),
        (_on_each(hoist_fields), 2),
        (_on_each(interleave_chains), 2),
        (_on_each(hoist_checks), 2),
        (_on_each(mark_unit_strides), 2),
    ]
    for run_pass in [run_pass for run_pass, lowest_level in passes if level >= lowest_level]:
        program = run_pass(program)
        for function in (program.entry, *program.functions.values()):
            if after_pass:
                after_pass(function)
    return program


def _on_each(rewrite: Callable[[ir.Function], ir.Function]) -> Pass:
    return partial(walk.map_functions, rewrite=rewrite)


def _form_kernels(function: ir.Function, target: Target, note: Callable[[Span, str], object]) -> ir.Function:
    if not any(isinstance(statement, ir.For | low.BlockedSum) for statement in walk.statements(function.body)):
        return function
    from nadya.optimize.coalesce_moves import coalesce_moves
    from nadya.optimize.form_kernels import form_kernels  # A program without loops starts sooner without it.

    return form_kernels(coalesce_moves(function), target, note)


def _rewrite_scopes(function: ir.Function, program: ir.Program) -> ir.Function:
    if not function.has_scopes:
        return function
    from nadya.fastmath.scopes import rewrite_scopes  # Most programs need none of it.

    return rewrite_scopes(function, program.constants)[0]
