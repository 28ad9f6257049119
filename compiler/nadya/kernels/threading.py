"""Marks the loops whose iterations threads may share. Whether there is enough work is decided at run time."""

from functools import partial

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import carried, is_independent
from nadya.kernels.distribution import distributed, split_off_recurrence
from nadya.kernels.guards import Refusal
from nadya.kernels.nodes import LEAST_WORK_FOR_THREADS, WORK_PER_CYCLE, Define, Loop, Naming, Threads
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ZERO, Symbol, Value, constant

THREADED = "Threads share its iterations when there is enough work."

_MOST_ALTERNATIVES = 2
_BLOCK_OF_SUBTOTALS = 4096
_SMALLEST_GRAIN = 256
"""Of an innermost loop, so that threads seldom write to one cache line."""


def thread_loops(plan: Plan, block: ir.Block) -> ir.Block:
    return trees.map_loops(block, partial(_outermost, plan)) if plan.may_thread else block


def _outermost(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    has_loops = bool(trees.loops_in(loop.body))
    if loop.threads or loop.order or (len(around) > 1 and not has_loops and not loop.is_parallel):
        return [loop]
    if loop.hints == trees.AS_IT_IS and not loop.is_parallel:
        return [loop]  # A contraction that is too small.
    tie = None if loop.hints == trees.SERIAL else carried(plan, loop, around)
    if tie and loop.is_parallel:
        raise Refusal("only the checker can tell that its iterations are independent")
    if not tie and loop.hints != trees.SERIAL:
        threaded = _threaded(plan, _MOST_ALTERNATIVES, loop, around)
        if threaded.threads and not loop.is_parallel:
            plan.note(loop.span, THREADED)
        return [threaded]
    if loop.lanes or loop.copies or _is_small(loop):
        return [loop]
    if tie and has_loops and (blocks := _with_subtotals(plan, loop, around)):
        loop = blocks
    elif tie and has_loops and tie.name:
        plan.note(loop.span, f"Not threaded: an iteration may depend on an earlier one through `{tie.name}`.")
    return [trees.inside(loop, partial(_outermost, plan), around)]


def _threaded(plan: Plan, alternatives: int, loop: Loop, around: Around) -> Loop:
    """It may have too few iterations, so some loops inside it are marked too."""

    def alternative(inner: Loop, outside: Around) -> ir.Block:
        is_free = trees.loops_in(inner.body) and not inner.threads and inner.hints not in (trees.SERIAL, trees.AS_IT_IS)
        return [
            _threaded(plan, alternatives - 1, inner, outside)
            if is_free and is_independent(plan, inner, outside)
            else inner
        ]

    if _is_small(loop):
        return loop
    work = constant(LEAST_WORK_FOR_THREADS) if loop.is_parallel else _work(loop, {}, None, 1)
    grain = loop.copies[0] if loop.copies else max((*loop.lanes.widths, loop.lanes.tail)) if loop.lanes else 1
    if not (trees.loops_in(loop.body) or loop.is_parallel):
        grain *= -(-_SMALLEST_GRAIN // grain)
    if alternatives and not (loop.lanes or loop.copies):
        loop = trees.inside(loop, alternative, around)
    return walk.changed(loop, threads=Threads(work, grain))


def _is_small(loop: Loop) -> bool:
    work = _work(loop, {}, None, 1).known
    return work is not None and work < LEAST_WORK_FOR_THREADS and not loop.is_parallel


def _with_subtotals(plan: Plan, loop: Loop, around: Around) -> Loop | None:
    """If its inner loops compute terms that are only then added up, those can be computed on any threads."""
    parts = split_off_recurrence(loop, lambda part: is_independent(plan, part, around))
    if not parts or trees.loops_in(parts[1]) or not trees.loops_in(parts[0]):
        return None
    if not (blocks := distributed(plan, loop, parts, _BLOCK_OF_SUBTOTALS, around)):
        return None
    *others, last = blocks.body
    return walk.changed(blocks, body=[*others, walk.changed(last, hints=trees.COLD)])


def _work(loop: Loop, middles: dict[Symbol, Value], lane: Symbol | None, width: int) -> Value:
    """An inner loop is taken to be as long as it is halfway through the outer ones."""
    if loop.lanes:
        lane, width = loop.counter, costs.native_width(loop.lanes)
    start, count = (indices.replaced(value, middles) for value in (loop.start, loop.count))
    middle = start + indices.divided(count - 1, constant(2))
    inner = middles | {loop.counter: middle if middle.weight <= indices.HEAVIEST else ZERO}

    def of_block(block: ir.Block) -> Value:
        total = ZERO
        for statement in block:
            if isinstance(statement, Naming):
                inner[statement.symbol] = (
                    indices.replaced(statement.value, inner) if type(statement) is Define else ZERO
                )
            elif not isinstance(statement, Loop):
                total += round(WORK_PER_CYCLE * costs.cycles_of(statement, lane, width) / width)
                total += sum(map(of_block, walk.blocks(statement)), ZERO)
            elif not statement.hints.cold:
                total += statement.threads.work if statement.threads else _work(statement, inner, lane, width)
        return indices.replaced(total, inner)

    return indices.larger(count, 0) * indices.larger(of_block(loop.body) + (1 if lane else WORK_PER_CYCLE), 0)
