"""Gives a host's call a copy of its function that knows how the arguments lie in memory. It runs before all passes."""

from collections.abc import Sequence
from dataclasses import replace

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import is_subview


def with_layouts(program: ir.Program, layouts: Sequence[ir.Layout | None]) -> ir.Program:
    """The entry's last call hands on the host's arguments. A recursive call still reaches the original."""
    calls = [statement for statement in program.entry.body if isinstance(statement, ir.Call)]
    if not (calls and any(layouts)):
        return program
    callee, key = program.functions[calls[-1].callee], (calls[-1].callee, "laid out")
    if walk.starts_again(callee):
        return program
    are_fixed = [is_subview(p.type) and p.is_fixed for p in callee.parameters]
    copy = replace(callee, layouts=[layout if is_fixed else None for layout, is_fixed in zip(layouts, are_fixed)])
    body = [walk.changed(s, callee=key) if s is calls[-1] else s for s in program.entry.body]
    others = [*program.functions.values()]
    is_called = any(calls[-1].callee in walk.callees_of(s) for f in others for s in walk.statements(f.body))
    kept = {k: f for k, f in program.functions.items() if is_called or f is not callee}
    return replace(program, entry=walk.with_body(program.entry, body), functions=kept | {key: copy})
