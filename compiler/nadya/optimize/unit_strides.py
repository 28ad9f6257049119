"""Marks the subviews that an innermost loop walks along their last axis, or by short rows of a fixed length.

It runs last. Their strides are known only at run time, and usually leave no gaps. The back end gives the loop a version
for that case, which LLVM can vectorise.
"""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Reference, Scalar
from nadya.optimize.loops import Innermost, changed_in, rewrite_innermost, statements_in

_LONGEST_ROW = 8


def mark_unit_strides(function: ir.Function) -> ir.Function:
    shapes = [statement for statement in function.body if isinstance(statement, ir.ExpectShape)]
    rows = {s.place.local: int(s.extents[-1].value) for s in shapes if isinstance(s.extents[-1], ir.Const)}
    return rewrite_innermost(
        function, partial(_mark, {t: length for t, length in rows.items() if length <= _LONGEST_ROW})
    )


def _mark(rows: dict[ir.Local, int], loop: Innermost) -> list[ir.Statement]:
    changed = changed_in(loop)
    statements = statements_in(loop)
    if any(isinstance(statement, ir.Print) for statement in statements):
        return [loop]
    places = walk.places(statements)
    axes = {(place.local, _walked_axis(place, changed)): None for place in places if place.local not in changed}
    walked = {local: 0 for local, axis in axes if axis == -1}
    walked |= {local: rows[local] for local, axis in axes if axis == -2 and rows.get(local)}
    return [walk.changed(loop, hints=loop.hints._replace(unit_strides=tuple(walked.items())))]


def _walked_axis(place: ir.Place, changed: set[ir.Local]) -> int:
    """The last whose index changes, counted from the end. 0 if there is none."""
    is_element = isinstance(place.local.type, Reference) and isinstance(place.type, Scalar)
    views = place.steps[1:] if is_element and place.base_steps == (ir.DEREF,) else ()
    indices = [part for step in views for part in walk.parts(step)]
    if not all(isinstance(step, ir.Index) for step in views) or any(isinstance(part, ir.Range) for part in indices):
        return 0
    for axis in range(-1, -len(indices) - 1, -1):
        if any(inner.local in changed for inner in walk.places([indices[axis]])):
            return axis
    return 0
