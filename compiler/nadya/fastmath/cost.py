"""What a term costs to compute, in about the time of one addition."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.ir.terms import INPUT, NUMBER, Term


class Pace(IntEnum):
    """How often a value changes."""

    CONSTANT = 0
    INVARIANT = 1
    """In the innermost loop."""
    VARYING = 2
    CARRIED = 3
    """An earlier iteration computes it, so it is ready last."""


class _Timing(NamedTuple):
    work: float
    latency: float


_TIMINGS: dict[str, _Timing] = {
    **dict.fromkeys((Op.MUL, Op.FMA), _Timing(1, 4)),
    **dict.fromkeys((Op.DIV, Op.SQRT), _Timing(8, 12)),
    **dict.fromkeys((*TRANSCENDENTALS, Op.REM), _Timing(20, 40)),
    Op.NEG: _Timing(0, 0),  # It folds into a subtraction or an `fma`.
}
_PLAIN = _Timing(1, 3)
_SHARE_OF_WORK = {Pace.CONSTANT: 0, Pace.INVARIANT: 1 / 32, Pace.VARYING: 1, Pace.CARRIED: 1}
# Iterations overlap, so a long chain of dependences costs much less than its length.
_SHARE_OF_LATENCY = 1 / 8
_WAIT_FOR_CARRIED = 8


def work_of(op: str) -> float:
    return _TIMINGS.get(op, _PLAIN).work


class Costs:
    def __init__(self, paces: Sequence[Pace], fuses: bool) -> None:
        self._paces, self._fuses = paces, fuses

    def pace(self, term: Term) -> Pace:
        if term.operands:
            return max(map(self.pace, term.operands))
        return self._paces[int(term.label)] if term.op == INPUT else Pace.CONSTANT

    def is_fusible(self, addend: Term) -> bool:
        """A product that is computed once, outside the loop, is better left there."""
        product = addend.operands[0] if addend.op == Op.NEG else addend
        return self._fuses and product.op == Op.MUL and self.pace(product) >= Pace.VARYING

    def of(self, term: Term) -> float:
        """As it will be once its products are fused. Equal subterms count once."""
        work: dict[Term, tuple[Pace, float, float]] = {}

        def visit(part: Term) -> tuple[Pace, float, float]:
            """Its pace, when it is ready, and its own work."""
            if part.op in (INPUT, NUMBER):
                return (pace := self.pace(part)), _WAIT_FOR_CARRIED * (pace is Pace.CARRIED), 0
            if part not in work:
                op, operands = self._as_fused(part)
                paces, times, _ = zip(*map(visit, operands))
                timing, pace = _TIMINGS.get(op, _PLAIN), max(paces)
                work[part] = pace, (max(times) + timing.latency) * (pace >= Pace.VARYING), timing.work
            return work[part]

        ready = visit(term)[1]
        return sum(own * _SHARE_OF_WORK[pace] for pace, _, own in work.values()) + ready * _SHARE_OF_LATENCY

    def _as_fused(self, term: Term) -> tuple[str, Sequence[Term]]:
        for addend, other in (term.operands[::-1], term.operands) if term.op in (Op.ADD, Op.SUB) else ():
            if self.is_fusible(addend):
                return Op.FMA, [*(addend.operands[0] if addend.op == Op.NEG else addend).operands, other]
        return term.op, term.operands
