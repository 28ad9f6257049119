"""Turns the conditions inside a reduction into a mask of its one update, so that it can be a contraction.

for k: if (c) s <- fma(x[k], w[k], s)    =>    for k: s <- select(c, fma(if (c) x[k] else 0, w[k], s), s)
"""

from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.lowered import Choose
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, F64, I32, I64
from nadya.kernels import trees
from nadya.kernels.nodes import Get, Load, Loop, Set


def predicated(loop: Loop, condition: ir.Expr | None = None) -> Loop | None:
    """None unless it holds just one update, under conditions on indices alone."""
    body = _block(loop.body, condition)
    return None if body is None else walk.changed(loop, body=body)


def is_mask_test(node: ir.Expr) -> bool:
    """A mask is packed as wide as the total, and tested in the update."""
    match node:
        case ir.Apply(op=Op.NE, operands=[ir.Apply(op=Op.CAST, operands=[mask]), ir.Const()]):
            return mask.type is BOOL
    return False


def _block(block: ir.Block, condition: ir.Expr | None) -> ir.Block | None:
    if not block or not trees.are_lets(block[:-1]):
        return None
    *lets, last = (walk.map_parts(s, lambda part: _guarded(part, condition)) for s in block)
    rest: ir.Block | None = None
    match last:
        case Loop():
            rest = [inner] if (inner := predicated(last, condition)) else None
        case ir.If() if not (last.then and last.otherwise) and _is_of_indices(last.condition):
            own = last.condition if last.then else build.negated(last.condition)
            rest = _block(last.then or last.otherwise, build.binary(Op.AND, condition, own) if condition else own)
        case Set(declares=False) if condition:
            mask = build.cast(condition, I64 if last.local.type in (F64, I64) else I32)
            is_wanted = build.binary(Op.NE, mask, ir.Const(mask.type, last.span, 0))
            choice = ir.Apply(last.value.type, last.span, Op.SELECT, [is_wanted, last.value, trees.get(last.local)])
            rest = [walk.changed(last, value=choice)]
        case Set():
            rest = [last]
    return None if rest is None else [*lets, *rest]


def _is_of_indices(condition: ir.Expr) -> bool:
    return not any(isinstance(part, Get | Load) for part in walk.descendants(condition))


def _guarded(value: walk.Node, condition: ir.Expr | None) -> walk.Node:
    def rewrite(node: walk.Node) -> walk.Node:
        if not (condition and isinstance(node, Load)) or node.always_exists:
            return node
        return Choose(node.type, node.span, condition, node, trees.zero(build.temporary(node.type, node.span)))

    return trees.transformed_part(value, rewrite)
