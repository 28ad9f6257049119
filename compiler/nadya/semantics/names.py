"""Resolves a name or path that is used as a value."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import GeneratedItem, Span
from nadya.ir import nodes as ir
from nadya.ir.types import LATER_NAME, UNKNOWN, Type
from nadya.ir.unions import closures_of
from nadya.semantics.changes import last_change
from nadya.semantics.context import Context
from nadya.semantics.definitions import LETS, Definition, Kind, definition_of, is_written_closure, let_before
from nadya.semantics.keys import Purpose, Sight
from nadya.semantics.name_scope import InModule, Mention, module_name
from nadya.semantics.sources import GlobalName, Instance, method_names
from nadya.semantics.templates import header_of
from nadya.semantics.unknown_names import report_unknown_name
from nadya.syntax import tree

_DECLARED = (Kind.FUNCTION, Kind.STRUCT, Kind.UNION, Kind.REPORTED)


def look_up(context: Context, name: str) -> Definition:
    """What a name that is not a local means here. Top-level statements see a `let` only as a local."""
    definition = context.definition(name)
    return (
        Definition(Kind.NOTHING) if context.sight is Sight.LOCALS and definition.kind not in _DECLARED else definition
    )


def is_unshadowed(context: Context, builtin: str) -> bool:
    return builtin not in context.names and look_up(context, builtin).kind is Kind.NOTHING


def hides_builtin(context: Context, name: str, definition: Definition) -> bool:
    """Of a top-level `let`, in a call. One of a number, such as `size`, leaves the built-in in sight."""
    if not definition.item or isinstance(context.item, GeneratedItem):  # There, the quote has decided.
        return False
    if context.sight is Sight.CONSTANTS:  # From the text alone, since the `let`'s value may need this `fun`.
        return definition.kind is Kind.CONSTANT and is_written_closure(context.database, name, definition)
    whole = GlobalName(definition.item.path, name)
    constant = versioned(context, whole, definition) or whole._replace(version=definition.item)
    type_ = context.environment.constant_type(context.database, constant).type
    return type_ is UNKNOWN or bool(closures_of(type_))


def earlier_let(context: Context, name: str) -> Definition | None:
    """In the text of a top-level statement, such a `let` hides whatever else the name means."""
    if context.item is not context.position:
        return None
    definition = let_before(context.database, GlobalName(context.item.path, name), context.item)
    return definition if definition.kind in LETS else None


def hiding_let(context: Context, name: str, span: Span) -> ir.Local | None:
    """In the script a `let` is a local, which hides a declaration, built-in or module. A constant must agree."""
    if not context.is_constant:
        return None
    whole = GlobalName(context.item.path, name)
    is_taken = name in context.environment.builtins or any(path[0] == name for path in context.modules)
    has_other_meaning = is_taken or definition_of(context.database, whole).kind not in LETS
    definition = earlier_let(context, name) if has_other_meaning else None
    return definition and global_or_unknown(context, whole, span, definition)


def resolve(context: Context, name: str, span: Span) -> ir.Local | None:
    """The local or constant with this name, or None after an error."""
    local = context.names.get(name)
    if local is None:
        definition = look_up(context, name)
        local = resolve_global(context, GlobalName((definition.item or context.item).path, name), span, definition)
    elif local.type is LATER_NAME:
        local = _at_compile_time(context, local, span)
    if local:
        context.mentions.append(Mention(span, local))
    return local


def _at_compile_time(context: Context, later: ir.Local, span: Span) -> ir.Local | None:
    """Of the run-time bindings, only a top-level `let` can be computed earlier."""
    if later in context.top_level and context.position:
        name = GlobalName(context.position.path, later.name.partition("'")[0])
        if (definition := let_before(context.database, name, context.position)).item:
            return resolve_global(context, name, span, definition)
    _report_run_time(context, later.name, span)
    return None


def _report_run_time(context: Context, name: str, span: Span) -> None:
    message = f"`{name}` has a value only at run time, but this is {(context.purpose or Purpose.SPLICE).value}"
    hint = f"generated code can use it, as in `!{{{name}}}`" if context.purpose in (None, Purpose.SPLICE) else ""
    context.report(Code.NOT_COMPILE_TIME, span, message, hint or "use literals, template parameters and constants")


def versioned(context: Context, name: GlobalName, definition: Definition) -> GlobalName | None:
    """The constant that a top-level `let` is here. A mutable one is one only if it holds `Code` or a `Type`."""
    database, item = context.database, definition.item
    if definition.kind is Kind.CONSTANT:
        return name if definition_of(database, name).kind is Kind.CONSTANT else name._replace(version=item)
    if definition.kind is not Kind.MUTABLE or not item:
        return None
    type_ = context.environment.constant_type(database, name._replace(version=item)).type
    before = context.position if context.position and context.position.path == name.path else None
    return name._replace(version=last_change(context, name, item, type_, before)) if type_.is_staged else None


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
    if constant := versioned(context, whole_name, definition):
        return constant_local(context, constant, span)
    if kind is Kind.UNION:
        context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a union, not a value", "name one of its cases")
    elif kind is Kind.STRUCT:
        context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a struct, not a value", f"make one: `{name}(…)`")
    elif kind is Kind.SHADOWED:
        message = f"`{name}` cannot be a constant, because more than one top-level `let` defines it"
        context.report(Code.NOT_COMPILE_TIME, span, message, "rename one, or pass the value as an argument")
    elif kind is Kind.MUTABLE and context.purpose:
        _report_run_time(context, name, span)
    elif kind is Kind.MUTABLE and context.sight is Sight.EARLIER_CONSTANTS:
        message = f"this `let` is needed at compile time, by a `fun` or by compile-time code, but `{name}` is mutable"
        hint = "pass the value as an argument; one that gathers code needs a type, as in `xs : List<Code>`"
        context.report(Code.NOT_COMPILE_TIME, span, message, hint)
    elif kind is Kind.MUTABLE and context.sight is Sight.LOCALS:
        message = f"generated code uses `{name}`, but the closure around its splice does not capture that"
        context.report(Code.UNKNOWN_NAME, span, message, f"hand `!{{{name}}}` to a generator in the splice")
    elif kind is Kind.MUTABLE:
        message = f"a `fun` cannot see `{name}`, which is a mutable top-level `let`"
        hint = "pass it as an argument, or leave out its `mut`"
        context.report(Code.UNKNOWN_NAME, span, message, hint, cause=whole_name)
    elif kind is Kind.NOTHING:
        report_unknown_name(context, name, span)
    return None


def global_or_unknown(context: Context, name: GlobalName, span: Span, definition: Definition) -> ir.Local:
    return resolve_global(context, name, span, definition) or ir.Local(name.name, UNKNOWN, ir.Role.BINDING, span)


def unfit_for_constant(type_: Type) -> str:
    """What it holds that no constant may, if anything."""
    return "a borrow" if type_.holds_borrow else "a struct with a `drop`" if type_.holds_drop else ""


def constant_local(context: Context, name: GlobalName, span: Span) -> ir.Local:
    if name not in context.constants:
        found = context.environment.constant_type(context.database, name)
        if held := unfit_for_constant(found.type):
            message = f"`{name.name}` holds {held}, so it cannot be a constant"
            context.report(Code.NOT_COMPILE_TIME, span, message, "pass it as an argument")
        context.constants[name] = ir.Local(name.name, UNKNOWN if held else found.type, ir.Role.CONSTANT, span)
        if found.integer is not None:
            context.literals[context.constants[name]] = found.integer
    return context.constants[name]


def find_case(context: Context, node: tree.Node) -> Instance | None:
    """What a name or path means, if that is a case: `Circle`, `Shape.Circle` or `shapes.Circle`."""
    name = node.name if isinstance(node, tree.Member) else node
    for path in (node, node.base) if isinstance(node, tree.Member) else (node,):
        found = None if tree.path_text(path) in context.names else context.declared(path)
        if found and found.kind is Kind.UNION and found.item and isinstance(name, tree.Name):
            case = Instance(found.item, name.text)
            return case if header_of(context.database, case) else None
    return None
