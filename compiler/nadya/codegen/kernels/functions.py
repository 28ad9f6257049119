"""The LLVM functions of a kernel: one for the whole, and one for each loop that threads share.

An array is a `noalias` parameter where it can be, which hands on to LLVM what the checker has proved.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir as llvm

from nadya.codegen import ownership, runtime
from nadya.codegen.folding import known
from nadya.codegen.frame import Frame
from nadya.codegen.kernels.state import Copy, Memory, State, Variable
from nadya.codegen.layout import I1, I8, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.thread_pool import TASK_PARAMETERS, divide_up, run_chunks, thread_count
from nadya.codegen.views import check_shape, contiguous, element_count
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices, trees
from nadya.kernels.nodes import LARGEST_ON_STACK, LEAST_WORK_FOR_THREADS, Array, Create, Loop

_MOST_STACK_BYTES = 3 * LARGEST_ON_STACK
"""For each function. They nest at most four deep, well within the margin that every call leaves."""
_FEWEST_PIECES_PER_THREAD = 4


class Scratch:
    """Memory that is taken once for each call of a function, however often a loop in it needs it."""

    def __init__(self) -> None:
        self.stack_bytes = 0
        self.on_heap: list[Value] = []

    def create(self, state: State, create: Create) -> None:
        frame, array = state.frame, create.array
        size, extents = array.element.bits // 8, [state.index(indices.larger(extent, 0)) for extent in array.extents]
        needed = frame.mul(element_count(frame, [word(1), *extents]), word(size))
        room = min(LARGEST_ON_STACK, known(needed) or LARGEST_ON_STACK)
        room *= self.stack_bytes + room <= _MOST_STACK_BYTES and (known(needed) or room) <= room
        data = frame.slot(llvm.ArrayType(I8, room))
        data.align, self.stack_bytes = 64, self.stack_bytes + room
        if known(needed) is None or known(needed) > room:  # type: ignore[operator]
            heap, capacity = frame.slot(POINTER), frame.slot(I64)
            frame.prologue.store(NULL, heap)
            frame.prologue.store(word(room), capacity)
            with frame.if_then(frame.icmp_unsigned(">", needed, frame.get(I64, capacity)), likely=False):
                check_shape(frame, extents, size, create.span)
                frame.run(runtime.RELEASE, frame.get(POINTER, heap))
                frame.store(ownership.allocate(frame, needed, create.span), heap)
                frame.store(needed, capacity)
            taken = frame.get(POINTER, heap)
            data = frame.select(frame.equal(taken, NULL), data, taken)
            self.on_heap.append(heap)
        state.arrays[array] = dense(state, array, data)


def dense(state: State, array: Array, data: Value) -> Memory:
    extents = [state.index(extent) for extent in array.extents]
    return Memory(data, contiguous(state.frame, data, extents, array.element.bits // 8).strides[: len(extents)])


class Outlined(NamedTuple):
    function: Value
    arguments: list[Value]
    """After the context and the function's own."""


