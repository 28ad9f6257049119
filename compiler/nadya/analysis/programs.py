"""Gathers everything that an entry point can call, ready to run."""

from collections.abc import Hashable

from nadya.analysis.checks import shapes_of, summaries_for
from nadya.analysis.constants import known_constants, reachable
from nadya.ir import nodes as ir
from nadya.ownership.destruction import make_runnable
from nadya.query.engine import Database
from nadya.semantics.bodies import Body


def program_from(database: Database, entry: Body) -> ir.Program:
    """The file must have no errors."""

    def runnable(body: Body) -> ir.Function:
        return make_runnable(body.function, shapes_of(database, body), summaries_for(database, body), database.poll)

    callees = reachable(database, entry.calls, lambda body: body.calls)
    functions: dict[Hashable, ir.Function] = {key: runnable(body) for key, body in callees.items()}
    bodies = (entry, *callees.values())
    constants = {local: value for body in bodies for local, value in known_constants(database, body).items()}
    return ir.Program(runnable(entry), functions, constants)
