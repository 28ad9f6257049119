"""Marks the subviews that an innermost loop walks along their last axis. Runs last.

Their strides are known only at run time, and are usually one element. The back end gives the loop a version
for that case, which LLVM can vectorise.
"""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Reference, Scalar
from nadya.optimize.loops import Innermost, changed_in, rewrite_innermost, statements_in


def mark_unit_strides(function: ir.Function) -> ir.Function:
    return rewrite_innermost(function, _mark)


def _mark(loop: Innermost) -> list[ir.Statement]:
    if loop.hints.cold:
        return [loop]
    changed = changed_in(loop)
    statements = statements_in(loop)
    if any(isinstance(statement, ir.Print) for statement in statements):
        return [loop]
    places = (node for statement in statements for node in walk.descendants(statement) if isinstance(node, ir.Place))
    walked = {place.local: None for place in places if place.local not in changed and _walks_last_axis(place, changed)}
    return [walk.changed(loop, hints=loop.hints._replace(unit_strides=tuple(walked)))]


def _walks_last_axis(place: ir.Place, changed: set[ir.Local]) -> bool:
    if not (
        isinstance(place.local.type, Reference) and isinstance(place.type, Scalar) and place.base_steps == (ir.DEREF,)
    ):
        return False
    views = place.steps[1:]
    if not views or not all(
        isinstance(step, ir.Index) and not any(isinstance(a, ir.Range) for a in step.axes) for step in views
    ):
        return False
    last_index = walk.parts(views[-1])[-1]
    return any(isinstance(node, ir.Place) and node.local in changed for node in walk.descendants(last_index))
