"""Turning what an expression gives into what its user needs: a value, a copy, a borrow or another type."""

import math

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.borrow_sites import sites_of
from nadya.ir.operations import Op
from nadya.ir.types import (
    IDX,
    UNKNOWN,
    Aggregate,
    Buffer,
    Integer,
    Reference,
    Scalar,
    Struct,
    Tuple,
    Type,
    Union,
    UnionInfo,
    destructor_of,
    element_of,
    rank_of,
    target_of,
    tuple_of,
    types_among,
    union_of,
    with_rank,
)
from nadya.ir.unions import closures_of, is_narrower
from nadya.semantics.context import Context
from nadya.semantics.float_widths import Declared
from nadya.semantics.mismatches import report_mismatch
from nadya.semantics.mutability import note_store_through
from nadya.semantics.sources import Instance
from nadya.semantics.spelling import INTEGER_OPERATORS, compute_integer
from nadya.semantics.type_scope import declared_type
from nadya.syntax import tree


def value_of(context: Context, node: tree.Node, expected: Type | None = None) -> ir.Expr:
    """Check an expression where a borrow reads as its target."""
    value = context.check(node, expected)
    return dereference(context, value) if type(value.type) is Reference else value


def check_as(context: Context, node: tree.Node, type_: Type) -> ir.Expr:
    return coerce(context, context.check(node, type_), type_)


def dereference(context: Context, value: ir.Expr) -> ir.Expr:
    if type(value.type) is not Reference:
        return value
    return build.read(_target_place(context, value), value.span)


def _target_place(context: Context, borrow: ir.Expr) -> ir.Place:
    return borrow.place if type(borrow) is ir.Borrow else build.target(place_of(context, borrow))


def place_of(context: Context, value: ir.Expr) -> ir.Place:
    """Where a value can be read: where it is already, or in a new temporary."""
    return value.place if type(value) is ir.Read else context.bind(value).place


def inspectable(context: Context, value: ir.Expr) -> ir.Expr:
    """A value in a form that an operation can look at without owning it."""
    return value if isinstance(value.type, Scalar) or isinstance(value, ir.Const | ir.Read) else context.bind(value)


def own(context: Context, value: ir.Expr) -> ir.Expr:
    """A value to keep. A temporary is moved, and anything else copied, which reborrows its exclusive borrows."""
    type_ = value.type
    if type(value) is not ir.Read or not (type_.owns_memory or type_.holds_exclusive):
        return value
    place, span = value.place, value.span
    if place.local.role is ir.Role.TEMPORARY and place.is_owned:
        return ir.Move(type_, span, place)
    if problem := _why_not_copyable(place):
        return context.fail(Code.NOT_COPYABLE, span, *problem)
    if not type_.holds_exclusive:
        return value
    if isinstance(type_, Aggregate):
        return ir.MakeTuple(type_, span, [own(context, build.read(field, span)) for field in build.fields_of(place)])
    if isinstance(type_, Buffer | Union):
        held = [site for site in sites_of(type_) if site.type.exclusive and ir.TARGET not in site.path]
        targets = [build.follow(place, (*site.path, ir.TARGET)) for site in held]
        return ir.Duplicate(type_, span, place, [build.borrow(target, span, exclusive=True) for target in targets])
    return build.borrow(build.target(place), span, exclusive=True)


def _why_not_copyable(place: ir.Place) -> tuple[str, str] | None:
    """A message and a hint."""
    type_ = place.type
    if type_.holds_drop:
        has = "has" if destructor_of(type_) else "holds a struct with"
        can_move = place.is_owned and place.local.name and place.local.role is not ir.Role.CONSTANT
        hint = (
            f"hand it over with `move({place})`, or borrow it" if can_move else "borrow it, or take it with `replace`"
        )
        return f"cannot copy `{type_}`, which {has} a `drop`", hint
    if type_.holds_exclusive and place.is_behind_shared_borrow:
        message = f"cannot copy `{type_}` through a shared borrow or a read-only parameter"
        return message, "a copy would reborrow it exclusively"
    return None


def coerce(context: Context, value: ir.Expr, wanted: Type, target: ir.Place | Declared | None = None) -> ir.Expr:
    """`target` is where it will be stored or passed."""
    if value.type is wanted or value.type is UNKNOWN or wanted is UNKNOWN:
        return value
    if not fits(value.type, wanted):
        if isinstance(value, ir.PlaceExpr) and isinstance(wanted, Reference) and wanted.exclusive:
            note_store_through(context, value.place)
        if (
            isinstance(value, ir.Borrow)
            and isinstance(wanted, Reference)
            and is_narrower(value.place.type, wanted.target)
        ):
            note_wider(context, value.place, wanted.target, value.span)
        if not value.type.holds_unknown:
            report_mismatch(context, value, wanted, target)
        return context.invalid(value.span)
    if isinstance(wanted, Reference):
        return build.borrow(_target_place(context, value), value.span)
    value = dereference(context, value)
    if value.type is wanted:
        return value
    if isinstance(wanted, Union):
        return context.environment.widen(context, value, wanted)
    if isinstance(wanted, Tuple):
        items = [
            own(context, coerce(context, item, type_)) for item, type_ in zip(unpack(context, value), wanted.items)
        ]
        return ir.MakeTuple(wanted, value.span, items)
    return convert(value, element_of(wanted))


