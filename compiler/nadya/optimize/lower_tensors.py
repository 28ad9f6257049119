"""Replaces whole-tensor operations by loops. It runs first, at every level, since the back end knows only loops.

A whole elementwise expression becomes one loop nest, which writes straight into its destination:

    y <- a * b + 1    =>    check the shapes; for i: y[i] <- a[i] * b[i] + 1
"""

from collections.abc import Callable
from functools import partial

from nadya.ir import build, failures, walk
from nadya.ir import nodes as ir
from nadya.ir.floats import to_bytes
from nadya.ir.operations import Op
from nadya.ir.types import Aggregate, Float, Scalar, Tensor, element_of, leaves, rank_of
from nadya.optimize.loop_nests import NestBuilder
from nadya.optimize.lower_matmul import lower_matmul
from nadya.optimize.lower_reductions import lower_reduce
from nadya.optimize.swap_tensors import swap_tensors


def lower_tensors(function: ir.Function, is_for_gpu: bool = False) -> ir.Function:
    function = function if is_for_gpu else swap_tensors(function)  # A kernel cannot exchange memory.
    new_nest = partial(NestBuilder, unit_axes=_unit_axes(function), is_outermost=not is_for_gpu)
    return walk.with_body(function, _lower_block(function.body, new_nest))


def _unit_axes(function: ir.Function) -> dict[ir.Local, set[int]]:
    """Those that come of `keep: true`. A local that owns a tensor keeps its shape."""
    found: dict[ir.Local, set[int]] = {}

    def of(value: ir.Expr) -> set[int]:
        axes = range(-rank_of(value.type), 0)
        if isinstance(value, ir.Reduce) and value.keep:
            return set(axes) if value.axis is None else {axes[value.axis]}
        if isinstance(value, ir.Apply) and axes:
            return set(axes).intersection(
                *(of(part).union(axes[: len(axes) - rank_of(part.type)]) for part in value.operands)
            )
        is_local = isinstance(value, ir.Read | ir.Move) and not value.place.steps
        return found.get(value.place.local, set()) if is_local and isinstance(value, ir.PlaceExpr) else set()

    for statement in walk.statements(function.body):
        if (local := walk.defined_local(statement)) and isinstance(local.type, Tensor):
            axes = of(statement.value) if isinstance(statement, ir.Let) else set()
            found[local] = found.get(local, axes) & axes
    return found


def _lower_block(block: ir.Block, new_nest: Callable[..., NestBuilder]) -> ir.Block:
    lowered: list[ir.Statement] = []
    for statement in block:
        nest = new_nest(statement.span)
        nest.block = lowered
        if isinstance(statement, ir.Store):
            _lower_store(nest, statement)
        elif isinstance(statement, ir.Let | ir.Assign | ir.Call) and any(map(_makes_tensor, walk.parts(statement))):
            lowered.append(_with_values_computed(nest, statement))
        else:
            inner = partial(new_nest, is_outermost=False) if isinstance(statement, ir.For) else new_nest
            lowered.append(walk.map_blocks(statement, partial(_lower_block, new_nest=inner)))
    return lowered


def _makes_tensor(node: walk.Node) -> bool:
    if isinstance(node, ir.MakeTuple):
        return any(map(_makes_tensor, node.items))
    if not isinstance(node, ir.Expr) or isinstance(node, ir.Move | ir.Unwrap):
        return False
    return isinstance(node, ir.Reduce) or any(isinstance(leaf.type, Tensor) for leaf in leaves(node.type))


def _with_values_computed(nest: NestBuilder, statement: ir.Statement) -> ir.Statement:
    """All of them, so that they are still computed from left to right."""
    return walk.map_parts(statement, lambda part: _computed(nest, part) if isinstance(part, ir.Expr) else part)


def _computed(nest: NestBuilder, value: ir.Expr) -> ir.Expr:
    if isinstance(value, ir.Read) and isinstance(value.type, Aggregate) and _makes_tensor(value):
        fields = build.fields_of(value.place)
        value = ir.MakeTuple(value.type, value.span, [build.read(field, value.span) for field in fields])
    if isinstance(value, ir.MakeTuple):
        return walk.map_parts(value, lambda item: _computed(nest, item))
    return value if isinstance(value, ir.Move) else ir.Move(value.type, value.span, _into_temporary(nest, value))


def _into_temporary(nest: NestBuilder, value: ir.Expr) -> ir.Place:
    match value:
        case ir.Reduce():
            return lower_reduce(nest, value)
        case ir.Matmul():
            return lower_matmul(nest, value)
        case ir.Listed():
            return _lower_listed(nest, value)
    return nest.materialise(value) if _makes_tensor(value) else nest.bind(value).place


def _lower_listed(nest: NestBuilder, listed: ir.Listed) -> ir.Place:
    element = element_of(listed.type)
    assert isinstance(element, Scalar)

    def encode(item: ir.Expr) -> bytes:
        value = item.value if isinstance(item, ir.Const) else 0
        if isinstance(element, Float):
            return to_bytes(float(value), element)
        return (int(value) % (1 << element.bits)).to_bytes(element.bits // 8, "little")

    result = nest.allocate(listed.type, listed.extents, listed.span, b"".join(map(encode, listed.elements)))
    if computed := [
        (position, item) for position, item in enumerate(listed.elements) if not isinstance(item, ir.Const)
    ]:
        flat = nest.view(nest.reshaped(result, ir.Reshape, [build.index(len(listed.elements), listed.span)]), True)
        for position, item in computed:
            nest.assign(nest.element(flat, [build.index(position, item.span)]), item)
    return result


def _lower_store(nest: NestBuilder, store: ir.Store) -> None:
    place, value, span = store.place, store.value, store.span
    if store.refills and not rank_of(value.type):
        value = ir.Fill(place.type, span, nest.extents(place), value)
    if (store.overlaps or store.refills) and not isinstance(value, ir.Move):
        value = _computed(nest, value)
    fused = nest.fuse(value)
    if store.loose and fused.extents:
        place = nest.reshaped(place, ir.Conform, fused.extents)
    target = nest.view(place, exclusive=True)
    extents = nest.extents(target)
    if not store.loose:
        are_equal = [build.binary(Op.EQ, *pair) for pair in zip(fused.extents, extents)]
        nest.check(are_equal, failures.cannot_store(len(extents), len(extents)), fused.extents + extents, span)
    is_finished = isinstance(value, ir.Move) and isinstance(value.type, Tensor)
    if is_finished and store.place.is_owned:
        nest.assign(target, value)  # No borrow of the old elements is live, so the new ones can take their place.
        return
    nest.write_all(target, extents, fused.over(None))
    if is_finished and isinstance(value, ir.Move):
        nest.block.append(ir.Drop(span, value.place))
