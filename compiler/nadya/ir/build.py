"""Short ways to build IR that several layers need."""

import math
from collections.abc import Sequence
from functools import partial, reduce

from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.operations import COMPARISONS, Op
from nadya.ir.types import BOOL, I32, IDX, Aggregate, Integer, Reference, Type, Union, reference_to


def index(value: int, span: Span) -> ir.Expr:
    return ir.Const(IDX, span, value)


def read(place: ir.Place | ir.Local, span: Span) -> ir.Read:
    return ir.Read(place.type, span, ir.whole(place) if isinstance(place, ir.Local) else place)


def borrow(place: ir.Place, span: Span, exclusive: bool = False) -> ir.Borrow:
    return ir.Borrow(reference_to(place.type, exclusive), span, place, exclusive)


def target(place: ir.Place) -> ir.Place:
    """What a borrow points at; any other place is its own target."""
    return place.then(ir.DEREF, place.type.target) if type(place.type) is Reference else place


def field(place: ir.Place, *positions: int) -> ir.Place:
    for position in positions:
        assert isinstance(place.type, Aggregate)
        place = place.then(ir.Field(position), place.type.items[position])
    return place


def fields_of(place: ir.Place) -> list[ir.Place]:
    assert isinstance(place.type, Aggregate)
    return [place.then(ir.Field(position), item) for position, item in enumerate(place.type.items)]


def payload(union: ir.Place, case: int) -> ir.Place:
    step = ir.Payload(case)
    return union.then(step, ir.type_after(step, union.type))


def is_case(union: ir.Place, case: int, span: Span) -> ir.Expr:
    return binary(Op.EQ, ir.CaseOf(I32, span, union), ir.Const(I32, span, case))


def slot(buffer: ir.Place, at: ir.Expr) -> ir.Place:
    step = ir.Slot(at)
    return buffer.then(step, ir.type_after(step, buffer.type))


def follow(place: ir.Place, path: ir.Path) -> ir.Place:
    for step in path:
        if step == ir.ANY_SLOT:
            place = slot(place, index(0, place.local.span))
        elif step >= 0 and isinstance(place.type, Union):
            place = payload(place, step)
        else:
            place = target(place) if step == ir.TARGET else field(place, step)
    return place


def binary(op: Op, left: ir.Expr, right: ir.Expr, proved: bool = False) -> ir.Expr:
    """An operation on two scalars, at the place of the first."""
    return ir.Apply(BOOL if op in COMPARISONS else left.type, left.span, op, (left, right), proved)


def all_of(conditions: Sequence[ir.Expr]) -> ir.Expr:
    """There is at least one, and each is evaluated."""
    return reduce(partial(binary, Op.AND), conditions)


def negated(condition: ir.Expr) -> ir.Expr:
    return ir.Apply(BOOL, condition.span, Op.NOT, [condition])


def cast(value: ir.Expr, type_: Type) -> ir.Expr:
    """Of a scalar."""
    return value if value.type is type_ else ir.Apply(type_, value.span, Op.CAST, [value])


def identity(op: Op, type_: Type, span: Span) -> ir.Expr:
    """What a reduction by this operation starts from."""
    values: dict[Op, int | float] = {Op.MIN: math.inf, Op.MAX: -math.inf, Op.AND: True}
    if isinstance(type_, Integer):
        values = {Op.MIN: type_.maximum, Op.MAX: type_.minimum, Op.AND: type_.wrap(-1)}
    return ir.Const(type_, span, values.get(op, int(op is Op.MUL)))


def neutral(op: Op) -> float:
    """For a float `+` or `*`, what leaves every value as it is, -0 included."""
    return 1.0 if op is Op.MUL else -0.0


def temporary(type_: Type, span: Span, mutable: bool = False) -> ir.Local:
    return ir.Local("", type_, ir.Role.TEMPORARY, span, mutable)
