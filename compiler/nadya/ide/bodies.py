"""The bodies that stand for an item's text, and what the checker took each name in them for."""

from collections.abc import Iterator, Mapping
from itertools import chain

from nadya.diagnostics.model import GeneratedItem, Item, written_item
from nadya.ide.examples import example_of, instances_at
from nadya.ide.names.symbols import Cursor
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.keys import Application, Thunk, site_of_key
from nadya.semantics.name_scope import Target
from nadya.semantics.sites import node_at
from nadya.semantics.sources import Instance, declaration_of, declared_in, script_statements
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
