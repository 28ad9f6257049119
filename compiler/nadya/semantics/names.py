"""Resolves a name that is used as a value."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN
from nadya.semantics.context import Context, Mention
from nadya.semantics.definitions import Definition, Kind, definition_of, script_positions
from nadya.semantics.sources import GlobalName

TRANSCENDENTALS = frozenset({"exp", "log", "sin", "cos", "tanh", "erf", "pow"})
_LATER = TRANSCENDENTALS | {"Some", "None", "rtType", "rtTuple", "rtTupleType", "rtTensorType", "append", "core"}


def look_up(context: Context, name: str) -> Definition:
    """What a name that is not a local means here. Top-level statements see a `let` only as a local."""
    definition = definition_of(context.database, GlobalName(context.item.path, name))
    if context.is_script and definition.kind not in (Kind.FUNCTION, Kind.REPORTED):
        return Definition(Kind.NOTHING)
    if context.is_constant and definition.kind in (Kind.CONSTANT, Kind.MUTABLE) and definition.item:
        # As in the script, only earlier ones count, which also keeps the types of constants free of cycles.
        positions = script_positions(context.database, context.item.path)
        if positions.get(definition.item, -1) >= positions.get(context.item, -1):
            return Definition(Kind.NOTHING)
    return definition


def resolve(context: Context, name: str, span: Span) -> ir.Local | None:
    """The local or constant with this name, or None after an error."""
    local = context.names.get(name) or resolve_global(context, name, span)
    if local:
        context.mentions.append(Mention(span, local))
    return local


def resolve_global(context: Context, name: str, span: Span, definition: Definition | None = None) -> ir.Local | None:
    kind = (definition or look_up(context, name)).kind
    if kind is Kind.CONSTANT:
        return _constant(context, GlobalName(context.item.path, name), span)
    if kind is Kind.FUNCTION or (kind is Kind.NOTHING and name in context.environment.builtins):
        context.report(Code.UNSUPPORTED, span, "functions as values are not supported yet", f"call it: `{name}(…)`")
    elif kind is Kind.SHADOWED:
        message = f"`{name}` cannot be a constant, because more than one top-level `let` defines it"
        context.report(Code.NOT_COMPILE_TIME, span, message, "rename one, or pass the value as an argument")
    elif kind is Kind.MUTABLE and context.is_constant:
        message = f"a function reads this `let`, so it is computed at compile time, but `{name}` is mutable"
        context.report(Code.NOT_COMPILE_TIME, span, message, "pass the value to the function as an argument")
    elif kind is Kind.MUTABLE:
        message = f"a `fun` cannot see `{name}`, which is a mutable top-level `let`"
        context.report(Code.UNKNOWN_NAME, span, message, "pass it as an argument")
    elif kind is Kind.NOTHING and name in _LATER:
        context.unsupported(span, f"`{name}` is")
    elif kind is Kind.NOTHING:
        context.report(Code.UNKNOWN_NAME, span, f"`{name}` is not defined here")
    return None


def _constant(context: Context, name: GlobalName, span: Span) -> ir.Local | None:
    if name not in context.constants:
        found = context.environment.constant_type(context.database, name)
        if found.type.holds_borrow:
            message = f"`{name.name}` holds a borrow, so it cannot be a constant"
            context.report(Code.NOT_COMPILE_TIME, span, message, "pass it as an argument")
        type_ = UNKNOWN if found.type.holds_borrow else found.type
        context.constants[name] = ir.Local(name.name, type_, ir.Role.CONSTANT, span)
        if found.integer is not None:
            context.integers[context.constants[name]] = found.integer
    return context.constants[name]
