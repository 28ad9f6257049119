"""The built-ins that make, measure, rearrange and reduce tensors."""

from functools import reduce

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op, Reduction
from nadya.ir.types import (
    BOOL,
    IDX,
    UNKNOWN,
    Integer,
    Reference,
    Scalar,
    Struct,
    Tensor,
    Type,
    element_of,
    rank_of,
    target_of,
    tensor_of,
    tuple_of,
    with_rank,
)
from nadya.limits import MAX_RANK
from nadya.semantics.builtin_calls import Builtin, BuiltinCall
from nadya.semantics.context import Context
from nadya.semantics.extents import note_extents
from nadya.semantics.operators import agree, check_operands
from nadya.semantics.ordering import hold, hold_all, hold_indices, mark
from nadya.semantics.origins import traced
from nadya.semantics.places import check_indices
from nadya.semantics.scalar_builtins import cast, scalar_type_argument
from nadya.semantics.type_syntax import RANK_LIMIT
from nadya.semantics.values import check_as, coerce, dereference, known_integer, own, place_of, value_of
from nadya.syntax import tree


def _make(context: Context, call: BuiltinCall) -> ir.Expr:
    extents = check_indices(context, call.arguments[0])
    since = mark(context)
    given = scalar_type_argument(context, call) if call.types else None
    contents = call.arguments[1]
    listed = contents.items if type(contents) is tree.Elements else None
    listed = contents.statements if type(contents) is tree.Block and len(contents.statements) < 2 else listed
    if nested := next((item for item in listed or () if type(item) is tree.Elements), None):
        return context.fail(Code.SYNTAX, nested, "the elements are one flat list, in row-major order")
    expected = given or (call.expected and element_of(target_of(call.expected)))
    values = check_operands(context, [contents] if listed is None else listed, expected)
    extents = hold_all(context, [(extent, since) for extent in extents])
    element = given or (values[0].type if values else expected if isinstance(expected, Scalar) else None)
    if not given and any(value.type is IDX for value in values):
        element = expected if isinstance(expected, Integer) else IDX
    if UNKNOWN in (element, *(value.type for value in extents + values)) or not _has_valid_rank(
        context, call, len(extents)
    ):
        return context.invalid(call.span)
    if not isinstance(element, Scalar):
        message = f"a tensor holds numbers or bools, not `{element}`" if element else "the element type is unknown"
        return context.fail(Code.TYPE_MISMATCH, contents, message, "" if element else "write `tensor<f32>(…)`")
    for position, value in enumerate(values):
        values[position] = coerce(context, value, element)
        if values[position].type is UNKNOWN:
            return context.invalid(call.span)
    type_ = tensor_of(element, len(extents))
    if listed is None:
        return ir.Fill(type_, call.span, extents, values[0])
    bound = context.bind(ir.Listed(type_, call.span, extents, values))
    note_extents(context, bound.place.local, [known_integer(context, extent) for extent in extents])
    return bound


def _has_valid_rank(context: Context, call: BuiltinCall, rank: int) -> bool:
    if not 1 <= rank <= MAX_RANK:
        context.report(Code.LIMIT, call.span, RANK_LIMIT)
    return 1 <= rank <= MAX_RANK


def _tensor_type(context: Context, call: BuiltinCall, value: ir.Expr) -> Tensor | None:
    type_ = target_of(value.type)
    if isinstance(type_, Tensor):
        return type_
    if type_ is not UNKNOWN:
        hint = "a vector has `len()`, and a loop reaches its elements" * (isinstance(type_, Struct) and type_.is_vector)
        mismatch = Diagnostic(Code.TYPE_MISMATCH, value.span, f"`{call.name}` takes a tensor, not `{type_}`", hint=hint)
        context.diagnostics.append(traced(context, mismatch, [value], type_))
    return None


def _measure(context: Context, call: BuiltinCall) -> ir.Expr:
    value, span = value_of(context, call.arguments[0]), call.span
    if not (type_ := _tensor_type(context, call, value)):
        return context.invalid(span)
    place = hold_indices(context, place_of(context, value))
    extents: list[ir.Expr] = [ir.Extent(IDX, span, place, axis) for axis in range(type_.rank)]
    if call.name == "shape":
        return ir.MakeTuple(tuple_of((IDX,) * type_.rank), span, extents)
    if call.name == "size":
        return reduce(lambda left, right: build.binary(Op.MUL, left, right, proved=True), extents)
    context.bind(extents[0])  # `rank(t)` is still a use of `t`.
    return build.index(type_.rank, span)


def _known_axis(context: Context, node: tree.Node, rank: int) -> int | None:
    value = check_as(context, node, IDX)
    axis = known_integer(context, value)
    if axis is None and value.type is not UNKNOWN:
        context.report(Code.NOT_COMPILE_TIME, node, "an axis is an integer literal, or a `let` of one")
    elif axis is not None and not 0 <= axis < rank:
        hint = f"axes count from 0, so the last is {rank - 1}, or `rank(t) - 1`"
        context.report(Code.OUT_OF_BOUNDS, node, f"there is no axis {axis} in a tensor of rank {rank}", hint)
        return None
    return axis


