"""What the names in a type mean, and the type that a struct declares."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Note
from nadya.files import is_core
from nadya.ir.types import (
    ANY_RANK,
    IDX,
    UNKNOWN,
    Argument,
    Literal,
    StructInfo,
    Tensor,
    Type,
    buffer_of,
    struct_of,
    tensors_in,
    write_arguments,
)
from nadya.limits import MAX_TYPE_SIZE
from nadya.query.engine import Database, Query
from nadya.semantics.definitions import Kind
from nadya.semantics.name_scope import AT_RUN_TIME, NAMED_TYPES, Mention, NameScope
from nadya.semantics.sources import Declaration, Instance, declaration_of
from nadya.semantics.templates import SELF, Header, TemplateParameter, header_of
from nadya.semantics.type_syntax import TypeReader
from nadya.syntax import tree

_FOREIGN = {"int": "i32", "float": "f32", "double": "f64", "usize": "idx", "str": "string", "String": "string"}
_LATER = frozenset({"Option", "Code", "Type", "rtType"})

WHATEVER_THE_ARGUMENTS = frozenset(
    {Code.UNKNOWN_NAME, Code.UNSUPPORTED, Code.SYNTAX, Code.DUPLICATE_NAME, Code.INTERNAL_ERROR}
)
"""The mistakes that no choice of template arguments or ranks could put right."""


def wrong_count(name: str, wanted: range, given: int, noun: str) -> str:
    counts = " or ".join(map(str, wanted))
    return f"`{name}` takes {counts} {noun}{'s' * (counts != '1')}, but {given} {'is' if given == 1 else 'are'} given"


class TypeScope(NameScope):
    struct: Instance | None = None
    """The one whose declaration this is in."""

    def enter(self, instance: Instance) -> Declaration:
        header = header_of(self.database, Instance(instance.item, instance.member))
        declaration = declaration_of(self.database, instance.item, instance.member)
        assert header and declaration, "an instance is of a declaration"
        pairs = zip(header.template, instance.arguments)
        self.arguments = {parameter.name: argument for parameter, argument in pairs if argument is not AT_RUN_TIME}
        if instance.member or isinstance(declaration.node, tree.Struct):
            self.struct = Instance(
                instance.item, "", instance.arguments[: header.inherited if instance.member else None]
            )
        return declaration

    def own_type(self) -> Type:
        return declared_struct(self.database, self.struct).type if self.struct else UNKNOWN

    def named_type(self, node: tree.Node, arguments: Sequence[tree.Node]) -> Type:
        name = node.text if isinstance(node, tree.Name) else ""
        known = self.arguments.get(name) or NAMED_TYPES.get(name)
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
        if definition and definition.kind is Kind.STRUCT and definition.item:
            return self._struct_type(node, definition.item, arguments)
        return UNKNOWN if definition and definition.kind is Kind.REPORTED else self._report_missing(node, name)

    def template_argument(
        self, header: Header, parameter: TemplateParameter, node: tree.Node, bound: dict[str, Argument]
    ) -> Argument:
        if parameter.type is not None:
            return self.fixed_value(node, header.type_of(parameter, bound))
        if isinstance(node, tree.Number):
            message = f"`{parameter.name}` of `{header.name}` stands for a type, but this is a number"
            hint = f"a template parameter that takes a number has a type, as in `{parameter.name} : idx`"
            return self._no_type(Code.TYPE_MISMATCH, node, message, hint)
        reader = TypeReader(self)
        type_ = reader.read(node)
        if reader.shapes or any(tensor.rank == ANY_RANK for tensor in tensors_in(type_)):
            message = "a tensor in a template argument has a rank and no extents"
            return self._no_type(Code.TYPE_MISMATCH, node, message, "write it as `tensor<f32, 2>`")
        return type_

    def instantiate(self, struct: Instance, where: tree.Node) -> Type:
        """A mistake that these arguments cause is reported here, where they are chosen."""
        type_, diagnostics = declared_struct(self.database, struct)
        caused = [found for found in diagnostics if found.code not in WHATEVER_THE_ARGUMENTS]
        if caused and struct.arguments and UNKNOWN not in struct.arguments:
            note = Note(caused[0].span, f"in the struct, with {write_arguments(struct.arguments)}")
            self.report(caused[0].code, where, caused[0].message, caused[0].hint, (note,))
        return type_

    def _struct_type(self, node: tree.Node, item: Item, written: Sequence[tree.Node]) -> Type:
        header = header_of(self.database, Instance(item))
        assert header
        if self.struct and self.struct.item is item and not written:
            struct = self.struct
        elif len(written) == len(header.template):
            bound: dict[str, Argument] = {}
            for parameter, argument in zip(header.template, written):
                bound[parameter.name] = self.template_argument(header, parameter, argument, bound)
            struct = Instance(item, "", tuple(bound[parameter.name] for parameter in header.template))
        else:
            count = len(header.template)
            message = wrong_count(header.name, range(count, count + 1), len(written), "template argument")
            return self._no_type(Code.TYPE_MISMATCH, node, message)
        self.mentions.append(Mention(self.span(node), struct))
        return self.instantiate(struct, node)

    def _report_missing(self, node: tree.Node, name: str) -> Type:
        if name == "tensor":
            return self._no_type(Code.TYPE_MISMATCH, node, "`tensor` needs an element type", "write `tensor<f32, 2>`")
        if name in _LATER:
            return self._no_type(Code.UNSUPPORTED, node, f"`{name}` is not supported yet")
        path, found = tree.path_text(node), self.in_module(node)
        message = f"there is no type named `{path}`"
        if found and found.path and found.name and isinstance(node, tree.Member):
            self.report_unknown(node.name, message, self.similar(found.name, found.path))
        elif name == "Vector" or isinstance(node, tree.Member):
            hint = "write `core::Vector`, and import it with `module core::Vector`" * ("Vector" in path)
            if self.definition(path.partition("::")[0]).kind is not Kind.REPORTED:
                self.report_unknown(node, message, (), hint or "is its module imported?" * (not found))
        elif name in _FOREIGN:
            self.report_unknown(node, message, [_FOREIGN[name]])
        else:
            meant = self.similar(name, self.item.path, NAMED_TYPES, self.arguments, ["tensor"])
            self.report_unknown(node, message, meant)
        return UNKNOWN

    def _no_type(self, code: Code, node: tree.Node, message: str, hint: str = "") -> Type:
        self.report(code, node, message, hint)
        return UNKNOWN


class DeclaredStruct(NamedTuple):
    type: Type
    """UNKNOWN if the declaration has a mistake."""
    diagnostics: tuple[Diagnostic, ...]


@Query
def declared_struct(database: Database, struct: Instance) -> DeclaredStruct:
    scope = TypeScope(database, struct.item)
    declaration = scope.enter(struct)
    name = declaration.node.name
    if _contains_itself(database, struct.item):
        message = f"`{name.text}` contains itself, which a struct cannot, even through a borrow or a vector"
        scope.report(Code.UNSUPPORTED, name, message, "keep the values in one vector, and link them by index")
        return DeclaredStruct(UNKNOWN, tuple(scope.diagnostics))
    fields = [_read_field(scope, field) for field in declaration.fields]
    drop = next((method for method in declaration.methods if method.node.name.text == "drop"), None)
    if drop and not _is_destructor(drop):
        scope.report(Code.SYNTAX, drop.node.name, "a destructor is declared as `fun drop(&mut self)`")
    items, names = tuple(type_ for type_, _ in fields), tuple(field.name.text for field in declaration.fields)
    destructor = struct._replace(member="drop") if drop else None
    info = StructInfo(struct.item, name.text, struct.arguments, names, tuple(e for _, e in fields), destructor)
    type_ = UNKNOWN if scope.diagnostics or UNKNOWN in (*items, *struct.arguments) else struct_of(info, items)
    if type_.size > MAX_TYPE_SIZE:
        scope.report(Code.LIMIT, name, f"a struct has at most {MAX_TYPE_SIZE} parts", "use a tensor or a vector")
    return DeclaredStruct(UNKNOWN if scope.diagnostics else type_, tuple(scope.diagnostics))


def _read_field(scope: TypeScope, field: tree.Binder) -> tuple[Type, tuple[int | None, ...]]:
    """A tensor that a field owns keeps its shape, so the extents that the constructor checked stay true."""
    assert field.type, "the grammar gives each field a type"
    reader = TypeReader(scope)
    type_ = reader.read(field.type)
    if any(tensor.rank == ANY_RANK for tensor in tensors_in(type_)):
        scope.report(Code.TYPE_MISMATCH, field.type, "a field's tensor needs a rank", "make it a template parameter")
    if not (isinstance(type_, Tensor) and reader.shapes):
        return type_, ()
    return type_, tuple([_fixed_extent(scope, extent) for extent in reader.shapes[0].extents])


def _fixed_extent(scope: TypeScope, extent: tree.Node) -> int | None:
    """Only numbers and template parameters count: any other name is bound anew by the constructor."""
    if any(isinstance(node, tree.Name) and node.text not in scope.arguments for node in _nodes_in(extent)):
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


def _contains_itself(database: Database, item: Item) -> bool:
    pending, seen = list(_structs_in_fields(database, item)), set()
    while pending:
        if (inner := pending.pop()) not in seen:
            seen.add(inner)
            # Imports form no cycle, so no other file can lead back here.
            pending += _structs_in_fields(database, inner) if inner.path == item.path else ()
    return item in seen


@Query
def _structs_in_fields(database: Database, item: Item) -> tuple[Item, ...]:
    scope, declaration = NameScope(database, item), declaration_of(database, item)
    assert declaration
    parameters = {name.text for parameter in declaration.parameters for name in tree.defined_names(parameter)}
    nodes = [node for field in declaration.fields if field.type for node in _nodes_in(field.type)]
    names = {node.text: None for node in nodes if isinstance(node, tree.Name) and node.text not in parameters}
    definitions = [scope.definition(name) for name in names]
    return (item,) * ("Self" in names) + tuple(d.item for d in definitions if d.kind is Kind.STRUCT and d.item)


def _nodes_in(node: tree.Node) -> Iterator[tree.Node]:
    """A path is not opened, since it leads to another module."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += () if isinstance(node, tree.Member) else tree.children(node)
