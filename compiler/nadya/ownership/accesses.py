"""What each statement does to which places, and the cells that liveness is tracked by."""

from enum import Enum
from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Tuple, leaves
from nadya.records import record


class Kind(Enum):
    """Each value completes "… is ___ here"."""

    SHAPE = "measured"
    READ = "read"
    MOVE = "moved"
    SHARE = "borrowed"
    TAKE = "borrowed exclusively"
    WRITE = "written"


@record
class Access:
    kind: Kind
    place: ir.Place
    span: Span
    cells: int
    """A bit for each cell that the place covers or is reached through."""
    expr: ir.Expr | None

    @property
    def replaces_cells(self) -> bool:
        """Does it give its cells new values, whatever they held?"""
        return self.kind is Kind.WRITE and self.place.is_owned


class Cell(NamedTuple):
    """A local, or a part of a tuple that is no tuple itself. Each lives, moves and holds loans on its own."""

    local: ir.Local
    fields: tuple[int, ...]


class Cells:
    def __init__(self) -> None:
        self.all: list[Cell] = []
        self.owning = self.borrowing = 0
        self._first: dict[ir.Local, int] = {}

    def of_local(self, local: ir.Local) -> int:
        return ((1 << len(leaves(local.type))) - 1) << self._first_of(local)

    def of_place(self, place: ir.Place) -> int:
        first, type_ = self._first_of(place.local), place.local.type
        if type(type_) is not Tuple:
            return 1 << first
        for step in place.steps:
            if type(step) is not ir.Field or type(type_) is not Tuple:
                break
            first += sum(len(leaves(item)) for item in type_.items[: step.index])
            type_ = type_.items[step.index]
        return ((1 << len(leaves(type_))) - 1) << first

    def _first_of(self, local: ir.Local) -> int:
        first = self._first.get(local)
        if first is None:
            first = self._first[local] = len(self.all)
            for fields, type_ in leaves(local.type):
                if type_.owns_memory and local.role is not ir.Role.CONSTANT:
                    self.owning |= 1 << len(self.all)
                if type_.holds_borrow:
                    self.borrowing |= 1 << len(self.all)
                self.all.append(Cell(local, fields))
        return first


def bits(mask: int) -> list[int]:
    """The positions of the bits that are set, lowest first."""
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def accesses_of(statement: ir.Statement, cells: Cells) -> list[Access]:
    """In the order in which they take effect: values are read, then loans start, then the target is written."""
    reads: list[Access] = []
    borrows: list[Access] = []

    def visit(node: walk.Node) -> None:
        if type(node) is ir.Apply:
            for operand in node.operands:
                visit(operand)
        elif isinstance(node, ir.PlaceExpr):
            place = node.place
            if place.steps:
                visit(place)
            if type(node) is ir.Borrow:
                kind = Kind.TAKE if node.exclusive else Kind.SHARE
                borrows.append(Access(kind, place, node.span, cells.of_place(place), node))
            else:
                reads.append(Access(_KINDS[type(node)], place, node.span, cells.of_place(place), node))
        elif type(node) is not ir.Const and node is not ir.DEREF:
            for part in walk.parts(node):
                visit(part)

    visit(statement)
    reads += borrows
    if type(statement) is ir.Assign or type(statement) is ir.Store:
        reads.append(Access(Kind.WRITE, statement.place, statement.span, cells.of_place(statement.place), None))
    elif type(statement) is ir.ExpectShape:
        reads.append(Access(Kind.SHAPE, statement.place, statement.span, cells.of_place(statement.place), None))
    return reads


_KINDS: dict[type[ir.Expr], Kind] = {ir.Read: Kind.READ, ir.Move: Kind.MOVE, ir.Extent: Kind.SHAPE}
