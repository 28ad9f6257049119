"""Float operations. f16 and bf16 are computed in f32 and converted with integer operations, on any CPU alike."""

import math
from collections.abc import Sequence
from functools import cache

from nadya.codegen import vectors
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import DOUBLE, FLOAT, I16, I32, I64, Value, like, suffix_of
from nadya.ir.operations import COMPARISONS, Op
from nadya.ir.types import BF16, F32, F64, Float

_INSTRUCTIONS = {Op.ADD: "fadd", Op.SUB: "fsub", Op.MUL: "fmul", Op.DIV: "fdiv", Op.REM: "frem", Op.NEG: "fneg"}
_INTRINSICS = {
    Op.ABS: "fabs",
    Op.MIN: "minimum",
    Op.MAX: "maximum",
    Op.SQRT: "sqrt",
    Op.FLOOR: "floor",
    Op.CEIL: "ceil",
    Op.ROUND: "rint",
    Op.FMA: "fma",
}


def compute(emit: Emitter, op: Op, type_: Float, operands: list[Value]) -> Value:
    """A predicate gives an i1. No fast-math flag is ever set."""
    if op is Op.FMA and (type_.bits == 16 or (type_ is F32 and not emit.unit.has_fma)):
        if type_ is F32 and vectors.is_vector(operands[0]):
            return emit.run(_fma_of_vectors(operands[0].type), *operands)
        return _fma_in_doubles(emit, type_, operands)
    if op in (Op.NEG, Op.ABS) and type_.bits == 16:
        (bits,) = operands
        return emit.xor(bits, bits.type(-0x8000)) if op is Op.NEG else emit.and_(bits, bits.type(0x7FFF))
    wide = [widen(emit, operand, type_) for operand in operands]
    if op in COMPARISONS:
        return (emit.fcmp_unordered if op is Op.NE else emit.fcmp_ordered)(op.value, *wide)
    if op is Op.IS_NAN:
        return emit.fcmp_unordered("uno", wide[0], wide[0])
    if op is Op.IS_INF:
        return emit.fcmp_ordered("==", emit.intrinsic("fabs", wide[0]), wide[0].type(math.inf))
    if op is Op.REM and emit.unit.is_device:
        return narrow(emit, emit.run(_exact_remainder(wide[0].type), *wide), type_)
    result = getattr(emit, _INSTRUCTIONS[op])(*wide) if op in _INSTRUCTIONS else emit.intrinsic(_INTRINSICS[op], *wide)
    return narrow(emit, result, type_)


def fold_by_halves(emit: Emitter, op: Op, type_: Float, lanes: Value) -> Value:
    return emit.extract_element(vectors.halved(emit, lanes, 1, lambda *pair: compute(emit, op, type_, [*pair])), I32(0))


def is_finite(emit: Emitter, value: Value) -> Value:
    return emit.fcmp_ordered("<", emit.intrinsic("fabs", value), value.type(math.inf))


def convert(emit: Emitter, value: Value, source: Float, result: Float) -> Value:
    if F64 in (source, result):
        return from_double(emit, to_double(emit, value, source), result)
    return narrow(emit, widen(emit, value, source), result)


def to_double(emit: Emitter, value: Value, type_: Float) -> Value:
    return value if type_ is F64 else emit.fpext(widen(emit, value, type_), like(value, DOUBLE))


def from_double(emit: Emitter, value: Value, type_: Float) -> Value:
    if type_ is F64:
        return value
    single = emit.fptrunc(value, like(value, FLOAT))
    if type_.bits == 16:
        single = _round_to_odd(emit, single, emit.fsub(value, emit.fpext(single, value.type)))
    return narrow(emit, single, type_)


def _fma_in_doubles(emit: Emitter, type_: Float, operands: Sequence[Value]) -> Value:
    """Unlike a call of libm's, it stays vector code."""
    x, y, addend = (to_double(emit, operand, type_) for operand in operands)
    product = emit.fmul(x, y)  # Exact.
    total = emit.fadd(product, addend)
    addend_part = emit.fsub(total, product)
    error = emit.fadd(emit.fsub(product, emit.fsub(total, addend_part)), emit.fsub(addend, addend_part))
    return from_double(emit, _round_to_odd(emit, total, error), type_)


@cache
def _fma_of_vectors(vector: Value) -> Routine:
    """A kernel has so many that inlining each would slow its compilation."""

    def body(emit: Emitter, *operands: Value) -> None:
        emit.ret(_fma_in_doubles(emit, F32, operands))

    return Routine(f"nadya.fma.{suffix_of(vector)}", vector, [vector] * 3, body, ("noinline", "readnone"))


