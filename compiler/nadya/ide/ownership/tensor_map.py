"""One tensor at one line: the subviews of it that are live there, and where accesses collide."""

from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.ide.body_facts import BodyFacts
from nadya.ide.ownership.life import lines_of_points, live_cells, live_loans
from nadya.ide.ownership.pictures import Grid
from nadya.ide.ownership.subviews import origin_of, write_type
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.graph import Point
from nadya.ir.types import Reference, Tensor, is_subview, target_of
from nadya.ownership.conflicts import Conflict, find_conflicts
from nadya.ownership.messages import explain_conflict
from nadya.regions.elements import Box, boxes_of, common
from nadya.regions.samples import sample
from nadya.regions.symbolic import NO_FACTS, Facts
from nadya.regions.views import View, write_select
from nadya.shapes.knowledge import KnownTensor

MOST_SUBVIEWS = 26


class Subview(NamedTuple):
    name: str
    is_exclusive: bool
    selection: str
    line: int
    cells: list[list[int]] | None
    """As `Grid.cover` gives them. None if it cannot be drawn."""


class Collision(NamedTuple):
    message: str
    line: int
    cells: list[list[int]] | None


class TensorMap(NamedTuple):
    name: str
    type: str
    grid: Grid | None
    notes: list[str]
    subviews: list[Subview]
    collisions: list[Collision]


class _Root(NamedTuple):
    local: ir.Local
    name: str
    """That of the local, or of a field of it."""


class _Located(NamedTuple):
    root: _Root
    view: View


def map_tensor(workspace: Workspace, facts: BodyFacts, path: str, line: int, at: ir.Local | None) -> TensorMap | None:
    """The tensor is that of the local at the cursor, or else the one that matters most on the line."""
    lines = lines_of_points(workspace, facts.lives, path)
    points = [point for point, own in lines.items() if line in own]
    points = points or [point for point, own in lines.items() if own.start > line][:1]
    locator = _Locator(facts)
    subviews = locator.live_subviews(points)
    conflicts = locator.conflicts(points)
    whole = (subviews.get(at) or locator.whole(at)) if at else None
    candidates = [*([whole] if whole else []), *(first for _, first, _ in conflicts), *reversed(subviews.values())]
    if not candidates:
        return None
    root, shape = candidates[0].root, candidates[0].view.root_shape
    own = {local: located.view for local, located in subviews.items() if located.root == root}
    hidden, own = max(0, len(own) - MOST_SUBVIEWS), dict(list(own.items())[-MOST_SUBVIEWS:])
    pairs = {conflict: (first.view, second.view) for conflict, first, second in conflicts if first.root == root}
    meeting = [pair for conflict, pair in pairs.items() if _is_drawable(conflict, pair[0])]
    views = [View(shape), *own.values(), *(view for pair in meeting for view in pair)]
    example = sample(views, locator.facts_for(own, pairs), meeting)
    grid = example and Grid.of(example.views[0])
    boxes = {view: boxes_of(drawn) for view, drawn in zip(views, example.views)} if example and grid else {}

    def cells(found: list[Box] | None) -> list[list[int]] | None:
        return grid.cover(found) if grid and found is not None else None

    def subview(local: ir.Local, view: View) -> Subview:
        select, is_exclusive = view.as_one_select(), isinstance(local.type, Reference) and local.type.exclusive
        selection = write_select(select, shape) if select else ""
        return Subview(local.name, is_exclusive, selection, workspace.locate(local.span).line, cells(boxes.get(view)))

    def collision(conflict: Conflict, pair: tuple[View, View]) -> Collision:
        first, second = (boxes.get(view) if pair in meeting else None for view in pair)
        message = explain_conflict(conflict, facts.lives, facts.shapes).message
        shared = common(first, second) if first and second else None
        return Collision(message, workspace.locate(conflict.access.span).line, cells(shared))

    notes = grid.notes(example.chosen) if grid and example else []
    notes += [f"{hidden} earlier subviews are left out."] * bool(hidden)
    type_ = locator.types[root]
    return TensorMap(
        root.name,
        write_type(type_, KnownTensor(shape), root.name),
        grid,
        notes,
        [subview(local, view) for local, view in own.items()],
        [collision(conflict, pair) for conflict, pair in pairs.items()],
    )


