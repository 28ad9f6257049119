"""Finds every name of an item, and the binding that it means, from the syntax alone.

So names work where the checker has nothing to say: in a template that nothing uses, and in text with errors. A test
holds this to the checker's own resolution.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from nadya.diagnostics.model import Item
from nadya.ide.names.broken import index_broken
from nadya.ide.names.scopes import Scopes
from nadya.ide.names.symbols import BORROWED, CALLED, MOVED, TEMPLATE_ARGUMENT, WRITTEN, Index, Kind, Occurrence, Role
from nadya.query.engine import Database, Query
from nadya.semantics.sources import as_declaration, item_text, parsed
from nadya.syntax import tree
from nadya.syntax.layout import laid_out
from nadya.syntax.scoping import is_variable_pattern
from nadya.syntax.tokens import Token


@Query
def index_of(database: Database, item: Item) -> Index:
    return build_index(item, item_text(database, item), parsed(database, item).statements)


def build_index(item: Item, text: str, statements: Sequence[tree.Node]) -> Index:
    indexer = _Indexer(item, text)
    indexer.all(statements)
    indexer.index.occurrences.sort(key=attrgetter("start"))
    return indexer.index


_TYPE_KINDS = {tree.Struct: Kind.STRUCT, tree.Union: Kind.UNION}


class _Indexer(Scopes):
    """Visiting a path, an element or a field gives the names that lead to it."""

    def __init__(self, item: Item, text: str) -> None:
        super().__init__(item, len(text))
        self.text = text
        self.tokens: list[Token] = []

    def visit(self, node: tree.Node, role: Role = Role.VALUE) -> list[Occurrence]:
        if type(node) is tree.Name:
            return [self.use(node, role)]
        return _RULES.get(type(node), _Indexer.other)(self, node, role) or []

    def all(self, nodes: Iterable[tree.Node | None], role: Role = Role.VALUE) -> None:
        for node in nodes:
            if node:
                self.visit(node, role)

    def other(self, node: tree.Node, role: Role) -> None:
        self.all(tree.children(node), role)

    def leaf(self, node: tree.Node, role: Role) -> None:
        pass

    def binary(self, node: tree.Binary, role: Role) -> None:
        self.visit(node.left, role)
        self.visit(node.right, role)

    # Places and calls

    def member(self, node: tree.Member, role: Role) -> list[Occurrence]:
        path = self.visit(node.base, role)
        is_path = path and not isinstance(tree.ungrouped(node.base), tree.Index)
        path.append(self.note(node.name, Role.MEMBER, path[-1] if is_path else None))
        return path

    def element(self, node: tree.Index, role: Role) -> list[Occurrence]:
        self.all(node.axes)
        return self.visit(node.base, role)

    def generic(self, node: tree.Generic, role: Role) -> list[Occurrence]:
        self._template_arguments(node)
        return self.visit(node.base, Role.TYPE)

    def _template_arguments(self, node: tree.Generic) -> None:
        count = len(self.index.occurrences)
        self.all(node.arguments)
        _mark(self.index.occurrences[count:], TEMPLATE_ARGUMENT)

    def borrow(self, node: tree.Borrow, role: Role) -> None:
        _mark(self.visit(node.operand, role), (BORROWED | WRITTEN * bool(node.mutable)) * (role is Role.VALUE))

    def assign(self, node: tree.Assign, role: Role) -> None:
        _mark(self.visit(node.target), WRITTEN)
        self.visit(node.value)

    def call(self, node: tree.Call | tree.Apply, role: Role) -> None:
        written = node.callee
        if type(written) is tree.Generic:
            self._template_arguments(written)
        callee = next(reversed(self.visit(written.base if type(written) is tree.Generic else written)), None)
        if callee:
            callee.marks |= CALLED
        role = Role.TYPE if callee and callee.text == "rtType" and not callee.binding else Role.VALUE
        is_move = callee and (callee.text, callee.role, callee.binding) == ("move", Role.VALUE, None)
        for argument in node.arguments if isinstance(node, tree.Call) else [node.argument]:
            if type(argument) is tree.Named:
                self.note(argument.name, Role.LABEL, callee)
                self.all([argument.value])
            else:
                _mark(self.visit(argument, role), MOVED * bool(is_move))

    # Scopes

    def inside(self, node: tree.Node, role: Role = Role.VALUE) -> None:
        with self.scope(node.end):
            self.all(node.statements if isinstance(node, tree.Block | tree.Quote | tree.Splice) else [node])

    def splice(self, node: tree.Splice, role: Role) -> None:
        for binding in self.visible.values():
            binding.meets_splice = True
        self.inside(node)

    def branches(self, node: tree.If | tree.While, role: Role) -> None:
        self.visit(node.condition)
        for body in list(tree.children(node))[1:]:
            self.inside(body)

    def loop(self, node: tree.For, role: Role) -> None:
        self.all([node.first, node.stop, node.step])
        with self.scope(node.end):
            self.define(node.variable, Kind.VARIABLE, node.variable, node.body.start).is_used = True
            self.inside(node.body)

    def let(self, node: tree.Let, role: Role) -> None:
        for value in node.values:
            (self.inside if type(value) is tree.Let else self.visit)(value)
        self._bind_all(node.binders, Kind.VARIABLE, node, node.end, bool(node.mutable))

    def closure(self, node: tree.LetFunction | tree.Lambda, role: Role) -> None:
        if isinstance(node, tree.LetFunction) and node.recursive:
            self.define(node.name, Kind.VARIABLE, node, node.body.start)
        with self.scope(node.end):
            self._bind_all(node.parameters, Kind.PARAMETER, node, node.body.start)
            self.inside(node.body)
        if isinstance(node, tree.LetFunction) and not node.recursive:
            self.define(node.name, Kind.VARIABLE, node, node.end)

    def _bind_all(
        self, parts: Sequence[tree.Node], kind: Kind, whole: tree.Node, start: int, is_mutable: bool = False
    ) -> None:
        binders = [binder for part in parts for binder in _binders_in(part)]
        self.all([binder.type for binder in binders], Role.TYPE)
        for binder in binders:
            self.define(binder.name, kind, whole, start, is_mutable).has_inferred_type = binder.type is None

    def arm(self, node: tree.Arm, role: Role) -> None:
        with self.scope(node.end):
            for pattern in node.patterns:
                self._pattern(pattern, node.body.start)
            self.inside(node.body)

    def _pattern(self, node: tree.Node, body: int) -> None:
        if is_variable_pattern(node):
            self.define(node, Kind.VARIABLE, node, body)
        elif isinstance(node, tree.Name | tree.Member):
            self.visit(node)
        else:
            for part in tree.children(node):
                if isinstance(node, tree.Call | tree.Apply) and part is node.callee:
                    self.visit(part)
                else:
                    self._pattern(part, body)

    # Declarations

    def declaration(self, node: tree.Node, role: Role, kind: Kind = Kind.FUNCTION) -> None:
        declaration = as_declaration(node)
        if declaration is None:
            self.other(node, role)
            return
        if self.is_top_level:
            self.index.declaration_end = node.end
        inner = declaration.node
        self.declare(inner.name, _TYPE_KINDS.get(type(inner), kind), node)
        with self.scope(node.end):
            for binder in [binder for part in declaration.parameters for binder in _binders_in(part)]:
                self.all([binder.type], Role.TYPE)
                self.define(binder.name, Kind.TYPE_PARAMETER, binder, node.start)
            self.all(declaration.attributes)
            if isinstance(inner, tree.Function):
                self._function(inner)
            elif isinstance(inner, tree.Struct):
                self._struct(inner, declaration.fields)
            elif isinstance(inner, tree.Union):
                for case in inner.cases:
                    self.declare(case.name, Kind.CASE, case)
                    self.all([case.payload], Role.TYPE)

    def _function(self, node: tree.Function) -> None:
        for parameter in node.parameters:
            is_mutable = bool(parameter.mutable and not parameter.ampersand)
            self.define(parameter.name, Kind.PARAMETER, parameter, node.name.end, is_mutable)
        self._signature([parameter.type for parameter in node.parameters], node.name.end)
        self.all([node.result], Role.TYPE)
        self.inside(node.body)

    def _struct(self, node: tree.Struct, fields: list[tree.Binder]) -> None:
        for member in node.members:
            if isinstance(member, tree.Binder):
                self.declare(member.name, Kind.FIELD, member)
            else:
                self.declaration(member, Role.VALUE, Kind.METHOD)
        if fields:
            with self.scope(fields[-1].end):  # The methods cannot see the extents that the fields name.
                self._signature([field.type for field in fields], fields[0].start)

    def _signature(self, types: list[tree.Node | None], start: int) -> None:
        """An extent that is a name alone binds it, if nothing else does."""
        first: set[int] = set()
        for name in [name for type_ in types if type_ for name in _extent_names(type_)]:
            if name.text not in self.visible:
                self.define_extent(name, start)
                first.add(name.start)
        count = len(self.index.occurrences)
        self.all(types, Role.TYPE)
        self.index.occurrences[count:] = [found for found in self.index.occurrences[count:] if found.start not in first]

    def module(self, node: tree.Module, role: Role) -> None:
        base = None
        for name in node.path:
            base = self.note(name, Role.IMPORT, base)
        if node.alias:
            self.declare(node.alias, Kind.MODULE, node)

    def attribute(self, node: tree.Named, role: Role) -> None:
        self.note(node.name, Role.ATTRIBUTE)
        self.all([node.value])

    def fast_math(self, node: tree.FastMath, role: Role) -> None:
        for name in node.rewrites:
            self.note(name, Role.ATTRIBUTE)
        self.visit(node.body)

    def broken(self, node: tree.Broken, role: Role) -> None:
        self.tokens = self.tokens or laid_out(self.text)
        index_broken(self, node, self.tokens)


def _mark(path: list[Occurrence], marks: int) -> None:
    for occurrence in path:
        occurrence.marks |= marks


def _binders_in(node: tree.Node) -> list[tree.Binder]:
    if isinstance(node, tree.TupleOf):
        return [binder for item in node.items for binder in _binders_in(item)]
    if isinstance(node, tree.Name):
        return [tree.Binder(node.start, node.end, node, None)]
    return [node] if isinstance(node, tree.Binder) else []


def _extent_names(node: tree.Node) -> list[tree.Name]:
    match node:
        case tree.Generic(base=tree.Name(text="tensor"), arguments=[_, tree.TupleOf() | tree.Group() as shape]):
            extents = map(tree.ungrouped, tree.children(shape))
            return [extent for extent in extents if isinstance(extent, tree.Name) and extent.text != "_"]
        case tree.Generic():
            return []
    return [name for part in tree.children(node) for name in _extent_names(part)]


_RULES: dict[type[tree.Node], Callable[[_Indexer, Any, Role], list[Occurrence] | None]] = {
    **dict.fromkeys((tree.Number, tree.Text, tree.Boolean), _Indexer.leaf),
    **dict.fromkeys((tree.Call, tree.Apply), _Indexer.call),
    **dict.fromkeys((tree.Block, tree.Quote), _Indexer.inside),
    tree.Splice: _Indexer.splice,
    **dict.fromkeys((tree.If, tree.While), _Indexer.branches),
    **dict.fromkeys((tree.LetFunction, tree.Lambda), _Indexer.closure),
    **dict.fromkeys((tree.Function, tree.Struct, tree.Template, tree.Attributed), _Indexer.declaration),
    tree.Group: lambda indexer, node, role: indexer.visit(node.inner, role),
    tree.Binary: _Indexer.binary,
    tree.Member: _Indexer.member,
    tree.Index: _Indexer.element,
    tree.Generic: _Indexer.generic,
    tree.Borrow: _Indexer.borrow,
    tree.Assign: _Indexer.assign,
    tree.For: _Indexer.loop,
    tree.Let: _Indexer.let,
    tree.Arm: _Indexer.arm,
    tree.Union: _Indexer.declaration,
    tree.Module: _Indexer.module,
    tree.Named: _Indexer.attribute,
    tree.FastMath: _Indexer.fast_math,
    tree.Broken: _Indexer.broken,
}
