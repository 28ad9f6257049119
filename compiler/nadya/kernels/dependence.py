"""Whether iterations may be reordered. Each question about elements goes to the region test."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.lowered import Choose
from nadya.ir.operations import ACCUMULATING, Op
from nadya.ir.types import Float
from nadya.kernels import indices, trees
from nadya.kernels.nodes import Counter, Loop, Prefetch, Set
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Access, Around, Storage, is_read_of
from nadya.regions.overlap import find_overlap
from nadya.regions.region import Earlier, Region
from nadya.regions.symbolic import NO_FACTS, ZERO, Symbol, at_most, less, variable
from nadya.regions.views import Select, View

_MOST_PAIRS = 400
_MOST_ROUNDS = 8
"""Of lemmas about products. A proof seldom needs more, and each round is slower than the last."""
_ORDERINGS = (Op.LT, Op.GT)


def is_independent(plan: Plan, loop: Loop, around: Around, free: Around = ()) -> bool:
    return carried(plan, loop, around, free) is None


def carried(
    plan: Plan, loop: Loop, around: Around, free: Around = (), excused: Sequence[ir.Local] = ()
) -> Storage | None:
    """Something through which one iteration may depend on another, even in other iterations of the `free` loops.

    The loops `around` it, which do not include those, are in the same iteration for both.
    """
    if loop.hints.independent and not free:  # That says nothing of its totals.
        found: Iterable[Storage] = trees.carried_scalars(loop)
    else:
        found = _carried(plan, loop, loop.body, loop.body, around, free)
    return next((storage for storage in found if storage not in excused), None)


def are_separable(plan: Plan, loop: Loop, first: ir.Block, second: ir.Block, around: Around) -> bool:
    """Whether two parts of a loop's body meet only within one iteration."""
    pairs = (first, second), (second, first)
    return not any(True for ours, theirs in pairs for _ in _carried(plan, loop, ours, theirs, around, ()))


def _carried(
    plan: Plan, loop: Loop, writing: ir.Block, touching: ir.Block, around: Around, free: Around
) -> Iterator[Storage]:
    private, touched = trees.effects_of(loop.body).declared, trees.effects_of(touching).touched
    yield from (local for local in trees.assigned_in(writing) if local not in private and local in touched)
    writes = [access for access in trees.accesses_in(writing) if access.writes and access.array not in private]
    others = trees.accesses_in(touching)
    pairs = [(write, other) for write, other in product(writes, others) if write.array is other.array]
    for write, other in pairs:
        is_same_element = write.indices == other.indices and not indices.mentions(write.indices, [loop.counter])
        if is_same_element or len(pairs) > _MOST_PAIRS or _may_meet(plan, write, other, around, (*free, loop)):
            yield write.array


def are_apart(plan: Plan, first: Access, second: Access, around: Around) -> bool:
    """In one iteration of the loops around both."""
    return not _may_meet(plan, first, second, around, ())


def _may_meet(plan: Plan, first: Access, second: Access, around: Around, varying: Around) -> bool:
    """In different iterations of the last of the `varying` loops, and any of the others."""
    own = {loop.counter: variable(Symbol(loop.counter.name, 1)) for loop in varying}
    known, fixed = NO_FACTS, {loop.counter for loop in around}
    for condition in [value for value, *alternatives in plan.guard.conditions if not alternatives]:
        known = known.given(at_most(ZERO, condition)) if condition.weight < 6 else known

    def region(access: Access) -> Region:
        bounds = [bound for loop in access.around for bound in (loop.start, loop.stop, variable(loop.counter))]
        symbols = [symbol for value in (*access.indices, *bounds) for symbol in value.symbols()]
        names = {s: variable(Symbol(s.name, 1)) for s in symbols if isinstance(s, Counter) and s not in fixed} | own
        facts = known
        for loop in (*around, *varying, *access.around):
            counter, start, stop = (indices.replaced(v, names) for v in (variable(loop.counter), loop.start, loop.stop))
            facts = facts.given(at_most(start, counter)).given(less(counter, stop))
        element = Select(tuple(indices.replaced(index, names) for index in access.indices))
        return Region(View(access.array.extents).then(element, ()), facts)

    earlier = Earlier(1, next(own[varying[-1].counter].symbols()), or_later=True) if varying else None
    if not first.indices:
        return True
    gives_up = plan.guard.has_baffled_solver and not (varying and varying[-1].is_parallel)
    overlap = find_overlap(region(first), region(second), earlier, 1 if gives_up else _MOST_ROUNDS)
    plan.guard.has_baffled_solver |= overlap is not None and overlap.element is None
    return overlap is not None


def exact_reductions(loop: Loop) -> dict[ir.Local, Op]:
    """The scalars from outside whose updates give the same result in any order."""
    nodes = list(walk.nodes_in(loop.body))
    found = {}
    for local in trees.carried_scalars(loop):
        updates = [node.value for node in nodes if type(node) is Set and node.local is local]
        ops = {_combining(value, local) for value in updates}
        reads = sum(is_read_of(node, local) for node in nodes)
        if len(ops) == 1 and (op := ops.pop()) and reads == len(updates):
            found[local] = op
    return found


def reduced_in_lanes(loop: Loop) -> list[ir.Local]:
    """The totals that may be spread over lanes: the exact ones, and those that a scope has given an order."""
    return [*exact_reductions(loop), *(local for local, _ in (loop.order.totals if loop.order else ()))]


def _combining(value: ir.Expr, total: ir.Local) -> Op | None:
    if not isinstance(value, ir.Apply) or (op := Op.ADD if value.op is Op.SUB else value.op) not in ACCUMULATING:
        return None
    if isinstance(value.type, Float) and op not in (Op.MIN, Op.MAX):
        return None
    operands = value.operands[: 1 if value.op is Op.SUB else 2]
    return op if any(is_read_of(operand, total) or _combining(operand, total) is op for operand in operands) else None


def as_extreme(loop: Loop) -> tuple[ir.Local, Op, ir.Expr] | None:
    """If all that the loop does is `if (e > best) best <- e`, or the like: `best`, how `e` is compared with it, `e`."""
    match [statement for statement in loop.body if not isinstance(statement, Prefetch)]:
        case [*lets, ir.If(condition=test, then=[Set(local=best, value=value, declares=False)], otherwise=[])]:
            pass
        case [*lets, Set(local=best, value=Choose() | ir.Apply(op=Op.SELECT) as choice, declares=False)]:
            test, value, kept = (part for part in walk.parts(choice) if isinstance(part, ir.Expr))
            if not is_read_of(kept, best):
                return None
        case _:
            return None
    if not (isinstance(test, ir.Apply) and test.op in _ORDERINGS and trees.are_lets(lets)):
        return None
    is_first = is_read_of(test.operands[0], best)
    others = trees.effects_of([*lets, Set(loop.span, best, value)]).reads
    if best in others or best in trees.effects_of(lets).declared or not is_read_of(test.operands[not is_first], best):
        return None
    is_alike = trees.structure(test.operands[is_first]) == trees.structure(value)
    return (best, _ORDERINGS[(test.op is Op.GT) != is_first], value) if is_alike else None
