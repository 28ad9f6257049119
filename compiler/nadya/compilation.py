"""The way from a checked program to object code."""

from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.codegen.module import emit_module, emit_object
from nadya.optimize.pipeline import optimize
from nadya.semantics.bodies import Body, Script, body_of


def compile_body(workspace: Workspace, entry: Body, level: int) -> bytes:
    """Only what the entry can reach is compiled."""
    program = optimize(program_from(workspace.database, entry), level)
    return emit_object(emit_module(program, workspace.locate), level)


def compile_script(workspace: Workspace, path: str, level: int) -> bytes:
    return compile_body(workspace, body_of(workspace.database, Script(path)), level)
