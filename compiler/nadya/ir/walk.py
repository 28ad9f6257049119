"""Visiting and rebuilding IR. Both follow the nodes' declared fields, so a new node needs no code here."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from nadya.ir import device
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.types import IDX, UNIT, Type, destructors_in

Node: TypeAlias = ir.Expr | ir.Place | ir.Step | ir.Range | ir.Statement
N = TypeVar("N", bound=Node)


def parts(node: Node) -> list[Node]:
    """The expressions, places and steps directly inside a node, in the order of evaluation. No blocks."""
    found: list[Node] = []
    for name in _PART_FIELDS[type(node)]:
        value = getattr(node, name)
        if type(value) is list or type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def descendants(node: Node) -> Iterator[Node]:
    """The node and all its parts, outermost first and from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(parts(node))


def places(nodes: Iterable[Node]) -> Iterator[ir.Place]:
    """Those among the nodes' descendants."""
    return (part for node in nodes for part in descendants(node) if isinstance(part, ir.Place))


def local_read_by(value: ir.Expr) -> ir.Local | None:
    """If the value is a read of a whole local."""
    return value.place.local if isinstance(value, ir.Read) and not value.place.steps else None


def blocks(statement: ir.Statement) -> list[ir.Block]:
    return [getattr(statement, name) for name in _BLOCK_FIELDS[type(statement)]]


