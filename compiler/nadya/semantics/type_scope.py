"""What the names in a type mean, and the type that a struct or union declares."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Note
from nadya.files import is_core
from nadya.ir.frozen import constant_of
from nadya.ir.types import (
    CODE,
    IDX,
    LATER_NAME,
    TYPE,
    UNKNOWN,
    Argument,
    Literal,
    StructInfo,
    Tensor,
    Type,
    Union,
    UnionInfo,
    buffer_of,
    depth_of,
    leaves_rank_open,
    struct_of,
    tuple_of,
    types_among,
    union_of,
    write_arguments,
)
from nadya.limits import MAX_CASES, MAX_TYPE_DEPTH, MAX_TYPE_SIZE
from nadya.query.engine import Database, Query
from nadya.semantics import foreign_names
from nadya.semantics.definitions import LETS, Definition, Kind
from nadya.semantics.host_names import host_names_in
from nadya.semantics.keys import Purpose
from nadya.semantics.name_scope import AT_RUN_TIME, NAMED_TYPES, Mention, NameScope
from nadya.semantics.recursive_types import Members, is_recursive, leads_back, tie_together
from nadya.semantics.sites import expansion_of
from nadya.semantics.sources import PRELUDE, Declaration, Instance, declaration_of, name_span
from nadya.semantics.templates import SELF, Header, TemplateParameter, header_of
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree

WHATEVER_THE_ARGUMENTS = frozenset({Code.UNKNOWN_NAME, Code.SYNTAX, Code.DUPLICATE_NAME, Code.INTERNAL_ERROR})
"""The mistakes that no choice of template arguments or ranks could put right."""


def wrong_count(name: str, wanted: Iterable[int], given: int, noun: str) -> str:
    counts = " or ".join(map(str, wanted))
    return f"`{name}` takes {counts} {noun}{'s' * (counts != '1')}, but {given} {'is' if given == 1 else 'are'} given"


class TypeScope(NameScope):
    stand_in: Callable[[Instance], Type] | None = None
    """While a recursive type is being made, what to take for any such type."""

    def enter(self, instance: Instance) -> Declaration:
        header = header_of(self.database, Instance(instance.item, instance.member))
        declaration = declaration_of(self.database, instance.item, instance.member)
        assert header and declaration, "an instance is of a declaration"
        pairs = zip(header.template, instance.arguments)
        self.arguments = {parameter.name: argument for parameter, argument in pairs if argument is not AT_RUN_TIME}
        if instance.member or not isinstance(declaration.node, tree.Function):
            self.struct = Instance(
                instance.item, "", instance.arguments[: header.inherited if instance.member else None]
            )
        return declaration

    def own_type(self) -> Type:
        if self.struct and self.stand_in:
            return self.stand_in(self.struct)
        return declared_type(self.database, self.struct).type if self.struct else UNKNOWN

    def named_type(self, node: tree.Node, arguments: Sequence[tree.Node]) -> Type:
        name = node.text if isinstance(node, tree.Name) else ""
        is_hidden = name in ("Code", "Type") and self.definition(name).kind in (Kind.STRUCT, Kind.UNION)
        known = self.arguments.get(name) or (None if is_hidden else NAMED_TYPES.get(name))
        if known is None and name == "Self" and self.struct:
            known = self.own_type()
        if isinstance(known, Type):
            is_plain = not arguments or known is UNKNOWN
            return known if is_plain else self._no_type(Code.TYPE_MISMATCH, node, f"`{name}` takes no type arguments")
        if known:
            return self._no_type(Code.TYPE_MISMATCH, node, f"`{name}` is a value, not a type")
        if name == "buffer" and is_core(self.item.path):
            element = TypeReader(self).read(arguments[0])
            return element if element is UNKNOWN else buffer_of(element)
        definition = self.declared(node)
        if definition and definition.kind in (Kind.STRUCT, Kind.UNION) and definition.item:
            return self._declared_type(node, definition.kind, definition.item, arguments)
        if not arguments and self._may_hold_type(name, definition):
            return self.computed_type(node)
        return UNKNOWN if definition and definition.kind is Kind.REPORTED else self._report_missing(node, name)

    def template_argument(
        self, header: Header, parameter: TemplateParameter, node: tree.Node, bound: dict[str, Argument]
    ) -> Argument:
        if parameter.type is not None or self._is_value(node):  # A parameter without a type takes values too.
            is_typed = parameter.type is not None
            value = self.fixed_value(node, self._parameter_type(header, parameter, node, bound) if is_typed else None)
            for name, _ in islice(host_names_in(value), 1):
                message = f"this code names `{name}`, which is a local here and cannot be seen from the template"
                return self._no_type(Code.NOT_COMPILE_TIME, node, message, "pass it as an argument, under another name")
            return value if is_typed else _type_in(value) or value
        reader = TypeReader(self)
        type_ = reader.read(node)
        if reader.shapes or leaves_rank_open(type_):
            message = "a tensor in a template argument has a rank and no extents"
            return self._no_type(Code.TYPE_MISMATCH, node, message, "write it as `tensor<f32, 2>`")
        return type_

    def _parameter_type(
        self, header: Header, parameter: TemplateParameter, node: tree.Node, bound: dict[str, Argument]
    ) -> Type:
        """That of a template's value. A mistake that the declaration does not report is reported here."""
        if isinstance(parameter.type, Type):
            return parameter.type
        type_, mistakes = _read_parameter_type(self.database, header, parameter, bound)
        if type_ is UNKNOWN and mistakes and UNKNOWN not in bound.values():
            any_arguments: dict[str, Argument] = {each.name: UNKNOWN for each in header.template}
            shown = _read_parameter_type(self.database, header, parameter, any_arguments).diagnostics
            if not any(found.code in WHATEVER_THE_ARGUMENTS for found in shown):
                message = f"the template parameter `{parameter.name}` has no type: {mistakes[0].message}"
                self.report(Code.TYPE_MISMATCH, node, message, "", (Note(mistakes[0].span, "it is written here"),))
        return type_

    def computed_type(self, node: tree.Node) -> Type:
        if isinstance(node, tree.Generated) and len(node.statements) == 1:
            with self.inside(node.item):
                return TypeReader(self).read(node.statements[0])
        value: Argument | None = self.evaluate(node, None)
        if value is None:
            value = self.computed(thunk := self.thunk(node, None, Purpose.ARGUMENT))
            expansion = expansion_of(self.database, thunk) if value and value.type is CODE else None
            if expansion and not expansion.problem:
                with self.inside(self.item, thunk):
                    return TypeReader(self).read(expansion.root)
        if isinstance(value, Literal) and value.type is not TYPE:
            self.report(Code.TYPE_MISMATCH, node, f"expected a type, found a value of type `{value.type}`")
        return _type_in(value) or UNKNOWN

    def _may_hold_type(self, name: str, definition: Definition | None) -> bool:
        if local := self.names.get(name):
            return local.type in (TYPE, LATER_NAME)
        return definition is not None and definition.kind in LETS

    def _is_value(self, node: tree.Node) -> bool:
        """Or an expression that has yet to say."""
        match node := tree.ungrouped(node):
            case tree.Name() if node.text in self.arguments:
                return isinstance(self.arguments[node.text], Literal)
            case tree.Name() | tree.Member():
                kind, name = (self.declared(node) or Definition(Kind.NOTHING)).kind, tree.path_text(node)
                is_type = name in NAMED_TYPES or kind in (Kind.STRUCT, Kind.UNION)
                return not is_type and (name in self.names or kind in (*LETS, Kind.FUNCTION))
            case tree.Binary():
                return node.operator.kind != "*" or self._is_value(node.left)
            case tree.TupleOf():
                return len(node.items) > 1 or any(map(self._is_value, node.items))
        return not isinstance(node, tree.Generic | tree.Borrow)

    def instantiate(self, struct: Instance, where: tree.Node) -> Type:
        """A mistake that these arguments cause is reported here, where they are chosen."""
        if self.stand_in and is_recursive(self.database, struct.item):
            return UNKNOWN if UNKNOWN in struct.arguments else self.stand_in(struct)
        type_, diagnostics = declared_type(self.database, struct)
        caused = [found for found in diagnostics if found.code not in WHATEVER_THE_ARGUMENTS]
        if caused and struct.arguments and UNKNOWN not in struct.arguments:
            note = Note(caused[0].span, f"in its declaration, with {write_arguments(struct.arguments)}")
            self.report(
                caused[0].code, where, caused[0].message, caused[0].hint, (note,) * (struct.item.path != PRELUDE)
            )
        return type_

    def _declared_type(self, node: tree.Node, kind: Kind, item: Item, written: Sequence[tree.Node]) -> Type:
        header = header_of(self.database, Instance(item))
        assert header
        if (
            kind is Kind.UNION
            and header.name != (case := tree.path_text(node).rpartition("::")[2])
            and header_of(self.database, Instance(item, case))
        ):
            hint = "write `()`, or leave out a result's `->`" if case == "None" else f"write `{header.name}`"
            return self._no_type(Code.TYPE_MISMATCH, node, f"`{case}` is a case of `{header.name}`, not a type", hint)
        if self.struct and self.struct.item is item and not written:
            struct = self.struct
        elif len(written) == len(header.template):
            bound: dict[str, Argument] = {}
            for parameter, argument in zip(header.template, written):
                bound[parameter.name] = self.template_argument(header, parameter, argument, bound)
            struct = Instance(item, "", tuple(bound[parameter.name] for parameter in header.template))
        else:
            message = wrong_count(header.name, [len(header.template)], len(written), "template argument")
            return self._no_type(Code.TYPE_MISMATCH, node, message)
        self.mentions.append(Mention(self.span(node), struct))
        return self.instantiate(struct, node)

    def _report_missing(self, node: tree.Node, name: str) -> Type:
        if name == "tensor":
            return self._no_type(Code.TYPE_MISMATCH, node, "`tensor` needs an element type", "write `tensor<f32, 2>`")
        path, found = tree.path_text(node), self.in_module(node)
        message = f"there is no type named `{path}`"
        if found and found.path and found.name and isinstance(node, tree.Member):
            self.report_unknown(node.name, message, self.similar(found.name, found.path))
        elif self.is_lost(root := path.partition("::")[0]) or self.definition(root).kind is Kind.REPORTED:
            pass
        elif advice := foreign_names.TYPES.get(path.rpartition("::")[2]):
            self.report_advice(node, message, advice)
        elif "Vector" in path:
            hint = "write `core::Vector`, and import it with `module core::Vector`"
            self.report(Code.UNKNOWN_NAME, node, message, hint, cause="core" if root == "core" else None)
        elif isinstance(node, tree.Member):
            self.report_unknown(node, message, (), "is its module imported?" * (not found))
        elif meant := self.similar(name, self.item.path, NAMED_TYPES, self.arguments, ["tensor"]):
            self.report_unknown(node, message, meant)
        elif len(name) == 1 and name.isupper():
            hint = f"for a type parameter, write `template </{name}/>` above the declaration"
            self.report(Code.UNKNOWN_NAME, node, message, hint, cause=(self.item, name))
        else:
            self.report(Code.UNKNOWN_NAME, node, message)
        return UNKNOWN

    def _no_type(self, code: Code, node: tree.Node, message: str, hint: str = "") -> Type:
        self.report(code, node, message, hint)
        return UNKNOWN


