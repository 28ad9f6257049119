"""Names, fields, tuple elements, tensor elements and subviews, and borrows of them."""

from collections.abc import Sequence
from enum import Enum, auto

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.files import is_core
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import IDX, STRING, UNIT, UNKNOWN, Buffer, Integer, Struct, Tensor, Tuple, Type, Union, target_of
from nadya.ir.unions import closures_of
from nadya.semantics.context import Context
from nadya.semantics.mismatches import NO_VALUE_HINT
from nadya.semantics.mutability import missing_mut, require_writable, where_defined
from nadya.semantics.name_scope import FieldName, Mention
from nadya.semantics.names import resolve, resolve_in_module
from nadya.semantics.ordering import Mark, hold_all, hold_indices, mark
from nadya.semantics.origins import traced
from nadya.semantics.sources import Instance, method_names
from nadya.semantics.templates import header_of
from nadya.semantics.unknown_names import report_unknown_member
from nadya.semantics.values import check_as, coerce, known_integer, own, place_of, unpack, value_of
from nadya.syntax import tree

_LIST_HINT = "a list never changes, and `core.List.List` has its functions; the growable array is `core::Vector<T>`"


class Use(Enum):
    READ = auto()
    SHARE = auto()
    CHANGE = auto()


def check_read(context: Context, node: tree.Name | tree.Index | tree.Member, expected: Type | None) -> ir.Expr:
    place = check_place(context, node, Use.READ)
    return ir.Read(place.type, context.span(node), place) if place else context.invalid(node)


def check_place(context: Context, node: tree.Node, use: Use = Use.CHANGE, is_indexed: bool = False) -> ir.Place | None:
    """Where an expression's value is, or None after an error. What is not a place gets a temporary."""
    if type(node) is tree.Name:
        if node.text not in context.names and (value := context.environment.function_value(context, node)):
            return context.traced(node, _place_of_value(context, value))
        return context.traced(node, place_of_local(context, resolve(context, node.text, context.span(node))))
    if type(node) is tree.Member:
        if value := context.environment.function_value(context, node):
            return context.traced(node, _place_of_value(context, value))
        if found := context.in_module(node):
            return context.traced(node, place_of_local(context, resolve_in_module(context, found, node)))
        return context.traced(node, check_field(context, node.name, check_place(context, node.base, use)))
    if type(node) is tree.Splice or (type(node) is tree.Generated and len(node.statements) == 1):
        with context.environment.spliced(context, node) as inner:
            return (
                _place_of_value(context, inner)
                if isinstance(inner, ir.Expr)
                else check_place(context, inner, use, is_indexed)
            )
    if type(node) is tree.Index:
        return context.traced(node, _check_index(context, node, check_place(context, node.base, use, is_indexed=True)))
    if type(node) is tree.Group:
        return check_place(context, node.inner, use, is_indexed)
    value = context.check(node)
    if value.type is UNKNOWN:
        return None
    if (
        is_indexed
        and type(value) is ir.Borrow
        and type(value.place.type) is Tensor
        and (value.exclusive or use is not Use.CHANGE)
    ):
        return value.place  # So `&mut transpose(&mut t)[0]` takes one column, and not all of `t`.
    # A value such as `transpose(t)` is read where it lies, but is no way to change `t`.
    return place_of(context, value) if use is Use.READ else context.bind(own(context, value)).place


def _place_of_value(context: Context, value: ir.Expr) -> ir.Place | None:
    context.stagings += value.type.is_staged
    return None if value.type is UNKNOWN else place_of(context, value)


def place_of_local(context: Context, local: ir.Local | None) -> ir.Place | None:
    if local is None or local.type is UNKNOWN:
        return None
    context.stagings += local.type.is_staged
    if context.itself and local is context.itself[0]:
        copies = [own(context, build.read(place, local.span)) for place in context.itself[1]]
        return context.bind(ir.MakeTuple(local.type, local.span, copies)).place
    return storage_of(local)


def storage_of(local: ir.Local) -> ir.Place:
    """Where its value lies, which for a name that the text does not know to be a borrow is its target."""
    return build.target(ir.whole(local)) if local.role in ir.INDIRECT_ROLES else ir.whole(local)


