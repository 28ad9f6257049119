"""Warnings about code that needs the roundings which its scope gives up."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Fix, Note, Span, enclosing
from nadya.fastmath import table
from nadya.fastmath.bindings import unforced_bindings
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


def find_hazards(function: ir.Function) -> list[Diagnostic]:
    return [*_Compensations(function).diagnostics(), *_Comparisons(function).diagnostics()]


def _wrapping(spans: Iterable[Span]) -> tuple[Fix, ...]:
    outermost: list[Span] = []
    for span in sorted(set(spans), key=lambda span: (span.item.line, span.start, -span.end)):
        if not (outermost and outermost[-1].item is span.item and span.end <= outermost[-1].end):
            outermost.append(span)
    edits = tuple(edit for span in outermost for edit in enclosing("", span, "noopt:(", ")").edits)
    return (Fix("Keep its rounding with `noopt:`", edits),)


def _definition_in(statement: ir.Statement) -> tuple[ir.Local, ir.Expr] | None:
    if isinstance(statement, ir.Let):
        return statement.local, statement.value
    is_store = isinstance(statement, ir.Assign | ir.Store | ir.Accumulate) and statement.place.is_direct
    return (statement.place.local, statement.value) if is_store else None  # type: ignore[attr-defined]


def _signed_parts(value: ir.Expr, scope: FastScope | None, sign: int = 1) -> list[tuple[int, ir.Expr]]:
    if not (isinstance(value, ir.Apply) and value.op in (*_SUMS, Op.NEG) and value.scope == scope):
        return [(sign, value)]
    signs = [sign] * (len(value.operands) - 1) + [sign if value.op is Op.ADD else -sign]
    return [part for each, operand in zip(signs, value.operands) for part in _signed_parts(operand, scope, each)]


class _Compensations:
    """A sum that takes back an addend is only worth writing for its rounding error, which regrouping makes 0."""

    def __init__(self, function: ir.Function) -> None:
        self._sums: dict[ir.Local, ir.Apply] = {}
        self._groups: list[dict[Span, None]] = []
        """The expressions of each compensated sum, the first that takes something back first."""
        for statement in walk.statements(function.body):
            self._visit(statement)
            if definition := _definition_in(statement):
                local, value = definition
                self._sums.pop(local, None)
                if isinstance(value, ir.Apply) and value.op in _SUMS:
                    self._sums[local] = value

    def diagnostics(self) -> Iterator[Diagnostic]:
        for first, *others in self._groups:
            message = "this recovers a rounding error, but its scope may regroup it so that there is none"
            notes = tuple(Note(span, "it relies on how this is rounded") for span in others[:1])
            hint = "put a compensated sum in `noopt:`, or leave `reassociate` out of the scope"
            yield Diagnostic(Code.ENDANGERED_SUM, first, message, "", notes, hint, _wrapping([first, *others]))

    def _visit(self, node: walk.Node) -> None:
        inner: list[walk.Node] = walk.parts(node)
        if isinstance(node, ir.Apply) and node.op in _SUMS and may_reorder(node.scope):
            parts = _signed_parts(node, node.scope)
            if (spans := self._taken_back(node, parts)) is not None:
                found = dict.fromkeys([node.span, *spans])
                joined = [group for group in self._groups if not found.keys().isdisjoint(group)]
                self._groups = [group for group in self._groups if group not in joined]
                self._groups.append({span: None for group in (*joined, found) for span in group})
            inner = [part for _, part in parts]
        for part in inner:
            self._visit(part)

    def _taken_back(self, whole: ir.Apply, parts: list[tuple[int, ir.Expr]]) -> list[Span] | None:
        """The earlier sums that it undoes, or None if it undoes nothing."""
        written = {(sign, walk.structure(part)) for sign, part in parts}
        undone = []
        for sign, part in parts:
            earlier = self._sums.get(part.place.local) if isinstance(part, ir.Read) and not part.place.steps else None
            if earlier and (len(parts) > 2 or earlier.scope == whole.scope):
                addends = [
                    (s, a) for s, a in _signed_parts(earlier, earlier.scope, sign) if not walk.are_alike(a, part)
                ]
                if any((-s, walk.structure(addend)) in written for s, addend in addends):
                    undone.append(earlier)
        is_inline = len(parts) > 2 and any((-sign, key) in written for sign, key in written)
        return [earlier.span for earlier in undone if earlier.scope] if undone or is_inline else None


class _Source(NamedTuple):
    """An expression whose rounding a scope may change."""

    span: Span
    may_cancel: bool
    """So that whether it is 0 depends on the rounding too."""


class _Comparisons:
    def __init__(self, function: ir.Function) -> None:
        self._function, self._unforced = function, unforced_bindings(function)
        self._values: dict[ir.Local, ir.Expr] = {}
        self._sources: dict[ir.Local, list[_Source]] = {}

    def diagnostics(self) -> Iterator[Diagnostic]:
        for statement in walk.statements(self._function.body):
            for node in walk.descendants(statement):
                if isinstance(node, ir.Apply) and node.op in (Op.EQ, Op.NE) and not walk.are_alike(*node.operands):
                    yield from self._check(node)
            definition = _definition_in(statement)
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
            yield Diagnostic(Code.ENDANGERED_COMPARISON, comparison.span, message, "", notes, hint, _wrapping(spans))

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
