"""Words as Python values. Each routine gives null if Python has no memory, and then frees the blocks it was given."""

from collections.abc import Iterator
from contextlib import contextmanager

from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import DOUBLE, FLOAT, I8, I32, I64, NULL, POINTER, VOID, Value, word
from nadya.codegen.trampoline.objects import (
    WRITEABLE,
    Table,
    each,
    each_slot,
    error_is_set,
    imported,
    words_from,
)
from nadya.native import plans
from nadya.native.plans import Plan, Slot


def _give_result(emit: Emitter, plan_address: Value, words: Value) -> None:
    plan = Table(emit, Plan, plan_address)
    with emit.if_then(emit.equal(plan["gives_tuple"], 0)):
        emit.ret(emit.run(_GIVE_PART, plan["results"], words))
    # The parts come first, so that each block has an owner whatever fails.
    count = plan["result_count"]
    parts, result = emit.scratch(POINTER, count), emit.slot(POINTER, NULL)
    with each_slot(emit, plan["results"], count) as (position, slot):
        emit.put(emit.offset(parts, position, POINTER), emit.run(_GIVE_PART, slot.address, words))
    with emit.if_then(emit.not_(error_is_set(emit))):
        emit.put(result, emit.external("PyTuple_New", POINTER, count))
    tuple_ = emit.get(POINTER, result)
    with each(emit, count) as position:
        part = emit.get(POINTER, emit.offset(parts, position, POINTER))
        with emit.if_else(emit.equal(tuple_, NULL)) as (failed, succeeded):
            with failed:
                emit.external("Py_DecRef", VOID, part)
            with succeeded:
                emit.external("PyTuple_SetItem", I32, tuple_, position, part)
    emit.ret(tuple_)


def _give_part(emit: Emitter, slot_address: Value, words: Value) -> None:
    slot = Table(emit, Slot, slot_address)
    source = words_from(emit, words, slot)

    @contextmanager
    def case(kind: int) -> Iterator[None]:
        with emit.if_then(emit.equal(slot["kind"], kind)):
            yield

    with case(plans.NOTHING):
        emit.ret(emit.external("Py_NewRef", POINTER, imported(emit, "_Py_NoneStruct")))
    with case(plans.BOOLEAN):
        emit.ret(emit.external("PyBool_FromLong", POINTER, emit.zext(emit.get(I8, source), I64)))
    with case(plans.SINGLE):
        emit.ret(emit.external("PyFloat_FromDouble", POINTER, emit.fpext(emit.get(FLOAT, source), DOUBLE)))
    with case(plans.DOUBLE):
        emit.ret(emit.external("PyFloat_FromDouble", POINTER, emit.get(DOUBLE, source)))
    with case(plans.ARRAY):
        _give_array(emit, slot, source)
    unused_bits = emit.sub(word(64), emit.mul(slot["item_bytes"], word(8)))
    in_high_bits = emit.shl(emit.get(I64, source), unused_bits)
    with case(plans.SIGNED):
        emit.ret(emit.external("PyLong_FromLongLong", POINTER, emit.ashr(in_high_bits, unused_bits)))
    emit.ret(emit.external("PyLong_FromUnsignedLongLong", POINTER, emit.lshr(in_high_bits, unused_bits)))


def _give_array(emit: Emitter, slot: Table, source: Value) -> None:
    """Its base is a capsule that frees the block. NumPy takes over the references to that and to the dtype."""
    data, extents = emit.get(POINTER, source), emit.offset(source, 1, I64)
    block = emit.get(POINTER, emit.offset(extents, slot["rank"], I64))
    # A constant has no block, and a capsule's pointer may not be null. Its context may.
    owner = emit.external("PyCapsule_New", POINTER, slot.address, NULL, emit.unit.routine(_FREE_BLOCK))
    with emit.if_then(emit.equal(owner, NULL), likely=False):
        emit.external("free", VOID, block)
        emit.ret(NULL)
    emit.external("PyCapsule_SetContext", I32, owner, block)
    type_, dtype = imported(emit, plans.ARRAY_TYPE_SYMBOL), emit.external("Py_NewRef", POINTER, slot["dtype"])
    rank = emit.trunc(slot["rank"], I32)
    array = emit.external(
        plans.NEW_ARRAY_SYMBOL, POINTER, type_, dtype, rank, extents, NULL, data, I32(WRITEABLE), NULL
    )
    with emit.if_then(emit.equal(array, NULL), likely=False):
        emit.external("Py_DecRef", VOID, owner)
        emit.ret(NULL)
    emit.external(plans.SET_BASE_SYMBOL, I32, array, owner)  # It cannot fail for a new array.
    emit.ret(array)


def _free_block(emit: Emitter, capsule: Value) -> None:
    emit.external("free", VOID, emit.external("PyCapsule_GetContext", POINTER, capsule))
    emit.ret_void()


GIVE_RESULT = Routine("nadya.give_result", POINTER, [POINTER, POINTER], _give_result)
_GIVE_PART = Routine("nadya.give_part", POINTER, [POINTER, POINTER], _give_part)
_FREE_BLOCK = Routine("nadya.free_block", VOID, [POINTER], _free_block)