def _type_in(value: Argument | None) -> Type | None:
    held = constant_of(value) if isinstance(value, Literal) else None
    return held if isinstance(held, Type) else None


def _read_parameter_type(
    database: Database, header: Header, parameter: TemplateParameter, arguments: dict[str, Argument]
) -> "DeclaredType":
    scope = TypeScope(database, header.declared.item)
    scope.arguments = arguments
    declarations = filter(
        None, [declaration_of(database, scope.item, member) for member in (header.declared.member, "")]
    )
    binders = [part for each in declarations for part in each.parameters if isinstance(part, tree.Binder)]
    written = next(binder.type for binder in binders if binder.name.text == parameter.name)
    return DeclaredType(TypeReader(scope).read(written) if written else UNKNOWN, tuple(scope.diagnostics))


class DeclaredType(NamedTuple):
    type: Type
    """UNKNOWN if the declaration has a mistake."""
    diagnostics: tuple[Diagnostic, ...]


@Query
def declared_type(database: Database, instance: Instance) -> DeclaredType:
    span = name_span(database, Instance(instance.item))
    if leads_back(database, instance.item, through_unions=False):
        message = "a struct can contain itself only through a union, such as a `List` or an `Option`"
        hint = "or keep the values in one vector, and link them by index"
        return DeclaredType(UNKNOWN, (Diagnostic(Code.TYPE_MISMATCH, span, message, hint=hint),))
    if is_recursive(database, instance.item):
        type_, diagnostics = tie_together(instance, partial(_read_members, database), span)
    else:
        info, parts, diagnostics = _read_members(database, instance, None)
        is_whole = not diagnostics and UNKNOWN not in (*parts, *instance.arguments)
        type_ = (
            UNKNOWN
            if not is_whole
            else union_of(info, parts)
            if isinstance(info, UnionInfo)
            else struct_of(info, tuple(types_among(parts)))
        )
    if type_.size > MAX_TYPE_SIZE or depth_of(type_) > 2 * MAX_TYPE_DEPTH:
        message = f"a type has at most {MAX_TYPE_SIZE} parts, nested {2 * MAX_TYPE_DEPTH} deep"
        diagnostics += (Diagnostic(Code.LIMIT, span, message, hint="use a tensor or a vector"),)
    elif isinstance(type_, Union) and type_.is_shared and type_.holds_exclusive:
        message = f"`{type_}` cannot hold an exclusive borrow, since copies of recursive data share it"
        diagnostics += (Diagnostic(Code.TYPE_MISMATCH, span, message, hint="keep the borrows in a vector"),)
    return DeclaredType(UNKNOWN if diagnostics else type_, diagnostics)


