"""Finds a cheap form of one term, one recorded step at a time.

It simplifies, then rearranges each sum and product for as long as that lowers the cost, and fuses last.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

from nadya.fastmath import table
from nadya.fastmath.cost import Costs, Pace
from nadya.fastmath.derivations import Derivation, Step, Withheld
from nadya.fastmath.ranges import doubt, range_of_term
from nadya.fastmath.table import Need, Rule
from nadya.ir.fast_math import Rewrite
from nadya.ir.operations import Op
from nadya.ir.terms import INPUT, Position, Term, chain_of, number, operation, subterms

_Rewriting = Callable[[Term, Position], Term]

_SIMPLIFYING = (*table.SHORTEN, *table.CANCEL, *table.SELECT_MAX, *table.DROP_NAN_CHECK, *table.APPROXIMATE)
_SUMS = (Op.ADD, Op.SUB)
_SUBTRACT = table.ADD_THE_NEGATION.backwards
_MOST_FACTORS = 3
_SLOW_FUSION = "in 16 bits it is slower than the two operations"
_NOT_LISTED = "the scope does not list it"


def rewrite(derivation: Derivation, may_test: bool) -> None:
    """Fill in its result and steps. With `may_test`, an invariant divisor may be tested before the loop."""
    rewriter = _Rewriter(derivation, may_test)
    term = rewriter.arrange(rewriter.everywhere(rewriter.simplify)(derivation.before, ()), ())
    for finish in rewriter.tidy, rewriter.fuse:
        term = rewriter.everywhere(finish)(term, ())
    derivation.after = term


class _Rewriter:
    """Each method takes a subterm with its position, and gives what now stands there."""

    def __init__(self, derivation: Derivation, may_test: bool) -> None:
        self.derivation, self.steps, self.allowed = derivation, derivation.steps, derivation.scope.allowed
        self.may_test, self.ranges = may_test, [each.range for each in derivation.inputs]
        self.unfused = _NOT_LISTED if Rewrite.FMA not in self.allowed else _SLOW_FUSION * (derivation.number.bits == 16)
        self.costs = Costs([each.pace for each in derivation.inputs], not self.unfused)
        self.divisors = Counter(part.operands[1] for _, part in subterms(derivation.before) if part.op == Op.DIV)

    # Single steps

    def apply(self, rule: Rule, term: Term, at: Position, may_test: bool = False) -> Term | None:
        found = rule.match(term)
        if found is None or rule.rewrite not in self.allowed:
            return None
        doubts = [(subject, self._doubt(need, subject)) for need, subject in found.conditions]
        subject, reason = next(((subject, reason) for subject, reason in doubts if reason), (None, ""))
        if reason and not may_test:
            self._withhold(rule.rewrite, term, "`{}` " + reason, subject)
            return None
        self.steps.append(Step(rule.rewrite, at, term, found.result, is_tested=bool(reason)))
        return found.result

    def first_of(self, rules: Iterable[Rule], term: Term, at: Position) -> Term | None:
        return next(filter(None, (self.apply(rule, term, at) for rule in rules)), None)

    def regroup(self, term: Term, wanted: Term, at: Position) -> Term | None:
        """`wanted` is a sum or product of the same parts."""
        if wanted == term:
            return term
        parts = chain_of(term, term.op)
        needed = [Rewrite.REASSOCIATE] * (len(parts) > 2) + [Rewrite.COMMUTE] * (parts != chain_of(wanted, term.op))
        if not self.allowed.issuperset(needed):
            return None
        self.steps.append(Step(needed[0], at, term, wanted))
        return wanted

    def _doubt(self, need: Need, subject: Term) -> str:
        type_ = self.derivation.number
        return doubt(need, range_of_term(subject, self.ranges, type_), type_)

    def _withhold(self, rewrite: Rewrite, term: Term, reason: str, subject: Term | None = None) -> None:
        self.derivation.withheld.append(Withheld(rewrite, term, reason, subject))

    # Ways to combine steps

    def in_operands(self, rewriting: _Rewriting, term: Term, at: Position) -> Term:
        return term._replace(operands=tuple([rewriting(part, (*at, k)) for k, part in enumerate(term.operands)]))

    def everywhere(self, rewriting: _Rewriting) -> _Rewriting:
        def from_the_leaves(term: Term, at: Position) -> Term:
            return rewriting(self.in_operands(from_the_leaves, term, at), at) if term.operands else term

        return from_the_leaves

    def if_cheaper(self, attempt: Callable[[Term, Position], Term | None], term: Term, at: Position) -> Term:
        count = len(self.steps)
        result = attempt(term, at)
        if result and result != term and self.costs.of(result) < self.costs.of(term):
            return result
        del self.steps[count:]
        return term

    # Local rules

    def simplify(self, term: Term, at: Position) -> Term:
        if term.op == Op.DIV:
            return self._use_reciprocal(term, at)
        swapped = term._replace(operands=term.operands[::-1]) if term.op in (Op.ADD, Op.MUL) else term
        for rule in _SIMPLIFYING:
            count, form = len(self.steps), term if rule.match(term) else rule.match(swapped) and swapped
            if form and rule.rewrite not in self.allowed:
                self._withhold(rule.rewrite, term, _NOT_LISTED)
            elif form and self.regroup(term, form, at) and (result := self.apply(rule, form, at)):
                return result
            del self.steps[count:]
        return term

    def _use_reciprocal(self, term: Term, at: Position) -> Term:
        dividend, divisor = term.operands
        pace = self.costs.pace(divisor)
        is_hoisted = pace <= Pace.INVARIANT and pace < self.costs.pace(dividend)
        is_shared = divisor.op == INPUT and self.derivation.inputs[int(divisor.label)].divides_often
        if dividend == number(1) or self.costs.pace(term) is Pace.CONSTANT:
            return term
        if Rewrite.RECIPROCAL not in self.allowed:
            self._withhold(Rewrite.RECIPROCAL, term, _NOT_LISTED)
        elif not (is_hoisted or is_shared or self.divisors[divisor] > 1):
            self._withhold(
                Rewrite.RECIPROCAL, term, "it is not known to divide by the same `{}` more than once", divisor
            )
        else:
            return self.apply(table.RECIPROCAL, term, at, self.may_test and is_hoisted and pace > Pace.CONSTANT) or term
        return term

    def tidy(self, term: Term, at: Position) -> Term:
        """Regrouping leaves negations, and may bring together what cancels."""
        if term.op == Op.ADD and [part.op == Op.NEG for part in term.operands] == [True, False]:
            term = self.regroup(term, term._replace(operands=term.operands[::-1]), at) or term
        term = self.apply(_SUBTRACT, term, at) or term
        return term if term.op == Op.DIV else self.simplify(term, at)

    def fuse(self, term: Term, at: Position) -> Term:
        # The right product goes first, so that a chain from the left is fused all along.
        for side, rules in (1, table.FUSE[2:]), (0, table.FUSE[:2]):
            if term.op in _SUMS and (product := term.operands[side]).op == Op.MUL:
                if self.unfused:
                    self._withhold(Rewrite.FMA, term, self.unfused)
                elif self.costs.is_fusible(product) or self.costs.pace(term) is Pace.INVARIANT:
                    return self.first_of(rules, term, at) or term
                else:
                    self._withhold(Rewrite.FMA, term, "`{}` is computed only once, ahead of it", product)
        for part in term.operands if term.op in _SUMS and not self.unfused else ():
            if part.op == INPUT and (reason := self.derivation.inputs[int(part.label)].why_rounded):
                self._withhold(Rewrite.FMA, term, "`{}` is a rounded product, since " + reason, part)
        return term

    # Sums and products

    def arrange(self, term: Term, at: Position) -> Term:
        if term.op == Op.MUL:
            return self.if_cheaper(self._reshape, self._in_factors(term, at), at)
        if term.op not in _SUMS:
            return self.in_operands(self.arrange, term, at)
        while term.op in _SUMS and (factored := self._factor(term, at)) is not term:
            term = factored
        if term.op not in _SUMS:
            return self.arrange(term, at)
        return self.if_cheaper(self._reshape, self._in_addends(term, at), at)

    def _in_addends(self, term: Term, at: Position) -> Term:
        if term.op not in _SUMS:
            return self.arrange(term, at)
        left, right = term.operands
        in_right = self._in_addends if term.op == Op.ADD else self.arrange
        return operation(term.op, self._in_addends(left, (*at, 0)), in_right(right, (*at, 1)))

    def _in_factors(self, term: Term, at: Position) -> Term:
        return self.in_operands(self._in_factors, term, at) if term.op == Op.MUL else self.arrange(term, at)

    def _as_sum(self, term: Term, at: Position) -> Term:
        term = self.apply(table.ADD_THE_NEGATION, term, at) or term
        return self.in_operands(self._as_sum, term, at) if term.op == Op.ADD else term

    def _reshape(self, term: Term, at: Position) -> Term | None:
        term = self._as_sum(term, at)
        parts = chain_of(term, term.op)
        if len(parts) < 3 or term.op == Op.SUB:
            return None
        best = min(self._shapes(term.op, parts), key=self.costs.of)
        if Rewrite.REASSOCIATE not in self.allowed and self.costs.of(best) < self.costs.of(term):
            self._withhold(Rewrite.REASSOCIATE, term, _NOT_LISTED)
        return self.regroup(term, best, at)

    def _shapes(self, op: str, parts: list[Term]) -> Iterator[Term]:
        """From one chain to a balanced tree."""
        join = partial(operation, op)
        carried: list[Term] = []
        if Rewrite.COMMUTE in self.allowed:
            paced = {pace: [part for part in parts if self.costs.pace(part) is pace] for pace in Pace}
            slow = [reduce(join, paced[pace]) for pace in (Pace.CONSTANT, Pace.INVARIANT) if paced[pace]]
            # A product that comes first is the one that cannot be fused.
            varying = sorted(paced[Pace.VARYING], key=lambda part: (self.costs.is_fusible(part), parts.index(part)))
            parts, carried = [reduce(join, slow), *varying] if slow else varying, paced[Pace.CARRIED]
        yield reduce(join, carried + parts)
        size = len(parts)
        while size:
            level = [reduce(join, parts[first : first + size]) for first in range(0, len(parts), size)]
            while len(level) > 1:
                level = [reduce(join, level[first : first + 2]) for first in range(0, len(level), 2)]
            yield reduce(join, level + carried)
            size = (size + 1) // 2 * (size > 2)

    def _factor(self, term: Term, at: Position) -> Term:
        """Take out a factor or divisor that addends share, if that is cheaper. Those that most share are tried."""
        if (result := self.if_cheaper(partial(self.first_of, table.FACTOR), term, at)) is not term:
            return result
        counts = Counter(common for addend in _addends(term) for common in dict.fromkeys(_commons(addend)))
        for (op, common), count in counts.most_common(_MOST_FACTORS):
            if count > 1 and (result := self.if_cheaper(partial(self._take_out, op, common), term, at)) is not term:
                return result
        return term

    def _take_out(self, op: str, common: Term, term: Term, at: Position) -> Term | None:
        addends = chain_of(term := self._as_sum(term, at), Op.ADD)
        chosen = sorted((addend for addend in addends if (op, common) in _commons(addend)), key=_is_negated)
        if len(chosen) < 2 or _is_negated(chosen[0]):
            return None
        if Rewrite.DISTRIBUTE not in self.allowed:
            self._withhold(Rewrite.DISTRIBUTE, term, _NOT_LISTED)
        join = partial(operation, Op.ADD)
        others, group = [addend for addend in addends if addend not in chosen], reduce(join, chosen)
        if not self.regroup(term, join(reduce(join, others), group) if others else group, at):
            return None
        merged = self._merge(common if op == Op.MUL else None, len(chosen), group, (*at, 1) if others else at)
        return join(reduce(join, others), merged) if others and merged else merged

    def _merge(self, factor: Term | None, count: int, group: Term, at: Position) -> Term | None:
        """A chain of so many addends, of which the first is not negated."""
        if count == 1:
            rest = chain_of(group, Op.MUL)
            if factor is None:
                return group
            rest.remove(factor)
            return self.regroup(group, operation(Op.MUL, factor, reduce(partial(operation, Op.MUL), rest)), at)
        pair = self.apply(_SUBTRACT, group, at) or group
        if _is_negated(pair.operands[1]):
            return None
        left = self._merge(factor, count - 1, pair.operands[0], (*at, 0))
        right = self._merge(factor, 1, pair.operands[1], (*at, 1))
        return left and right and self.first_of(table.FACTOR, operation(pair.op, left, right), at)


def _addends(term: Term) -> list[Term]:
    if term.op not in _SUMS:
        return [term]
    left, right = term.operands
    return _addends(left) + (_addends(right) if term.op == Op.ADD else [right])


def _is_negated(term: Term) -> bool:
    return term.op == Op.NEG


def _commons(addend: Term) -> Sequence[tuple[str, Term]]:
    """What an addend could share with another."""
    term = addend.operands[0] if _is_negated(addend) else addend
    if term.op == Op.MUL:
        return [(Op.MUL, factor) for factor in chain_of(term, Op.MUL)]
    return [(Op.DIV, term.operands[1])] if term.op == Op.DIV else []
