"""A binding's life, line by line."""

from enum import IntEnum
from itertools import chain, pairwise
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.ide.bodies import Key
from nadya.ide.body_facts import BodyFacts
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


_OF_ACCESS = {Kind.MOVE: State.MOVED, Kind.TAKE: State.EXCLUSIVE, Kind.SHARE: State.SHARED}


class Life(NamedTuple):
    name: str
    states: dict[int, State]
    """By line, from 1."""
    freed: list[int]
    """The lines after which, or on entering which, it is freed."""


def life_of(workspace: Workspace, key: Key, facts: BodyFacts, local: ir.Local) -> Life:
    definition, lives = workspace.locate(local.span), facts.lives
    states, moves = {definition.line: State.LIVE}, Moves(lives.flow)
    lent = lives.loans.mask_of(lambda loan: loan.place.local is local)
    exclusive = lent & lives.loans.mask_of(lambda loan: loan.exclusive)

    def state_of(point: Point, cells: int, loans: int) -> State:
        if loans & lent:
            return State.EXCLUSIVE if loans & exclusive else State.SHARED
        # A tensor that waits to be refilled is live for its shape alone.
        own = bits(cells & lives.flow.cells.of_local(local))
        return State.DEAD if all(moves.may_be_moved(point, 1 << cell) for cell in own) else State.LIVE

    on_reaching: dict[int, State] = {}
    for point, lines in lines_of_points(workspace, lives, definition.file).items():
        before = lives.before[point.number]
        held = lives.loans.before[point.number].loans_of(before)
        on_reaching.setdefault(lines.start, state_of(point, before, held))
        own = [_OF_ACCESS.get(a.kind, State.LIVE) for a in lives.flow.accesses[point.number] if a.place.local is local]
        state = max([state_of(point, live_cells(lives, point), live_loans(lives, point)), *own])
        states.update((line, max(state, states.get(line, State.DEAD))) for line in lines)
    for above, below in pairwise(sorted(states)):  # Lines with no code of their own.
        between = on_reaching.get(below, State.DEAD) if states[above] else State.DEAD
        states.update(dict.fromkeys(range(above + 1, below), between))
    freed = set()
    for event in chain.from_iterable(memory_events(workspace.database, key).values()):
        if event.place.local is local and (where := workspace.locate(event.span)).file == definition.file:
            if isinstance(event, Destruction):
                freed.add(where.end_line if event.is_at_end else where.line)
            elif isinstance(event, Copy) and event.is_elided:
                states[where.line] = State.MOVED
    return Life(local.name, {line: state for line, state in sorted(states.items()) if state}, sorted(freed))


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
    return loans.before[point.number].loans_of(cells) | loans.after[point.number].loans_of(cells)
