"""Turns consecutive lowered statements into a kernel and its guard, or says what stands in the way."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations, product

from nadya.diagnostics.model import Span
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.lowered import Choose
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, IDX, Scalar, Tensor
from nadya.kernels import indices, trees
from nadya.kernels.bindings import Bindings
from nadya.kernels.guards import Refusal
from nadya.kernels.nodes import Affine, Array, Counter, Loop, Set
from nadya.kernels.plan import Note, Plan
from nadya.kernels.sums import blocked_sum
from nadya.kernels.surroundings import Surroundings
from nadya.regions.symbolic import ONE, ZERO, Symbol, Value, variable
from nadya.targets import Target

_OBSTACLES: dict[type[ir.Statement], str] = {
    ir.Print: "it prints",
    ir.Loop: "it holds a `while` loop",
    ir.Fail: "it holds an `except`",
    ir.Resize: "it resizes a vector",
    ir.Foreign: "it does input or output",
    low.Fork: "it holds a parallel reduction",
    **dict.fromkeys((ir.Break, ir.Continue, ir.Return), "it may end early"),
}


class Extraction(Bindings):
    """After a Refusal it is of no more use."""

    def __init__(self, surroundings: Surroundings, span: Span, lasting: Container[ir.Local] = ()) -> None:
        super().__init__(surroundings, span, lasting)
        self.dropped: dict[ir.Local, None] = {}
        self._one_thread = False

    def add(self, statement: ir.Statement) -> None:
        targets = [s.place for s in walk.statements([statement]) if isinstance(s, ir.Assign)]
        self.assigned.update(place.local for place in targets if not place.steps)
        added = self._statement(statement)
        if trees.loops_in(added):
            one_thread = any(isinstance(s, ir.For) and s.hints.one_thread for s in walk.statements([statement]))
            if one_thread != self._one_thread and trees.loops_in(self.body):
                raise Refusal("it is threaded otherwise than the loop before it")
            self._one_thread = one_thread
        self._check_sharing(effects := trees.effects_of(added), statement)
        self._earlier.reads.update(effects.reads)
        self._earlier.writes.update(effects.writes)
        self.body += added
        self._tallies.require_room(self.body)

    def can_hand_on(self, statement: ir.Statement) -> bool:
        """Whether what it has just defined can be given to the code after the kernel, if that needs it."""
        defined = [s.local for s in walk.statements([statement]) if isinstance(s, ir.Let) and s.local in self.lasting]
        inner = {
            s.local
            for loop in walk.statements([statement])
            if isinstance(loop, ir.For)
            for s in walk.statements(loop.body)
            if isinstance(s, ir.Let)
        }
        return all(local in self.made or (local, ()) in self.values or local in inner for local in defined)

    def finish(self, target: Target, note: Note) -> Plan:
        canonical = self.guard.canonical
        self.body = trees.transformed(self.body, lambda node: trees.with_values(node, canonical))
        arrays = [storage for storage in trees.effects_of(self.body).touched if isinstance(storage, Array)]
        for array in arrays:
            array.extents = tuple(map(canonical, array.extents))
        places = {array: array.place for array in arrays if array.place}
        dying = [
            array
            for array, place in places.items()
            if place.local in self.dropped
            and not place.steps
            and not any(self.surroundings.may_share_elements(place, other) for other in places.values())
        ]
        lasting = {array for local, array in self.made.items() if local in self.lasting}
        pairs = permutations([array for array in places if array in self._earlier.writes], 2)
        overlapping = {a for a, b in pairs if self.surroundings.may_share_elements(places[a], places[b])}
        is_shared = self.surroundings.own is not None
        has_parallel = any(loop.is_parallel for loop in trees.loops_in(self.body))
        is_short = self.surroundings.depth > 1 and len(trees.loops_in(self.body)) == 1
        stays = self._one_thread or self.surroundings.one_thread or is_short
        may_thread = not is_shared and (has_parallel or not stays)
        return Plan(target, self.guard, lasting, dying, {}, is_shared, note, [], overlapping, may_thread, is_short)

    def _check_sharing(self, effects: trees.Effects, statement: ir.Statement) -> None:
        """Within a loop of the text, each borrow that it uses is live throughout, so the checker has kept them apart.

        A loan may end between two statements. And a store may read each element that it writes, by another name.
        """

        def sharing(written: dict[trees.Storage, None], touched: dict[trees.Storage, None]) -> Iterator[Array]:
            for first, second in product(written, touched):
                if isinstance(first, Array) and isinstance(second, Array) and first is not second:
                    places = first.place, second.place
                    if places[0] and places[1] and self.surroundings.may_share_elements(places[0], places[1]):
                        yield from (first, second)

        if any(sharing(effects.writes, self._earlier.touched)) or any(sharing(self._earlier.writes, effects.reads)):
            raise Refusal("it may touch the elements of an earlier loop by another name")
        if not (isinstance(statement, ir.For) and statement.variable.name):
            for array in sharing(effects.writes, effects.touched):
                array.is_alone = False
                if not isinstance(statement, ir.For | ir.Assign):
                    raise Refusal("two of its tensors may share elements")

    def _block(self, block: ir.Block, ends_iteration: bool = False) -> list[ir.Statement]:
        outer = self.values, self.views, self._is_outermost
        self.values, self.views, self._is_outermost = dict(self.values), dict(self.views), False
        result: list[ir.Statement] = []
        for position, statement in enumerate(block):
            if ends_iteration and isinstance(statement, ir.Continue):
                break
            if ends_iteration and (rest := _skipped_by_continue(statement, block[position + 1 :])):
                result += self._branch(rest, ends_iteration=True)
                break
            result += self._statement(statement)
        self.values, self.views, self._is_outermost = outer
        return result

    def _statement(self, statement: ir.Statement) -> list[ir.Statement]:
        match statement:
            case ir.Let():
                return self._let(statement)
            case ir.Assign():
                return [self._assign(statement)]
            case ir.If():
                return self._branch(statement)
            case ir.For():
                return [self._loop(statement)]
            case low.Fork(body=[ir.For() as loop], merge=[], order=None):
                whole = walk.changed(loop, start=statement.start, stop=statement.stop, step=statement.step)
                return [walk.changed(self._loop(whole), is_parallel=True)]
            case low.BlockedSum():
                return self._sum(statement)
            case low.Check():
                self.require(self.expression(statement.condition))
            case ir.ExpectShape():
                is_certain = statement.assumed and self._is_outermost
                for actual, declared in zip(self.view(statement.place).shape, statement.extents):
                    (self.guard.learn_equal if is_certain else self.guard.require_equal)(self.index(declared), actual)
            case ir.Drop(place=ir.Place(steps=(), type=Tensor(), local=local)):
                if self._is_outermost:
                    self.dropped[local] = None
                elif local in self.made or local not in self.defined:
                    raise Refusal("it frees a tensor from outside")
            case ir.Call():
                raise Refusal(f"it calls `{statement.name}`, which is not inlined")
            case _:
                raise Refusal(_OBSTACLES.get(type(statement), "it frees something other than a tensor"))
        return []

    def _branch(self, branch: ir.If, ends_iteration: bool = False) -> list[ir.Statement]:
        condition = self._condition(branch.condition)
        for holds, block in (True, branch.otherwise), (False, branch.then):
            if block and isinstance(block[-1], ir.Fail):
                self.require(condition, holds)
                condition = ir.Const(BOOL, branch.span, holds)
        if isinstance(condition, ir.Const) and not ends_iteration:
            taken = branch.then if condition.value else branch.otherwise
            if not self._is_outermost:
                return [new for statement in taken for new in self._statement(statement)]
            for statement in taken:
                self.add(statement)
            return []
        joined = [local for local in _defined_by(branch.then) if local in _defined_by(branch.otherwise)]
        joined = [local for local in joined if local not in self._joined and isinstance(local.type, Scalar)]
        declared = [new for local in joined for new in self._bind(local, (), trees.zero(local), changes=True)]
        self._joined.update(joined)
        self.defined.update(joined)
        with self.guard.given(condition, True):
            then = self._block(branch.then, ends_iteration)
        with self.guard.given(condition, False):
            otherwise = self._block(branch.otherwise, ends_iteration)
        self._joined.difference_update(joined)
        match declared, then, otherwise:
            case [Set() as let], [Set() as first], [Set() as second] if let.local is first.local is second.local:
                value = Choose(let.local.type, branch.span, condition, first.value, second.value)
                return self._bind(joined[0], (), value)
        return [*declared, ir.If(branch.span, condition, then, otherwise)]

    def _condition(self, condition: ir.Expr) -> ir.Expr:
        """An earlier pass has tried some values before a loop, which the guard now does."""
        result: ir.Expr = ir.Const(BOOL, condition.span, True)
        if not isinstance(condition, low.Succeeds):
            return self.expression(condition)
        for trial in condition.trials:
            value = self.expression(trial)
            if trial.type is BOOL and self.is_invariant(value):
                self.require(value)
            elif trial.type is BOOL:
                result = value if isinstance(result, ir.Const) else build.binary(Op.AND, result, value)
        return result

    def _loop(self, loop: ir.For) -> Loop:
        start, stop, step = map(self.index, (loop.start, loop.stop, loop.step))
        counter = Counter(loop.variable.name)
        value = variable(counter)
        if step != ONE:
            sign = -1 if (step.known or 0) < 0 else 1
            self.guard.require_divisor(step * sign)
            self.guard.require_no_overflow((stop - start + step) * sign - 1)
            value, start, stop = start + value * step, ZERO, indices.divided_up((stop - start) * sign, step * sign)
        order = loop.order if loop.order and loop.order.widths else None
        if order:
            order = order._replace(totals=tuple((self._variable(local), op) for local, op in order.totals))
        with self._counting(loop.variable, counter, start, stop, value):
            body = self._block(loop.body, ends_iteration=True)
        return Loop(
            loop.span,
            counter,
            start,
            stop,
            body,
            order,
            loop.hints._replace(independent=False, in_order=False, one_thread=False, is_of_results=False),
        )

    @contextmanager
    def _counting(self, local: ir.Local, counter: Symbol, start: Value, stop: Value, value: Value) -> Iterator[None]:
        self.defined.add(local)
        self.values[local, ()] = Affine(IDX, local.span, value)
        with self.guard.in_loop(counter, start, stop):
            yield
        del self.values[local, ()]

    def _sum(self, node: low.BlockedSum) -> list[ir.Statement]:
        loops = [Loop(node.span, Counter(), ZERO, self.index(extent), []) for extent in node.extents]

        def element(depth: int) -> ir.Expr:
            if depth == len(loops):
                return self.expression(node.element)
            loop = loops[depth]
            with self._counting(node.indices[depth], loop.counter, ZERO, loop.stop, variable(loop.counter)):
                return element(depth + 1)

        statements, total = self._added_up(loops, element(0))
        self.defined.add(node.result)
        return [*statements, *self._bind(node.result, (), total)]

    def _added_up(self, loops: Sequence[Loop], element: ir.Expr) -> tuple[list[ir.Statement], ir.Expr]:
        return blocked_sum(loops, element, [self.guard.extreme(loop.stop, True) for loop in loops])


def _defined_by(block: ir.Block) -> list[ir.Local]:
    """The temporaries that it may give a value to carry out of it."""
    found = [s.local for s in block if isinstance(s, ir.Let) and s.local.role is ir.Role.TEMPORARY]
    inner = [local for s in block if isinstance(s, ir.If) for part in walk.blocks(s) for local in _defined_by(part)]
    return list(dict.fromkeys(found + inner))


def _skipped_by_continue(statement: ir.Statement, rest: ir.Block) -> ir.If | None:
    """If one branch ends with `continue`, the same `if` with the rest of the iteration in its other branch."""
    if not isinstance(statement, ir.If):
        return None
    jumps = [bool(block) and isinstance(block[-1], ir.Continue) for block in walk.blocks(statement)]
    then, otherwise = ([*block, *([] if jump else rest)] for block, jump in zip(walk.blocks(statement), jumps))
    return walk.changed(statement, then=then, otherwise=otherwise) if any(jumps) else None
