"""The IR: statements that stay nested, over expressions that have no effect but to fail or to move.

Nodes are not changed once their function is built; a pass builds new ones. A place with a view step means the
same elements wherever it stands, so analyses may key their facts by it. `lowered` has the nodes that only
the optimiser makes.
"""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from nadya.diagnostics.model import Span
from nadya.ir.code import Generated
from nadya.ir.fast_math import FastScope
from nadya.ir.operations import Op, Reduction, Staging
from nadya.ir.types import (
    Aggregate,
    Buffer,
    Closure,
    Float,
    Reference,
    Struct,
    Tensor,
    Type,
    Union,
    destructor_of,
    with_rank,
)
from nadya.records import record


class Role(Enum):
    BINDING = auto()
    TEMPORARY = auto()
    PARAMETER = auto()
    LENT = auto()
    """A read-only parameter that is not a scalar: a shared borrow that the text treats as the value."""
    MATCHED = auto()
    """A pattern's variable that points into what is matched: like LENT, but a borrow of it may outlive it."""
    CAPTURED = auto()
    """Points at a mutable binding that a closure uses."""
    CONSTANT = auto()
    """A top-level `let` that a function reads. It lives for ever."""
    CALLER = auto()
    """Stands, in the ownership check, for what a parameter points at."""


INDIRECT_ROLES = (Role.LENT, Role.MATCHED, Role.CAPTURED)


@record
class Local:
    name: str
    type: Type
    role: Role
    span: Span
    mutable: bool = False
    changed_through_borrow: bool = False
    """Something in it other than tensor elements is borrowed exclusively somewhere."""

    @property
    def is_fixed(self) -> bool:
        return not (self.mutable or self.changed_through_borrow)


@record
class TensorData:
    shape: tuple[int, ...]
    data: bytes


@record
class BufferData:
    elements: tuple["Constant", ...]


@record
class CaseData:
    """Several may share one payload."""

    case: int
    payload: "Constant | None"


Constant: TypeAlias = "int | float | str | TensorData | BufferData | CaseData | Generated | Type | tuple[Constant, ...]"


@record
class Step:
    """One step of the path from a local to a place."""


@record
class Field(Step):
    index: int


@record
class Payload(Step):
    """Of a union that is known to be in this case. Nothing is stored to it or moved out of it."""

    index: int


@record
class Deref(Step):
    pass


DEREF = Deref()

Path: TypeAlias = tuple[int, ...]
"""Base steps as numbers: the position of a field or case, or one of these two."""
TARGET, ANY_SLOT = -1, -2


def are_other_fields(first: Path, second: Path) -> bool:
    return first[: len(second)] != second[: len(first)]


