"""Run-time support for memory and failure. Each call from the host has one context, which every function is passed.

The context lists every allocation, so a run-time error only has to return: the entry point frees what is left.
"""

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter, Routine, Unit
from nadya.codegen.layout import I1, I8, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.limits import MAX_RANK

CONTEXT = llvm.LiteralStructType([POINTER] * 5 + [I64] * 9 + [llvm.ArrayType(I64, 2 * MAX_RANK + 2)])
(
    _PREVIOUS,
    _NEXT,
    SEND,  # The host's callback: see nadya/native/host.py.
    TEXT,  # Output that is not yet sent, then any text that is being built.
    FILE,  # Of the failure. Null in the core library, until a call from outside it takes the blame.
    TEXT_LENGTH,
    TEXT_CAPACITY,
    TEXT_IS_TRUNCATED,
    OUTPUT_LENGTH,
    EAGER_LINES,
    STACK_LIMIT,
    LINE,  # Where the failure is. It stays -1 if the host asked to stop.
    COLUMN,
    LAST_TICK,  # Of the clock, when a loop last listened for signals.
    FAILURE_VALUES,
) = range(15)
WHERE = FILE, LINE, COLUMN

OK, FAILED = I32(0), I32(1)

# An allocation's header lies just before its data: two links, and the address that malloc gave.
HEADER_BYTES = 24
_ALIGNMENT = 64
_HUGE_PAGES_FROM = 4 << 20
_PAGE, _MADV_HUGEPAGE = 4096, 14


def field(emit: Emitter, context: Value, index: int) -> Value:
    return emit.member(context, CONTEXT, index)


def get_field(emit: Emitter, context: Value, index: int) -> Value:
    return emit.get(CONTEXT.elements[index], field(emit, context, index))


def new_context(emit: Emitter, send: Value, eager_lines: Value, stack_limit: Value) -> Value:
    context = emit.slot(CONTEXT)
    values = {_PREVIOUS: context, _NEXT: context, SEND: send, TEXT: NULL, FILE: NULL, EAGER_LINES: eager_lines}
    values |= {STACK_LIMIT: stack_limit, LINE: word(-1)}
    for index in range(FAILURE_VALUES):
        emit.put(field(emit, context, index), values.get(index, word(0)))
    return context


def _link(emit: Emitter, header: Value, index: int) -> Value:
    return emit.offset(header, index, POINTER)


def _allocate(emit: Emitter, context: Value, size: Value) -> None:
    """Null if there is no memory."""
    block = emit.external("malloc", POINTER, emit.add(size, word(HEADER_BYTES + _ALIGNMENT)))
    with emit.if_then(emit.equal(block, NULL), likely=False):
        emit.ret(NULL)
    data = _aligned(emit, emit.offset(block, HEADER_BYTES), _ALIGNMENT)
    with emit.if_then(emit.icmp_unsigned(">=", size, word(_HUGE_PAGES_FROM)), likely=False):
        # Without this, the page faults of a large result cost more than computing it.
        length = emit.sub(size, word(_PAGE))
        emit.external("madvise", I32, _aligned(emit, data, _PAGE), length, I32(_MADV_HUGEPAGE))
    _enlist(emit, context, data, block)


def _allocate_small(emit: Emitter, context: Value, size: Value) -> None:
    """For what needs only the alignment of a word."""
    block = emit.external("malloc", POINTER, emit.add(size, word(HEADER_BYTES)))
    with emit.if_then(emit.equal(block, NULL), likely=False):
        emit.ret(NULL)
    _enlist(emit, context, emit.offset(block, HEADER_BYTES), block)


def _reallocate(emit: Emitter, context: Value, data: Value, size: Value) -> None:
    """Of bytes that need no alignment. Null if there is no memory, and then the old ones are freed.

    Sizes are rounded up to three binary digits, so that growing by little seldom moves anything.
    """
    old = emit.run(DETACH, data)
    lead = emit.sub(emit.ptrtoint(data, I64), emit.ptrtoint(old, I64))
    needed = emit.add(lead, size)
    low_digits = emit.lshr(word(-1), emit.add(emit.intrinsic("ctlz", needed, I1(0)), word(3)))
    block = emit.external("realloc", POINTER, old, emit.add(emit.or_(needed, low_digits), word(1)))
    with emit.if_then(emit.equal(block, NULL), likely=False):
        emit.external("free", VOID, old)
        emit.ret(NULL)
    _enlist(emit, context, emit.offset(block, lead), block)


