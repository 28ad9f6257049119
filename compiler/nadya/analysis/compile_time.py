"""Runs compile-time code under its budgets, and says what came of it.

A slow run is remembered by its program, so an edit that only moves its text does not repeat it.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.code import Generated
from nadya.ir.frozen import frozen
from nadya.ir.printer import print_function
from nadya.ir.types import Frozen, Literal
from nadya.limits import budgets
from nadya.query.engine import Database, Input
from nadya.semantics.keys import Purpose, Thunk
from nadya.semantics.sources import GlobalName
from nadya.semantics.spelling import as_literal

if TYPE_CHECKING:
    from nadya.interpreter.budget import Budget

_QUICK_STEPS = 4_000
_MOST_REMEMBERED = 32
_MOST_NOTES, _LONGEST_TEXT = 100, 2_000
_OVER = {
    "steps": "takes more than {} steps",
    "memory": "needs more than {} MiB",
    "depth": "nests calls more than {} deep",
}


class Evaluated(NamedTuple):
    """If there is neither a value nor an error, the cause is an error elsewhere, or the run was put off."""

    value: Literal | None
    diagnostics: tuple[Diagnostic, ...] = ()


class Allowance(NamedTuple):
    steps: int
    memory: int
    depth: int


@Input
def allowance(database: Database, _: None) -> Allowance:
    return Allowance(*budgets())


@Input
def is_hurried(database: Database, _: None) -> bool:
    """While someone types, a slow run is put off."""
    return False


class _Run(NamedTuple):
    value: Literal | None = None
    printed: tuple[tuple[Span, str], ...] = ()
    code: Code | None = None
    cause: str = ""
    place: Span | None = None
    hint: str = ""


class _Shortcut(Exception):
    def __init__(self, run: _Run) -> None:
        self.run = run


_slow_runs: dict[Hashable, _Run] = {}


def run_at_compile_time(database: Database, key: GlobalName | Thunk, program: ir.Program) -> Evaluated:
    here, type_ = program.entry.span, program.entry.result.type
    subject = (
        f"`{key.name}` is needed at compile time,"
        if isinstance(key, GlobalName)
        else "this is computed at compile time,"
    )
    if not (type_.is_staged if isinstance(key, GlobalName) else key.purpose in (Purpose.SPLICE, Purpose.ARGUMENT)):
        statements = (
            statement for function in program.functions.values() for statement in walk.statements(function.body)
        )
        for statement in [statement for statement in statements if isinstance(statement, ir.Print)][:1]:
            related, hint = (Note(statement.span, "this prints"),), "compute it at run time, and pass it as an argument"
            return Evaluated(
                None, (Diagnostic(Code.NOT_COMPILE_TIME, here, f"{subject} where it cannot print", "", related, hint),)
            )
    run = _run(database, program)
    diagnostics = [
        Diagnostic(Code.COMPILE_TIME_OUTPUT, here, text, "", (Note(span, "printed here"),))
        for span, text in _joined(run.printed)
    ]
    if run.code:
        notes = (Note(run.place, "it fails here"),) if run.place else ()
        diagnostics.append(Diagnostic(run.code, here, f"{subject} {run.cause}", "", notes, run.hint))
    return Evaluated(run.value, tuple(diagnostics))


def _joined(printed: Sequence[tuple[Span, str]]) -> list[tuple[Span, str]]:
    return [(printed[0][0], "\n".join(text for _, text in printed))] if printed else []


def _run(database: Database, program: ir.Program) -> _Run:
    from nadya.interpreter.budget import Budget

    allowed, keys = allowance(database, None), list[Hashable]()

    def poll() -> None:
        database.poll()
        if budget.spent > _QUICK_STEPS and not keys:
            keys.extend((allowed, _fingerprint(program, with_places)) for with_places in (False, True))
            if known := _slow_runs.get(keys[0]) or _slow_runs.get(keys[1]):
                raise _Shortcut(known)
            if is_hurried(database, None):
                raise _Shortcut(_Run())

    budget = Budget(allowed.steps, poll, allowed.memory << 20, allowed.depth)
    try:
        run = _interpret(program, budget, allowed)
    except _Shortcut as shortcut:
        return shortcut.run
    if keys:
        for oldest in list(_slow_runs)[:-_MOST_REMEMBERED]:
            _slow_runs.pop(oldest, None)
        _slow_runs[keys[bool(run.printed or run.place)]] = run
    return run


def _interpret(program: ir.Program, budget: "Budget", allowed: Allowance) -> _Run:
    from nadya.interpreter.budget import OverBudget
    from nadya.interpreter.compile_time import NoAccess, evaluate_constant
    from nadya.interpreter.text import write_constant
    from nadya.interpreter.values import Failure

    printed, type_ = list[tuple[Span, str]](), program.entry.result.type

    def note(span: Span, text: str) -> None:
        printed.extend([(span, text[:_LONGEST_TEXT])] * (len(printed) < _MOST_NOTES))

    try:
        value = evaluate_constant(program, budget, note)
        is_short = not type_.owns_memory and (not isinstance(value, Generated) or value.size <= _LONGEST_TEXT)
        run = _Run(as_literal(type_, value, write_constant(type_, value) if is_short else "…"))
    except NoAccess as failure:
        run = _Run(None, (), Code.NOT_COMPILE_TIME, "where there are no files, arguments or clock", failure.span)
    except Failure as failure:
        run = _Run(None, (), Code.COMPILE_TIME_ERROR, f"and that fails: {failure.message}", failure.span)
    except OverBudget as over:
        cause = "and that " + _OVER[over.resource].format(getattr(allowed, over.resource))
        run = _Run(
            None,
            (),
            Code.LIMIT,
            cause,
            None,
            f"if it does end, allow more with `--compile-time-{over.resource}`, or an editor's setting",
        )
    return run._replace(printed=tuple(printed))


def _fingerprint(program: ir.Program, with_places: bool) -> Frozen:
    """It keeps the types and items that its digest names by identity."""
    numbers, parts = {callee: number for number, callee in enumerate(program.functions)}, list[Any]()
    for function in program.functions.values():
        nodes = list(walk.nodes_in(function.body))
        parts += (
            print_function(function),
            function.result.type,
            tuple([program.constants[local] for local in function.constants]),
        )
        parts += [numbers[node.callee] for node in nodes if isinstance(node, ir.Call)]
        parts += [node.label for node in nodes if isinstance(node, ir.Stage)]
        parts += [node.span for node in nodes if with_places and isinstance(node, ir.Expr | ir.Statement)]
    return frozen(tuple(parts))
