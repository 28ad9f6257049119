"""Emits the expressions of a kernel, for one copy."""

import math

from llvmlite import ir as llvm

from nadya.codegen import vectors
from nadya.codegen.folding import known
from nadya.codegen.kernels import memory
from nadya.codegen.kernels.division import divide
from nadya.codegen.kernels.routines import run_routine
from nadya.codegen.kernels.state import Copy, State, Variable
from nadya.codegen.layout import I8, I16, I32, Value, like, word
from nadya.ir import nodes as ir
from nadya.ir.lowered import Choose
from nadya.ir.operations import COMPARISONS, TRANSCENDENTALS, Op
from nadya.ir.types import F32, F64, Float, Integer
from nadya.kernels import indices, trees
from nadya.kernels.nodes import Affine, Dot, Get, Load
from nadya.regions.symbolic import ONE, ZERO


def evaluate(state: State, node: ir.Expr, copy: Copy) -> Value:
    match node:
        case ir.Apply(operands=[Affine(), Affine()]) if found := _compare_lanes(state, node, copy):
            return found
        case ir.Apply():
            operands = [evaluate(state, operand, copy) for operand in node.operands]
            if node.op in TRANSCENDENTALS:
                assert isinstance(node.type, Float)
                return run_routine(state, node.op, node.type, operands)
            if node.op in (Op.MIN, Op.MAX) and (found := _extreme(state, node, operands)):
                return found
            if node.op in (Op.DIV, Op.REM) and isinstance(node.type, Integer) and _has_one_divisor(*operands):
                return divide(state, node.op, node.type, *operands)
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


def _has_one_divisor(dividend: Value, divisor: Value) -> bool:
    """LLVM sees to a constant one."""
    return vectors.is_vector(dividend) and not vectors.is_vector(divisor) and known(divisor) is None


def _compare_lanes(state: State, node: ir.Apply, copy: Copy) -> Value:
    """An index that grows by 1 from lane to lane is compared in 32 bits, by its distance from the other side."""
    vector = state.vector
    if not vector or node.op not in COMPARISONS or (vector.mask and not vector.left):
        return None
    sides = [indices.replaced(value, copy.shifts) for side in node.operands for value in trees.values_of(side)]
    if [indices.slope(side, vector.counter) for side in sides] != [ONE, ZERO]:
        return None
    frame, (left, right) = state.frame, map(state.index, sides)

    def compare() -> Value:
        gap = frame.intrinsic("smin", frame.intrinsic("ssub.sat", right, left), word(vector.width))
        limit = vectors.splat(frame, frame.trunc(frame.intrinsic("smax", gap, word(-1)), I32), vector.width)
        return frame.zext(frame.icmp_signed(node.op.value, vectors.counting(I32, vector.width), limit), like(limit, I8))

    return state.once((node.op, vector.width), compare, [left, right])


def _extreme(state: State, node: ir.Apply, operands: list[Value]) -> Value:
    """AVX-512 has an instruction that orders the zeros, which LLVM does not use. It passes over a NaN."""
    frame, vector = state.frame, state.vector
    if not (
        vector
        and node.type in (F32, F64)
        and frame.linkage.target.has("avx512dq")
        and any(map(vectors.is_vector, operands))
    ):
        return None
    assert isinstance(node.type, Float)
    if vector.width % (native := 512 // node.type.bits) or any(
        type(part) is ir.Const and not part.value for part in node.operands
    ):
        return None
    operands = [state.in_lanes(operand) for operand in operands]

    def of_native(first: Value, second: Value) -> Value:
        name, mode = f"llvm.x86.avx512.mask.range.p{'s' if node.type is F32 else 'd'}.512", 4 + (node.op is Op.MAX)
        both_are_numbers = frame.bitcast(frame.fcmp_ordered("ord", first, second), llvm.IntType(native))
        return frame.external(
            name, first.type, first, second, I32(mode), first.type(math.nan), both_are_numbers, I32(4)
        )

    def compute() -> Value:
        pairs = (
            [vectors.part(frame, operand, at, native) for operand in operands] for at in range(0, vector.width, native)
        )
        return vectors.joined(frame, [of_native(*pair) for pair in pairs])

    return state.once(("range", node.op), compute, operands)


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
