"""Traces a type mismatch back to what gave a local its type, so that all which follow from that are one error."""

import re
from collections.abc import Sequence

from nadya.diagnostics.model import Diagnostic, Note, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import F64, I32, IDX, UNIT, Float, Integer, Type, Union, element_of, target_of
from nadya.semantics.context import Context
from nadya.semantics.definitions import definition_of, statements_defining
from nadya.semantics.float_widths import Declared, suspects_of
from nadya.semantics.sources import Instance, item_text, name_span
from nadya.syntax import tree

_UNSUFFIXED = re.compile(r"[\d_.]+(?:[eE][-+]?\d+)?")


def note_origin(context: Context, local: ir.Local, written: tree.Node | None, value: ir.Expr) -> None:
    """For a `let` that names no type."""
    if decisive := _decisive_part(written):
        context.origins[local] = context.span(decisive)
    elif isinstance(value, ir.Read | ir.Move) and value.place.local in context.origins:
        context.origins[local] = context.origins[value.place.local]


def _decisive_part(value: tree.Node | None) -> tree.Node | None:
    match value:
        case tree.Call(callee=tree.Name(text="tensor"), arguments=[_, inner]) | tree.Unary(operand=inner):
            return _decisive_part(inner)
        case tree.Elements(items=[first, *_] as items) if all(map(_decisive_part, items)):
            return _decisive_part(first)
        case tree.Number(text=text) if _UNSUFFIXED.fullmatch(text):
            return value
        case tree.ListOf() | tree.Block(statements=[]):
            return value
    return None


def _origin_of(context: Context, local: ir.Local) -> Span | Instance | None:
    """A constant's `let` is read only now, so that only a body with an error depends on its text."""
    name = next((name for name, constant in context.constants.items() if constant is local), None)
    item = name and (name.version or definition_of(context.database, name).item)
    if not (name and item):
        return context.origins.get(local)
    match statements_defining(context.database, item, name.name):
        case [tree.Let(binders=[tree.Binder(type=None)], values=[value])] if part := _decisive_part(value):
            return Span(item, part.start, part.end)
    return None


def traced(context: Context, mismatch: Diagnostic, parts: Sequence[walk.Node | Declared], *types: Type) -> Diagnostic:
    """`types` are those that are wrong or disagree, and `parts` are the values and places that have them."""
    elements = {element_of(target_of(type_)) for type_ in types}
    mismatch = mismatch._replace(suspects=suspects_of(context, parts, types))
    for place in walk.places(part for part in parts if not isinstance(part, Declared)):
        own = element_of(place.local.type)
        if own not in elements or not (origin := _origin_of(context, place.local)):
            continue
        if isinstance(origin, Instance):
            return _to_function(context, mismatch, origin) if own is UNIT else mismatch
        if isinstance(own, Union) or own is UNIT:
            made = "is an empty block; there are no maps" if own is UNIT else "makes a linked list"
            return mismatch._replace(related=(Note(origin, f"this {made}"),), cause=(context.item, own))
        for other in elements - {own} if own in (I32, F64) else ():
            if isinstance(other, Float) or (own is I32 and isinstance(other, Integer) and other is not IDX):
                return _to_literal(context, mismatch, origin, own, other)
    return mismatch


def _to_function(context: Context, mismatch: Diagnostic, function: Instance) -> Diagnostic:
    note = Note(name_span(context.database, function), "with no `->`, this gives `()`")
    hint = "declare the type of its result, as in `fun f() -> f32`"
    return mismatch._replace(related=(note,), hint=hint, cause=function)


def _to_literal(context: Context, mismatch: Diagnostic, span: Span, own: Type, other: Type) -> Diagnostic:
    suffixed = item_text(context.database, span.item)[span.start : span.end] + str(other)
    return mismatch._replace(
        related=(Note(span, f"with no suffix, this is `{own}`"),),
        hint=", or ".join(filter(None, [f"write `{suffixed}` in the `let`", mismatch.hint])),
        cause=span,
    )
