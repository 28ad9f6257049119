"""What a call of a compiled file needs of its process: output, the stack's limit, threads, and a place for errors."""

from collections.abc import Sequence

from llvmlite import ir as llvm

from nadya.codegen import runtime, thread_pool
from nadya.codegen.emitter import Emitter, Routine, Unit
from nadya.codegen.entry import send_text
from nadya.codegen.layout import I8, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.runtime import get_field
from nadya.codegen.standalone.loading import default_threads
from nadya.codegen.text_runtime import MESSAGE
from nadya.codegen.thread_pool import uses_threads
from nadya.errors import RUN_TIME_ERROR
from nadya.limits import MAX_ERROR_BYTES, MAX_THREADS
from nadya.native.host import ASKS_FOR_ARGUMENTS, STACK_MARGIN

FREE, SET_ERROR_HANDLER, SET_THREADS, SETTINGS = INTERFACE = (
    "nadya_free",
    "nadya_set_error_handler",
    "nadya_set_threads",
    "nadya_settings_1",
)
"""All are weak, so the libraries of one program share one of each. The number changes with the settings' layout."""

_SETTINGS = llvm.LiteralStructType([POINTER, POINTER, I64])
_HANDLER, _USER_DATA, _THREADS = range(3)
_ERROR = llvm.LiteralStructType([POINTER, I64, I64, POINTER])
_PAIR = llvm.LiteralStructType([I64, I64])


def export(unit: Unit, name: str, result: Value, parameters: Sequence[Value], is_weak: bool = False) -> Emitter:
    """An exception may pass through it, from an error handler."""
    function = unit.define(name, result, parameters)
    function.linkage = "weak" * is_weak
    function.attributes.discard("nounwind")
    return Emitter(unit, function)


def emit_interface(unit: Unit) -> None:
    emit = export(unit, FREE, VOID, [POINTER], is_weak=True)
    (result,) = emit.function.args
    with emit.if_then(emit.unequal(result, NULL)), emit.if_then(emit.unequal(data := emit.get(POINTER, result), NULL)):
        emit.external("free", VOID, runtime.block_of(emit, data))
        emit.put(result, NULL)
    emit.ret_void()

    emit = export(unit, SET_ERROR_HANDLER, VOID, [POINTER, POINTER], is_weak=True)
    for index, value in zip((_HANDLER, _USER_DATA), emit.function.args):
        emit.put(_setting(emit, index), value)
    emit.ret_void()

    emit = export(unit, SET_THREADS, VOID, [I32], is_weak=True)
    count = emit.sext(emit.intrinsic("smax", emit.function.args[0], I32(0)), I64)
    emit.atomic_rmw("xchg", _setting(emit, _THREADS), count, "monotonic")
    emit.ret_void()


def begin_call(emit: Emitter, send: Routine, eager_lines: Value, most_threads: int, is_library: bool) -> Value:
    """Gives the context."""
    if uses_threads(emit.unit):
        chosen = emit.load_atomic(_setting(emit, _THREADS), "monotonic", 8, typ=I64) if is_library else word(0)
        count = emit.select(emit.equal(chosen, 0), emit.get(I64, default_threads(emit)), chosen)
        thread_pool.set_thread_count(emit, emit.intrinsic("umin", count, word(min(most_threads, MAX_THREADS))))
    stack_limit = word(0)
    if emit.unit.checks_stack:  # Asking is slow, so each thread that calls a library remembers its stack.
        stack_limit = emit.run(_STACK_LIMIT, _own_stack(emit) if is_library else emit.slot(_PAIR, _PAIR(None)))
    return runtime.new_context(emit, emit.unit.routine(send), eager_lines, stack_limit)


def end_call(emit: Emitter, context: Value) -> None:
    """Frees what is left, and prints any failure."""
    with emit.if_then(emit.or_(runtime.has_allocations(emit, context), _has_text(emit, context)), likely=False):
        emit.run(_CLEAN_UP, context)


def report_failure(emit: Emitter, context: Value) -> None:
    """In the place of `end_call`. All memory is freed before the handler runs, so it need not return."""
    function = emit.unit.routine(_REPORT)
    function.attributes.discard("nounwind")
    emit.call(function, [context])


def stream(emit: Emitter, name: str) -> Value:
    return emit.get(POINTER, emit.unit.variable(name, POINTER, "external"))


def arguments(emit: Emitter) -> Value:
    """Where their text and its length are kept. A library has none."""
    return emit.unit.variable("nadya.arguments", llvm.LiteralStructType([POINTER, I64]))


