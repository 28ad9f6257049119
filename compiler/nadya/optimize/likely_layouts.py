"""The few layouts of a function's arguments that are worth a copy of it, when no call is there to tell.

The JIT compiles for the layouts that it meets. A library cannot, and its general code is many times slower for two
common kinds: a product of one row or column, which should not be packed, and matrices that all lie column by column.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import is_subview, rank_of, target_of

Layouts = list[ir.Layout | None]

_MOST_STATEMENTS, _MOST_THIN_AXES = 400, 2
_BY_COLUMNS = ir.Layout(1, is_transposed=True)


class Side(NamedTuple):
    """The rows or the columns of a packed product, when they are an axis of a local."""

    is_rows: bool
    local: ir.Local
    axis: int
    others: Sequence[ir.Local]
    """The operands that do not have that axis."""


def likely_layouts(
    function: ir.Function, optimised: ir.Function, sides: Sequence[Side], is_entry: bool
) -> list[Layouts]:
    """The most particular come first. `is_entry` says that the arguments are the host's own."""
    ranks = {p: rank_of(target_of(p.type)) for p in function.parameters if is_subview(p.type) and p.is_fixed}
    if walk.starts_again(function) or sum(1 for _ in walk.statements(function.body)) > _MOST_STATEMENTS:
        return []
    if sides:
        chosen = _for_thin_products(sides, ranks)
    else:
        has_kernel = any(isinstance(statement, low.Kernel) for statement in walk.statements(optimised.body))
        is_wanted = is_entry and has_kernel and max(ranks.values(), default=0) == 2
        chosen = [{local: _BY_COLUMNS for local, rank in ranks.items() if rank == 2}] * is_wanted
    return [[layouts.get(parameter) for parameter in function.parameters] for layouts in chosen if layouts]


def _for_thin_products(sides: Sequence[Side], ranks: Mapping[ir.Local, int]) -> list[dict[ir.Local, ir.Layout]]:
    """Among several products, only the rows are often one: they are the batch."""
    others: dict[tuple[ir.Local, int], dict[ir.Local, ir.Layout]] = {}
    for side in sides:
        if ranks.get(side.local) == 2 and (side.is_rows or len(sides) <= 2):
            matrices = [local for local in side.others if ranks.get(local) == 2 and local is not side.local]
            others.setdefault((side.local, side.axis), {}).update(dict.fromkeys(matrices, _BY_COLUMNS))
    return [
        turned | {local: ir.Layout(0, unit_axes=1 << axis)}
        for (local, axis), by_columns in list(others.items())[:_MOST_THIN_AXES]
        for turned in [by_columns] * bool(by_columns) + [{}]
    ]
