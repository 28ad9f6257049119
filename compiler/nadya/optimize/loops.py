"""Questions about loops that several passes ask."""

from collections.abc import Callable

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Reference, Tensor

Innermost = ir.For | low.BlockedSum


def rewrite_innermost(function: ir.Function, rewrite: Callable[[Innermost], list[ir.Statement]]) -> ir.Function:
    """Replace each loop that holds no other."""

    def rewrite_block(block: ir.Block) -> ir.Block:
        return [new for statement in block for new in rewrite_statement(statement)]

    def rewrite_statement(statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, low.BlockedSum) or (isinstance(statement, ir.For) and not walk.holds_loop(statement)):
            return [statement] if statement.hints.cold else rewrite(statement)
        return [walk.map_blocks(statement, rewrite_block)]

    return walk.with_body(function, rewrite_block(function.body))


def statements_in(loop: Innermost) -> list[ir.Statement]:
    return list(walk.statements(loop.body)) if isinstance(loop, ir.For) else [loop]


def changed_in(loop: Innermost) -> set[ir.Local]:
    """The locals that the loop defines or assigns. Writing an element does not change a tensor's local."""
    if isinstance(loop, low.BlockedSum):
        return set(loop.indices[-1:])
    changed = {loop.variable}
    for statement in walk.statements(loop.body):
        if local := walk.defined_local(statement):
            changed.add(local)
        elif isinstance(statement, ir.Assign) and statement.place.is_direct:
            changed.add(statement.place.local)
    return changed


def is_invariant_base(place: ir.Place, changed: set[ir.Local]) -> bool:
    """Is the scalar, or the position and shape of the tensor, at the place's base the same in every iteration?"""
    if place.local in changed or place.local.changed_through_borrow or place.may_be_absent:
        return False
    type_ = place.local.type
    for step in place.base_steps:
        if isinstance(type_, Reference) and type_.exclusive and not isinstance(type_.target, Tensor):
            return False
        type_ = ir.type_after(step, type_)
    return True
