"""Emits a Part: a function that takes the locals that it shares, and whose status says how it was left."""

from collections.abc import Callable

from llvmlite import ir as llvm

from nadya.codegen import runtime
from nadya.codegen.cutting import Part
from nadya.codegen.frame import Frame, needing_no_slot
from nadya.codegen.layout import I32, Value, llvm_type
from nadya.ir import nodes as ir

_FIRST_EXIT = 2
"""The status after OK and FAILED."""


def emit_part(
    frame: Frame,
    part: Part,
    emit_body: Callable[[Frame, Callable[[int], None]], None],
    emit_jump: Callable[[ir.Statement], None],
) -> None:
    """`emit_body` is given a frame and the way to leave it by an exit."""
    values = {local: frame.in_register(local) for local in (*part.copied, *part.addressed) if local in frame.registers}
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
    ways_out: list[tuple[Value, int | None]] = []

    def leave(exit_: int | None) -> None:
        ways_out.append((inner.block, exit_))
        if exit_ is not None:
            inner.store(I32(_FIRST_EXIT + exit_), status)
        inner.branch(end)

    emit_body(inner, leave)
    if not inner.block.is_terminated:
        leave(None)
    inner.position_at_end(end)
    for local in [local for local in copied if local not in inner.registers]:
        inner.put(received[local], inner.get(llvm_type(local.type), inner.slot_of(local)))
    inner.ret(inner.get(I32, status))

    outcome = frame.call(inner.function, arguments, tail="notail")  # As for a call that may recurse.
    with frame.if_then(frame.equal(outcome, runtime.FAILED), likely=False):
        frame.give_up()
    # A way on that the part never takes would lead to the uses of a value that only another branch defines.
    reached = _reached_blocks(inner.function)
    taken = {exit_ for block, exit_ in ways_out if block in reached}
    for exit_, jump in enumerate(part.exits):
        if exit_ in taken:
            with frame.if_then(frame.equal(outcome, _FIRST_EXIT + exit_)):
                emit_jump(jump)
    if None not in taken:
        frame.unreachable()
        frame.position_at_end(frame.append_basic_block())


def _reached_blocks(function: Value) -> set[Value]:
    reached, pending = set(), function.blocks[:1]
    while pending:
        if (block := pending.pop()) not in reached:
            reached.add(block)
            pending += [target for target in block.terminator.operands if isinstance(target, llvm.Block)]
    return reached
