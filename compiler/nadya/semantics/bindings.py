"""`let` and `<-`."""

from collections.abc import Iterable

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span, enclosing
from nadya.files import is_core
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.types import IDX, UNKNOWN, Reference, Scalar, Tensor, Tuple, Type, rank_of, target_of, tuple_of, with_rank
from nadya.semantics.builtin_calls import give_up
from nadya.semantics.context import Context
from nadya.semantics.extents import expect_shape, note_extents, reach, written_extents
from nadya.semantics.mutability import require_writable
from nadya.semantics.ordering import Mark, hold_all, hold_indices, mark
from nadya.semantics.origins import note_origin
from nadya.semantics.places import check_borrow, check_place
from nadya.semantics.reductions import check_reduction
from nadya.semantics.signatures import ANY_SIZE, with_ranks_of
from nadya.semantics.sources import Instance
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.values import (
    check_as,
    coerce,
    convert,
    dereference,
    fits,
    known_value,
    mixes_with_idx,
    note_wider,
    own,
    unpack,
    wider_type,
)
from nadya.syntax import tree


def check_let(context: Context, node: tree.Let, expected: Type | None) -> ir.Expr:
    binders, values = node.binders, node.values
    if len(binders) != len(values):  # Then a side with several parts is a tuple.
        binders = [tree.TupleOf(node.start, node.end, binders)] if len(binders) > 1 else binders
        values = [tree.TupleOf(values[0].start, node.end, values)] if len(values) > 1 else values
    pattern = Binders(context, node.mutable is not None)
    marked = []
    for binder, written in zip(binders, values):
        value = context.check(written, pattern.expected_type(binder))
        marked += [(part, mark(context)) for part in pattern.match(binder, value, written)]
    # The names come into scope only now, so that `let a, b = b, a` swaps.
    for (name, source), value in zip(pattern.names, hold_all(context, marked)):
        for wider in context.lessons.widened.get((context.span(name), name.text), ()) if pattern.mutable else ():
            value = coerce(context, value, wider_type(context, value.type, wider) or value.type)
        local = context.define(name, value.type, ir.Role.BINDING, pattern.mutable)
        context.emit(ir.Let(context.span(node), local, own(context, value)))
        note_origin(context, local, source, value)
        if name in pattern.types:
            context.declared_types[local] = context.span(pattern.types[name])
        if pattern.mutable and type(source) is tree.Borrow and source.mutable is None:
            context.aliases[local] = source
        if not pattern.mutable and (known := known_value(context, value)) is not None:
            context.literals[local] = known
        if type(value.type) is Tensor or not pattern.mutable:
            note_extents(context, local, written_extents(context, value))
    return context.unit(node)


class Binders:
    """Takes the values of one `let` apart."""

    def __init__(self, context: Context, mutable: bool) -> None:
        self.context, self.mutable = context, mutable
        self.names: list[tuple[tree.Name, tree.Node | None]] = []
        self.types: dict[tree.Name, tree.Node] = {}
        self._annotations: dict[tree.Node, tuple[Type, TypeReader]] = {}

    def expected_type(self, binder: tree.Node) -> Type | None:
        if isinstance(binder, tree.TupleOf):
            items = [self.expected_type(item) for item in binder.items]
            if len(items) == 1:
                return items[0]
            return tuple_of(tuple(item for item in items if item)) if all(items) else None
        assert isinstance(binder, tree.Binder)
        if binder.type is None:
            return None
        reader, self.types[binder.name] = TypeReader(self.context), binder.type
        self._annotations[binder] = reader.read(binder.type), reader
        return self._annotations[binder][0]

    def match(self, binder: tree.Node, value: ir.Expr, written: tree.Node | None) -> list[ir.Expr]:
        context = self.context
        if isinstance(binder, tree.Binder):
            if binder.name.text != "_" and any(name.text == binder.name.text for name, _ in self.names):
                context.report(Code.DUPLICATE_NAME, binder.name, f"this `let` defines `{binder.name.text}` twice")
            self.names.append((binder.name, tree.ungrouped(written) if written and not binder.type else None))
            return [self._annotated(binder, value) if binder.type else own(context, value)]
        assert isinstance(binder, tree.TupleOf)
        if len(binder.items) == 1:
            return self.match(binder.items[0], value, written)
        value = dereference(context, value)
        if isinstance(value.type, Tuple) and len(value.type.items) == len(binder.items):
            parts = unpack(context, value)
        else:
            if value.type is not UNKNOWN:
                message = f"expected a tuple of {len(binder.items)} values, found `{value.type}`"
                context.report(Code.TYPE_MISMATCH, value.span, message)
            parts = [context.invalid(value.span)] * len(binder.items)
        return [leaf for item, part in zip(binder.items, parts) for leaf in self.match(item, part, None)]

    def _annotated(self, binder: tree.Binder, value: ir.Expr) -> ir.Expr:
        context = self.context
        declared, reader = self._annotations[binder]
        declared = with_ranks_of(declared, value.type)
        value = own(context, coerce(context, value, declared))
        if value.type is UNKNOWN or declared is UNKNOWN:
            return ir.Invalid(declared, value.span)
        if not reader.shapes:
            return value
        bound = context.bind(value)
        _expect_written_shapes(context, binder, reader, bound.place, value.span)
        return own(context, bound)


