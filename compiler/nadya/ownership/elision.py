"""Turns a copy into a move where the original is never used again. It runs after the check, so it changes no error."""

from collections.abc import Iterator

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point
from nadya.ownership.lives import Lives


def kept_values(statement: ir.Statement) -> Iterator[ir.PlaceExpr]:
    """The copies and moves by which a statement gets memory of its own."""
    pending = walk.parts(statement)[::-1] if _keeps_values(statement) else []
    while pending:
        value = pending.pop()
        if type(value) is ir.MakeTuple:
            pending += reversed(value.items)
        elif isinstance(value, ir.Read | ir.Move | ir.Duplicate) and value.type.owns_memory:
            yield value


def _keeps_values(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Let | ir.Assign | ir.Call) or (
        isinstance(statement, ir.Store) and statement.place.is_owned
    )


def elide_copies(lives: Lives) -> ir.Function:
    loans, flow = lives.loans, lives.flow
    live_after, _ = flow.solve_liveness(stores_replace=True)

    def is_last_use(read: ir.Read, point: Point) -> bool:
        place, number = read.place, point.number
        if not place.is_owned or place.local.role is ir.Role.CONSTANT:
            return False
        still_needed = live_after[number] & ~flow.defined[number]
        for access in flow.accesses[number]:
            if access.expr is not read and not (access.replaces_cells and type(point.statement) is ir.Assign):
                still_needed |= access.cells
        still_needed |= loans.borrowed_from(loans.before[number], lives.before[number])
        still_needed |= loans.borrowed_from(loans.after[number], lives.after[number])
        return not still_needed & flow.cells.of_place(place)

    def rewrite_kept(value: walk.Node, point: Point) -> walk.Node:
        if type(value) is ir.Read and value.type.owns_memory and is_last_use(value, point):
            return ir.Move(value.type, value.span, value.place)
        return walk.map_parts(value, lambda item: rewrite_kept(item, point)) if type(value) is ir.MakeTuple else value

    def rewrite(statement: ir.Statement) -> ir.Statement:
        if _keeps_values(statement):
            return walk.map_parts(statement, lambda part: rewrite_kept(part, flow.graph.point_of[statement]))
        return walk.map_blocks(statement, rewrite_block)

    def rewrite_block(block: ir.Block) -> ir.Block:
        return [rewrite(statement) for statement in block]

    return walk.with_body(flow.function, rewrite_block(flow.function.body))
