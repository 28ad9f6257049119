"""Resolves a name or path that is used as a value."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN
from nadya.semantics.context import Context
from nadya.semantics.definitions import Definition, Kind, definition_of, modules_in_scope
from nadya.semantics.name_scope import InModule, Mention, module_name
from nadya.semantics.sources import GlobalName, Instance, method_names
from nadya.semantics.templates import SELF, header_of
from nadya.syntax import tree
from nadya.syntax.messages import SCOPE_HINT

_LATER = {"Some", "None", "rtType", "rtTuple", "rtTupleType", "rtTensorType", "append"}
_DECLARED = (Kind.FUNCTION, Kind.STRUCT, Kind.REPORTED)
_TRUTHS = ("true", "false")
_HINTS = {
    "drop": "a value is destroyed after its last use, with no call",
    **dict.fromkeys(("opt", "noopt"), SCOPE_HINT),
    **dict.fromkeys(("core", "Vector"), "import the module first, as in `module core::Vector`"),
}


def look_up(context: Context, name: str) -> Definition:
    """What a name that is not a local means here. Top-level statements see a `let` only as a local."""
    definition = context.definition(name)
    return Definition(Kind.NOTHING) if context.is_script and definition.kind not in _DECLARED else definition


def is_unshadowed(context: Context, builtin: str) -> bool:
    return builtin not in context.names and look_up(context, builtin).kind is Kind.NOTHING


def resolve(context: Context, name: str, span: Span) -> ir.Local | None:
    """The local or constant with this name, or None after an error."""
    local = context.names.get(name)
    local = local or resolve_global(context, GlobalName(context.item.path, name), span, look_up(context, name))
    if local:
        context.mentions.append(Mention(span, local))
    return local


def resolve_in_module(context: Context, found: InModule, node: tree.Member) -> ir.Local | None:
    """Top-level statements see the module's bindings as they are at run time, and a function sees constants."""
    if found.path is None:
        return None
    name, span = GlobalName(found.path, found.name), context.span(node.name)
    local, definition = context.module_names.get(found.path, {}).get(found.name), definition_of(context.database, name)
    if not found.name:
        context.report(Code.TYPE_MISMATCH, node, f"`{tree.path_text(node)}` is a module, not a value")
    elif not local and definition.kind is Kind.NOTHING:
        message, methods = f"the module `{tree.path_text(node.base)}` has no `{found.name}`", list[str]()
        if struct := definition_of(context.database, GlobalName(found.path, module_name(found.path))).item:
            methods = method_names(context.database, struct)
        context.report_unknown(span, message, context.similar(found.name, found.path, methods))
    elif local := local or resolve_global(context, name, span, definition):
        context.mentions.append(Mention(span, local))
    return local


def resolve_global(context: Context, whole_name: GlobalName, span: Span, definition: Definition) -> ir.Local | None:
    kind, name = definition.kind, whole_name.name
    if kind is Kind.CONSTANT:
        return _constant(context, whole_name, span)
    if kind is Kind.FUNCTION or (kind is Kind.NOTHING and name in context.environment.builtins):
        context.report(Code.UNSUPPORTED, span, "functions as values are not supported yet", f"call it: `{name}(…)`")
    elif kind is Kind.STRUCT:
        context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a struct, not a value", f"make one: `{name}(…)`")
    elif kind is Kind.SHADOWED:
        message = f"`{name}` cannot be a constant, because more than one top-level `let` defines it"
        context.report(Code.NOT_COMPILE_TIME, span, message, "rename one, or pass the value as an argument")
    elif kind is Kind.MUTABLE and context.is_constant:
        message = f"a function reads this `let`, so it is computed at compile time, but `{name}` is mutable"
        context.report(Code.NOT_COMPILE_TIME, span, message, "pass the value to the function as an argument")
    elif kind is Kind.MUTABLE:
        message = f"a `fun` cannot see `{name}`, which is a mutable top-level `let`"
        context.report(Code.UNKNOWN_NAME, span, message, "pass it as an argument")
    elif kind is Kind.NOTHING:
        _report_unknown(context, name, span)
    return None


def _report_unknown(context: Context, name: str, span: Span) -> None:
    imported = ["::".join(path) for path in modules_in_scope(context.database, context.item.path) if path[0] == name]
    if name in context.arguments:
        if context.arguments[name] is not UNKNOWN:
            context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a type, not a value")
    elif name in _LATER:
        context.unsupported(span, f"`{name}` is")
    elif name in imported:
        context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a module, not a value")
    else:
        hint = "the modules imported under it are " + ", ".join(f"`{path}`" for path in imported) if imported else ""
        hint = hint or _HINTS.get(name, "")
        meant = [] if imported else _qualified(context, name)
        if not (meant or hint):
            modules = [path[0] for path in modules_in_scope(context.database, context.item.path)]
            meant = context.similar(
                name, context.item.path, context.names, context.environment.builtins, modules, _TRUTHS
            )
        context.report_unknown(span, f"`{name}` is not defined here", meant, hint)


def _qualified(context: Context, name: str) -> list[str]:
    """The ways to reach something of this very name."""
    database, struct, paths = context.database, context.struct, []
    if struct and (header := header_of(database, Instance(struct.item))):
        method = header_of(database, Instance(struct.item, name))
        if method or name in header.names:
            paths.append(f"{'Self::' if method and method.names[:1] != (SELF,) else 'self.'}{name}")
    for path, file in modules_in_scope(database, context.item.path).items():
        if path[-1] == name:
            paths.append("::".join(path))
        elif file and definition_of(database, GlobalName(file, name)).kind is not Kind.NOTHING:
            paths.append("::".join((*path, name)))
    return paths


def _constant(context: Context, name: GlobalName, span: Span) -> ir.Local | None:
    if name not in context.constants:
        found = context.environment.constant_type(context.database, name)
        held = "a borrow" if found.type.holds_borrow else "a struct with a `drop`" if found.type.holds_drop else ""
        if held:
            message = f"`{name.name}` holds {held}, so it cannot be a constant"
            context.report(Code.NOT_COMPILE_TIME, span, message, "pass it as an argument")
        context.constants[name] = ir.Local(name.name, UNKNOWN if held else found.type, ir.Role.CONSTANT, span)
        if found.integer is not None:
            context.literals[context.constants[name]] = found.integer
    return context.constants[name]
