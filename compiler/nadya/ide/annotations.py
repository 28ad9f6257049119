"""What the compiler decided about each line: lifetimes, destructions, copies, subview maps, loops and rewrites."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span
from nadya.ide.bodies import Key
from nadya.ide.body_facts import BodyFacts, body_facts
from nadya.ide.examples import closures_in_use, shown_instances
from nadya.ide.fast_math import accounts_of
from nadya.ide.instances import write_instance
from nadya.ide.loops import Optimiser
from nadya.ide.ownership.lifetimes import describe_lifetime, describe_summary
from nadya.ide.ownership.memory import Destruction, memory_events
from nadya.ide.ownership.subviews import describe_subview, origin_of, write_type
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Closure, Reference, Scalar, Tensor
from nadya.semantics.bodies import Script
from nadya.semantics.keys import Application
from nadya.semantics.sources import Instance


class Annotation(NamedTuple):
    file: str
    line: int
    column: int
    function: str
    """With its template arguments and ranks. Empty for the top level."""
    kind: str
    name: str
    message: str


def annotate(workspace: Workspace, path: str, strict_fp: bool = False, device: str = "cpu") -> list[Annotation]:
    """The file must have no errors."""
    database = workspace.database
    keys: list[Key] = [Script(path), *shown_instances(database, path), *closures_in_use(database, path)]
    annotators = [
        _Annotator(workspace, key, facts, strict_fp, device) for key in keys if (facts := body_facts(database, key))
    ]
    found = {annotation: None for annotator in annotators for annotation in annotator.all()}
    return sorted((annotation for annotation in found if annotation.file == path), key=lambda a: (a.line, a.function))


class _Annotator:
    def __init__(self, workspace: Workspace, key: Key, facts: BodyFacts, strict_fp: bool, device: str) -> None:
        self.workspace, self.key, self.facts, self.strict_fp = workspace, key, facts, strict_fp
        self.device, self.function = device, ""
        if isinstance(key, Application):
            self.function = f"{facts.body.function.name}({', '.join(map(str, key.arguments))})"
        elif isinstance(key, Instance):
            self.function = write_instance(facts.body.function.name, key)

    def all(self) -> Iterator[Annotation]:
        database, function = self.workspace.database, self.facts.body.function
        if not function.body:
            return
        for sentence in describe_summary(database, self.key) if isinstance(self.key, Instance) else ():
            yield self._at(function.span, "relation", function.name, sentence)
        for local in self.facts.lives.flow.definitions:
            if local.name and not isinstance(local.type, Scalar | Closure) and local.span != function.span:
                yield from self._binding(local)
        for loop in self.facts.lives.flow.graph.parallel_loops:
            assert isinstance(loop.statement, ir.For)
            yield self._parallel_loop(loop.statement)
        for event in chain.from_iterable(memory_events(database, self.key).values()):
            kind = "destruction" if isinstance(event, Destruction) else "elided-copy" if event.is_elided else "copy"
            at_end = isinstance(event, Destruction) and event.is_at_end
            yield self._at(event.span, kind, str(event.place), event.sentence, at_end)
        yield from () if self.strict_fp else self._rewrites()
        yield from self._optimisations()

    def _optimisations(self) -> Iterator[Annotation]:
        """One line may be several statements."""
        found: dict[tuple[int, str, str], Annotation] = {}
        optimiser = Optimiser(self.workspace.database, self.key, self.strict_fp)
        for statement, sentences in optimiser.decisions(self.device).items():
            name = statement.variable.name if isinstance(statement, ir.For) else ""
            for annotation in [self._at(statement.span, "optimisation", name, sentence) for sentence in sentences]:
                found.setdefault((annotation.line, name, annotation.message), annotation)
        return iter(found.values())

    def _rewrites(self) -> Iterator[Annotation]:
        for span, _, change, applied, withheld in accounts_of(self.workspace.database, self.key) or ():
            heading = [f"`{change[0]}` is compiled as `{change[1]}`."] if change else []
            for sentence in (*heading, *applied, *withheld):
                yield self._at(span, "rewrite", "", sentence)

    def _at(self, span: Span, kind: str, name: str, message: str, at_end: bool = False) -> Annotation:
        where = self.workspace.locate(span)
        line, column = (where.end_line, where.end_column) if at_end else (where.line, where.column)
        return Annotation(where.file, line, column, self.function, kind, name, message)

    def _binding(self, local: ir.Local) -> Iterator[Annotation]:
        known, type_ = self.facts.shapes.bindings.get(local), ir.written_type(local)
        lifetime = describe_lifetime(self.workspace, local, self.facts.lifetimes.of(local))
        heading = f"`{local.name}: {write_type(type_, known, local.name)}`"
        yield self._at(local.span, "lifetime", local.name, f"{heading}. {lifetime}")
        if isinstance(type_, Reference) and isinstance(type_.target, Tensor):
            words = describe_subview(local.name, type_, origin_of(known))
            yield self._at(local.span, "subview", local.name, f"`{local.name}`: {words}")

    def _parallel_loop(self, loop: ir.For) -> Annotation:
        reductions = " and ".join(sorted(f"`{u.place}` by `{u.op}`" for u in walk.reductions_of(loop).values()))
        message = "Parallel, and free of races." + f" It reduces {reductions}." * bool(reductions)
        if self.strict_fp and any(update.depends_on_order for update in walk.reductions_of(loop).values()):
            message += " Under `--strict-fp` it runs in order, on one thread."
        return self._at(loop.variable.span, "loop", loop.variable.name, message)
