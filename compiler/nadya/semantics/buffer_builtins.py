"""The operations on the buffer inside `core::Vector`. Only the core library sees them, and it is trusted."""

from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import IDX, UNIT, UNKNOWN, Buffer, buffer_of
from nadya.semantics.builtin_calls import Builtin, BuiltinCall
from nadya.semantics.context import Context
from nadya.semantics.places import check_place
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.values import check_as


def _empty(context: Context, call: BuiltinCall) -> ir.Expr:
    element, count = TypeReader(context).read(call.types[0]), check_as(context, call.arguments[0], IDX)
    if element is UNKNOWN:
        return context.invalid(call.span)
    return ir.EmptyBuffer(buffer_of(element), call.span, count)


def _on_places(context: Context, call: BuiltinCall) -> ir.Expr:
    """Each argument is a place. A value that goes in is moved from its place."""
    places, span = [place for node in call.arguments if (place := check_place(context, node))], call.span
    if len(places) < len(call.arguments):
        return context.invalid(span)
    target = places[0]
    if isinstance(target.type, Buffer) and call.name != "putInSlot":
        length = ir.Length(IDX, span, target)
        if call.name == "slotCount":
            return length
        if call.name == "pushSlot":
            context.emit(ir.Resize(span, target, grows=True))
        last = context.bind(build.binary(Op.SUB, length, build.index(1, span), proved=True))
        target = build.slot(target, last)
    if call.name == "popSlot":
        value = context.bind(ir.Move(target.type, span, target))
        context.emit(ir.Resize(span, places[0], grows=False))
        return value
    context.emit(ir.Assign(span, target, ir.Move(target.type, span, places[1])))
    return ir.MakeTuple(UNIT, span, ())


BUFFER_BUILTINS = {
    "emptyBuffer": Builtin(_empty, range(1, 2), types=range(1, 2)),
    **dict.fromkeys(("slotCount", "popSlot"), Builtin(_on_places, range(1, 2))),
    **dict.fromkeys(("pushSlot", "putInSlot"), Builtin(_on_places, range(2, 3))),
}
