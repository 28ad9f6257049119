"""Replaces each run of loops that can be a kernel by its optimised form. Runs once calls are inlined.

A loop that cannot be one stays as it is, and its body is searched in turn.
"""

from collections import ChainMap, Counter
from itertools import zip_longest

from nadya.diagnostics.model import Span
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import trees
from nadya.kernels.assembly import assemble
from nadya.kernels.dependence import is_independent
from nadya.kernels.extraction import Extraction
from nadya.kernels.guards import Refusal
from nadya.kernels.nodes import Array
from nadya.kernels.plan import Note, Plan
from nadya.kernels.schedule import schedule
from nadya.kernels.surroundings import Surroundings
from nadya.optimize.likely_layouts import Side
from nadya.regions.symbolic import Value
from nadya.targets import Target

# The passes compare statements in pairs, so these keep compile time linear in the size of a function.
_MOST_STATEMENTS, _MOST_NESTS, _MOST_NODES = 300, 12, 6000
_DEEPEST_NEST = 12
_LOOPS = (ir.For, low.Fork, low.BlockedSum)


def form_kernels(
    function: ir.Function, target: Target, note: Note, sides: list[Side], focus: Span | None = None
) -> ir.Function:
    """`sides` is given those of the products that it packs. With a `focus`, only the notes on that text are wanted."""
    former = Former(function, target, note, sides, focus)
    return walk.with_body(function, former.block(function.body, surroundings_of(function)))


def surroundings_of(function: ir.Function) -> Surroundings:
    return Surroundings(ChainMap(), ChainMap(), ChainMap(), dict(zip_longest(function.parameters, function.layouts)))


