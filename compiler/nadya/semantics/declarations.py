"""The mistakes that a `fun` or `struct` can have outside its types and its body."""

from collections.abc import Iterable

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Note
from nadya.ir.types import Struct
from nadya.semantics.attributes import check_declaration_attributes
from nadya.semantics.context import Context
from nadya.semantics.name_scope import NAMED_TYPES, FieldName, Mention
from nadya.semantics.sources import Declaration, Instance, as_declaration, declaration_of
from nadya.semantics.type_scope import declared_struct
from nadya.syntax import tree


def check_declaration(context: Context, declaration: Declaration, instance: Instance) -> None:
    check_declaration_attributes(context, declaration.attributes)
    if declaration.parameters:
        outer = declaration_of(context.database, instance.item) if instance.member else None
        _check_template(context, [*(outer.parameters if outer else ()), *declaration.parameters])
    if isinstance(declaration.node, tree.Struct):
        _check_struct(context, declaration, declaration.node, instance)


def _check_template(context: Context, parameters: list[tree.Node]) -> None:
    types = {"Type", "rtType", *NAMED_TYPES}
    for binder in parameters:
        if not isinstance(binder, tree.Binder):
            context.report(Code.SYNTAX, binder, "a template parameter is a name, with a type if it is a value")
        elif binder.type is None:
            types.add(binder.name.text)
        elif not (isinstance(binder.type, tree.Name) and binder.type.text in types):
            context.unsupported(binder.type, "template values other than numbers, bools and strings are")
    _report_duplicates(context, [p.name for p in parameters if isinstance(p, tree.Binder)], "template parameter")


def _check_struct(context: Context, declaration: Declaration, node: tree.Struct, instance: Instance) -> None:
    type_, diagnostics = declared_struct(context.database, instance)
    context.diagnostics += [diagnostic for diagnostic in diagnostics if diagnostic not in context.diagnostics]
    if node.name.text in (*NAMED_TYPES, "tensor", "Self"):
        context.report(Code.DUPLICATE_NAME, node.name, f"`{node.name.text}` is a built-in type")
    names = [*(field.name for field in declaration.fields), *(method.node.name for method in declaration.methods)]
    _report_duplicates(context, sorted(names, key=lambda name: name.start), "member")
    for member in node.members:
        inner = as_declaration(member)
        if not (isinstance(member, tree.Binder) or (inner and isinstance(inner.node, tree.Function))):
            context.report(Code.SYNTAX, member, "a struct holds only fields and methods")
    if isinstance(type_, Struct):
        fields = enumerate(declaration.fields)
        context.mentions += [Mention(context.span(field.name), FieldName(type_, at)) for at, field in fields]


def _report_duplicates(context: Context, names: Iterable[tree.Name], noun: str) -> None:
    seen: dict[str, tree.Name] = {}
    for name in names:
        if (first := seen.setdefault(name.text, name)) is not name:
            related = (Note(context.span(first), "the first is here"),)
            context.report(Code.DUPLICATE_NAME, name, f"there is already a {noun} named `{name.text}`", related=related)
