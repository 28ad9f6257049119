"""The tensor of the C ABI: `{ T *data; int64_t shape[R], stride[R], offset[R]; const void *parent; }`."""

from functools import cache, reduce

from llvmlite import ir as llvm

from nadya.codegen import runtime, text_runtime
from nadya.codegen.emitter import Emitter
from nadya.codegen.frame import Frame
from nadya.codegen.layout import I1, I32, I64, NULL, POINTER, Value, word
from nadya.codegen.standalone.overlap import Elements, overlaps_itself
from nadya.codegen.views import View, check_shape
from nadya.diagnostics.model import Span
from nadya.ir import failures
from nadya.limits import MAX_PARENTS, MAX_TENSOR_BYTES


@cache
def descriptor_type(rank: int) -> Value:
    return llvm.LiteralStructType([POINTER, *[I64] * (3 * rank), POINTER])


def resolve(frame: Frame, address: Value, elements: Elements, is_exclusive: bool, subject: str, span: Span) -> Value:
    """Gives the address of a subview. Like arguments share one function, so a failure is placed and named here."""
    made, key = frame.unit.made, ("resolve", elements, is_exclusive)
    if key not in made:
        made[key] = frame.unit.define(f"nadya.resolve.{len(made)}", I32, [POINTER] * 3, ["noinline"])
        shared = Frame(frame.unit, made[key], frame.linkage)
        _, given, result = made[key].args
        shared.check(shared.unequal(given, NULL), span, "the pointer is null")
        view = _follow_parents(shared, given, *elements, span)
        if is_exclusive:
            message = "the subview overlaps itself, but is taken as `&mut`"
            shared.check(shared.not_(overlaps_itself(shared, view, elements.size)), span, message)
        shared.put(result, shared.pack(elements.layout, [view.data, *view.extents, *view.strides]))
        shared.ret(runtime.OK)
    subview = frame.slot(elements.layout)
    with frame.if_then(frame.unequal(frame.call(made[key], [frame.context, address, subview]), runtime.OK), False):
        text_runtime.locate_failure(frame, frame.context, *frame.where(span))
        text_runtime.append_literal(frame, frame.context, f", in {subject}")
        frame.ret(runtime.FAILED)
    return subview


def _follow_parents(frame: Frame, address: Value, rank: int, item_size: int, span: Span) -> View:
    """Each link must lie inside the next."""

    def read(at: Value) -> tuple[Value, list[Value], list[Value], list[Value], Value]:
        data, *words, parent = frame.unpack(frame.get(descriptor_type(rank), at))
        return data, words[:rank], words[rank : 2 * rank], words[2 * rank :], parent

    extents = read(address)[1]
    are_natural = reduce(frame.and_, [frame.icmp_signed(">=", extent, word(0)) for extent in extents])
    frame.check(are_natural, span, f"shape {failures.shape(rank)} has a negative extent", *extents)
    check_shape(frame, extents, item_size, span)
    is_empty = reduce(frame.or_, [frame.equal(extent, 0) for extent in extents])

    # Index `i` of the argument is `start + i * step` of the current link.
    link, depth = frame.slot(POINTER, address), frame.slot(I64, word(0))
    starts, steps = ([frame.slot(I64, word(initial)) for _ in extents] for initial in (0, 1))
    with frame.repeat(lambda: frame.unequal(read(frame.get(POINTER, link))[-1], NULL)):
        _, shape, strides, offsets, parent = read(frame.get(POINTER, link))
        frame.put(depth, deeper := frame.add(frame.get(I64, depth), word(1)))
        is_short = frame.icmp_unsigned("<=", deeper, word(MAX_PARENTS))
        frame.check(is_short, span, f"the chain of parents is a cycle, or longer than {MAX_PARENTS}")
        for axis, (extent, stride, offset, limit) in enumerate(zip(shape, strides, offsets, read(parent)[1])):
            reach, overflows = frame.unpack(frame.smul_with_overflow(frame.sub(extent, word(1)), stride))
            ends = [frame.icmp_unsigned("<", end, limit) for end in (offset, frame.add(offset, reach))]
            is_inside = reduce(frame.and_, [*ends, frame.not_(overflows), frame.icmp_signed(">", limit, word(0))])
            message = f"axis {axis} leaves its parent: " + "{} indices from {} in steps of {}, of {}"
            frame.check(frame.or_(is_empty, is_inside), span, message, extent, offset, stride, limit)
            frame.put(starts[axis], frame.add(offset, frame.mul(frame.get(I64, starts[axis]), stride)))
            frame.put(steps[axis], frame.mul(frame.get(I64, steps[axis]), stride))
        frame.put(link, parent)

    data, _, strides, offsets, _ = read(frame.get(POINTER, link))
    frame.check(frame.or_(is_empty, frame.unequal(data, NULL)), span, "there is neither data nor a parent")
    in_bytes, fits = [], I1(1)
    for extent, stride, offset, start, step in zip(extents, strides, offsets, starts, steps):
        size = word(item_size)
        data = frame.offset(data, frame.mul(frame.mul(frame.add(offset, frame.get(I64, start)), stride), size))
        in_bytes.append(frame.mul(frame.mul(stride, frame.get(I64, step)), size))
        reach = frame.mul(frame.sub(extent, word(1)), size)
        for factor in frame.get(I64, step), stride:
            reach, overflows = frame.unpack(frame.umul_with_overflow(reach, frame.intrinsic("abs", factor, I1(0))))
            fits = frame.and_(fits, frame.not_(overflows))
        fits = frame.and_(fits, frame.icmp_unsigned("<=", reach, word(MAX_TENSOR_BYTES)))
    frame.check(frame.or_(is_empty, fits), span, "the strides reach beyond any memory")
    return View(data, extents, in_bytes)


def describe(emit: Emitter, view: View, item_size: int) -> Value:
    strides = [emit.sdiv(stride, word(item_size)) for stride in view.strides]
    parts = [view.data, *view.extents, *strides, *[word(0)] * len(strides), NULL]
    return emit.pack(descriptor_type(len(strides)), parts)
