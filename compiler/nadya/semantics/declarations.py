"""The mistakes that a `fun`, `struct` or `type` can have outside its types and its body."""

from collections.abc import Iterable

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Note
from nadya.ir.types import SCALARS, Struct, Type
from nadya.semantics.attributes import check_declaration_attributes
from nadya.semantics.context import Context
from nadya.semantics.name_scope import FieldName, Mention
from nadya.semantics.sources import Declaration, Instance, as_declaration, declaration_of
from nadya.semantics.type_scope import declared_type
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree
from nadya.syntax.messages import ALIAS_HINT

_RESERVED = (*SCALARS, "string", "tensor", "Self")


def check_declaration(context: Context, declaration: Declaration, instance: Instance) -> None:
    check_declaration_attributes(context, declaration.attributes, instance)
    if declaration.parameters:
        outer = declaration_of(context.database, instance.item) if instance.member else None
        _check_template(context, [*(outer.parameters if outer else ()), *declaration.parameters])
    if isinstance(declaration.node, tree.Struct):
        _check_struct(context, declaration, declaration.node, instance)
    elif isinstance(declaration.node, tree.Union):
        _check_union(context, declaration.node, instance)


def _check_template(context: Context, parameters: list[tree.Node]) -> None:
    for binder in parameters:
        if not isinstance(binder, tree.Binder):
            context.report(Code.SYNTAX, binder, "a template parameter is a name, with a type if it is a value")
        elif (
            binder.type
            and (type_ := TypeReader(context).read(binder.type))
            and (type_.holds_borrow or type_.holds_drop)
        ):
            context.report(Code.NOT_COMPILE_TIME, binder.type, "a template value cannot hold a borrow or a `drop`")
    report_duplicates(context, [p.name for p in parameters if isinstance(p, tree.Binder)], "template parameter")


def _check_type(context: Context, name: tree.Name, instance: Instance) -> Type:
    type_, diagnostics = declared_type(context.database, instance)
    context.diagnostics += [diagnostic for diagnostic in diagnostics if diagnostic not in context.diagnostics]
    if name.text in _RESERVED:
        context.report(Code.DUPLICATE_NAME, name, f"`{name.text}` is a built-in type")
    return type_


def _check_union(context: Context, node: tree.Union, instance: Instance) -> None:
    for case in node.cases:
        context.mentions.append(Mention(context.span(case.name), instance._replace(member=case.name.text)))
        if case.payload:
            TypeReader(context).read(case.payload)
        if case.name.text in _RESERVED:
            message = f"`{case.name.text}` is a built-in type, so no case"
            context.report(Code.DUPLICATE_NAME, case.name, message, ALIAS_HINT)
    _check_type(context, node.name, instance)
    report_duplicates(context, [case.name for case in node.cases], "case")


def _check_struct(context: Context, declaration: Declaration, node: tree.Struct, instance: Instance) -> None:
    type_ = _check_type(context, node.name, instance)
    names = [*(field.name for field in declaration.fields), *(method.node.name for method in declaration.methods)]
    report_duplicates(context, sorted(names, key=lambda name: name.start), "member")
    for member in node.members:
        inner = as_declaration(member)
        if not (isinstance(member, tree.Binder) or (inner and isinstance(inner.node, tree.Function))):
            context.report(Code.SYNTAX, member, "a struct holds only fields and methods")
    if isinstance(type_, Struct):
        fields = enumerate(declaration.fields)
        context.mentions += [Mention(context.span(field.name), FieldName(type_, at)) for at, field in fields]


def report_duplicates(context: Context, names: Iterable[tree.Name], noun: str) -> None:
    seen: dict[str, tree.Name] = {}
    for name in names:
        if (first := seen.setdefault(name.text, name)) is not name:
            related = (Note(context.span(first), "the first is here"),)
            context.report(Code.DUPLICATE_NAME, name, f"there is already a {noun} named `{name.text}`", related=related)