def _read_members(database: Database, instance: Instance, stand_in: Callable[[Instance], Type] | None) -> Members:
    scope = TypeScope(database, instance.item)
    scope.stand_in = stand_in
    declaration = scope.enter(instance)
    name = declaration.node.name
    if cases := declaration.cases:
        payloads = [tuple([_read_field(scope, field)[0] for field in case.fields]) for case in cases]
        parts = tuple(
            [None if not p else p[0] if len(p) == 1 else UNKNOWN if UNKNOWN in p else tuple_of(p) for p in payloads]
        )
        if len(cases) > MAX_CASES:
            scope.report(Code.LIMIT, name, f"a union has at most {MAX_CASES} cases")
        names, is_list = tuple(case.node.name.text for case in cases), (scope.item.path, name.text) == (PRELUDE, "List")
        return Members(
            UnionInfo(instance.item, name.text, instance.arguments, names, is_list), parts, tuple(scope.diagnostics)
        )
    fields = [_read_field(scope, field) for field in declaration.fields]
    drop = next((method for method in declaration.methods if method.node.name.text == "drop"), None)
    if drop and not _is_destructor(drop):
        scope.report(Code.SYNTAX, drop.node.name, "a destructor is declared as `fun drop(&mut self)`")
    names, destructor = (
        tuple(field.name.text for field in declaration.fields),
        drop and instance._replace(member="drop"),
    )
    info = StructInfo(instance.item, name.text, instance.arguments, names, tuple(e for _, e in fields), destructor)
    return Members(info, tuple(type_ for type_, _ in fields), tuple(scope.diagnostics))


