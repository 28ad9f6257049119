"""Finds compensated sums. A sum that takes back its own addends is only worth writing for its rounding error."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.fastmath.hazards.common import definition_in, keeping_strict
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import may_reorder
from nadya.ir.operations import Op
from nadya.ir.types import Float, element_of

_MOST_ADDENDS = 12


class _Exact(NamedTuple):
    """A value as real arithmetic would have it."""

    addends: dict[Hashable, int]
    sums: tuple[ir.Apply, ...] = ()
    """The definitions that it comes through, the latest first."""


class Compensations:
    def __init__(self, function: ir.Function) -> None:
        self._values: dict[ir.Local, _Exact] = {}
        self._groups: list[dict[Span, None]] = []
        """The expressions of each compensated sum, the first that takes something back first."""
        for statement in walk.statements(function.body):
            self._visit(statement)
            if definition := definition_in(statement):
                self._define(*definition, is_whole=not isinstance(statement, ir.Accumulate))

    def diagnostics(self) -> Iterator[Diagnostic]:
        for first, *others in self._groups:
            message = "this recovers a rounding error, but its scope may regroup it so that there is none"
            notes = tuple(Note(span, "it relies on how this is rounded") for span in others[:1])
            hint = "put a compensated sum in `noopt:`, or leave `reassociate` out of the scope"
            yield Diagnostic(Code.ENDANGERED_SUM, first, message, "", notes, hint, keeping_strict([first, *others]))

    def _define(self, local: ir.Local, value: ir.Expr, is_whole: bool) -> None:
        is_followed = is_whole and (_is_sum(value) or walk.local_read_by(value) is not None)
        addends, sums = self._exact(value) if is_followed else _Exact({value: 1})
        sums = (value, *sums) if is_followed and isinstance(value, ir.Apply) else sums
        self._values[local] = _Exact(addends, sums) if len(addends) + len(sums) <= _MOST_ADDENDS else _Exact({value: 1})

    def _exact(self, value: ir.Expr) -> _Exact:
        addends, sums = Counter[Hashable](), dict[ir.Apply, None]()
        for sign, part in _signed_parts(value):
            exact = self._values.get(local) if (local := walk.local_read_by(part)) else None
            for key, count in exact.addends.items() if exact else [(walk.structure(part), 1)]:
                addends[key] += sign * count
            sums |= dict.fromkeys(exact.sums if exact else ())
        return _Exact({key: count for key, count in addends.items() if count}, tuple(sums))

    def _visit(self, node: walk.Node) -> None:
        inner = walk.parts(node)
        if isinstance(node, ir.Apply) and _is_sum(node) and may_reorder(node.scope):
            inner = [part for _, part in _signed_parts(node)]
            if self._takes_back_in_line(node) or self._undoes_a_definition(node):
                found = dict.fromkeys([node.span, *(each.span for each in self._exact(node).sums if each.scope)])
                joined = [group for group in self._groups if not found.keys().isdisjoint(group)]
                self._groups = [group for group in self._groups if group not in joined]
                self._groups.append({span: None for group in (*joined, found) for span in group})
        for part in inner:
            self._visit(part)

    def _takes_back_in_line(self, whole: ir.Apply) -> bool:
        """As `(a + b) - a` does, and `b + (a - a)` does not."""
        pairs = [node for node in _sums_in(whole) if node.op is Op.SUB and walk.are_alike(*node.operands)]
        idle = {operand for pair in pairs for operand in pair.operands}
        written = {(sign, walk.structure(part)) for sign, part in _signed_parts(whole) if part not in idle}
        return any((-sign, key) in written for sign, key in written)

    def _undoes_a_definition(self, whole: ir.Apply) -> bool:
        """All of an earlier sum, or a constant that it added. To take back only a part is just to measure a step."""
        parts, left = [part for _, part in _signed_parts(whole)], self._exact(whole).addends
        constants = {walk.structure(part) for part in parts if isinstance(part, ir.Const)}.difference(left)
        if len(parts) == 2 and walk.are_alike(*parts):
            return False
        for addends, sums in map(self._exact, parts):
            is_open = bool(addends and sums) and (len(parts) > 2 or sums[0].scope == whole.scope)
            if is_open and (left.keys().isdisjoint(addends) or not constants.isdisjoint(addends)):
                return True
        return False


def _is_sum(value: ir.Expr) -> bool:
    return (
        isinstance(value, ir.Apply) and value.op in (Op.ADD, Op.SUB, Op.NEG) and type(element_of(value.type)) is Float
    )


def _sums_in(whole: ir.Apply) -> list[ir.Apply]:
    found = [whole]
    for node in found:  # The list grows.
        found += [p for p in node.operands if isinstance(p, ir.Apply) and _is_sum(p) and p.scope == whole.scope]
    return found


def _signed_parts(value: ir.Expr) -> list[tuple[int, ir.Expr]]:
    signs = {value: 1}
    for node in _sums_in(value) if isinstance(value, ir.Apply) and _is_sum(value) else ():
        sign = signs.pop(node)
        signs |= dict.fromkeys(node.operands[:-1], sign) | {node.operands[-1]: sign if node.op is Op.ADD else -sign}
    return [(sign, part) for part, sign in signs.items()]