def check_field(context: Context, name: tree.Name, base: ir.Place | None) -> ir.Place | None:
    if base is None:
        return None
    base = build.target(base)
    type_ = base.type
    if isinstance(type_, Struct) and name.text in visible_fields(context, type_):
        position = type_.info.fields.index(name.text)
        context.mentions.append(Mention(context.span(name), FieldName(type_, position)))
        return build.field(base, position)
    report_missing_member(context, type_, name)
    return None


def visible_fields(context: Context, struct: Struct) -> tuple[str, ...]:
    return () if struct.is_vector and not is_core(context.item.path) else struct.info.fields


def listing_fields(fields: Sequence[str]) -> str:
    return "its fields are " + ", ".join(f"`{field}`" for field in fields)


def report_missing_member(context: Context, type_: Type, name: tree.Name) -> None:
    hint = "in a range, write `a: :b`" * isinstance(type_, Integer)
    if isinstance(type_, Struct) and header_of(context.database, Instance(type_.info.item, name.text)):
        context.report(
            Code.TYPE_MISMATCH, name, f"`{name.text}` is a method", "call it, or name its receiver with `let`"
        )
        return
    message = f"`{type_}` has no member `{name.text}`"
    if isinstance(type_, Union) and type_.info.is_list:
        context.report(Code.UNKNOWN_NAME, name, message, _LIST_HINT, cause=(context.item, type_))
        return
    fields = visible_fields(context, type_) if isinstance(type_, Struct) else ()
    methods = method_names(context.database, type_.info.item) if isinstance(type_, Struct) else []
    if fields:
        hint = listing_fields(fields)
    elif name.text in context.environment.builtins:
        hint = f"write `{name.text}(…)`"
    report_unknown_member(context, name, message, [*fields, *methods], hint)


def check_borrow(context: Context, node: tree.Borrow, expected: Type | None, as_exclusive: bool = False) -> ir.Expr:
    span = context.span(node)
    exclusive = as_exclusive or node.mutable is not None or node in context.lessons.exclusive_aliases
    place = check_place(context, node.operand, Use.CHANGE if exclusive else Use.SHARE)
    if place is None:
        return context.invalid(span)
    place = build.target(place)
    local = place.local
    if local.role is ir.Role.TEMPORARY and not place.is_indirect:
        message = "cannot borrow a temporary value"
        return context.fail(Code.BORROW_OF_TEMPORARY, span, message, "name it with `let`, and borrow the name")
    is_only_read = (
        local.role is ir.Role.CAPTURED
        and not context.variable_of[local].is_changed
        and place.steps.count(ir.DEREF) == 1
    )
    if exclusive and (is_only_read or not (place.is_indirect or local.mutable)):
        message = f"`{local.name}` is not mutable, so this borrow is only shared"
        hint = f"define it with `{'let ' * (local.role is not ir.Role.PARAMETER)}mut {local.name}`"
        context.report(Code.MISSING_MUT, span, message, hint, where_defined(local), cause=missing_mut(context, local))
        exclusive = False
    return borrow_place(context, place, span, exclusive)


def borrow_place(context: Context, place: ir.Place, span: Span, exclusive: bool) -> ir.Expr:
    if exclusive and not require_writable(context, place, span, "exclusively borrow"):
        return context.invalid(span)
    if exclusive and place.is_direct and type(place.type) is not Tensor:
        place.local.changed_through_borrow = True
    return build.borrow(place, span, exclusive)


def check_indices(context: Context, node: tree.Node) -> list[ir.Expr]:
    """A shape: a tuple of integers, or a single one."""
    nodes = _listed(node)
    return [axis for axis in _check_axes(context, nodes, allow_ranges=False) if isinstance(axis, ir.Expr)]


