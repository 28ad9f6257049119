"""Gathers everything that an entry point can call, ready to run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from nadya.analysis.constants import evaluated, find_routine, known_constants, needs_in_full, runnable
from nadya.analysis.reach import called_from, reachable
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.frozen import constant_of
from nadya.query.engine import Database
from nadya.semantics.bodies import Body, BodyKey, body_of
from nadya.semantics.sources import GlobalName


def program_from(database: Database, entry: Body, strict_fp: bool = False, others: Sequence[Body] = ()) -> ir.Program:
    """Its file, and all that it imports, must have no errors. `others` are further entries."""
    roots = [key for body in (entry, *others) for key in body.calls]
    callees: dict[Hashable, Body] = {key: body_of(database, key) for key in called_from(database, roots)}
    callees |= enumerate(others)
    functions = {callee: f for key, body in callees.items() for callee, f in runnable(database, key, body).items()}
    bodies = (entry, *callees.values())
    constants = {local: value for body in bodies for local, value in known_constants(database, body).items()}
    program = ir.Program(runnable(database, None, entry)[None], functions, constants, find_routine, range(len(others)))
    if not any(body.function.has_scopes for body in bodies):
        return program
    if strict_fp:
        return walk.map_functions(program, _without_scopes)
    # A constant is computed strictly, so the top-level statements take those that went into one from there.
    read: list[BodyKey] = [name for body in bodies for name in body.constants]
    needed = set(reachable(read, partial(needs_in_full, database)))
    names = {local: GlobalName(local.span.item.path, local.name) for local in entry.top_level}
    shared = {
        own: replace(own, role=ir.Role.CONSTANT)
        for own, name in names.items()
        if name in needed and not own.type.holds_drop and body_of(database, name).function.result.type is own.type
    }
    for own, constant in shared.items():
        value = evaluated(database, names[own]).value
        assert value, "a constant without a value is an error"
        constants[constant] = constant_of(value)
    program.entry = _with_constants(program.entry, shared)
    from nadya.fastmath.neighbours import with_contracted_calls_in_order  # Most programs need none of it.

    return with_contracted_calls_in_order(program)


def _without_scopes(function: ir.Function) -> ir.Function:
    def strict(node: walk.N) -> walk.N:
        node = walk.map_parts(node, strict)
        return walk.changed(node, scope=None) if getattr(node, "scope", None) else node

    return replace(function, body=walk.map_statements(function.body, strict), has_scopes=False)


def _with_constants(script: ir.Function, shared: dict[ir.Local, ir.Local]) -> ir.Function:
    body: list[ir.Statement] = []
    for statement in script.body:
        body.append(statement)
        if isinstance(statement, ir.Let) and (constant := shared.get(statement.local)):
            body.append(ir.Assign(statement.span, ir.whole(statement.local), build.read(constant, statement.span)))
    return replace(script, body=body, constants=[*script.constants, *shared.values()])
