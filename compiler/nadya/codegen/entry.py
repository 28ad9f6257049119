"""The one exported function, which nadya/native/host.py calls and describes."""

from collections.abc import Iterator
from itertools import count

from llvmlite import ir as llvm

from nadya.codegen import runtime, text_runtime
from nadya.codegen.emitter import Emitter, Unit
from nadya.codegen.layout import I32, I64, POINTER, VOID, Value, llvm_type, word
from nadya.ir import nodes as ir
from nadya.ir.types import STRING, Reference, Type, leaves
from nadya.native.host import ENTRY_SYMBOL, LEAKED


def emit_entry(unit: Unit, function: ir.Function, callee: Value) -> None:
    entry = llvm.Function(unit.module, llvm.FunctionType(I32, [POINTER, POINTER, I64, I64]), ENTRY_SYMBOL)
    words, *host = entry.args
    emit = Emitter(unit, entry)
    context = runtime.new_context(emit, *host)
    inputs = (emit.offset(words, position, I64) for position in count())
    arguments = [_take_argument(emit, local.type, inputs) for local in function.parameters]
    result = emit.slot(llvm_type(function.result.type))
    status = emit.call(callee, [context, result, *arguments])
    succeeded = emit.equal(status, runtime.OK)
    with emit.if_then(succeeded):
        value = emit.get(llvm_type(function.result.type), result)
        for position, part in enumerate(_give_result(emit, value, function.result.type)):
            emit.put(emit.offset(words, position, I64), part)
    leaked = emit.and_(runtime.release_all(emit, context), succeeded)
    if text_runtime.APPEND.name in unit.module.globals:
        send_text(emit, context)
    emit.ret(emit.select(leaked, I32(LEAKED), status))


def _take_argument(emit: Emitter, type_: Type, inputs: Iterator[Value]) -> Value:
    lent_string = isinstance(type_, Reference) and type_.target is STRING
    layout = llvm_type(STRING if lent_string else type_)
    if not isinstance(layout, llvm.LiteralStructType):
        return emit.get(layout, next(inputs))
    value = emit.pack(layout, [emit.get(part, next(inputs)) for part in layout.elements])
    return emit.slot(layout, value) if lent_string else value


def _give_result(emit: Emitter, value: Value, type_: Type) -> list[Value]:
    given = []
    for fields, leaf in leaves(type_):
        part = emit.extract_value(value, list(fields)) if fields else value
        parts = emit.unpack(part) if isinstance(part.type, llvm.LiteralStructType) else [part]
        given += [*parts, emit.run(runtime.DETACH, parts[0])] if leaf.owns_memory else parts
    return given


def send_text(emit: Emitter, context: Value) -> None:
    """The rest of the output, and any failure."""
    text, printed, length, file, line, column = (
        runtime.get_field(emit, context, index)
        for index in (runtime.TEXT, runtime.OUTPUT_LENGTH, runtime.TEXT_LENGTH, *runtime.WHERE)
    )
    with emit.if_then(emit.unequal(printed, 0)):
        text_runtime.send_output(emit, context)
    with emit.if_then(emit.icmp_signed(">=", line, word(0))):
        text_runtime.send(emit, context, emit.offset(text, printed), emit.sub(length, printed), file, line, column)
    emit.external("free", VOID, text)
