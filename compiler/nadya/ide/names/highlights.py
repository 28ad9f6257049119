"""The uses of one symbol in a file, each as a read, a write or a move."""

from bisect import bisect_left
from enum import Enum, auto

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location
from nadya.ide.bodies import body_at
from nadya.ide.body_facts import body_facts
from nadya.ide.names.references import Reference, references_to
from nadya.ide.names.resolution import Resolver, symbol_at
from nadya.ide.names.symbols import MOVED, WRITTEN, Cursor, Role
from nadya.ir import nodes as ir
from nadya.ownership.accesses import Kind
from nadya.query.engine import Database


class Use(Enum):
    READ = auto()
    WRITE = auto()
    """A definition, a store or an exclusive borrow."""
    MOVE = auto()


def highlights(workspace: Workspace, cursor: Cursor) -> list[tuple[Location, Use]]:
    found = symbol_at(workspace.database, cursor)
    references = references_to(workspace, found[1], [cursor.item.path]) if found else []
    taken = _taken_exclusively(workspace.database, cursor, references) if references else set()

    def use_of(reference: Reference) -> Use:
        name = reference.name
        is_written = name.marks & WRITTEN or name.role is Role.DEFINITION or reference in taken
        return Use.MOVE if name.marks & MOVED else Use.WRITE if is_written else Use.READ

    return [(workspace.locate(reference.span), use_of(reference)) for reference in references]


def _taken_exclusively(database: Database, cursor: Cursor, references: list[Reference]) -> set[Reference]:
    """Only types tell that a receiver, or a borrow that is passed on, is."""
    resolver, key = Resolver(database, cursor.item), body_at(database, cursor)
    name = resolver.index.at(cursor.offset)
    local = name and resolver.target(name)
    facts = body_facts(database, key) if key and isinstance(local, ir.Local) else None
    by_item: dict[Item, list[Reference]] = {}
    for reference in references:
        by_item.setdefault(reference.item, []).append(reference)
    taken: set[Reference] = set()
    for access in facts.accesses.get(local, ()) if facts and isinstance(local, ir.Local) else ():
        candidates = by_item.get(access.span.item, []) if access.kind is Kind.TAKE else []
        first = bisect_left(candidates, access.span.start, key=lambda reference: reference.name.start)
        taken.update(r for r in candidates[first : first + 1] if r.name.end <= access.span.end)
    return taken
