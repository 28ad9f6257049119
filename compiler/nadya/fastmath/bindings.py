"""Which `let`s a rewrite may see through."""

from collections import Counter

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Float

ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.NEG})


def unforced_bindings(function: ir.Function) -> dict[ir.Local, list[ir.Apply]]:
    """The scalars that are only ever operands of arithmetic in the scope that made them, with those operations.

    Any other use, such as a comparison, a cast or a print, forces the binding: all its uses then see one number.
    """
    made: dict[ir.Local, ir.Apply] = {}
    operations: dict[ir.Local, list[ir.Apply]] = {}
    mentions: Counter[ir.Local | None] = Counter([function.result])
    for statement in walk.statements(function.body):
        mentions[walk.defined_local(statement)] += 1
        is_scalar = isinstance(statement, ir.Let) and type(statement.local.type) is Float
        if is_scalar and isinstance(statement, ir.Let) and isinstance(statement.value, ir.Apply):
            made[statement.local] = statement.value
        for node in walk.descendants(statement):
            if isinstance(node, ir.Place):
                mentions[node.local] += 1
            elif isinstance(node, ir.Apply) and node.op in ARITHMETIC and type(node.type) is Float:
                for local in [operand.place.local for operand in node.operands if isinstance(operand, ir.Read)]:
                    operations.setdefault(local, []).append(node)
    return {
        local: uses
        for local, value in made.items()
        if value.scope and not local.mutable and (uses := operations.get(local))
        if mentions[local] == 1 + len(uses) and all(use.scope == value.scope for use in uses)
    }
