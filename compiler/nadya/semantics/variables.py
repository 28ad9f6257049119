"""The bindings that closures use where they lie.

A closure's type names them. Each call that is handed such a type borrows them, as hidden arguments after the others,
and so the ownership check needs to know nothing of closures.
"""

from collections.abc import Iterable, Sequence
from itertools import count

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Note, Span
from nadya.ir import nodes as ir
from nadya.ir.types import Struct, Type, Variable, reference_to, target_of
from nadya.semantics.context import Context
from nadya.semantics.places import borrow_place, storage_of


def variable_for(context: Context, local: ir.Local, is_changed: bool = False) -> Variable:
    if local not in context.variable_of:
        serial = next(number for number in count() if (local.name, number) not in context.variables)
        _register(context, local, Variable(local.name, serial, ir.written_type(local), is_changed))
    variable = context.variable_of[local]
    if local.role is ir.Role.CAPTURED:
        return variable._replace(is_changed=is_changed and variable.is_changed)
    return variable._replace(is_changed=is_changed and local.mutable)


def receive_variables(context: Context, variables: Iterable[Variable], span: Span) -> list[ir.Local]:
    """The hidden parameters. They are in scope, but under no name."""
    parameters = []
    for variable in variables:
        parameters.append(
            local := ir.Local(variable.name, reference_to(variable.type, variable.is_changed), ir.Role.CAPTURED, span)
        )
        _register(context, local, variable)
        context.bring_into_scope(local, f"{variable.name} {variable.serial}")
    return parameters


def borrow_variables(
    context: Context, variables: Iterable[Variable], handed: Sequence[ir.Expr], span: Span
) -> list[ir.Expr]:
    """The hidden arguments of a call."""
    borrows, callers = [], [value for value in handed if not _is_vector(target_of(value.type))]
    for variable in variables:
        local = context.variables.get(variable[:2])
        if local is None or local not in context.in_scope:  # Where it ended, that was reported.
            borrows.append(context.invalid(span))
            continue
        users = [value for value in callers if any(other[:2] == variable[:2] for other in value.type.variables)]
        if variable.is_changed and len(users) > 1:
            message = f"this call is handed two closures that use `{variable.name}`, and one of them changes it"
            related = (Note(users[0].span, f"this borrows `{variable.name}` for the whole call"),)
            context.report(Code.BORROW_CONFLICT, users[1].span, message, "call them one after the other", related)
        borrows.append(borrow_place(context, storage_of(local), span, variable.is_changed))
    return borrows


def _is_vector(type_: Type) -> bool:
    """What is handed one beside a closure is mostly its own method, which calls neither."""
    return isinstance(type_, Struct) and type_.is_vector


def require_received(context: Context, value: ir.Expr) -> None:
    """Of what leaves a body: its closures may use only the variables that came in."""
    context.require_in_scope(
        value.type, value.span, [local for local in context.variable_of if local.role is ir.Role.CAPTURED]
    )


def _register(context: Context, local: ir.Local, variable: Variable) -> None:
    context.variables[variable[:2]], context.variable_of[local] = local, variable
