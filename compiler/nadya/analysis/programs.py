"""Gathers everything that an entry point can call, ready to run."""

from collections.abc import Hashable

from nadya.analysis.constants import known_constants, runnable
from nadya.analysis.reach import called_from
from nadya.ir import nodes as ir
from nadya.query.engine import Database
from nadya.semantics.bodies import Body, body_of


def program_from(database: Database, entry: Body) -> ir.Program:
    """Its file, and all that it imports, must have no errors."""
    callees = {key: body_of(database, key) for key in called_from(database, entry.calls)}
    functions: dict[Hashable, ir.Function] = {key: runnable(database, body) for key, body in callees.items()}
    bodies = (entry, *callees.values())
    constants = {local: value for body in bodies for local, value in known_constants(database, body).items()}
    return ir.Program(runnable(database, entry), functions, constants)