class Former:
    """For a CPU. The GPU's replaces `extraction`, `formed`, `optimised`, `inside` and `explain`."""

    extraction = Extraction

    def __init__(
        self, function: ir.Function, target: Target, note: Note, sides: list[Side], focus: Span | None
    ) -> None:
        self._target, self._note, self._sides, self._focus = target, note, sides, focus
        self._mentions = walk.count_mentions(function.body) + Counter([function.result])

    def block(self, block: ir.Block, surroundings: Surroundings) -> ir.Block:
        surroundings, position = surroundings.nested(), 0
        result: list[ir.Statement] = []
        barren = 0
        """No kernel starts before this position."""
        end = next((at + 1 for at in reversed(range(len(block))) if self._is_in_focus(block[at : at + 1])), 0)
        while position < end:
            statement = block[position]
            if position >= barren and _may_start_kernel(statement):
                run, reach = self._longest_run(block[position : position + _MOST_STATEMENTS], surroundings)
                if kernel := self.formed(run, surroundings):
                    result, position = result + kernel[0], position + kernel[1]
                    continue
                barren = position + (1 if run else reach)
            result += self._inside_if_in_focus(statement, surroundings)
            surroundings.learn(statement)
            position += 1
        return [*result, *block[position:]]

    def _inside_if_in_focus(self, statement: ir.Statement, surroundings: Surroundings) -> ir.Block:
        """All of a statement in focus counts, since what is inlined in it has other spans."""
        if not self._is_in_focus([statement]):
            return [statement]
        focus = self._focus
        self._focus = None if focus and focus.holds(statement.span) else focus
        inside = self.inside(statement, surroundings)
        self._focus = focus
        return inside

    def _is_in_focus(self, block: ir.Block) -> bool:
        return self._focus is None or any(self._focus.holds(statement.span) for statement in walk.statements(block))

    def inside(self, statement: ir.Statement, surroundings: Surroundings) -> ir.Block:
        """For a statement that is in no kernel."""
        if isinstance(statement, ir.For) and statement.hints.cold:
            return [statement]
        if isinstance(statement, ir.For) and statement.hints.one_thread:
            surroundings = surroundings._replace(one_thread=True)
        if isinstance(statement, ir.For):
            surroundings = surroundings._replace(depth=surroundings.depth + 1)
        if isinstance(statement, low.Fork):
            own = {local for local in map(walk.defined_local, walk.statements(statement.body)) if local}
            surroundings = surroundings._replace(own=own.union(dict(statement.order.totals if statement.order else ())))
        return [walk.map_blocks(statement, lambda inner: self.block(inner, surroundings))]

    def _longest_run(self, block: ir.Block, surroundings: Surroundings) -> tuple[ir.Block, int]:
        """It ends with a loop, or with a Drop after one. And how many statements could be part of a kernel."""
        kernel, end, nests, nodes = self.extraction(surroundings, block[0].span), 0, 0, 0
        for at, statement in enumerate(block):
            is_nest = any(isinstance(inner, _LOOPS) for inner in walk.statements([statement]))
            nests, nodes = nests + is_nest, nodes + sum(1 for _ in walk.nodes_in([statement]))
            try:
                if nests > _MOST_NESTS or nodes > _MOST_NODES or _depth(statement) > _DEEPEST_NEST:
                    raise Refusal("it is too large")
                kernel.add(statement)
            except Refusal as refusal:
                if not at:
                    self.explain(statement, refusal)
                return block[:end], at
            end = at + 1 if is_nest or (end and isinstance(statement, ir.Drop)) else end
        return block[:end], len(block)

    def formed(self, run: ir.Block, surroundings: Surroundings) -> tuple[list[ir.Statement], int] | None:
        """And how many statements it stands for."""
        if not any(isinstance(statement, _LOOPS) for statement in walk.statements(run)):
            return None
        inside = walk.count_mentions(run)
        defined = [walk.defined_local(s) if not isinstance(s, ir.For) else None for s in walk.statements(run)]
        lasting = {local for local in defined if local and self._mentions[local] > inside[local]}
        kernel = self.extraction(surroundings, run[0].span, lasting)
        try:
            for at, statement in enumerate(run):
                kernel.add(statement)
                if not kernel.can_hand_on(statement):
                    return self.formed(run[:at], surroundings)
            plan, keep_notes = kernel.finish(self._target, self._note).trying()
            statements = self.optimised(plan, kernel, run) if self._is_in_focus(run) else list(run)
        except Refusal as refusal:
            self.explain(run[0], refusal)
            return None
        keep_notes()
        self._explain_checks(run, kernel)
        for product in plan.products:
            self._note_side(kernel, True, product.rows, product.rights)
            self._note_side(kernel, False, product.columns, product.lefts)
        return statements, len(run)

    def optimised(self, plan: Plan, kernel: Extraction, run: ir.Block) -> list[ir.Statement]:
        parallel = [(loop, around) for loop, around in trees.loops_with_around(kernel.body) if loop.is_parallel]
        if not all(is_independent(plan, *pair) for pair in parallel):
            raise Refusal("only the checker can tell that its iterations are independent")
        return assemble(plan, kernel, schedule(plan, kernel.body), run)

    def _note_side(self, kernel: Extraction, is_rows: bool, count: Value, others: list[Array]) -> None:
        symbols = list(dict.fromkeys(count.symbols()))
        holder = kernel.holders.get(symbols[0]) if len(symbols) == 1 else None
        if holder and isinstance(extent := kernel.entry[holder], ir.Extent) and not extent.place.is_view:
            locals_ = [array.place.local for array in others if array.place]
            self._sides.append(Side(is_rows, extent.place.local, extent.axis, locals_))

    def explain(self, statement: ir.Statement, refusal: Refusal) -> None:
        if isinstance(statement, ir.For | low.BlockedSum):
            self._note(statement.span, f"Left in its order, and not threaded unasked, since {refusal}.")

    def _explain_checks(self, run: ir.Block, kernel: Extraction) -> None:
        guard = kernel.guard
        are_tested = guard.conditions or guard.trials or guard.tests
        sentence = "Its checks are made once, before it starts." if are_tested else "It needs no checks."
        for loop in [s for s in run if isinstance(s, low.Fork) or (isinstance(s, ir.For) and s.variable.name)]:
            self._note(loop.span, sentence)


def _may_start_kernel(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.For | low.BlockedSum):
        return not statement.hints.cold
    return isinstance(statement, low.Fork) or (isinstance(statement, ir.Let) and type(statement.value) is low.Allocate)


def _depth(statement: ir.Statement) -> int:
    inner = (_depth(part) for block in walk.blocks(statement) for part in block)
    return isinstance(statement, ir.For) + max(inner, default=0)
