"""Numbers, strings, bools and tuples as they are written."""

from collections.abc import Sequence

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.operations import ROUGH_VERSIONS
from nadya.ir.types import (
    BOOL,
    STRING,
    UNKNOWN,
    Reference,
    Tuple,
    Type,
    target_of,
    tuple_of,
)
from nadya.limits import MAX_TYPE_SIZE
from nadya.semantics.context import Context
from nadya.semantics.names import is_unshadowed
from nadya.semantics.ordering import hold_all, mark
from nadya.semantics.spelling import NUMBER, read_number, read_text
from nadya.semantics.values import dereference, own
from nadya.syntax import tree

TYPED, UNTYPED_INTEGER, UNTYPED_FLOAT = range(3)

_KEEP_OPERAND_TYPE = frozenset(
    {"+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "~"}
    | {"abs", "min", "max", "sqrt", "floor", "ceil", "round", "fma", *ROUGH_VERSIONS}
)


_WRAPPERS = (tree.Block, tree.Generated)


def literal_kind(context: Context, node: tree.Node) -> int:
    """Whether an expression is made of literals without suffixes alone, and so takes its type from outside."""
    if type(node) is tree.Number:
        if node.text.isdecimal():
            return UNTYPED_INTEGER
        parts = NUMBER.fullmatch(node.text.replace("_", ""))
        return TYPED if not parts or parts[4] else UNTYPED_FLOAT if parts[2] or parts[3] else UNTYPED_INTEGER
    if type(node) is tree.Group:
        return literal_kind(context, node.inner)
    if type(node) is tree.FastMath:
        return literal_kind(context, node.body)
    if type(node) is tree.Unary and node.operator.kind in _KEEP_OPERAND_TYPE:
        return _kind_of_parts(context, node, (node.operand,))
    if isinstance(node, _WRAPPERS) and len(node.statements) == 1:
        return literal_kind(context, node.statements[0])
    if type(node) is tree.Binary and node.operator.kind in _KEEP_OPERAND_TYPE:
        return _kind_of_parts(context, node, (node.right, node.left))
    if type(node) is tree.TupleOf:
        return _kind_of_parts(context, node, node.items)
    if type(node) is tree.Call and type(name := node.callee) is tree.Name and name.text in _KEEP_OPERAND_TYPE:
        return _kind_of_parts(context, node, node.arguments) if is_unshadowed(context, name.text) else TYPED
    return TYPED


def literals_last(context: Context, node: tree.Node) -> int:
    """A key for sorting, since a literal takes its type from what is beside it, and an integer from a float."""
    return (TYPED, UNTYPED_FLOAT, UNTYPED_INTEGER).index(literal_kind(context, node))


def _kind_of_parts(context: Context, node: tree.Node, parts: Sequence[tree.Node]) -> int:
    if node not in context.literal_kinds:
        widest = TYPED
        for part in parts:
            kind = literal_kind(context, part)
            widest = kind and max(kind, widest)
            if not kind:
                break
        context.literal_kinds[node] = widest
    return context.literal_kinds[node]


def check_number(
    context: Context, node: tree.Number, expected: Type | None, negated: tree.Node | None = None
) -> ir.Expr:
    value = read_number(context.report, node, expected, negated)
    return context.lift(value, context.span(negated or node)) if value else context.invalid(negated or node)


def check_text(context: Context, node: tree.Text, expected: Type | None) -> ir.Expr:
    return ir.Const(STRING, context.span(node), read_text(context.report, node))


def check_boolean(context: Context, node: tree.Boolean, expected: Type | None) -> ir.Expr:
    return ir.Const(BOOL, context.span(node), node.text == "true")


def check_tuple(context: Context, node: tree.TupleOf, expected: Type | None) -> ir.Expr:
    wanted = target_of(expected) if expected else None
    marked = []
    for position, item in enumerate(node.items):
        hint = wanted.items[position] if isinstance(wanted, Tuple) and len(wanted.items) == len(node.items) else None
        value = context.check(item, hint)
        if hint and not isinstance(hint, Reference):
            value = dereference(context, value)
        marked.append((own(context, value), mark(context)))
    items = [own(context, item) for item in hold_all(context, marked)]
    types = tuple([item.type for item in items])
    if UNKNOWN in types:
        return context.invalid(node)
    if sum(type_.size for type_ in types) > MAX_TYPE_SIZE:
        return context.fail(Code.LIMIT, node, f"a tuple has at most {MAX_TYPE_SIZE} parts", "use a tensor")
    return ir.MakeTuple(tuple_of(types), context.span(node), items)
