"""How the names around a closure or a compile-time expression get inside it."""

from dataclasses import replace
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Closure, Literal, Type, Variable, reference_to
from nadya.semantics.changes import may_change
from nadya.semantics.context import Context
from nadya.semantics.definitions import definition_of, let_before
from nadya.semantics.host_names import as_host_name, host_names_in
from nadya.semantics.keys import Capture, HostName, Meaning, Site, Surroundings
from nadya.semantics.lessons import identity_of
from nadya.semantics.mutability import note_store_through
from nadya.semantics.names import constant_local, versioned
from nadya.semantics.places import place_of_local
from nadya.semantics.signatures import is_lent
from nadya.semantics.sites import scoping_at, span_at
from nadya.semantics.sources import GlobalName
from nadya.semantics.spelling import as_literal
from nadya.semantics.values import own
from nadya.semantics.variables import variable_for
from nadya.syntax.scoping import Use

UNKNOWN_VALUE = Literal(UNKNOWN, 0, "?")
_HIDDEN = "?"
"""In place of a module, for a local that only captured code names."""


class Captured(NamedTuple):
    captures: tuple[Capture, ...]
    copies: list[ir.Expr]
    is_generator: bool


def capture_for_closure(context: Context, site: Site, span: Span, names_locals: bool) -> Captured:
    """With `names_locals`, a local that is only quoted stands in the generated code, and not its value."""
    named, hosts = _named_locals(context, site), dict[ir.Local, HostName]()
    captures, copies, is_generator = [], list[ir.Expr](), False
    for (module, _), (local, uses) in list(named.items()):
        spliced = [use for use in uses if use.is_spliced]
        for key in host_names_in(_static_meaning(context, local, module)) if spliced else ():
            if (host := context.hosts.get(key)) and hosts.setdefault(host, key):
                place = next((at for at, (other, _) in named.items() if other is host), (_HIDDEN, f"{key}"))
                named.setdefault(place, (host, []))[1].append(replace(spliced[0], is_generated=True))
    for (module, name), (local, uses) in named.items():
        is_top_level, is_hidden = local in context.top_level, module == _HIDDEN
        is_only_named = all(use.is_quoted for use in uses) and not local.type.is_staged
        if is_only_named and is_top_level and not module:
            continue  # Its quotes find the `let` itself.
        means: Meaning | None = _static_meaning(context, local, module)
        if means is None and (_is_folded_later(context, local, uses) or (local.type.is_staged and context.is_run_time)):
            means = UNKNOWN_VALUE
        elif means is None and is_only_named and names_locals:
            means = as_host_name(context.hosts, local)
        elif means is None:
            means = _borrow_or_copy(context, local, uses, copies, span)
        is_generator |= not all(use.is_spliced for use in uses) and any(host_names_in(means))
        name, module = (local.name, "") if is_hidden else (name, module)
        captures.append(Capture(name, module, means, is_top_level, hosts.get(local), is_hidden))
    return Captured(tuple(captures), copies, is_generator)


def _borrow_or_copy(context: Context, local: ir.Local, uses: list[Use], copies: list[ir.Expr], span: Span) -> Meaning:
    type_, name = ir.written_type(local), local.name
    if _stays_in_place(context, local):
        changing = [use for use in uses if use.is_generated or may_change(context, use, type_)]
        if any(not (use.is_repointed or use.is_generated) for use in changing):
            note_store_through(context, ir.whole(local))
        return variable_for(context, local, bool(changing))
    if type_.holds_drop:
        message = f"a closure copies `{name}`, but `{type_}` has a `drop`, and so cannot be copied"
        context.report(Code.NOT_COPYABLE, uses[0].name, message, f"capture a borrow of it, as in `let r = &{name}`")
        return UNKNOWN_VALUE
    place = place_of_local(context, local)
    copy = own(context, build.read(place, context.span(uses[0].name))) if place else context.invalid(span)
    copies += [copy] * (copy.type is not UNKNOWN)
    return UNKNOWN_VALUE if copy.type is UNKNOWN else copy.type


def _is_folded_later(context: Context, local: ir.Local, uses: list[Use]) -> bool:
    """If a splice needs its value, its `let` is computed at compile time in the next check of this body."""
    node = context.foldable.get(local)
    if not node or node in context.lessons.folded or not any(use.is_spliced and not use.is_generated for use in uses):
        return False
    context.lessons.add(context.lessons.folded, node)
    return True


