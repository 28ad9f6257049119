"""All the diagnostics of one body, and of one file."""

from typing import NamedTuple, TypeAlias

from nadya.analysis.constants import checked, evaluated
from nadya.analysis.reach import InstanceCounter, TooManyInstances
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, GeneratedItem, Item, Note, Span, internal_error, written_item
from nadya.files import is_core
from nadya.ir.types import UNKNOWN, write_arguments
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, BodyKey, Script, body_of, item_of
from nadya.semantics.definitions import definition_of, modules_in_order
from nadya.semantics.keys import Application, Site, Thunk
from nadya.semantics.signatures import signature_of
from nadya.semantics.sites import span_at
from nadya.semantics.sources import (
    GlobalName,
    Instance,
    Part,
    declaration_of,
    declared_in,
    file_imports,
    file_parts,
    name_span,
    parsed,
)
from nadya.semantics.templates import header_of
from nadya.semantics.type_scope import WHATEVER_THE_ARGUMENTS
from nadya.syntax import tree

Used: TypeAlias = Instance | Application | Thunk | GlobalName
_SPLICED = "the code is spliced here"
_MOST_CALLS_SHOWN = 3


class Findings(NamedTuple):
    """What one item or body adds to its file's diagnostics. Most edits leave it equal."""

    diagnostics: tuple[Diagnostic, ...] = ()
    uses: tuple[tuple[Used, Span], ...] = ()
    """Its generic callees, closures, compile-time code and constants, which are checked only where used."""
    moved_globals: tuple[tuple[GlobalName, Span], ...] = ()


