"""Optimises a program for several CPUs at once. A function that could gain nothing from a newer one is shared."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.kernels.nodes import Code, Dot
from nadya.optimize.likely_layouts import Side, likely_layouts
from nadya.optimize.pipeline import passes_for, prepare
from nadya.targets import Target

# The oldest CPUs have no instruction for these.
_CALLING_LIBM = frozenset({Op.FMA, Op.FLOOR, Op.CEIL, Op.ROUND, *TRANSCENDENTALS})


class Version(NamedTuple):
    target: Target
    program: ir.Program
    own: dict[Hashable, ir.Function]
    """The functions that are compiled for this target."""
    base: int
    """The position of the version that has the others."""


def cpu_versions(program: ir.Program, level: int, targets: Sequence[Target], is_library: bool) -> list[Version]:
    """The first target is the oldest. One that has the vectors of the one before only adds integer dot products."""
    prepared = prepare(program, level)
    functions, callers = prepared.all_functions, walk.callers_in(prepared)
    entries = {None, *prepared.other_entries}

    def optimised(key: Hashable, target: Target) -> ir.Function:
        function, sides = functions[key], list[Side]()
        result = _run(passes_for(target, level, sides), function)
        if not is_library or (target is targets[0] and len(targets) > 1):  # Few CPUs run the oldest of several.
            return result
        chosen = likely_layouts(function, result, sides, is_entry=not entries.isdisjoint(callers[key]))
        copies = [_run(passes_for(target, level, []), replace(function, layouts=layouts)) for layouts in chosen]
        return replace(result, copies=copies)

    def version(target: Target, others: ir.Program, is_wanted: Callable[[ir.Function], bool], base: int) -> Version:
        wanted = [key for key, function in others.all_functions.items() if is_wanted(function)]
        again = walk.with_callers(wanted, callers)  # So that their calls stay direct.
        own = {key: optimised(key, target) for key in functions if key in again}
        merged = others.all_functions | own
        return Version(target, replace(prepared, entry=merged.pop(None), functions=merged), own, base)

    versions = [version(targets[0], prepared, lambda function: True, 0)]
    for target in targets[1:]:
        if target.vector_bits == versions[-1].target.vector_bits:
            found = version(target, versions[-1].program, _has_integer_dots, len(versions) - 1)
        else:
            found = version(target, versions[0].program, _is_hot, 0)
        if not found.own and len(versions) == 1:
            break
        versions += [found] * bool(found.own)
    return versions


def _run(passes: Sequence[Callable[[ir.Function], ir.Function]], function: ir.Function) -> ir.Function:
    return reduce(lambda so_far, rewrite: rewrite(so_far), passes, function)


def _is_hot(function: ir.Function) -> bool:
    for statement in walk.statements(function.body):
        is_loop = isinstance(statement, ir.For | low.BlockedSum) and not statement.hints.cold
        if is_loop or isinstance(statement, low.Kernel) or any(map(_may_call_libm, walk.descendants(statement))):
            return True
    return False


def _may_call_libm(node: walk.Node) -> bool:
    return isinstance(node, low.Formula) or (isinstance(node, ir.Apply) and node.op in _CALLING_LIBM)


def _has_integer_dots(function: ir.Function) -> bool:
    codes = [s.code for s in walk.statements(function.body) if isinstance(s, low.Kernel)]
    return any(isinstance(node, Dot) for code in codes if isinstance(code, Code) for node in walk.nodes_in(code.body))
