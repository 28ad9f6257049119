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
Note = Callable[[Span, str], object]


def optimize(
    program: ir.Program, level: int, target: Target, after_pass: Callable[[ir.Function], None] | None = None
) -> ir.Program:
    loop_passes: list[Pass] = [
        _on_each(partial(_form_kernels, target=target, note=lambda span, sentence: None)),
        # These help LLVM with the innermost loops that are not in a kernel.
        _on_each(hoist_fields),
        _on_each(interleave_chains),
        _on_each(hoist_checks),
        _on_each(mark_unit_strides),
    ]
    for run_pass in _lowering(program) + [inline_calls, *loop_passes] * (level >= 2):
        program = run_pass(program)
        for function in (program.entry, *program.functions.values()):
            if after_pass:
                after_pass(function)
    return program


def explain(program: ir.Program, target: Target, note: Note) -> None:
    """Tells `note` what is done to each loop of the entry, or what stands in the way."""
    for run_pass in (*_lowering(program), inline_calls):
        program = run_pass(program)
    _form_kernels(program.entry, target, note)


def _lowering(program: ir.Program) -> list[Pass]:
    """For every level. Scopes are rewritten here, so that the level changes no result."""
    rewrite_scopes = partial(_rewrite_scopes, program=program)
    return [_on_each(rewrite) for rewrite in (lower_tensors, rewrite_scopes, cut_pieces, lower_parallel)]


def _on_each(rewrite: Callable[[ir.Function], ir.Function]) -> Pass:
    return partial(walk.map_functions, rewrite=rewrite)


def _form_kernels(function: ir.Function, target: Target, note: Note) -> ir.Function:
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
