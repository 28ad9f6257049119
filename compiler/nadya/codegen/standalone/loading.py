"""What a compiled file does when it is loaded and unloaded: it chooses its version, and readies or ends its threads."""

from collections.abc import Sequence

from llvmlite import ir as llvm

from nadya.codegen import thread_pool
from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.layout import I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.standalone.cpu_choice import choose_version
from nadya.codegen.thread_pool import uses_threads
from nadya.targets import Target

_MASK_WORDS = 128
_OUTSIDE_ORDINARY_CONSTRUCTORS = 101


def emit_start_and_end(unit: Unit, targets: Sequence[Target]) -> None:
    """Last, when it is known whether any loop is parallel."""
    if uses_threads(unit) or len(targets) > 1:
        start = Emitter(unit, unit.define("nadya.load", VOID, []))
        if len(targets) > 1:
            choose_version(start, targets)
        hooks = {".init_array": start.function}
        if uses_threads(unit):
            hooks[".fini_array"] = _prepare_threads(start)
        start.ret_void()
        _register(unit, hooks)
    thread_pool.emit_own_pool(unit)


def default_threads(emit: Emitter) -> Value:
    return emit.unit.variable("nadya.default_threads", I64, initial=word(1))


def _register(unit: Unit, hooks: dict[str, Value]) -> None:
    """By their sections. llvmlite would put `llvm.global_ctors` into `.ctors`, which lld leaves and nothing runs."""
    entries = []
    for section, function in hooks.items():
        entries.append(unit.variable(f"nadya{section}", function.type, initial=function))
        entries[-1].section = f"{section}.{_OUTSIDE_ORDINARY_CONSTRUCTORS:05}"
    kept = llvm.ArrayType(POINTER, len(entries))(entries)
    unit.variable("llvm.compiler.used", kept.type, "appending", kept).section = "llvm.metadata"


def _prepare_threads(emit: Emitter) -> Value:
    """Gives the function that undoes it. Not every linker's start-up files would remove a `pthread_atfork` handler."""
    unit, owner = emit.unit, default_threads(emit)
    emit.put(default_threads(emit), _count_threads(emit))
    emit.external("__register_atfork", I32, NULL, NULL, unit.routine(thread_pool.START_AFRESH), owner)
    end = Emitter(unit, unit.define("nadya.unload", VOID, []))
    end.run(thread_pool.STOP)
    end.external("__cxa_finalize", VOID, owner)
    end.ret_void()
    return end.function


def _count_threads(emit: Emitter) -> Value:
    """NADYA_THREADS if it is a positive number, or else the CPUs that the process may use."""
    mask_type = llvm.ArrayType(I64, _MASK_WORDS)
    mask, count = emit.slot(mask_type, mask_type(None)), emit.slot(I64, word(0))
    emit.external("sched_getaffinity", I32, I32(0), word(8 * _MASK_WORDS), mask)
    with emit.count(word(_MASK_WORDS), emit.as_written()) as position:
        cpus = emit.intrinsic("ctpop", emit.get(I64, emit.offset(mask, position, I64)))
        emit.put(count, emit.add(emit.get(I64, count), cpus))
    text = emit.external("getenv", POINTER, emit.unit.data(b"NADYA_THREADS\0"))
    with emit.if_then(emit.unequal(text, NULL)):
        number = emit.external("strtol", I64, text, NULL, I32(10))
        emit.put(count, emit.select(emit.icmp_signed(">", number, word(0)), number, emit.get(I64, count)))
    return emit.intrinsic("umax", emit.get(I64, count), word(1))