def statements(block: ir.Block) -> Iterator[ir.Statement]:
    """Every statement, at any depth, in the order of the text."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        for name in reversed(_BLOCK_FIELDS[type(statement)]):
            pending += reversed(getattr(statement, name))


def nodes_in(block: Iterable[ir.Statement]) -> Iterator[Node]:
    """Every statement, at any depth, and its descendants."""
    return (node for statement in statements(list(block)) for node in descendants(statement))


def always_jumps(block: ir.Block) -> bool:
    """Is its end certainly not reached?"""
    if block and isinstance(block[-1], ir.If | ir.Scope):
        return all(map(always_jumps, blocks(block[-1])))
    return bool(block) and isinstance(block[-1], ir.Return | ir.Fail | ir.Break | ir.Continue)


def count_mentions(block: ir.Block) -> Counter[ir.Local]:
    return Counter(place.local for place in places(statements(block)))


def starts_again(function: ir.Function) -> bool:
    return any(type(s) is ir.Return and s.again is not None for s in statements(function.body))


def holds_loop(loop: ir.For | ir.Loop) -> bool:
    return any(isinstance(statement, _LOOPS) for statement in statements(loop.body))


def defined_local(statement: ir.Statement) -> ir.Local | None:
    if type(statement) is ir.Let:
        return statement.local
    if type(statement) is ir.For:
        return statement.variable
    return statement.result if isinstance(statement, _WITH_RESULT) else None


def defined_by(statement: ir.Statement) -> list[ir.Local]:
    """With the indices and bounds that only its own parts see."""
    inner = (statement.first, statement.end) if isinstance(statement, low.Fork) else ()
    indices = statement.indices if isinstance(statement, low.BlockedSum) else ()
    return [*filter(None, [defined_local(statement)]), *inner, *indices]


def defined_in(block: ir.Block) -> set[ir.Local]:
    return {local for statement in statements(block) for local in defined_by(statement)}


def let_values(block: ir.Block) -> dict[ir.Local, ir.Expr]:
    return {statement.local: statement.value for statement in statements(block) if type(statement) is ir.Let}


def reductions_of(loop: ir.For) -> dict[tuple[ir.Local, ir.Path], ir.Accumulate]:
    """One update of each scalar from outside a loop that it accumulates: the first in `idx`, if any is."""
    inside = list(statements(loop.body))
    defined = set(map(defined_local, inside))
    updates = [update for update in inside if type(update) is ir.Accumulate and update.place.local not in defined]
    updates.sort(key=lambda update: update.value.type is not IDX)
    return {(update.place.local, update.place.path): update for update in reversed(updates)}


def destroyed_type(statement: ir.Statement) -> Type:
    """The type of the value that a statement brings to life or replaces, and so may have to destroy."""
    if type(statement) is ir.Assign or type(statement) is ir.Drop:
        return statement.place.type
    return local.type if (local := defined_local(statement)) else UNIT


def callees_of(statement: ir.Statement) -> list[Hashable]:
    """What a statement may call, or cause to be called as a `drop`."""
    callees = list(destructors_in(destroyed_type(statement)))
    return [statement.callee, *callees] if type(statement) is ir.Call else callees


def with_copies(functions: Iterable[ir.Function]) -> list[ir.Function]:
    return [each for function in functions for each in (function, *function.copies)]


def callers_in(program: ir.Program) -> dict[Hashable, set[Hashable]]:
    callers: dict[Hashable, set[Hashable]] = {key: set() for key in program.all_functions}
    for caller, function in program.all_functions.items():
        for callee in (callee for statement in statements(function.body) for callee in callees_of(statement)):
            callers[callee].add(caller)
    return callers


def with_callers(keys: Iterable[Hashable], callers: Mapping[Hashable, set[Hashable]]) -> set[Hashable]:
    """Direct or not."""
    found = list(keys)
    seen = set(found)
    for callee in found:  # The list grows.
        found += callers[callee] - seen
        seen |= callers[callee]
    return seen


def structure(node: object) -> Hashable:
    """Equal for two expressions or places that are written alike, wherever they stand."""
    if isinstance(node, list | tuple):
        return tuple(map(structure, node))
    if not isinstance(node, ir.Expr | ir.Place | ir.Step | ir.Range):
        return repr(node) if isinstance(node, float) else node
    fields = [name for name in node.__match_args__ if name not in ("span", "_path")]
    return type(node).__name__, *[structure(getattr(node, name)) for name in fields]


def are_alike(first: Node, second: Node) -> bool:
    return first is second or (type(first) is type(second) and structure(first) == structure(second))


def changed(node: N, **fields: object) -> N:
    result = copy(node)
    for name, value in fields.items():
        setattr(result, name, value)
    return result


def map_parts(node: N, rewrite: Callable[[Any], Node]) -> N:
    """The node with each direct part rewritten; the node itself if none changes."""
    fields: dict[str, object] = {}
    for name in _PART_FIELDS[type(node)]:
        value = getattr(node, name)
        if type(value) is list or type(value) is tuple:
            items = [rewrite(item) for item in value]
            if any(new is not old for new, old in zip(items, value)):
                fields[name] = tuple(items)
        elif value is not None and (new := rewrite(value)) is not value:
            fields[name] = new
    return changed(node, **fields) if fields else node


def with_locals(node: N, locals_: Mapping[ir.Local, ir.Local]) -> N:
    """With others in place of some, where it defines or uses them. Not in its blocks."""
    node = map_parts(node, lambda part: with_locals(part, locals_))
    local: Any = getattr(node, "local", None)
    return changed(node, local=locals_[local]) if local in locals_ else node


def map_blocks(statement: ir.Statement, rewrite: Callable[[ir.Block], ir.Block]) -> ir.Statement:
    names = _BLOCK_FIELDS[type(statement)]
    return changed(statement, **{name: rewrite(getattr(statement, name)) for name in names}) if names else statement


def with_body(function: ir.Function, body: ir.Block) -> ir.Function:
    return replace(function, body=body)


def map_statements(block: ir.Block, rewrite: Callable[[ir.Statement], ir.Statement]) -> ir.Block:
    """At any depth, from the outside in."""
    return [map_blocks(rewrite(statement), lambda inner: map_statements(inner, rewrite)) for statement in block]


def map_functions(program: ir.Program, rewrite: Callable[[ir.Function], ir.Function]) -> ir.Program:
    functions = {key: rewrite(function) for key, function in program.functions.items()}
    return replace(program, entry=rewrite(program.entry), functions=functions)


def map_reached(program: ir.Program, rewrite: Callable[[Hashable, ir.Function], ir.Function]) -> ir.Program:
    """Only the entries, and what is still called once its caller is rewritten. The entry's key is None."""
    entry = rewrite(None, program.entry)
    functions = {key: rewrite(key, program.functions[key]) for key in program.other_entries}
    reached = [entry, *functions.values()]
    for caller in reached:  # The list grows.
        for key in (key for s in statements(caller.body) for key in callees_of(s) if key not in functions):
            functions[key] = rewrite(key, program.functions[key])
            reached.append(functions[key])
    return replace(program, entry=entry, functions=functions)


class _Fields(dict[type, tuple[str, ...]]):
    """For each kind of node, the fields whose declared type mentions one of some names."""

    def __init__(self, *mentioned: str) -> None:
        self.mentioned = mentioned

    def __missing__(self, node_type: Any) -> tuple[str, ...]:
        types = {name: str(field.type) for name, field in node_type.__dataclass_fields__.items()}
        self[node_type] = tuple(name for name in types if any(word in types[name] for word in self.mentioned))
        return self[node_type]


_LOOPS = (ir.For, ir.Loop, low.BlockedSum, low.Kernel, device.Launch)
_WITH_RESULT = (ir.Call, ir.Foreign, low.BlockedSum)
_PART_FIELDS = _Fields("nodes.Expr", "nodes.Place", "nodes.Step")
_BLOCK_FIELDS = _Fields("nodes.Statement")
