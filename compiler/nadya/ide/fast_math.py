"""What the rewriter does in each scope, in words: for hovers and `nadya inspect`."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from nadya.analysis.checks import findings_of, reached_from
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span
from nadya.fastmath.derivations import Derivation, Log, Reduced
from nadya.fastmath.scopes import rewrite_scopes
from nadya.fastmath.table import describe
from nadya.ide.bodies import Key
from nadya.ide.body_facts import body_facts
from nadya.ide.markdown import code_block, prose
from nadya.ide.names.symbols import Cursor
from nadya.ir import nodes as ir
from nadya.ir.fast_math import Rewrite
from nadya.ir.floats import round_decimal
from nadya.ir.operations import Op
from nadya.ir.terms import FALSE, INPUT, Term, write_term
from nadya.optimize.lower_tensors import lower_tensors
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body
from nadya.semantics.sources import GlobalName, item_text, nodes_at
from nadya.syntax import tree

_MOST_ACCOUNTS, _MOST_SENTENCES, _LONGEST_TERM = 12, 20, 240
_IS_CONSTANT = "Withheld every rewrite: a function reads this `let`, so it is computed strictly, at compile time."
_NOTHING_APPLIES = (
    "No rewrite applies to what it holds. A tensor with a name is already rounded, and `matmul` and a `sum` of 16-bit "
    "floats keep their order."
)


class Account(NamedTuple):
    """Of one expression or one reduction."""

    span: Span
    scope: Span
    change: tuple[str, str] | None
    """Before and after."""
    applied: list[str]
    withheld: list[str]


def describe_scope(workspace: Workspace, key: Key | None, cursor: Cursor) -> tuple[Span | None, list[str]]:
    """If the cursor is on an `opt` or `noopt`, or on a rewrite in its list."""
    item, offset = cursor
    nodes = nodes_at(workspace.database, item, offset)
    for node in [node for node in nodes if isinstance(node, tree.FastMath) and offset < node.body.start][-1:]:
        for name in [name for name in node.rewrites if name.start <= offset <= name.end]:
            return Span(item, name.start, name.end), _describe_rewrite(name.text)
        scope = Span(item, node.start, node.end)
        if node.keyword.kind == "noopt":
            return scope, ["No rewrite applies here: each operation is rounded as it is written."]
        listed = ", ".join(f"`{name.text}`" for name in node.rewrites)
        heading = f"A fast-math scope that allows {f'only {listed}' if listed else 'every rewrite'}."
        return scope, [heading, *_describe_accounts(workspace, key and accounts_of(workspace.database, key), scope)]
    return None, []


@Query
def accounts_of(database: Database, key: Key) -> list[Account] | None:
    """None if the body has errors."""
    facts = body_facts(database, key)
    if facts and not facts.body.function.has_scopes:
        return []
    if not facts or facts.has_holes or any(d.code.severity == "error" for d in findings_of(database, key).diagnostics):
        return None
    _, log = rewrite_scopes(lower_tensors(facts.placed), facts.constants)
    constants = _constants_in(database, facts.body)
    accounts = [
        account._replace(change=None, applied=[], withheld=[_IS_CONSTANT])
        if any(s.holds(account.span) for s in constants)
        else account
        for account in _accounts(database, log)
    ]
    return sorted(accounts, key=lambda account: account.span[1:])


def _constants_in(database: Database, script: Body) -> list[Span]:
    lets = [let for let in script.function.body if isinstance(let, ir.Let) and let.local in script.top_level]
    names = {let: GlobalName(let.span.item.path, let.local.name) for let in lets}
    reached = {path: reached_from(database, path) for path in {name.path for name in names.values()}}
    return [let.span for let, name in names.items() if name in reached[name.path]]


def _describe_rewrite(name: str) -> list[str]:
    if name not in list(Rewrite):
        return []
    forms, condition = describe(Rewrite(name))
    return [f"The rewrite `{name}`: {forms}.", *[f"Only where {condition}, by proof or by a test."] * bool(condition)]


def _describe_accounts(workspace: Workspace, accounts: list[Account] | None, scope: Span) -> Iterator[str]:
    if accounts is None:
        yield "Its rewrites are shown once the code around it has no errors."
        return
    own = [account for account in accounts if account.scope == scope]
    if not own:
        yield _NOTHING_APPLIES
    for span, _, change, applied, withheld in own[:_MOST_ACCOUNTS]:
        line = f"Line {workspace.locate(span).line}"
        if change:
            yield code_block(f"// {line}, as written\n{change[0]}\n// As compiled\n{change[1]}", "nadya")
        else:
            yield f"{line}:"
        yield "\n".join("- " + prose([sentence]) for sentence in [*_shortened(applied), *_shortened(withheld)])
    if len(own) > _MOST_ACCOUNTS:
        yield f"`nadya inspect` shows the other {len(own) - _MOST_ACCOUNTS}."


def _shortened(sentences: list[str]) -> list[str]:
    others = len(sentences) - _MOST_SENTENCES
    return [*sentences[:_MOST_SENTENCES], f"`nadya inspect` shows {others} more."] if others > 1 else sentences


def _accounts(database: Database, log: Log) -> Iterator[Account]:
    for derivation in log.formulas.values():
        if derivation not in log.fallbacks and (derivation.steps or derivation.withheld):
            yield _Writer(database, derivation).account()
    for reduced in log.reductions:
        yield _account_of_order(reduced)


def _account_of_order(reduced: Reduced) -> Account:
    subject = ("the product" if reduced.op is Op.MUL else "the sum") + f" into `{reduced.name}`" * bool(reduced.name)
    order = reduced.order
    ways = ["in pieces on any threads"] * bool(order and order.grain)
    ways += [f"in {order.widths[0]} lanes"] if order and order.widths else []
    applied = [f"Applied `reassociate` to {subject}: it runs {', each '.join(ways)}."] if ways else []
    withheld = [] if ways else [f"Withheld `reassociate` from {subject}: {reduced.obstacle}."]
    return Account(reduced.span, reduced.scope.span, None, applied, withheld)


class _Writer:
    def __init__(self, database: Database, derivation: Derivation) -> None:
        self.database, self.derivation = database, derivation

    def account(self) -> Account:
        derivation, write = self.derivation, self._write
        applied = [
            f"Applied `{step.rewrite}`: `{write(step.before)}` → `{write(step.after)}`"
            + (", behind a test before the loop that the reciprocal is normal." if step.is_tested else ".")
            for step in derivation.steps
        ]
        withheld = {
            f"Withheld `{rewrite}` from `{write(term)}`: {reason.format(write(subject or term))}.": None
            for rewrite, term, reason, subject in derivation.withheld
        }
        change = (write(derivation.before), write(derivation.after)) if derivation.steps else None
        return Account(derivation.span, derivation.scope.span, change, applied, list(withheld))

    def _write(self, term: Term) -> str:
        text = write_term(term, self._write_leaf)
        return text if len(text) <= _LONGEST_TERM else text[:_LONGEST_TERM] + " …"

    def _write_leaf(self, leaf: Term) -> str:
        if leaf.op != INPUT:
            return "false" if leaf == FALSE else self._write_number(leaf.value)
        name, span, is_compound, *_ = self.derivation.inputs[int(leaf.label)]
        if name or span == self.derivation.span:
            return name or "total"
        # A backtick could only be in a string or a comment, and would end the code span.
        text = " ".join(item_text(self.database, span.item)[span.start : span.end].replace("`", "'").split())
        return f"({text})" if is_compound else text

    def _write_number(self, value: float) -> str:
        if value - value != 0:
            return f"{value}<{self.derivation.number}>()"
        texts = (repr(float(f"{abs(value):.{digits}g}")) for digits in count(1))
        shortest = next(text for text in texts if round_decimal(text, self.derivation.number) == abs(value))
        return "-" * str(value).startswith("-") + shortest.removesuffix(".0")
