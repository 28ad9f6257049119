"""The passes, in order."""

from collections.abc import Callable
from functools import partial

from nadya.diagnostics.model import Span
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.optimize.append_in_place import append_in_place
from nadya.optimize.cut_pieces import cut_pieces
from nadya.optimize.hoist_checks import hoist_checks
from nadya.optimize.hoist_fields import hoist_fields
from nadya.optimize.inline_calls import inline_calls
from nadya.optimize.interleave import interleave_chains
from nadya.optimize.likely_layouts import Side
from nadya.optimize.lower_parallel import lower_parallel
from nadya.optimize.lower_tensors import lower_tensors
from nadya.optimize.unit_strides import mark_unit_strides
from nadya.targets import Target

Pass = Callable[[ir.Program], ir.Program]
Note = Callable[[Span, str], object]

FOR_ANY_HOST = append_in_place, cut_pieces, lower_parallel
"""They run at every level, on all that does not go to a GPU."""


def optimize(
    program: ir.Program, level: int, target: Target, after_pass: Callable[[ir.Function], None] | None = None
) -> ir.Program:
    return _run([*_for_any_cpu(program, level), *map(_on_each, passes_for(target, level, []))], program, after_pass)


def prepare(program: ir.Program, level: int) -> ir.Program:
    """The part of `optimize` that does not depend on the CPU."""
    return _run(_for_any_cpu(program, level), program, None)


def as_scalar_loops(program: ir.Program) -> ir.Program:
    """The part of `prepare` that a GPU shares."""
    return _run(_to_scalar_loops(program, is_for_gpu=True), program, None)


def passes_for(target: Target, level: int, sides: list[Side]) -> list[Callable[[ir.Function], ir.Function]]:
    """The rest of `optimize`. `sides` is given those of the products that they pack."""
    loop_passes: list[Callable[[ir.Function], ir.Function]] = [
        partial(_form_kernels, target=target, note=lambda span, sentence: None, sides=sides),
        # These help LLVM with the innermost loops that are not in a kernel.
        hoist_fields,
        interleave_chains,
        hoist_checks,
        mark_unit_strides,
    ]
    return loop_passes * (level >= 2)


def explain(program: ir.Program, target: Target, note: Note, focus: Span | None = None) -> None:
    """Tells `note` what is done to the entry's loops, or what stands in the way. `focus` is the text that matters."""
    _form_kernels(prepare(program, 3).entry, target, note, [], focus)


def _for_any_cpu(program: ir.Program, level: int) -> list[Pass]:
    """Scopes are rewritten at every level, so that the level changes no result."""
    return [*_to_scalar_loops(program), *map(_on_each, FOR_ANY_HOST)] + [inline_calls] * (level >= 2)


def _to_scalar_loops(program: ir.Program, is_for_gpu: bool = False) -> list[Pass]:
    return [
        _on_each(partial(lower_tensors, is_for_gpu=is_for_gpu)),
        _on_each(partial(_rewrite_scopes, program=program)),
    ]


def _run(passes: list[Pass], program: ir.Program, after_pass: Callable[[ir.Function], None] | None) -> ir.Program:
    for run_pass in passes:
        program = run_pass(program)
        for function in program.all_functions.values():
            if after_pass:
                after_pass(function)
    return program


def _on_each(rewrite: Callable[[ir.Function], ir.Function]) -> Pass:
    return partial(walk.map_functions, rewrite=rewrite)


def _form_kernels(
    function: ir.Function, target: Target, note: Note, sides: list[Side], focus: Span | None = None
) -> ir.Function:
    if not any(isinstance(statement, ir.For | low.BlockedSum) for statement in walk.statements(function.body)):
        return function
    from nadya.optimize.coalesce_moves import coalesce_moves
    from nadya.optimize.form_kernels import form_kernels  # A program without loops starts sooner without it.

    return form_kernels(coalesce_moves(function), target, note, sides, focus)


def _rewrite_scopes(function: ir.Function, program: ir.Program) -> ir.Function:
    if not function.has_scopes:
        return function
    from nadya.fastmath.scopes import rewrite_scopes  # Most programs need none of it.

    return rewrite_scopes(function, program.constants)[0]
