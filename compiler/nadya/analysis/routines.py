"""The transcendentals, from the core library's source. It never changes, so all workspaces share one check of it."""

import os
import threading
from collections.abc import Hashable
from functools import cache

from nadya.analysis.reach import called_from
from nadya.analysis.workspace import Workspace
from nadya.files import CORE_FOLDER, read_source
from nadya.ir import nodes as ir
from nadya.ir.operations import ROUGH_VERSIONS, Op
from nadya.ir.types import BOOL, F32, U32, U64, Type
from nadya.query.engine import Database
from nadya.semantics.bodies import body_of
from nadya.semantics.definitions import definition_of
from nadya.semantics.sources import GlobalName, Instance, declaration_of
from nadya.semantics.spelling import literal

_PATH = os.path.join(CORE_FOLDER, "Math", "Elementary.ndy")
_lock = threading.Lock()


@cache
def routine_of(op: Op, type_: Type) -> ir.Program:
    """A routine holds only scalars, so it needs no Drops."""
    with _lock:
        database = _library()
        item = definition_of(database, GlobalName(_PATH, "Elementary")).item
        assert item
        flags = literal(BOOL, type_ is F32), literal(BOOL, op not in ROUGH_VERSIONS)
        entry = Instance(item, op.removeprefix("~"), (type_, U32 if type_ is F32 else U64, *flags))
        functions: dict[Hashable, ir.Function] = {}
        for instance in called_from(database, [entry]):
            body, declaration = body_of(database, instance), declaration_of(database, *instance[:2])
            assert declaration and not body.diagnostics, body.diagnostics
            body.function.is_cold = any(attribute.name.text == "Cold" for attribute in declaration.attributes)
            functions[instance] = body.function
        return ir.Program(functions[entry], functions, {}, routine_of)


@cache
def _library() -> Database:
    workspace = Workspace()
    workspace.set_text(_PATH, read_source(_PATH))
    return workspace.database
