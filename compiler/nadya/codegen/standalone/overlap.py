"""Whether two subviews from C share a byte, or one has two elements that do.

With strides made positive, the first view's bytes are `low + Σ stride * index + byte`, and the second's are
`high - Σ stride * index - byte`. So they meet if the distance from `low` to `high` is a sum of multiples of all
those strides, each taken fewer times than its extent, give or take the bytes of two elements.
"""

from functools import cache, reduce
from typing import NamedTuple

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter, Routine
from nadya.codegen.layout import I1, I64, POINTER, Value, pointer_and_words, word
from nadya.codegen.views import View

# Far more than any slicing needs. Past it, the views count as overlapping.
_MOST_STEPS = 10_000_000

_TERM = llvm.LiteralStructType([I64] * 4)
_STRIDE, _MOST, _REACH, _DIVISOR = range(4)
"""The last two are of this term and all the smaller ones: the largest sum, and the greatest common divisor."""


class Elements(NamedTuple):
    """What is known of a subview at compile time. A scalar has rank 0."""

    rank: int
    size: int

    @property
    def layout(self) -> Value:
        return pointer_and_words(2 * self.rank)

    def view_at(self, emit: Emitter, address: Value) -> View:
        data, *words = emit.unpack(emit.get(self.layout, address))
        return View(data, words[: self.rank], words[self.rank :])


@cache
def overlap_test(first: Elements, second: Elements) -> Routine:
    """It takes the addresses of two subviews."""

    def body(emit: Emitter, one: Value, other: Value) -> None:
        emit.ret(_may_overlap(emit, first.view_at(emit, one), first.size, second.view_at(emit, other), second.size))

    return Routine(f"nadya.overlap.{'.'.join(map(str, (*first, *second)))}", I1, [POINTER, POINTER], body)


def _may_overlap(emit: Emitter, first: View, first_size: int, second: View, second_size: int) -> Value:
    """The sizes are of their elements."""
    (low, first_high), (second_low, high) = _bounds(emit, first, first_size), _bounds(emit, second, second_size)
    tests = [emit.icmp_signed("<=", low, high), emit.icmp_signed("<=", second_low, first_high)]
    tests += [emit.icmp_signed(">", extent, word(0)) for extent in (*first.extents, *second.extents)]
    result, axes = emit.slot(I1, I1(0)), [*zip(first.strides, first.extents), *zip(second.strides, second.extents)]
    with emit.if_then(reduce(emit.and_, tests), likely=False):
        terms = emit.slot(llvm.ArrayType(_TERM, len(axes) + 1))
        for position, (stride, extent) in enumerate(axes):
            emit.put(_field(emit, terms, word(position), _STRIDE), emit.intrinsic("abs", stride, I1(0)))
            emit.put(_field(emit, terms, word(position), _MOST), emit.sub(extent, word(1)))
        slack = word(first_size + second_size - 2)
        emit.put(result, emit.run(_CAN_REACH, terms, word(len(axes)), emit.sub(high, low), slack))
    return emit.get(I1, result)


def overlaps_itself(emit: Emitter, view: View, size: int) -> Value:
    """If two elements overlap, shifting both shows it between the first slice along some axis and the rest."""
    found, (data, extents, strides) = I1(0), view
    for axis, (extent, stride) in enumerate(zip(extents, strides)):
        head = View(data, extents[axis + 1 :], strides[axis + 1 :])
        rest = View(emit.offset(data, stride), [emit.sub(extent, word(1)), *head.extents], strides[axis:])
        found = emit.or_(found, _may_overlap(emit, head, size, rest, size))
    return reduce(emit.and_, [emit.unequal(extent, 0) for extent in extents], found)


def _bounds(emit: Emitter, view: View, size: int) -> tuple[Value, Value]:
    """The addresses of its first and last bytes."""
    low = emit.ptrtoint(view.data, I64)
    high = emit.add(low, word(size - 1))
    for extent, stride in zip(view.extents, view.strides):
        reach = emit.mul(emit.sub(extent, word(1)), stride)
        low = emit.add(low, emit.intrinsic("smin", reach, word(0)))
        high = emit.add(high, emit.intrinsic("smax", reach, word(0)))
    return low, high