@record
class Place:
    local: Local
    steps: tuple[Step, ...]
    """Field, Payload, Deref and Slot steps, which are its base, and then view steps."""
    type: Type
    _path: Path | None = None

    @property
    def is_indirect(self) -> bool:
        return DEREF in self.steps

    @property
    def is_view(self) -> bool:
        return bool(self.steps) and isinstance(self.steps[-1], ViewStep)

    @property
    def is_direct(self) -> bool:
        """Is it a local or a field of one?"""
        return not self.steps or all(type(step) is Field for step in self.steps)

    @property
    def is_owned(self) -> bool:
        """Is it direct, and not inside a struct with a `drop`? Then it can be moved out and refilled."""
        if not self.steps:
            return True
        return self.is_direct and not (self.local.type.holds_drop and self.passes_drop(0, len(self.steps)))

    def passes_drop(self, first: int, stop: int) -> bool:
        """Does one of these steps lead into a struct with a `drop`?"""
        return any(destructor_of(self.prefix(length).type) for length in range(first, stop))

    @property
    def path(self) -> Path:
        if self._path is None:
            self._path = tuple(
                [
                    TARGET if s is DEREF else s.index if isinstance(s, Field | Payload) else ANY_SLOT
                    for s in self.base_steps
                ]
            )
        return self._path

    @property
    def may_be_absent(self) -> bool:
        """Then it may be touched only where the text touches it."""
        return any(type(step) is Slot or type(step) is Payload for step in self.steps)

    @property
    def is_behind_shared_borrow(self) -> bool:
        current = self.local.type
        for step in self.steps:
            if isinstance(current, Reference) and not current.exclusive:
                return True
            current = type_after(step, current)
        return False

    @property
    def base_steps(self) -> tuple[Step, ...]:
        """The steps up to the tensor, if this is a view of one."""
        return tuple([step for step in self.steps if not isinstance(step, ViewStep)]) if self.is_view else self.steps

    def __str__(self) -> str:
        """As the text would name it, without any indices."""
        text, type_ = self.local.name, self.local.type
        for step in self.base_steps:
            if type(step) is Field and type(type_) is Closure:
                text = (*type_.copied, *[text] * type_.given)[step.index]
            elif type(step) is Field and not (type(type_) is Struct and type_.is_vector):
                text += f".{type_.info.fields[step.index]}" if type(type_) is Struct else f"[{step.index}]"
            type_ = type_after(step, type_)
        return text

    def prefix(self, length: int) -> "Place":
        type_ = self.local.type
        for step in self.steps[:length]:
            type_ = type_after(step, type_)
        return Place(self.local, self.steps[:length], type_)

    def then(self, step: Step, type_: Type) -> "Place":
        return Place(self.local, (*self.steps, step), type_)


def whole(local: Local) -> Place:
    return Place(local, (), local.type)


@record
class Expr:
    type: Type
    span: Span


@record
class Slot(Step):
    """An element of a buffer. Analyses take any two to be the same one."""

    at: Expr


@record
class ViewStep(Step):
    """Selects or rearranges the elements of a tensor."""

    span: Span


@record
class Range:
    """A bound that is None is the end of the axis at which the step starts or stops."""

    start: Expr | None
    stop: Expr | None
    step: Expr | None


@record
class Index(ViewStep):
    axes: Sequence[Expr | Range]
    proved: frozenset[int] = frozenset()
    """The axes that need no bounds check."""


@record
class Transpose(ViewStep):
    pass


@record
class Reverse(ViewStep):
    axis: int


@record
class Group(ViewStep):
    size: Expr


@record
class Reshape(ViewStep):
    extents: Sequence[Expr]


@record
class Stretch(ViewStep):
    """Broadcasts to extents that are known to fit. Only lowering makes one."""

    extents: Sequence[Expr]


@record
class Conform(ViewStep):
    """Adds and removes extents of 1 to reach these extents, or fails. Only lowering makes one."""

    extents: Sequence[Expr]


@record
class Const(Expr):
    value: int | float | str


@record
class Invalid(Expr):
    """Stands for text with an error. A function that holds one is analysed, but never run."""


@record
class PlaceExpr(Expr):
    place: Place


@record
class Read(PlaceExpr):
    """The value of a place: a copy where it is kept, and the place itself where it is only an operand."""


@record
class Move(PlaceExpr):
    pass


@record
class Borrow(PlaceExpr):
    exclusive: bool


@record
class Extent(PlaceExpr):
    axis: int


@record
class Length(PlaceExpr):
    """Of a buffer."""


@record
class Duplicate(PlaceExpr):
    """A copy of a buffer or union with exclusive borrows. `borrows` stand for their reborrows, and never run."""

    borrows: Sequence[Expr]


@record
class CaseOf(PlaceExpr):
    """The position of a union's case."""


@record
class Unwrap(PlaceExpr):
    """Moves a union that is known to be in this case, and gives its payload, which is copied if others share it."""

    case: int


@record
class MakeCase(Expr):
    case: int
    payload: Expr | None


@record
class Stage(Expr):
    """Builds or compares `Code` or `Type` values. Only the interpreter meets one."""

    action: Staging
    operands: Sequence[Expr]
    label: Any = None


@record
class EmptyBuffer(Expr):
    """Its slots hold nothing yet."""

    count: Expr


