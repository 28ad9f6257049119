"""Run-time support for text: printing, `toStr`, `repr` and the messages of failures all build it in one buffer."""

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import I1, I8, I32, I64, NULL, POINTER, VOID, Value, llvm_type, word
from nadya.codegen.runtime import field, get_field
from nadya.ir.failures import OUT_OF_MEMORY
from nadya.ir.types import STRING
from nadya.native.host import ASKS_FOR_ARGUMENTS, IS_OUTPUT

SIGNED_MARK, UNSIGNED_MARK = "\x01", "\x02"
"""In a failure's message, where the next value goes."""

_STRING = llvm_type(STRING)
MESSAGE = llvm.LiteralStructType([POINTER, I64, POINTER, I64, I64])
_BUFFERED_BYTES = 1 << 13
_LONGEST_NUMBER = 400  # The largest f64 has 309 digits before the point.


def append_literal(emit: Emitter, context: Value, text: str) -> None:
    content = text.encode()
    emit.run(APPEND, context, emit.unit.data(content), word(len(content)))


def send(emit: Emitter, context: Value, *parts: Value) -> Value:
    return _send(emit, context, emit.slot(MESSAGE, emit.pack(MESSAGE, parts)))


def _send(emit: Emitter, context: Value, message: Value) -> Value:
    return emit.call_at(get_field(emit, context, runtime.SEND), I32, message)


def ask_for_arguments(emit: Emitter, context: Value) -> list[Value]:
    """Their text and its length."""
    message = emit.slot(MESSAGE, emit.pack(MESSAGE, [NULL, word(0), NULL, word(ASKS_FOR_ARGUMENTS), word(0)]))
    _send(emit, context, message)
    return emit.unpack(emit.get(_STRING, message))


def send_output(emit: Emitter, context: Value) -> Value:
    """Nonzero if the host wants the program to stop."""
    text, length = get_field(emit, context, runtime.TEXT), get_field(emit, context, runtime.OUTPUT_LENGTH)
    return send(emit, context, text, length, NULL, word(IS_OUTPUT), word(0))


def _append(emit: Emitter, context: Value, source: Value, count: Value) -> None:
    length = get_field(emit, context, runtime.TEXT_LENGTH)
    needed = emit.add(length, count)
    with emit.if_then(emit.icmp_unsigned(">=", needed, get_field(emit, context, runtime.TEXT_CAPACITY))):
        capacity = emit.add(emit.add(needed, needed), word(256))
        grown = emit.external("realloc", POINTER, get_field(emit, context, runtime.TEXT), capacity)
        with emit.if_then(emit.equal(grown, NULL)):
            emit.put(field(emit, context, runtime.TEXT_IS_TRUNCATED), word(1))
            emit.ret_void()
        emit.put(field(emit, context, runtime.TEXT), grown)
        emit.put(field(emit, context, runtime.TEXT_CAPACITY), capacity)
    emit.copy_bytes(emit.offset(get_field(emit, context, runtime.TEXT), length), source, count)
    emit.put(field(emit, context, runtime.TEXT_LENGTH), needed)
    emit.ret_void()


def _end_line(emit: Emitter, context: Value, *where: Value) -> None:
    """Make what has been built into a line of output."""
    append_literal(emit, context, "\n")
    with emit.if_then(_is_truncated(emit, context)):
        message = OUT_OF_MEMORY.encode()
        emit.run(FAIL, context, *where, emit.unit.data(message), word(len(message)), word(0), word(0))
        emit.ret(runtime.FAILED)
    length = get_field(emit, context, runtime.TEXT_LENGTH)
    emit.put(field(emit, context, runtime.OUTPUT_LENGTH), length)
    eager_lines = get_field(emit, context, runtime.EAGER_LINES)
    with emit.if_then(emit.and_(emit.equal(eager_lines, 0), emit.icmp_unsigned("<", length, word(_BUFFERED_BYTES)))):
        emit.ret(runtime.OK)
    emit.put(field(emit, context, runtime.EAGER_LINES), emit.intrinsic("usub.sat", eager_lines, word(1)))
    status = send_output(emit, context)
    for index in (runtime.TEXT_LENGTH, runtime.OUTPUT_LENGTH):
        emit.put(field(emit, context, index), word(0))
    emit.ret(status)


def _is_truncated(emit: Emitter, context: Value) -> Value:
    return emit.unequal(get_field(emit, context, runtime.TEXT_IS_TRUNCATED), 0)


def _join(emit: Emitter, context: Value, left: Value, left_length: Value, right: Value, right_length: Value) -> None:
    """A new string, whose bytes are null if there is no memory."""
    length = emit.add(left_length, right_length)
    data = emit.run(runtime.ALLOCATE, context, length)
    with emit.if_then(emit.unequal(data, NULL)):
        emit.copy_bytes(data, left, left_length)
        emit.copy_bytes(emit.offset(data, left_length), right, right_length)
    emit.ret(emit.pack(_STRING, [data, length]))


