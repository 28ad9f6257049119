"""The bodies that stand for an item's text, and what the checker found in them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain

from nadya.analysis.constants import known_constants
from nadya.analysis.reach import TooManyInstances
from nadya.analysis.summaries import summaries_for
from nadya.diagnostics.model import GeneratedItem, Item, Span, written_item
from nadya.ide.examples import example_of, instances_at
from nadya.ide.names.symbols import Cursor
from nadya.ir import nodes as ir
from nadya.ir.types import Type, target_of
from nadya.ownership.accesses import Access
from nadya.ownership.destruction import place_drops
from nadya.ownership.elision import elide_copies
from nadya.ownership.lifetimes import Lifetimes
from nadya.ownership.lives import Lives
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, Script, body_of, check_types
from nadya.semantics.keys import Application, Thunk, site_of_key
from nadya.semantics.name_scope import Target
from nadya.semantics.sites import node_at
from nadya.semantics.sources import Instance, declaration_of, declared_in, script_statements
from nadya.shapes.inference import infer_shapes
from nadya.shapes.knowledge import Known, Shapes
from nadya.syntax import tree

Key = Instance | Script | Application | Thunk


def bodies_in(database: Database, item: Item) -> list[Key]:
    """Outer ones first."""
    keys: list[Key] = [example_of(database, declared) for declared in declared_in(database, item)]
    keys += [Script(item.path)] * bool(script_statements(database, item))
    for key in keys:  # The list grows.
        keys += [inner for _, inner in _inner_bodies(database, key, item)]
    return keys


def body_at(database: Database, cursor: Cursor) -> Key | None:
    """The innermost."""
    item, offset = cursor
    declaration, has_statements = declaration_of(database, item), script_statements(database, item)
    key: Key | None = Script(item.path) if has_statements else None
    if declaration and (offset <= declaration.node.end or not has_statements):
        around = [method.node.name.text for method in declaration.methods if method.start <= offset <= method.node.end]
        key = example_of(database, Instance(item, next(iter(around), "")))
    while key and (inside := [inner for offsets, inner in _inner_bodies(database, key, item) if offset in offsets]):
        key = inside[0]
    return key


def _inner_bodies(database: Database, key: Key, item: Item) -> Iterator[tuple[range, Application | Thunk]]:
    """The closures and splices that are written in a body, each with the offsets that it covers."""
    for inner in _defined_by(database, key).get(item, ()):
        node = node_at(database, site_of_key(inner))[0]
        if isinstance(inner, Application):
            yield (
                range(
                    node.name.end + 1 if isinstance(node, tree.LetFunction) else node.start + len("lambda"),
                    node.end + 1,
                ),
                next(iter(instances_at(database, inner.code.site)), inner),
            )
        elif isinstance(node, tree.Splice):
            yield range(node.start + 2, node.end - 1), inner


@Query
def _defined_by(database: Database, key: Key) -> dict[Item | Thunk, list[Application | Thunk]]:
    found: dict[Item | Thunk, list[Application | Thunk]] = {}
    body = body_of(database, key)
    inner: list[Application | Thunk] = [*body.closures, *body.thunks]
    for part in inner:
        found.setdefault(site_of_key(part).source, []).append(part)
    return found


@Query
def mentions_in(database: Database, key: Key) -> dict[Item, dict[int, Target]]:
    """By the offset at which the name ends."""
    found: dict[Item, dict[int, Target]] = {}
    for span, target in body_of(database, key).mentions:
        # A name in a quote means what it does in the code that was generated from it here.
        is_written = not isinstance(span.item, GeneratedItem)
        if is_written or span.end not in found.get(written_item(span.item), ()):
            found.setdefault(written_item(span.item), {})[span.end] = target
    return found


@Query
def checked_names(database: Database, item: Item) -> Mapping[int, Target]:
    found = [mentions_in(database, key).get(item, {}) for key in bodies_in(database, item)]
    return found[0] if len(found) == 1 else dict(chain.from_iterable(names.items() for names in found))


class BodyFacts:
    """Each part is computed when it is first asked for."""

    def __init__(self, database: Database, body: Body) -> None:
        self.body, self.poll = body, database.poll
        self.constants = known_constants(database, body)
        self.summaries = summaries_for(database, body.calls)

    @cached_property
    def shapes(self) -> Shapes:
        return infer_shapes(self.body.function, self.constants, self.poll)

    @cached_property
    def lives(self) -> Lives:
        return Lives(self.body.function, self.summaries, self.poll)

    @cached_property
    def placed(self) -> ir.Function:
        """As it runs: with its copies elided, and its Drops."""
        return place_drops(Lives(elide_copies(self.lives), self.summaries, self.poll), self.shapes)

    @property
    def has_holes(self) -> bool:
        return not self.body.is_complete

    @cached_property
    def accesses(self) -> dict[ir.Local, list[Access]]:
        found: dict[ir.Local, list[Access]] = {}
        for access in chain.from_iterable(self.lives.flow.accesses):
            found.setdefault(access.place.local, []).append(access)
        return found

    @cached_property
    def lifetimes(self) -> Lifetimes:
        return Lifetimes(self.lives)

    def is_repointed(self, local: ir.Local) -> bool:
        return local.mutable and any(access.replaces_cells for access in self.accesses.get(local, ()))


@Query
def body_facts(database: Database, key: Key) -> BodyFacts | None:
    """None if its templates never end."""
    try:
        return BodyFacts(database, body_of(database, key))
    except TooManyInstances:
        return None


@Query
def expression_types(database: Database, key: Key) -> dict[Span, tuple[Type, Known]]:
    """The body is checked again for this, so that no edit pays for it."""
    types: dict[Span, Type] = {}
    trace: dict[ir.Expr, Known] = {}
    body = check_types(database, key, types)
    if body_facts(database, key):
        infer_shapes(body.function, known_constants(database, body), database.poll, trace)
    known = {(expr.span, target_of(expr.type)): value for expr, value in trace.items()}
    return {span: (type_, known.get((span, target_of(type_)))) for span, type_ in types.items()}
