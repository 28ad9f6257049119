"""The IR of a kernel. Nothing in it can fail, so its statements may run in any order that keeps their dependences.

It shares `If`, `Const`, `Apply` and `Choose` with the general IR, and so `nadya.ir.walk` works on it.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from nadya.ir import nodes as ir
from nadya.ir.types import Scalar
from nadya.records import record
from nadya.regions.symbolic import Symbol, Value

Indices: TypeAlias = tuple[Value, ...]

LINE_BYTES = 64
LARGEST_ON_STACK = 8 << 10
"""In bytes."""
WORK_PER_CYCLE = 16
LEAST_WORK_FOR_THREADS = 40_000 * WORK_PER_CYCLE
"""About 10 µs, which is several times what it costs to wake a thread."""


@record
class Counter(Symbol):
    """A loop's variable, or what a Naming names. Any other symbol keeps its value throughout the kernel."""

    name: str = ""
    depth: int = 0


def varies(value: Value) -> bool:
    """Whether it depends on a Counter, and so is not known beforehand."""
    return any(isinstance(symbol, Counter) for symbol in value.symbols())


@record
class Array:
    """No two share an element that one iteration writes and another touches."""

    name: str
    element: Scalar
    extents: Indices
    """They hold no loop's counter, so nothing needs to be substituted in them."""
    place: ir.Place | None = None
    """None for scratch memory, which a Create declares."""
    is_dense: bool = True
    """In row-major order without gaps. Otherwise its strides are known only at run time."""
    step: int = 0
    """If its strides are not known but that of its last axis is: that one, in elements."""
    is_alone: bool = True
    """Not even within one iteration does it share an element with another."""


@record
class Affine(ir.Expr):
    value: Value


@record
class Get(ir.Expr):
    local: ir.Local


@record
class Load(ir.Expr):
    """Its type is wider than the array's where it reads several adjacent elements as one word."""

    array: Array
    indices: Indices
    always_exists: bool = True
    """Even where the conditions around it do not hold."""


@record
class Dot(ir.Expr):
    """Adds the products of the `group` integers in each of two words. Of four, only those of `signed` have a sign."""

    total: ir.Expr
    unsigned: ir.Expr
    signed: ir.Expr
    group: int


@record
class Set(ir.Statement):
    local: ir.Local
    value: ir.Expr
    declares: bool = False
    """Each iteration of the loops around it has its own."""


@record
class Put(ir.Statement):
    array: Array
    indices: Indices
    value: ir.Expr
    always_exists: bool = True
    excess: Value | None = None
    """If this is not negative, its nest would flush the caches anyway, and it bypasses them."""


@record
class Prefetch(ir.Statement):
    """It has no effect, so the element need not exist."""

    array: Array
    indices: Indices


@record
class Create(ir.Statement):
    """Each iteration of the loops around it has its own elements, which hold nothing yet."""

    array: Array


@record
class Naming(ir.Statement):
    """Names an index for the rest of its block."""

    symbol: Counter


@record
class Define(Naming):
    value: Value


@record
class Skew(Naming):
    """Names the number of elements from this one to the start of the next cache line, or 0 if it starts one."""

    array: Array
    indices: Indices


@record
class Adjoin(Naming):
    """Names 1 if, in each array, one step is as far as `count` of another. Otherwise it names 0."""

    count: Value
    steps: Sequence[tuple[Array, Indices, Indices]]


class Lanes(NamedTuple):
    """Iterations run as vectors of each width in turn, while enough are left, and then as masked vectors of `tail`."""

    widths: tuple[int, ...]
    tail: int
    """Or one by one, if it is 1."""
    suits_any_strides: bool = False
    """Vectors pay even if their elements must be gathered."""
    aligned: tuple[Array, Indices] | None = None
    """The widest vectors are shifted so that those of this access do not straddle cache lines."""


class Threads(NamedTuple):
    work: Value
    """Of the whole loop."""
    grain: int
    """Threads take multiples of so many iterations."""


@record
class Loop(ir.Statement):
    """Counts up by 1."""

    counter: Counter
    start: Value
    stop: Value
    body: ir.Block
    order: ir.Order | None = None
    """Only one that has lanes."""
    hints: ir.LoopHints = ir.LoopHints()
    is_parallel: bool = False
    """The text asks for threads."""
    is_whole: bool = False
    """Its count is a multiple of its first width, or of its copies."""
    lanes: Lanes | None = None
    copies: tuple[int, ...] = ()
    """So many iterations run in lockstep, statement by statement: each count in turn, while enough are left."""
    threads: Threads | None = None

    @property
    def count(self) -> Value:
        """Negative if it is empty."""
        return self.stop - self.start


@record
class Code:
    """Of a `lowered.Kernel`, whose operands stand for these, in order."""

    symbols: Sequence[Symbol]
    inputs: Sequence[ir.Local]
    outputs: Sequence[ir.Local]
    arrays: Sequence[Array]
    body: ir.Block

    def __str__(self) -> str:
        from nadya.kernels.printer import print_block

        return "".join(f"\n{'':12}{line}" for line in print_block(self.body))