def _field(emit: Emitter, terms: Value, position: Value, index: int) -> Value:
    return emit.member(emit.offset(terms, position, _TERM), _TERM, index)


def _can_reach(emit: Emitter, terms: Value, count: Value, distance: Value, slack: Value) -> None:
    """Sorts the terms, joins those with one stride, and searches. `terms` has room for one more."""

    def at(position: Value, index: int) -> Value:
        return emit.get(I64, _field(emit, terms, position, index))

    with emit.count(count), emit.count(emit.sub(count, word(1))) as position:
        following = emit.add(position, word(1))
        with emit.if_then(emit.icmp_signed("<", at(position, _STRIDE), at(following, _STRIDE))):
            places = [emit.offset(terms, each, _TERM) for each in (position, following)]
            for place, term in zip(places[::-1], [emit.get(_TERM, place) for place in places]):
                emit.put(place, term)
    emit.put(emit.offset(terms, count, _TERM), _TERM(None))
    with emit.count(count) as done:
        position = emit.sub(following := emit.sub(count, done), word(1))
        stride, most = at(position, _STRIDE), at(position, _MOST)
        emit.put(_field(emit, terms, position, _REACH), emit.add(at(following, _REACH), emit.mul(stride, most)))
        divisor = _gcd(emit, at(following, _DIVISOR), emit.select(emit.equal(most, 0), word(0), stride))
        emit.put(_field(emit, terms, position, _DIVISOR), divisor)
        with emit.if_then(emit.equal(stride, at(following, _STRIDE))):
            emit.put(_field(emit, terms, position, _MOST), emit.add(most, at(following, _MOST)))
            emit.put(_field(emit, terms, following, _MOST), word(0))
            reach = emit.sub(at(position, _REACH), emit.mul(stride, at(position, _MOST)))
            emit.put(_field(emit, terms, following, _REACH), reach)
    emit.ret(emit.run(_SEARCH, terms, distance, slack, emit.slot(I64, word(_MOST_STEPS))))


def _gcd(emit: Emitter, first: Value, second: Value) -> Value:
    kept, rest = emit.slot(I64, first), emit.slot(I64, second)
    with emit.repeat(lambda: emit.unequal(emit.get(I64, rest), 0)):
        divisor = emit.get(I64, rest)
        emit.put(rest, emit.urem(emit.get(I64, kept), divisor))
        emit.put(kept, divisor)
    return emit.get(I64, kept)


def _search(emit: Emitter, term: Value, distance: Value, slack: Value, steps: Value) -> None:
    """Whether these terms have a sum that is at most `slack` short of the distance, which is not negative."""
    stride, most, reach, divisor = emit.unpack(emit.get(_TERM, term))
    with emit.if_then(emit.equal(reach, 0)):
        emit.ret(emit.icmp_signed("<=", distance, slack))
    with emit.if_then(emit.icmp_signed(">", emit.urem(distance, divisor), slack)):
        emit.ret(I1(0))
    rest = emit.offset(term, 1, _TERM)
    covered = emit.add(emit.get(I64, emit.member(rest, _TERM, _REACH)), slack)
    times = emit.slot(I64, emit.intrinsic("smin", most, emit.udiv(distance, stride)))

    def left() -> Value:
        return emit.sub(distance, emit.mul(emit.get(I64, times), stride))

    def may_do() -> Value:
        return emit.and_(emit.icmp_signed(">=", emit.get(I64, times), word(0)), emit.icmp_signed("<=", left(), covered))

    with emit.repeat(may_do):
        emit.put(steps, remaining := emit.sub(emit.get(I64, steps), word(1)))
        with emit.if_then(emit.icmp_signed("<", remaining, word(0))):
            emit.ret(I1(1))
        with emit.if_then(emit.run(_SEARCH, rest, left(), slack, steps)):
            emit.ret(I1(1))
        emit.put(times, emit.sub(emit.get(I64, times), word(1)))
    emit.ret(I1(0))


_CAN_REACH = Routine("nadya.can_reach", I1, [POINTER, I64, I64, I64], _can_reach, ("noinline", "optsize"))
_SEARCH = Routine("nadya.search", I1, [POINTER, I64, I64, POINTER], _search, ("noinline", "optsize"))
