"""Replaces the operations of each scope by Formulas, and orders its reductions. It runs right after `lower_tensors`.

A division by a loop's invariant that may not have a normal reciprocal gets two loops, and a test before them.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import reduce
from typing import NamedTuple, TypeGuard

from nadya.diagnostics.model import Span
from nadya.fastmath.bindings import unforced_bindings
from nadya.fastmath.cost import Pace
from nadya.fastmath.derivations import Derivation, Input, Log
from nadya.fastmath.facts import Facts, expanded, has_normal_reciprocal
from nadya.fastmath.loops import LoopBody
from nadya.fastmath.orders import choose_order, explain_order
from nadya.fastmath.rewriter import rewrite
from nadya.fastmath.totals import expose_totals
from nadya.ir import build, walk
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
        self.is_in_parallel = False
        self.tests: _Tests | None = None
        self.unforced = unforced_bindings(function)
        self.deferred: dict[ir.Local, ir.Expr] = {}
        """The values of the `let`s that are seen through, over operands that no longer change."""
        self.captured: set[ir.Local] = set()
        self.cut: set[ir.Expr] = set()
        self.loop_of: dict[walk.Node, ir.Statement | None] = {}
        self.divisions: Counter[tuple[ir.Statement | None, ir.Local | None]] = Counter()
        self._survey(function.body, None)

    def _survey(self, block: ir.Block, loop: ir.Statement | None) -> None:
        for statement in block:
            for node in walk.descendants(statement):
                if isinstance(node, ir.Apply) and node.scope:
                    self.loop_of[node] = loop
                    if node.op is Op.DIV and (divisor := _local_in(node.operands[1])):
                        self.divisions[loop, divisor] += 1
            for inner in walk.blocks(statement):
                self._survey(inner, statement if isinstance(statement, ir.For | ir.Loop) else loop)

    # Statements

    def block(self, block: ir.Block, assumed: tuple[ir.Expr, bool] | None = None) -> list[ir.Statement]:
        with self.facts.block():
            if assumed:
                self.facts.assume(*assumed)
            return [new for statement in block for new in self._statement(statement)]

    def _statement(self, statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, ir.Let) and self._is_worth_deferring(statement):
            captures: list[ir.Statement] = []
            self.deferred[statement.local] = self._capture(statement.value, statement.value, captures)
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
        if not (uses and isinstance(value, ir.Apply) and all(self.loop_of[use] is self.loop_of[value] for use in uses)):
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

    def _capture(self, value: ir.Expr, root: ir.Expr, captures: list[ir.Statement]) -> ir.Expr:
        """Its operands are computed here, since they may fail here, or change later."""
        if _joins(value, root):
            return walk.map_parts(value, lambda operand: self._capture(operand, root, captures))
        if isinstance(value, ir.Const) or ((local := _local_in(value)) and self.facts.is_stable(local)):
            return value
        for earlier in captures:
            if isinstance(earlier, ir.Let) and walk.are_alike(earlier.value, value):
                return build.read(earlier.local, value.span)
        captures.append(let := ir.Let(value.span, build.temporary(value.type, value.span), self.expression(value)))
        self.facts.learn(let)
        self.captured.add(let.local)
        return build.read(let.local, value.span)

    def _loop(self, loop: ir.For | ir.Loop) -> list[ir.Statement]:
        outer = self.loop, self.tests, self.is_in_parallel
        body, loop = LoopBody(loop), walk.map_parts(loop, self.part)
        self.facts.learn(loop)
        self.loop, self.tests = body, _Tests({}, {}) if body.is_innermost and isinstance(loop, ir.For) else None
        if isinstance(loop, ir.For) and loop.order:
            loop = walk.changed(
                loop, order=choose_order(body, loop.order, loop.is_parallel and not self.is_in_parallel)
            )
        self.log.reductions += explain_order(body, loop.order if isinstance(loop, ir.For) else None)
        self.is_in_parallel |= isinstance(loop, ir.For) and loop.is_parallel
        versions: list[ir.Statement] = [walk.changed(loop, body=self.block(loop.body))]
        if self.tests and self.tests.divisors:
            versions = self._behind_tests(self.tests, versions[0], loop)
        self.loop, self.tests, self.is_in_parallel = outer
        return versions

    def _behind_tests(self, tests: _Tests, fast: ir.Statement, loop: ir.For | ir.Loop) -> list[ir.Statement]:
        assert isinstance(loop, ir.For)
        self.tests, span, earlier = None, loop.span, len(self.log.formulas)
        fallback = walk.changed(loop, body=self.block(loop.body), hints=loop.hints._replace(cold=True))
        self.log.fallbacks.update(list(self.log.formulas.values())[earlier:])
        # An operand that cannot be computed becomes NaN, which fails the test; the fallback then meets the error.
        holding: list[ir.Statement] = [
            ir.If(
                span,
                ir.Succeeds(BOOL, span, [value]),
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
        return [*holding, ir.If(span, reduce(lambda a, b: build.binary(Op.AND, a, b), checks), [fast], [fallback])]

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
        described = list(map(self._describe, written, inputs))
        rewrite(
            derivation := Derivation(value.span, value.scope, type_, described, term, term, [], []), bool(self.tests)
        )
        for divisor in [step.before.operands[1] for step in derivation.steps if step.is_tested]:
            self._test(divisor, inputs, type_, value.span)
        formula = ir.Formula(value.type, value.span, inputs, derivation.after, type_)
        self.log.formulas[formula] = derivation
        return formula

    def _term(self, value: ir.Expr, root: ir.Expr, leaves: dict[Hashable, tuple[int, ir.Expr]]) -> Term:
        value = self._seen_through(value)
        if isinstance(value, ir.Const) and type(value.type) is Float:
            return number(float(value.value))
        if _joins(value, root) and (value is root or value not in self.cut):
            return Term(value.op, tuple([self._term(operand, root, leaves) for operand in value.operands]))
        key = value if value in self.cut else walk.structure(value)
        return Term(INPUT, (), leaves.setdefault(key, (len(leaves), value))[0])

    def _describe(self, written: ir.Expr, value: ir.Expr) -> Input:
        local, loop = _local_in(written), self.loop
        pace = Pace.VARYING
        if loop and local in loop.changed and local not in loop.defined:
            pace = Pace.CARRIED
        elif loop and loop.is_invariant(value) and not self._reads_captured(value):
            pace = Pace.INVARIANT
        divides_often = self.divisions[loop.loop if loop else None, local] > 1
        is_named = isinstance(written, ir.Read) and not written.place.is_view and written.place.local.name
        name = str(written.place) if is_named and isinstance(written, ir.Read) else ""
        is_compound = isinstance(written, ir.Apply) and not written.op.isidentifier()
        return Input(name, written.span, is_compound, self.facts.range_of(value), pace, divides_often)

    def _reads_captured(self, value: ir.Expr) -> bool:
        return any(isinstance(node, ir.Place) and node.local in self.captured for node in walk.descendants(value))

    def _test(self, divisor: Term, inputs: list[ir.Expr], type_: Float, span: Span) -> None:
        """The loop reads the very values that were tested."""
        assert self.tests
        for at in sorted({int(part.label) for _, part in subterms(divisor) if part.op == INPUT}):
            value = inputs[at]
            if not _local_in(value):
                new = build.temporary(value.type, value.span), value
                inputs[at] = build.read(self.tests.held.setdefault(walk.structure(value), new)[0], value.span)
        tested = expanded(ir.Formula(type_, span, inputs, divisor, type_))
        self.tests.divisors[walk.structure(tested)] = tested


def _local_in(value: ir.Expr) -> ir.Local | None:
    return value.place.local if isinstance(value, ir.Read) and not value.place.steps else None


def _joins(value: ir.Expr, root: ir.Expr) -> TypeGuard[ir.Apply]:
    """Is it an operation of the same scope, on the same type?"""
    assert isinstance(root, ir.Apply)
    return (
        isinstance(value, ir.Apply) and value.scope == root.scope and value.operands[-1].type is root.operands[-1].type
    )
