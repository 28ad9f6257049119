"""Lets `+` take over a string that dies with it, so that building one in a loop takes linear time.

t = s + "a"; Drop(s)    =>    t = Move(s) + "a"; Drop(s)
"""

from collections.abc import Container

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import STRING, Scalar

_FARTHEST_END = 64
"""In statements."""
_GOING_ON = ir.Let, ir.Assign, ir.Drop, ir.Call, ir.If, ir.Scope
"""They reach only the places that they name, and do not jump."""


def append_in_place(function: ir.Function) -> ir.Function:
    lent = {local for local in function.parameters if local.is_fixed}

    def rewritten(block: ir.Block) -> ir.Block:
        result = [walk.map_blocks(statement, rewritten) for statement in block]
        for at, statement in enumerate(block):
            match statement:
                case ir.Let(value=ir.Apply(operands=[ir.Read() as left, right]) as join) if join.type is STRING:
                    if _ends_unseen(left.place, block[at + 1 : at + _FARTHEST_END], lent):
                        taking = walk.changed(join, operands=[ir.Move(STRING, left.span, left.place), right])
                        result[at] = walk.changed(statement, value=taking)
        return result

    return walk.with_body(function, rewritten(function.body))


def _ends_unseen(string: ir.Place, later: ir.Block, lent: Container[ir.Local]) -> bool:
    """Whether these statements destroy it before any can have read it."""
    for statement in () if string.may_be_absent else later:
        inside = list(walk.statements([statement]))
        if not all(isinstance(own, _GOING_ON) for own in inside):
            return False
        ends = isinstance(statement, ir.Assign | ir.Drop) and walk.are_alike(statement.place, string)
        others = [part for own in inside for part in walk.parts(own) if not (ends and isinstance(part, ir.Place))]
        if not all(_is_apart(place, string, lent) for place in walk.places(others)):
            return False
        if ends:
            return True
    return False


def _is_apart(place: ir.Place, string: ir.Place, lent: Container[ir.Local]) -> bool:
    """Only a borrow that the function has made itself can be another name for what it is about to replace."""
    if place.type is not STRING:
        return isinstance(place.type, Scalar)
    if ir.DEREF in place.steps[1:] or (ir.DEREF in place.steps and place.local not in lent):
        return False
    return place.local is not string.local or ir.are_other_fields(place.path, string.path)
