"""Finds what a call, in either spelling, calls: a function, a constructor, a method or a built-in."""

from collections.abc import Sequence

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item
from nadya.files import is_core
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import TYPE, UNIT, UNKNOWN, Argument, Literal, Struct, Type, target_of, tuple_of, types_among
from nadya.ir.unions import closures_of
from nadya.semantics.application import apply_closure
from nadya.semantics.arguments import Callee, call_declared
from nadya.semantics.builtin_calls import JUXTAPOSED_HINT, Builtin, BuiltinCall, call_builtin, give_up
from nadya.semantics.closures import make_closure
from nadya.semantics.context import Context
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.name_scope import Mention, module_name
from nadya.semantics.names import find_case, hides_builtin, is_unshadowed, look_up
from nadya.semantics.places import check_field, check_place, report_missing_member, visible_fields
from nadya.semantics.signatures import signature_of
from nadya.semantics.sources import GlobalName, Instance, method_names
from nadya.semantics.spelling import as_literal
from nadya.semantics.templates import SELF, header_of
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.unknown_names import report_unknown_member
from nadya.syntax import tree
from nadya.syntax.foreign_words import FOREIGN_WORDS


def check_call(context: Context, node: tree.Call | tree.Apply, expected: Type | None) -> ir.Expr:
    span = context.span(node)
    written, arguments = tree.callee_and_arguments(node)
    if type(node) is tree.Apply and (word := _foreign_word(context, [written, *arguments])):
        return context.check(word)
    name, types = tree.base_and_types(written)
    if type(name) is tree.Name and name.text not in context.names and (builtin := _builtin(context, name.text)):
        if name.text in context.environment.builtins:
            context.mentions.append(Mention(context.span(name), name.text))
        arguments = _spread(node, arguments, builtin.arguments[-1])
        if type(node) is tree.Call or len(arguments) >= builtin.arguments[0]:
            return call_builtin(context, builtin, BuiltinCall(name.text, span, types, arguments, None, expected))
        return apply_closure(context, node, context.check(written), arguments)
    callee = _member(context, name) if type(name) is tree.Member else _named(context, name)
    if isinstance(callee, Callee):
        return _call_function(context, node, callee, expected)
    if closures_of(target_of(callee.type)) and not types:
        return apply_closure(context, node, callee, arguments)
    if callee.type is not UNKNOWN and type(arguments[0] if arguments else None) is tree.ListOf:
        return context.fail(Code.SYNTAX, span, "an index has no space before its `[`")
    if types and closures_of(callee.type):
        context.report(Code.TYPE_MISMATCH, written, "a closure takes no type arguments")
    elif callee.type is not UNKNOWN:
        hint = JUXTAPOSED_HINT if type(node) is tree.Apply else "index with `[…]`"
        context.report(
            Code.TYPE_MISMATCH, name, f"this is `{callee.type}`, not a function, so it cannot be called", hint
        )
    return give_up(context, span, arguments)


def _foreign_word(context: Context, parts: Sequence[tree.Node]) -> tree.Name | None:
    """`a and b` parses as a call of `a`. The word is the only mistake, and the rest may not be values at all."""
    for part in parts:
        name = part.callee if type(part) is tree.Call else part
        if type(name) is tree.Name and name.text in FOREIGN_WORDS and is_unshadowed(context, name.text):
            return None if name.text in context.arguments else name
    return None


def _call_function(context: Context, node: tree.Call | tree.Apply, callee: Callee, expected: Type | None) -> ir.Expr:
    """Only `f a b` is curried. With brackets, a wrong count is a mistake."""
    written, arguments = tree.callee_and_arguments(node)
    types, wanted = tree.base_and_types(written)[1], len(callee.header.names) - bool(callee.receiver)
    spread, is_case = _spread(node, arguments, wanted), _is_case(context, callee)
    if type(node) is tree.Apply and len(spread) < wanted and not is_case and spread is arguments:
        return apply_closure(context, node, context.check(written), arguments)
    if type(node) is tree.Apply and len(arguments) > wanted > 0 and isinstance(callee.header.result, str):
        return apply_closure(
            context, node, call_declared(context, node, callee, types, arguments[:wanted], None), arguments[wanted:]
        )
    return call_declared(context, node, callee, types, spread, expected)


