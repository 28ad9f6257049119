"""Loads and stores of a kernel. A store never touches an element between its own, which may be another subview's."""

from functools import cache, partial, reduce

from llvmlite import ir as llvm

from nadya.codegen import vectors
from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.folding import known
from nadya.codegen.kernels.state import Copy, State
from nadya.codegen.layout import I1, I32, I64, POINTER, VOID, Value, like, llvm_type, suffix_of, word
from nadya.ir import types
from nadya.ir.operations import Op
from nadya.kernels import costs, indices
from nadya.kernels.nodes import LINE_BYTES, Adjoin, Array, Indices, Load, Prefetch, Put
from nadya.regions.symbolic import Value as Index
from nadya.regions.symbolic import variable

_READ_INTO_ALL_CACHES = 0, 3, 1


def load(state: State, node: Load, copy: Copy) -> Value:
    frame, at = state.frame, _own(node.indices, copy)
    mask = (state.vector and state.vector.mask) if node.always_exists else copy.mask
    key = node.array, (at, node.type, id(mask))
    if key not in state.loaded and not _load_transposed(state, node, at, mask):
        state.loaded[key] = _load(state, node, at, mask)
    value = state.loaded[key]
    return frame.canonical_bool(value) if node.type is types.BOOL else value


def store_all(state: State, node: Put, values: list[Value]) -> None:
    """One value for each copy."""
    frame, array, vector, pairs = state.frame, node.array, state.vector, list(zip(values, state.copies))
    size = array.element.bits // 8
    is_whole = vector and vector.width * size >= LINE_BYTES and not any(copy.mask for copy in state.copies)
    if not (node.excess and is_whole and _elements(_step(state, array, node.indices), size) == 1):
        for value, copy in pairs:
            _store(state, node, value, copy)
        return
    if not state.has_bypassed:
        state.has_bypassed = frame.slot(I1)
        frame.prologue.store(I1(0), state.has_bypassed)
    stores = [(address(state, array, _own(node.indices, copy)), state.in_lanes(value)) for value, copy in pairs]
    bits = reduce(frame.or_, [frame.ptrtoint(pointer, I64) for pointer, _ in stores])
    is_large = frame.unequal(state.apply(Op.GE, types.BOOL, types.I64, [state.index(node.excess), word(0)]), 0)
    with frame.if_else(frame.and_(is_large, frame.equal(frame.and_(bits, word(LINE_BYTES - 1)), 0))) as (
        around,
        through,
    ):
        with around:
            frame.store(I1(1), state.has_bypassed)
            for pointer, value in stores:
                frame.store(value, pointer, LINE_BYTES).set_metadata("nontemporal", frame.module.add_metadata([I32(1)]))
        with through:
            for pointer, value in stores:
                frame.put(pointer, value)
    state.loaded = {key: found for key, found in state.loaded.items() if key[0].is_alone}


def prefetch(state: State, node: Prefetch) -> None:
    frame, size, vector = state.frame, node.array.element.bits // 8, state.vector
    if node.array not in state.arrays:  # A loop that threads share is given only those that it touches.
        return
    for line in range(0, vector.width * size if vector and not vector.mask else 0, LINE_BYTES):
        pointer = frame.offset(address(state, node.array, node.indices), line)
        frame.external("llvm.prefetch.p0", VOID, pointer, *map(I32, _READ_INTO_ALL_CACHES))


def adjoin(state: State, node: Adjoin) -> Value:
    frame, holds = state.frame, I1(1)
    for array, *steps in node.steps:
        long, short = (state.offset(step, state.arrays[array].strides) for step in steps)
        holds = frame.and_(holds, frame.equal(long, frame.mul(short, state.index(node.count))))
    return frame.zext(holds, I64)


