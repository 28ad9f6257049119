"""Whether a place may be changed, and what to say if it may not."""

from collections.abc import Hashable

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN
from nadya.semantics.context import Context


def require_writable(context: Context, place: ir.Place, span: Span, action: str) -> bool:
    """`action` is a verb such as "store to"."""
    local = place.local
    if local.type is UNKNOWN or (not place.is_behind_shared_borrow if place.is_indirect else local.mutable):
        return True
    note_store_through(context, place)
    name = f"`{local.name}`"
    if local.role is ir.Role.MATCHED:
        message, hint = (
            f"cannot {action} {name}, which a pattern only looks at",
            f"build a new value and store that in what is matched, or change a copy: `let mut {local.name} = …`",
        )
    elif local.role is ir.Role.CAPTURED and place.steps.count(ir.DEREF) == 1:
        message, hint = (
            f"cannot {action} {name}, which this closure only reads",
            f"define it with `let mut {local.name}`",
        )
    elif local.role is ir.Role.LENT or (local.role is ir.Role.PARAMETER and not place.is_indirect):
        message = f"cannot {action} {name}, which is a read-only parameter"
        hint = f"declare it `mut {local.name}` to change a copy, or give it a `&mut` type to change the caller's"
        if context.application:
            hint = f"change a copy, made by `let mut {local.name} = {local.name}`, or pass a `&mut`"
    elif place.is_indirect:
        message = f"cannot {action} what {name if local.name else 'this'} borrows, because the borrow is shared"
        hint = "declare the method with `&mut self`" if local.name == "self" else "borrow it with `&mut`"
    elif local.role is ir.Role.TEMPORARY:
        message, hint = f"cannot {action} a temporary value", "name it with `let mut` first"
    else:
        message = f"cannot {action} {name}, which is not mutable"
        hint = f"define it with `let mut {local.name}`" if local.role is ir.Role.BINDING else "it is a constant"
    cause: Hashable = (local.span, local.name, hint)
    if warning := _warning_about(context, local):
        hint, cause = warning.hint, warning.cause
    elif local.role in (ir.Role.BINDING, ir.Role.PARAMETER) and not place.is_indirect:
        cause = missing_mut(context, local)
    elif local.role is ir.Role.BINDING:
        cause = None
    context.report(Code.IMMUTABLE_ASSIGN, span, message, hint, where_defined(local), cause=cause)
    return False


def missing_mut(context: Context, local: ir.Local) -> Hashable:
    """The cause of all that needs it. One `mut` serves all the names of a `let`."""
    return context.definitions.get(local, local).span, "mut"


def _warning_about(context: Context, local: ir.Local) -> Diagnostic | None:
    """That the `&mut` which it holds is only shared."""
    statement = context.definitions.get(local)
    if not (isinstance(statement, ir.Let) and isinstance(borrow := statement.value, ir.Borrow)):
        return None
    return next((d for d in context.diagnostics if d.code is Code.MISSING_MUT and d.span == borrow.span), None)


def where_defined(local: ir.Local) -> tuple[Note, ...]:
    is_written_here = local.name and local.role not in (ir.Role.CONSTANT, ir.Role.CAPTURED)
    return (Note(local.span, f"`{local.name}` is defined here"),) if is_written_here else ()


def note_store_through(context: Context, place: ir.Place) -> None:
    if alias := context.aliases.get(place.local):
        context.lessons.add(context.lessons.exclusive_aliases, alias)