def _extend(emit: Emitter, context: Value, left: Value, left_length: Value, right: Value, right_length: Value) -> None:
    """As `_join`, but it takes over the left string, which may also be the right one."""
    with emit.if_then(emit.equal(runtime.block_of(emit, left), NULL)):
        emit.ret(emit.run(JOIN, context, left, left_length, right, right_length))
    length, is_doubled = emit.add(left_length, right_length), emit.equal(left, right)
    data = emit.run(runtime.REALLOCATE, context, left, length)
    with emit.if_then(emit.unequal(data, NULL)):
        emit.copy_bytes(emit.offset(data, left_length), emit.select(is_doubled, data, right), right_length)
    emit.ret(emit.pack(_STRING, [data, length]))


def _take_text(emit: Emitter, context: Value) -> None:
    """What has been built, as a string like that of `_join`."""
    with emit.if_then(_is_truncated(emit, context)):
        emit.ret(_STRING(None))
    start = get_field(emit, context, runtime.OUTPUT_LENGTH)
    text = emit.offset(get_field(emit, context, runtime.TEXT), start)
    length = emit.sub(get_field(emit, context, runtime.TEXT_LENGTH), start)
    emit.put(field(emit, context, runtime.TEXT_LENGTH), start)
    emit.ret(emit.run(JOIN, context, text, length, text, word(0)))


def print_to(emit: Emitter, buffer: Value, format_: str | Value, *values: Value) -> Value:
    format_ = emit.unit.data(format_.encode() + b"\0") if isinstance(format_, str) else format_
    return emit.zext(emit.external("snprintf", I32, buffer, word(_LONGEST_NUMBER), format_, *values, fixed=3), I64)


def number_buffer(emit: Emitter) -> Value:
    return emit.slot(llvm.ArrayType(I8, _LONGEST_NUMBER))


def _append_integer(emit: Emitter, context: Value, value: Value, is_signed: Value) -> None:
    buffer = number_buffer(emit)
    format_ = emit.select(is_signed, emit.unit.data(b"%lld\0"), emit.unit.data(b"%llu\0"))
    emit.run(APPEND, context, buffer, print_to(emit, buffer, format_, value))
    emit.ret_void()


def locate_failure(emit: Emitter, context: Value, *where: Value) -> None:
    for index, value in zip(runtime.WHERE, where):
        emit.put(field(emit, context, index), value)


def _take_blame(emit: Emitter, context: Value, *where: Value) -> None:
    """A failure in the core library is reported at the call that led into it."""
    has_failed = emit.icmp_signed(">=", get_field(emit, context, runtime.LINE), word(0))
    with emit.if_then(emit.and_(has_failed, emit.equal(get_field(emit, context, runtime.FILE), NULL))):
        locate_failure(emit, context, *where)
    emit.ret_void()


def _fail(
    emit: Emitter, context: Value, file: Value, line: Value, column: Value, message: Value, length: Value, *first: Value
) -> None:
    """Record a failure, whose values after the first two are in the context. Any unfinished text is dropped."""
    for position, value in enumerate(first):
        emit.put(emit.offset(field(emit, context, runtime.FAILURE_VALUES), position, I64), value)
    locate_failure(emit, context, file, line, column)
    emit.put(field(emit, context, runtime.TEXT_LENGTH), get_field(emit, context, runtime.OUTPUT_LENGTH))
    next_value = emit.slot(POINTER, field(emit, context, runtime.FAILURE_VALUES))
    with emit.count(length) as position:
        at = emit.offset(message, position)
        byte = emit.get(I8, at)
        with emit.if_else(emit.icmp_unsigned("<=", byte, I8(ord(UNSIGNED_MARK)))) as (is_mark, is_text):
            with is_mark:
                pointer = emit.get(POINTER, next_value)
                emit.run(APPEND_INTEGER, context, emit.get(I64, pointer), emit.equal(byte, ord(SIGNED_MARK)))
                emit.put(next_value, emit.offset(pointer, 1, I64))
            with is_text:
                emit.run(APPEND, context, at, word(1))
    emit.ret_void()


# These run once for each number or line, next to a call of libc, so optimising them would only cost compile time.
PLAIN = ("noinline", "optnone")
APPEND = Routine("nadya.append", VOID, [POINTER, POINTER, I64], _append, PLAIN)
APPEND_INTEGER = Routine("nadya.append_integer", VOID, [POINTER, I64, I1], _append_integer, PLAIN)
END_LINE = Routine("nadya.end_line", I32, [POINTER, POINTER, I64, I64], _end_line, PLAIN)
JOIN = Routine("nadya.join", _STRING, [POINTER, POINTER, I64, POINTER, I64], _join)
EXTEND = Routine("nadya.extend", _STRING, JOIN.parameters, _extend, PLAIN)
TAKE_TEXT = Routine("nadya.take_text", _STRING, [POINTER], _take_text, PLAIN)
TAKE_BLAME = Routine("nadya.take_blame", VOID, [POINTER, POINTER, I64, I64], _take_blame, (*PLAIN, "cold"))
FAIL = Routine("nadya.fail", VOID, [POINTER, POINTER, I64, I64, POINTER, I64, I64, I64], _fail, (*PLAIN, "cold"))