@record
class Apply(Expr):
    """An operation on scalars, or element by element on tensors, with broadcasting."""

    op: Op
    operands: Sequence[Expr]
    proved: bool = False
    """It cannot fail, and so needs no check."""
    scope: FastScope | None = None


@record
class MakeTuple(Expr):
    """Or a struct, or a closure."""

    items: Sequence[Expr]


@record
class Format(Expr):
    value: Expr
    exact: bool


@record
class Fill(Expr):
    extents: Sequence[Expr]
    value: Expr


@record
class Listed(Expr):
    extents: Sequence[Expr]
    elements: Sequence[Expr]


@record
class Reduce(Expr):
    """Only ever the whole value of a Let, as are Matmul, Listed, Format and the joining of strings."""

    reduction: Reduction
    operand: Expr
    axis: int | None
    keep: bool
    scope: FastScope | None = None


@record
class Matmul(Expr):
    left: Expr
    right: Expr


@record
class Statement:
    span: Span


Block: TypeAlias = Sequence[Statement]


@record
class Let(Statement):
    """Gives a local its first value. A temporary may get it in each of several branches."""

    local: Local
    value: Expr


@record
class Assign(Statement):
    """Replaces what a place holds, and frees the old value. Before lowering, only a Slot may be a tensor."""

    place: Place
    value: Expr


@record
class Store(Statement):
    """Overwrites the elements of a tensor or subview, as if the value were computed in full first."""

    place: Place
    value: Expr
    loose: bool
    """Extents of 1 do not count when the shapes are compared."""
    overlaps: bool = True
    """The value may read an element that the store writes at another position."""
    refills: bool = False
    """The tensor may have been moved out, which leaves its shape and no elements."""


@record
class Resize(Statement):
    """Gives a buffer one more slot, which holds nothing yet, or takes away its last, which has been moved out."""

    place: Place
    grows: bool


@record
class Accumulate(Statement):
    """`s <- s op value` in a parallel loop. If the value is an `idx`, the total is exact, and checked at the end."""

    place: Place
    op: Op
    value: Expr
    scope: FastScope | None = None

    @property
    def depends_on_order(self) -> bool:
        return type(self.place.type) is Float and self.op in (Op.ADD, Op.MUL)


@record
class Settle(Statement):
    """Ends a statement of the text, or enters a branch: the only places where a `drop` runs unasked."""


@record
class Call(Statement):
    result: Local
    callee: Hashable
    name: str
    arguments: Sequence[Expr]
    lent: frozenset[int]
    """The arguments that are borrowed for the call only, whatever the callee returns."""


@record
class Foreign(Statement):
    """Input or output for the core library: a function of libc, or one of `nadya.ir.operations.HOST_CALLS`."""

    result: Local
    name: str
    arguments: Sequence[Expr]


@record
class ExpectShape(Statement):
    place: Place
    extents: Sequence[Expr]
    subject: str
    assumed: bool
    """The other side of a call has checked it."""


@record
class Print(Statement):
    value: Expr


@record
class Fail(Statement):
    message: Expr


@record
class Drop(Statement):
    """Destroys what a place owns, unless it has been moved out or destroyed already."""

    place: Place


@record
class Unparsed(Statement):
    """Stands for a statement with a syntax error, which might have done anything."""


@record
class Scope(Statement):
    body: Block


@record
class If(Statement):
    condition: Expr
    then: Block
    otherwise: Block


@record
class Loop(Statement):
    """Repeats until a Break."""

    body: Block


class LoopHints(NamedTuple):
    independent: bool = False
    """No iteration touches what another writes."""
    cold: bool = False
    """The fallback of a versioned loop, not worth vectorising."""
    unit_strides: tuple[tuple[Local, int], ...] = ()
    """Subviews that the loop walks, for which it gets a version in which their elements are adjacent. Each has the
    length of its rows if the loop walks the axis before the last, and otherwise 0."""
    unroll: int = 0
    vectorize: int = 0
    interleave: int = 0
    in_order: bool = False
    """Its reductions keep the order of the text, though a scope allows others."""
    one_thread: bool = False
    """`Parallel : false`."""
    is_of_results: bool = False
    """It is part of a tensor operation, and each iteration has its own elements of the result."""