def require_declared(context: Context, binder: tree.Binder, place: ir.Place) -> None:
    """Of a closure's parameter, which is checked where it lies."""
    assert binder.type
    reader, span = TypeReader(context), context.span(binder)
    declared = reader.read(binder.type)
    if UNKNOWN in (declared, place.type):
        return
    if with_ranks_of(declared, place.type) is place.type:
        _expect_written_shapes(context, binder, reader, place, span)
    else:
        context.note_mismatch(declared)
        context.report(Code.TYPE_MISMATCH, span, f"expected `{declared}`, found `{place.type}`")


def _expect_written_shapes(
    context: Context, binder: tree.Binder, reader: TypeReader, place: ir.Place, span: Span
) -> None:
    for fields, written in reader.shapes:
        marked = [
            (None if tree.path_text(node) == ANY_SIZE else check_as(context, node, IDX), mark(context))
            for node in written
        ]
        held = iter(hold_all(context, [(extent, since) for extent, since in marked if extent]))
        extents = [extent and next(held) for extent, _ in marked]
        expect_shape(context, reach(place, fields), extents, f"`{binder.name.text}`", span, False)


def check_assign(context: Context, node: tree.Assign, expected: Type | None) -> ir.Expr:
    span = context.span(node)
    if isinstance(tree.ungrouped(node.target), tree.TupleOf):
        hint = "store to each in turn; `a <- replace(&mut b, a)` swaps two"
        context.report(Code.IMMUTABLE_ASSIGN, node.target, "`<-` stores to one place, and this is a tuple", hint)
        return give_up(context, span, [node.target, node.value])
    first = len(context.block)
    place = check_place(context, node.target)
    if place is None:
        context.check(node.value, UNKNOWN)
        return context.unit(node)
    if context.parallel_loop is not None and check_reduction(context, node, build.target(place)):
        return context.unit(node)
    can_point = isinstance(place.type, Reference) and bool(place.steps or place.local.mutable)
    since = mark(context)
    if (
        can_point
        and context.aliases.get(place.local) in context.lessons.exclusive_aliases
        and type(node.value) is tree.Borrow
    ):
        value = check_borrow(context, node.value, place.type, as_exclusive=True)
    else:
        value = context.check(node.value, place.type if can_point else target_of(place.type))
    if not (can_point and isinstance(value.type, Reference)):
        place = build.target(place)
    elif place.type.holds_exclusive and isinstance(name := tree.ungrouped(node.value), tree.Name):
        message = f"this points the borrow at `{name.text}`'s target, and stores nothing"
        hint = f"write `copy({name.text})` to store, or `&mut {name.text}` to point"
        store = enclosing("Store a copy", context.span(name), "copy(", ")")
        point = enclosing("Point with `&mut`", context.span(name), "&mut ")
        context.report(Code.REPOINTED_BORROW, span, message, hint, (), (store, point))
    if first < since[0]:
        held = _before_the_target(context, value, place.type, first, since)
        value, since = held, since if held is value else mark(context)
    # A store that is refused is still analysed, so that what it refills is not reported as moved.
    if require_writable(context, place, context.span(node.target), "store to") or not place.is_indirect:
        emit_store(context, hold_indices(context, place, since), value, span)
    return context.unit(node)


def _before_the_target(context: Context, value: ir.Expr, type_: Type, first: int, since: Mark) -> ir.Expr:
    """In `v.getMut(i) <- v.get(j)`, the target's loan starts at the store, as an argument's does at its call.

    `getMut` has no effect but to fail, so it can wait while the value only reads.
    """
    getters = [at for at in range(first, since[0]) if _is_getter(context.block[at])]
    first = getters[0] if getters else since[0]
    calls, computing = context.block[first : since[0]], context.block[since[0] :]
    can_wait = all(_is_getter(call) or (type(call) is ir.Let and type(call.value) is ir.Move) for call in calls)
    if since[2] != context.mutations or not can_wait:
        return value

    def locals_in(nodes: Iterable[walk.Node]) -> set[ir.Local]:
        return {place.local for place in walk.places(nodes)}

    if locals_in(calls).isdisjoint(locals_in([*walk.statements(computing), value])):
        return value
    del context.block[first : since[0]]
    value = context.bind(own(context, value if isinstance(type_, Reference) else dereference(context, value)))
    context.block += calls
    return value


def _is_getter(statement: ir.Statement) -> bool:
    callee = statement.callee if isinstance(statement, ir.Call) else None
    return isinstance(callee, Instance) and is_core(callee.item.path) and callee.member == "getMut"


def emit_store(context: Context, place: ir.Place, value: ir.Expr, span: Span) -> None:
    type_ = place.type
    if not isinstance(type_, Tensor):
        if not (isinstance(type_, Scalar) or fits(value.type, type_)) and (
            wider := wider_type(context, type_, target_of(value.type))
        ):
            value = value if note_wider(context, place, wider, value.span) else context.invalid(value.span)
        context.emit(ir.Assign(span, place, own(context, coerce(context, value, type_, place))))
        return
    value = dereference(context, value)
    rank = rank_of(value.type)
    if isinstance(value.type, Tensor) and mixes_with_idx(value.type.element, type_.element):
        value = convert(value, type_.element)
    value = coerce(context, value, with_rank(type_.element, rank), place)
    if rank not in (0, type_.rank) and not place.is_view and value.type is not UNKNOWN:
        message = f"cannot store a tensor of rank {rank} in one of rank {type_.rank}"
        value = context.fail(Code.SHAPE_MISMATCH, span, message)
    context.emit(ir.Store(span, place, own(context, value), loose=place.is_view))
