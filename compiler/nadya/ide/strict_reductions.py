"""A hint where a float reduction that must stay in order is all that keeps a loop from being vectorised."""

from collections.abc import Iterator

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Fix, GeneratedItem, Item, enclosing
from nadya.fastmath.loops import MOST_UNROLLED, LoopBody, Update, as_update
from nadya.fastmath.neighbours import suits_outer_vectors
from nadya.ide.bodies import Key
from nadya.ide.examples import closures_in_use, example_of
from nadya.ide.faults import on_fault
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.operations import Op
from nadya.ir.types import Scalar
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.keys import Application
from nadya.semantics.sources import Part, declared_in, file_parts, nodes_at
from nadya.syntax import tree

_Loops = tuple[ir.For | ir.Loop, ...]


def strict_reductions(workspace: Workspace, path: str) -> tuple[Diagnostic, ...]:
    return workspace.cached(_in_file, path)


@Query
@on_fault(tuple[Diagnostic, ...])
def _in_file(database: Database, path: str) -> tuple[Diagnostic, ...]:
    in_items = [hint for part in file_parts(database, path) for hint in _in_part(database, part)]
    in_items += dict.fromkeys(hint for key in closures_in_use(database, path) for hint in _in_closure(database, key))
    return (*in_items, *[hint for hint in _in_script(database, path) if hint.span.item.path == path])


@Query
def _in_part(database: Database, part: Part) -> tuple[Diagnostic, ...]:
    return tuple([hint for item in part for hint in _in_item(database, item)])


@Query
def _in_item(database: Database, item: Item) -> tuple[Diagnostic, ...]:
    keys = (example_of(database, declared) for declared in declared_in(database, item))
    return _or_nothing(database, keys)


@Query
def _in_closure(database: Database, key: Application) -> tuple[Diagnostic, ...]:
    return _or_nothing(database, iter([key]))


@Query
def _in_script(database: Database, path: str) -> tuple[Diagnostic, ...]:
    return _or_nothing(database, iter([Script(path)]))


def _or_nothing(database: Database, keys: Iterator[Key]) -> tuple[Diagnostic, ...]:
    try:
        return tuple(hint for key in keys for hint in _in_body(database, key))
    except Exception:  # The check reports why the body could not be made.
        return ()


def _in_body(database: Database, key: Key) -> Iterator[Diagnostic]:
    block = body_of(database, key).function.body
    values = walk.let_values(block)
    for loop, outer in _innermost_loops(block, ()):
        if not any(map(as_update, walk.statements(loop.body))):
            continue
        body = LoopBody(loop)
        updates = [update for updates in body.reductions for update in updates if not update.operations[0].scope]
        if not updates or body.obstacle() or _is_short(loop) or any(map(_stays_scalar, body.statements)):
            continue
        if not (
            any(map(body.why_not_held, body.reductions)) or _is_vectorised_outside(loop, outer, updates[0], values)
        ):
            yield from _hint(database, updates)


def _innermost_loops(block: ir.Block, outer: _Loops) -> Iterator[tuple[ir.For, _Loops]]:
    for statement in block:
        if type(statement) is ir.For and not walk.holds_loop(statement):
            yield statement, outer
            continue
        for inner in walk.blocks(statement):
            yield from _innermost_loops(
                inner, (*outer, statement) if isinstance(statement, ir.For | ir.Loop) else outer
            )


def _is_vectorised_outside(loop: ir.For, outer: _Loops, update: Update, values: dict[ir.Local, ir.Expr]) -> bool:
    """As a contraction is. Then it keeps its order under `opt:` too."""
    place = update.statement.place
    total = ir.Local(str(place), place.type, ir.Role.TEMPORARY, loop.span) if place.steps else place.local
    nest = (*outer, walk.changed(loop, order=ir.Order(((total, update.op),))))
    return suits_outer_vectors(list(map(LoopBody, nest)), values)


def _hint(database: Database, updates: list[Update]) -> Iterator[Diagnostic]:
    """Whoever wrote `noopt:` knows already."""
    spans = [update.statement.value.span for update in updates]
    if any(isinstance(span.item, GeneratedItem) for span in spans):
        return
    around = [node for span in spans for node in nodes_at(database, span.item, span.start)]
    if not any(isinstance(node, tree.FastMath) for node in around):
        first, edits = updates[0], [edit for span in spans for edit in enclosing("", span, "opt:(", ")").edits]
        verb = "multiplying" if first.op is Op.MUL else "adding to"
        message = f"{verb} `{first.statement.place}` in order is all that keeps this loop from being vectorised"
        fix = Fix("Allow any order with `opt:`", tuple(edits), is_risky=True)
        hint = "`opt:` allows any order, which may round differently"
        yield Diagnostic(Code.STRICT_REDUCTION, first.statement.span, message, hint=hint, fixes=(fix,))


def _is_short(loop: ir.For) -> bool:
    bounds = [int(bound.value) for bound in (loop.start, loop.stop, loop.step) if isinstance(bound, ir.Const)]
    return len(bounds) == 3 and (not bounds[2] or not range(*bounds)[MOST_UNROLLED:])


def _stays_scalar(statement: ir.Statement) -> bool:
    """A call might not, but that cannot be told from here. An index that comes from data needs its check."""
    if not isinstance(statement, ir.Let | ir.Assign | ir.If | ir.Scope | ir.Continue | ir.Accumulate | ir.Settle):
        return True
    nodes = list(walk.descendants(statement))
    is_gather = any(place.is_view for place in walk.places(node for node in nodes if isinstance(node, ir.Index)))
    return is_gather or any(isinstance(node, ir.Expr) and not isinstance(node.type, Scalar) for node in nodes)