def _read_field(scope: TypeScope, field: tree.Binder) -> tuple[Type, tuple[int | None, ...]]:
    """A tensor that a field owns keeps its shape, so the extents that the constructor checked stay true."""
    assert field.type, "the grammar gives each field a type"
    reader = TypeReader(scope)
    type_ = reader.read(field.type)
    if leaves_rank_open(type_):
        scope.report(Code.TYPE_MISMATCH, field.type, "a field's tensor needs a rank", "make it a template parameter")
    if not (isinstance(type_, Tensor) and reader.shapes):
        return type_, ()
    return type_, tuple([_fixed_extent(scope, extent) for extent in reader.shapes[0].extents])


def _fixed_extent(scope: TypeScope, extent: tree.Node) -> int | None:
    """Only numbers and template parameters count: any other name is bound anew by the constructor."""
    if any(isinstance(node, tree.Name) and node.text not in scope.arguments for node in tree.descendants(extent)):
        return None
    reported = len(scope.diagnostics)
    value = scope.evaluate(extent, IDX)
    del scope.diagnostics[reported:]
    return value.value if isinstance(value, Literal) and type(value.value) is int and value.value >= 0 else None


def _is_destructor(method: Declaration) -> bool:
    node = method.node
    if not isinstance(node, tree.Function) or method.parameters or node.result or len(node.parameters) != 1:
        return False
    (parameter,) = node.parameters
    return bool(parameter.name.text == SELF and parameter.mutable and parameter.ampersand)
