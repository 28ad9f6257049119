"""Checks a rewritten function by replaying its recorded steps against the table. It knows nothing of costs."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.fastmath import table
from nadya.fastmath.derivations import Derivation, Log, Step
from nadya.fastmath.facts import expanded, has_normal_reciprocal
from nadya.fastmath.ranges import doubt, range_of_term
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import Rewrite
from nadya.ir.operations import Op
from nadya.ir.terms import INPUT, Term, chain_of, subterms, with_subterm


class Flaw(NamedTuple):
    span: Span
    message: str


def replay(function: ir.Function, log: Log) -> list[Flaw]:
    return list(_in_block(function.body, log, frozenset()))


def _in_block(block: ir.Block, log: Log, tested: frozenset[Hashable]) -> Iterator[Flaw]:
    """`tested` holds the conditions of the `if`s around it."""
    for statement in block:
        for formula in [node for node in walk.descendants(statement) if isinstance(node, low.Formula)]:
            if problem := _check_formula(formula, log.formulas[formula], tested):
                yield Flaw(formula.span, problem)
        for local, op in statement.order.totals if isinstance(statement, ir.For) and statement.order else ():
            if not _is_only_reduced(statement, local, op, log):
                yield Flaw(statement.span, f"`{local.name}` is reordered, but is not a reduction that allows it")
        for position, inner in enumerate(walk.blocks(statement)):
            is_then = isinstance(statement, ir.If) and position == 0
            yield from _in_block(inner, log, tested.union(_conjuncts(walk.parts(statement)[0]) if is_then else ()))


def _conjuncts(condition: walk.Node) -> list[Hashable]:
    parts = condition.operands if isinstance(condition, ir.Apply) and condition.op is Op.AND else ()
    return [walk.structure(condition), *(conjunct for part in parts for conjunct in _conjuncts(part))]


def _check_formula(formula: low.Formula, derivation: Derivation, tested: frozenset[Hashable]) -> str:
    ranges, term = [each.range for each in derivation.inputs], derivation.before

    def holds(need: table.Need, subject: Term) -> bool:
        if not doubt(need, range_of_term(subject, ranges, formula.number), formula.number):
            return True
        value = expanded(walk.changed(formula, term=subject))
        return need is table.Need.NORMAL_RECIPROCAL and walk.structure(has_normal_reciprocal(value)) in tested

    for step in derivation.steps:
        if (step.position, step.before) not in subterms(term):
            return f"a `{step.rewrite}` step starts from a term that is not there"
        if step.rewrite not in derivation.scope.allowed:
            return f"the scope does not allow `{step.rewrite}`"
        matches = [rule.match(step.before) for rule in table.rules_for({step.rewrite})]
        fitting = [found for found in matches if found and found.result == step.after]
        if not (fitting or _is_regrouping(step, derivation)):
            return f"a step is no `{step.rewrite}` of the table"
        if fitting and not any(all(holds(*condition) for condition in found.conditions) for found in fitting):
            return f"the condition of `{step.rewrite}` is neither proved nor tested"
        term = with_subterm(term, step.position, step.after)
    return "" if term == formula.term else "the steps do not lead to the compiled term"


def _is_regrouping(step: Step, derivation: Derivation) -> bool:
    """Reassociating reaches every grouping of one sum or product, and with commuting every order too."""
    op = step.before.op
    if step.rewrite is not Rewrite.REASSOCIATE or op not in (Op.ADD, Op.MUL):
        return False
    before, after = chain_of(step.before, op), chain_of(step.after, op)
    return before == after or (Rewrite.COMMUTE in derivation.scope.allowed and Counter(before) == Counter(after))


def _is_only_reduced(loop: ir.Statement, total: ir.Local, op: Op, log: Log) -> bool:
    statements = list(walk.statements(walk.blocks(loop)[0]))
    updates = [s.value for s in statements if isinstance(s, ir.Assign) and s.place.local is total]
    mentions = [place for place in walk.places(statements) if place.local is total]
    return len(mentions) == 2 * len(updates) and all(_only_combines(value, total, op, log) for value in updates)


def _only_combines(value: ir.Expr, total: ir.Local, op: Op, log: Log) -> bool:
    """As it was written, does it use the total once, and only as an operand of `op`?"""
    if not isinstance(value, low.Formula) or Rewrite.REASSOCIATE not in log.formulas[value].scope.allowed:
        return False
    reads = [at for at, each in enumerate(value.inputs) if isinstance(each, ir.Read) and each.place.local is total]
    term = log.formulas[value].before
    positions = [position for position, part in subterms(term) if part.op == INPUT and part.label in reads]
    for at in positions[0] if len(positions) == 1 else ():
        if term.op != op and (op, term.op, at) not in ((Op.ADD, Op.SUB, 0), (Op.ADD, Op.FMA, 2)):
            return False
        term = term.operands[at]
    return len(positions) == 1
