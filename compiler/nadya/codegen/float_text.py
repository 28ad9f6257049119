"""Floats as text: six decimals for `print`, and the fewest digits for `repr`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from nadya.codegen import floats
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import DOUBLE, FLOAT, I8, I32, NULL, POINTER, VOID, Value, llvm_type
from nadya.codegen.text_runtime import APPEND, PLAIN, number_buffer, print_to
from nadya.ir.types import F32, F64, Float


@contextmanager
def _in_c_locale(emit: Emitter) -> Iterator[None]:
    """A Python host may have chosen a locale with a decimal comma."""
    neutral = emit.external("newlocale", POINTER, I32(0), emit.unit.data(b"C\0"), NULL)
    hosts = emit.external("uselocale", POINTER, neutral)
    yield
    emit.external("uselocale", POINTER, hosts)
    emit.external("freelocale", VOID, neutral)


def _append_float(emit: Emitter, context: Value, value: Value) -> None:
    buffer = number_buffer(emit)
    value = emit.select(emit.fcmp_unordered("uno", value, value), DOUBLE(float("nan")), value)  # Never "-nan".
    with _in_c_locale(emit):
        length = print_to(emit, buffer, "%f", value)
    emit.run(APPEND, context, buffer, length)
    emit.ret_void()


@cache
def append_shortest(type_: Float) -> Routine:
    """Appends the fewest digits that, correctly rounded, read back as the same value."""

    def body(emit: Emitter, context: Value, narrow: Value) -> None:
        value = floats.to_double(emit, narrow, type_)
        with emit.if_then(emit.not_(floats.is_finite(emit, value))):
            emit.run(APPEND_FLOAT, context, value)
            emit.ret_void()
        # So many digits survive a round trip through a normal float. If fewer do, these are they, and then zeros.
        kept_digits = int((type_.precision - 1) * math.log10(2))
        is_normal = emit.fcmp_ordered(">=", emit.intrinsic("fabs", value), DOUBLE(2.0 ** (1 - type_.max_exponent)))
        buffer, decimals = number_buffer(emit), emit.slot(I32, emit.select(is_normal, I32(kept_digits - 1), I32(0)))

        def count() -> Value:
            return emit.get(I32, decimals)

        def is_zero(digit: Value) -> Value:
            return emit.equal(emit.get(I8, digit), ord("0"))

        def reads_back_differently() -> Value:
            print_to(emit, buffer, "%.*e", count(), value)
            if type_ is F32:
                return emit.fcmp_ordered("!=", emit.external("strtof", FLOAT, buffer, NULL), narrow)
            read = emit.external("strtod", DOUBLE, buffer, NULL)
            read = read if type_ is F64 else floats.to_double(emit, floats.from_double(emit, read, type_), type_)
            return emit.fcmp_ordered("!=", read, value)

        with _in_c_locale(emit):
            with emit.repeat(reads_back_differently):
                emit.put(decimals, emit.add(count(), I32(1)))
            mark = emit.external("strchr", POINTER, buffer, I32(ord("e")))
            exponent, point = emit.external("atoi", I32, emit.offset(mark, 1)), emit.offset(mark, emit.not_(count()))
            with emit.repeat(lambda: emit.and_(emit.unequal(count(), 0), is_zero(emit.offset(point, count())))):
                emit.put(decimals, emit.sub(count(), I32(1)))
            is_plain = emit.icmp_unsigned("<", emit.add(exponent, I32(4)), I32(4 + 16))
            places = emit.intrinsic("smax", emit.sub(count(), exponent), I32(1))
            format_ = emit.select(is_plain, emit.unit.data(b"%.*f\0"), emit.unit.data(b"%.*e\0"))
            length = print_to(emit, buffer, format_, emit.select(is_plain, places, count()), value)
        emit.run(APPEND, context, buffer, length)
        emit.ret_void()

    return Routine(f"nadya.append_shortest.{type_}", VOID, [POINTER, llvm_type(type_)], body)


APPEND_FLOAT = Routine("nadya.append_float", VOID, [POINTER, DOUBLE], _append_float, PLAIN)
