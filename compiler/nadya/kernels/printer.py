"""A kernel as text, for listings and tests."""

from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.kernels import indices
from nadya.kernels.nodes import (
    Adjoin,
    Affine,
    Array,
    Create,
    Define,
    Get,
    Indices,
    Load,
    Loop,
    Prefetch,
    Put,
    Set,
    Skew,
)
from nadya.regions.symbolic import Symbol, Value, variable


def print_block(block: ir.Block) -> list[str]:
    return _Printer().block(block)


class _Printer:
    def __init__(self) -> None:
        self._names: dict[object, str] = {}

    def block(self, block: ir.Block) -> list[str]:
        lines = []
        for statement in block:
            lines.append(self._show(statement))
            for position, inner in enumerate(walk.blocks(statement)):
                lines += ["else"] * bool(position and inner) + ["    " + line for line in self.block(inner)]
        return lines

    def _name(self, named: ir.Local | Array | Symbol) -> str:
        return self._names.setdefault(named, f"{named.name}%{len(self._names)}")

    def _value(self, value: Value) -> str:
        return str(indices.replaced(value, {s: variable(Symbol(self._name(s), 0)) for s in value.symbols()}))

    def _element(self, array: Array, at: Indices) -> str:
        return f"{self._name(array)}[{', '.join(map(self._value, at))}]"

    def _show(self, node: walk.Node) -> str:
        match node:
            case ir.Const():
                return repr(node.value)
            case Affine():
                return self._value(node.value)
            case Get():
                return self._name(node.local)
            case Load():
                return self._element(node.array, node.indices)
            case Put():
                return f"{self._element(node.array, node.indices)} <- {self._show(node.value)}"
            case Set():
                return f"{self._name(node.local)} {'=' if node.declares else '<-'} {self._show(node.value)}"
            case Define():
                return f"{self._name(node.symbol)} = {self._value(node.value)}"
            case Prefetch():
                return f"prefetch {self._element(node.array, node.indices)}"
            case Skew():
                return f"{self._name(node.symbol)} = skew {self._element(node.array, node.indices)}"
            case Adjoin():
                return f"{self._name(node.symbol)} = adjoin {', '.join(self._name(step[0]) for step in node.steps)}"
            case Create():
                return f"create {self._element(node.array, node.array.extents)}"
            case Loop():
                how = [f" lanes {[*node.lanes.widths, node.lanes.tail]}"] if node.lanes else []
                how += [f" copies {list(node.copies)}"] * bool(node.copies) + [" threads"] * bool(node.threads)
                bounds = f"from {self._value(node.start)} to {self._value(node.stop)}"
                return f"for {self._name(node.counter)} {bounds}{''.join(how)}{' cold' * node.hints.cold}"
        name = node.op if isinstance(node, ir.Apply) else type(node).__name__.lower()
        return f"{name}({', '.join(map(self._show, walk.parts(node)))})"