def _is_case(context: Context, callee: Callee) -> bool:
    return bool(callee.instance.member) and definition_of(
        context.database, GlobalName(callee.instance.item.path, callee.header.name)
    ) == (Kind.UNION, callee.instance.item)


def function_value(context: Context, node: tree.Node, expected: Type | None = None) -> ir.Expr | None:
    """If a name or path means a function, method, built-in or case: that, as a value."""
    name, types = tree.base_and_types(node)
    if isinstance(name, tree.Name) and name.text not in context.names:
        if (
            isinstance(type_ := context.arguments.get(name.text), Type)
            and type_ is not UNKNOWN
            and not context.is_run_time
        ):
            return context.lift(as_literal(TYPE, type_), context.span(node))
        if look_up(context, name.text).kind is Kind.NOTHING and (
            builtin := context.environment.builtins.get(name.text)
        ):
            context.mentions.append(Mention(context.span(name), name.text))
            return make_closure(context, node, name.text, (None,) * builtin.arguments[0] or (UNIT,))
    callee = _function_named(context, name)
    if callee is None:
        return None
    if _is_case(context, callee) and not callee.header.names:
        return call_declared(context, node, callee, types, (), expected)
    context.mentions.append(Mention(callee.name, callee.instance))
    instance = callee.instance._replace(
        arguments=(*callee.instance.arguments, *callee.header.placeholders)[: len(callee.header.template)]
    )
    parameters = signature_of(context.database, instance).parameters[bool(callee.receiver) :]
    declared = tuple([None if p.type is UNKNOWN else p.type for p in parameters])
    if _is_case(context, callee) and len(declared) > 1:
        declared = (tuple_of(tuple(types_among(declared))) if all(declared) else None,)
    return make_closure(context, node, callee.header.name, declared or (UNIT,))


def _function_named(context: Context, node: tree.Node) -> Callee | None:
    """It reports nothing, and computes nothing."""
    root, *members = tree.path_text(node).split("::")
    if isinstance(node, tree.Member) and (local := context.names.get(root)):
        type_ = target_of(ir.written_type(local))
        for member in members[:-1]:
            is_field = isinstance(type_, Struct) and member in type_.info.fields
            type_ = (
                target_of(type_.items[type_.info.fields.index(member)])
                if is_field and isinstance(type_, Struct)
                else UNKNOWN
            )
        if not isinstance(type_, Struct) or members[-1] in type_.info.fields:
            return None
        method = _callee(context, type_.info.item, members[-1], node.name, type_.info.arguments)
        return method and method._replace(receiver=build.read(local, context.span(node)))
    name = node.name if isinstance(node, tree.Member) else node
    if not isinstance(name, tree.Name) or tree.path_text(node) in context.names:
        return None
    if case := find_case(context, node):
        return _callee(context, case.item, case.member, name)
    if (found := context.declared(node)) and found.kind is Kind.FUNCTION and found.item:
        return _callee(context, found.item, "", name)
    owner = (
        node.base.base
        if isinstance(node, tree.Member) and isinstance(node.base, tree.Generic)
        else getattr(node, "base", None)
    )
    struct = _struct_named(context, owner) if owner and not (found and found.item) else None
    return _callee(context, struct, name.text, name) if struct else None


def _builtin(context: Context, name: str) -> Builtin | None:
    environment = context.environment
    builtin: Builtin | None = environment.builtins.get(name)
    builtin = builtin or (environment.core_builtins.get(name) if is_core(context.item.path) else None)
    found = look_up(context, name) if builtin else None
    if found and found.kind is Kind.CONSTANT:
        return None if hides_builtin(context, name, found) else builtin
    return None if found and found.kind in (Kind.FUNCTION, Kind.STRUCT, Kind.UNION, Kind.REPORTED) else builtin


def _named(context: Context, node: tree.Node) -> Callee | ir.Expr:
    """Here and below, an expression is what must be a closure to be called."""
    if _names_type(context, node):
        return _of_type(
            context, TypeReader(context).read(node), "", tree.Name(node.start, node.end, tree.path_text(node))
        )
    if type(node) is tree.Name and node.text not in context.names and (callee := _declared(context, node, node)):
        return callee
    if type(node) is tree.Name and context.itself and context.names.get(node.text) is context.itself[0]:
        context.mentions.append(Mention(context.span(node), context.itself[0]))
        return build.read(context.itself[0], context.span(node))  # So that its copies are not copied again.
    return context.check(node)


