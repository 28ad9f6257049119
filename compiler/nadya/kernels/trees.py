"""Building, searching and rebuilding the statements of a kernel."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod
from typing import Any, NamedTuple, TypeAlias

from nadya.diagnostics.model import Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import IDX
from nadya.kernels import indices
from nadya.kernels.nodes import (
    Adjoin,
    Affine,
    Array,
    Counter,
    Create,
    Define,
    Get,
    Indices,
    Load,
    Loop,
    Naming,
    Prefetch,
    Put,
    Set,
    Skew,
)
from nadya.regions.symbolic import ONE, ZERO, Symbol, Value, variable

Storage: TypeAlias = ir.Local | Array
Around: TypeAlias = tuple[Loop, ...]
"""Loops, outermost first."""

TRUSTED = ir.LoopHints(independent=True)
"""For a loop whose iterations are independent by construction."""
AS_IT_IS = ir.LoopHints(independent=True, unroll=1)
"""For such a loop that is short, and so not worth much code."""
SERIAL = ir.LoopHints(vectorize=1, unroll=1)
"""For one that is to stay as it is."""
COLD = ir.LoopHints(cold=True)


# Building


def get(local: ir.Local) -> Get:
    return Get(local.type, local.span, local)


def zero(local: ir.Local) -> ir.Expr:
    return Affine(IDX, local.span, ZERO) if local.type is IDX else ir.Const(local.type, local.span, 0)


def load(array: Array, at: Sequence[Value], span: Span) -> Load:
    return Load(array.element, span, array, tuple(at))


def compared(op: Op, left: Value, right: Value, span: Span) -> ir.Expr:
    return build.binary(op, Affine(IDX, span, left), Affine(IDX, span, right))


def counting(span: Span, start: Value, stop: Value, body: Callable[[Value], ir.Block], **fields: Any) -> Loop:
    counter = Counter()
    return Loop(span, counter, start, stop, body(variable(counter)), **fields)


def nested(loops: Sequence[Loop], body: ir.Block) -> list[ir.Statement]:
    """The same loops around another body."""
    for loop in reversed(loops):
        body = [walk.changed(loop, body=body)]
    return list(body)


def nests_of(loops: Sequence[Loop], body: ir.Block) -> list[Loop]:
    """Each of them with the later ones inside it, around that body."""
    return [walk.changed(loop, body=nested(loops[at + 1 :], body)) for at, loop in enumerate(loops)]


def named(block: list[ir.Statement], name: str, value: Value, span: Span) -> Value:
    """Adds its definition to the block."""
    if value.known is not None:
        return value
    block.append(definition := Define(span, Counter(name), value))
    return variable(definition.symbol)


def element_count(extents: Sequence[Value]) -> Value:
    return prod([indices.larger(extent, 0) for extent in extents], start=ONE)


def total_count(loops: Sequence[Loop]) -> Value:
    return element_count([loop.count for loop in loops])


# Searching


def is_read_of(node: walk.Node, local: ir.Local) -> bool:
    return type(node) is Get and node.local is local


def are_lets(block: ir.Block) -> bool:
    """Whether it only declares scalars."""
    return all(type(statement) is Set and statement.declares for statement in block)


def always_exists(value: ir.Expr) -> bool:
    """Whether it can be computed even where the conditions around it do not hold."""
    return all(node.always_exists for node in walk.descendants(value) if isinstance(node, Load))


def loops_in(block: ir.Block) -> list[Loop]:
    return [statement for statement in walk.statements(block) if type(statement) is Loop]


def is_plain(block: ir.Block) -> bool:
    """Whether it holds only what several iterations can do at once."""
    return not any(isinstance(statement, Create | Naming) for statement in walk.statements(block))


def loops_with_around(block: ir.Block, around: Around = ()) -> Iterator[tuple[Loop, Around]]:
    for statement in block:
        if isinstance(statement, Loop):
            yield statement, around
        for inner in walk.blocks(statement):
            yield from loops_with_around(inner, (*around, statement) if isinstance(statement, Loop) else around)


def split_at(block: ir.Block, stands_alone: Callable[[ir.Statement], bool]) -> list[ir.Block]:
    """Each such statement by itself, and the runs between them."""
    runs = groupby(block, stands_alone)
    return [part for is_alone, run in runs for part in ([[s] for s in run] if is_alone else [list(run)])]


def values_of(node: walk.Node) -> Sequence[Value]:
    """Those that are its own, and not its parts'."""
    if isinstance(node, Load | Put | Prefetch | Skew):
        return (*node.indices, node.excess) if isinstance(node, Put) and node.excess else node.indices
    if isinstance(node, Adjoin):
        return node.count, *(value for _, long, short in node.steps for value in (*long, *short))
    if isinstance(node, Loop):
        return node.start, node.stop, *([node.threads.work] if node.threads else [])
    return (node.value,) if isinstance(node, Affine | Define) else node.array.extents if type(node) is Create else ()


