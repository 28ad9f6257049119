"""What is known at one point of a kernel's code, and arithmetic on it.

Several iterations may be under way at once: the lanes of one loop, and copies for each loop that runs in lockstep.
A value is a scalar until it differs between lanes, and is computed once for all the copies that agree on it.
"""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeAlias

from llvmlite import ir as llvm

from nadya.codegen import scalars, vectors
from nadya.codegen.folding import known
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
from nadya.regions.symbolic import Atom, Symbol, variable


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


Entry: TypeAlias = tuple[Value, int]


class _Level(NamedTuple):
    before: Value
    """The block that leads into it, if it is a loop."""
    first_block: int
    written: Container[object]
    computed: dict[Hashable, tuple[Value, object]]
    """With the operands, which keeps their identities in use."""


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
        self.has_bypassed: Value = None
        """A slot that says whether a store of this function has bypassed the caches, if one can."""
        self.loaded: dict[tuple[Array, Hashable], Value] = {}
        self._levels = [_Level(None, 0, {}, {})]
        self._constants: dict[Hashable, Value] = {}

    @contextmanager
    def region(self, entry: Entry = (None, 0), written: Container[object] = (), **changes: object) -> Iterator[None]:
        """For the body of a branch, or of a loop with its `entry`. Its values cannot be used after it."""
        saved = dict(vars(self))
        self.symbols, self.arrays = dict(self.symbols), dict(self.arrays)
        self.copies, self.loaded = [copy.inner() for copy in self.copies], {}
        self._levels = [*self._levels, _Level(entry[0], entry[1], written, {})]
        vars(self).update(changes)
        yield
        vars(self).update(saved, loaded={}, has_bypassed=self.has_bypassed)

    def entry(self) -> Entry:
        """To be asked just before a loop is begun."""
        return self.frame.block, len(self.frame.function.blocks)

    def once(self, key: Hashable, compute: Callable[[], Value], operands: Sequence[Value] = ()) -> Value:
        """Of what has no effect and cannot fail. It goes before all the loops in which its operands stay the same."""
        key = key, *[id(operand) if (bits := known(operand)) is None else (bits,) for operand in operands]
        if found := self._find(key):
            return found
        depth = self._outermost(operands)
        self._levels[depth].computed[key] = (value := self._compute_at(depth, compute)), operands
        return value

    def load_once(self, array: Array, key: Hashable, load: Callable[[], Value], pointer: Value) -> Value:
        """Of an element that exists. It goes before the loops that write neither its address nor its array."""
        if found := self._find(key := (array, key, id(pointer))):
            return found
        if (depth := self._outermost([pointer], array)) == len(self._levels) - 1:
            return load()
        self._levels[depth + 1].computed[key] = (value := self._compute_at(depth, load)), pointer
        return value

    def _find(self, key: Hashable) -> Value:
        return next((level.computed[key][0] for level in reversed(self._levels) if key in level.computed), None)

    def _outermost(self, operands: Sequence[Value], array: Array | None = None) -> int:
        blocks = [operand.parent for operand in operands if isinstance(operand, llvm.Instruction)]
        latest, depth = max([getattr(block, "number", 0) for block in blocks], default=0), len(self._levels) - 1
        while (level := self._levels[depth]).before and latest < level.first_block and array not in level.written:
            depth -= 1
        return depth

    def _compute_at(self, depth: int, compute: Callable[[], Value]) -> Value:
        if depth == len(self._levels) - 1:
            return compute()
        with self.frame.goto_block(self._levels[depth + 1].before):
            return compute()

    def constant(self, value: int | float, type_: Type) -> Value:
        if (key := (repr(value), type_)) not in self._constants:
            self._constants[key] = scalars.constant(value, type_)
        return self._constants[key]

    def in_lanes(self, value: Value, width: int = 0) -> Value:
        if vectors.is_vector(value):
            return value
        width = width or (self.vector.width if self.vector else 0)
        return self.once(("splat", width, value.type), lambda: vectors.splat(self.frame, value, width), [value])

    def apply(self, op: Op, type_: Type, source: Type, operands: Sequence[Value]) -> Value:
        """`source` is the type of the last operand."""
        if widths := [operand.type.count for operand in operands if vectors.is_vector(operand)]:
            operands = [self.in_lanes(operand, widths[0]) for operand in operands]
        node = ir.Apply(type_, self.span, op, [ir.Expr(source, self.span)] * len(operands), proved=True)
        return self.once((op, type_, source), lambda: scalars.compute(self.frame, node, list(operands)), operands)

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

        # What changes least is added first, so that those partial sums leave the inner loops.
        def depth_of(term: tuple[Atom, int]) -> int:
            return self._outermost([self.symbols[symbol] for symbol in variable(term[0]).symbols()])

        in_order = symbolic.Value(value.constant, dict(sorted(value.terms.items(), key=depth_of)))
        return indices.fold(in_order, leaf, self.on_words)

    def on_words(self, op: Op, operands: Sequence[Value]) -> Value:
        return self.apply(op, BOOL if op is Op.NE else I64, I64, operands)

    def offset(self, at: Sequence[symbolic.Value], strides: Sequence[Value], in_all_lanes: bool = False) -> Value:
        terms = self.offsets(at, strides, in_all_lanes)
        return reduce(lambda total, term: self.on_words(Op.ADD, [total, term]), terms, self.constant(0, I64))

    def offsets(
        self, at: Sequence[symbolic.Value], strides: Sequence[Value], in_all_lanes: bool = False
    ) -> list[Value]:
        """In bytes, for each term of each index. Those that change least come first, and the constants last."""
        parts = [
            (symbolic.Value(0, {atom: n}), stride) for i, stride in zip(at, strides) for atom, n in i.terms.items()
        ]
        parts += [(symbolic.constant(index.constant), stride) for index, stride in zip(at, strides) if index.constant]
        terms = [self.on_words(Op.MUL, [self.index(part, in_all_lanes), stride]) for part, stride in parts]
        fixed = I64.wrap(sum(known(term) or 0 for term in terms))
        varying = sorted((term for term in terms if known(term) is None), key=lambda term: self._outermost([term]))
        return varying + [self.constant(fixed, I64)] * bool(fixed)