def _declared(context: Context, node: tree.Node, name: tree.Name) -> Callee | None:
    definition = context.declared(node)
    if definition and definition.item and definition.kind in (Kind.FUNCTION, Kind.STRUCT):
        return _callee(context, definition.item, "", name)
    case = find_case(context, node)
    return _callee(context, case.item, case.member, name) if case else None


def _member(context: Context, node: tree.Member) -> Callee | ir.Expr:
    name, base = node.name, node.base
    if tree.path_text(node).partition("::")[0] not in context.names and (callee := _declared(context, node, name)):
        return callee
    if found := context.in_module(node):
        # So `core::Vector::new` is the `new` of the module's struct `Vector`.
        struct = (
            definition_of(context.database, GlobalName(found.path, module_name(found.path))) if found.path else None
        )
        callee = _callee(context, struct.item, name.text, name) if struct and struct.item else None
        return callee or context.check(node)
    if _names_type(context, base) or (type(base) is tree.Generic and _struct_named(context, base.base)):
        return _of_type(context, TypeReader(context).read(base), name.text, name)
    if item := _struct_named(context, base):
        context.mentions.append(Mention(context.span(base), Instance(item)))
        if not (callee := _callee(context, item, name.text, name)):
            message = f"`{tree.path_text(base)}` has no method `{name.text}`"
            report_unknown_member(context, name, message, method_names(context.database, item))
        return callee or context.invalid(node)
    return _method(context, node)


def _method(context: Context, node: tree.Member) -> Callee | ir.Expr:
    name, receiver = node.name, check_place(context, node.base)
    if receiver is None:
        return context.invalid(node)
    receiver = build.target(receiver)
    type_ = receiver.type
    if isinstance(type_, Struct) and name.text in visible_fields(context, type_):
        field = check_field(context, name, receiver)
        return build.read(field, context.span(node)) if field else context.invalid(node)
    callee = _of_type(context, type_, name.text, name)
    if not isinstance(callee, Callee):
        return callee
    if callee.header.names[:1] != (SELF,):
        message = f"`{name.text}` takes no `self`, so it is not called on a value"
        hint = f"write `{type_}::{name.text}(…)`, or make `&self` its first parameter"
        context.report(Code.TYPE_MISMATCH, name, message, hint, cause=(callee.instance.item, name.text))
        return context.invalid(name)
    return callee._replace(receiver=build.read(receiver, context.span(node.base)))


def _of_type(context: Context, type_: Type, member: str, name: tree.Name) -> Callee | ir.Expr:
    if isinstance(type_, Struct) and (callee := _callee(context, type_.info.item, member, name, type_.info.arguments)):
        return callee
    if type_ is not UNKNOWN and member:
        report_missing_member(context, type_, name)
    elif type_ is not UNKNOWN:
        context.report(Code.TYPE_MISMATCH, name, f"`{type_}` is not a struct", f"convert with `cast<{name.text}>(…)`")
    return context.invalid(name)


def _callee(
    context: Context, item: Item, member: str, name: tree.Node, given: tuple[Argument, ...] = ()
) -> Callee | None:
    header = header_of(context.database, Instance(item, member))
    return header and Callee(Instance(item, member, given), header, context.span(name), None)


def _names_type(context: Context, node: tree.Node) -> bool:
    """Is it `Self`, or a template's type parameter?"""
    if type(node) is tree.Value:
        return isinstance(node.value, Literal) and node.value.type is TYPE
    if type(node) is not tree.Name or node.text in context.names:
        return False
    return node.text in context.arguments or (node.text == "Self" and context.struct is not None)


def _struct_named(context: Context, node: tree.Node) -> Item | None:
    definition = None if type(node) is tree.Name and node.text in context.names else context.declared(node)
    return definition.item if definition and definition.kind is Kind.STRUCT else None


def _spread(node: tree.Node, arguments: Sequence[tree.Node], wanted: int) -> Sequence[tree.Node]:
    """`f (a, b)` is `f(a, b)`, unless `f` takes just one argument."""
    is_tuple = type(node) is tree.Apply and len(arguments) == 1 and wanted != 1
    return arguments[0].items if is_tuple and isinstance(arguments[0], tree.TupleOf) else arguments
