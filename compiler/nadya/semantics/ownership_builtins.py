"""`move`, `copy` and `replace`."""

from nadya.diagnostics.codes import Code
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Reference, Scalar, Tensor, reference_to, target_of
from nadya.semantics.bindings import emit_store
from nadya.semantics.builtin_calls import Builtin, BuiltinCall
from nadya.semantics.context import Context
from nadya.semantics.lessons import identity_of
from nadya.semantics.ordering import hold_indices, mark
from nadya.semantics.origins import note_origin
from nadya.semantics.places import check_place
from nadya.semantics.values import check_as, coerce, dereference, own, value_of


def _move(context: Context, call: BuiltinCall) -> ir.Expr:
    place = check_place(context, call.arguments[0])
    if place is None:
        return context.invalid(call.span)
    if isinstance(place.type, Reference) and place.type in context.arguments.values():
        return own(context, build.read(place, call.span))  # A template moves its `T`, whatever that is.
    if place.local.role is ir.Role.CONSTANT and context.is_constant:
        return own(context, build.read(place, call.span))  # The script makes this move, and judges it.
    if source := _immovable_source(place):
        hint = "leave out `move` to copy it, or swap another value in with `replace`"
        return context.fail(Code.MOVE_OUT_OF_BORROW, call.span, f"cannot move out of {source}", hint)
    if place.local in context.variable_of and not place.local.mutable:
        context.lessons.add(context.lessons.copied, identity_of(place.local))
    context.moves.append((place.local, call.span))
    moved = context.bind(value := ir.Move(place.type, call.span, place))
    note_origin(context, moved.place.local, None, value)
    return moved


def _immovable_source(place: ir.Place) -> str:
    local = place.local
    if local.role is ir.Role.CONSTANT:
        return "a constant"
    if local.role is ir.Role.LENT:
        return "a read-only parameter"
    if local.role in (ir.Role.MATCHED, ir.Role.CAPTURED):
        return (
            "what a closure captures"
            if local.role is ir.Role.CAPTURED
            else "a pattern's variable, unless `move(…)` is matched"
        )
    if place.is_view:
        return "a tensor"
    if place.is_indirect or isinstance(place.type, Reference):
        return "a borrow"
    if not place.is_owned:
        return "a struct with a `drop`"
    return "a read-only parameter" if local.role is ir.Role.PARAMETER and not local.mutable else ""


def _copy(context: Context, call: BuiltinCall) -> ir.Expr:
    value = value_of(context, call.arguments[0], call.expected)
    return context.bind(own(context, value)) if type(value) is ir.Read else value


def _replace(context: Context, call: BuiltinCall) -> ir.Expr:
    borrow, span = context.check(call.arguments[0]), call.span
    type_ = target_of(borrow.type)
    borrow = own(context, coerce(context, borrow, reference_to(type_, exclusive=True)))
    old = dereference(context, borrow)
    since = mark(context)
    new = own(context, check_as(context, call.arguments[1], type_))
    if type(old) is not ir.Read or new.type is UNKNOWN:
        return context.invalid(span)
    place = hold_indices(context, old.place, since)
    new = own(context, context.bind(new))
    place = build.target(context.bind(build.borrow(place, borrow.span, exclusive=True)).place)
    # A tensor keeps its elements where they are, since it may be a subview.
    result = context.bind((ir.Read if isinstance(type_, Scalar | Tensor) else ir.Move)(type_, span, place))
    emit_store(context, place, new, span)
    return result


OWNERSHIP_BUILTINS = {
    "move": Builtin(_move, range(1, 2)),
    "copy": Builtin(_copy, range(1, 2)),
    "replace": Builtin(_replace, range(2, 3)),
}
