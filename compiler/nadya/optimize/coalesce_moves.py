"""Allocates a tensor in the local that it is moved to, and dissolves scopes, so that later passes see one name for it.

t = Allocate; for i: t[i] <- …; e = Move(t)    =>    e = Allocate; for i: e[i] <- …
"""

from collections import Counter
from functools import partial
from itertools import count

from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.ir import walk


def coalesce_moves(function: ir.Function) -> ir.Function:
    mentions = walk.count_mentions(function.body)
    definitions = Counter(map(walk.defined_local, walk.statements(function.body)))
    names: dict[ir.Local, ir.Local] = {}
    seen: Counter[ir.Local] = Counter()
    positions = count()
    last_defined: dict[ir.Local | None, int] = {}

    def coalesced(block: ir.Block) -> ir.Block:
        allocated: set[ir.Local] = set()
        kept: list[ir.Statement] = []
        first = next(positions)
        for statement in _without_scopes(block):
            seen.update(place.local for place in walk.places([statement]))
            # A result is defined earlier in the block by an early `return`.
            is_new = last_defined.get(walk.defined_local(statement), -1) < first
            last_defined[walk.defined_local(statement)] = next(positions)
            match statement:
                case ir.Let(local=local, value=low.Allocate()):
                    allocated.add(local)
                case ir.Let(local=local, value=ir.Move(place=ir.Place(local=old, steps=()))) if old in allocated:
                    if seen[old] == mentions[old] and definitions[old] == 1 and is_new and _is_only_a_name(old, local):
                        names[old] = local
                        allocated.add(local)
                        continue
            kept.append(walk.map_blocks(statement, coalesced))
        return kept

    def last_name(local: ir.Local) -> ir.Local:
        return last_name(names[local]) if local in names else local

    body = coalesced(function.body)
    rename = partial(walk.with_locals, locals_={local: last_name(local) for local in names})
    return walk.with_body(function, walk.map_statements(body, rename) if names else body)


def _is_only_a_name(old: ir.Local, new: ir.Local) -> bool:
    """What later passes assume of the new local must hold of both."""
    return new.changed_through_borrow or not old.changed_through_borrow


def _without_scopes(block: ir.Block) -> list[ir.Statement]:
    return [inner for s in block for inner in (_without_scopes(s.body) if isinstance(s, ir.Scope) else [s])]