def symbols_of(nodes: Iterable[walk.Node]) -> dict[Symbol, None]:
    return {symbol: None for node in nodes for value in values_of(node) for symbol in value.symbols()}


def structure(value: walk.Node) -> tuple[object, ...]:
    """Equal for expressions that are written alike."""
    own = [getattr(value, name, None) for name in ("op", "local", "array", "type")]
    number = repr(value.value) if isinstance(value, ir.Const) else None
    return type(value), *own, number, tuple(values_of(value)), *map(structure, walk.parts(value))


class Effects(NamedTuple):
    reads: dict[Storage, None]
    writes: dict[Storage, None]
    declared: dict[Storage, None]
    """They count as written too."""

    @property
    def touched(self) -> dict[Storage, None]:
        return self.reads | self.writes

    def conflicts_with(self, other: "Effects") -> bool:
        return not (self.writes.keys().isdisjoint(other.touched) and other.writes.keys().isdisjoint(self.reads))


def effects_of(block: Iterable[ir.Statement]) -> Effects:
    found = Effects({}, {}, {})
    for node in walk.nodes_in(block):
        if isinstance(node, Get | Load):
            found.reads[node.local if isinstance(node, Get) else node.array] = None
        elif isinstance(node, Naming):
            found.reads.update(dict.fromkeys(arrays_measured_by(node)))
        elif isinstance(node, Set | Put | Create):
            found.writes[storage := node.local if isinstance(node, Set) else node.array] = None
            if isinstance(node, Create) or (isinstance(node, Set) and node.declares):
                found.declared[storage] = None
    return found


def arrays_measured_by(node: walk.Node) -> list[Array]:
    return [node.array] if isinstance(node, Skew) else [step[0] for step in node.steps] if type(node) is Adjoin else []


def assigned_in(block: ir.Block) -> dict[ir.Local, None]:
    return {s.local: None for s in walk.statements(block) if type(s) is Set and not s.declares}


def carried_scalars(loop: Loop) -> list[ir.Local]:
    """Those from outside that it assigns."""
    private = effects_of(loop.body).declared
    return [local for local in assigned_in(loop.body) if local not in private]


class Access(NamedTuple):
    array: Array
    indices: Indices
    writes: bool
    around: Around


def accesses_in(block: ir.Block, around: Around = ()) -> list[Access]:
    """Each once, with the block's loops that are around it."""
    found: dict[Access, None] = {}
    for statement in block:
        for node in walk.descendants(statement):
            if isinstance(node, Load | Put):
                found[Access(node.array, node.indices, type(node) is Put, around)] = None
        for inner in walk.blocks(statement):
            found |= dict.fromkeys(accesses_in(inner, (*around, statement) if type(statement) is Loop else around))
    return list(found)


class Band(NamedTuple):
    loops: list[Loop]
    body: ir.Block


def band_of(loop: Loop) -> Band:
    """The loops that hold only one another, once what they compute for the next one is moved into it."""
    loops, body = [loop], loop.body
    while body and isinstance(inner := body[-1], Loop) and not (inner.order or inner.hints.cold or loops[-1].order):
        lets = body[:-1]
        if not can_move_into(inner, lets):
            break
        loops.append(inner)
        body = [*lets, *inner.body]
    return Band(loops, body)


def can_move_into(loop: Loop, before: ir.Block) -> bool:
    """Whether what stands before a loop only declares scalars, from nothing that the loop writes."""
    if not are_lets(before):
        return False
    return not before or effects_of([loop]).writes.keys().isdisjoint(effects_of(before).touched)


# Rebuilding


