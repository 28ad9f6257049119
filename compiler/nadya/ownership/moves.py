"""Which moves may have emptied which cells at each point, and the uses that come too late."""

from collections.abc import Iterator
from operator import or_

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note
from nadya.ir import nodes as ir
from nadya.ir.graph import Point, solve
from nadya.ownership.accesses import Access, Kind, bits
from nadya.ownership.flow import Flow


class Moves:
    """The state has one bit for each cell of each move out of a binding."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._sites: list[tuple[Access, Point]] = []
        self._sites_of_cell: dict[int, int] = {}
        self._moved_cells = 0
        starts = [0] * len(flow.accesses)
        for point, accesses in zip(flow.graph.points, flow.accesses):
            for access in accesses:
                if access.kind is Kind.MOVE and access.place.local.role is not ir.Role.TEMPORARY:
                    starts[point.number] |= self._add_site(access, point) if access.place.is_owned else 0

        def transfer(point: Point, moved: int) -> int:
            accesses = flow.accesses[point.number]
            refilled = accesses[-1].cells if accesses and accesses[-1].replaces_cells else flow.defined[point.number]
            if type(point.statement) is ir.Unparsed:
                return 0
            return (moved | starts[point.number]) & ~self._sites_of(refilled)

        self._before = starts
        if self._sites:
            self._before, _ = solve(flow.graph, forward=True, empty=0, transfer=transfer, join=or_, poll=flow.poll)

    def may_be_moved(self, point: Point, cells: int) -> bool:
        return bool(self._before[point.number] & self._sites_of(cells))

    def diagnostics(self) -> Iterator[Diagnostic]:
        reported: set[Access] = set()
        for point, accesses in zip(self.flow.graph.points, self.flow.accesses):
            for access in accesses if self._before[point.number] else ():
                sites = bits(self._before[point.number] & self._sites_of(access.cells))
                moves = dict(self._sites[site] for site in sites if self._sites[site][0] not in reported)
                if moves and not access.replaces_cells:
                    reported.update(moves)
                    yield _use_after_move(access, point, moves)

    def _add_site(self, move: Access, point: Point) -> int:
        first = len(self._sites)
        self._moved_cells |= move.cells
        for cell in bits(move.cells):
            self._sites_of_cell[cell] = self._sites_of_cell.get(cell, 0) | 1 << len(self._sites)
            self._sites.append((move, point))
        return (1 << len(self._sites)) - (1 << first)

    def _sites_of(self, cells: int) -> int:
        return sum(self._sites_of_cell[cell] for cell in bits(cells & self._moved_cells))


def _use_after_move(use: Access, point: Point, moves: dict[Access, Point]) -> Diagnostic:
    moved = next(iter(moves)).place
    notes = tuple(
        Note(move.span, f"`{move.place}` is moved here" + ", in an earlier iteration" * (at.number >= point.number))
        for move, at in moves.items()
    )
    message = f"`{moved}` is used after it was moved"
    hint = f"leave out `move` to copy it, or refill it with `{moved} <- …`"
    return Diagnostic(Code.USE_AFTER_MOVE, use.span, message, "used here", notes, hint)
