"""Finds each `==` and `!=` of a float whose rounding a scope may change."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.fastmath import table
from nadya.fastmath.bindings import unforced_bindings
from nadya.fastmath.hazards.common import definition_in, keeping_strict
from nadya.fastmath.loops import as_update, is_reorderable
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import FastScope, Rewrite, may_reorder
from nadya.ir.operations import Op, Reduction
from nadya.ir.terms import INPUT, Term
from nadya.ir.types import Float, element_of

_ROUNDING_OTHERWISE = frozenset(
    {Rewrite.FMA, Rewrite.REASSOCIATE, Rewrite.DISTRIBUTE, Rewrite.RECIPROCAL, Rewrite.APPROXIMATE}
)
_MOST_SOURCES = 16
_SUMS = (Op.ADD, Op.SUB)


class _Source(NamedTuple):
    """An expression whose rounding a scope may change."""

    span: Span
    may_cancel: bool
    """So that whether it is 0 depends on the rounding too."""


class Comparisons:
    def __init__(self, function: ir.Function) -> None:
        self._function, self._unforced = function, unforced_bindings(function)
        self._values: dict[ir.Local, ir.Expr] = {}
        self._sources: dict[ir.Local, list[_Source]] = {}

    def diagnostics(self) -> Iterator[Diagnostic]:
        for statement in walk.statements(self._function.body):
            for node in walk.descendants(statement):
                if isinstance(node, ir.Apply) and node.op in (Op.EQ, Op.NE) and not walk.are_alike(*node.operands):
                    yield from self._check(node)
            definition = definition_in(statement)
            if definition and type(element_of(definition[0].type)) is Float:
                local, self._values[local] = definition
                sources = [
                    *self._sources.get(local, ()),
                    *self._reduced(statement),
                    *self._sources_of(definition[1], local),
                ]
                self._sources[local] = list(dict.fromkeys(sources))[:_MOST_SOURCES]

    def _check(self, comparison: ir.Apply) -> Iterator[Diagnostic]:
        constants = [operand.value for operand in comparison.operands if isinstance(operand, ir.Const)]
        sources = [source for operand in comparison.operands for source in self._sources_of(operand)]
        spans = [source.span for source in sources if source.may_cancel or 0 not in constants]
        if spans and not any(value in (float("inf"), -float("inf")) for value in constants):
            message = f"`{comparison.op}` compares exactly, but a scope may change how an operand is rounded"
            notes = (Note(spans[0], "this may be rewritten"),)
            hint = "compute it in `noopt:`, or compare with a tolerance"
            yield Diagnostic(
                Code.ENDANGERED_COMPARISON, comparison.span, message, "", notes, hint, keeping_strict(spans)
            )

    def _reduced(self, statement: ir.Statement) -> Iterator[_Source]:
        if (update := as_update(statement)) and is_reorderable(update):
            value, total = update.statement.value, update.statement.place.local
            yield _Source(value.span, update.op is Op.ADD and not self._is_positive(value, total))
        elif isinstance(statement, ir.Accumulate) and statement.depends_on_order:
            yield _Source(statement.span, statement.op is Op.ADD and not self._is_positive(statement.value))

    def _sources_of(
        self, value: ir.Expr, total: ir.Local | None = None, root: ir.Apply | None = None
    ) -> Iterator[_Source]:
        """`total` is where the value goes, and `root` is the largest expression of the same scope around it."""
        if isinstance(value, ir.Read | ir.Move):
            yield from self._sources.get(value.place.local, ())
        elif isinstance(value, ir.Reduce):
            if may_reorder(value.scope) and value.reduction in (Reduction.SUM, Reduction.MEAN):
                yield _Source(value.span, not self._is_positive(value.operand))
            yield from self._sources_of(value.operand)
        elif isinstance(value, ir.Apply) and type(element_of(value.type)) is Float:
            root = root if root and root.scope == value.scope else value
            if value.scope and self._is_rewritable(value, value.scope):
                yield _Source(root.span, value.op in _SUMS and not self._is_positive(value, total))
            for operand in value.operands:
                yield from self._sources_of(operand, total, root)

    def _seen_through(self, value: ir.Expr) -> ir.Expr:
        is_unforced = isinstance(value, ir.Read) and value.place.local in self._unforced
        return self._values[value.place.local] if is_unforced and isinstance(value, ir.Read) else value

    def _is_rewritable(self, value: ir.Apply, scope: FastScope) -> bool:
        def as_term(part: ir.Expr, depth: int) -> Term:
            part = self._seen_through(part)
            if not (depth and isinstance(part, ir.Apply) and part.scope == scope):
                return Term(INPUT, (), leaves.setdefault(part, len(leaves)))
            return Term(Op.ADD if part.op is Op.SUB else part.op, tuple(as_term(p, depth - 1) for p in part.operands))

        leaves: dict[Hashable, int] = {}
        term = as_term(value, 2)
        forms = (term, term._replace(operands=term.operands[::-1]))
        return any(rule.match(form) for rule in table.rules_for(scope.allowed & _ROUNDING_OTHERWISE) for form in forms)

    def _is_positive(self, value: ir.Expr, total: ir.Local | None = None, depth: int = 8) -> bool:
        """Or 0. A sum of such values is 0 only if they all are, however it is rounded."""
        match self._seen_through(value):
            case ir.Apply(op=Op.ADD, operands=operands) if depth:
                return all(self._is_positive(operand, total, depth - 1) for operand in operands)
            case ir.Apply(op=Op.MUL, operands=[left, right]):
                return walk.are_alike(left, right)
            case ir.Apply(op=op):
                return op in (Op.ABS, Op.SQRT, Op.EXP)
            case ir.Const(value=float(number)):
                return number >= 0
        return isinstance(value, ir.Read) and value.place.local is total
