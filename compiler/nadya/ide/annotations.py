"""What the compiler decided about each line: lifetimes, destruction points, copies, subview maps and loops."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from nadya.analysis.checks import declared_instances, findings_of, gather
from nadya.analysis.constants import runnable
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span
from nadya.ide.examples import example_of, used_instances
from nadya.ide.hover import body_facts
from nadya.ide.lifetimes import describe_lifetime, describe_summary
from nadya.ide.subviews import describe_subview, write_type
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import UNKNOWN, Reference, Scalar, Tensor, write_arguments
from nadya.ownership.elision import kept_values
from nadya.ownership.lifetimes import lifetime_of
from nadya.query.engine import Database
from nadya.regions.views import known_shape
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.sources import Instance, file_items
from nadya.shapes.knowledge import KnownTensor


class Annotation(NamedTuple):
    file: str
    line: int
    column: int
    function: str
    """With its template arguments and ranks. Empty for the top level."""
    kind: str
    name: str
    message: str


def annotate(workspace: Workspace, path: str) -> list[Annotation]:
    """The file must have no errors. What is generic is annotated for each instance in use, or else for an example."""
    database = workspace.database
    keys: list[Instance | Script] = [Script(path)]
    for declared in [
        instance for item in file_items(database, path) for instance in declared_instances(database, item)
    ]:
        used = used_instances(database, declared) if declared.is_generic else [declared]
        keys += used or [
            example for example in [example_of(database, Instance(*declared[:2]))] if _works(database, example)
        ]
    found = {annotation: None for key in keys for annotation in _Annotator(workspace, key).all()}
    return sorted((annotation for annotation in found if annotation.file == path), key=lambda a: (a.line, a.function))


def _works(database: Database, instance: Instance) -> bool:
    return (
        UNKNOWN not in instance.arguments
        and not gather(database, instance.item.path, [findings_of(database, instance)])[0]
    )


class _Annotator:
    def __init__(self, workspace: Workspace, key: Instance | Script) -> None:
        self.workspace, self.key, self.database = workspace, key, workspace.database
        self.body, self.facts = body_of(self.database, key), body_facts(self.database, key)
        self.function = ""
        if isinstance(key, Instance):
            ranks = f" for rank {', '.join(map(str, key.ranks))}" * bool(key.ranks)
            self.function = self.body.function.name + write_arguments(key.arguments) + ranks

    def all(self) -> Iterator[Annotation]:
        function = self.body.function
        if not function.body:
            return
        for sentence in describe_summary(self.database, self.key) if isinstance(self.key, Instance) else ():
            yield self._at(function.span, "relation", function.name, sentence)
        for local in self.facts.lives.flow.definitions:
            if local.name and not isinstance(local.type, Scalar):
                yield from self._binding(local)
        placed = runnable(self.database, self.body)
        copies = {
            value.span for s in walk.statements(function.body) for value in kept_values(s) if type(value) is ir.Read
        }
        for statement in walk.statements(placed.body):
            yield from self._statement(statement, copies)
        yield from self._drops(placed.body, function.span, "on entry")

    def _at(self, span: Span, kind: str, name: str, message: str, at_end: bool = False) -> Annotation:
        where = self.workspace.locate(span)
        line, column = (where.end_line, where.end_column) if at_end else (where.line, where.column)
        return Annotation(where.file, line, column, self.function, kind, name, message)

    def _binding(self, local: ir.Local) -> Iterator[Annotation]:
        known, type_ = self.facts.shapes.bindings.get(local), local.type
        lifetime = describe_lifetime(self.workspace, local, lifetime_of(local, self.facts.lives))
        type_ = type_.target if isinstance(type_, Reference) and local.role is ir.Role.LENT else type_
        yield self._at(
            local.span, "lifetime", local.name, f"`{local.name}: {write_type(type_, known, local.name)}`. {lifetime}"
        )
        if isinstance(type_, Reference) and isinstance(type_.target, Tensor):
            origin = known.origin if isinstance(known, KnownTensor) else None
            words, _, _picture = describe_subview(local.name, type_, origin).partition("\n")
            yield self._at(local.span, "subview", local.name, f"`{local.name}`: {words}")

    def _statement(self, statement: ir.Statement, copies: set[Span]) -> Iterator[Annotation]:
        for value in kept_values(statement):
            name = str(value.place)
            if type(value) is ir.Move and value.span in copies:
                yield self._at(
                    value.span, "elided-copy", name, f"`{name}` is not used again, so it is moved and not copied."
                )
            elif type(value) is not ir.Move and not isinstance(statement, ir.Store):
                subject = "part of " * any(type(step) is ir.Index for step in value.place.steps) + (
                    f"`{name}`" if value.place.local.name else "a temporary value"
                )
                yield self._at(value.span, "copy", name, f"This copies {subject}{self._size(value.place)}.")
        if isinstance(statement, ir.Store) and statement.overlaps:
            message = "The value overlaps its target, so it is computed into a temporary first."
            yield self._at(statement.span, "copy", str(statement.place), message)
        if isinstance(statement, ir.For) and statement.is_parallel:
            reductions = [f"`{update.place}` by `{update.op}`" for update in walk.reductions_of(statement).values()]
            message = "Parallel, and free of races." + f" It reduces {' and '.join(sorted(reductions))}." * bool(
                reductions
            )
            yield self._at(statement.variable.span, "loop", statement.variable.name, message)

    def _size(self, place: ir.Place) -> str:
        region, known = self.facts.shapes.regions.get(place), self.facts.shapes.bindings.get(place.local)
        is_whole = isinstance(known, KnownTensor) and not (place.local.mutable and place.steps)
        shape = region.view.shape if region else known.shape if is_whole and isinstance(known, KnownTensor) else None
        extents = known_shape(shape) if shape else None
        return (
            f", {prod(extents) * place.type.element.bits // 8:,} bytes"
            if extents and isinstance(place.type, Tensor)
            else ""
        )

    def _drops(self, block: ir.Block, entry: Span, when: str) -> Iterator[Annotation]:
        span, at_end = entry, False
        for statement in block:
            if isinstance(statement, ir.Drop):
                place = statement.place
                if place.local.name or place.type.holds_drop:
                    subject = f"`{place}`" if place.local.name else "A temporary value"
                    verb = "dropped" if place.type.holds_drop else "freed"
                    span = statement.span if at_end and place.type.holds_drop else span
                    yield self._at(span, "destruction", str(place), f"{subject} is {verb} {when}.", at_end)
                continue
            is_loop = isinstance(statement, ir.For | ir.Loop)
            entries = (
                ["on entering the loop's body"] if is_loop else ["if this branch is taken", "if the condition is false"]
            )
            for inner, entering in zip(walk.blocks(statement), entries):
                yield from self._drops(inner, statement.span, entering)
            span, at_end, when = statement.span, True, "on leaving the loop" if is_loop else "after this"
            when += ", on each path that still has it" * isinstance(statement, ir.If)
