"""Emits the statements of a kernel, for all the iterations that are under way at once."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from nadya.codegen import places, vectors
from nadya.codegen.frame import Frame
from nadya.codegen.kernels import functions, memory, strides
from nadya.codegen.kernels.expressions import evaluate, masks_for
from nadya.codegen.kernels.functions import Scratch
from nadya.codegen.kernels.state import Copy, Memory, State, Variable, Vector
from nadya.codegen.kernels.totals import Total, totals_of
from nadya.codegen.layout import I32, Value, llvm_type, word
from nadya.codegen.thread_pool import thread_count
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, Float
from nadya.kernels import trees
from nadya.kernels.alignment import SHORTEST_ALIGNED
from nadya.kernels.dependence import as_extreme
from nadya.kernels.indices import THREAD_COUNT
from nadya.kernels.nodes import LINE_BYTES, Adjoin, Code, Create, Define, Loop, Prefetch, Put, Set, Skew
from nadya.regions.symbolic import variable


def emit_kernel(frame: Frame, kernel: low.Kernel) -> None:
    code, state = kernel.code, State(frame, kernel.span)
    assert isinstance(code, Code)
    operands = iter([(frame.evaluate(operand), operand.type) for operand in kernel.operands])
    scalars = state.copies[0].scalars
    state.symbols = {symbol: next(operands)[0] for symbol in code.symbols}
    if THREAD_COUNT in trees.symbols_of(walk.nodes_in(code.body)):
        state.symbols[THREAD_COUNT] = thread_count(frame)
    scalars |= {local: next(operands)[0] for local in code.inputs}
    scalars |= {local: Variable(next(operands)[0], llvm_type(local.type)) for local in code.outputs}
    for array in code.arrays:
        data, _, given = places.view_in(frame, *next(operands))
        given[-1] = word(array.step * array.element.bits // 8) if array.step else given[-1]
        state.arrays[array] = functions.dense(state, array, data) if array.is_dense else Memory(data, given)

    def emit(inner: State, scratch: Scratch, _: Sequence[Value]) -> None:
        own, outside = inner.copies[0].scalars, {local: inner.copies[0].scalars[local] for local in code.outputs}
        for local, (slot, type_) in outside.items():
            own[local] = Variable(inner.frame.slot(type_, inner.frame.get(type_, slot)), type_)
        _Emitter(inner, scratch, trees.assigned_in(code.body)).block(code.body)
        for local, (slot, type_) in outside.items():
            inner.frame.put(slot, inner.frame.get(type_, own[local].slot))

    function, arguments = functions.outline(state, code.body, [], emit)
    frame.pass_on_failure(frame.call(function, [frame.context, *arguments]))


class _Emitter:
    def __init__(self, state: State, scratch: Scratch, changing: dict[ir.Local, None]) -> None:
        self._state, self._frame, self._scratch, self._changing = state, state.frame, scratch, changing
        self._knows_strides = False

    def block(self, block: ir.Block) -> None:
        state = self._state
        for statement in block:
            self._frame.stand_at(statement.span)
            match statement:
                case Set():
                    for copy in state.copies:
                        self._set(statement, evaluate(state, statement.value, copy), copy)
                case Put():
                    memory.store_all(state, statement, [evaluate(state, statement.value, c) for c in state.copies])
                case Prefetch():
                    memory.prefetch(state, statement)
                case Adjoin():
                    state.symbols[statement.symbol] = memory.adjoin(state, statement)
                case Skew():
                    state.symbols[statement.symbol] = memory.skew_of(
                        state, statement.array, statement.indices, LINE_BYTES
                    )
                case ir.If():
                    self._branch(statement)
                case Define():
                    state.symbols[statement.symbol] = state.index(statement.value)
                case Create():
                    self._scratch.create(state, statement)
                case Loop(threads=None):
                    self._loop(statement, state.index(statement.start), state.index(statement.stop))
                case Loop():
                    functions.share_out(state, statement, partial(self._shared_range, statement))
                    state.loaded = {}  # Its stores were another function's.

    def _shared_range(self, loop: Loop, inner: State, scratch: Scratch, bounds: Sequence[Value]) -> None:
        _Emitter(inner, scratch, self._changing)._loop(loop, *bounds)

    def _set(self, statement: Set, value: Value, copy: Copy) -> None:
        state, frame, local = self._state, self._frame, statement.local
        if local not in self._changing:
            copy.scalars[local] = value
            return
        value = state.in_lanes(value) if state.vector else value
        if statement.declares:
            copy.scalars[local] = Variable(frame.slot(value.type), value.type)
        slot = copy.scalars[local].slot
        if copy.mask and not statement.declares and not self._is_private_to_tail(local, copy):
            value = frame.select(copy.mask, value, frame.load(slot, typ=value.type))
        frame.store(value, slot)

    def _is_private_to_tail(self, local: ir.Local, copy: Copy) -> bool:
        """Then nothing reads the lanes that do not run."""
        vector = self._state.vector
        return vector is not None and copy.mask is vector.mask and local not in vector.totals

    def _branch(self, branch: ir.If) -> None:
        state, frame, blocks = self._state, self._frame, walk.blocks(branch)
        conditions = [evaluate(state, branch.condition, copy) for copy in state.copies]
        if any(map(vectors.is_vector, conditions)):
            masks = [masks_for(state, *pair) for pair in zip(conditions, state.copies)]
            for block, own in [pair for pair in zip(blocks, zip(*masks)) if pair[0]]:
                self._under_masks(block, own)
            return
        groups: dict[int, list[Copy]] = {}
        for condition, copy in zip(conditions, state.copies):
            groups.setdefault(id(condition), []).append(copy)
        for condition in {id(condition): condition for condition in conditions}.values():
            jammed = state.jammed if len(groups) == 1 else None
            with frame.if_else(frame.unequal(condition, 0)) as branches:
                for side, block in zip(branches, blocks):
                    with side, state.region(copies=[copy.inner() for copy in groups[id(condition)]], jammed=jammed):
                        self.block(block)

    def _under_masks(self, block: ir.Block, masks: Sequence[Value]) -> None:
        state, frame = self._state, self._frame
        copies = [copy.inner(mask=mask) for copy, mask in zip(state.copies, masks)]
        is_wanted = (
            vectors.any_lane(frame, reduce(frame.or_, masks)) if trees.loops_in(block) else frame.equal(word(0), 0)
        )
        with frame.if_then(is_wanted), state.region(copies=copies):
            self.block(block)

    # Loops

    def _loop(self, loop: Loop, start: Value, stop: Value) -> None:
        if (loop.lanes or loop.copies) and not self._knows_strides:
            self._knows_strides = True
            strides.emit_versions(self._state, loop, lambda version: self._loop(version, start, stop))
            self._knows_strides = False
            return
        frame = self._frame
        count = frame.select(frame.icmp_signed("<", start, stop), frame.sub(stop, start), word(0))
        if loop.lanes and loop.order and loop.order.shortest:
            with frame.if_else(frame.icmp_signed("<", count, word(loop.order.shortest))) as (short, long):
                with short, self._state.region():
                    self._rounds(loop, start, count, 1, partial(self._in_lockstep, loop, 1))
                with long, self._state.region():
                    self._in_lanes(loop, start, count)
            return
        if loop.lanes:
            self._in_lanes(loop, start, count)
            return
        for copies in loop.copies if loop.is_whole and loop.copies else (*loop.copies, 1):
            start, count = self._rounds(loop, start, count, copies, partial(self._in_lockstep, loop, copies))

    def _rounds(
        self, loop: Loop, start: Value, count: Value, step: int, body: Callable[[Value], None], is_tail: bool = False
    ) -> tuple[Value, Value]:
        """`body` is given the count of iterations that are left. Gives the start and count of those after the last."""
        state, frame = self._state, self._frame
        if is_tail and loop.lanes and step in loop.lanes.widths:  # As a loop, it would get a pointer for each access.
            with frame.if_then(frame.unequal(count, 0)), state.region():
                state.symbols[loop.counter] = start
                body(count)
            return start, word(0)
        rounds = frame.udiv(frame.add(count, word(step - 1)) if is_tail else count, word(step))
        is_hot = not (is_tail or loop.hints.cold) and step == max(
            (*loop.copies, *(loop.lanes.widths if loop.lanes else ()), 1)
        )
        properties = frame.as_written()
        if loop.hints.unroll > 1 and not trees.loops_in(loop.body):
            properties = [frame.not_vectorised(), frame.unrolling(loop.hints.unroll)]
        entry, written = state.entry(), trees.effects_of(loop.body).writes
        with frame.count(rounds, properties, is_hot) as number, state.region(entry, written):
            done = frame.mul(number, word(step))
            state.symbols[loop.counter] = frame.add(start, done)
            body(frame.sub(count, done) if is_tail else None)
        done = frame.mul(rounds, word(step))
        return frame.add(start, done), frame.sub(count, done)

    def _in_lockstep(self, loop: Loop, copies: int, _: Value = None) -> None:
        state, counter = self._state, loop.counter
        if copies > 1:
            shifts = [{counter: variable(counter) + shift} if shift else {} for shift in range(copies)]
            state.copies = [copy.inner(shifts=copy.shifts | shift) for copy in state.copies for shift in shifts]
            state.jammed = counter, copies
        self.block(loop.body)

    def _in_lanes(self, loop: Loop, start: Value, count: Value) -> None:
        assert loop.lanes
        frame, lanes, totals = self._frame, loop.lanes, totals_of(self._state, loop)
        everything, bounds = [total for own in totals for total in own], (start, count)
        before = [frame.load(total.scalar.slot, typ=total.scalar.type) for total in everything]
        phases = [(width, False) for width in lanes.widths] + [(lanes.tail, True)] * (lanes.tail > 1)
        for total in everything:
            total.start(phases[0][0])
        for width, is_tail in phases:
            variables = [{total.local: total.lanes(width) for total in own} for own in totals]
            body = partial(self._vector, loop, width, variables)
            if lanes.aligned and width == lanes.widths[0] and not is_tail:
                start, count = self._aligned_rounds(loop, start, count, body, everything)
            else:
                start, count = self._rounds(loop, start, count, width, body, is_tail)
            for total in everything:
                total.keep()
        folded = [total.fold() for total in everything]
        if lanes.tail == 1 and not loop.is_whole:
            self._rounds(loop, start, count, 1, partial(self._in_lockstep, loop, 1))
        for total, value in zip(everything, folded):
            total.finish(value)
        if as_extreme(loop) and isinstance(everything[0].local.type, Float):
            self._settle_sign_of_zero(loop, everything[0], before[0], *bounds)

    def _aligned_rounds(
        self, loop: Loop, start: Value, count: Value, body: Callable[..., None], totals: list[Total]
    ) -> tuple[Value, Value]:
        """The same iterations as the widest rounds, in vectors that are shifted, and so need a mask at either end.

        Each lane then has the iterations of another, in the same order. So the totals only have to be turned back.
        """
        assert loop.lanes and loop.lanes.aligned
        state, frame, width = self._state, self._frame, loop.lanes.widths[0]
        with state.region(symbols=state.symbols | {loop.counter: start}):
            unit = min(frame.linkage.target.vector_bits // 8, width * loop.lanes.aligned[0].element.bits // 8)
            skew = memory.skew_of(state, *loop.lanes.aligned, unit)
        skew = frame.select(frame.icmp_signed(">=", count, word(max(SHORTEST_ALIGNED, width))), skew, word(0))
        whole, is_shifted = frame.and_(count, word(-width)), frame.unequal(skew, 0)
        middle = frame.select(is_shifted, frame.sub(whole, word(width)), whole)
        with frame.count(frame.select(is_shifted, word(2), word(1)), frame.as_written()) as turn, state.region():
            is_head = frame.equal(turn, 0)
            with frame.if_then(is_shifted), state.region():
                state.symbols[loop.counter] = frame.add(
                    frame.add(start, skew), frame.select(is_head, word(-width), middle)
                )
                is_early = self._first_lanes(frame.sub(word(width), skew), width)
                body(mask=frame.xor(is_early, vectors.splat(frame, is_head, width)))
            self._rounds(loop, frame.add(start, skew), frame.select(is_head, middle, word(0)), width, body)
        for total in totals:
            total.turn_back(skew)
        return frame.add(start, whole), frame.sub(count, whole)

    def _first_lanes(self, count: Value, width: int) -> Value:
        frame = self._frame
        lanes = vectors.splat(frame, frame.trunc(frame.intrinsic("smin", count, word(width)), I32), width)
        return frame.icmp_signed("<", vectors.counting(I32, width), lanes)

    def _vector(
        self, loop: Loop, width: int, totals: list[dict[ir.Local, Variable]], left: Value = None, mask: Value = None
    ) -> None:
        state, mask = self._state, self._first_lanes(left, width) if left else mask
        state.vector = Vector(loop.counter, width, totals[0].keys(), left, mask)
        for copy, own in zip(state.copies, totals):
            copy.scalars, copy.mask = copy.scalars | own, mask
        self.block(loop.body)

    def _settle_sign_of_zero(self, loop: Loop, total: Total, before: Value, start: Value, count: Value) -> None:
        """Of equal extremes the first is kept, and only zeros are equal without being the same."""
        state, frame, (slot, type_) = self._state, self._frame, total.scalar
        number = total.local.type
        is_zero = state.apply(Op.EQ, BOOL, number, [frame.load(slot, typ=type_), state.constant(0.0, number)])
        with frame.if_then(frame.unequal(is_zero, 0), likely=False), state.region():
            frame.store(before, slot)
            self._rounds(walk.changed(loop, hints=trees.COLD), start, count, 1, partial(self._in_lockstep, loop, 1))
