"""Cuts a long function into parts, and keeps LLVM from inlining short ones into a long one.

Several of LLVM's passes take time in the square of a function's length. With every function below a bound, compile time
follows the size of the program, and each loop is still optimised in full.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import Scalar, Tensor, is_subview
from nadya.records import record

# Lengths are in nodes of the IR.
LONGEST_WHOLE = 6_000
LONGEST_PART = 1_000
_LENGTH_OF_KERNEL, _LENGTH_OF_CALL = 200, 10
_ALWAYS_WORTH_INLINING = 40
_COMPUTED_IN_ORDER = (ir.Let, ir.Print, ir.If, ir.Call, ir.Apply, ir.MakeTuple, ir.MakeCase, ir.Format, low.Formula)


@record
class Part(ir.Statement):
    """Statements that become an LLVM function of their own. They are no scope."""

    body: ir.Block
    exits: ir.Block
    """The jumps that go on from each of its Leaves."""
    copied: Sequence[ir.Local] = ()
    """The locals that it shares with the rest and may keep its own bits of meanwhile."""
    addressed: Sequence[ir.Local] = ()
    changed: Sequence[ir.Local] = ()
    """Those of both that it defines, replaces or takes the address of."""


@record
class Leave(ir.Statement):
    exit: int


def cut_into_parts(function: ir.Function) -> ir.Function:
    if length_of(function.body) <= LONGEST_WHOLE:
        return function
    body = _Cutter(function).block(function.body)[0]
    _find_shared(body, function.result)
    return replace(function, body=body)


def too_long_to_inline(functions: Mapping[Hashable, ir.Function]) -> set[Hashable]:
    """LLVM inlines a function with one caller however long it is, and so would make one of a whole chain of calls."""
    calls = {
        key: [s.callee for s in walk.statements(function.body) if type(s) is ir.Call and s.callee in functions]
        for key, function in functions.items()
    }
    callers = Counter(callee for callees in calls.values() for callee in callees)
    lengths: dict[Hashable, int] = {}
    chosen: set[Hashable] = set()

    def with_inlined(key: Hashable) -> int:
        if key not in lengths:
            lengths[key] = length_of(functions[key].body)
            for callee in [callee for callee in calls[key] if callers[callee] == 1]:
                if (added := with_inlined(callee)) <= _ALWAYS_WORTH_INLINING or lengths[
                    key
                ] + added <= 2 * LONGEST_PART:
                    lengths[key] += added
                else:
                    chosen.add(callee)
        return lengths[key]

    for key in functions:
        with_inlined(key)
    return chosen


def length_of(block: ir.Block) -> int:
    return sum(map(_own_length, walk.statements(block)))


def _own_length(statement: ir.Statement) -> int:
    extra = {low.Kernel: _LENGTH_OF_KERNEL, ir.Call: _LENGTH_OF_CALL, ir.Print: _LENGTH_OF_CALL}.get(type(statement), 0)
    return extra + sum(1 for _ in walk.descendants(statement))


class _Cutter:
    def __init__(self, function: ir.Function) -> None:
        self._arguments = [build.temporary(local.type, local.span) for local in function.parameters]
        """Those with which a part starts the function again."""

    def block(self, block: ir.Block) -> tuple[ir.Block, int]:
        """And its length without its parts."""
        measured = [self._statement(short) for statement in block for short in _as_short_statements(statement)]
        if (total := sum(length for _, length in measured)) <= LONGEST_PART:
            return [statement for statement, _ in measured], total
        runs, room = list[list[ir.Statement]](), 0
        for statement, length in measured:
            if length > room:
                runs.append([])
                room = LONGEST_PART
            runs[-1].append(statement)
            room -= length
        return list(map(self._part, runs)), len(runs) * _LENGTH_OF_CALL

    def _statement(self, statement: ir.Statement) -> tuple[ir.Statement, int]:
        length = _own_length(statement)
        is_innermost = isinstance(statement, ir.For) and not walk.holds_loop(statement)  # A call would bar vectors.

        def cut(block: ir.Block) -> ir.Block:
            nonlocal length
            if is_innermost and (whole := length_of(block)) <= LONGEST_WHOLE:
                length += whole
                return block
            block, inner = self.block(block)
            length += inner
            return block

        return walk.map_blocks(statement, cut), length

    def _part(self, run: ir.Block) -> Part:
        exits: dict[tuple[type, bool], ir.Statement] = {}

        def leaving(block: ir.Block, is_in_loop: bool) -> ir.Block:
            return [new for statement in block for new in rewritten(statement, is_in_loop)]

        def rewritten(statement: ir.Statement, is_in_loop: bool) -> ir.Block:
            if isinstance(statement, Part):
                ways = [ir.Scope(jump.span, leaving([jump], is_in_loop)) for jump in statement.exits]
                return [walk.changed(statement, exits=ways)]
            if not isinstance(statement, ir.Return if is_in_loop else ir.Return | ir.Break | ir.Continue):
                is_in_loop = is_in_loop or isinstance(statement, ir.For | ir.Loop)
                return [walk.map_blocks(statement, lambda inner: leaving(inner, is_in_loop))]
            span, again = statement.span, getattr(statement, "again", None)
            kind = type(statement), again is None
            moved = [ir.Move(local.type, span, ir.whole(local)) for local in self._arguments]
            exits.setdefault(kind, statement if again is None else ir.Return(span, moved))
            passed = [ir.Let(span, local, value) for local, value in zip(self._arguments, again or ())]
            is_passed = all(isinstance(s.value, ir.Move) and s.value.place.local is s.local for s in passed)
            return [*passed * (not is_passed), Leave(span, list(exits).index(kind))]

        return Part(run[0].span, leaving(run, False), list(exits.values()))


def _as_short_statements(statement: ir.Statement) -> ir.Block:
    """The operands of a long expression are computed first, in their order."""
    if _own_length(statement) <= LONGEST_PART:
        return [statement]
    lengths: dict[walk.Node, int] = {}
    for node in reversed(list(walk.descendants(statement))):
        lengths[node] = 1 + sum(lengths[part] for part in walk.parts(node))
    before: list[ir.Statement] = []

    def shortened(node: walk.N) -> walk.N:
        if lengths[node] <= LONGEST_PART:
            return node
        if isinstance(node, ir.Apply) and node.op in (Op.AND_THEN, Op.OR_ELSE):
            return walk.changed(node, operands=(computed(node.operands[0]), node.operands[1]))
        if isinstance(node, ir.Assign):
            return walk.changed(node, value=computed(node.value))
        can_wait = all(_is_scalar(part) or _cannot_fail(part) for part in walk.parts(node))
        return walk.map_parts(node, computed) if can_wait and isinstance(node, _COMPUTED_IN_ORDER) else node

    def computed(value: ir.Expr) -> ir.Expr:
        if not _is_scalar(value) or isinstance(value, ir.Const):
            return value
        value, local = shortened(value), build.temporary(value.type, value.span)
        before.append(ir.Let(value.span, local, value))
        return build.read(local, value.span)

    last = shortened(statement)
    return [*before, last]


def _is_scalar(node: walk.Node) -> bool:
    return isinstance(node, ir.Expr) and isinstance(node.type, Scalar)


def _cannot_fail(node: walk.Node) -> bool:
    if isinstance(node, ir.PlaceExpr):
        return not (node.place.is_view or node.place.may_be_absent)
    return isinstance(node, ir.Const)


def _find_shared(body: ir.Block, result: ir.Local) -> None:
    everywhere = _occurrences(list(walk.statements(body))) + Counter([result])
    # A borrow of one may be used in a part that never names it.
    pointed_at = {
        node.place.local
        for node in walk.nodes_in(body)
        if isinstance(node, ir.Borrow)
        and not (isinstance(node.place.type, Tensor) or node.place.is_view or node.place.steps[:1] == (ir.DEREF,))
    }

    def summarise(block: ir.Block) -> tuple[Counter[ir.Local], set[ir.Local]]:
        """How often each local occurs in it, and those that it defines. Of a part, only what that shares."""
        own = list(outside_parts(block))
        counts = _occurrences(own)
        defined = {local for statement in own for local in walk.defined_by(statement)}
        for part in [statement for statement in own if isinstance(statement, Part)]:
            inside, made = summarise(part.body)
            shared = [x for x, count in inside.items() if everywhere[x] > count or x not in made or x in pointed_at]
            is_copied = {local: _is_small(local) and local not in pointed_at for local in shared}
            part.copied, part.addressed = ([local for local in shared if is_copied[local] is c] for c in (True, False))
            changed = made.union(*map(needing_memory, outside_parts(part.body)))
            part.changed = [local for local in shared if local in changed]
            counts.update({local: inside[local] for local in shared})
            defined.update(local for local in shared if local in made)
        return counts, defined

    summarise(body)


def outside_parts(block: ir.Block) -> Iterator[ir.Statement]:
    """Every statement, at any depth, that the same LLVM function runs."""
    pending = list(block)
    while pending:
        yield (statement := pending.pop())
        for inner in [statement.exits] if isinstance(statement, Part) else walk.blocks(statement):
            pending += inner


def needing_memory(statement: ir.Statement) -> list[ir.Local]:
    """The locals that it replaces, or takes the address of."""
    if isinstance(statement, Part):
        return list(statement.changed)
    changing = (node for node in walk.descendants(statement) if isinstance(node, ir.Assign | ir.Borrow))
    whole = [node.place.local for node in changing if not node.place.steps]
    return [statement.result, *whole] if isinstance(statement, ir.Call) else whole


def _is_small(local: ir.Local) -> bool:
    return isinstance(local.type, Scalar | Tensor) or is_subview(local.type)


def _occurrences(statements: Sequence[ir.Statement]) -> Counter[ir.Local]:
    mentioned = [place.local for place in walk.places(statements)]
    return Counter([*mentioned, *filter(None, map(walk.defined_local, statements))])
