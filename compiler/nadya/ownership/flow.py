"""A function's graph with the accesses at each point, and which cells are live there."""

from collections.abc import Callable
from functools import cached_property
from operator import or_

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.borrow_sites import can_keep_borrow
from nadya.ir.graph import Graph, Point, solve
from nadya.ownership.accesses import Access, Cells, Kind, accesses_of


class Flow:
    def __init__(self, function: ir.Function, poll: Callable[[], None]) -> None:
        self.function, self.poll = function, poll
        self.graph = Graph(function)
        self.cells = Cells()
        self.accesses: list[list[Access]] = []
        self.defined: list[int] = []
        """For each point, the cells that get a new value. A tensor that is stored to keeps its memory."""
        self.definitions: dict[ir.Local, Point] = {}
        for local in function.parameters:
            self.definitions[local] = self.graph.entry
        parameters = sum(self.cells.of_local(local) for local in function.parameters)
        self.pointees = {
            local: ir.Local(local.name, local.type, ir.Role.CALLER, local.span)
            for local in function.parameters
            if can_keep_borrow(local.type)
        }
        """For each parameter through which a borrow can be stored, a stand-in that the caller reads on return."""
        for point in self.graph.points:
            self._add(point)
        self.defined[0] = parameters

    def _add(self, point: Point) -> None:
        statement = point.statement
        accesses = accesses_of(statement, self.cells) if statement else []
        defined = 0
        if local := statement and walk.defined_local(statement):
            defined = self.cells.of_local(local)
            self.definitions[local] = self.graph.loops[statement].head if type(statement) is ir.For else point
        elif type(statement) is ir.Assign and accesses[-1].replaces_cells:
            defined = accesses[-1].cells
        self.accesses.append(accesses)
        self.defined.append(defined)

    def moved_at(self, point: Point) -> int:
        """The cells that a point leaves empty."""
        moved = 0
        for access in self.accesses[point.number]:
            if access.kind is Kind.MOVE and access.place.is_owned:
                moved |= access.cells
        return moved

    @cached_property
    def liveness(self) -> tuple[list[int], list[int]]:
        """The cells that are live after each point, and before it."""
        return self.solve_liveness(stores_replace=False)

    def solve_liveness(self, stores_replace: bool) -> tuple[list[int], list[int]]:
        """With `stores_replace`, a store to a whole tensor is no use of it, though it could reuse the memory."""
        uses, ends = [], self.defined.copy()
        for point, accesses in zip(self.graph.points, self.accesses):
            used = 0
            for access in accesses:
                if access.replaces_cells and (stores_replace or type(point.statement) is ir.Assign):
                    ends[point.number] = access.cells
                else:
                    used |= access.cells
            uses.append(used)
        uses[-1] = sum(map(self.cells.of_local, (self.function.result, *self.pointees.values())))

        def transfer(point: Point, live: int) -> int:
            return live & ~ends[point.number] | uses[point.number]

        after, before = solve(self.graph, forward=False, empty=0, transfer=transfer, join=or_, poll=self.poll)
        # Whatever one iteration does, even if it is about to fail, the others may still be running.
        for loop in self.graph.parallel_loops:
            for number in range(loop.head.number + 1, loop.head.block_end + 1):
                after[number] |= before[loop.head.number]
                before[number] |= before[loop.head.number]
        return after, before
