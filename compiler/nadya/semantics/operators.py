"""Operators and elementwise built-ins, whose operands must agree on one element type."""

from collections.abc import Sequence
from functools import reduce

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import COMPARISONS, DOMAINS, PREDICATES, Op, Reduction, accepts
from nadya.ir.types import (
    BOOL,
    CODE,
    F32,
    F64,
    IDX,
    STRING,
    TYPE,
    UNIT,
    UNKNOWN,
    Float,
    Scalar,
    Struct,
    Tensor,
    Tuple,
    Type,
    Union,
    element_of,
    rank_of,
    target_of,
    with_rank,
)
from nadya.ir.unions import closures_of
from nadya.semantics.context import Context
from nadya.semantics.equality import compare_whole
from nadya.semantics.literals import UNTYPED_FLOAT, check_number, literal_kind
from nadya.semantics.mismatches import NO_VALUE_HINT, UNCALLED_HINT, conversion_fix
from nadya.semantics.ordering import hold, hold_all, mark
from nadya.semantics.origins import traced
from nadya.semantics.values import (
    coerce,
    convert,
    dereference,
    inspectable,
    mixes_with_idx,
    unpack,
    value_of,
)
from nadya.syntax import tree

_UNARY = {"-": Op.NEG, "!": Op.NOT, "~": Op.INVERT}
_BINARY = {op.value: op for op in Op}


def check_unary(context: Context, node: tree.Unary, expected: Type | None) -> ir.Expr:
    op = _UNARY[node.operator.kind]
    if op is Op.NEG and type(node.operand) is tree.Number:
        return check_number(context, node.operand, expected, negated=node)
    return apply(context, op, check_operands(context, [node.operand], expected), context.span(node))


def check_binary(context: Context, node: tree.Binary, expected: Type | None) -> ir.Expr:
    op = _BINARY[node.operator.kind]
    if op is Op.AND_THEN or op is Op.OR_ELSE:
        return _check_short_circuit(context, op, node)
    operands = check_operands(context, (node.left, node.right), None if op in COMPARISONS else expected)
    return apply(context, op, operands, context.span(node))


def check_operands(context: Context, nodes: Sequence[tree.Node], expected: Type | None) -> list[ir.Expr]:
    """Check operands from left to right, but literals last: they take the type of the others."""
    expected = expected and element_of(target_of(expected))
    kinds = [literal_kind(context, node) for node in nodes]
    typed: dict[tree.Node, ir.Expr] = {}
    marks = []
    for node, kind in zip(nodes, kinds):
        if not kind:
            value = typed[node] = value_of(context, node, expected)
            if len(typed) == 1 or value.type is IDX:
                expected = element_of(value.type)
        marks.append(mark(context))
    if not typed and UNTYPED_FLOAT in kinds and type(expected) is not Float:
        expected = F64
    values = [typed.get(node) or value_of(context, node, expected) for node in nodes]
    return values if not marks or marks[0][1] == context.effects else hold_all(context, zip(values, marks))


def apply(context: Context, op: Op, operands: list[ir.Expr], span: Span) -> ir.Expr:
    first = operands[0].type
    is_comparable = isinstance(first, Tuple) or (isinstance(first, Struct) and not first.is_vector)
    if is_comparable and op in (Op.EQ, Op.NE):
        return _compare_tuples(context, op, operands, span)
    if op in (Op.EQ, Op.NE) and (isinstance(first, Union) or first is CODE or first is TYPE):
        are_equal = compare_whole(context, operands, span)
        return are_equal if op is Op.EQ else apply(context, Op.NOT, [are_equal], span)
    agreed = agree(context, op, operands, span)
    if agreed is None:
        return context.invalid(span)
    element = BOOL if op in PREDICATES else element_of(agreed[0].type)
    type_ = with_rank(element, max([rank_of(operand.type) for operand in agreed]))
    result = ir.Apply(type_, span, op, agreed, False, context.scope_for(agreed[0]))
    return context.bind(result) if element is STRING else result


def agree(
    context: Context, operation: Op | Reduction, operands: list[ir.Expr], span: Span, name: str = ""
) -> list[ir.Expr] | None:
    """The operands with one element type that the operation takes, or None after an error."""
    elements = [element_of(operand.type) for operand in operands]
    if UNKNOWN in elements:
        return None
    element = elements[0]
    if elements.count(element) < len(elements):
        # A scalar takes the element type of the tensors around it; otherwise a mixed operation is done in idx.
        of_tensors = {element_of(operand.type) for operand in operands if type(operand.type) is Tensor}
        element = of_tensors.pop() if len(of_tensors) == 1 else IDX if IDX in elements else element
        if other := next((e for e in elements if e is not element and not mixes_with_idx(e, element)), None):
            _report_disagreement(context, name or _spelling(operation), operands, (element, other), span)
            return None
        operands = [convert(operand, element) for operand in operands]
    if not accepts(operation, element):
        context.note_mismatch(*[F64, F32] * accepts(operation, F64))
        takes = " or ".join(sorted(DOMAINS[operation]))
        hint = "convert it with `cast<T>(…)`" if isinstance(element, Scalar) else ""
        if operation is Op.XOR and isinstance(element, Float):
            hint = "`^` is exclusive or; for a power, write `x * x` or `pow(x, y)`"
        message = f"`{name or _spelling(operation)}` takes {takes}, not `{operands[0].type}`"
        fixes = [conversion_fix(operands[0], type_) for type_ in (F32, F64) if hint and accepts(operation, type_)]
        context.report(Code.TYPE_MISMATCH, span, message, hint, (), tuple(fixes))
        return None
    return [inspectable(context, operand) for operand in operands] if element is STRING else operands


