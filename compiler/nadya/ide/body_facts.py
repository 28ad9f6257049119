"""What the checker found in a body: its shapes, lives and types, each worked out when an editor asks."""

from functools import cached_property
from itertools import chain

from nadya.analysis.constants import known_constants
from nadya.analysis.reach import TooManyInstances
from nadya.analysis.summaries import summaries_for
from nadya.diagnostics.model import Span
from nadya.ide.bodies import Key
from nadya.ir import nodes as ir
from nadya.ir.types import Type, target_of
from nadya.ownership.accesses import Access
from nadya.ownership.destruction import place_drops
from nadya.ownership.elision import elide_copies
from nadya.ownership.lifetimes import Lifetimes
from nadya.ownership.lives import Lives
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import Body, body_of, check_types
from nadya.shapes.inference import infer_shapes
from nadya.shapes.knowledge import Known, Shapes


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
