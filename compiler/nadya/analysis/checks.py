"""The shape and ownership checks of one body, and all the diagnostics of one file."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

from nadya.analysis.constants import constant_value, known_constants, reachable
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Note, Span, internal_error
from nadya.ownership.check import check_ownership
from nadya.ownership.flow import Flow
from nadya.ownership.loans import Loans
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, BodyKey, Script, body_of, function_name_span, script_anchor
from nadya.semantics.definitions import definition_of
from nadya.semantics.signatures import Instance, signature_of
from nadya.semantics.sources import GlobalName, file_items, parsed
from nadya.shapes.inference import infer_shapes
from nadya.shapes.knowledge import Shapes


class Checked(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    result_borrows_from: frozenset[int]


class Findings(NamedTuple):
    """What one item or body adds to its file's diagnostics. Most edits leave it equal."""

    diagnostics: tuple[Diagnostic, ...] = ()
    instances: tuple[tuple[Instance, Span], ...] = ()
    """The instances of rank-generic functions that it calls, and where."""
    constants: tuple[GlobalName, ...] = ()
    moved_globals: tuple[tuple[str, Span], ...] = ()


@Query
def file_findings(database: Database, path: str) -> Findings:
    script = findings_of(database, Script(path))
    roots = [script, *[item_findings(database, item) for item in file_items(database, path)]]
    diagnostics, reached = gather(database, [findings for findings in roots if findings is not _NOTHING])
    for name, span in script.moved_globals:
        if GlobalName(path, name) in reached:
            message = f"cannot move `{name}`, which is a constant because a function reads it"
            diagnostics.append(Diagnostic(Code.MOVE_OUT_OF_BORROW, span, message, hint="leave out `move` to copy it"))
    return Findings(tuple(diagnostics), constants=tuple(key for key in reached if isinstance(key, GlobalName)))


def gather(database: Database, pending: list[Findings]) -> tuple[list[Diagnostic], dict[Hashable, None]]:
    """The diagnostics of some findings and of the instances and constants that they lead to, and all of those."""
    diagnostics: list[Diagnostic] = []
    reached: dict[Hashable, None] = {}
    for findings in pending:  # The list grows.
        diagnostics += findings.diagnostics
        for instance, call in findings.instances:
            if instance not in reached:
                reached[instance] = None
                pending.append(_called_at(findings_of(database, instance), instance, call))
        for name in findings.constants:
            if name not in reached:
                reached[name] = None
                pending.append(constant_findings(database, name))
    return diagnostics, reached


_NOTHING = Findings()


@Query
def item_findings(database: Database, item: Item) -> Findings:
    try:
        diagnostics = parsed(database, item).diagnostics
        signature = signature_of(database, item)
    except Exception as error:
        return Findings((internal_error(error, item),))
    findings = _NOTHING
    if signature:
        findings = findings_of(database, first_instance(item, signature.open_ranks))
        if signature.open_ranks:  # Only what no choice of ranks could put right.
            kept = (Code.UNKNOWN_NAME, Code.UNSUPPORTED, Code.SYNTAX, Code.DUPLICATE_NAME, Code.INTERNAL_ERROR)
            findings = Findings(tuple(d for d in findings.diagnostics if d.code in kept))
        first = definition_of(database, GlobalName(item.path, signature.name)).item
        if first and first is not item:
            related = (Note(function_name_span(database, first), "the first is here"),)
            message = f"there is already a function named `{signature.name}`"
            diagnostics += (Diagnostic(Code.DUPLICATE_NAME, function_name_span(database, item), message, "", related),)
    findings = findings._replace(diagnostics=diagnostics + findings.diagnostics)
    return findings if any(findings) else _NOTHING


def first_instance(item: Item, open_ranks: int) -> Instance:
    """The instance that stands for a function when no call chooses one."""
    return Instance(item, (1,) * open_ranks)


@Query
def findings_of(database: Database, key: Instance | Script) -> Findings:
    try:
        body = body_of(database, key)
        diagnostics = (*body.diagnostics, *checked(database, key).diagnostics)
    except Exception as error:
        item = key.item if isinstance(key, Instance) else script_anchor(database, key.path)
        return Findings((internal_error(error, item),))
    instances = tuple((instance, span) for instance, span in body.calls.items() if instance.ranks)
    return Findings(diagnostics, instances, tuple(body.constants), tuple(body.moved_globals))


@Query
def constant_findings(database: Database, name: GlobalName) -> Findings:
    """The script reports the `let`'s ordinary mistakes."""
    body = body_of(database, name)
    diagnostics = [diagnostic for diagnostic in body.diagnostics if diagnostic.code is Code.NOT_COMPILE_TIME]
    problem = constant_value(database, name).problem
    return Findings((*diagnostics, *([problem] if problem else [])), (), tuple(body.constants))


@Query
def checked(database: Database, key: BodyKey) -> Checked:
    return check_body(database, body_of(database, key))


def check_body(database: Database, body: Body) -> Checked:
    shapes = shapes_of(database, body)
    diagnostics, borrowed = check_ownership(body.function, shapes, summaries_for(database, body), database.poll)
    return Checked((*shapes.diagnostics, *diagnostics), borrowed)


def shapes_of(database: Database, body: Body) -> Shapes:
    """Not a query: it is large, cheap to make again, and only needed for the few bodies that are hovered or run."""
    return infer_shapes(body.function, known_constants(database, body), database.poll)


def summaries_for(database: Database, body: Body) -> dict[Hashable, frozenset[int]]:
    return {callee: result_borrows_from(database, callee) for callee in _borrowing_callees(database, body)}


@Query
def result_borrows_from(database: Database, instance: Instance) -> frozenset[int]:
    """The summary that callers depend on. Recursive functions are solved together, starting from no borrows."""
    callees = partial(_borrowing_callees, database)
    bodies = reachable(database, callees(body_of(database, instance)), callees)
    if instance not in bodies:
        return checked(database, instance).result_borrows_from
    flows: dict[Hashable, Flow] = {key: Flow(body.function, database.poll) for key, body in bodies.items()}
    summaries: dict[Hashable, frozenset[int]] = dict.fromkeys(flows, frozenset())
    while (grown := {key: Loans(flow, summaries).result_borrows_from() for key, flow in flows.items()}) != summaries:
        summaries = grown
    return summaries[instance]


def _borrowing_callees(database: Database, body: Body) -> Iterator[Instance]:
    for callee in body.calls:
        signature = signature_of(database, callee.item)
        if signature and signature.result.holds_borrow:
            yield callee


def _called_at(findings: Findings, instance: Instance, call: Span) -> Findings:
    note = Note(call, f"for this call, with rank {' and '.join(map(str, instance.ranks))}")
    return findings._replace(diagnostics=tuple(d._replace(related=(*d.related, note)) for d in findings.diagnostics))
