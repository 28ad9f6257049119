"""Puts small functions in the place of their calls. Runs once scopes are rewritten, so that it changes no result.

LLVM inlines too, but only after the passes that move checks out of loops. So here a call in a loop is inlined, which
makes a closure that is handed to a loop cost nothing, and so is one that gives a tensor, so that its loops can be fused
with its caller's. A small recursion is also unrolled, which LLVM never does.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

from nadya.files import is_core
from nadya.ir import build, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir.types import Reference, Tensor

_MOST_STATEMENTS, _MOST_STATEMENTS_WITH_LOOPS = 32, 160
_MOST_LOOPS_TAKEN_IN = 16
"""By one function. Each is compiled again for each call."""
_MOST_UNROLLED_STATEMENTS, _MOST_UNROLLINGS = 160, 3
_NOT_INLINED = (ir.Loop, low.Fork, ir.Foreign)


def inline_calls(program: ir.Program) -> ir.Program:
    inliner, entries = _Inliner(program), {None, *program.other_entries}
    return walk.map_reached(
        program, lambda key, f: inliner.into(f) if key in entries else _unrolled(key, inliner.into(f))
    )


class _Inliner:
    def __init__(self, program: ir.Program) -> None:
        self._functions = program.functions
        self._flat: dict[Hashable, ir.Function | None] = {}

    def into(self, function: ir.Function) -> ir.Function:
        calls = sum(type(s) is ir.Call and isinstance(s.result.type, Tensor) for s in walk.statements(function.body))
        return _inlined(
            function, self._small, walk.starts_again(function), for_tensors=calls + _count_loops(function) > 1
        )

    def _small(self, callee: Hashable) -> ir.Function | None:
        """With its own calls inlined. None while that is under way, so a recursion ends."""
        if callee not in self._flat:
            self._flat[callee] = None
            if small := _as_one_block(self._functions[callee]):
                self._flat[callee] = _as_small(_inlined(small, self._small, everywhere=True)) or small
        return self._flat[callee]


def _unrolled(key: Hashable, function: ir.Function) -> ir.Function:
    calls = sum(type(statement) is ir.Call and statement.callee == key for statement in walk.statements(function.body))
    small = _as_one_block(function) if calls > 1 and not _count_loops(function) else None
    for _ in range(_MOST_UNROLLINGS if small else 0):
        deeper = _inlined(function, {key: small}.get, everywhere=True)
        function = deeper if _size(deeper) <= _MOST_UNROLLED_STATEMENTS else function
    return function


def _size(function: ir.Function) -> int:
    return sum(1 for _ in walk.statements(function.body))


def _as_small(function: ir.Function) -> ir.Function | None:
    most = _MOST_STATEMENTS_WITH_LOOPS if _count_loops(function) else _MOST_STATEMENTS
    return function if _size(function) <= most else None


def _count_loops(function: ir.Function) -> int:
    """The innermost ones."""
    loops = [s for s in walk.statements(function.body) if isinstance(s, ir.For | low.BlockedSum) and not s.hints.cold]
    return sum(not (isinstance(loop, ir.For) and walk.holds_loop(loop)) for loop in loops)


def _as_one_block(function: ir.Function) -> ir.Function | None:
    """If it is small, and can do without `return`."""
    if walk.starts_again(function) or any(isinstance(s, _NOT_INLINED) for s in walk.statements(function.body)):
        return None
    body = _without_returns(function.body) if _as_small(function) else None
    return None if body is None else walk.with_body(function, body)


def _without_returns(block: ir.Block) -> ir.Block | None:
    """What follows a branch that returns moves into the other one."""
    for at, statement in enumerate(block):
        if not any(type(inner) is ir.Return for inner in walk.statements([statement])):
            continue
        rest: ir.Block | None = [] if isinstance(statement, ir.Return) else None
        if isinstance(statement, ir.Scope):
            rest = _without_returns([*statement.body, *block[at + 1 :]])
        elif isinstance(statement, ir.If):
            going_on = [not walk.always_jumps(branch) for branch in walk.blocks(statement)]
            then, otherwise = (
                _without_returns([*branch, *block[at + 1 :]] if goes_on else branch)
                for branch, goes_on in zip(walk.blocks(statement), going_on)
            )
            is_possible = not (all(going_on) and block[at + 1 :]) and then is not None and otherwise is not None
            rest = [walk.changed(statement, then=then, otherwise=otherwise)] if is_possible else None
        return None if rest is None else [*block[:at], *rest]
    return block


def _inlined(
    function: ir.Function, choose: Callable[[Hashable], ir.Function | None], everywhere: bool, for_tensors: bool = False
) -> ir.Function:
    """The calls in its loops, and if asked those elsewhere, or just those elsewhere that give a tensor."""
    constants, has_scopes, loops_left = dict.fromkeys(function.constants), function.has_scopes, _MOST_LOOPS_TAKEN_IN

    def chosen(call: ir.Call, is_wanted: bool) -> ir.Function | None:
        nonlocal loops_left
        callee = choose(call.callee) if is_wanted or (for_tensors and isinstance(call.result.type, Tensor)) else None
        if not callee or _count_loops(callee) > loops_left:
            return None
        loops_left -= _count_loops(callee)
        return callee

    def rewrite(block: ir.Block, is_wanted: bool) -> ir.Block:
        nonlocal has_scopes
        rewritten: list[ir.Statement] = []
        for statement in block:
            if isinstance(statement, ir.Call) and (callee := chosen(statement, is_wanted)):
                constants.update(dict.fromkeys(callee.constants))
                has_scopes |= callee.has_scopes
                rewritten += _Expansion(statement, callee).statements
            else:
                is_loop = isinstance(statement, ir.For | ir.Loop)
                rewritten.append(walk.map_blocks(statement, partial(rewrite, is_wanted=is_wanted or is_loop)))
        return rewritten

    body = rewrite(function.body, everywhere)
    return replace(function, body=body, constants=list(constants), has_scopes=has_scopes)


class _Expansion:
    """A callee's body for one call, with locals of its own."""

    def __init__(self, call: ir.Call, callee: ir.Function) -> None:
        self._call, self._locals = call, {callee.result: call.result}
        self._targets: dict[ir.Local, ir.Place] = {}
        """What a parameter borrows is named directly, so that a loop can tell that it stays the same."""
        self.statements: list[ir.Statement] = []
        places = list(walk.places(walk.statements(callee.body)))
        for parameter, argument in zip(callee.parameters, call.arguments):
            is_only_followed = all(place.steps[:1] == (ir.DEREF,) for place in places if place.local is parameter)
            if is_only_followed and (target := _fixed_target(argument)):
                self._targets[parameter] = target
            else:
                self._locals[parameter] = replace(parameter, role=ir.Role.BINDING)
                self.statements.append(ir.Let(call.span, self._locals[parameter], argument))
        self.statements += walk.map_statements(callee.body, self._rewrite)

    def _local(self, local: ir.Local) -> ir.Local:
        return local if local.role is ir.Role.CONSTANT else self._locals.setdefault(local, replace(local))

    def _rewrite(self, node: walk.N) -> walk.N:
        node = walk.map_parts(node, self._rewrite)
        if isinstance(node, ir.Place) and (target := self._targets.get(node.local)):
            return walk.changed(node, local=target.local, steps=target.steps + node.steps[1:], _path=None)
        changes: dict[str, object] = {
            name: self._local(local) for name in ("local", "result", "variable") if (local := getattr(node, name, None))
        }
        if isinstance(node, low.BlockedSum):
            changes["indices"] = list(map(self._local, node.indices))
        if isinstance(node, ir.For) and (order := node.order):
            changes["order"] = order._replace(totals=tuple((self._local(total), op) for total, op in order.totals))
        span = getattr(node, "span", None)
        if span and is_core(span.item.path):  # A failure there is blamed on the call.
            changes["span"] = self._call.span
        return walk.changed(node, **changes) if changes else node


def _fixed_target(argument: ir.Expr) -> ir.Place | None:
    """What a borrow points at, if no callee could make the same text mean another place."""
    if not (isinstance(argument, ir.Borrow | ir.Read) and isinstance(argument.type, Reference)):
        return None
    place = argument.place if isinstance(argument, ir.Borrow) else build.target(argument.place)
    is_fixed = not place.is_indirect or (place.steps.count(ir.DEREF) == 1 and not place.local.mutable)
    return place if is_fixed and not (place.is_view or place.may_be_absent) else None
