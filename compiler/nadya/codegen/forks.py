"""Emits a Fork: its body becomes a function of its own, which the thread pool calls for each chunk."""

from collections.abc import Callable

from llvmlite import ir as llvm

from nadya.codegen import places, runtime
from nadya.codegen.frame import Frame, needing_no_slot
from nadya.codegen.layout import I32, I64, POINTER, Value, llvm_type, word
from nadya.codegen.thread_pool import FORK, TASK_PARAMETERS, locked
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Tensor


def emit_fork(frame: Frame, fork: ir.Fork, bounds: list[Value], emit_block: Callable[[Frame, ir.Block], None]) -> None:
    """`bounds` are the start, stop, step and count."""
    copied, shared = _captures(fork)
    values = [word(0), *bounds, *[places.load(frame, ir.whole(local)) for local in copied], *map(frame.slot_of, shared)]
    layout = llvm.LiteralStructType([I64] * 5 + [llvm_type(local.type) for local in copied] + [POINTER] * len(shared))
    task = frame.unit.define(f"chunk.{len(frame.module.globals)}", I32, TASK_PARAMETERS)
    _, environment, first, end = task.args

    inner = Frame(frame.unit, task, frame.linkage)
    inner.registers = dict.fromkeys(needing_no_slot([*copied, fork.first, fork.end], [*fork.body, *fork.merge]))
    members = enumerate(layout.elements[1:], 1)
    start, stop, step, count, *captured = [
        inner.get(type_, inner.member(environment, layout, at)) for at, type_ in members
    ]
    for local, value in zip(copied, captured):
        inner.define(local, value)
    inner.slots |= zip(shared, captured[len(copied) :])
    inner.define(fork.first, inner.add(start, inner.mul(first, step)))
    inner.define(fork.end, inner.select(inner.equal(end, count), stop, inner.add(start, inner.mul(end, step))))
    emit_block(inner, fork.body)
    if fork.merge:
        with locked(inner, environment):
            emit_block(inner, fork.merge)
    inner.ret(runtime.OK)

    environment = frame.slot(layout, frame.pack(layout, values))
    frame.pass_on_failure(frame.run(FORK, frame.context, task, environment, bounds[-1]))


def _captures(fork: ir.Fork) -> tuple[list[ir.Local], list[ir.Local]]:
    """The outer locals that each chunk gets its own bits of, and those that it needs the address of.

    The race check lets no iteration replace what an outer local owns, so only a scalar in one can change.
    """
    statements = list(walk.statements([*fork.body, *fork.merge]))
    defined = {fork.first, fork.end, *map(walk.defined_local, statements)}
    defined.update(
        index for statement in statements if isinstance(statement, ir.BlockedSum) for index in statement.indices
    )
    is_shared: dict[ir.Local, bool] = {}
    for node in (node for statement in statements for node in walk.descendants(statement)):
        if isinstance(node, ir.Place):
            is_shared.setdefault(node.local, node.local.role is ir.Role.CONSTANT)
        elif isinstance(node, ir.Assign) or (isinstance(node, ir.Borrow) and node.exclusive):
            may_change = node.place.is_direct and not isinstance(node.place.type, Tensor)
            is_shared[node.place.local] = may_change or is_shared.get(node.place.local, False)
    outer = [local for local in is_shared if local not in defined]
    return [local for local in outer if not is_shared[local]], [local for local in outer if is_shared[local]]