def _spelling(operation: Op | Reduction) -> str:
    return "-" if operation is Op.NEG else operation.value


def _report_disagreement(
    context: Context, name: str, operands: list[ir.Expr], elements: tuple[Type, Type], span: Span
) -> None:
    context.note_mismatch(*elements)
    found = " and ".join(dict.fromkeys(f"`{operand.type}`" for operand in operands))
    hint, wanted = "", list[Type]()
    if closures_of(operands[0].type) and name in ("-", "&"):
        hint = f"an argument that starts with `{name}` needs brackets: `f ({name}x)`"
    elif any(map(closures_of, elements)):
        hint = UNCALLED_HINT
    elif UNIT in elements:
        hint = NO_VALUE_HINT
    elif name == "|" and isinstance(elements[1], Union):
        hint = "an arm has one pattern, so each `|` needs a `->` of its own"
    elif name == "*" and any(element is STRING or isinstance(element, Union) for element in elements):
        hint = "`*` repeats nothing; fill a tensor with `tensor((n,), x)`, or join strings in a loop"
    elif STRING in elements:
        hint, wanted = "convert the other to a string with `toStr(…)`" + ", and join with `+`" * (name == "%"), [STRING]
    elif all(isinstance(element, Scalar) for element in elements):
        wanted = sorted(elements, key=lambda element: (type(element) is not Float, -getattr(element, "bits", 0)))
        of_tensors = [element_of(value.type) for value in operands if type(value.type) is Tensor]
        wanted.sort(key=lambda element: not (element in of_tensors and type(element) is Float))
        hint = f"convert one with `cast<{wanted[0]}>(…)`"
    fixes = [
        conversion_fix(value, type_) for type_ in wanted for value in operands if element_of(value.type) is not type_
    ]
    message = f"the operands of `{name}` need one type, but are {found}"
    mismatch = Diagnostic(Code.TYPE_MISMATCH, span, message, hint=hint, fixes=tuple(fixes))
    context.diagnostics.append(traced(context, mismatch, operands, *elements))


def _compare_tuples(context: Context, op: Op, operands: list[ir.Expr], span: Span) -> ir.Expr:
    left, right = (operand.type for operand in operands)
    if not (
        left is right or (isinstance(left, Tuple) and isinstance(right, Tuple) and len(left.items) == len(right.items))
    ):
        coerce(context, operands[1], left)
        return context.invalid(span)
    pairs = zip(*(unpack(context, inspectable(context, operand)) for operand in operands))
    parts = [apply(context, op, [dereference(context, item) for item in pair], span) for pair in pairs]
    if any(isinstance(part.type, Tensor) for part in parts):
        message = f"`{left}` cannot be compared, since it holds a tensor"
        context.report(Code.TYPE_MISMATCH, span, message, "compare its parts, and tensors with `all(a == b)`")
        return context.invalid(span)
    parts = [coerce(context, part, BOOL) for part in parts]
    start: ir.Expr = ir.Const(BOOL, span, op is Op.EQ)
    return reduce(lambda a, b: apply(context, Op.AND if op is Op.EQ else Op.OR, [a, b], span), parts, start)


def _check_short_circuit(context: Context, op: Op, node: tree.Binary) -> ir.Expr:
    span = context.span(node)
    left = value_of(context, node.left)
    since = mark(context)
    right = context.branch(lambda: value_of(context, node.right))
    if not right.statements and left.type is BOOL and right.value.type is BOOL:
        return ir.Apply(BOOL, span, op, (left, right.value))
    if left.type is BOOL and (right.value.type is BOOL or not right.reachable):
        result = build.temporary(BOOL, span)
        with context.reopen(right):
            context.emit(ir.Let(span, result, right.value))
        decided = [ir.Let(span, result, ir.Const(BOOL, span, op is Op.OR_ELSE))]
        blocks = (right.statements, decided) if op is Op.AND_THEN else (decided, right.statements)
        context.emit(ir.If(span, left, *blocks))
        return build.read(result, span)
    # On tensors, both sides are computed.
    context.block += right.statements
    context.reachable = right.reachable
    operands = agree(context, op, [hold(context, left, since), right.value], span)
    return apply(context, Op.AND if op is Op.AND_THEN else Op.OR, operands, span) if operands else context.invalid(span)
