"""Divides a vector of integers by one number that is known only at run time. No CPU has an instruction for that.

The quotient is the high half of a product with a rounded-up reciprocal, which is computed outside the loops. The
reciprocal has one bit more than the numbers, so adding the dividend stands for its top bit.
"""

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.kernels.state import State
from nadya.codegen.layout import I1, I64, Value, like, word
from nadya.ir.operations import Op
from nadya.ir.types import Integer


def divide(state: State, op: Op, type_: Integer, dividend: Value, divisor: Value) -> Value:
    frame = state.frame

    def magnitude(value: Value) -> Value:
        return frame.intrinsic("abs", value, I1(0)) if type_.is_signed else value

    recipe = state.once(("reciprocal", type_), lambda: _reciprocal(frame, magnitude(divisor)), [divisor])
    factor, first_shift, last_shift = map(state.in_lanes, recipe)
    whole, divisor = magnitude(dividend), state.in_lanes(divisor)
    high = _high_half(frame, whole, factor, type_.bits)
    quotient = frame.lshr(frame.add(frame.lshr(frame.sub(whole, high), first_shift), high), last_shift)
    if type_.is_signed:
        is_negative = frame.icmp_signed("<", frame.xor(dividend, divisor), dividend.type(0))
        quotient = frame.select(is_negative, frame.neg(quotient), quotient)
    return quotient if op is Op.DIV else frame.sub(dividend, frame.mul(quotient, divisor))


def _reciprocal(emit: Emitter, divisor: Value) -> tuple[Value, Value, Value]:
    """The factor and the two shifts. It may be computed where no division is, so 0 must do no harm."""
    number, one = divisor.type, divisor.type(1)
    divisor = emit.intrinsic("umax", divisor, one)
    digits = emit.sub(number(number.width), emit.intrinsic("ctlz", emit.sub(divisor, one), I1(0)))
    first_shift = emit.intrinsic("umin", digits, one)
    last_shift = emit.sub(digits, first_shift)
    shortfall = emit.sub(emit.shl(emit.shl(one, first_shift), last_shift), divisor)
    if number.width == 64:
        fraction = emit.run(_FRACTION, shortfall, divisor)
    else:
        scaled = emit.shl(emit.zext(shortfall, I64), word(number.width))
        fraction = emit.trunc(emit.udiv(scaled, emit.zext(divisor, I64)), number)
    return emit.add(fraction, one), first_shift, last_shift


def _fraction(emit: Emitter, numerator: Value, denominator: Value) -> None:
    """Its first 64 binary digits, by long division. LLVM's own would need the C compiler's library."""
    rest, digits = emit.slot(I64, numerator), emit.slot(I64, word(0))
    with emit.count(word(64), emit.as_written()):
        before = emit.get(I64, rest)
        is_one = emit.icmp_unsigned(">=", before, emit.sub(denominator, before))
        emit.store(emit.sub(emit.add(before, before), emit.select(is_one, denominator, word(0))), rest)
        emit.store(emit.or_(emit.shl(emit.get(I64, digits), word(1)), emit.zext(is_one, I64)), digits)
    emit.ret(emit.get(I64, digits))


def _high_half(emit: Emitter, first: Value, second: Value, bits: int) -> Value:
    if bits < 64:
        wide = like(first, llvm.IntType(2 * bits))
        return emit.trunc(emit.lshr(emit.mul(emit.zext(first, wide), emit.zext(second, wide)), wide(bits)), first.type)

    def halves(value: Value) -> tuple[Value, Value]:
        return emit.lshr(value, value.type(32)), emit.and_(value, value.type(0xFFFF_FFFF))

    (a, b), (c, d) = halves(first), halves(second)
    carried, middle = halves(emit.add(emit.mul(a, d), halves(emit.mul(b, d))[0]))
    return emit.add(emit.add(emit.mul(a, c), carried), halves(emit.add(emit.mul(b, c), middle))[0])


_FRACTION = Routine("nadya.fraction", I64, [I64, I64], _fraction, ("noinline", "readnone"))
