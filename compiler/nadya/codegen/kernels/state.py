"""What is known at one point of a kernel's code, and arithmetic on it.

Several iterations may be under way at once: the lanes of one loop, and copies for each loop that runs in lockstep.
A value is a scalar until it differs between lanes, and is computed once for all the copies that agree on it.
"""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from nadya.codegen import scalars, vectors
from nadya.codegen.frame import Frame
from nadya.codegen.layout import Value, llvm_type
from nadya.diagnostics.model import Span
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, I64, Type
from nadya.kernels import indices
from nadya.kernels.nodes import Array
from nadya.records import record
from nadya.regions import symbolic
from nadya.regions.symbolic import Symbol


class Memory(NamedTuple):
    data: Value
    strides: Sequence[Value]
    """In bytes."""


class Variable(NamedTuple):
    slot: Value
    type: Value


@record
class Copy:
    shifts: dict[Symbol, symbolic.Value]
    """Its own value of each counter that runs in lockstep."""
    scalars: dict[ir.Local, Value]
    """A Variable for each that changes."""
    mask: Value = None
    """The lanes that run, or None for all."""

    def inner(self, **changes: object) -> "Copy":
        return replace(self, scalars=dict(self.scalars), **changes)  # type: ignore[arg-type]


class Vector(NamedTuple):
    counter: Symbol
    width: int
    totals: Container[ir.Local]
    left: Value = None
    """In a tail, how many iterations there are. `mask` has that many lanes."""
    mask: Value = None


class State:
    def __init__(self, frame: Frame, span: Span) -> None:
        self.frame, self.span = frame, span
        self.symbols: dict[Symbol, Value] = {}
        """A counter's is that of the first lane of the first copy."""
        self.arrays: dict[Array, Memory] = {}
        self.copies = [Copy({}, {})]
        self.vector: Vector | None = None
        self.jammed: tuple[Symbol, int] | None = None
        """The innermost loop that runs in lockstep, and its number of copies."""
        self.loaded: dict[tuple[Array, Hashable], Value] = {}
        self._computed: dict[Hashable, Value] = {}

    @contextmanager
    def region(self, **changes: object) -> Iterator[None]:
        """For the body of a loop or branch, whose values cannot be used after it."""
        saved = dict(vars(self))
        self.symbols, self.arrays, self._computed = dict(self.symbols), dict(self.arrays), dict(self._computed)
        self.copies, self.loaded = [copy.inner() for copy in self.copies], {}
        vars(self).update(changes)
        yield
        vars(self).update(saved, loaded={})

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    def constant(self, value: int | float, type_: Type) -> Value:
        return self.once((repr(value), type_), lambda: scalars.constant(value, type_))

    def in_lanes(self, value: Value, width: int = 0) -> Value:
        if vectors.is_vector(value):
            return value
        width = width or (self.vector.width if self.vector else 0)
        return self.once(("splat", id(value), width), lambda: (vectors.splat(self.frame, value, width), value))[0]

    def apply(self, op: Op, type_: Type, source: Type, operands: Sequence[Value]) -> Value:
        """`source` is the type of the last operand."""
        if widths := [operand.type.count for operand in operands if vectors.is_vector(operand)]:
            operands = [self.in_lanes(operand, widths[0]) for operand in operands]
        node = ir.Apply(type_, self.span, op, [ir.Expr(source, self.span)] * len(operands), proved=True)
        key = op, type_, source, *map(id, operands)
        return self.once(key, lambda: (scalars.compute(self.frame, node, list(operands)), operands))[0]

    def index(self, value: symbolic.Value, in_all_lanes: bool = False) -> Value:
        """The terms of a sum may overflow where the whole does not, so they wrap."""
        vector = self.vector if in_all_lanes else None

        def leaf(part: Symbol | int) -> Value:
            if isinstance(part, int):
                return self.constant(I64.wrap(part), I64)
            if not (vector and part is vector.counter):
                return self.symbols[part]
            steps = self.once(vector.width, lambda: vectors.counting(llvm_type(I64), vector.width))
            return self.on_words(Op.ADD, [self.symbols[part], steps])

        key = value, vector and vector.width, *(id(self.symbols[symbol]) for symbol in value.symbols())
        return self.once(key, lambda: indices.fold(value, leaf, self.on_words))

    def on_words(self, op: Op, operands: Sequence[Value]) -> Value:
        return self.apply(op, BOOL if op is Op.NE else I64, I64, operands)

    def offset(self, at: Sequence[symbolic.Value], strides: Sequence[Value], in_all_lanes: bool = False) -> Value:
        total = self.constant(0, I64)
        for index, stride in zip(at, strides):
            if index != symbolic.ZERO:
                total = self.on_words(Op.ADD, [total, self.on_words(Op.MUL, [self.index(index, in_all_lanes), stride])])
        return total
