"""The built-ins that make `Code` and `Type` values piece by piece."""

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.code import EMPTY_TUPLE
from nadya.ir.operations import Staging
from nadya.ir.types import CODE, IDX, SCALARS, TYPE, UNIT, UNKNOWN, leaves_rank_open
from nadya.semantics.builtin_calls import Builtin, BuiltinCall
from nadya.semantics.context import Context
from nadya.semantics.spelling import as_literal
from nadya.semantics.splices import can_be_constant
from nadya.semantics.type_syntax import TypeReader
from nadya.semantics.values import check_as, coerce, own, value_of
from nadya.syntax import tree


def _type(context: Context, call: BuiltinCall) -> ir.Expr:
    local = context.names.get(tree.path_text(written := call.arguments[0]))
    if local and local.type is TYPE:
        return context.check(written)
    reader = TypeReader(context)
    type_ = reader.read(written)
    if reader.shapes or leaves_rank_open(type_):
        context.report(
            Code.TYPE_MISMATCH,
            written,
            "a tensor in a `Type` has a rank and no extents",
            "write it as `tensor<f32, 2>`",
        )
    return ir.Invalid(TYPE, call.span) if type_ is UNKNOWN else context.lift(as_literal(TYPE, type_), call.span)


def _empty_tuple(context: Context, call: BuiltinCall) -> ir.Expr:
    return context.lift(as_literal(CODE, EMPTY_TUPLE) if call.name == "rtTuple" else as_literal(TYPE, UNIT), call.span)


def _append(context: Context, call: BuiltinCall) -> ir.Expr:
    earlier, last = [context.bind(own(context, value_of(context, argument))) for argument in call.arguments]
    if earlier.type not in (CODE, TYPE, UNKNOWN):
        message = f"`append` adds to a tuple from `rtTuple()` or `rtTupleType()`, not to `{earlier.type}`"
        return context.fail(Code.TYPE_MISMATCH, earlier.span, message, "a vector has `push`, and lists have `concat`")
    added = coerce(context, last, TYPE) if earlier.type is TYPE else last
    is_valid = earlier.type is not UNKNOWN and can_be_constant(context, added)
    return context.bind(
        ir.Stage(earlier.type, call.span, Staging.APPEND, [earlier, added])
        if is_valid
        else ir.Invalid(earlier.type, call.span)
    )


def _tensor_type(context: Context, call: BuiltinCall) -> ir.Expr:
    is_written = tree.path_text(call.arguments[0]) in SCALARS and tree.path_text(call.arguments[0]) not in context.names
    element = context.bind(_type(context, call) if is_written else check_as(context, call.arguments[0], TYPE))
    return context.bind(
        ir.Stage(TYPE, call.span, Staging.TENSOR_TYPE, [element, check_as(context, call.arguments[1], IDX)])
    )


STAGING_BUILTINS = {
    "rtType": Builtin(_type, range(1, 2)),
    **dict.fromkeys(("rtTuple", "rtTupleType"), Builtin(_empty_tuple, range(1))),
    "append": Builtin(_append, range(2, 3)),
    "rtTensorType": Builtin(_tensor_type, range(2, 3)),
}
