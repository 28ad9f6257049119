"""Replaces the operations of each scope by Formulas, and orders its reductions. It runs right after `lower_tensors`.

A division by a loop's invariant that may not have a normal reciprocal gets two loops, and a test before them.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeGuard

from nadya.diagnostics.model import Span
from nadya.fastmath.bindings import unforced_bindings
from nadya.fastmath.cost import Pace
from nadya.fastmath.derivations import Derivation, Input, Log
from nadya.fastmath.facts import Facts, expanded, has_normal_reciprocal
from nadya.fastmath.loops import LoopBody
from nadya.fastmath.neighbours import suits_outer_vectors
from nadya.fastmath.orders import choose_order, explain_order
from nadya.fastmath.rewriter import rewrite
from nadya.fastmath.totals import expose_totals
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.terms import INPUT, Term, number, subterms
from nadya.ir.types import BOOL, Float
from nadya.limits import MAX_REWRITTEN_OPERATIONS


def rewrite_scopes(function: ir.Function, constants: Mapping[ir.Local, ir.Constant]) -> tuple[ir.Function, Log]:
    function = expose_totals(function)
    walker = _Walker(function, Facts(function, constants))
    return walk.with_body(function, walker.block(function.body)), walker.log


class _Tests(NamedTuple):
    """What the fast version of a loop needs before it."""

    held: dict[Hashable, tuple[ir.Local, ir.Expr]]
    divisors: dict[Hashable, ir.Expr]


class _Walker:
    def __init__(self, function: ir.Function, facts: Facts) -> None:
        self.facts, self.log = facts, Log({}, [], set())
        self.loop: LoopBody | None = None
        self.around: list[LoopBody] = []
        self.is_in_parallel = self.is_in_fallback = False
        self.tests: _Tests | None = None
        self.unforced = unforced_bindings(function)
        self.deferred: dict[ir.Local, ir.Expr] = {}
        """The values of the `let`s that are seen through, over operands that no longer change."""
        self.captured: set[ir.Local] = set()
        self.values = walk.let_values(function.body)
        self.cut: set[ir.Expr] = set()
        self.depths: dict[walk.Node, int] = {}
        """How many loops are around each operation."""
        self.divisions: Counter[tuple[ir.Statement | None, ir.Local | None]] = Counter()
        self._survey(function.body, None, 0)

    def _survey(self, block: ir.Block, loop: ir.Statement | None, depth: int) -> None:
        for statement in block:
            for node in walk.descendants(statement):
                if isinstance(node, ir.Apply) and node.scope:
                    self.depths[node] = depth
                    if node.op is Op.DIV and (divisor := walk.local_read_by(node.operands[1])):
                        self.divisions[loop, divisor] += 1
            for inner in walk.blocks(statement):
                is_loop = isinstance(statement, ir.For | ir.Loop)
                self._survey(inner, statement if is_loop else loop, depth + is_loop)

    # Statements

    def block(self, block: ir.Block, assumed: tuple[ir.Expr, bool] | None = None) -> list[ir.Statement]:
        with self.facts.block():
            if assumed:
                self.facts.assume(*assumed)
            return [new for statement in block for new in self._statement(statement)]

    def _statement(self, statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, ir.Let) and self._is_worth_deferring(statement):
            captures: list[ir.Statement] = []
            self.deferred[statement.local] = self._capture(statement.value, statement, captures)
            return captures
        if isinstance(statement, ir.For | ir.Loop):
            return self._loop(statement)
        statement = walk.map_parts(statement, self.part)
        if isinstance(statement, ir.If):
            condition = statement.condition
            branches = (
                self.block(statement.then, (condition, True)),
                self.block(statement.otherwise, (condition, False)),
            )
            statement = ir.If(statement.span, condition, *branches)
        else:
            statement = walk.map_blocks(statement, self.block)
        self.facts.learn(statement)
        return [statement]

    def _is_worth_deferring(self, let: ir.Let) -> bool:
        """It must not be computed more often for it. A product is free wherever it is fused."""
        uses, value = self.unforced.get(let.local), let.value
        if not (uses and isinstance(value, ir.Apply) and all(self.depths[use] == self.depths[value] for use in uses)):
            return False
        if self._operations(value, value) * 2 > MAX_REWRITTEN_OPERATIONS:
            return False
        is_product = value.op is Op.MUL and self._operations(value, value) == 1
        return len(uses) == 1 or (is_product and all(use.op in (Op.ADD, Op.SUB) for use in uses))

    def _operations(self, value: ir.Expr, root: ir.Expr) -> int:
        """Where there would be too many, the largest operand is cut off, to be a Formula of its own."""
        value = self._seen_through(value)
        if not _joins(value, root) or (value in self.cut and value is not root):
            return 0
        counts = [self._operations(operand, root) for operand in value.operands]
        while sum(counts) >= MAX_REWRITTEN_OPERATIONS:
            at = counts.index(max(counts))
            self.cut.add(self._seen_through(value.operands[at]))
            counts[at] = 0
        return 1 + sum(counts)

    def _seen_through(self, value: ir.Expr) -> ir.Expr:
        return self.deferred.get(value.place.local, value) if isinstance(value, ir.Read) else value

    def _capture(self, value: ir.Expr, let: ir.Let, captures: list[ir.Statement]) -> ir.Expr:
        """Its operands are computed here, since they may fail here, or change or end before it is used."""
        if _joins(value := self._seen_through(value), let.value):
            return walk.map_parts(value, lambda operand: self._capture(operand, let, captures))
        local, may_leave_block = walk.local_read_by(value), let.local.role is ir.Role.TEMPORARY
        is_lasting = local and self.facts.is_stable(local) and not (may_leave_block and local.role is ir.Role.BINDING)
        if isinstance(value, ir.Const) or is_lasting:
            return value
        for earlier in captures:
            if isinstance(earlier, ir.Let) and walk.are_alike(earlier.value, value):
                return build.read(earlier.local, value.span)
        captures.append(held := ir.Let(value.span, build.temporary(value.type, value.span), self.expression(value)))
        self.facts.learn(held)
        self.captured.add(held.local)
        return build.read(held.local, value.span)

    def _loop(self, loop: ir.For | ir.Loop) -> list[ir.Statement]:
        outer = self.loop, self.tests, self.is_in_parallel, self.is_in_fallback
        body = LoopBody(loop, self.loop.contested_inside if self.loop else frozenset())
        self.facts.learn(loop := walk.map_parts(loop, self.part))
        self.loop, self.tests, order = body, None, None
        self.around.append(body)
        if isinstance(loop, ir.For):
            body.suits_outer_vectors = suits_outer_vectors(self.around, self.values)
            self.is_in_fallback |= loop.hints.cold
            self.tests = _Tests({}, {}) if body.is_innermost and not self.is_in_fallback else None
            body.most_iterations = self.facts.most_iterations(loop)
            order = loop.order and choose_order(
                body, loop.order, loop.is_parallel and not self.is_in_parallel, len(self.around) == 1
            )
            loop = walk.changed(loop, order=order)
        self.log.reductions += () if self.is_in_fallback else explain_order(body, order)
        self.is_in_parallel |= body.is_parallel
        versions: list[ir.Statement] = [walk.changed(loop, body=self.block(loop.body))]
        if self.tests and self.tests.divisors:
            versions = self._behind_tests(self.tests, versions[0], loop)
        self.loop, self.tests, self.is_in_parallel, self.is_in_fallback = outer
        self.around.pop()
        return versions

    def _behind_tests(self, tests: _Tests, fast: ir.Statement, loop: ir.For | ir.Loop) -> list[ir.Statement]:
        assert isinstance(loop, ir.For)
        self.tests, self.is_in_fallback, span = None, True, loop.span
        fallback = walk.changed(loop, body=self.block(loop.body), hints=loop.hints._replace(cold=True))
        # An operand that cannot be computed becomes NaN, which fails the test; the fallback then meets the error.
        holding: list[ir.Statement] = [
            ir.If(
                span,
                low.Succeeds(BOOL, span, [value]),
                [ir.Let(span, local, value)],
                [ir.Let(span, local, ir.Const(local.type, span, float("nan")))],
            )
            for local, value in tests.held.values()
        ]
        held = [build.read(local, span) for local, _ in tests.held.values()]
        checks = [
            *(build.binary(Op.EQ, each, each) for each in held),
            *map(has_normal_reciprocal, tests.divisors.values()),
        ]
        return [*holding, ir.If(span, build.all_of(checks), [fast], [fallback])]

    # Expressions

    def part(self, node: walk.Node) -> walk.Node:
        return self.expression(node) if isinstance(node, ir.Expr) else walk.map_parts(node, self.part)

    def expression(self, value: ir.Expr) -> ir.Expr:
        value = self._seen_through(value)
        if not (isinstance(value, ir.Apply) and value.scope):
            return walk.map_parts(value, self.part)
        type_, leaves = value.operands[-1].type, dict[Hashable, tuple[int, ir.Expr]]()
        assert isinstance(type_, Float)
        self._operations(value, value)
        term = self._term(value, value, leaves)
        written = [leaf for _, leaf in leaves.values()]
        inputs = list(map(self.expression, written))
        described = [self._describe(*pair, value) for pair in zip(written, inputs)]
        rewrite(
            derivation := Derivation(value.span, value.scope, type_, described, term, term, [], []), bool(self.tests)
        )
        for divisor in [step.before.operands[1] for step in derivation.steps if step.is_tested]:
            self._test(divisor, inputs, type_, value.span)
        formula = low.Formula(value.type, value.span, inputs, derivation.after, type_)
        self.log.formulas[formula] = derivation
        self.log.fallbacks.update([derivation] * self.is_in_fallback)
        return formula

    def _term(self, value: ir.Expr, root: ir.Expr, leaves: dict[Hashable, tuple[int, ir.Expr]]) -> Term:
        value = self._seen_through(value)
        if isinstance(value, ir.Const) and type(value.type) is Float:
            return number(float(value.value))
        if _joins(value, root) and (value is root or value not in self.cut):
            return Term(value.op, tuple([self._term(operand, root, leaves) for operand in value.operands]))
        key = value if value in self.cut else walk.structure(value)
        return Term(INPUT, (), leaves.setdefault(key, (len(leaves), value))[0])

    def _describe(self, written: ir.Expr, value: ir.Expr, root: ir.Apply) -> Input:
        local, loop, found = walk.local_read_by(written), self.loop, self.facts.range_of(value)
        pace = Pace.VARYING
        if local and found.low == found.high and not found.may_be_nan:
            pace = Pace.CONSTANT
        elif loop and local in loop.changed and local not in loop.defined:
            pace = Pace.CARRIED
        elif loop and (local or value.type is not BOOL) and loop.can_hoist(value) and not self._reads_captured(value):
            pace = Pace.INVARIANT
        divides_often = self.divisions[loop.loop if loop else None, local] > 1
        is_named = isinstance(written, ir.Read) and not written.place.is_view and written.place.local.name
        name = str(written.place) if is_named and isinstance(written, ir.Read) else ""
        is_compound = isinstance(written, ir.Apply) and not written.op.isidentifier()
        return Input(name, written.span, is_compound, found, pace, divides_often, self._why_rounded(written, root))

    def _why_rounded(self, written: ir.Expr, root: ir.Apply) -> str:
        local = walk.local_read_by(written)
        product = self.values.get(local, written) if local else written
        if not (isinstance(product, ir.Apply) and product.op is Op.MUL):
            return ""
        if product.scope != root.scope:
            return "it is not made in this scope"
        if local and local.mutable:
            return "it is `mut`"
        return "it is computed once for all its uses" if local in self.unforced else "another use forces it"

    def _reads_captured(self, value: ir.Expr) -> bool:
        return any(place.local in self.captured for place in walk.places([value]))

    def _test(self, divisor: Term, inputs: list[ir.Expr], type_: Float, span: Span) -> None:
        """The loop reads the very values that were tested."""
        assert self.tests
        for at in sorted({int(part.label) for _, part in subterms(divisor) if part.op == INPUT}):
            value = inputs[at]
            if not walk.local_read_by(value):
                new = build.temporary(value.type, value.span), value
                inputs[at] = build.read(self.tests.held.setdefault(walk.structure(value), new)[0], value.span)
        tested = expanded(low.Formula(type_, span, inputs, divisor, type_))
        self.tests.divisors[walk.structure(tested)] = tested


def _joins(value: ir.Expr, root: ir.Expr) -> TypeGuard[ir.Apply]:
    """Is it an operation of the same scope, on the same type?"""
    assert isinstance(root, ir.Apply)
    return (
        isinstance(value, ir.Apply) and value.scope == root.scope and value.operands[-1].type is root.operands[-1].type
    )
