"""Turns a copy into a move where the original is never used again. It runs after the check, so it changes no error."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point
from nadya.ownership.loans import Loans


def elide_copies(loans: Loans) -> ir.Function:
    flow = loans.flow
    live_after, _ = flow.solve_liveness(stores_replace=True)

    def is_last_use(read: ir.Read, point: Point) -> bool:
        place, number = read.place, point.number
        if not place.is_owned or place.local.role is ir.Role.CONSTANT:
            return False
        still_needed = live_after[number] & ~flow.defined[number]
        for access in flow.accesses[number]:
            if access.expr is not read and not (access.replaces_cells and type(point.statement) is ir.Assign):
                still_needed |= access.cells
        still_needed |= loans.borrowed_from(loans.before[number], flow.liveness[1][number])
        still_needed |= loans.borrowed_from(loans.after[number], flow.liveness[0][number])
        return not still_needed & flow.cells.of_place(place)

    def rewrite_kept(value: walk.Node, point: Point) -> walk.Node:
        if type(value) is ir.Read and value.type.owns_memory and is_last_use(value, point):
            return ir.Move(value.type, value.span, value.place)
        return walk.map_parts(value, lambda item: rewrite_kept(item, point)) if type(value) is ir.MakeTuple else value

    def rewrite(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Let | ir.Assign | ir.Call) or (
            isinstance(statement, ir.Store) and statement.place.is_owned
        ):
            return walk.map_parts(statement, lambda part: rewrite_kept(part, flow.graph.point_of[statement]))
        return walk.map_blocks(statement, rewrite_block)

    def rewrite_block(block: ir.Block) -> ir.Block:
        return [rewrite(statement) for statement in block]

    return walk.with_body(flow.function, rewrite_block(flow.function.body))
