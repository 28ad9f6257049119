"""Operations on numbers and bools."""

from llvmlite import ir as llvm

from nadya.codegen import floats
from nadya.codegen.folding import known
from nadya.codegen.frame import Frame
from nadya.codegen.layout import DOUBLE, FLOAT, I1, I8, I64, Value, like, llvm_type
from nadya.ir import failures
from nadya.ir import nodes as ir
from nadya.ir.floats import to_bytes
from nadya.ir.operations import COMPARISONS, PREDICATES, TRANSCENDENTALS, Op
from nadya.ir.types import BOOL, F32, IDX, Float, Integer, Scalar, Type

_WRAPPING = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.AND: "and_", Op.OR: "or_", Op.XOR: "xor"}


def constant(value: int | float, type_: Type) -> Value:
    if isinstance(type_, Float):
        return llvm_type(type_)(int.from_bytes(to_bytes(value, type_), "little") if type_.bits == 16 else float(value))
    return llvm_type(type_)(int(value))


def compute(frame: Frame, node: ir.Apply, operands: list[Value]) -> Value:
    op, source = node.op, node.operands[-1].type
    if op is Op.BITCAST:
        return frame.bitcast(operands[0], like(operands[0], llvm_type(node.type)))
    if op is Op.CAST:
        return _cast(frame, operands[0], source, node.type)
    if op is Op.SELECT or isinstance(source, Float):
        return select_or_compute_float(frame, op, source, operands)
    if op in COMPARISONS:
        result = (frame.icmp_signed if _is_signed(source) else frame.icmp_unsigned)(op.value, *operands)
    elif source is BOOL:
        result = getattr(frame, _WRAPPING[op])(*operands) if op in _WRAPPING else _flipped(frame, operands[0])
    else:
        result = _integer(frame, node, operands)
    return _as_bool(frame, result) if op in PREDICATES else result


def select_or_compute_float(frame: Frame, op: Op, source: Type, operands: list[Value]) -> Value:
    if op is Op.SELECT:
        return frame.select(frame.unequal(operands[0], 0), operands[1], operands[2])
    assert isinstance(source, Float)
    result = (frame.linkage.run_routine if op in TRANSCENDENTALS else floats.compute)(frame, op, source, operands)
    return _as_bool(frame, result) if op in PREDICATES else result


def _as_bool(frame: Frame, bit: Value) -> Value:
    return frame.zext(bit, like(bit, I8))


def _flipped(frame: Frame, truth: Value) -> Value:
    return frame.xor(truth, truth.type(1))


def resize(frame: Frame, value: Value, source: Type, number: Value) -> Value:
    assert isinstance(source, Scalar)
    if (type_ := like(value, number)) == value.type:
        return value
    if number.width < source.bits:
        return frame.trunc(value, type_)
    return frame.sext(value, type_) if _is_signed(source) else frame.zext(value, type_)


def _is_signed(type_: Type) -> bool:
    return isinstance(type_, Integer) and type_.is_signed


def _cast(frame: Frame, value: Value, source: Type, result: Type) -> Value:
    type_ = llvm_type(result)
    if source is result:
        return value
    if isinstance(source, Float):
        if isinstance(result, Float):
            return floats.convert(frame, value, source, result)
        value = floats.widen(frame, value, source)
        if result is BOOL:
            return _as_bool(frame, frame.fcmp_unordered("!=", value, value.type(0)))
        assert isinstance(result, Integer)
        return _saturated(frame, value, result)
    if isinstance(result, Float):
        number = like(value, FLOAT if result is F32 else DOUBLE)
        converted = (frame.sitofp if _is_signed(source) else frame.uitofp)(value, number)
        return converted if result is F32 else floats.from_double(frame, converted, result)
    return _as_bool(frame, frame.unequal(value, 0)) if result is BOOL else resize(frame, value, source, type_)


