"""Rearranging the lanes of LLVM vectors. One may be wider than the CPU's; LLVM then splits it."""

from collections.abc import Callable, Iterable, Sequence

from llvmlite import ir as llvm

from nadya.codegen.emitter import Emitter
from nadya.codegen.layout import I1, I32, Value


class _Written(llvm.Constant):  # type: ignore[misc]
    """llvmlite would build and check a constant for each lane."""

    def __init__(self, type_: Value, text: str) -> None:
        self.type, self.constant, self._text = type_, (), text

    def _get_reference(self) -> str:
        return self._text


def is_vector(value: Value) -> bool:
    return isinstance(value.type, llvm.VectorType)


def splat(emit: Emitter, value: Value, width: int) -> Value:
    type_ = llvm.VectorType(value.type, width)
    if type(value) is llvm.Constant:
        return _Written(type_, f"splat ({value})")
    return shuffled(emit, emit.insert_element(type_(None), value, I32(0)), [0] * width)


def all_lanes(width: int) -> Value:
    return _Written(llvm.VectorType(I1, width), "splat (i1 true)")


def counting(number: Value, width: int) -> Value:
    return _Written(llvm.VectorType(number, width), _listed(number, range(width)))


def shuffled(emit: Emitter, first: Value, lanes: Sequence[int], second: Value = None) -> Value:
    return emit.shuffle_vector(first, second or first, _Written(llvm.VectorType(I32, len(lanes)), _listed(I32, lanes)))


def part(emit: Emitter, vector: Value, first: int, width: int) -> Value:
    return vector if width == vector.type.count else shuffled(emit, vector, range(first, first + width))


def joined(emit: Emitter, parts: Sequence[Value]) -> Value:
    """Their number is a power of 2."""
    while len(parts) > 1:
        parts = [shuffled(emit, a, range(2 * a.type.count), b) for a, b in zip(parts[::2], parts[1::2])]
    return parts[0]


def with_first_lanes(emit: Emitter, vector: Value, first: Value) -> Value:
    width, count = vector.type.count, first.type.count
    widened = shuffled(emit, first, [lane % count for lane in range(width)])
    return shuffled(emit, widened, [lane + width * (lane >= count) for lane in range(width)], vector)


def halved(emit: Emitter, vector: Value, width: int, combine: Callable[[Value, Value], Value]) -> Value:
    """Combines the lower half with the upper until so many lanes are left."""
    while (half := vector.type.count // 2) >= width:
        vector = combine(part(emit, vector, 0, half), part(emit, vector, half, half))
    return vector


def any_lane(emit: Emitter, mask: Value) -> Value:
    return emit.unequal(emit.bitcast(mask, llvm.IntType(mask.type.count)), 0)


def transposed(emit: Emitter, rows: Sequence[Value]) -> list[Value]:
    """Swaps the off-diagonal blocks of each size in turn."""
    rows, size = list(rows), len(rows)
    block = size // 2
    while block:
        low = [lane + (size - block) * bool(lane & block) for lane in range(size)]
        for top in [row for row in range(size) if not row & block]:
            pair = rows[top], rows[top + block]
            rows[top] = shuffled(emit, pair[0], low, pair[1])
            rows[top + block] = shuffled(emit, pair[0], [lane + block for lane in low], pair[1])
        block //= 2
    return rows


def _listed(number: Value, values: Iterable[int]) -> str:
    return f"<{', '.join([f'{number} {value}' for value in values])}>"