def _enlist(emit: Emitter, context: Value, data: Value, block: Value) -> None:
    header, first = emit.offset(data, -HEADER_BYTES), get_field(emit, context, _NEXT)
    for index, value in enumerate((context, first, block)):
        emit.put(_link(emit, header, index), value)
    emit.put(_link(emit, first, _PREVIOUS), header)
    emit.put(_link(emit, context, _NEXT), header)
    emit.ret(data)


def _aligned(emit: Emitter, pointer: Value, alignment: int) -> Value:
    return emit.offset(pointer, emit.and_(emit.neg(emit.ptrtoint(pointer, I64)), word(alignment - 1)))


def _detach(emit: Emitter, data: Value) -> None:
    """Take an allocation off the list, and give what to pass to `free`: null for a literal or what was moved."""
    with emit.if_then(emit.equal(data, NULL)):
        emit.ret(NULL)
    header = emit.offset(data, -HEADER_BYTES)
    previous, following, block = (emit.get(POINTER, _link(emit, header, index)) for index in range(3))
    with emit.if_then(emit.unequal(block, NULL)):
        emit.put(_link(emit, previous, _NEXT), following)
        emit.put(_link(emit, following, _PREVIOUS), previous)
    emit.ret(block)


def block_of(emit: Emitter, data: Value) -> Value:
    """What to pass to `free`, for an allocation that is off the list."""
    return emit.get(POINTER, _link(emit, emit.offset(data, -HEADER_BYTES), 2))


def _release(emit: Emitter, data: Value) -> None:
    emit.external("free", VOID, emit.run(DETACH, data))
    emit.ret_void()


def has_allocations(emit: Emitter, context: Value) -> Value:
    return emit.unequal(get_field(emit, context, _NEXT), context)


def hand_over_allocations(emit: Emitter, context: Value, heir: Value) -> None:
    """There must be at least one."""
    first, last, theirs = (
        get_field(emit, context, _NEXT),
        get_field(emit, context, _PREVIOUS),
        get_field(emit, heir, _NEXT),
    )
    for before, after in (heir, first), (last, theirs):
        emit.put(_link(emit, before, _NEXT), after)
        emit.put(_link(emit, after, _PREVIOUS), before)


def release_all(emit: Emitter, context: Value) -> Value:
    """Whether anything was left."""
    any_left = has_allocations(emit, context)
    if ALLOCATE.name in emit.module.globals or ALLOCATE_SMALL.name in emit.module.globals:
        with emit.repeat(lambda: has_allocations(emit, context)):
            emit.run(RELEASE, emit.offset(get_field(emit, context, _NEXT), HEADER_BYTES))
    return any_left


def static_allocation(unit: Unit, content: bytes | Value) -> Value:
    """Constant data that can be owned like any other, since its empty header says that freeing it does nothing."""
    if isinstance(content, bytes):
        header = unit.data(bytes(HEADER_BYTES) + content).get_reference()
    else:
        header = unit.constant(
            llvm.Constant.literal_struct([llvm.ArrayType(I8, HEADER_BYTES)(None), content])
        ).get_reference()
    return llvm.FormattedConstant(POINTER, f"getelementptr (i8, ptr {header}, i64 {HEADER_BYTES})")


# Its result is not `noalias`: memory is freed through the list, so LLVM would think that the data outlives a release.
ALLOCATE = Routine("nadya.allocate", POINTER, [POINTER, I64], _allocate)
ALLOCATE_SMALL = Routine("nadya.allocate_small", POINTER, [POINTER, I64], _allocate_small)
REALLOCATE = Routine("nadya.reallocate", POINTER, [POINTER, POINTER, I64], _reallocate)
DETACH = Routine("nadya.detach", POINTER, [POINTER], _detach)
RELEASE = Routine("nadya.release", VOID, [POINTER], _release)
