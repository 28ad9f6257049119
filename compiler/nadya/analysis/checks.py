"""The shape and ownership checks of one body, and all the diagnostics of one file."""

from collections.abc import Hashable
from typing import NamedTuple

from nadya.analysis.constants import constant_value, shapes_of
from nadya.analysis.reach import InstanceCounter, TooManyInstances, reachable_print
from nadya.analysis.summaries import summaries_for
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Note, Span, internal_error
from nadya.ir.types import write_arguments
from nadya.ownership.check import check_ownership
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, BodyKey, Script, body_of, name_span, script_anchor
from nadya.semantics.definitions import definition_of, modules_in_order
from nadya.semantics.signatures import signature_of
from nadya.semantics.sources import GlobalName, Instance, declared_in, file_imports, file_items, parsed
from nadya.semantics.templates import header_of
from nadya.semantics.type_scope import WHATEVER_THE_ARGUMENTS


class Findings(NamedTuple):
    """What one item or body adds to its file's diagnostics. Most edits leave it equal."""

    diagnostics: tuple[Diagnostic, ...] = ()
    uses: tuple[tuple[Instance | GlobalName, Span], ...] = ()
    """The generic instances that it calls and the constants that it reads, which are checked only where used."""
    moved_globals: tuple[tuple[GlobalName, Span], ...] = ()