def transformed_part(node: walk.N, rewrite: Callable[[Any], Any]) -> walk.N:
    """From the leaves up."""
    result: walk.N = rewrite(walk.map_parts(node, lambda part: transformed_part(part, rewrite)))
    return result


def transformed(block: ir.Block, rewrite: Callable[[Any], Any]) -> list[ir.Statement]:
    """Every statement and expression, from the leaves up."""
    return [transformed_part(walk.map_blocks(s, lambda inner: transformed(inner, rewrite)), rewrite) for s in block]


def with_values(node: walk.N, rewrite: Callable[[Value], Value]) -> walk.N:
    if isinstance(node, Load | Put | Prefetch | Skew):
        return walk.changed(node, indices=tuple(map(rewrite, node.indices)))
    if isinstance(node, Adjoin):
        steps = [(array, tuple(map(rewrite, long)), tuple(map(rewrite, short))) for array, long, short in node.steps]
        return walk.changed(node, count=rewrite(node.count), steps=steps)
    if isinstance(node, Loop):
        lanes = node.lanes
        if lanes and lanes.aligned:
            lanes = lanes._replace(aligned=(lanes.aligned[0], tuple(map(rewrite, lanes.aligned[1]))))
        return walk.changed(node, start=rewrite(node.start), stop=rewrite(node.stop), lanes=lanes)
    return walk.changed(node, value=rewrite(node.value)) if isinstance(node, Affine | Define) else node


def substitution(values: Mapping[Symbol, Value]) -> Callable[[walk.N], walk.N]:
    return lambda node: with_values(node, lambda value: indices.replaced(value, values))


def substituted(block: ir.Block, values: Mapping[Symbol, Value]) -> list[ir.Statement]:
    return transformed(block, substitution(values))


def renamed(block: ir.Block, names: Mapping[Storage, Storage]) -> list[ir.Statement]:
    def rewrite(node: walk.Node) -> walk.Node:
        if isinstance(node, Loop) and node.order:
            totals = tuple((names.get(local, local), op) for local, op in node.order.totals)
            return walk.changed(node, order=node.order._replace(totals=totals))  # type: ignore[arg-type]
        if isinstance(node, Adjoin):
            return walk.changed(node, steps=[(names.get(array, array), *steps) for array, *steps in node.steps])
        field = "local" if isinstance(node, Get | Set) else "array" if hasattr(node, "array") else ""
        return walk.changed(node, **{field: new}) if (new := names.get(getattr(node, field, None))) else node  # type: ignore[arg-type]

    return transformed(block, rewrite)


def duplicated(block: ir.Block, values: Mapping[Symbol, Value] = {}) -> list[ir.Statement]:
    """With its own locals, arrays and counters."""
    counters = {loop.counter: Counter(loop.counter.name) for loop in loops_in(block)}
    block = substituted(block, {**values, **{old: variable(new) for old, new in counters.items()}})
    block = transformed(block, lambda n: walk.changed(n, counter=counters[n.counter]) if type(n) is Loop else n)
    return renamed(block, {storage: replace(storage) for storage in effects_of(block).declared})


def with_statement(block: ir.Block, old: ir.Statement, new: ir.Statement) -> ir.Block:
    return walk.map_statements(block, lambda statement: new if statement is old else statement)


def map_loops(block: ir.Block, rewrite: Callable[[Loop, Around], ir.Block], around: Around = ()) -> list[ir.Statement]:
    """The outermost loops, under any conditions."""
    result: list[ir.Statement] = []
    for statement in block:
        if isinstance(statement, Loop):
            result += [statement] if statement.hints.cold else rewrite(statement, around)
        else:
            result.append(walk.map_blocks(statement, lambda inner: map_loops(inner, rewrite, around)))
    return result


def inside(loop: Loop, rewrite: Callable[[Loop, Around], ir.Block], around: Around) -> Loop:
    return walk.changed(loop, body=map_loops(loop.body, rewrite, (*around, loop)))


def map_blocks_upwards(
    block: ir.Block, rewrite: Callable[[ir.Block, Around], ir.Block], around: Around = ()
) -> ir.Block:
    def below(statement: ir.Statement) -> ir.Statement:
        deeper = (*around, statement) if isinstance(statement, Loop) else around
        return walk.map_blocks(statement, lambda inner: map_blocks_upwards(inner, rewrite, deeper))

    return rewrite(list(map(below, block)), around)