def capture_for_thunk(context: Context, site: Site) -> tuple[Capture, ...]:
    """What has no value yet is only a name, for quotes."""
    captures = []
    for (module, name), (local, uses) in _named_locals(context, site).items():
        if not module:
            means = None if local.type.variables else _static_meaning(context, local, module)
            if means is None and _is_folded_later(context, local, uses):
                means = UNKNOWN_VALUE
            captures.append(
                Capture(name, module, means or as_host_name(context.hosts, local), local in context.top_level)
            )
    return tuple(captures)


def enter_surroundings(context: Context, site: Site, surroundings: Surroundings) -> list[ir.Local]:
    """Gives the parameters that take the copies."""
    span, parameters = span_at(context.database, site), []
    context.generator = None if isinstance(site.source, Item) else site.source
    context.arguments, context.struct = dict(surroundings.arguments), surroundings.struct
    context.sight, context.position = surroundings.sight, surroundings.position
    captured = {capture.name for capture in surroundings.captures if not capture.is_hidden}
    for name, argument in surroundings.arguments:
        if isinstance(argument, Literal) and name not in captured:
            context.bring_into_scope(context.local_for(argument, name, span))
    for name, module, means, is_top_level, host, is_hidden in surroundings.captures:
        if isinstance(means, Variable):
            local = context.variables[means[:2]]
        elif isinstance(means, GlobalName):
            local = constant_local(context, means, span)
        else:
            local = (
                parameter_for(name, means, span) if isinstance(means, Type) else context.local_for(means, name, span)
            )
            context.bring_into_scope(local, f"{module} {name} {host}")
            parameters += [local] * isinstance(means, Type)
        if not is_hidden:
            (context.module_names.setdefault(module, {}) if module else context.names)[name] = local
        context.hosts = dict.fromkeys(host_names_in(means)) | context.hosts | ({host: local} if host else {})
        context.top_level.update([local] * is_top_level)
    return parameters


def parameter_for(name: str, type_: Type, span: Span) -> ir.Local:
    if is_lent(type_):
        return ir.Local(name, reference_to(type_, False), ir.Role.LENT, span)
    return ir.Local(name, type_, ir.Role.PARAMETER, span)


def _named_locals(context: Context, site: Site) -> dict[tuple[str, str], tuple[ir.Local, list[Use]]]:
    """By the module that a path reaches each through, if any, and its name."""
    found: dict[tuple[str, str], tuple[ir.Local, list[Use]]] = {}
    for use in scoping_at(context.database, site).free:
        key, local = ("", use.name.text), context.names.get(use.name.text)
        for length, member in enumerate(use.members if context.module_names and not local else ()):
            path = context.modules.get((use.name.text, *use.members[:length]))
            if path and (local := context.module_names.get(path, {}).get(member)):
                key, use = (path, member), replace(use, members=use.members[length + 1 :])
                break
        if local:
            found.setdefault(key, (local, []))[1].append(use)
    return found


def _static_meaning(context: Context, local: ir.Local, module: str) -> Literal | GlobalName | None:
    """For a value that is known already, and so takes no room."""
    if local.type is UNKNOWN:
        return UNKNOWN_VALUE
    if known := context.known_value_of(local):
        return known
    if local.role is ir.Role.CONSTANT:
        return next(name for name, constant in context.constants.items() if constant is local)
    if local.type.is_staged and local in context.top_level and context.position:
        name = GlobalName(local.span.item.path, local.name)
        return versioned(
            context,
            name,
            definition_of(context.database, name) if module else let_before(context.database, name, context.position),
        )
    nothing = None if local.mutable or local.type.is_staged else as_nothing(local.type)
    return None if nothing is None else as_literal(local.type, nothing, str(local.type))


def as_nothing(type_: Type) -> "ir.Constant | None":
    """The one value of a closure that holds no data."""
    items = [as_nothing(item) for item in type_.items] if isinstance(type_, Closure) else [None]
    return None if None in items else tuple([item for item in items if item is not None])


def _stays_in_place(context: Context, local: ir.Local) -> bool:
    """A mutable binding must. One that is costly to copy may, unless that has turned out to show."""
    if local.mutable or local.role is ir.Role.CAPTURED:
        return True
    type_, is_itself = ir.written_type(local), context.itself is not None and local is context.itself[0]
    is_plain = type_.owns_memory and not (type_.holds_exclusive or type_.holds_drop or is_itself)
    return is_plain and local.role is not ir.Role.MATCHED and identity_of(local) not in context.lessons.copied
