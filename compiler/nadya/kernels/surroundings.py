"""What the statements before a kernel tell about the locals that it uses."""

from collections import ChainMap
from typing import NamedTuple, TypeVar

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import IDX, Tensor, is_subview

T = TypeVar("T")


class Surroundings(NamedTuple):
    definitions: ChainMap[ir.Local, ir.Expr]
    """Of indices and subviews, in terms that still mean the same."""
    shapes: ChainMap[ir.Local, list[ir.Expr]]
    equals: ChainMap[ir.Local, ir.Expr]
    parameters: dict[ir.Local, ir.Layout | None]
    own: set[ir.Local] | None = None
    """In a parallel loop, the locals that no other thread has."""
    one_thread: bool = False
    """In a loop that asks for that."""
    depth: int = 0
    """How many `for` loops are around it."""

    def nested(self) -> "Surroundings":
        return Surroundings(_child(self.definitions), _child(self.shapes), _child(self.equals), *self[3:])

    def learn(self, statement: ir.Statement) -> None:
        if isinstance(statement, ir.Let):
            local, value = statement.local, statement.value
            if isinstance(value, low.Allocate) and _keeps_shape(local) and all(map(_lasts, value.extents)):
                self.shapes[local] = list(value.extents)
            elif (local.type is IDX or is_subview(local.type)) and local.is_fixed and _lasts(value):
                self.definitions[local] = value
        elif isinstance(statement, ir.ExpectShape):
            place = statement.place
            if not place.is_view and _has_lasting_shape(place) and all(map(_lasts, statement.extents)):
                self.shapes.setdefault(place.local, list(statement.extents))
        elif isinstance(statement, low.Check):
            self._learn_equalities(statement.condition)

    def _learn_equalities(self, condition: ir.Expr) -> None:
        if isinstance(condition, ir.Apply) and condition.op is Op.AND:
            for part in condition.operands:
                self._learn_equalities(part)
        elif isinstance(condition, ir.Apply) and condition.op is Op.EQ and _lasts(condition):
            for side, other in (condition.operands, condition.operands[::-1]):
                if (local := walk.local_read_by(side)) and local.type is IDX:
                    self.equals[local] = other

    def may_share_elements(self, first: ir.Place, second: ir.Place) -> bool:
        """Of two different tensors that are not subviews with a known definition."""
        return not (self._is_original(first) and self._is_original(second))

    def _is_original(self, place: ir.Place) -> bool:
        """A tensor of the function's own, or one that the caller has proved apart from its other arguments."""
        is_lent = place.local in self.parameters and place.local.is_fixed and ir.DEREF not in place.steps[1:]
        return place.is_direct or is_lent


def _child(known: ChainMap[ir.Local, T]) -> ChainMap[ir.Local, T]:
    """Without an empty level, so that a lookup in a long chain of `else if`s stays quick."""
    return (known if known.maps[0] else known.parents).new_child()


def _keeps_shape(local: ir.Local) -> bool:
    return isinstance(local.type, Tensor) and not local.changed_through_borrow


def _has_lasting_shape(place: ir.Place) -> bool:
    return _keeps_shape(place.local) or (is_subview(place.local.type) and place.local.is_fixed)


def _lasts(value: ir.Expr) -> bool:
    def lasts(node: walk.Node) -> bool:
        if isinstance(node, ir.Extent | ir.Borrow):
            return _has_lasting_shape(node.place)
        if isinstance(node, ir.Read):
            return not node.place.steps and node.place.local.is_fixed
        return not isinstance(node, ir.Expr) or isinstance(node, ir.Const | ir.Apply)

    return all(map(lasts, walk.descendants(value)))
