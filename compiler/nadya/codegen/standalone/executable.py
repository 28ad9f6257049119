"""C's `main`, which runs a program as `nadya run` does."""

from collections.abc import Callable

from nadya.codegen import runtime
from nadya.codegen.emitter import Emitter, Routine, Unit
from nadya.codegen.layout import I8, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.standalone import process
from nadya.codegen.thread_pool import start_thread
from nadya.errors import RUN_TIME_ERROR, WRONG_CALL
from nadya.native.host import EAGER_LINES, EVERY_LINE


def emit_main(unit: Unit, call: Callable[[Emitter, list[Value]], Value], most_threads: int) -> None:
    """`call` is given the context and the place for the result, and gives the status."""
    run = Emitter(unit, unit.define("nadya.run", POINTER, [POINTER]))
    (exit_status,) = run.function.args
    is_terminal = run.unequal(run.external("isatty", I32, I32(1)), 0)
    eager_lines = run.select(is_terminal, word(EVERY_LINE), word(EAGER_LINES))
    context = process.begin_call(run, _SEND_AT_ONCE, eager_lines, most_threads, is_library=False)
    with run.if_then(run.unequal(call(run, [context, exit_status]), runtime.OK)):
        run.put(exit_status, I32(RUN_TIME_ERROR))
    process.end_call(run, context)
    run.ret(NULL)

    emit = process.export(unit, "main", I32, [I32, POINTER])
    _keep_arguments(emit, *emit.function.args)
    status = emit.slot(I32)
    if unit.checks_stack:  # A recursion gets the room that `nadya run` gives it.
        with emit.if_then(start_thread(emit, thread := emit.slot(I64), emit.opaque(run.function), status)):
            emit.external("pthread_join", I32, emit.get(I64, thread), NULL)
            emit.ret(emit.get(I32, status))
    emit.call(run.function, [status])
    emit.ret(emit.get(I32, status))


def _keep_arguments(emit: Emitter, count: Value, words: Value) -> None:
    """Each but the first, with its zero byte, in the frame of `main`."""
    count, total = emit.intrinsic("usub.sat", emit.zext(count, I64), word(1)), emit.slot(I64, word(0))

    def for_each(use: Callable[[Value, Value, Value], object]) -> None:
        emit.put(total, word(0))
        with emit.count(count, emit.as_written()) as position:
            argument = emit.get(POINTER, emit.offset(words, emit.add(position, word(1)), POINTER))
            length = emit.add(emit.external("strlen", I64, argument), word(1))
            use(before := emit.get(I64, total), argument, length)
            emit.put(total, emit.add(before, length))

    for_each(lambda *_: None)
    text = emit.scratch(I8, emit.get(I64, total))
    for_each(lambda before, argument, length: emit.copy_bytes(emit.offset(text, before), argument, length))
    kept = process.arguments(emit)
    emit.put(kept, emit.pack(kept.value_type, [text, emit.get(I64, total)]))


def _send_at_once(emit: Emitter, message: Value) -> None:
    """The program does its own batching."""
    status, output = emit.run(process.SEND, message), process.stream(emit, "stdout")
    emit.external("fflush", I32, output)
    with emit.if_then(emit.unequal(emit.external("ferror", I32, output), 0)):
        emit.external("perror", VOID, emit.unit.data(b"standard output\0"))
        emit.external("exit", VOID, I32(WRONG_CALL))
    emit.ret(status)


_SEND_AT_ONCE = Routine("nadya.send_at_once", I32, [POINTER], _send_at_once)
