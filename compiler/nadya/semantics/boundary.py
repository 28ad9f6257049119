"""The function through which a host calls a `fun`. It takes tuples apart, and checks what a Nadya caller would."""

from collections.abc import Sequence
from functools import partial

from nadya.diagnostics.model import Item, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import (
    IDX,
    Aggregate,
    Buffer,
    Closure,
    Reference,
    Scalar,
    Struct,
    Tensor,
    Type,
    Union,
    reference_to,
    target_of,
    tuple_of,
)
from nadya.query.engine import Database
from nadya.semantics.arguments import emit_call
from nadya.semantics.bodies import ENVIRONMENT, Body, finish
from nadya.semantics.context import Context
from nadya.semantics.control import emit_return
from nadya.semantics.signatures import Passing, Signature, signature_of
from nadya.semantics.sources import Instance
from nadya.semantics.values import dereference, own, place_of, unpack
from nadya.syntax import tree

HOST_LINE = 0
"""The line of a failure that is the host's fault."""


def boundary_of(database: Database, instance: Instance, signature: Signature, blamed: Span | None = None) -> Body:
    """Its parameters are scalars, and borrows of tensors, strings and scalars. Its result borrows only tensors.

    A wrong argument is reported at `blamed`, or else on HOST_LINE.
    """
    span = blamed or Span(Item(instance.item.path, HOST_LINE - 1), 0, 0)
    context = Context(database, span.item, ENVIRONMENT)
    parameters: list[ir.Local] = []

    def receive(type_: Type) -> ir.Expr:
        target = target_of(type_)
        exclusive = isinstance(type_, Reference) and type_.exclusive
        value: ir.Expr
        if isinstance(target, Aggregate):
            value = ir.MakeTuple(target, span, items := [own(context, receive(item)) for item in target.items])
            if isinstance(target, Struct):
                struct = Instance(target.info.item, "", target.info.arguments)
                value = emit_call(context, struct, signature_of(database, struct), items, span)
        else:
            is_copied = isinstance(target, Scalar) and not exclusive
            parameters.append(
                ir.Local("", target if is_copied else reference_to(target, exclusive), ir.Role.PARAMETER, span)
            )
            value = dereference(context, build.read(parameters[-1], span))
        return build.borrow(place_of(context, value), span, exclusive) if isinstance(type_, Reference) else value

    def give(value: ir.Expr) -> ir.Expr:
        if not isinstance(target_of(value.type), Tensor):
            value = dereference(context, value)
        if not (isinstance(value.type, Aggregate) and value.type.holds_borrow):
            return own(context, value)
        items = [give(item) for item in unpack(context, value)]
        return ir.MakeTuple(tuple_of(tuple(item.type for item in items)), span, items)

    types = [reference_to(p.type, False) if p.passing is Passing.LENT else p.type for p in signature.parameters]
    result = give(emit_call(context, instance, signature, [own(context, receive(type_)) for type_ in types], span))
    context.result = build.temporary(result.type, span)
    emit_return(context, result)
    return finish(context, "boundary", parameters)


def is_opaque(type_: Type) -> bool:
    """No host has a value for it."""
    type_ = target_of(type_)
    return (
        type_.holds_drop
        or type_.is_staged
        or isinstance(type_, Buffer | Union | Closure)
        or (isinstance(type_, Aggregate) and any(map(is_opaque, type_.items)))
    )


def dispatcher_of(database: Database, instances: Sequence[Instance]) -> Body:
    """Calls the function with a given number, so that many need only one compilation. None has a parameter."""
    span = Span(Item(instances[0].item.path, HOST_LINE - 1), 0, 0)
    context, number = Context(database, span.item, ENVIRONMENT), ir.Local("", IDX, ir.Role.PARAMETER, span)

    def search(first: int, stop: int) -> ir.Block:
        if stop - first == 1:
            signature = signature_of(database, instances[first])
            return context.branch(partial(emit_call, context, instances[first], signature, [], span)).statements
        middle = (first + stop) // 2
        is_earlier = build.binary(Op.LT, build.read(number, span), build.index(middle, span))
        return [ir.If(span, is_earlier, search(first, middle), search(middle, stop))]

    for statement in search(0, len(instances)):
        context.emit(statement)
    emit_return(context, context.unit(tree.Node(0, 0)))
    return finish(context, "tests", [number])
