"""Lets Python handle a signal, such as Ctrl-C's, in a loop that may never end.

Every so many turns the loop looks at the clock, and a few times a second it sends the host an empty output.
"""

import platform

from llvmlite import ir as llvm

from nadya.codegen import runtime, text_runtime
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I32, I64, NULL, POINTER, Value, word
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Float

_BRIEF = ir.Let | ir.Assign | ir.If | ir.Scope | ir.Break | ir.Continue | ir.Return | ir.Drop | low.Check
_BRIEF_TURNS, _OTHER_TURNS = 4096, 64
_TIME = llvm.LiteralStructType([I64, I64])
_CLOCK_MONOTONIC_COARSE, _TICK_BITS = 6, 27
_SYS_GETTID = 186 if platform.machine() == "x86_64" else 178
_TOWARDS_THE_BOUND = {Op.LT: Op.ADD, Op.LE: Op.ADD, Op.GT: Op.SUB, Op.GE: Op.SUB}


def begin_loop(frame: Frame, body: ir.Block) -> Value:
    """Gives the block that each turn starts at, and goes on from there."""
    head = frame.append_basic_block()
    if not frame.unit.hears_signals or _counts_to_a_bound(body):
        frame.branch(head)
        frame.position_at_end(head)
        return head
    turns = word(_BRIEF_TURNS if all(isinstance(s, _BRIEF) for s in walk.statements(body)) else _OTHER_TURNS)
    left = frame.slot(I64, turns)
    frame.branch(head)
    frame.position_at_end(head)
    frame.store(fewer := frame.sub(frame.get(I64, left), word(1)), left)
    with frame.if_then(frame.equal(fewer, 0), likely=False):
        frame.store(turns, left)
        frame.pass_on_failure(frame.run(_LISTEN, frame.context))
    return head


def _counts_to_a_bound(body: ir.Block) -> bool:
    """Such a `while` is taken to end, since a call in it would keep LLVM from vectorising or unrolling it."""
    match body:
        case [
            ir.If(condition=ir.Apply(op=test, operands=[tested, bound]), then=[], otherwise=[ir.Break()]),
            *middle,
            ir.Assign(place=ir.Place(local=counter, steps=[]), value=ir.Apply(op=step, operands=[before, amount])),
        ] if _TOWARDS_THE_BOUND.get(test) is step and walk.local_read_by(before) is counter:
            if isinstance(amount, ir.Const) and not (isinstance(amount.value, int) and amount.value > 0):
                return False
            inner, used = list(walk.statements(middle)), {p.local for p in walk.places([tested, bound, amount])}
            assigned = {s.place.local for s in inner if isinstance(s, ir.Assign) and not s.place.is_view}
            is_plain = all(isinstance(s, _BRIEF) and not isinstance(s, ir.Continue) for s in inner)
            is_tested = any(place.local is counter for place in walk.places([tested]))
            is_steady = not assigned & used and not any(place.local is counter for place in walk.places([amount]))
            return is_plain and is_tested and is_steady and not isinstance(counter.type, Float)
    return False


def _listen(emit: Emitter, context: Value) -> None:
    """Python handles signals only on the process's first thread. Inside a shared loop, that has no way to send."""
    emit.external("clock_gettime", I32, I32(_CLOCK_MONOTONIC_COARSE), time := emit.slot(_TIME))
    seconds, nanoseconds = emit.unpack(emit.get(_TIME, time))
    tick = emit.lshr(emit.add(emit.mul(seconds, word(10**9)), nanoseconds), word(_TICK_BITS))
    last = runtime.get_field(emit, context, runtime.LAST_TICK)
    emit.put(runtime.field(emit, context, runtime.LAST_TICK), tick)
    can_send = emit.unequal(runtime.get_field(emit, context, runtime.SEND), NULL)
    with emit.if_then(emit.and_(can_send, emit.and_(emit.unequal(last, 0), emit.unequal(last, tick)))):
        thread = emit.trunc(emit.external("syscall", I64, word(_SYS_GETTID), fixed=1), I32)
        with emit.if_then(emit.equal(thread, emit.external("getpid", I32))):
            emit.ret(text_runtime.send(emit, context, NULL, word(0), NULL, word(-1), word(0)))
    emit.ret(runtime.OK)


_LISTEN = Routine("nadya.listen", I32, [POINTER], _listen, ("noinline", "optnone", "cold"))
