"""One function, ready to run in every engine, each of which gives its outputs in the same form."""

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nadya.analysis.marked import function_named
from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.api.compiler import Compiler
from nadya.api.function import Function
from nadya.errors import Refusal, RunError
from nadya.fastmath.replay import Flaw, replay
from nadya.fastmath.scopes import rewrite_scopes
from nadya.interpreter.borrows import Tag
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import Failure, Pointer, Storage, TensorValue
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import UNIT, Float, Type, element_of, leaves, target_of
from nadya.optimize.lower_tensors import lower_tensors
from nadya.semantics.bodies import body_of
from nadya.semantics.boundary import boundary_of
from nadya.semantics.signatures import signature_of
from nadya.semantics.sources import Instance


class Options(NamedTuple):
    level: int
    threads: int | None
    strict_fp: bool
    use_cache: bool


Outputs = list[list[Any]] | str
"""The elements of each part of the result, then of each `&mut` argument. Or the message of a run-time error."""


class Subject:
    def __init__(self, workspace: Workspace, path: str, name: str, options: Options) -> None:
        database, self.path, self.text, self.options = workspace.database, path, workspace.text(path), options
        instance = _instance_named(workspace, path, name)
        self.signature = signature_of(database, instance._replace(ranks=())).with_ranks(instance.ranks)
        self.body = body_of(database, instance)
        self.strict, self.optimised = self.compile(self.text, name)
        self._workspace, self._instance = workspace, instance

    def prepare(self) -> None:
        """Once it is known that arguments can be made for it."""
        database, parameters = self._workspace.database, self.signature.parameters
        boundary = boundary_of(database, self._instance, self.signature)
        self.program = program_from(database, boundary, self.options.strict_fp)
        self.lowered = walk.map_functions(program_from(database, boundary, strict_fp=True), lower_tensors)
        statements = (s for each in self.program.functions.values() for s in walk.statements(each.body))
        self.may_not_end = any(isinstance(statement, ir.Loop) for statement in statements)
        self.flaws: list[Flaw] = []
        self.steps = self.reductions = 0
        self.rewritten = walk.map_functions(self.program, self._rewrite)
        self.changed = [at for at, parameter in enumerate(parameters) if parameter.type.holds_exclusive]
        results = [leaf.type for leaf in leaves(boundary.function.result.type) if leaf.type is not UNIT]
        self.types: list[Type] = [
            element_of(target_of(t)) for t in (*results, *(parameters[at].type for at in self.changed))
        ]
        if not any(isinstance(type_, Float) for type_ in self.types):
            raise Refusal(f"`{self.signature.name}` gives no float, in its result or through a `&mut` argument")

    def compile(self, text: str, name: str) -> list[Function]:
        """Strict, and as the options say."""
        level, threads, strict_fp, use_cache = self.options
        compilers = [Compiler(self.path, text, threads, strict, level, use_cache) for strict in (True, strict_fp)]
        return [c.function(found) for c in compilers for found in c.check()[1] if found.header.name == name]

    def run_natively(self, function: Function, sample: list[Any]) -> Outputs:
        arguments = copied(sample)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                return self._outputs(function(*arguments), arguments)
        except RunError as error:
            return error.message
        except (TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    def interpret(self, machine: Machine, sample: list[Any], convert: Callable[[Any], Any] = np.array) -> Outputs:
        arguments = [convert(value) if isinstance(value, np.ndarray) else value for value in sample]
        lent = [_lent(value) if isinstance(value, np.ndarray) else value for value in _flat(arguments)]
        try:
            return self._outputs(machine.run(*lent), arguments)
        except Failure as failure:
            return failure.message

    def _outputs(self, result: Any, arguments: list[Any]) -> Outputs:
        parts = [*_flat([result]), *(arguments[at] for at in self.changed)]
        arrays = [part.array if isinstance(part, TensorValue) else part for part in parts if part is not None]
        return [list(array.flat) if isinstance(array, np.ndarray) else [array] for array in arrays]

    def _rewrite(self, function: ir.Function) -> ir.Function:
        function, log = rewrite_scopes(lower_tensors(function), self.program.constants)
        self.flaws += replay(function, log)
        self.steps += sum(len(derivation.steps) for derivation in log.formulas.values())
        self.reductions += sum(bool(each.order and (each.order.widths or each.order.grain)) for each in log.reductions)
        return function


def copied(sample: list[Any]) -> list[Any]:
    return [value.copy() if isinstance(value, np.ndarray) else value for value in sample]


def _lent(array: Any) -> TensorValue | Pointer:
    return (
        TensorValue(array, Storage(True, array), Tag())
        if array.ndim
        else Pointer(array, (), Storage(True, array), Tag())
    )


def _flat(values: Any) -> Iterator[Any]:
    for value in values:
        yield from _flat(value) if isinstance(value, tuple | list) else [value]


def _instance_named(workspace: Workspace, path: str, name: str) -> Instance:
    database = workspace.database
    item, header = function_named(database, path, name)
    if header.template:
        raise Refusal(f"`{name}` is a template; check a `fun` that calls the instance that you mean")
    instance = Instance(item, ranks=(1,) * signature_of(database, Instance(item)).open_ranks)
    for report in [found for found in workspace.reports_of_instance(instance) if found.severity == "error"][:1]:
        raise Refusal(f"`{name}` does not work for rank 1 ({report.message}); check a `fun` that names its ranks")
    return instance
