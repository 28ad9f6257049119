"""A binding's life, line by line."""

from enum import IntEnum
from itertools import chain, pairwise
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Location
from nadya.ide.bodies import BodyFacts, Key
from nadya.ide.ownership.memory import Copy, Destruction, memory_events
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.graph import Point
from nadya.ownership.accesses import Kind, bits
from nadya.ownership.lives import Lives
from nadya.ownership.moves import Moves


class State(IntEnum):
    """Of several on one line, the greatest counts."""

    DEAD = 0
    LIVE = 1
    SHARED = 2
    EXCLUSIVE = 3
    MOVED = 4


class Life(NamedTuple):
    name: str
    definition: Location
    states: dict[int, State]
    """By line, from 1."""
    freed: list[int]
    """The lines after which, or on entering which, it is freed."""


def life_of(workspace: Workspace, key: Key, facts: BodyFacts, local: ir.Local) -> Life:
    definition, lives = workspace.locate(local.span), facts.lives
    states, moves = {definition.line: State.LIVE}, Moves(lives.flow)
    lent = lives.loans.mask_of(lambda loan: loan.place.local is local)
    exclusive = lent & lives.loans.mask_of(lambda loan: loan.exclusive)
    for point, lines in lines_of_points(workspace, lives, definition.file).items():
        state = _state_at(lives, moves, point, local, lent, exclusive)
        states.update((line, max(state, states.get(line, State.DEAD))) for line in lines)
    for above, below in pairwise(sorted(states)):  # Lines with no code of their own.
        between = min(states[above], states[below])
        states.update(dict.fromkeys(range(above + 1, below), between if between < State.MOVED else State.DEAD))
    freed = set()
    for event in chain.from_iterable(memory_events(workspace.database, key).values()):
        if event.place.local is local and (where := workspace.locate(event.span)).file == definition.file:
            if isinstance(event, Destruction):
                freed.add(where.end_line if event.is_at_end else where.line)
            elif isinstance(event, Copy) and event.is_elided:
                states[where.line] = State.MOVED
    return Life(local.name, definition, {line: state for line, state in sorted(states.items()) if state}, sorted(freed))


def lines_of_points(workspace: Workspace, lives: Lives, path: str) -> dict[Point, range]:
    """A statement with a body stands for its header, and the way back to a loop's head for its last line."""
    found = {}
    for point in lives.flow.graph.points:
        statement = point.repeats.statement if point.repeats else point.statement
        if statement and statement.span.item.path == path and not isinstance(statement, ir.Settle | ir.Return):
            where = workspace.locate(statement.span)
            first = where.end_line if point.repeats else where.line
            found[point] = range(first, (first if walk.blocks(statement) else where.end_line) + 1)
    return found


def live_cells(lives: Lives, point: Point) -> int:
    return lives.before[point.number] | lives.after[point.number] | lives.flow.defined[point.number]


def live_loans(lives: Lives, point: Point) -> int:
    loans, cells = lives.loans, live_cells(lives, point)
    return loans.held_by(loans.before[point.number], cells) | loans.held_by(loans.after[point.number], cells)


def _state_at(lives: Lives, moves: Moves, point: Point, local: ir.Local, lent: int, exclusive: int) -> State:
    own = [access for access in lives.flow.accesses[point.number] if access.place.local is local]
    kinds, loans = {access.kind for access in own}, live_loans(lives, point)
    if Kind.MOVE in kinds:
        return State.MOVED
    if Kind.TAKE in kinds or loans & exclusive:
        return State.EXCLUSIVE
    if Kind.SHARE in kinds or loans & lent:
        return State.SHARED
    cells = bits(live_cells(lives, point) & lives.flow.cells.of_local(local))
    # A tensor that waits to be refilled is live for its shape alone.
    return State.LIVE if own or not all(moves.may_be_moved(point, 1 << cell) for cell in cells) else State.DEAD