def _is_drawable(conflict: Conflict, loaned: View) -> bool:
    """Not if nothing is known to be in common, or if the loan has the values of another iteration."""
    _, coordinates = loaned.index_map()
    loop = conflict.loan.from_earlier
    varies = loop and any(s.depth >= loop.depth for value in (*coordinates, *loaned.shape) for s in value.symbols())
    return conflict.overlap.element is not None and not varies


class _Locator:
    """Traces subviews back to the tensor that they were first taken from."""

    def __init__(self, facts: BodyFacts) -> None:
        self.facts, self.lives, self.shapes = facts, facts.lives, facts.shapes
        self.types: dict[_Root, Tensor] = {}

    def whole(self, local: ir.Local) -> _Located | None:
        is_tensor = isinstance(target_of(local.type), Tensor)
        return self._place(build.target(ir.whole(local))) if is_tensor else None

    def live_subviews(self, points: list[Point]) -> dict[ir.Local, _Located]:
        flow, cells, loans = self.lives.flow, 0, 0
        for point in points:
            cells, loans = cells | live_cells(self.lives, point), loans | live_loans(self.lives, point)
        still_lent = {loan.point for loan in self.lives.loans.listed(loans)}
        named = [
            (local, at) for local, at in flow.definitions.items() if local.name and is_subview(ir.written_type(local))
        ]
        live = [local for local, at in named if cells & flow.cells.of_local(local) or at in still_lent]
        return {local: located for local in live if (located := self._taken(local) or self._pointed(local, points))}

    def conflicts(self, points: list[Point]) -> list[tuple[Conflict, _Located, _Located]]:
        """Those that happen at these points, or whose loan is live there."""
        spans = {loan.span for point in points for loan in self.lives.loans.listed(live_loans(self.lives, point))}
        found = []
        for conflict in find_conflicts(self.lives, self.shapes):
            if conflict.point in points or conflict.loan.span in spans:
                first, second = self._place(conflict.loan.place), self._place(conflict.access.place)
                found += [(conflict, first, second)] if first and second and first.root == second.root else []
        return found

    def facts_for(self, subviews: dict[ir.Local, View], conflicts: dict[Conflict, tuple[View, View]]) -> Facts:
        regions = [self.shapes.regions.get(conflict.access.place) for conflict in conflicts]
        known = [*(self.shapes.binding_facts[local] for local in subviews), *(r.facts for r in regions if r)]
        return known[-1] if known else NO_FACTS

    def _taken(self, local: ir.Local) -> _Located | None:
        """For a subview that is made from another tensor's place in one way only."""
        statement = self.lives.flow.definitions[local].statement if local in self.lives.flow.definitions else None
        value = statement.value if isinstance(statement, ir.Let) and not self.facts.is_repointed(local) else None
        if not (isinstance(value, ir.PlaceExpr) and origin_of(self.shapes.bindings.get(local))):
            return None
        return self._place(build.target(value.place))

    def _pointed(self, local: ir.Local, points: list[Point]) -> _Located | None:
        """For a borrow that is pointed elsewhere, if only one of its targets reaches the end of these points."""
        loans, cells = self.lives.loans, self.lives.flow.cells.of_local(local)
        states = [state[point.number] for point in points for state in (loans.before, loans.after)]
        held = next(filter(None, (state.loans_of(cells) for state in reversed(states))), 0)
        own = [loan for loan in loans.listed(held) if self.lives.flow.defined[loan.point.number] & cells]
        is_certain = len(own) == 1 and not own[0].from_earlier and self.facts.is_repointed(local)
        return self._place(own[0].place) if is_certain else None

    def _place(self, place: ir.Place) -> _Located | None:
        base = place.prefix(len(place.base_steps))
        region, known = self.shapes.regions.get(place), self.shapes.at_base(place)
        if not isinstance(base.type, Tensor):
            return None
        changes = region.view.changes if region else ()
        if base.steps == (ir.DEREF,) and (outer := self._taken(place.local)):
            return _Located(outer.root, View(outer.view.root_shape, outer.view.changes + changes))
        shape = region.view.root_shape if region else known.shape if isinstance(known, KnownTensor) else None
        if shape is None or not place.local.name:
            return None
        root = _Root(place.local, str(base))
        self.types[root] = base.type
        return _Located(root, View(shape, changes))
