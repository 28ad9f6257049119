"""All that an editor draws about ownership at the cursor."""

from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span
from nadya.ide.bodies import body_at
from nadya.ide.body_facts import body_facts
from nadya.ide.names.resolution import Resolver
from nadya.ide.names.symbols import Cursor
from nadya.ide.ownership.life import Life, life_of
from nadya.ide.ownership.tensor_map import TensorMap, map_tensor
from nadya.ir import nodes as ir


class Ownership(NamedTuple):
    life: Life | None = None
    tensor: TensorMap | None = None


def ownership_at(workspace: Workspace, cursor: Cursor) -> Ownership:
    database, (item, offset) = workspace.database, cursor
    key, resolver = body_at(database, cursor), Resolver(database, item)
    facts, name = key and body_facts(database, key), resolver.index.at(offset)
    if not (key and facts):
        return Ownership()
    target = name and resolver.target(name)
    is_own = (
        isinstance(target, ir.Local) and target in facts.lives.flow.definitions and target.span.item.path == item.path
    )
    local = target if is_own and isinstance(target, ir.Local) else None
    line = workspace.locate(Span(item, offset, offset)).line
    return Ownership(
        life_of(workspace, key, facts, local) if local else None, map_tensor(workspace, facts, item.path, line, local)
    )
