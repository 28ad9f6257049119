"""What each body leads to, and what follows from that for its callers."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Type, depth_of
from nadya.limits import MAX_INSTANCES, MAX_TYPE_DEPTH
from nadya.query.engine import Database, Query
from nadya.semantics.bodies import BodyKey, body_of
from nadya.semantics.keys import CalleeKey
from nadya.semantics.sources import GlobalName, Instance, name_span

Key = TypeVar("Key", bound=Hashable)


class TooManyInstances(Exception):
    def __init__(self, instance: Instance) -> None:
        self.instance = instance

    def explain(self, database: Database) -> Diagnostic:
        span = name_span(database, Instance(self.instance.item, self.instance.member))
        hint = "every branch of an instance is checked, so an `if` cannot end a template's recursion"
        message = (
            f"one function leads to over {MAX_INSTANCES} instances of this, or a type nested over {MAX_TYPE_DEPTH} deep"
        )
        return Diagnostic(Code.LIMIT, span, message, hint=hint)


class InstanceCounter:
    """A template that asks for ever new instances of itself would never be finished.

    Each function that is not generic has a count of its own, since a file may well hand one template many lambdas.
    """

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()

    def restarted(self) -> "InstanceCounter":
        """A template that is past the limit stays so."""
        counter = InstanceCounter()
        counter._counts.update({key: count for key, count in self._counts.items() if count > MAX_INSTANCES})
        return counter

    def count(self, key: Hashable) -> None:
        if isinstance(key, Instance) and key.arguments:
            self._counts[key[:2]] += 1
            depths = [depth_of(argument) for argument in key.arguments if isinstance(argument, Type)]
            if self._counts[key[:2]] > MAX_INSTANCES or max(depths, default=0) > MAX_TYPE_DEPTH:
                raise TooManyInstances(key)


def reachable(roots: Iterable[Key], edges: Callable[[Key], Iterable[Key]]) -> list[Key]:
    found: dict[Key, None] = {}
    pending = [(root, InstanceCounter()) for root in roots]
    while pending:
        key, counter = pending.pop()
        if key not in found:
            found[key] = None
            counter.count(key)
            counter = InstanceCounter() if isinstance(key, Instance) and not key.is_generic else counter
            pending += [(other, counter) for other in edges(key)]
    return list(found)


class Cycles(Generic[Key]):
    """For each key of a graph, those that it both reaches and is reached from, in time linear in the graph."""

    def __init__(self, edges: Callable[[Database, Key], Iterable[Key]]) -> None:
        self._edges, self._group = edges, Query(self._find_group)

    def group_of(self, database: Database, key: Key) -> frozenset[Key]:
        """With the groups below it known first, no search goes past its own."""
        unknown = {each: self._unknown_after(database, each) for each in self._unknown_from(database, key)}

        def settle(each: Key) -> None:
            if (after := unknown.pop(each, None)) is not None:
                for other in after:
                    settle(other)
                self._group(database, each)

        settle(key)
        return self._group(database, key)

    def _unknown_from(self, database: Database, key: Key) -> list[Key]:
        is_known = database.is_current(self._group, key)
        return [] if is_known else reachable([key], partial(self._unknown_after, database))

    def _unknown_after(self, database: Database, key: Key) -> list[Key]:
        return [other for other in self._edges(database, key) if not database.is_current(self._group, other)]

    def _find_group(self, database: Database, key: Key) -> frozenset[Key]:
        sources: dict[Key, list[Key]] = {}
        for source in self._unknown_from(database, key):
            for target in self._edges(database, source):
                sources.setdefault(target, []).append(source)
        for known in [target for target in sources if database.is_current(self._group, target)]:
            if key in (group := self._group(database, known)):
                return group
        return frozenset(reachable([key], lambda target: sources.get(target, ())))


class Needs(NamedTuple):
    calls: tuple[CalleeKey, ...]
    constants: tuple[GlobalName, ...]


@Query
def needs_of(database: Database, key: BodyKey) -> Needs:
    """Most edits leave it equal, so a walk over many functions is seldom repeated."""
    body = body_of(database, key)
    return Needs(tuple(body.calls), tuple(body.constants))


def called_from(database: Database, roots: Iterable[CalleeKey]) -> list[CalleeKey]:
    return reachable(roots, lambda instance: needs_of(database, instance).calls)


@Query
def reachable_print(database: Database, instance: CalleeKey) -> Span | None:
    prints = (_own_print(database, callee) for callee in called_from(database, [instance]))
    return next(filter(None, prints), None)


@Query
def _own_print(database: Database, instance: CalleeKey) -> Span | None:
    statements = walk.statements(body_of(database, instance).function.body)
    return next((statement.span for statement in statements if isinstance(statement, ir.Print | ir.Foreign)), None)
