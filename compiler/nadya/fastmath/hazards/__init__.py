"""Warnings about code that needs the roundings which its scope gives up."""

from nadya.diagnostics.model import Diagnostic
from nadya.fastmath.hazards.comparisons import Comparisons
from nadya.fastmath.hazards.compensations import Compensations
from nadya.ir import nodes as ir


def find_hazards(function: ir.Function) -> list[Diagnostic]:
    return [*Compensations(function).diagnostics(), *Comparisons(function).diagnostics()]