class Gathered(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    reached: dict[Used, None]
    """In the order in which they are met."""


_NOTHING = Findings()


@Query
def file_diagnostics(database: Database, path: str) -> tuple[Diagnostic, ...]:
    """They all lie in the file, though their notes may not."""
    parts = [_gathered(database, part) for part in _parts_of(database, path)]
    diagnostics: list[Diagnostic] = []
    earlier: set[tuple[object, ...]] = set()
    for part in [part for part in parts if part.diagnostics]:
        diagnostics += [found for found in part.diagnostics if found[:3] not in earlier]
        earlier.update(found[:3] for found in part.diagnostics)
    moves = findings_of(database, Script(path)).moved_globals
    reached = reached_from(database, path) if moves else {}
    for name, span in moves:
        if span.item.path == path and name in reached:
            message = f"cannot move `{name.name}`, which is a constant because a function reads it"
            diagnostics.append(Diagnostic(Code.MOVE_OUT_OF_BORROW, span, message, hint="leave out `move` to copy it"))
    failed = [found for found in file_imports(database, path) if found.problem]
    return (
        *diagnostics,
        *(Diagnostic(Code.IMPORT_ERROR, found.span, found.problem, hint=found.hint) for found in failed),
    )


def reached_from(database: Database, path: str) -> dict[Used, None]:
    """All that is checked only because the file uses it."""
    reached: dict[Used, None] = {}
    for part in _parts_of(database, path):
        reached |= _reached(database, part)
    return reached


@Query
def _reached(database: Database, part: Part | Script) -> dict[Used, None]:
    """A new mistake leaves it equal."""
    return _gathered(database, part).reached


def _parts_of(database: Database, path: str) -> list[Part | Script]:
    return [Script(path), *file_parts(database, path)]


@Query
def _gathered(database: Database, part: Part | Script) -> Gathered:
    if isinstance(part, Script):
        return gather(database, part.path, [findings_of(database, part)])
    roots = [item_findings(database, item) for item in part]
    return gather(database, part[0].path, [findings for findings in roots if findings is not _NOTHING])


def gather(database: Database, path: str, roots: list[Findings]) -> Gathered:
    """The diagnostics of some findings and of the bodies that they lead to, and all of those."""
    diagnostics: list[Diagnostic] = []
    reached: dict[Used, None] = {}
    counter = InstanceCounter()
    for root in roots:
        counter, is_endless = counter.restarted(), False
        pending: list[tuple[Findings, _Route | None]] = [(root, None)]
        for findings, route in pending:  # The list grows.
            for found in findings.diagnostics:
                diagnostics += filter(None, [_within(database, path, _with_route(found, route), route)])
            for key, span in findings.uses:
                if key in reached or (is_endless and isinstance(key, Instance)):
                    continue
                reached[key] = None
                try:
                    counter.count(key)
                    inner = findings_of(database, key)
                except TooManyInstances as error:
                    inner, is_endless = Findings((error.explain(database),)), True
                pending.append((inner, _Route(key, span, route)))
    return Gathered(tuple(diagnostics), reached)


class _Route(NamedTuple):
    key: Used
    use: Span
    outer: "_Route | None"


def _with_route(diagnostic: Diagnostic, route: _Route | None) -> Diagnostic:
    """The nearest calls that chose its instance, but for those inside the core library."""
    notes: list[Note] = []
    while route and len(notes) < _MOST_CALLS_SHOWN and not isinstance(route.key, GlobalName):
        is_call = not (isinstance(route.key, Application) and route.use.written == diagnostic.span)
        notes += _context_of(route.key, route.use) if is_call and not is_core(route.use.item.path) else ()
        route = route.outer
    return diagnostic._replace(related=(*diagnostic.related, *notes))


def _within(database: Database, path: str, diagnostic: Diagnostic, route: _Route | None) -> Diagnostic | None:
    """A mistake that this file causes in another is shown where it is caused. One that is the other's own is not."""
    other = diagnostic.span.item.path
    if other == path:
        return diagnostic
    if not is_core(other) and any(own[:2] == diagnostic[:2] for own in file_diagnostics(database, other)):
        return None
    while route and route.use.item.path != path:
        route = route.outer
    splices = (note.span for note in diagnostic.related if note.message == _SPLICED and note.span.item.path == path)
    site = next(splices, route and route.use.written)
    imports = [found for found in file_imports(database, path) if found.target]
    site = site or next(found.span for found in imports if other in modules_in_order(database, found.target or ""))
    notes = [note for note in diagnostic.related if note.span != site]
    return diagnostic._replace(span=site, label="", fixes=(), related=(Note(diagnostic.span, "it fails here"), *notes))


@Query
def item_findings(database: Database, item: Item) -> Findings:
    try:
        diagnostics = list(parsed(database, item).diagnostics) or _crowded_statements(database, item)
        instances = [first_instance(database, declared) for declared in declared_in(database, item)]
    except Exception as error:
        return Findings((internal_error(error, item),))
    uses: list[tuple[Used, Span]] = []
    for instance in instances:
        findings = findings_of(database, instance)
        diagnostics += [d for d in findings.diagnostics if not instance.is_generic or d.code in WHATEVER_THE_ARGUMENTS]
        if not instance.is_generic:
            uses += findings.uses
        elif not any(found.code is Code.INTERNAL_ERROR for found in findings.diagnostics):
            diagnostics += name_errors(database, instance)
    declaration = declaration_of(database, item)
    for name in tree.defined_names(declaration.node) if declaration else ():
        first = definition_of(database, GlobalName(item.path, name.text)).item
        if first and first is not item:
            related = (Note(name_span(database, Instance(first)), "the first is here"),)
            message = f"there is already a function, struct, union or case named `{name.text}`"
            diagnostics.append(Diagnostic(Code.DUPLICATE_NAME, Span(item, name.start, name.end), message, "", related))
    return Findings(tuple(diagnostics), tuple(uses)) if diagnostics or uses else _NOTHING


def _crowded_statements(database: Database, item: Item) -> list[Diagnostic]:
    """Items are whole lines, so two statements share one if only a line break inside a comment parts them."""
    spans = [Span(item, statement.start, statement.end) for statement in parsed(database, item).statements[1:]]
    return [Diagnostic(Code.SYNTAX, span, "a top-level statement must start on a line of its own") for span in spans]


def first_instance(database: Database, declared: Instance) -> Instance:
    """The instance that stands for a declaration when no use chooses one: any arguments, and rank 1."""
    header = header_of(database, declared)
    instance = declared._replace(arguments=header.placeholders) if header and header.template else declared
    return at_rank_one(database, instance)


def at_rank_one(database: Database, instance: Instance) -> Instance:
    open_ranks = signature_of(database, instance).open_ranks
    return instance._replace(ranks=(1,) * open_ranks) if open_ranks else instance


@Query
def findings_of(database: Database, key: BodyKey) -> Findings:
    try:
        body = body_of(database, key)
        diagnostics = [*body.diagnostics, *checked(database, key)]
        if isinstance(key, GlobalName) and not body.function.result.type.is_staged:
            diagnostics = [found for found in body.diagnostics if not _is_left_to_script(database, key.path, found)]
        if isinstance(key, GlobalName | Thunk):
            diagnostics += evaluated(database, key).diagnostics
        if isinstance(key, Script) or (isinstance(key, Instance) and not key.is_generic):
            diagnostics += [found for closure in body.closures for found in name_errors(database, closure)]
    except TooManyInstances as error:
        return Findings((error.explain(database),))
    except Exception as error:
        return Findings((internal_error(error, written_item(item_of(database, key))),))
    return Findings(
        tuple([_as_written(database, found) for found in diagnostics]),
        _uses_of(database, body),
        tuple(body.moved_globals),
    )


def _is_left_to_script(database: Database, path: str, mistake: Diagnostic) -> bool:
    """The script reports a `let`'s ordinary mistakes. If it has none, only the constant has this one."""
    if mistake.code in (Code.NOT_COMPILE_TIME, Code.COMPILE_TIME_ERROR):
        return False
    in_script = findings_of(database, Script(path)).diagnostics
    return mistake.code.severity != "error" or any(found.code.severity == "error" for found in in_script)


@Query
def name_errors(database: Database, key: Instance | Application | Thunk) -> tuple[Diagnostic, ...]:
    """The mistakes that no call could put right, in a body that may lack its arguments and in all that it defines."""
    body = body_of(database, key)
    inner: list[Application | Thunk] = [*body.closures, *body.thunks]
    own = [_as_written(database, found) for found in body.diagnostics if found.code in WHATEVER_THE_ARGUMENTS]
    return (*own, *(found for part in inner for found in name_errors(database, part)))


def _uses_of(database: Database, body: Body) -> tuple[tuple[Used, Span], ...]:
    calls = [
        (key, span)
        for key, span in body.calls.items()
        if isinstance(key, Application) or (isinstance(key, Instance) and key.is_generic)
    ]
    closures = [(key, span_at(database, key.code.site)) for key in body.closures if UNKNOWN not in key.arguments]
    return (*calls, *closures, *body.thunks.items(), *[(name, local.span) for name, local in body.constants.items()])


def _as_written(database: Database, diagnostic: Diagnostic) -> Diagnostic:
    """A mistake in generated code is shown in its quote, with each splice that brought it there."""
    spans = [diagnostic.span, *(note.span for note in diagnostic.related)]
    generated = [span.item for span in spans if isinstance(span.item, GeneratedItem)]
    if not generated:
        return diagnostic
    notes = [note._replace(span=note.span.written) for note in diagnostic.related]
    item: Item = generated[0]
    while isinstance(item, GeneratedItem) and isinstance(item.splice, Site):
        notes.append(Note(span_at(database, item.splice).written, _SPLICED))
        item = item.host
    return diagnostic._replace(span=diagnostic.span.written, related=tuple(dict.fromkeys(notes)), fixes=())


def _context_of(key: Used, use: Span) -> tuple[Note, ...]:
    if isinstance(key, Application):
        return (Note(use.written, "for this call, with " + " and ".join(f"`{type_}`" for type_ in key.arguments)),)
    if not isinstance(key, Instance):
        return ()
    ranks = [f"rank {' and '.join(map(str, key.ranks))}"] * bool(key.ranks)
    return (
        Note(
            use.written, "for this call, with " + " and ".join(filter(None, [write_arguments(key.arguments), *ranks]))
        ),
    )