class Order(NamedTuple):
    """The order of a loop's float reductions. It depends on the count of iterations alone.

    With a `grain`, the iterations are cut into pieces, whose totals are added in order. Within the loop or a piece,
    each whole round of `widths[0]` iterations adds to as many lanes, and the rest are dealt to the first `widths[1]`.
    The upper half of the lanes is added to the lower until one is left, and that to the total. Lanes and pieces start
    from -0 or 1, which change nothing.
    """

    totals: tuple[tuple[Local, Op], ...]
    widths: tuple[int, ...] = ()
    shortest: int = 0
    """Fewer iterations than this add to the total itself."""
    grain: int = 0
    """The length of a piece. In a parallel loop, that is the least multiple of it that makes at most MOST_PIECES."""


@record
class For(Statement):
    variable: Local
    start: Expr
    stop: Expr
    step: Expr
    body: Block
    hints: LoopHints = LoopHints()
    is_parallel: bool = False
    order: Order | None = None


@record
class Break(Statement):
    pass


@record
class Continue(Statement):
    pass


@record
class Return(Statement):
    """Leaves the function, whose `result` has its value by now."""

    again: Sequence[Expr] | None = None
    """Or starts it again with these arguments, which borrow nothing of its own."""


class Layout(NamedTuple):
    """What is certain of a subview."""

    step: int
    """In elements, along the last axis. 0 if it is not known."""
    is_transposed: bool = False
    """Then `step` is along the first."""
    unit_axes: int = 0
    """A bit for each axis whose extent is 1."""


@record
class Function:
    name: str
    span: Span
    parameters: Sequence[Local]
    result: Local
    body: Block
    constants: Sequence[Local]
    is_destructor: bool = False
    has_scopes: bool = False
    is_cold: bool = False
    """A part of a transcendental that few arguments need."""
    layouts: Sequence[Layout | None] = ()
    """Of its parameters, if it is a copy that only such arguments reach."""
    copies: Sequence["Function"] = ()
    """A call goes on to the first of these whose layouts its arguments have."""


@record
class Program:
    """Checked functions with their destruction points: what an engine runs."""

    entry: Function
    functions: dict[Hashable, Function]
    constants: dict[Local, Constant]
    routine_of: Callable[[Op, Type], "Program"]
    """The code of a transcendental, for f32 or f64."""
    other_entries: Sequence[Hashable] = ()
    """The functions that a host calls too."""

    @property
    def all_functions(self) -> dict[Hashable, Function]:
        """The entry's key is None."""
        return {None: self.entry, **self.functions}


def type_after(step: Step, type_: Type) -> Type:
    if step is DEREF and type(type_) is Reference:  # The commonest, and `match` is slow.
        return type_.target
    match step, type_:
        case Field(index=index), Aggregate(items=items):
            return items[index]
        case Payload(index=index), Union(payloads=payloads) if payload := payloads[index]:
            return payload
        case Slot(), Buffer(element=item):
            return item
        case Index(axes=axes), Tensor(element=element, rank=rank) if len(axes) <= rank:
            return with_rank(element, rank - sum([isinstance(axis, Expr) for axis in axes]))
        case Group(), Tensor(element=element, rank=rank):
            return with_rank(element, rank + 1)
        case Reshape(extents=extents) | Stretch(extents=extents) | Conform(extents=extents), Tensor(element=element):
            return with_rank(element, len(extents))
        case Transpose() | Reverse(), Tensor():
            return type_
    raise TypeError(f"{type(step).__name__} does not apply to {type_}")


def written_type(local: Local) -> Type:
    """As the text sees it."""
    return local.type.target if local.role in INDIRECT_ROLES and isinstance(local.type, Reference) else local.type
