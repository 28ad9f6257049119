"""Structs and unions that contain themselves.

Such a type is interned before it has its members. Its key is its outline: the members of all that it leads to, read
with a token for each recursive type. So editing any of those makes a new type, wherever checking starts.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span
from nadya.ir.types import UNKNOWN, Basic, Struct, StructInfo, Type, Union, UnionInfo, intern, traits_of, types_among
from nadya.limits import MAX_TYPE_DEPTH
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import Definition, Kind
from nadya.semantics.name_scope import NameScope
from nadya.semantics.sources import Instance, declaration_of
from nadya.syntax import tree


class Members(NamedTuple):
    info: StructInfo | UnionInfo
    parts: tuple[Type | None, ...]
    diagnostics: tuple[Diagnostic, ...]


ReadMembers: TypeAlias = Callable[[Instance, Callable[[Instance], Type]], Members]


class _Faulty(Exception):
    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        self.diagnostics = diagnostics


def tie_together(root: Instance, read: ReadMembers, span: Span) -> tuple[Type, tuple[Diagnostic, ...]]:
    shells: dict[Instance, Type] = {}
    order: list[Instance] = []

    def shell_of(instance: Instance) -> Type:
        if instance not in shells:
            shells[instance] = _shell(instance, read, span)
            order.append(instance)
        return shells[instance]

    try:
        shell_of(root)
        for instance in order:  # The list grows.
            shell, members = shells[instance], read(instance, shell_of)
            if members.diagnostics or UNKNOWN in members.parts:
                raise _Faulty(members.diagnostics)
            if isinstance(shell, Union):
                shell.payloads = members.parts
            elif isinstance(shell, Struct):
                shell.items = tuple(types_among(members.parts))
    except _Faulty as fault:
        return UNKNOWN, fault.diagnostics
    return shells[root], ()


def _shell(root: Instance, read: ReadMembers, span: Span) -> Type:
    order, outline = [root], list[Members]()

    def token_of(instance: Instance) -> Type:
        order.extend([instance] * (instance not in order))
        return intern(("token", instance), lambda: Basic(False, False, False, 1, "…"))

    for instance in order:  # The list grows.
        outline.append(members := read(instance, token_of))
        if members.diagnostics or UNKNOWN in (*members.parts, *instance.arguments):
            raise _Faulty(
                members.diagnostics * (instance is root or bool(instance.arguments))
            )  # Others report their own.
        if len(order) > MAX_TYPE_DEPTH:
            message = f"this type leads to over {MAX_TYPE_DEPTH} recursive types"
            raise _Faulty(
                (Diagnostic(Code.LIMIT, span, message, hint="does it use itself with ever larger arguments?"),)
            )
    info, own = outline[0].info, types_among(outline[0].parts)
    traits = traits_of([part for members in outline for part in types_among(members.parts)], owns_memory=True)
    traits["holds_drop"] |= any(isinstance(members.info, StructInfo) and members.info.destructor for members in outline)
    traits["size"] = 1 + sum(
        part.size for part in (types_among(info.arguments) if isinstance(info, UnionInfo) else own)
    )
    if isinstance(info, UnionInfo):
        return intern(tuple(outline), partial(Union, **traits, info=info, payloads=(), is_shared=True))
    return intern(tuple(outline), partial(Struct, **traits, info=info, items=(), is_recursive=True))


@Query
def is_recursive(database: Database, item: Item) -> bool:
    return leads_back(database, item, through_unions=True)


def leads_back(database: Database, item: Item, through_unions: bool) -> bool:
    pending, seen = list(_types_named(database, (item, through_unions))), set()
    while pending:
        if (inner := pending.pop()) not in seen:
            seen.add(inner)
            # Imports form no cycle, so no other file can lead back here.
            pending += _types_named(database, (inner, through_unions)) if inner.path == item.path else ()
    return item in seen


@Query
def _types_named(database: Database, key: tuple[Item, bool]) -> tuple[Item, ...]:
    item, through_unions = key
    scope, declaration = NameScope(database, item), declaration_of(database, item)
    assert declaration
    parameters = {name.text for parameter in declaration.parameters for name in tree.defined_names(parameter)}
    holders = [declaration, *declaration.cases * through_unions]
    pending, found = [field.type for holder in holders for field in holder.fields if field.type], dict[Item, None]()
    while pending:
        node = pending.pop()
        base = tree.base_and_types(node)[0]
        definition = None if tree.path_text(base) in parameters else scope.declared(base)
        kind, named = (
            Definition(Kind.STRUCT, item) if tree.path_text(base) == "Self" else definition or Definition(Kind.NOTHING)
        )
        if named and kind in (Kind.STRUCT, Kind.UNION):
            found[named] = None
        if not isinstance(node, tree.Member) and (through_unions or kind is not Kind.UNION):
            pending += tree.children(node)
    return tuple(found)