def skew_of(state: State, array: Array, at: Indices, unit: int) -> Value:
    """How many elements there are from this one to the next multiple of `unit` bytes."""
    frame = state.frame
    short = frame.and_(frame.neg(frame.ptrtoint(address(state, array, at), I64)), word(unit - 1))
    return frame.udiv(short, word(array.element.bits // 8))


def _store(state: State, node: Put, value: Value, copy: Copy) -> None:
    frame, array, at, mask = state.frame, node.array, _own(node.indices, copy), copy.mask
    state.loaded = {key: found for key, found in state.loaded.items() if key[0] is not array and key[0].is_alone}
    pointer = address(state, array, at)
    if not state.vector:
        frame.put(pointer, value)
        return
    value, width, size = state.in_lanes(value), state.vector.width, array.element.bits // 8
    step = _step(state, array, at)
    apart = _elements(step, size)
    if apart == 1:
        _store_adjacent(frame, pointer, value, mask)
    elif apart == -1:
        backwards = range(width - 1, -1, -1)
        flipped = [vector and vectors.shuffled(frame, vector, backwards) for vector in (value, mask)]
        _store_adjacent(frame, frame.offset(pointer, (1 - width) * size), *flipped)
    elif apart and 1 < apart <= costs.LONGEST_STEP and frame.linkage.target.can_mask(array.element.bits):
        spread = vectors.shuffled(frame, value, [lane // apart % width for lane in range(_span(apart, width))])
        _store_adjacent(frame, pointer, spread, _spread(frame, mask or vectors.all_lanes(width), apart))
    elif step is None or known(step) is not None:
        _scatter(frame, _pointers(state, array, at), value, mask or vectors.all_lanes(width))
    else:
        frame.run(_storing(value.type, size), pointer, step, value, mask or vectors.all_lanes(width))


def address(state: State, array: Array, at: Indices) -> Value:
    """Of the first lane."""
    pointer, strides = state.arrays[array]
    for offset in state.offsets(at, strides):
        pointer = state.once("offset", partial(state.frame.offset, pointer, offset), [pointer, offset])
    return pointer


def _own(at: Indices, copy: Copy) -> Indices:
    return tuple([indices.replaced(index, copy.shifts) for index in at]) if copy.shifts else at


def _step(state: State, array: Array, at: Indices) -> Value:
    """The bytes from one lane's element to the next one's, if they are the same for all."""
    assert state.vector
    slopes = [slope for index in at if (slope := indices.slope(index, state.vector.counter)) is not None]
    return state.offset(slopes, state.arrays[array].strides) if len(slopes) == len(at) else None


def _elements(step: Value, size: int) -> int | None:
    bytes_ = None if step is None or (bits := known(step)) is None else types.I64.wrap(bits)
    return bytes_ // size if bytes_ is not None and bytes_ % size == 0 else None


def _load(state: State, node: Load, at: Indices, mask: Value) -> Value:
    frame, array, number = state.frame, node.array, llvm_type(node.type)
    pointer, size = address(state, array, at), array.element.bits // 8
    if not (state.vector and indices.mentions(at, [state.vector.counter])):
        if node.always_exists and array.is_alone:
            return state.load_once(array, node.type, lambda: frame.get(number, pointer), pointer)
        if mask and not node.always_exists:
            pointer = frame.select(vectors.any_lane(frame, mask), pointer, frame.unit.data(bytes(8)))
        return frame.get(number, pointer)
    width, step = state.vector.width, _step(state, array, at)
    vector, apart = llvm.VectorType(number, width), _elements(step, size)
    if apart == 1:
        return _load_adjacent(frame, vector, pointer, mask)
    repeated = costs.as_repeated(at, state.vector.counter)
    if repeated and not mask and known(state.arrays[array].strides[-1]) == size:
        return _load_repeated(state, array, at, vector, *repeated)
    if apart == -1:
        backwards = range(width - 1, -1, -1)
        flipped = mask and vectors.shuffled(frame, mask, backwards)
        return vectors.shuffled(
            frame, _load_adjacent(frame, vector, frame.offset(pointer, (1 - width) * size), flipped), backwards
        )
    if apart and 1 < apart <= costs.LONGEST_STEP and not mask:
        # The last piece is moved back, so that nothing beyond the last lane's element is read.
        starts = [piece * width - (apart - 1) * (piece == apart - 1) for piece in range(apart)]
        pieces = [frame.get(vector, frame.offset(pointer, start * size)) for start in starts]
        lanes = [lane * apart + (apart - 1) * (lane * apart >= (apart - 1) * width) for lane in range(width)]
        return vectors.shuffled(frame, vectors.joined(frame, pieces + pieces[:1] * (apart == 3)), lanes)
    if apart and 1 < apart <= costs.LONGEST_STEP and frame.linkage.target.can_mask(array.element.bits):
        wide = _load_adjacent(frame, llvm.VectorType(number, _span(apart, width)), pointer, _spread(frame, mask, apart))
        return vectors.shuffled(frame, wide, range(0, apart * width, apart))
    if (
        step is None
        or known(step) is not None
        or (not mask and state.vector.width > frame.linkage.target.vector_bits // 8 // size)
    ):
        return _gather(frame, vector, _pointers(state, array, at), mask or vectors.all_lanes(width))
    return frame.run(_loading(vector, size), pointer, step, mask or vectors.all_lanes(width))


def _load_repeated(state: State, array: Array, at: Indices, vector: Value, dividend: Index, divisor: int) -> Value:
    """Each element goes to several lanes. Which ones is fixed if the first lane starts a run, as it usually does."""
    frame, width, pointer = state.frame, vector.count, address(state, array, at)
    run, result = min(divisor, width), frame.slot(vector)
    starts_run = frame.equal(frame.and_(state.index(dividend), word(types.I64.minimum + run - 1)), 0)
    with frame.if_else(starts_run) as (whole, gathered):
        with whole:
            elements = frame.get(llvm.VectorType(vector.element, width // run), pointer)
            frame.store(vectors.shuffled(frame, elements, [lane // run for lane in range(width)]), result)
        with gathered, state.region():
            frame.store(_gather(frame, vector, _pointers(state, array, at), vectors.all_lanes(width)), result)
    return frame.load(result, typ=vector)


def _load_transposed(state: State, node: Load, at: Indices, mask: Value) -> bool:
    """For all the copies at once, if there are as many as lanes, and each lane's elements lie side by side."""
    vector, array, size = state.vector, node.array, node.array.element.bits // 8
    if not (vector and state.jammed and state.jammed[1] == vector.width and mask is vector.mask and node.always_exists):
        return False
    row, count = state.jammed
    if not indices.mentions(at, [vector.counter]) or not costs.is_transposable(array, at, row, vector.counter):
        return False
    step, is_adjacent = _step(state, array, at), known(state.arrays[array].strides[-1]) == size
    if not is_adjacent or costs.is_stretched(at) or _elements(step, size) == 1 or at != node.indices:
        return False
    frame, pointer, rows = state.frame, address(state, array, at), []
    for lane in range(count):
        own = frame.intrinsic("smin", word(lane), frame.sub(vector.left, word(1))) if mask else word(lane)
        rows.append(
            frame.get(llvm.VectorType(llvm_type(node.type), count), frame.offset(pointer, frame.mul(own, step)))
        )
    for shift, column in enumerate(vectors.transposed(frame, rows)):
        shifted = tuple([indices.replaced(index, {row: variable(row) + shift}) for index in at])
        state.loaded[array, (shifted, node.type, id(mask))] = column
    return True


def _span(apart: int, width: int) -> int:
    return width << (apart - 1).bit_length()


def _spread(emit: Emitter, mask: Value, apart: int) -> Value:
    width = mask.type.count
    lanes = [width if lane % apart else min(lane // apart, width) for lane in range(_span(apart, width))]
    return vectors.shuffled(emit, mask, lanes, mask.type(None))


def _pointers(state: State, array: Array, at: Indices) -> Value:
    data, strides = state.arrays[array]
    return _at_offsets(state.frame, data, state.in_lanes(state.offset(at, strides, in_all_lanes=True)))


def _at_offsets(emit: Emitter, pointer: Value, offsets: Value) -> Value:
    pointers = emit.offset(pointer, offsets)
    pointers.type = like(offsets, POINTER)
    return pointers


def _load_adjacent(emit: Emitter, vector: Value, pointer: Value, mask: Value) -> Value:
    if not mask:
        return emit.get(vector, pointer)
    return emit.external(f"llvm.masked.load.{suffix_of(vector)}.p0", vector, pointer, mask, vector(None))


def _store_adjacent(emit: Emitter, pointer: Value, value: Value, mask: Value) -> None:
    if mask:
        emit.external(f"llvm.masked.store.{suffix_of(value.type)}.p0", VOID, value, pointer, mask)
    else:
        emit.put(pointer, value)


def _gather(emit: Emitter, vector: Value, pointers: Value, mask: Value) -> Value:
    name = f"llvm.masked.gather.{suffix_of(vector)}.{suffix_of(pointers.type)}"
    return emit.external(name, vector, pointers, mask, vector(None))


def _scatter(emit: Emitter, pointers: Value, value: Value, mask: Value) -> None:
    emit.external(
        f"llvm.masked.scatter.{suffix_of(value.type)}.{suffix_of(pointers.type)}", VOID, value, pointers, mask
    )


def _stepping(emit: Emitter, pointer: Value, step: Value, width: int) -> Value:
    return _at_offsets(emit, pointer, emit.mul(vectors.splat(emit, step, width), vectors.counting(I64, width)))


@cache
def _loading(vector: Value, size: int) -> Routine:
    """For a step that is known only at run time. It is often that of a row, or of a broadcast."""

    def body(emit: Emitter, pointer: Value, step: Value, mask: Value) -> None:
        with emit.if_then(emit.equal(step, size)):
            emit.ret(_load_adjacent(emit, vector, pointer, mask))
        with emit.if_then(emit.and_(emit.equal(step, 0), vectors.any_lane(emit, mask))):
            emit.ret(vectors.splat(emit, emit.get(vector.element, pointer), vector.count))
        emit.ret(_gather(emit, vector, _stepping(emit, pointer, step, vector.count), mask))

    parameters = [POINTER, I64, llvm.VectorType(I1, vector.count)]
    return Routine(f"nadya.load.{suffix_of(vector)}", vector, parameters, body, ["alwaysinline"])


@cache
def _storing(vector: Value, size: int) -> Routine:
    def body(emit: Emitter, pointer: Value, step: Value, value: Value, mask: Value) -> None:
        with emit.if_then(emit.equal(step, size)):
            _store_adjacent(emit, pointer, value, mask)
            emit.ret_void()
        _scatter(emit, _stepping(emit, pointer, step, vector.count), value, mask)
        emit.ret_void()

    parameters = [POINTER, I64, vector, llvm.VectorType(I1, vector.count)]
    return Routine(f"nadya.store.{suffix_of(vector)}", VOID, parameters, body, ["alwaysinline"])
