"""The values of constants and of compile-time expressions, and the analyses that need those values."""

from collections.abc import Hashable

from nadya.analysis.compile_time import Evaluated, run_at_compile_time
from nadya.analysis.reach import Cycles, called_from, needs_of, reachable_print
from nadya.analysis.summaries import summaries_for
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.ir import nodes as ir
from nadya.ir.frozen import constant_of
from nadya.ir.operations import Op
from nadya.ir.types import Literal, Type
from nadya.ownership.check import check_ownership
from nadya.ownership.destruction import make_runnable
from nadya.ownership.flow import Flow
from nadya.ownership.tail_calls import without_tail_calls
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.bodies import Body, BodyKey, body_of
from nadya.semantics.keys import Application, Derived, Thunk
from nadya.semantics.sources import GlobalName, Instance
from nadya.semantics.spelling import as_literal
from nadya.shapes.inference import infer_shapes
from nadya.shapes.knowledge import Shapes


@Query
def evaluated(database: Database, key: GlobalName | Thunk) -> Evaluated:
    own = body_of(database, key)
    here, type_ = own.function.span, own.function.result.type
    if own.literal is not None:
        return Evaluated(as_literal(type_, own.literal, str(type_)))
    if type_.holds_borrow or type_.holds_drop or not own.is_complete:
        return Evaluated(None)  # Each use reports that.
    # Looking for a cycle first, among queries that have none, makes the error the same wherever checking starts.
    if isinstance(key, GlobalName) and _needs_itself(database, key):
        return Evaluated(
            None, (Diagnostic(Code.COMPILE_TIME_ERROR, here, f"`{key.name}` is needed to compute itself"),)
        )
    keys: list[BodyKey] = [key, *called_from(database, own.calls)]
    parts = [runnable_parts(database, each) for each in keys]
    if not all(parts):
        return Evaluated(None)
    functions = {callee: function for part in parts if part for callee, function in part.functions.items()}
    constants = {local: value for part in parts if part for local, value in part.constants.items()}
    return run_at_compile_time(database, key, ir.Program(functions[key], functions, constants, find_routine))


def value_of(database: Database, thunk: Thunk) -> Literal | None:
    return evaluated(database, thunk).value


@record
class Runnable:
    functions: dict[Hashable, ir.Function]
    constants: "dict[ir.Local, ir.Constant]"


@Query
def runnable_parts(database: Database, key: BodyKey) -> Runnable | None:
    """None if it has a mistake, or reads a constant that has no value."""
    body = body_of(database, key)
    constants = known_constants(database, body)
    if len(constants) < len(body.function.constants) or not body.is_complete:
        return None
    is_sound = not any(found.code.severity == "error" for found in checked(database, key))
    return Runnable(runnable(database, key, body), constants) if is_sound else None


def known_constants(database: Database, body: Body) -> "dict[ir.Local, ir.Constant]":
    values = {local: evaluated(database, name).value for name, local in body.constants.items()} | body.values
    return {local: constant_of(value) for local, value in values.items() if value}


def shapes_of(database: Database, body: Body) -> Shapes:
    """Not a query: it is large, cheap to make again, and only needed for the few bodies that are hovered or run."""
    return infer_shapes(body.function, known_constants(database, body), database.poll)


@Query
def checked(database: Database, key: BodyKey) -> tuple[Diagnostic, ...]:
    return check_body(database, body_of(database, key))


def check_body(database: Database, body: Body) -> tuple[Diagnostic, ...]:
    def find_print(callee: Hashable) -> Span | None:
        assert isinstance(callee, Instance | Application | Derived)
        return reachable_print(database, callee)

    shapes, summaries = shapes_of(database, body), summaries_for(database, body.calls)
    found = (*shapes.diagnostics, *check_ownership(body.function, shapes, summaries, find_print, database.poll))
    if not body.function.has_scopes:
        return found
    from nadya.fastmath.hazards import find_hazards  # Most programs need none of it.

    return (*found, *find_hazards(body.function))


def runnable(database: Database, key: Hashable, body: Body) -> dict[Hashable, ir.Function]:
    """The function under its key, and any that its tail calls need."""
    summaries, functions, poll = summaries_for(database, body.calls), {key: body.function}, database.poll
    if key in body.calls:
        functions = without_tail_calls(key, Flow(body.function, poll), summaries)
    constants = known_constants(database, body)
    return {
        callee: make_runnable(f, infer_shapes(f, constants, poll), summaries, poll) for callee, f in functions.items()
    }


def find_routine(op: Op, type_: Type) -> ir.Program:
    from nadya.analysis.routines import routine_of  # It makes a workspace of its own, which needs this module.

    return routine_of(op, type_)


def needs_in_full(database: Database, key: BodyKey) -> list[BodyKey]:
    needs = needs_of(database, key)
    return [*needs.calls, *needs.constants]


_NEEDING_EACH_OTHER = Cycles(needs_in_full)


def _needs_itself(database: Database, name: GlobalName) -> bool:
    return name in needs_in_full(database, name) or len(_NEEDING_EACH_OTHER.group_of(database, name)) > 1
