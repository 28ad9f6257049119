"""Destroys each value as early as possible.

Memory is freed on every edge of the graph along which it stops being needed. A `drop` can be observed, so it waits
for the end of the statement in the text.
"""

from collections.abc import Callable

from nadya.diagnostics.model import Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ownership.accesses import bits
from nadya.ownership.elision import elide_copies
from nadya.ownership.lives import Lives
from nadya.ownership.loans import Summaries
from nadya.ownership.moves import Moves
from nadya.ownership.stores import value_overlaps_target
from nadya.shapes.knowledge import Shapes


def make_runnable(function: ir.Function, shapes: Shapes, summaries: Summaries, poll: Callable[[], None]) -> ir.Function:
    """A function that passed the check, with its copies elided, its stores classified and its Drops placed."""
    function = elide_copies(Lives(function, summaries, poll))
    return place_drops(Lives(function, summaries, poll), shapes)


def place_drops(lives: Lives, shapes: Shapes) -> ir.Function:
    function, placer = lives.flow.function, _Placer(lives, shapes)
    entry = placer.graph.entry
    return walk.with_body(
        function, placer.drops(entry, entry.successors[0], function.span) + placer.block(function.body)
    )


class _Placer:
    def __init__(self, lives: Lives, shapes: Shapes) -> None:
        self.lives, loans = lives, lives.loans
        self.loans, self.shapes, self.flow, self.graph = loans, shapes, loans.flow, loans.flow.graph
        self.moves = Moves(self.flow)
        self.needed = [live | loans.borrowed_from(held, live) for held, live in zip(loans.before, lives.before)]

    def drops(self, source: Point, sink: Point, span: Span) -> list[ir.Statement]:
        """The latest defined goes first."""
        present = self.needed[source.number] & ~self.flow.moved_at(source) | self.flow.defined[source.number]
        return self._drops_of(bits(present & ~self.needed[sink.number] & self.flow.cells.owning)[::-1], span)

    def _drops_of(self, cells: list[int], span: Span) -> list[ir.Statement]:
        dying = [self.flow.cells.all[cell] for cell in cells]
        return [ir.Drop(span, build.field(ir.whole(local), *fields)) for local, fields in dying]

    def block(self, block: ir.Block) -> list[ir.Statement]:
        return [placed for statement in block for placed in self._statement(statement)]

    def _statement(self, statement: ir.Statement) -> list[ir.Statement]:
        point = self.graph.point_of[statement]
        match statement:
            case ir.If():
                then = self._entering(point, statement.then, statement.otherwise, statement.span)
                otherwise = self._entering(point, statement.otherwise, statement.then, statement.span)
                return [ir.If(statement.span, statement.condition, then, otherwise)]
            case ir.For():
                return self._for(statement, point)
            case ir.Loop() | ir.Scope():
                return [walk.map_blocks(statement, self.block)]
            case ir.Break() | ir.Continue() | ir.Return() | ir.Fail():
                return [statement]
            case ir.Settle():
                destroyed = self._drops_of(self.lives.order_of_death(point)[0], statement.span)
                return destroyed + self.drops(point, point.successors[0], statement.span)
            case ir.Store():
                write = self.flow.accesses[point.number][-1]
                overlaps = value_overlaps_target(statement, point, self.loans, self.shapes)
                refills = write.replaces_cells and self.moves.may_be_moved(point, write.cells)
                statement = walk.changed(statement, overlaps=overlaps, refills=refills)
        return [statement, *self.drops(point, point.successors[0], statement.span)]

    def _entering(self, point: Point, block: ir.Block, other: ir.Block, span: Span) -> list[ir.Statement]:
        if block:
            return self.drops(point, self.graph.point_of[block[0]], span) + self.block(block)
        taken = self.graph.point_of[other[0]] if other else None
        return self.drops(point, next(sink for sink in point.successors if sink is not taken), span)

    def _for(self, loop: ir.For, point: Point) -> list[ir.Statement]:
        head = self.graph.loops[loop].head
        first, after = head.successors
        before: list[ir.Statement] = []
        placed = walk.changed(loop, body=self.drops(head, first, loop.span) + self.block(loop.body))
        if only_for_bounds := self.drops(point, head, loop.span):

            def computed(bound: ir.Expr) -> ir.Expr:
                local = build.temporary(bound.type, bound.span)
                before.append(ir.Let(bound.span, local, bound))
                return build.read(local, bound.span)

            placed = walk.map_parts(placed, computed)
        return [*before, *only_for_bounds, placed, *self.drops(head, after, loop.span)]
