"""When each `drop` runs, and liveness that counts it as a use of what its struct borrows.

A value with a `drop` is alive from its definition to the first Settle at which nothing needs it, a borrow of it, or
another field of its binding.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point, solve
from nadya.ownership.accesses import bits
from nadya.ownership.flow import Flow
from nadya.ownership.loans import Loans, Summaries


class Lives:
    def __init__(self, function: ir.Function, summaries: Summaries, poll: Callable[[], None]) -> None:
        self.flow = flow = Flow(function, poll)
        self.loans = Loans(flow, summaries)
        self.after, self.before = flow.liveness
        """The cells that are live after each point, and before it."""
        self.alive_before = self._alive_after = [0] * len(self.before)
        if flow.cells.dropping:
            self._awaited = self._awaiting_outer_statements()
            alive = solve(flow.graph, forward=True, empty=0, transfer=self._transfer, join=or_, poll=poll)
            self.alive_before, self._alive_after = alive
            self.after = list(map(or_, self.after, self._alive_after))
            self.before = list(map(or_, self.before, self.alive_before))

    def order_of_death(self, point: Point) -> tuple[list[int], int]:
        """Borrowers go first, and otherwise the latest defined. Also gives the cells that no order suits."""
        held, order = self.loans.before[point.number], []
        remaining = self.alive_before[point.number] & ~self._alive_after[point.number]
        while free := remaining & ~self.loans.borrowed_from(held, remaining):
            order.append(free.bit_length() - 1)
            remaining ^= 1 << order[-1]
        return order + bits(remaining), remaining

    def keeping_alive(self, point: Point, cells: int) -> int:
        """The cells whose uses put off a `drop` that uses one of these."""
        held, found = self.loans.before[point.number], 0
        while fresh := cells & self.alive_before[point.number] & ~found:
            owners = {self.flow.cells.all[cell].local for cell in bits(fresh)}
            found |= sum(map(self.flow.cells.of_local, owners))
            cells |= held.holders_of(sum(self.loans.restricting.get(owner, 0) for owner in owners))
        return cells | found

    def _awaiting_outer_statements(self) -> dict[Point, int]:
        """In a block that is an operand, the cells whose last use was in the statement around it, which goes on."""
        flow, awaited = self.flow, dict[Point, int]()
        for point in flow.graph.points:
            if (
                type(point.statement) is ir.Scope
                and type(flow.graph.points[point.number - 1].statement) is not ir.Settle
            ):
                inside = [flow.graph.point_of[statement] for statement in walk.statements(point.statement.body)]
                cells = flow.cells.dropping & ~self._still_needed(point, flow.cells.dropping)
                cells &= ~reduce(or_, [flow.defined[inner.number] for inner in inside], 0)
                awaited |= {inner: awaited.get(inner, 0) | cells for inner in inside}
        return awaited

    def _transfer(self, point: Point, alive: int) -> int:
        flow = self.flow
        if type(point.statement) is ir.Settle:
            following = point.successors[0]
            following = following.successors[0] if type(following.statement) is ir.Call else following  # A tail call.
            is_last = type(following.statement) is ir.Return
            return alive and self._still_needed(point, alive, 0 if is_last else alive & self._awaited.get(point, 0))
        return alive & ~flow.moved_at(point) | flow.defined[point.number] & flow.cells.dropping

    def _still_needed(self, point: Point, alive: int, awaited: int = 0) -> int:
        cells, held = self.flow.cells, self.loans.before[point.number]
        holders, kept = self.flow.liveness[0][point.number] | awaited, -1
        while True:
            needed = holders | self.loans.borrowed_from(held, holders)
            saved = sum(1 << cell for cell in bits(alive) if cells.of_local(cells.all[cell].local) & needed)
            if saved == kept:
                return kept
            holders, kept = holders | saved, saved