def _check_index(context: Context, node: tree.Index, base: ir.Place | None) -> ir.Place | None:
    span = context.span(node)
    if base and closures_of(target_of(base.type)):
        context.report(Code.TYPE_MISMATCH, span, "a closure cannot be indexed", "put a space before a list's `[`")
        return None
    since = mark(context)
    axes = _check_axes(context, _listed(node.axes[0]) if len(node.axes) == 1 else node.axes, allow_ranges=True)
    if base is None:
        return None
    base = hold_indices(context, build.target(base), since)
    if isinstance(base.type, Tuple) and base.type.items:
        return _tuple_element(context, base, axes, span)
    if isinstance(base.type, Buffer) and isinstance(axes[0], ir.Expr):
        return build.slot(base, axes[0])
    if not isinstance(base.type, Tensor):
        message = f"only tensors and tuples can be indexed, not `{base.type}`"
        mismatch = Diagnostic(Code.TYPE_MISMATCH, span, message, hint=_instead_of_index(base.type))
        context.diagnostics.append(traced(context, mismatch, [base], base.type))
        return None
    if len(axes) > base.type.rank:
        context.report(
            Code.SHAPE_MISMATCH, span, f"{len(axes)} indices are given for a tensor of rank {base.type.rank}"
        )
        return None
    step = ir.Index(span, axes)
    if any(type(part) is ir.Invalid for axis in axes for part in (axis, *walk.parts(axis))):
        return None
    return base.then(step, ir.type_after(step, base.type))


def _instead_of_index(type_: Type) -> str:
    if isinstance(type_, Union) and type_.info.is_list:
        return "`[a; b]` is a linked list; for an array, write `tensor((n,), 0)` or `tensor((2,), {a, b})`"
    if isinstance(type_, Struct) and type_.is_vector:
        return "use `get`, `getMut` or `set`"
    if type_ is STRING:
        return "a string is only joined, compared and printed; keep bytes in a `tensor<u8, 1>`"
    return NO_VALUE_HINT * (type_ is UNIT)


def _listed(node: tree.Node) -> Sequence[tree.Node]:
    node = tree.ungrouped(node)
    return node.items if isinstance(node, tree.TupleOf) else [node]


def _check_axes(context: Context, nodes: Sequence[tree.Node], allow_ranges: bool) -> list[ir.Expr | ir.Range]:
    marked: list[tuple[ir.Expr, Mark]] = []
    layout: list[tuple[bool, ...] | None] = []
    for node in map(tree.ungrouped, nodes):
        if allow_ranges and type(node) is tree.Range:
            _warn_of_negative_stop(context, node)
            bounds = (node.first, node.stop, node.step)
            marked += [(check_as(context, bound, IDX), mark(context)) for bound in bounds if bound]
            layout.append(tuple([bound is not None for bound in bounds]))
            continue
        value = value_of(context, node, IDX)
        for item in unpack(context, value) if len(nodes) == 1 and isinstance(value.type, Tuple) else [value]:
            marked.append((coerce(context, item, IDX), mark(context)))
            layout.append(None)
    values = iter(hold_all(context, marked))
    return [
        next(values) if given is None else ir.Range(*[next(values) if g else None for g in given]) for given in layout
    ]


def _warn_of_negative_stop(context: Context, node: tree.Range) -> None:
    match node:
        case tree.Range(stop=tree.Unary(operand=tree.Number(text=count)) as stop, step=None | tree.Number()):
            if stop.operator.kind == "-":
                hint = f"negative indices do not wrap around; write `n - {count}`, where `n` is the extent"
                context.report(Code.EMPTY_RANGE, stop, f"a range that runs up to -{count} is empty", hint)


def _tuple_element(context: Context, base: ir.Place, axes: list[ir.Expr | ir.Range], span: Span) -> ir.Place | None:
    assert isinstance(base.type, Tuple)
    axis = axes[0] if len(axes) == 1 else None
    if isinstance(axis, ir.Invalid):
        return None
    position = known_integer(context, axis) if isinstance(axis, ir.Expr) else None
    if position is None:
        context.report(Code.NOT_COMPILE_TIME, span, "a tuple is indexed by one integer literal, or a `let` of one")
    elif not 0 <= position < len(base.type.items):
        context.report(Code.OUT_OF_BOUNDS, span, f"index {position} is out of bounds for `{base.type}`")
    else:
        return build.field(base, position)
    return None
