"""The passes of a program for a GPU, in order. The level decides no kernel, and so no result."""

from functools import reduce

from nadya.diagnostics.model import Span
from nadya.gpu.offload import offload
from nadya.gpu.thread_code import ThreadCode
from nadya.gpu.transfers import place_transfers
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import Scalar
from nadya.kernels import trees
from nadya.kernels.plan import Note
from nadya.optimize.inline_calls import inline_calls
from nadya.optimize.pipeline import FOR_ANY_HOST, as_scalar_loops, passes_for
from nadya.targets import Target


def with_kernels(program: ir.Program) -> ir.Program:
    """What the interpreter can run. A function that only kernels call is left out."""
    program = _prepared(program)
    code = ThreadCode(program)
    return walk.map_reached(program, lambda key, function: offload(function, code, lambda span, sentence: None))


def optimize_for_gpu(program: ir.Program, level: int, host: Target) -> ir.Program:
    program = place_transfers(reduce(walk.map_functions, FOR_ANY_HOST, with_kernels(program)))
    return reduce(walk.map_functions, passes_for(host, level, []), program)


def _prepared(program: ir.Program) -> ir.Program:
    """Constant scalars are written out, so that sizes which they give are known."""

    def written_out(node: walk.Node) -> walk.Node:
        if isinstance(node, ir.Read) and isinstance(node.type, Scalar) and not node.place.steps:
            value = program.constants.get(node.place.local)
            return ir.Const(node.type, node.span, value) if isinstance(value, int | float) else node
        return node

    inlined = inline_calls(as_scalar_loops(program))
    return walk.map_functions(inlined, lambda f: walk.with_body(f, trees.transformed(f.body, written_out)))


def explain_for_gpu(program: ir.Program, note: Note, focus: Span | None = None) -> None:
    """Tells `note` where each loop of the entry runs, and why. `focus` is the text that matters."""
    program = _prepared(program)
    offload(program.entry, ThreadCode(program), note, focus)