def fits(actual: Type, wanted: Type) -> bool:
    if isinstance(wanted, Reference):
        return isinstance(actual, Reference) and actual.target is wanted.target and actual.exclusive >= wanted.exclusive
    actual = target_of(actual)
    if isinstance(actual, Tuple) and isinstance(wanted, Tuple):
        return len(actual.items) == len(wanted.items) and all(map(fits, actual.items, wanted.items))
    if isinstance(wanted, Union):
        return is_narrower(actual, wanted)
    return actual is wanted or (isinstance(actual, Scalar) and mixes_with_idx(actual, wanted))


def mixes_with_idx(first: Type, second: Type) -> bool:
    return type(first) is Integer and type(second) is Integer and (first is IDX or second is IDX)


def common_type(context: Context, first: Type, second: Type) -> Type | None:
    """A type that the values of two branches both fit."""
    if first is UNKNOWN or second is UNKNOWN:
        return UNKNOWN
    if isinstance(first, Reference) and isinstance(second, Reference) and first.target is second.target:
        return second if first.exclusive else first
    first, second = target_of(first), target_of(second)
    if isinstance(first, Tuple) and isinstance(second, Tuple) and len(first.items) == len(second.items):
        items = [item for pair in zip(first.items, second.items) if (item := common_type(context, *pair))]
        return tuple_of(tuple(items)) if len(items) == len(first.items) else None
    return IDX if mixes_with_idx(first, second) else wider_type(context, first, second)


def wider_type(context: Context, first: Type, second: Type) -> Type | None:
    """The narrowest of which both are narrower."""
    if is_narrower(first, second) or is_narrower(second, first):
        return second if is_narrower(first, second) else first
    if closures_of(first) and closures_of(second):
        closures = tuple(dict.fromkeys(closures_of(first) + closures_of(second)))
        return union_of(UnionInfo(None, "", (), ("",) * len(closures)), closures)
    if isinstance(first, Tuple) and isinstance(second, Tuple) and len(first.items) == len(second.items):
        items = [wider_type(context, *pair) for pair in zip(first.items, second.items)]
        return tuple_of(tuple(types_among(items))) if all(items) else None
    if not (
        isinstance(first, Union)
        and isinstance(second, Union)
        and first.info.item
        and first.info.item is second.info.item
    ):
        return None
    pairs = zip(first.info.arguments, second.info.arguments)
    arguments = [
        wider_type(context, a, b) if isinstance(a, Type) and isinstance(b, Type) else a if a == b else None
        for a, b in pairs
    ]
    return (
        declared_type(context.database, Instance(first.info.item, "", tuple(filter(None, arguments)))).type
        if all(arguments)
        else None
    )


def note_wider(context: Context, place: ir.Place, type_: Type, span: Span) -> bool:
    """A `let mut` gets room for all that is stored in it, even by a closure. False after an error."""
    local, positions = place.local, [step.index for step in place.steps if isinstance(step, ir.Field)]
    is_captured = local.role is ir.Role.CAPTURED
    for length in reversed(range(is_captured, len(place.steps))):
        if not isinstance(whole := place.prefix(length).type, Tuple):
            return True
        at = positions.pop()
        type_ = tuple_of((*whole.items[:at], type_, *whole.items[at + 1 :]))
    if type_.variables:
        earlier = [
            other
            for other in context.variable_of
            if context.in_scope.get(other, math.inf) < context.in_scope.get(local, 0)
        ]
        if not context.require_in_scope(type_, span, earlier):
            return False
    if is_captured:
        context.widened.append((context.variable_of[local], type_))
    elif local.mutable and local.role is ir.Role.BINDING:
        context.lessons.widen(local, type_)
    return True


def convert(value: ir.Expr, element: Type) -> ir.Expr:
    """To or from `idx`, with a check that the value fits."""
    if element_of(value.type) is element:
        return value
    number = value.value if type(value) is ir.Const else None
    if isinstance(number, int) and isinstance(element, Integer) and element.minimum <= number <= element.maximum:
        return ir.Const(element, value.span, number)
    return ir.Apply(with_rank(element, rank_of(value.type)), value.span, Op.CONVERT, (value,))


def unpack(context: Context, value: ir.Expr) -> list[ir.Expr]:
    """The elements of a tuple, or the fields of a struct."""
    if type(value) is ir.MakeTuple and type(value.type) is not Struct:
        return list(value.items)
    return [build.read(field, value.span) for field in build.fields_of(place_of(context, value))]


def known_integer(context: Context, value: ir.Expr) -> int | None:
    known = known_value(context, value)
    return known if isinstance(known, int) else None


def known_value(context: Context, value: ir.Expr) -> int | float | str | None:
    if type(value) is ir.Const:
        return value.value
    if type(value) is ir.Read:
        return None if value.place.steps else context.literals.get(value.place.local)
    if not (type(value) is ir.Apply and isinstance(value.type, Integer)):
        return None
    if value.op is Op.CONVERT:
        return compute_integer("+", known_integer(context, value.operands[0]), 0, value.type)
    right = known_integer(context, value.operands[1]) if value.op in INTEGER_OPERATORS else None
    return (
        right
        if right is None
        else compute_integer(value.op, known_integer(context, value.operands[0]), right, value.type)
    )