def outline(
    state: State, body: ir.Block, own: Sequence[Value], emit: Callable[[State, Scratch, Sequence[Value]], None]
) -> Outlined:
    """A function with parameters of these types, and then those for what the body uses of the state."""
    frame, effects = state.frame, trees.effects_of(body)
    used = [storage for storage in effects.touched if storage not in effects.declared]
    arrays = {array: state.arrays[array] for array in used if isinstance(array, Array)}
    scalars = {local: state.copies[0].scalars[local] for local in used if isinstance(local, ir.Local)}
    scalars = {
        local: frame.load(value.slot, typ=value.type)
        if isinstance(value, Variable) and local not in effects.writes
        else value
        for local, value in scalars.items()
    }
    symbols = {s: state.symbols[s] for s in trees.symbols_of(walk.nodes_in(body)) if s in state.symbols}
    passed = [memory.data for memory in arrays.values()]
    others = [*symbols.values(), *(value.slot if isinstance(value, Variable) else value for value in scalars.values())]
    others += [stride for memory in arrays.values() for stride in memory.strides]
    passed += {id(value): value for value in others if not isinstance(value, llvm.Constant)}.values()
    types = [POINTER, *own, *(value.type for value in passed)]
    function = frame.unit.define(f"kernel.{len(frame.module.globals)}", I32, types)
    parameters = function.args[1 + len(own) :]
    inner, scratch = State(frame.outlined(function, state.span), state.span), Scratch()
    inside = {id(value): parameter for value, parameter in zip(passed[len(arrays) :], parameters[len(arrays) :])}

    def within(value: Value) -> Value:
        return Variable(within(value.slot), value.type) if isinstance(value, Variable) else inside.get(id(value), value)

    # A wide load also reads the gaps of a strided subview, which another array may write.
    reads_gaps = any(array.step > 1 and array in effects.reads for array in arrays)
    for (array, memory), parameter in zip(arrays.items(), parameters):
        inner.arrays[array] = Memory(parameter, list(map(within, memory.strides)))
        if array.is_alone and not reads_gaps:
            parameter.add_attribute("noalias")
    inner.symbols = {symbol: within(value) for symbol, value in symbols.items()}
    inner.copies = [Copy({}, {local: within(value) for local, value in scalars.items()})]
    emit(inner, scratch, function.args[1 : 1 + len(own)])
    if inner.has_bypassed:  # Other threads see such stores in order only after a fence.
        with inner.frame.if_then(inner.frame.load(inner.has_bypassed, typ=I1)):
            inner.frame.external("llvm.x86.sse.sfence", VOID)
    for heap in scratch.on_heap:
        inner.frame.run(runtime.RELEASE, inner.frame.get(POINTER, heap))
    inner.frame.ret(runtime.OK)
    # A recursive caller would carry its scratch memory in each of its frames.
    function.attributes.add("noinline" if scratch.stack_bytes > 256 and not own else "alwaysinline")
    return Outlined(function, passed)


def share_out(state: State, loop: Loop, emit_range: Callable[[State, Scratch, Sequence[Value]], None]) -> None:
    """`emit_range` is given the bounds of some of the iterations."""
    assert loop.threads
    frame, grain = state.frame, word(loop.threads.grain)
    start, count = state.index(loop.start), state.index(indices.larger(loop.count, 0))
    function, arguments = outline(state, [loop], [I64, I64], emit_range)
    values = [start, count, *arguments]
    layout = llvm.LiteralStructType([value.type for value in values])

    task = frame.outlined(frame.unit.define(f"{function.name}.task", I32, TASK_PARAMETERS, ["noinline"]), loop.span)
    context, environment, *pieces = task.function.args
    own_start, own_count, *own = [
        task.get(t, task.member(environment, layout, at)) for at, t in enumerate(layout.elements)
    ]
    bounds = [task.add(own_start, task.intrinsic("smin", task.mul(piece, grain), own_count)) for piece in pieces]
    task.ret(task.call(function, [context, *bounds, *own]))

    environment = frame.slot(layout)
    for at, value in enumerate(values):
        frame.store(value, frame.member(environment, layout, at))
    total = divide_up(frame, frame.intrinsic("smax", count, word(1)), grain)
    is_large = frame.icmp_signed(">=", state.index(loop.threads.work), word(LEAST_WORK_FOR_THREADS))
    status = frame.slot(I32)
    with frame.if_else(frame.and_(is_large, _divides_well(frame, loop, total))) as (shared, alone):
        with shared:
            frame.store(run_chunks(frame, frame.context, task.function, environment, total), status)
        with alone:
            frame.store(frame.call(task.function, [frame.context, environment, word(0), total]), status)
    frame.pass_on_failure(frame.get(I32, status))


def _divides_well(frame: Frame, loop: Loop, pieces: Value) -> Value:
    """If not, a loop inside it does better."""
    if loop.is_parallel or not any(inner.threads for inner in trees.loops_in(loop.body)):
        return frame.equal(word(0), 0)
    threads = thread_count(frame)
    are_many = frame.icmp_unsigned(">=", pieces, frame.mul(threads, word(_FEWEST_PIECES_PER_THREAD)))
    return frame.or_(are_many, frame.equal(frame.urem(pieces, threads), 0))