def _saturated(frame: Frame, value: Value, result: Integer) -> Value:
    """LLVM's `fptosi.sat` means the same, but takes a vector apart on x86."""
    wide = like(value, llvm.IntType(max(result.bits, 32)))
    converted = (frame.fptosi if result.is_signed or result.bits < 32 else frame.fptoui)(value, wide)
    lowest = frame.select(frame.fcmp_unordered("uno", value, value), wide(0), wide(result.minimum))
    converted = frame.select(frame.fcmp_ordered(">=", value, value.type(float(result.minimum))), converted, lowest)
    is_too_large = frame.fcmp_ordered(">=", value, value.type(float(result.maximum + 1)))
    return frame.trunc(frame.select(is_too_large, wide(result.maximum), converted), like(value, llvm_type(result)))


def _integer(frame: Frame, node: ir.Apply, operands: list[Value]) -> Value:
    op, x, y = node.op, operands[0], operands[-1]
    number, signed = x.type, _is_signed(node.type)
    is_checked = node.type is IDX and not node.proved

    def require_no_overflow(holds: Value) -> None:
        if is_checked:
            frame.check(holds, node.span, failures.overflow(op, len(operands)), *operands)

    match op:
        case Op.CONVERT:
            return _convert(frame, node, x)
        case Op.ADD | Op.SUB | Op.MUL if node.type is IDX:
            if is_checked:
                require_no_overflow(frame.not_(frame.overflows(_WRAPPING[op], x, y)))
            return getattr(frame, _WRAPPING[op])(x, y, flags=["nsw"])
        case Op.DIV | Op.REM:
            if not node.proved:
                frame.check(frame.unequal(y, 0), node.span, failures.DIVISION_BY_ZERO)
            if op is Op.DIV:
                require_no_overflow(
                    frame.or_(frame.unequal(x, IDX.minimum), frame.unequal(y, -1)) if is_checked else None
                )
            return _divide_signed(frame, op, x, y) if signed else (frame.udiv if op is Op.DIV else frame.urem)(x, y)
        case Op.SHL | Op.SHR:
            count = frame.and_(y, number(llvm_type(node.type).width - 1))
            if op is Op.SHR:
                return frame.ashr(x, count) if signed else frame.lshr(x, count)
            shifted = frame.shl(x, count)
            require_no_overflow(frame.equal(frame.ashr(shifted, count), x))
            return shifted
        case Op.NEG | Op.ABS:
            require_no_overflow(frame.unequal(x, IDX.minimum) if is_checked else None)
            return frame.neg(x) if op is Op.NEG else frame.intrinsic("abs", x, I1(0)) if signed else x
        case Op.MIN | Op.MAX:
            return frame.intrinsic(("s" if signed else "u") + op.value, x, y)
        case Op.INVERT:
            return frame.not_(x)
    return getattr(frame, _WRAPPING[op])(x, y)


def _divide_signed(frame: Frame, op: Op, x: Value, y: Value) -> Value:
    """Dividing the lowest value by -1 wraps in Nadya, but is undefined in LLVM."""
    if known(y) == 1:
        return x if op is Op.DIV else x.type(0)
    by_minus_one = frame.equal(y, -1)
    divisor = frame.select(by_minus_one, y.type(1), y)
    return frame.srem(x, divisor) if op is Op.REM else frame.select(by_minus_one, frame.neg(x), frame.sdiv(x, divisor))


def _convert(frame: Frame, node: ir.Apply, value: Value) -> Value:
    source, result = node.operands[0].type, node.type
    assert isinstance(source, Integer) and isinstance(result, Integer)
    lowest, highest = max(source.minimum, result.minimum), min(source.maximum, result.maximum)
    if not node.proved and (lowest, highest) != (source.minimum, source.maximum):
        wide = resize(frame, value, source, I64)
        fits = frame.icmp_unsigned("<=", frame.sub(wide, I64(lowest)), I64(highest - lowest))
        frame.check(fits, node.span, failures.does_not_fit(result.name), wide, unsigned=not source.is_signed)
    return resize(frame, value, source, llvm_type(result))
