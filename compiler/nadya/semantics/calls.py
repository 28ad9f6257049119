"""Finds what a call, in either spelling, calls: a function, a constructor, a method or a built-in."""

from collections.abc import Sequence

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item
from nadya.files import is_core
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Argument, Struct, Type
from nadya.semantics.arguments import Callee, call_declared
from nadya.semantics.builtin_calls import Builtin, BuiltinCall, call_builtin, give_up
from nadya.semantics.context import Context
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.name_scope import Mention, module_name
from nadya.semantics.names import look_up
from nadya.semantics.places import check_place, report_missing_member, visible_fields
from nadya.semantics.sources import GlobalName, Instance, method_names
from nadya.semantics.suggestions import similar_names
from nadya.semantics.templates import SELF, header_of
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree


def check_call(context: Context, node: tree.Call | tree.Apply, expected: Type | None) -> ir.Expr:
    span = context.span(node)
    written, arguments = _callee_and_arguments(node)
    types = written.arguments if type(written) is tree.Generic else ()
    name = written.base if type(written) is tree.Generic else written
    if type(name) is tree.Name and name.text not in context.names and (builtin := _builtin(context, name.text)):
        if name.text in context.environment.builtins:
            context.mentions.append(Mention(context.span(name), name.text))
        arguments = _spread(node, arguments, builtin.arguments[-1])
        return call_builtin(context, builtin, BuiltinCall(name.text, span, types, arguments, None, expected))
    callee = _member(context, name) if type(name) is tree.Member else _named(context, name)
    if isinstance(callee, Callee):
        arguments = _spread(node, arguments, len(callee.header.names) - bool(callee.receiver))
        return call_declared(context, node, callee, types, arguments, expected)
    if callee is not UNKNOWN and type(arguments[0] if arguments else None) is tree.ListOf:
        return context.fail(Code.SYNTAX, span, "an index has no space before its `[`")
    if callee is not UNKNOWN:
        hint = "is an operator or a comma missing?" if type(node) is tree.Apply else "index with `[…]`"
        context.report(Code.TYPE_MISMATCH, name, f"this is `{callee}`, not a function, so it cannot be called", hint)
    return give_up(context, span, arguments)


def _builtin(context: Context, name: str) -> Builtin | None:
    environment = context.environment
    builtin: Builtin | None = environment.builtins.get(name)
    builtin = builtin or (environment.core_builtins.get(name) if is_core(context.item.path) else None)
    is_hidden = builtin and look_up(context, name).kind in (Kind.FUNCTION, Kind.STRUCT, Kind.REPORTED)
    return None if is_hidden else builtin


def _named(context: Context, node: tree.Node) -> Callee | Type:
    """Here and below, a type is that of what cannot be called."""
    if type(node) is tree.Name and node.text not in context.names:
        if _names_type(context, node):
            return _of_type(context, TypeReader(context).read(node), "", node)
        definition = context.declared(node)
        if definition and definition.item and definition.kind in (Kind.FUNCTION, Kind.STRUCT):
            return _callee(context, definition.item, "", node) or UNKNOWN
    return context.check(node).type


def _member(context: Context, node: tree.Member) -> Callee | Type:
    name, base = node.name, node.base
    if found := context.in_module(node):
        definition = context.declared(node)
        if definition and definition.item and definition.kind in (Kind.FUNCTION, Kind.STRUCT):
            return _callee(context, definition.item, "", name) or UNKNOWN
        # So `core::Vector::new` is the `new` of the module's struct `Vector`.
        struct = (
            definition_of(context.database, GlobalName(found.path, module_name(found.path))) if found.path else None
        )
        callee = _callee(context, struct.item, name.text, name) if struct and struct.item else None
        return callee or context.check(node).type
    if _names_type(context, base) or (type(base) is tree.Generic and _struct_named(context, base.base)):
        return _of_type(context, TypeReader(context).read(base), name.text, name)
    if item := _struct_named(context, base):
        context.mentions.append(Mention(context.span(base), Instance(item)))
        if not (callee := _callee(context, item, name.text, name)):
            meant = similar_names(name.text, method_names(context.database, item))
            context.report_unknown(name, f"`{tree.path_text(base)}` has no method `{name.text}`", meant)
        return callee or UNKNOWN
    return _method(context, node)


def _method(context: Context, node: tree.Member) -> Callee | Type:
    name, receiver = node.name, check_place(context, node.base)
    if receiver is None:
        return UNKNOWN
    receiver = build.target(receiver)
    type_ = receiver.type
    if isinstance(type_, Struct) and name.text in visible_fields(context, type_):
        return type_.items[type_.info.fields.index(name.text)]
    callee = _of_type(context, type_, name.text, name)
    if not isinstance(callee, Callee):
        return callee
    if callee.header.names[:1] != (SELF,):
        message = f"`{name.text}` takes no `self`, so it is not called on a value"
        return context.fail(Code.TYPE_MISMATCH, name, message, f"write `{type_}::{name.text}(…)`").type
    return callee._replace(receiver=build.read(receiver, context.span(node.base)))


def _of_type(context: Context, type_: Type, member: str, name: tree.Name) -> Callee | Type:
    if isinstance(type_, Struct) and (callee := _callee(context, type_.info.item, member, name, type_.info.arguments)):
        return callee
    if type_ is not UNKNOWN and member:
        report_missing_member(context, type_, name)
    elif type_ is not UNKNOWN:
        context.report(Code.TYPE_MISMATCH, name, f"`{type_}` is not a struct", f"convert with `cast<{name.text}>(…)`")
    return UNKNOWN


def _callee(
    context: Context, item: Item, member: str, name: tree.Node, given: tuple[Argument, ...] = ()
) -> Callee | None:
    header = header_of(context.database, Instance(item, member))
    return header and Callee(Instance(item, member, given), header, context.span(name), None)


def _names_type(context: Context, node: tree.Node) -> bool:
    """Is it `Self`, or a template's type parameter?"""
    if type(node) is not tree.Name or node.text in context.names:
        return False
    return node.text in context.arguments or (node.text == "Self" and context.struct is not None)


def _struct_named(context: Context, node: tree.Node) -> Item | None:
    definition = None if type(node) is tree.Name and node.text in context.names else context.declared(node)
    return definition.item if definition and definition.kind is Kind.STRUCT else None


def _callee_and_arguments(node: tree.Node) -> tuple[tree.Node, Sequence[tree.Node]]:
    if type(node) is tree.Call:
        return tree.ungrouped(node.callee), node.arguments
    arguments = []
    while type(node) is tree.Apply:
        arguments.append(node.argument)
        node = node.callee
    return tree.ungrouped(node), arguments[::-1]


def _spread(node: tree.Node, arguments: Sequence[tree.Node], wanted: int) -> Sequence[tree.Node]:
    """`f (a, b)` is `f(a, b)`, unless `f` takes just one argument."""
    is_tuple = type(node) is tree.Apply and len(arguments) == 1 and wanted != 1
    return arguments[0].items if is_tuple and isinstance(arguments[0], tree.TupleOf) else arguments
