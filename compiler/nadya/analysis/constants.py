"""The values of the top-level `let`s that functions read, and the analyses that need those values."""

from collections.abc import Hashable

from nadya.analysis.reach import called_from, needs_of, reachable
from nadya.analysis.summaries import summaries_for
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Type
from nadya.limits import COMPILE_TIME_STEPS
from nadya.ownership.destruction import make_runnable
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, BodyKey, body_of
from nadya.semantics.sources import GlobalName
from nadya.shapes.inference import infer_shapes
from nadya.shapes.knowledge import Shapes


class Evaluated:
    """A constant's value, or why it has none. If there is neither, an error elsewhere is the cause."""

    def __init__(self, value: "ir.Constant | None", problem: Diagnostic | None = None) -> None:
        self.value, self.problem = value, problem

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluated) and (_key(self.value), self.problem) == (_key(other.value), other.problem)


def _key(value: "ir.Constant | None") -> object:
    if isinstance(value, ir.TensorData):
        return value.shape, value.data
    if isinstance(value, ir.BufferData):
        return _key(value.elements)
    # `repr` tells 1 from 1.0 and 0.0 from -0.0, and finds NaN equal to itself.
    return [_key(item) for item in value] if isinstance(value, tuple) else repr(value)


@Query
def constant_value(database: Database, name: GlobalName) -> Evaluated:
    own = body_of(database, name)
    if own.literal is not None:
        return Evaluated(own.literal)
    here, type_ = own.function.span, own.function.result.type
    if type_.holds_borrow or type_.holds_drop:
        return Evaluated(None)  # Each use reports that.
    # Looking for a cycle first, among queries that have none, makes the error the same wherever checking starts.
    if name in reachable(needs_in_full(database, name), lambda key: needs_in_full(database, key)):
        message = f"`{name.name}` is needed to compute itself"
        return Evaluated(None, Diagnostic(Code.COMPILE_TIME_ERROR, here, message))
    bodies: dict[Hashable, Body] = {key: body_of(database, key) for key in called_from(database, own.calls)}
    bodies[name] = own
    constants = {
        local: constant_value(database, key).value for body in bodies.values() for key, local in body.constants.items()
    }
    known = {local: value for local, value in constants.items() if value is not None}
    if len(known) < len(constants) or not all(body.is_complete for body in bodies.values()):
        return Evaluated(None)
    has_drops = any(body.function.is_destructor for body in bodies.values())
    functions = {key: runnable(database, body) if has_drops else body.function for key, body in bodies.items()}
    return _evaluate(database, ir.Program(functions[name], functions, known, find_routine), name.name, here)


def known_constants(database: Database, body: Body) -> "dict[ir.Local, ir.Constant]":
    values = {local: constant_value(database, name).value for name, local in body.constants.items()}
    return {local: value for local, value in values.items() if value is not None}


def shapes_of(database: Database, body: Body) -> Shapes:
    """Not a query: it is large, cheap to make again, and only needed for the few bodies that are hovered or run."""
    return infer_shapes(body.function, known_constants(database, body), database.poll)


def runnable(database: Database, body: Body) -> ir.Function:
    return make_runnable(body.function, shapes_of(database, body), summaries_for(database, body.calls), database.poll)


def find_routine(op: Op, type_: Type) -> ir.Program:
    from nadya.analysis.routines import routine_of  # It makes a workspace of its own, which needs this module.

    return routine_of(op, type_)


def needs_in_full(database: Database, key: BodyKey) -> list[BodyKey]:
    needs = needs_of(database, key)
    return [*needs.calls, *needs.constants]


def _evaluate(database: Database, program: ir.Program, name: str, here: Span) -> Evaluated:
    from nadya.interpreter.heap import Budget, OverBudget
    from nadya.interpreter.machine import evaluate_constant
    from nadya.interpreter.values import Failure, OwnershipFault

    def refuse(code: Code, what: str, where: Span, note: str) -> Evaluated:
        message = f"a function reads `{name}`, so it is computed at compile time, {what}"
        hint = "to compute it at run time, pass it to the function as an argument"
        return Evaluated(None, Diagnostic(code, here, message, "", (Note(where, note),), hint))

    for function in program.functions.values():
        for statement in walk.statements(function.body):
            if isinstance(statement, ir.Print):
                return refuse(Code.NOT_COMPILE_TIME, "where it cannot print", statement.span, "this prints")
    try:
        return Evaluated(evaluate_constant(program, Budget(COMPILE_TIME_STEPS, database.poll)))
    except Failure as failure:
        return refuse(Code.COMPILE_TIME_ERROR, f"and that fails: {failure.message}", failure.span, "it fails here")
    except OverBudget as over:
        return refuse(Code.LIMIT, f"and that takes more than {COMPILE_TIME_STEPS} steps", over.span, "it got this far")
    except OwnershipFault:
        return Evaluated(None)  # The ownership check reports it.
