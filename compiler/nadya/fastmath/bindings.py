"""Which `let`s a rewrite may see through."""

from collections import Counter

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Float

ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.NEG})


def unforced_bindings(function: ir.Function) -> dict[ir.Local, list[ir.Apply]]:
    """The scalars that come of arithmetic, and are only its operands in the same scope, with those operations.

    Any other use, such as a comparison, a cast or a print, forces the binding: all its uses then see one number.
    """
    made: dict[ir.Local, ir.Apply] = {}
    operations: dict[ir.Local, list[ir.Apply]] = {}
    forced = {function.result}
    for statement in walk.statements(function.body):
        local, value = walk.defined_local(statement), statement.value if isinstance(statement, ir.Let) else None
        # The two versions of a loop share its `let`s. A temporary that gets a value in each branch is forced.
        if local and not (isinstance(value, ir.Apply) and made.setdefault(local, value) is value):
            forced.add(local)
        mentions: Counter[ir.Local] = Counter()
        for node in walk.descendants(statement):
            if isinstance(node, ir.Place):
                mentions[node.local] += 1
            elif isinstance(node, ir.Apply) and node.op in ARITHMETIC and type(node.type) is Float:
                for read in [operand.place.local for operand in node.operands if isinstance(operand, ir.Read)]:
                    mentions[read] -= 1
                    operations.setdefault(read, []).append(node)
        forced.update(+mentions)
    return {
        local: uses
        for local, value in made.items()
        if value.scope and value.op in ARITHMETIC and type(local.type) is Float
        if not local.mutable and local not in forced
        if (uses := operations.get(local)) and all(use.scope == value.scope for use in uses)
    }
