"""An llvmlite builder that folds integer constants. Every instruction saved costs Python's time and then LLVM's."""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir as llvm

from nadya.codegen.layout import I1, Value

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def known(value: Value) -> int | None:
    """The bits of an integer constant, unsigned."""
    is_known = type(value) is llvm.Constant and type(value.type) is llvm.IntType
    return int(value.constant or 0) % (1 << value.type.width) if is_known else None


def _signed(bits: int, type_: Value) -> int:
    return bits - (bits >> type_.width - 1 << type_.width) if type_.width > 1 else bits


def _constant(type_: Value, number: int) -> Value:
    return type_(_signed(number % (1 << type_.width), type_))


class FoldingBuilder(llvm.IRBuilder):  # type: ignore[misc]
    def add(self, left: Value, right: Value, flags: Sequence[str] = ()) -> Value:
        return self._fold(operator.add, left, right, neutral=0) or super().add(left, right, flags=flags)

    def sub(self, left: Value, right: Value, name: str = "", flags: Sequence[str] = ()) -> Value:
        return (
            left
            if known(right) == 0
            else self._fold(operator.sub, left, right) or super().sub(left, right, name, flags)
        )

    def mul(self, left: Value, right: Value, flags: Sequence[str] = ()) -> Value:
        return self._fold(operator.mul, left, right, neutral=1, decisive=0) or super().mul(left, right, flags=flags)

    def udiv(self, left: Value, right: Value) -> Value:
        return left if known(right) == 1 else super().udiv(left, right)

    def and_(self, left: Value, right: Value) -> Value:
        neutral = 1 if left.type is I1 else None
        return self._fold(operator.and_, left, right, neutral, decisive=0) or super().and_(left, right)

    def or_(self, left: Value, right: Value) -> Value:
        decisive = 1 if left.type is I1 else None
        return self._fold(operator.or_, left, right, 0, decisive) or super().or_(left, right)

    def xor(self, left: Value, right: Value, name: str = "") -> Value:
        return self._fold(operator.xor, left, right, neutral=0) or super().xor(left, right, name)

    def icmp_unsigned(self, comparison: str, left: Value, right: Value) -> Value:
        if (x := known(left)) is not None and (y := known(right)) is not None:
            return I1(int(_COMPARISONS[comparison](x, y)))
        # A bool that was widened to a byte only to be tested.
        if (
            comparison == "!="
            and known(right) == 0
            and getattr(left, "opname", "") == "zext"
            and left.operands[0].type is I1
        ):
            return left.operands[0]
        return super().icmp_unsigned(comparison, left, right)

    def icmp_signed(self, comparison: str, left: Value, right: Value) -> Value:
        if (x := known(left)) is not None and (y := known(right)) is not None:
            return I1(int(_COMPARISONS[comparison](_signed(x, left.type), _signed(y, left.type))))
        return super().icmp_signed(comparison, left, right)

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        if then is otherwise or known(condition) is not None:
            return then if known(condition) else otherwise
        return super().select(condition, then, otherwise)

    def zext(self, value: Value, type_: Value) -> Value:
        return super().zext(value, type_) if (bits := known(value)) is None else _constant(type_, bits)

    def extract_value(self, aggregate: Value, index: int | list[int]) -> Value:
        """Of a struct that was just built, the part that was put in."""
        while isinstance(aggregate, llvm.InsertValue) and isinstance(index, int):
            if aggregate.indices == [index]:
                return aggregate.value
            aggregate = aggregate.aggregate
        return super().extract_value(aggregate, index)

    def overflows(self, op: str, left: Value, right: Value) -> Value:
        """Whether a signed "add", "sub" or "mul" does."""
        if (x := known(left)) is None or (y := known(right)) is None:
            return self.extract_value(getattr(self, f"s{op}_with_overflow")(left, right), 1)
        exact = getattr(operator, op)(_signed(x, left.type), _signed(y, left.type))
        return I1(int(_constant(left.type, exact).constant != exact))

    def _fold(
        self,
        compute: Callable[[int, int], int],
        left: Value,
        right: Value,
        neutral: int | None = None,
        decisive: int | None = None,
    ) -> Value:
        x, y = known(left), known(right)
        if x is not None and y is not None:
            return _constant(left.type, compute(x, y))
        if x is None and y is None:
            return None
        number, constant, other = (y, right, left) if x is None else (x, left, right)
        return other if number == neutral else constant if number == decisive else None
