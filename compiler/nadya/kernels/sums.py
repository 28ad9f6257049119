"""A float `sum` as loops, in the blocked order that docs/language.md defines. Its blocks are independent."""

from collections.abc import Sequence

from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import SUM_BLOCK, SUM_LANES, Op
from nadya.ir.types import Scalar
from nadya.kernels import costs, indices, trees
from nadya.kernels.nodes import Array, Create, Loop, Put, Set
from nadya.kernels.numbering import part_of_nest
from nadya.regions.symbolic import ZERO, Value, constant

_MOST_LEVELS = 48


def blocked_sum(loops: Sequence[Loop], element: ir.Expr, room: Sequence[Value]) -> tuple[list[ir.Statement], ir.Expr]:
    """Of `element` over the counters of these loops, which start at 0 and never count more than `room`."""
    span, number, count = loops[0].span, element.type, trees.total_count(loops)
    assert isinstance(number, Scalar)
    blocks, most = (indices.larger(indices.divided_up(n, SUM_BLOCK), 1) for n in (count, trees.element_count(room)))
    totals, gathered = Array("totals", number, (most,)), Array("block", number, (constant(SUM_BLOCK),))
    # A block may span rows, and the last few elements are added one by one.
    is_gathered = len(loops) > 1 or costs.is_heavy([element])

    def add_block(block: Value) -> ir.Block:
        first, total = block * SUM_BLOCK, build.temporary(number, span, mutable=True)
        length = indices.smaller(count - first, SUM_BLOCK)
        dealt = indices.divided(length, constant(SUM_LANES)) * SUM_LANES

        def add(at: Value) -> ir.Block:
            value = trees.transformed_part(element, trees.substitution({loops[0].counter: first + at}))
            value = trees.load(gathered, [at], span) if is_gathered else value
            return [Set(span, total, build.binary(Op.ADD, trees.get(total), value))]

        gather = part_of_nest(loops, first, first + length, lambda at: [Put(span, gathered, (at - first,), element)])
        return [
            *([Create(span, gathered), gather] if is_gathered else []),
            Set(span, total, ir.Const(number, span, 0.0), declares=True),
            trees.counting(span, ZERO, dealt, add, order=ir.Order(((total, Op.ADD),), (SUM_LANES,)), is_whole=True),
            trees.counting(span, dealt, length, add, hints=trees.COLD),
            Put(span, totals, (block,), trees.get(total)),
        ]

    def add_pairs(level: Value) -> ir.Block:
        gap = indices.applied(indices.POWER_OF_TWO, level)

        def add(pair: Value) -> ir.Block:
            left, right = (trees.load(totals, [pair * gap * 2 + offset], span) for offset in (ZERO, gap))
            return [Put(span, totals, left.indices, build.binary(Op.ADD, left, right))]

        return [trees.counting(span, ZERO, indices.divided_up(blocks - gap, gap * 2), add, hints=trees.COLD)]

    statements: list[ir.Statement] = [
        Create(span, totals),
        trees.counting(span, ZERO, blocks, add_block),
        trees.counting(span, ZERO, indices.smaller(blocks - 1, _MOST_LEVELS), add_pairs, hints=trees.COLD),
    ]
    return statements, trees.load(totals, [ZERO], span)
