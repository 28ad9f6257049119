"""What the optimiser does to each loop, or what stands in its way: for hovers and `nadya inspect`."""

from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span, has_errors
from nadya.ide.bodies import Key
from nadya.ide.body_facts import body_facts
from nadya.ide.markdown import prose
from nadya.ide.names.symbols import Cursor
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Tensor
from nadya.query.engine import Database
from nadya.semantics.sources import item_text, nodes_at
from nadya.syntax import tree

_KEYWORDS = {tree.For: "for", tree.While: "while"}


def describe_loop(workspace: Workspace, key: Key, cursor: Cursor) -> tuple[Span | None, list[str]]:
    """If the cursor is on a loop's keyword."""
    database, (item, offset) = workspace.database, cursor
    for node in nodes_at(database, item, offset):
        keyword = _KEYWORDS.get(type(node), "")
        if keyword and offset < node.start + len(keyword) and item_text(database, item).startswith(keyword, node.start):
            at = Span(item, node.start, node.start + len(keyword))
            if has_errors(workspace.reports_with_imports(item.path)):
                return at, ["How this loop is optimised is shown once the file has no errors."]
            optimiser, loop = Optimiser(database, key), at._replace(end=node.end)
            on_cpu, on_gpu = (optimiser.sentences_on(loop, device) for device in ("cpu", "cuda"))
            paragraphs = [prose([sentence]) for sentence in on_cpu] or ["Compiled as it is written."]
            return at, paragraphs + [prose(["With `--device cuda`:", *on_gpu])] * bool(on_gpu)
    return None, []


class Optimiser:
    """For this CPU or for a GPU, at `-O3`, when the function is not inlined. Its file must have no errors."""

    def __init__(self, database: Database, key: Key, strict_fp: bool = False) -> None:
        body = facts.body if (facts := body_facts(database, key)) else None
        statements = list(walk.statements(body.function.body)) if body else []
        self._by_span = {statement.span: statement for statement in reversed(statements) if _may_loop(statement)}
        is_compiled = body and self._by_span and not body.function.result.type.is_staged
        self._program = program_from(database, body, strict_fp) if body and is_compiled else None
        self._poll = database.poll

    def sentences_on(self, loop: Span, device: str) -> list[str]:
        found = self.decisions(device, loop)
        return [sentence for statement in found if statement.span[:2] == loop[:2] for sentence in found[statement]]

    def decisions(self, device: str, focus: Span | None = None) -> dict[ir.Statement, dict[str, None]]:
        """With a `focus`, those outside it may be missing."""
        found: dict[ir.Statement, dict[str, None]] = {}

        def note(span: Span, sentence: str) -> None:
            self._poll()
            if (not focus or focus.holds(span)) and (statement := self._statement_around(span)):
                found.setdefault(statement, {})[sentence] = None

        if self._program and device == "cpu":
            from nadya.native.jit import host_target  # The server loads LLVM only to ask what the CPU has.
            from nadya.optimize.pipeline import explain

            explain(self._program, host_target(), note, focus)
        elif self._program:
            from nadya.gpu.pipeline import explain_for_gpu

            explain_for_gpu(self._program, note, focus)
        return found

    def _statement_around(self, span: Span) -> ir.Statement | None:
        """The smallest."""
        if span in self._by_span:
            return self._by_span[span]
        around = [statement for own, statement in self._by_span.items() if own.holds(span)]
        return min(around, key=lambda statement: statement.span.end - statement.span.start, default=None)


def _may_loop(statement: ir.Statement) -> bool:
    values = [node for node in walk.descendants(statement) if isinstance(node, ir.Expr)]
    return isinstance(statement, ir.For | ir.Store) or any(isinstance(value.type, Tensor) for value in values)
