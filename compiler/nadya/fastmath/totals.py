"""Gives each reduction that a scope may reorder a plain local, and lists those in its loop. No result changes.

So `for k: c[i] <- c[i] + x[k]` becomes `total = c[i]; for k: total <- total + x[k]; c[i] <- total`.
"""

from nadya.fastmath.loops import LoopBody, is_reorderable
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL


def expose_totals(function: ir.Function) -> ir.Function:
    return walk.with_body(function, _block(function.body, frozenset()))


def _block(block: ir.Block, contested: frozenset[ir.Local]) -> ir.Block:
    def expose(statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, ir.For):
            return _loop(statement, contested)
        return [walk.map_blocks(statement, lambda inner: _block(inner, contested))]

    return [new for statement in block for new in expose(statement)]


def _loop(loop: ir.For, contested: frozenset[ir.Local]) -> list[ir.Statement]:
    updates = walk.reductions_of(loop) if loop.is_parallel else {}
    shared = {key for key, update in updates.items() if update.depends_on_order and update.scope}
    loop = _with_plain_updates(loop, shared) if shared else loop
    body, span = LoopBody(loop, contested), loop.span
    reductions = [updates for updates in body.reductions if all(map(is_reorderable, updates))]
    if loop.is_parallel:  # The race check lets only one iteration make any other update.
        reductions = [u for u in reductions if (u[0].statement.place.local, u[0].statement.place.path) in shared]
    places = {updates[0].statement.place: updates[0].op for updates in reductions if not body.why_not_held(updates)}
    assert shared <= {(place.local, place.path) for place in places}, "each thread needs its own totals"
    held = {
        place: ir.Local(str(place) + "[…]" * place.is_view, place.type, ir.Role.TEMPORARY, span, True)
        for place in places
        if place.steps
    }
    totals = tuple((held.get(place, place.local), op) for place, op in places.items())

    def use_locals(node: walk.Node) -> walk.Node:
        alike = [p for p in held if isinstance(node, ir.Place) and p.local is node.local and walk.are_alike(p, node)]
        return ir.whole(held[alike[0]]) if alike else walk.map_parts(node, use_locals)

    inside = walk.map_statements(loop.body, lambda s: walk.map_parts(s, use_locals)) if held else loop.body
    new = walk.changed(loop, body=inside, order=ir.Order(totals) if totals else None)
    exposed = [
        *(ir.Let(span, local, build.read(place, span)) for place, local in held.items()),
        walk.changed(new, body=_block(inside, LoopBody(new, contested).contested_inside)),
        *(ir.Assign(span, place, build.read(local, span)) for place, local in held.items()),
    ]
    if not (elements := [build.read(place, span) for place in held if place.is_view]):
        return exposed
    # If there is no iteration or no such element, the loop runs as written, and so fails as written.
    assert isinstance(loop.step, ir.Const)
    has_iterations = build.binary(Op.LT if int(loop.step.value) > 0 else Op.GT, loop.start, loop.stop)
    as_written = walk.changed(loop, hints=loop.hints._replace(cold=True))
    return [ir.If(span, low.Succeeds(BOOL, span, [has_iterations, *elements]), exposed, [as_written])]


def _with_plain_updates(loop: ir.For, totals: set[tuple[ir.Local, ir.Path]]) -> ir.For:
    def rewrite(update: ir.Statement) -> ir.Statement:
        if not (isinstance(update, ir.Accumulate) and (update.place.local, update.place.path) in totals):
            return update
        operands = [build.read(update.place, update.place.local.span), update.value]
        value = ir.Apply(update.place.type, update.span, update.op, operands, scope=update.scope)
        return ir.Assign(update.span, update.place, value)

    return walk.changed(loop, body=walk.map_statements(loop.body, rewrite))
