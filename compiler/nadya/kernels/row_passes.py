"""Keeps the CPU busy in a loop that makes several passes over each row, as a softmax does.

Each pass waits for the total of the one before, and only the first touches memory. So a pass takes a few rows before
the next begins, which lets the CPU overlap their waits, and the passes that compute ask for what is needed next.
"""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import costs, indices, trees
from nadya.kernels.dependence import is_independent
from nadya.kernels.distribution import distributed
from nadya.kernels.nodes import Loop, Prefetch
from nadya.kernels.plan import Plan
from nadya.kernels.trees import Around
from nadya.regions.symbolic import ONE, Value, constant, variable

_BYTES_AT_A_TIME, _MOST_ROWS = 8 << 10, 16
"""Of one array. All must stay in the nearest cache."""


def overlap_passes(plan: Plan, loop: Loop, around: Around) -> ir.Block:
    if loop.lanes or loop.copies or loop.hints == trees.AS_IT_IS:
        return [loop]
    found = [(inner, outside) for inner, outside in trees.loops_with_around(loop.body) if inner.lanes]
    if len(found) < 2 or not all(not outside or (inner.order and len(outside) == 1) for inner, outside in found):
        return [trees.inside(loop, lambda *inner: overlap_passes(plan, *inner), around)]
    passes = [inner for inner, _ in found if not trees.loops_in(inner.body)]
    walked = [a.array for own in passes for a in trees.accesses_in(own.body) if costs.goes_forwards(a, own)]
    rows, parts = ONE, _parts(loop.body)
    if walked and len(parts) > 1 and is_independent(plan, loop, around):
        row_bytes = indices.larger(walked[0].extents[-1], 1) * (walked[0].element.bits // 8)
        rows = indices.larger(indices.smaller(indices.divided(constant(_BYTES_AT_A_TIME), row_bytes), _MOST_ROWS), 1)
    requests = _requests(loop, passes, rows)

    def fetching(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, Loop) and statement in requests:
            return walk.changed(statement, body=[*requests[statement], *statement.body])
        return statement

    parts = [walk.map_statements(part, fetching) for part in parts]
    if rows == ONE or not (blocks := distributed(plan, loop, parts, rows, around)):
        return [walk.changed(loop, body=[statement for part in parts for statement in part])]
    body = [walk.changed(s, hints=trees.AS_IT_IS, is_parallel=False) if isinstance(s, Loop) else s for s in blocks.body]
    return [walk.changed(blocks, body=body, hints=trees.TRUSTED, is_parallel=loop.is_parallel)]


def _parts(body: ir.Block) -> list[ir.Block]:
    """Each has one pass, the constants that it starts from, and what is made of its totals."""
    parts: list[list[ir.Statement]] = [[]]
    for statement in body:
        has_pass, is_pass = (any(own.lanes for own in trees.loops_in(block)) for block in (parts[-1], [statement]))
        if has_pass and (is_pass or not trees.effects_of([statement]).reads):
            parts.append([])
        parts[-1].append(statement)
    return list(parts)


def _time_to_spare(own: Loop) -> tuple[int, bool, float]:
    """A pass that stores a result already keeps the memory busy."""
    stores = any(access.writes and access.array.place for access in trees.accesses_in(own.body))
    return costs.count_routines(own.body), not stores, costs.size_of(own.body)


def _requests(loop: Loop, passes: list[Loop], rows: Value) -> dict[Loop, list[Prefetch]]:
    requests: dict[Loop, list[Prefetch]] = {}
    seen = set()
    for at, own in enumerate(passes if len(passes) > 1 else ()):
        for access in [access for access in trees.accesses_in(own.body) if access.array.place]:
            row = access.indices[:-1]
            if access.array in seen or not (costs.goes_forwards(access, own) and indices.mentions(row, [loop.counter])):
                continue
            seen.add(access.array)
            chosen = max(passes[:at] or passes[1:], key=_time_to_spare)
            if access.writes and not costs.count_routines(chosen.body):
                continue
            ahead = variable(loop.counter) + rows * int(at == 0)
            element = *(indices.replaced(index, {loop.counter: ahead}) for index in row), variable(chosen.counter)
            if not indices.mentions(element[:-1], [other.counter for other in trees.loops_in(loop.body)]):
                requests.setdefault(chosen, []).append(Prefetch(loop.span, access.array, element))
    return requests