class FileFindings(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    """They all lie in the file, though their notes may not."""
    reached: frozenset[Instance | GlobalName]


_NOTHING = Findings()


@Query
def file_findings(database: Database, path: str) -> FileFindings:
    script = findings_of(database, Script(path))
    roots = [script, *[item_findings(database, item) for item in file_items(database, path)]]
    diagnostics, reached = gather(database, path, [findings for findings in roots if findings is not _NOTHING])
    for name, span in script.moved_globals:
        if name in reached and span.item.path == path:
            message = f"cannot move `{name.name}`, which is a constant because a function reads it"
            diagnostics.append(Diagnostic(Code.MOVE_OUT_OF_BORROW, span, message, hint="leave out `move` to copy it"))
    failed = [found for found in file_imports(database, path) if found.problem]
    diagnostics += [Diagnostic(Code.IMPORT_ERROR, found.span, found.problem, hint=found.hint) for found in failed]
    return FileFindings(tuple(diagnostics), frozenset(reached))


def gather(database: Database, path: str, roots: list[Findings]) -> tuple[list[Diagnostic], set[Instance | GlobalName]]:
    """The diagnostics of some findings and of the instances and constants that they lead to, and all of those."""
    diagnostics: list[Diagnostic] = []
    reached: set[Instance | GlobalName] = set()
    counter = InstanceCounter()
    pending: list[tuple[Findings, Span | None]] = [(findings, None) for findings in roots]
    for findings, site in pending:  # The list grows. `site` is the nearest use in this file.
        diagnostics += filter(None, [_within(database, path, found, site) for found in findings.diagnostics])
        for key, span in findings.uses:
            if key in reached:
                continue
            reached.add(key)
            try:
                counter.count(key)
                found = (
                    _called_at(database, key, span) if isinstance(key, Instance) else constant_findings(database, key)
                )
            except TooManyInstances as error:
                found = Findings((error.explain(database),))
            pending.append((found, span if span.item.path == path else site))
    return diagnostics, reached


def _within(database: Database, path: str, diagnostic: Diagnostic, site: Span | None) -> Diagnostic | None:
    """A mistake that this file causes in another is shown where it is caused. One that is the other's own is not."""
    other = diagnostic.span.item.path
    if other == path:
        return diagnostic
    if any(own[:2] == diagnostic[:2] for own in file_findings(database, other).diagnostics):
        return None
    imports = [found for found in file_imports(database, path) if found.target]
    site = site or next(found.span for found in imports if other in modules_in_order(database, found.target or ""))
    notes = [note for note in diagnostic.related if note.span != site]
    return diagnostic._replace(span=site, label="", fixes=(), related=(Note(diagnostic.span, "it fails here"), *notes))


@Query
def item_findings(database: Database, item: Item) -> Findings:
    try:
        diagnostics = list(parsed(database, item).diagnostics)
        instances = [first_instance(database, declared) for declared in declared_in(database, item)]
    except Exception as error:
        return Findings((internal_error(error, item),))
    uses: list[tuple[Instance | GlobalName, Span]] = []
    for instance in instances:
        findings = findings_of(database, instance)
        diagnostics += [d for d in findings.diagnostics if not instance.is_generic or d.code in WHATEVER_THE_ARGUMENTS]
        uses += () if instance.is_generic else findings.uses
    if header := instances and header_of(database, Instance(item)):
        first = definition_of(database, GlobalName(item.path, header.name)).item
        if first and first is not item:
            related = (Note(name_span(database, Instance(first)), "the first is here"),)
            message = f"there is already a function or struct named `{header.name}`"
            diagnostics.append(
                Diagnostic(Code.DUPLICATE_NAME, name_span(database, Instance(item)), message, "", related)
            )
    return Findings(tuple(diagnostics), tuple(uses)) if diagnostics or uses else _NOTHING


def first_instance(database: Database, declared: Instance) -> Instance:
    """The instance that stands for a declaration when no use chooses one: any arguments, and rank 1."""
    header = header_of(database, declared)
    instance = declared._replace(arguments=header.placeholders) if header and header.template else declared
    return at_rank_one(database, instance)


def at_rank_one(database: Database, instance: Instance) -> Instance:
    open_ranks = signature_of(database, instance).open_ranks
    return instance._replace(ranks=(1,) * open_ranks) if open_ranks else instance


@Query
def findings_of(database: Database, key: Instance | Script) -> Findings:
    try:
        body = body_of(database, key)
        diagnostics = (*body.diagnostics, *checked(database, key))
    except TooManyInstances as error:
        return Findings((error.explain(database),))
    except Exception as error:
        item = key.item if isinstance(key, Instance) else script_anchor(database, key.path)
        return Findings((internal_error(error, item),))
    return Findings(diagnostics, _uses_of(body), tuple(body.moved_globals))


@Query
def constant_findings(database: Database, name: GlobalName) -> Findings:
    """The script reports the `let`'s ordinary mistakes."""
    body = body_of(database, name)
    diagnostics = [diagnostic for diagnostic in body.diagnostics if diagnostic.code is Code.NOT_COMPILE_TIME]
    problem = constant_value(database, name).problem
    return Findings((*diagnostics, *([problem] if problem else [])), _uses_of(body))


def _uses_of(body: Body) -> tuple[tuple[Instance | GlobalName, Span], ...]:
    instances = [(instance, span) for instance, span in body.calls.items() if instance.is_generic]
    return (*instances, *[(name, local.span) for name, local in body.constants.items()])


@Query
def checked(database: Database, key: BodyKey) -> tuple[Diagnostic, ...]:
    return check_body(database, body_of(database, key))


def check_body(database: Database, body: Body) -> tuple[Diagnostic, ...]:
    def find_print(callee: Hashable) -> Span | None:
        assert isinstance(callee, Instance)
        return reachable_print(database, callee)

    shapes, summaries = shapes_of(database, body), summaries_for(database, body.calls)
    found = (*shapes.diagnostics, *check_ownership(body.function, shapes, summaries, find_print, database.poll))
    if not body.function.has_scopes:
        return found
    from nadya.fastmath.hazards import find_hazards  # Most programs need none of it.

    return (*found, *find_hazards(body.function))


def _called_at(database: Database, instance: Instance, call: Span) -> Findings:
    findings = findings_of(database, instance)
    ranks = [f"rank {' and '.join(map(str, instance.ranks))}"] * bool(instance.ranks)
    note = Note(
        call, "for this call, with " + " and ".join(filter(None, [write_arguments(instance.arguments), *ranks]))
    )
    return findings._replace(diagnostics=tuple(d._replace(related=(*d.related, note)) for d in findings.diagnostics))