@cache
def _exact_remainder(number: Value) -> Routine:
    """For a GPU, LLVM's `frem` rounds a quotient. This is long division, and each of its subtractions is exact."""

    def body(emit: Emitter, x: Value, y: Value) -> None:
        dividend, divisor = emit.intrinsic("fabs", x), emit.intrinsic("fabs", y)
        with emit.if_then(emit.not_(emit.and_(is_finite(emit, x), emit.fcmp_ordered(">", divisor, number(0))))):
            emit.ret(number(math.nan))
        rest, step = emit.slot(number, dividend), emit.slot(number, divisor)

        def scale_step(factor: float) -> Value:
            return emit.fmul(emit.get(number, step), number(factor))

        with emit.repeat(lambda: emit.fcmp_ordered("<=", scale_step(2), dividend)):
            emit.store(scale_step(2), step)
        with emit.repeat(lambda: emit.fcmp_ordered(">=", emit.get(number, rest), divisor)):
            before, taken = emit.get(number, rest), emit.get(number, step)
            emit.store(emit.select(emit.fcmp_ordered(">=", before, taken), emit.fsub(before, taken), before), rest)
            emit.store(scale_step(0.5), step)
        emit.ret(emit.intrinsic("copysign", emit.get(number, rest), x))

    return Routine(f"nadya.remainder.{suffix_of(number)}", number, [number] * 2, body)


def _round_to_odd(emit: Emitter, rounded: Value, error: Value) -> Value:
    """Of the two floats around `rounded + error`, the odd one: a later, coarser rounding then sees no false tie."""
    bits = emit.bitcast(rounded, like(rounded, I64 if rounded.type == error.type else I32))
    number = bits.type
    is_inexact = emit.and_(emit.fcmp_ordered("!=", error, error.type(0)), is_finite(emit, rounded))
    is_outwards = emit.equal(emit.icmp_signed("<", bits, number(0)), emit.fcmp_ordered("<", error, error.type(0)))
    truncated = emit.select(is_outwards, bits, emit.sub(bits, number(1)))
    return emit.bitcast(emit.select(is_inexact, emit.or_(truncated, number(1)), bits), rounded.type)


def widen(emit: Emitter, value: Value, type_: Float) -> Value:
    """As an f32 or f64, exactly."""
    if type_.bits > 16:
        return value
    number, single = like(value, I32), like(value, FLOAT)
    bits = emit.zext(value, number)
    if type_ is BF16:
        return emit.bitcast(emit.shl(bits, number(16)), single)
    magnitude = emit.shl(emit.and_(bits, number(0x7FFF)), number(13))
    # Multiplying corrects the exponent's bias, for subnormals too.
    finite = emit.bitcast(emit.fmul(emit.bitcast(magnitude, single), single(2.0**112)), number)
    is_special = emit.icmp_unsigned(">=", magnitude, number(0x7C00 << 13))
    unsigned = emit.select(is_special, emit.or_(magnitude, number(0x7F800000)), finite)
    return emit.bitcast(emit.or_(unsigned, emit.shl(emit.and_(bits, number(0x8000)), number(16))), single)


def narrow(emit: Emitter, value: Value, type_: Float) -> Value:
    if type_.bits > 16:
        return value
    number = like(value, I32)
    bits = emit.bitcast(value, number)
    magnitude = emit.and_(bits, number(0x7FFFFFFF))

    def shift_to_nearest_even(whole: Value, places: int) -> Value:
        is_odd = emit.and_(emit.lshr(whole, number(places)), number(1))
        return emit.lshr(emit.add(emit.add(whole, number((1 << places - 1) - 1)), is_odd), number(places))

    if type_ is BF16:
        rounded, nan = shift_to_nearest_even(magnitude, 16), 0x7FC0
    else:
        normal = shift_to_nearest_even(emit.sub(magnitude, number(112 << 23)), 13)
        # Adding 0.5 leaves a subnormal's digits, rounded by the hardware, at the bottom of the significand.
        shifted = emit.fadd(emit.bitcast(magnitude, value.type), value.type(0.5))
        subnormal = emit.sub(emit.bitcast(shifted, number), number(0x3F000000))
        rounded, nan = emit.select(emit.icmp_unsigned("<", magnitude, number(113 << 23)), subnormal, normal), 0x7E00
        rounded = emit.select(emit.icmp_unsigned(">=", magnitude, number(143 << 23)), number(0x7C00), rounded)
    rounded = emit.select(emit.icmp_unsigned(">", magnitude, number(0x7F800000)), number(nan), rounded)
    return emit.trunc(emit.or_(rounded, emit.and_(emit.lshr(bits, number(16)), number(0x8000))), like(value, I16))
