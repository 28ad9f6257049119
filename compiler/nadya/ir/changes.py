"""Which integers, extents and borrows a statement may change.

A change through an exclusive borrow counts when that borrow is taken: until its last use, the borrow check lets
nothing else read what it covers.
"""

from collections.abc import Iterable
from typing import TypeAlias

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Tensor

Changes: TypeAlias = dict[ir.Local, set[ir.Path]]


def changes_of(statements: Iterable[ir.Statement]) -> Changes:
    """Not counting their blocks. A tensor's elements are not followed, and its shape lasts."""
    changes: Changes = {}
    for statement in statements:
        places = [statement.place] if isinstance(statement, ir.Assign | ir.Accumulate | ir.Resize) else []
        values = statement.arguments if type(statement) is ir.Call else [getattr(statement, "value", None)]
        for value in values:
            if value and value.type.holds_exclusive:
                borrows = [node for node in walk.descendants(value) if type(node) is ir.Borrow and node.exclusive]
                places += [borrow.place for borrow in borrows if type(borrow.place.type) is not Tensor]
        for place in places:
            if not place.is_view:
                changes.setdefault(place.local, set()).add(place.path)
    return changes


def touches(paths: Iterable[ir.Path], path: ir.Path) -> bool:
    return any(not ir.are_other_fields(other, path) for other in paths)
