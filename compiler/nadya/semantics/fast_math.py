"""`opt:` and `noopt:`. A scope adds no statement: each float operation inside names it."""

from collections.abc import Iterator
from contextlib import contextmanager

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.fast_math import FastScope, Rewrite
from nadya.ir.operations import Op
from nadya.ir.types import Float, Type
from nadya.semantics.context import Branch, Context
from nadya.semantics.suggestions import similar_names
from nadya.syntax import tree

_BY_NAME = {rewrite.value: rewrite for rewrite in Rewrite}


def check_scope(context: Context, node: tree.FastMath, expected: Type | None) -> ir.Expr:
    with inside(context, node):
        return context.check(node.body, expected)


@contextmanager
def inside(context: Context, node: tree.FastMath) -> Iterator[None]:
    outer, context.fast_scope = context.fast_scope, _read_scope(context, node)
    context.has_scopes |= context.fast_scope is not None
    yield
    context.fast_scope = outer


def as_selection(context: Context, node: tree.If, condition: ir.Expr, *branches: Branch) -> ir.Expr | None:
    """`if (x < y) y else x` as one operation, which `select-max` can match. Its condition computes both values."""
    if not (isinstance(condition, ir.Apply) and condition.scope and condition.op in (Op.LT, Op.GT)):
        return None
    values = [branch.value for branch in branches]
    if condition.scope is not context.fast_scope or any(
        b.statements or type(b.value.type) is not Float for b in branches
    ):
        return None
    is_same = set(map(walk.structure, values)) == set(map(walk.structure, condition.operands))
    selection = ir.Apply(values[0].type, context.span(node), Op.SELECT, [condition, *values], scope=condition.scope)
    return selection if is_same else None


def _read_scope(context: Context, node: tree.FastMath) -> FastScope | None:
    if node.keyword.kind == "noopt":
        for name in node.rewrites[:1]:
            hint = "to allow some, name those in `opt[…]:`"
            context.report(Code.SYNTAX, name, "`noopt` takes no list, since it allows no rewrite", hint)
        return None
    for name in node.rewrites:
        if name.text not in _BY_NAME:
            meant = similar_names(name.text, _BY_NAME)
            hint = "" if meant else "the rewrites are " + ", ".join(f"`{known}`" for known in _BY_NAME)
            context.report_unknown(name, f"there is no rewrite `{name.text}`", meant, hint)
    # A misspelt name allows all, so that it causes no second error.
    named = [_BY_NAME.get(name.text) for name in node.rewrites]
    return FastScope(context.span(node), frozenset(filter(None, named) if named and all(named) else Rewrite))