def _has_text(emit: Emitter, context: Value) -> Value:
    has_failed = emit.icmp_signed(">=", get_field(emit, context, runtime.LINE), word(0))
    return emit.or_(has_failed, emit.unequal(get_field(emit, context, runtime.TEXT), NULL))


def _setting(emit: Emitter, index: int) -> Value:
    return emit.member(emit.unit.variable(SETTINGS, _SETTINGS, "weak"), _SETTINGS, index)


def _own_stack(emit: Emitter) -> Value:
    variable = emit.unit.variable("nadya.stack", _PAIR)
    variable.storage_class = "thread_local"
    return emit.intrinsic("threadlocal.address", variable)


def _stack_limit(emit: Emitter, known: Value) -> None:
    """`known` is the lowest address and the size, or zeros. Of a coroutine's stack nothing is known."""
    lowest_at, size_at = (emit.member(known, _PAIR, index) for index in range(2))
    with emit.if_then(emit.equal(emit.get(I64, size_at), 0), likely=False):
        attributes, thread = emit.slot(llvm.ArrayType(I64, 16)), emit.external("pthread_self", I64)
        with emit.if_then(emit.equal(emit.external("pthread_getattr_np", I32, thread, attributes), 0)):
            emit.external("pthread_attr_getstack", I32, attributes, lowest_at, size_at)
            emit.external("pthread_attr_destroy", I32, attributes)
    lowest, size = emit.unpack(emit.get(_PAIR, known))
    is_on_it = emit.icmp_unsigned("<", emit.sub(emit.ptrtoint(emit.slot(I8), I64), lowest), size)
    margin = emit.intrinsic("umin", word(STACK_MARGIN), emit.udiv(size, word(2)))
    emit.ret(emit.select(is_on_it, emit.add(lowest, margin), word(0)))


def _send(emit: Emitter, message: Value) -> None:
    """As nadya/native/host.py describes it. Output goes to `stdout`, in order with what the host prints there."""
    text, length, file, line, column = emit.unpack(emit.get(MESSAGE, message))
    with emit.if_then(emit.equal(line, ASKS_FOR_ARGUMENTS)):
        emit.put(message, emit.get(arguments(emit).value_type, arguments(emit)))
        emit.ret(runtime.OK)
    with emit.if_then(emit.icmp_signed("<", line, word(0))):
        emit.external("fwrite", I64, text, word(1), length, stream(emit, "stdout"))
        emit.ret(runtime.OK)
    emit.external("fflush", I32, stream(emit, "stdout"))
    errors, format_ = stream(emit, "stderr"), emit.unit.data(b"%s:%lld:%lld: error: \0")
    emit.external("fprintf", I32, errors, format_, file, line, column, fixed=2)
    emit.external("fwrite", I64, text, word(1), length, errors)
    emit.external("fputc", I32, I32(ord("\n")), errors)
    emit.ret(runtime.OK)


def _clean_up(emit: Emitter, context: Value) -> None:
    runtime.release_all(emit, context)
    send_text(emit, context)
    emit.ret_void()


def _report(emit: Emitter, context: Value) -> None:
    handler, user_data = (emit.get(POINTER, _setting(emit, index)) for index in (_HANDLER, _USER_DATA))
    with emit.if_then(emit.equal(handler, NULL)):
        emit.run(_CLEAN_UP, context)
        emit.external("exit", VOID, I32(RUN_TIME_ERROR))
        emit.unreachable()
    text, printed, length, *where = (
        get_field(emit, context, index)
        for index in (runtime.TEXT, runtime.OUTPUT_LENGTH, runtime.TEXT_LENGTH, *runtime.WHERE)
    )
    message = emit.slot(llvm.ArrayType(I8, MAX_ERROR_BYTES + 1))
    length = emit.intrinsic("umin", emit.sub(length, printed), word(MAX_ERROR_BYTES))
    emit.copy_bytes(message, emit.offset(text, printed), length)
    emit.put(emit.offset(message, length), I8(0))
    emit.put(runtime.field(emit, context, runtime.LINE), word(-1))
    emit.run(_CLEAN_UP, context)
    emit.call_at(handler, VOID, emit.slot(_ERROR, emit.pack(_ERROR, [*where, message])), user_data)
    emit.ret_void()


SEND = Routine("nadya.send", I32, [POINTER], _send)
_STACK_LIMIT = Routine("nadya.stack_limit", I64, [POINTER], _stack_limit)
_CLEAN_UP = Routine("nadya.clean_up", VOID, [POINTER], _clean_up)
_REPORT = Routine("nadya.report", VOID, [POINTER], _report, ("noinline", "cold"))
