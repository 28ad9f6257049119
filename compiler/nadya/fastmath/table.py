"""The one table of rewrites. The rewriter, both checks, the hovers and docs/fast-math.md all read it."""

import ast
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from nadya.ir.fast_math import Rewrite
from nadya.ir.operations import ROUGH_VERSIONS, Op
from nadya.ir.terms import FALSE, INPUT, Term, number, operation, write_term


class Need(Enum):
    FINITE = "`{}` is finite"
    NOT_NAN = "`{}` is not NaN"
    NORMAL_RECIPROCAL = "`1 / {}` is normal"


class Rule(NamedTuple):
    """Its inputs are variables, which match any term."""

    rewrite: Rewrite
    before: Term
    after: Term
    needs: tuple[tuple[Need, str], ...] = ()
    is_reversible: bool = False

    @property
    def backwards(self) -> "Rule":
        return self._replace(before=self.after, after=self.before)

    def match(self, term: Term) -> "Match | None":
        bound: dict[int | str, Term] = {}
        if term.op != self.before.op or not _bind(self.before, term, bound):
            return None
        return Match(_fill(self.after, bound), [(need, bound[variable]) for need, variable in self.needs])


class Match(NamedTuple):
    result: Term
    conditions: list[tuple[Need, Term]]


def _bind(pattern: Term, term: Term, bound: dict[int | str, Term]) -> bool:
    if pattern.op == INPUT:
        return bound.setdefault(pattern.label, term) == term
    is_alike = pattern.op == term.op and pattern.label == term.label
    return is_alike and all(_bind(*pair, bound) for pair in zip(pattern.operands, term.operands))


def _fill(pattern: Term, bound: dict[int | str, Term]) -> Term:
    if pattern.op == INPUT:
        return bound[pattern.label]
    return Term(pattern.op, tuple([_fill(operand, bound) for operand in pattern.operands]), pattern.label)


_OPERATORS: dict[type, Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUB,
    ast.Mult: Op.MUL,
    ast.Div: Op.DIV,
    ast.Lt: Op.LT,
    ast.Gt: Op.GT,
    ast.NotEq: Op.NE,
}


def read_pattern(text: str) -> Term:
    def read(node: ast.AST) -> Term:
        match node:
            case ast.Name(id=name):
                return FALSE if name == "false" else Term(INPUT, (), name)
            case ast.Constant(value=int(value)):
                return number(value)
            case ast.UnaryOp(operand=ast.Constant(value=int(value))):
                return number(-value)
            case ast.UnaryOp(operand=operand):
                return operation(Op.NEG, read(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return operation(_OPERATORS[type(op)], read(left), read(right))
        assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return operation(Op(node.func.id), *map(read, node.args))

    return read(ast.parse(text, mode="eval").body)


def _rules(rewrite: Rewrite, *texts: str, need: Need | None = None, of: str = "x") -> list[Rule]:
    needs = tuple((need, variable) for variable in of) if need else ()
    sides = [text.replace("↔", "→").split(" → ") for text in texts]
    return [Rule(rewrite, read_pattern(a), read_pattern(b), needs, "↔" in text) for text, (a, b) in zip(texts, sides)]


FUSE = _rules(
    Rewrite.FMA,
    "x * y + z → fma(x, y, z)",
    "x * y - z → fma(x, y, -z)",
    "z + x * y → fma(x, y, z)",
    "z - x * y → fma(-x, y, z)",
)
COMMUTE = _rules(Rewrite.COMMUTE, "x + y ↔ y + x", "x * y ↔ y * x")
REASSOCIATE = _rules(Rewrite.REASSOCIATE, "(x + y) + z ↔ x + (y + z)", "(x * y) * z ↔ x * (y * z)")
FACTOR = _rules(
    Rewrite.DISTRIBUTE,
    "x * y + x * z ↔ x * (y + z)",
    "x * y - x * z ↔ x * (y - z)",
    "x / z + y / z ↔ (x + y) / z",
    "x / z - y / z ↔ (x - y) / z",
)
ADD_THE_NEGATION, NEGATE_A_FACTOR = _rules(Rewrite.NEGATE, "x - y ↔ x + -y", "-(x * y) ↔ x * -y")
*SHORTEN, DOUBLE = _rules(Rewrite.IDENTITY, "x * 1 → x", "x + 0 → x", "x * -1 ↔ -x", "x * 2 ↔ x + x")
(RECIPROCAL,) = _rules(Rewrite.RECIPROCAL, "x / y → x * (1 / y)", need=Need.NORMAL_RECIPROCAL, of="y")
APPROXIMATE = [
    Rule(Rewrite.APPROXIMATE, exact, exact._replace(op=ROUGH_VERSIONS[Op(exact.op)]))
    for exact in [read_pattern(f"{op}(x, y)" if op is Op.POW else f"{op}(x)") for op in ROUGH_VERSIONS]
]
CANCEL = _rules(Rewrite.CANCEL, "x - x → 0", "x * 0 → 0", need=Need.FINITE)
SELECT_MAX = _rules(
    Rewrite.SELECT_MAX,
    "select(x < y, y, x) → max(x, y)",
    "select(x > y, x, y) → max(x, y)",
    "select(x < y, x, y) → min(x, y)",
    "select(x > y, y, x) → min(x, y)",
    need=Need.NOT_NAN,
    of="xy",
)
DROP_NAN_CHECK = _rules(Rewrite.DROP_NAN_CHECK, "isNaN(x) → false", "x != x → false", need=Need.NOT_NAN)

TABLE = (
    *(*FUSE, *COMMUTE, *REASSOCIATE, *FACTOR, ADD_THE_NEGATION, NEGATE_A_FACTOR, *SHORTEN, DOUBLE, RECIPROCAL),
    *(*APPROXIMATE, *CANCEL, *SELECT_MAX, *DROP_NAN_CHECK),
)
FINAL = (Rewrite.FMA, Rewrite.APPROXIMATE)
"""No rule matches what these give."""
_REMARKS = {
    Rewrite.REASSOCIATE: "any order for a reduction",
    Rewrite.APPROXIMATE: "a transcendental → its version within 4 ulp, shown as in `~exp`",
}


def rules_for(allowed: Iterable[Rewrite]) -> list[Rule]:
    """In each direction that they go."""
    rules = [rule for rule in TABLE if rule.rewrite in allowed]
    return rules + [rule.backwards for rule in rules if rule.is_reversible and rule.rewrite is not Rewrite.COMMUTE]


def describe(rewrite: Rewrite) -> tuple[str, str]:
    """Its forms and its condition, in Markdown."""

    def write(pattern: Term) -> str:
        return "`" + write_term(pattern, lambda leaf: str(leaf.label).removesuffix(".0")) + "`"

    rules = [rule for rule in TABLE if rule.rewrite is rewrite and rule not in APPROXIMATE]
    forms = [f"{write(rule.before)} {'↔' if rule.is_reversible else '→'} {write(rule.after)}" for rule in rules]
    conditions = dict.fromkeys(need.value.format(variable) for rule in rules for need, variable in rule.needs)
    return "; ".join(filter(None, [*forms, _REMARKS.get(rewrite)])), " and ".join(conditions)
