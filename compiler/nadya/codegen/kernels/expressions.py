"""Emits the expressions of a kernel, for one copy."""

from llvmlite import ir as llvm

from nadya.codegen import vectors
from nadya.codegen.kernels import memory
from nadya.codegen.kernels.routines import run_routine
from nadya.codegen.kernels.state import Copy, State, Variable
from nadya.codegen.layout import I8, I16, I32, Value
from nadya.ir import nodes as ir
from nadya.ir.operations import TRANSCENDENTALS, Op
from nadya.ir.types import Float
from nadya.kernels import indices
from nadya.kernels.nodes import Affine, Choose, Dot, Get, Load


def evaluate(state: State, node: ir.Expr, copy: Copy) -> Value:
    match node:
        case ir.Apply():
            operands = [evaluate(state, operand, copy) for operand in node.operands]
            if node.op in TRANSCENDENTALS:
                assert isinstance(node.type, Float)
                return run_routine(state, node.op, node.type, operands)
            return state.apply(node.op, node.type, node.operands[-1].type, operands)
        case Load():
            return memory.load(state, node, copy)
        case Get():
            found = copy.scalars[node.local]
            return state.frame.load(found.slot, typ=found.type) if isinstance(found, Variable) else found
        case Affine():
            return state.index(indices.replaced(node.value, copy.shifts), in_all_lanes=True)
        case Choose():
            return _choose(state, node, copy)
        case Dot():
            operands = [
                state.in_lanes(evaluate(state, part, copy), _width(state))
                for part in (node.total, node.unsigned, node.signed)
            ]
            return _dot(state, node.group, *operands)
    assert isinstance(node, ir.Const) and not isinstance(node.value, str)
    return state.constant(node.value, node.type)


def masks_for(state: State, condition: Value, copy: Copy) -> list[Value]:
    """For where it holds, and for where it does not."""
    frame = state.frame
    holds = frame.unequal(state.in_lanes(condition), 0)
    return [frame.and_(copy.mask, mask) if copy.mask else mask for mask in (holds, frame.not_(holds))]


def _choose(state: State, node: Choose, copy: Copy) -> Value:
    frame, condition, sides = state.frame, evaluate(state, node.condition, copy), (node.then, node.otherwise)
    if vectors.is_vector(condition):
        values = [
            evaluate(state, side, copy.inner(mask=mask)) for side, mask in zip(sides, masks_for(state, condition, copy))
        ]
        return state.apply(Op.SELECT, node.type, node.type, [condition, *values])
    ends = []
    with frame.if_else(frame.unequal(condition, 0)) as branches:
        for branch, side in zip(branches, sides):
            with branch, state.region():
                value = evaluate(state, side, copy)
                ends.append((state.in_lanes(value) if state.vector else value, frame.block))
    result = frame.phi(ends[0][0].type)
    for value, block in ends:
        result.add_incoming(value, block)
    return result


def _width(state: State) -> int:
    return state.vector.width if state.vector else 1


def _dot(state: State, group: int, total: Value, unsigned: Value, signed: Value) -> Value:
    """In whole vectors of the target. Lanes that are not needed repeat the first ones."""
    frame, width = state.frame, total.type.count
    bits = frame.linkage.target.vector_bits
    native = llvm.VectorType(I32, bits // 32)
    narrow = llvm.VectorType(I8 if group == 4 else I16, native.count * group)
    results = []
    for first in range(0, width, native.count):
        lanes = [(first + lane) % width for lane in range(native.count)]
        so_far, *factors = (vectors.shuffled(frame, vector, lanes) for vector in (total, unsigned, signed))
        factors = [frame.bitcast(factor, narrow) for factor in factors]
        if group == 4:
            results.append(frame.external(f"llvm.x86.avx512.vpdpbusd.{bits}", native, so_far, *factors))
        else:
            name = "llvm.x86.avx512.pmaddw.d.512" if bits == 512 else "llvm.x86.avx2.pmadd.wd"
            results.append(frame.add(so_far, frame.external(name, native, *factors)))
    result = vectors.part(frame, vectors.joined(frame, results), 0, width)
    return result if state.vector else frame.extract_element(result, I32(0))