def _rearrange(context: Context, call: BuiltinCall) -> ir.Expr:
    """A borrow gives a borrow of the same kind, and a value a value."""
    source, span = context.check(call.arguments[0]), call.span
    if not (type_ := _tensor_type(context, call, source)):
        return context.invalid(span)
    kind = source.type
    if isinstance(kind, Reference):
        source = own(context, source)
    elif call.name == "reshape" and type(source) is ir.Read and not source.place.is_owned:
        source = context.bind(source)  # A copy is always contiguous.
    place = place_of(context, dereference(context, source))
    since = mark(context)
    step, rank = _view_step(context, call, type_.rank)
    if step is None or source.type is UNKNOWN or not _has_valid_rank(context, call, rank):
        return context.invalid(span)
    if isinstance(kind, Reference):
        place = hold_indices(context, place, since)
    else:
        place = place_of(context, hold(context, build.read(place, source.span), since))
    place = place.then(step, tensor_of(type_.element, rank))
    return build.borrow(place, span, kind.exclusive) if isinstance(kind, Reference) else build.read(place, span)


def _view_step(context: Context, call: BuiltinCall, rank: int) -> tuple[ir.ViewStep | None, int]:
    if call.name == "transpose":
        return ir.Transpose(call.span), rank
    if call.name == "reverse":
        axis = _known_axis(context, call.arguments[1], rank)
        return None if axis is None else ir.Reverse(call.span, axis), rank
    if call.name == "group":
        size = check_as(context, call.arguments[1], IDX)
        return None if size.type is UNKNOWN else ir.Group(call.span, size), rank + 1
    extents = check_indices(context, call.arguments[1])
    return None if any(e.type is UNKNOWN for e in extents) else ir.Reshape(call.span, extents), len(extents)


def _accumulated(
    context: Context, call: BuiltinCall, values: list[ir.Expr], operation: Op | Reduction
) -> list[ir.Expr] | None:
    """Tensors converted to the type argument, if there is one."""
    if not all(_tensor_type(context, call, value) for value in values):
        return None
    if call.types:
        accumulator = scalar_type_argument(context, call)
        values = [cast(value, accumulator, value.span) for value in values]
    return agree(context, operation, values, call.span, call.name)


def _reduce(context: Context, call: BuiltinCall) -> ir.Expr:
    reduction = Reduction(call.name)
    operands = _accumulated(context, call, [value_of(context, call.arguments[0])], reduction)
    if operands is None:
        return context.invalid(call.span)
    rank, axis, keep = rank_of(operands[0].type), None, False
    if len(call.arguments) > 1 and (axis := _known_axis(context, call.arguments[1], rank)) is None:
        return context.invalid(call.span)
    if call.keep:
        flag = check_as(context, call.keep, BOOL)
        if (known := known_integer(context, flag)) is None and flag.type is not UNKNOWN:
            return context.fail(Code.NOT_COMPILE_TIME, call.keep, "`keep` is `true` or `false`, or a `let` of one")
        keep = bool(known)
    element: Type = IDX if reduction is Reduction.ARG_MAX else element_of(operands[0].type)
    type_ = with_rank(element, rank if keep else 0 if axis is None else rank - 1)
    return context.bind(ir.Reduce(type_, call.span, reduction, operands[0], axis, keep, context.scope_for(operands[0])))


def _matmul(context: Context, call: BuiltinCall) -> ir.Expr:
    operands = _accumulated(context, call, check_operands(context, call.arguments, None), Op.MUL)
    if operands is None:
        return context.invalid(call.span)
    if wrong := next((operand for operand in operands if rank_of(operand.type) != 2), None):
        return context.fail(Code.SHAPE_MISMATCH, wrong.span, f"`matmul` takes tensors of rank 2, not `{wrong.type}`")
    return context.bind(ir.Matmul(operands[0].type, call.span, *operands))


TENSOR_BUILTINS = {
    "tensor": Builtin(_make, range(2, 3), types=range(2)),
    **dict.fromkeys(("shape", "size", "rank"), Builtin(_measure, range(1, 2))),
    "transpose": Builtin(_rearrange, range(1, 2)),
    **dict.fromkeys(("reverse", "group", "reshape"), Builtin(_rearrange, range(2, 3))),
    **{reduction.value: Builtin(_reduce, range(1, 3), takes_keep=True) for reduction in Reduction},
    **dict.fromkeys(("sum", "mean"), Builtin(_reduce, range(1, 3), types=range(2), takes_keep=True)),
    "matmul": Builtin(_matmul, range(2, 3), types=range(2)),
}
