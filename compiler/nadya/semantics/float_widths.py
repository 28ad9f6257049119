"""Where two float types meet, finds each place in the text that may have been meant to name the other one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nadya.diagnostics.model import Span, Suspect
from nadya.files import is_core
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Aggregate, Float, Scalar, Struct, Type, Union, element_of, target_of
from nadya.query.engine import Database
from nadya.semantics.context import Context
from nadya.semantics.sources import Instance, declaration_of, item_text
from nadya.syntax import tree

_WIDTH = re.compile(r"\b(?:b?f\d+|\d[\d_]*\.\d[\d_]*(?:[eE][-+]?\d+)?\w*)")
_MOST_PLACES_FOLLOWED = 50


class Declared(NamedTuple):
    """A parameter, a field of a struct, or a part of a case's data."""

    callee: Instance
    position: int | None
    """None for a function's result, or all of a case's data."""


def suspects_of(context: Context, parts: Sequence[walk.Node | Declared], types: Iterable[Type]) -> tuple[Suspect, ...]:
    """The nearest come first."""
    floats = list(dict.fromkeys(element_of(target_of(type_)) for type_ in types))
    if len(floats) != 2 or not all(isinstance(type_, Float) for type_ in floats):
        return ()
    found: list[Suspect] = []
    for own, other in floats, floats[::-1]:
        for item, start, end in _deciding(context, parts, own):
            for word in _WIDTH.finditer(item_text(context.database, item), start, end):
                if meant := _respelt(word[0], own, other):
                    hint = f"change that `{word[0]}` to `{meant}`"
                    found.append(Suspect(Span(item, *word.span()), f"`{own}` comes from here", hint))
    return tuple(sorted(dict.fromkeys(found), key=lambda suspect: suspect.span.item is not context.item))


def _respelt(word: str, own: Type, other: Type) -> str:
    """Nothing unless it is the name of the type, or a literal with its suffix."""
    word = word + "32" if word.endswith("f") else word
    return word.removesuffix(str(own)) + str(other) if word.endswith(str(own)) else ""


def _deciding(context: Context, parts: Sequence[walk.Node | Declared], own: Type) -> Iterator[Span]:
    """The declarations and `let`s from which the parts may have that type."""
    database = context.database
    yield from (span for part in parts if isinstance(part, Declared) for span in _written_types(database, part))
    places = list(walk.places(part for part in parts if not isinstance(part, Declared)))
    for place in places:  # The list grows.
        local, element = place.local, element_of(target_of(place.type))
        if len(places) > _MOST_PLACES_FOLLOWED or (isinstance(element, Scalar) and element is not own):
            continue
        statement = context.definitions.get(local)
        if field := _last_field(place):
            yield from _written_types(database, field)
        elif local in context.declared_types:
            yield context.declared_types[local]
        elif isinstance(origin := context.origins.get(local), Instance):
            yield from _written_types(database, Declared(origin, None))
        elif isinstance(statement, ir.Let):
            yield from [statement.value.span] * bool(local.name)
            places += walk.places([statement.value])
        elif statement and isinstance(callee := statement.callee, Instance):
            yield from _written_types(database, Declared(callee, None))
            places += walk.places(statement.arguments if callee.arguments else ())


def _last_field(place: ir.Place) -> Declared | None:
    type_, found = place.local.type, None
    for step in place.steps:
        if isinstance(step, ir.Field) and isinstance(type_, Aggregate):
            found = Declared(Instance(type_.info.item), step.index) if isinstance(type_, Struct) else found
            type_ = type_.items[step.index]
        elif isinstance(step, ir.Payload) and isinstance(type_, Union):
            item, payload = type_.info.item, type_.payloads[step.index]
            found = Declared(Instance(item, type_.info.cases[step.index]), None) if item else None
            type_ = payload or type_
        else:
            type_ = target_of(type_)
    return found


def _written_types(database: Database, declared: Declared) -> list[Span]:
    instance, position = declared
    declaration = declaration_of(database, instance.item, instance.member)
    if not declaration or is_core(instance.item.path):
        return []
    node = declaration.node
    if not isinstance(node, tree.Function):
        written = [field.type for at, field in enumerate(declaration.fields) if position in (at, None)]
    else:
        written = [node.result if position is None else node.parameters[position].type]
    return [Span(instance.item, type_.start, type_.end) for type_ in written if type_]
