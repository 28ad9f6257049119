"""Emits a Part: a function that takes the locals that it shares, and whose status says how it was left."""

from collections.abc import Callable

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.cutting import Part
from nadya.codegen.frame import Frame, needing_no_slot
from nadya.codegen.layout import I32, Value, llvm_type

_FIRST_EXIT = 2
"""The status after OK and FAILED."""


def emit_part(frame: Frame, part: Part, emit_body: Callable[[Frame, Callable[[int], None]], None]) -> list[Value]:
    """`emit_body` is given a frame and the way to leave it by an exit. Gives whether each exit was taken."""
    values = {local: frame.registers[local] for local in (*part.copied, *part.addressed) if local in frame.registers}
    slots = {local: frame.slot_of(local) for local in (*part.copied, *part.addressed) if local not in values}
    passed = {local: value for local, value in values.items() if not isinstance(value, llvm.Constant)} | slots
    arguments = [frame.context, *passed.values()]
    name = f"part.{len(frame.module.globals)}"
    inner = frame.outlined(
        frame.unit.define(name, I32, [a.type for a in arguments], ["noinline"]), part.span, "part of"
    )
    received = values | dict(zip(passed, inner.function.args[1:]))

    # Memory that is not this frame's own may be another thread's too, so it is touched only where the text does.
    copied = [local for local in part.copied if isinstance(slots.get(local), llvm.AllocaInstr)]
    inner.slots = {local: received[local] for local in slots.keys() - set(copied)}
    inner.registers = dict.fromkeys(
        local for local in needing_no_slot(received.keys(), part.body) if local not in inner.slots
    )
    for local in values:
        inner.define(local, received[local])
    for local in copied:
        inner.define(local, inner.get(llvm_type(local.type), received[local]))

    status, end = inner.slot(I32, runtime.OK), inner.append_basic_block()

    def leave(exit_: int) -> None:
        inner.store(I32(_FIRST_EXIT + exit_), status)
        inner.branch(end)

    emit_body(inner, leave)
    if not inner.block.is_terminated:
        inner.branch(end)
    inner.position_at_end(end)
    for local in [local for local in copied if local not in inner.registers]:
        inner.put(received[local], inner.get(llvm_type(local.type), inner.slot_of(local)))
    inner.ret(inner.get(I32, status))

    outcome = frame.call(inner.function, arguments, tail="notail")  # As for a call that may recurse.
    with frame.if_then(frame.equal(outcome, runtime.FAILED), likely=False):
        frame.give_up()
    return [frame.equal(outcome, _FIRST_EXIT + exit_) for exit_ in range(len(part.exits))]
