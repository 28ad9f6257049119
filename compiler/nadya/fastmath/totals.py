"""Gives each reduction that a scope may reorder a plain local, and lists those in its loop. No result changes.

for k: c[i] <- c[i] + x[k]    =>    if (there is a k) { total = c[i]; for k: total <- total + x[k]; c[i] <- total }
"""

from nadya.fastmath.loops import LoopBody, is_reorderable
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op


def expose_totals(function: ir.Function) -> ir.Function:
    return walk.with_body(function, _block(function.body))


def _block(block: ir.Block) -> ir.Block:
    return [new for s in block for new in (_loop(s) if isinstance(s, ir.For) else [walk.map_blocks(s, _block)])]


def _loop(loop: ir.For) -> list[ir.Statement]:
    shared = {key for key, update in walk.reductions_of(loop).items() if update.depends_on_order and loop.is_parallel}
    loop = _with_plain_updates(loop, shared) if shared else loop
    body, span = LoopBody(loop), loop.span
    reductions = [updates for updates in body.reductions if all(map(is_reorderable, updates))]
    places = {u[0].statement.place: u[0].op for u in reductions if body.can_hold(u)}
    assert shared <= {(place.local, place.path) for place in places}, "each thread needs its own totals"
    held = {place: ir.Local(str(place), place.type, ir.Role.TEMPORARY, span, True) for place in places if place.steps}
    totals = tuple((held.get(place, place.local), op) for place, op in places.items())

    def use_locals(node: walk.Node) -> walk.Node:
        alike = [p for p in held if isinstance(node, ir.Place) and p.local is node.local and walk.are_alike(p, node)]
        return ir.whole(held[alike[0]]) if alike else walk.map_parts(node, use_locals)

    inside = _block(walk.map_statements(loop.body, lambda s: walk.map_parts(s, use_locals)) if held else loop.body)
    exposed = [
        *(ir.Let(span, local, build.read(place, span)) for place, local in held.items()),
        walk.changed(loop, body=inside, order=ir.Order(totals) if totals else None),
        *(ir.Assign(span, place, build.read(local, span)) for place, local in held.items()),
    ]
    if not any(place.is_view for place in held):
        return exposed
    # An element need not exist unless there is an iteration.
    assert isinstance(loop.step, ir.Const)
    return [ir.If(span, build.binary(Op.LT if int(loop.step.value) > 0 else Op.GT, loop.start, loop.stop), exposed, [])]


def _with_plain_updates(loop: ir.For, totals: set[tuple[ir.Local, ir.Path]]) -> ir.For:
    def rewrite(update: ir.Statement) -> ir.Statement:
        if not (isinstance(update, ir.Accumulate) and (update.place.local, update.place.path) in totals):
            return update
        operands = [build.read(update.place, update.place.local.span), update.value]
        value = ir.Apply(update.place.type, update.span, update.op, operands, scope=update.scope)
        return ir.Assign(update.span, update.place, value)

    return walk.changed(loop, body=walk.map_statements(loop.body, rewrite))
