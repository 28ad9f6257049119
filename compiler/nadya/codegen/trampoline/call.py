"""The trampoline itself: a built-in function that calls by the first plan that its arguments fit."""

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.emitter import Emitter, Routine, Unit
from nadya.codegen.layout import I1, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.text_runtime import MESSAGE
from nadya.codegen.trampoline.arguments import TAKE_ARGUMENTS
from nadya.codegen.trampoline.objects import Table, error_is_set, imported
from nadya.codegen.trampoline.results import GIVE_RESULT
from nadya.native import plans
from nadya.native.host import EVERY_LINE, FAILED, IS_OUTPUT
from nadya.native.plans import Plan

# `METH_VARARGS | METH_KEYWORDS`. It is reached through an object's `__call__`, which has made the tuple already.
_METHOD_FLAGS = 0x3


def emit_trampoline() -> str:
    unit = Unit()
    fields = [unit.data(b"call\0"), unit.routine(_DISPATCH), I32(_METHOD_FLAGS), NULL]
    definition = llvm.Constant.literal_struct(fields)
    llvm.GlobalVariable(unit.module, definition.type, plans.METHOD_SYMBOL).initializer = definition
    return str(unit.module)


def _dispatch(emit: Emitter, state: Value, values: Value, named: Value) -> None:
    def of_state(position: int) -> Value:
        return emit.external("PyTuple_GetItem", POINTER, state, word(position))

    candidate, result = emit.slot(POINTER, emit.external("PyLong_AsVoidPtr", POINTER, of_state(0))), emit.slot(POINTER)
    with emit.if_then(emit.unequal(named, NULL), likely=False):
        has_keywords = emit.unequal(emit.external("PyDict_Size", I64, named), 0)
        emit.put(candidate, emit.select(has_keywords, NULL, emit.get(POINTER, candidate)))
    with emit.repeat(lambda: emit.unequal(emit.get(POINTER, candidate), NULL)):
        plan = Table(emit, Plan, emit.get(POINTER, candidate))
        with emit.if_then(emit.run(_TRY_PLAN, plan.address, values, result)):
            emit.ret(emit.get(POINTER, result))
        emit.put(candidate, plan["next"])
    emit.ret(emit.external("PyObject_Call", POINTER, of_state(1), values, named))


def _try_plan(emit: Emitter, plan_address: Value, values: Value, result: Value) -> None:
    """Whether the values fit. If so, `result` is set: to null if there is an exception."""
    plan = Table(emit, Plan, plan_address)
    words = emit.scratch(I64, plan["word_count"])
    with emit.if_then(emit.not_(emit.run(TAKE_ARGUMENTS, plan_address, values, words))):
        emit.ret(I1(0))
    emit.put(result, NULL)
    thread, name = imported(emit, plans.THREAD_SYMBOL), imported(emit, plans.STACK_LIMIT_NAME_SYMBOL)
    boxed_limit = emit.external("PyObject_GetAttr", POINTER, thread, name)
    with emit.if_then(emit.equal(boxed_limit, NULL), likely=False):
        emit.ret(I1(1))
    stack_limit = emit.external("PyLong_AsSize_t", I64, boxed_limit)
    emit.external("Py_DecRef", VOID, boxed_limit)
    thread_state = emit.external("PyEval_SaveThread", POINTER)
    status = emit.call_at(plan["entry"], I32, words, emit.unit.routine(_SEND), word(EVERY_LINE), stack_limit)
    emit.external("PyEval_RestoreThread", VOID, thread_state)
    with emit.if_then(emit.unequal(status, FAILED), likely=True):
        emit.put(result, emit.run(GIVE_RESULT, plan_address, words))
        # The program can outlive an exception, if a signal's came while it asked for its arguments.
        with emit.if_then(error_is_set(emit), likely=False):
            emit.external("Py_DecRef", VOID, emit.get(POINTER, result))
            emit.put(result, NULL)
    emit.ret(I1(1))


def _send(emit: Emitter, message: Value) -> None:
    """Only the calling thread sends, so the first exception can wait in its state until the entry point returns."""
    lock_state = emit.external("PyGILState_Ensure", I32)
    with emit.if_then(emit.not_(error_is_set(emit))):
        text, length, _, line, _ = emit.unpack(emit.get(MESSAGE, message))
        with emit.if_else(emit.and_(emit.equal(line, IS_OUTPUT), emit.unequal(length, 0))) as (output, other):
            with output:  # Reading a message in Python takes several times as long as printing it.
                content = emit.external("PyBytes_FromStringAndSize", POINTER, text, length)
                _call_python(emit, plans.WRITER_SYMBOL, b"N", content)
            with other:
                _call_python(emit, plans.RECEIVER_SYMBOL, b"K", message)
    status = emit.select(error_is_set(emit), runtime.FAILED, runtime.OK)
    emit.external("PyGILState_Release", VOID, lock_state)
    emit.ret(status)


def _call_python(emit: Emitter, symbol: str, conversion: bytes, argument: Value) -> None:
    function, conversions = imported(emit, symbol), emit.unit.data(conversion + b"\0")
    answer = emit.external("PyObject_CallFunction", POINTER, function, conversions, argument, fixed=2)
    emit.external("Py_DecRef", VOID, answer)


_DISPATCH = Routine("nadya.dispatch", POINTER, [POINTER, POINTER, POINTER], _dispatch)
_TRY_PLAN = Routine("nadya.try_plan", I1, [POINTER, POINTER, POINTER], _try_plan)
_SEND = Routine("nadya.send", I32, [POINTER], _send)
