"""Replaces the loops that a GPU can run by launches. The rest stay for the host, and are searched in turn.

A run of loops that the loop optimiser understands is fused and scheduled first, and has its checks made by the host.
Any other parallel loop goes to the GPU as it is written, with its checks.
"""

from functools import partial

from nadya.diagnostics.model import Span
from nadya.gpu import arithmetic, bands
from nadya.gpu.extraction import GpuExtraction
from nadya.gpu.launches import launched
from nadya.gpu.lifting import lift
from nadya.gpu.own_rows import proved_parallel
from nadya.gpu.schedule import TOO_SHORT, is_too_short, require_proof, schedule
from nadya.gpu.sums import element_count, sum_in_all_blocks
from nadya.gpu.thread_code import ThreadCode
from nadya.ir import device, walk
from nadya.ir import lowered as low
from nadya.ir import nodes as ir
from nadya.kernels.assembly import assemble
from nadya.kernels.extraction import Extraction
from nadya.kernels.guards import Refusal
from nadya.kernels.plan import Note, Plan
from nadya.kernels.surroundings import Surroundings
from nadya.optimize.coalesce_moves import coalesce_moves
from nadya.optimize.form_kernels import Former, surroundings_of
from nadya.targets import gpu_target

_EACH_LAUNCHES = "Each of its iterations launches the kernels inside it."


def offload(function: ir.Function, code: ThreadCode, note: Note, focus: Span | None = None) -> ir.Function:
    if not any(isinstance(s, ir.For | low.BlockedSum) for s in walk.statements(function.body)):
        return function
    function = coalesce_moves(function)
    offloader = _Offloader(function, code, note, focus)
    return walk.with_body(function, offloader.block(function.body, surroundings_of(function)))


class _Offloader(Former):
    extraction = GpuExtraction

    def __init__(self, function: ir.Function, code: ThreadCode, note: Note, focus: Span | None) -> None:
        super().__init__(function, gpu_target(), note, [], focus)
        self._code, self._layouts = code, dict(zip(function.parameters, function.layouts))
        self._is_repeated, self._launched = False, set[Span]()
        self._obstacles: dict[ir.Statement, Refusal] = {}

    def explain(self, statement: ir.Statement, refusal: Refusal) -> None:
        self._obstacles[statement] = refusal

    def optimised(self, plan: Plan, kernel: Extraction, run: ir.Block) -> list[ir.Statement]:
        require_proof(plan, kernel.body)
        if any(isinstance(s, ir.For) and s.hints.one_thread for s in walk.statements(run)):
            raise Refusal("it holds a loop with `Parallel : false`")
        assembled = assemble(plan, kernel, schedule(plan, kernel.body, self._is_repeated), run)
        statements = self._with_launches(assembled, plan.note, self._is_repeated)
        return statements if _has_launch(statements) else list(run)

    def _with_launches(self, block: ir.Block, note: Note, is_repeated: bool) -> list[ir.Statement]:
        result: list[ir.Statement] = []
        for statement in block:
            match statement:
                case low.Kernel():
                    result += self._with_launches(lift(statement), note, is_repeated)
                case low.Versions():
                    result.append(walk.changed(statement, fast=self._with_launches(statement.fast, note, is_repeated)))
                case low.BlockedSum() if not (is_repeated and _is_short(statement)):
                    result += self._with_launches(sum_in_all_blocks(statement), lambda *_: None, is_repeated)
                    note(statement.span, "Runs on the GPU, with a warp for each block of the sum.")
                case ir.For(is_parallel=True):
                    is_first = statement.span not in self._launched  # Any other is a version for other sizes.
                    self._launched.add(statement.span)
                    result += launched(statement, self._code, self._layouts, note if is_first else lambda *_: None)
                case _:
                    repeats = is_repeated or isinstance(statement, ir.For)
                    result.append(
                        walk.map_blocks(statement, partial(self._with_launches, note=note, is_repeated=repeats))
                    )
                    if isinstance(statement, ir.For) and _has_launch(result[-1:]):
                        note(statement.span, _EACH_LAUNCHES)
        return result

    def formed(self, run: ir.Block, surroundings: Surroundings) -> tuple[list[ir.Statement], int] | None:
        """A loop that is refused does not take those before it along."""
        ends = [at + 1 for at, s in enumerate(run) if isinstance(s, ir.For | low.BlockedSum)][:-1]
        return super().formed(run, surroundings) or (self.formed(run[: ends[-1]], surroundings) if ends else None)

    def inside(self, statement: ir.Statement, surroundings: Surroundings) -> ir.Block:
        why = ""
        if isinstance(statement, ir.For | low.BlockedSum):
            if statement.hints.cold:
                return [statement]
            if statement.hints.one_thread:
                self._note(statement.span, "On the host, as `Parallel : false` asks.")
                return [statement]
            try:
                return self._as_written(statement)
            except Refusal as refusal:
                why = str(refusal)
        outer = self._is_repeated
        self._is_repeated |= isinstance(statement, ir.For | ir.Loop)
        inside = super().inside(statement, surroundings)
        self._is_repeated = outer
        if why:
            self._note(statement.span, f"On the host, since {why}.")
        if isinstance(statement, ir.For | ir.Loop) and _has_launch(inside):
            self._note(statement.span, _EACH_LAUNCHES)
        return inside

    def _as_written(self, loop: ir.For | low.BlockedSum) -> ir.Block:
        if isinstance(loop, ir.For) and not bands.may_be_shared(loop):
            if not (proved := proved_parallel(loop)):
                obstacle = self._obstacles.get(loop, "it is too large")
                raise Refusal(
                    f"it is not marked parallel, and was not proved so: {obstacle}" if loop.variable.name else obstacle
                )
            loop = proved
        if self._is_repeated and not bands.is_asked_for(loop) and _is_short(loop):
            raise Refusal(TOO_SHORT)
        if isinstance(loop, ir.For):
            return launched(loop, self._code, self._layouts, self._note)
        return self._with_launches([loop], self._note, is_repeated=False)


def _has_launch(block: ir.Block) -> bool:
    return any(isinstance(statement, device.Launch) for statement in walk.statements(block))


def _is_short(loop: ir.For | low.BlockedSum) -> bool:
    if isinstance(loop, low.BlockedSum):
        count = element_count(loop)
    else:
        count = arithmetic.product([arithmetic.count_of(s) for s in walk.statements([loop]) if isinstance(s, ir.For)])
    return is_too_short(arithmetic.known(count))
