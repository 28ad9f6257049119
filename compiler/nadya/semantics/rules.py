"""Which function checks each kind of node, and what is said of the kinds that have no meaning yet."""

from nadya.diagnostics.codes import Code
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Integer, Type
from nadya.semantics import bindings, calls, control, literals, operators, places
from nadya.semantics.context import Context, Rule
from nadya.semantics.ownership_builtins import OWNERSHIP_BUILTINS
from nadya.semantics.scalar_builtins import SCALAR_BUILTINS
from nadya.semantics.tensor_builtins import TENSOR_BUILTINS
from nadya.syntax import tree

BUILTINS = SCALAR_BUILTINS | TENSOR_BUILTINS | OWNERSHIP_BUILTINS

_UNSUPPORTED: dict[type[tree.Node], str] = {
    tree.Struct: "structs are",
    tree.Union: "unions are",
    tree.Template: "templates are",
    tree.Module: "modules are",
    tree.LetFunction: "closures are",
    tree.Lambda: "closures are",
    tree.Match: "`match` is",
    tree.ListOf: "lists are",
    tree.Quote: "quotes are",
    tree.Splice: "splices are",
    tree.FastMath: "fast-math scopes are",
}
_MISPLACED: dict[type[tree.Node], str] = {
    tree.Range: "a range is only allowed in an index",
    tree.Elements: "a list of elements is only allowed in `tensor(shape, {…})`",
    tree.Named: "only the `keep` of a reduction is passed by name",
    tree.Function: "a `fun` is only allowed at the top level",
}


def report_attributes(context: Context, node: tree.Attributed) -> None:
    for attribute in node.attributes:
        name = attribute.name.text
        if name in ("Parallel", "Unroll", "Vectorize", "Extern", "Test"):
            context.unsupported(attribute, f"the attribute `{name}` is")
        else:
            context.report(Code.UNKNOWN_NAME, attribute.name, f"there is no attribute `{name}`")


def _check_attributed(context: Context, node: tree.Attributed, expected: Type | None) -> ir.Expr:
    report_attributes(context, node)
    return context.check(node.target, expected)


def _check_unusable(context: Context, node: tree.Node, expected: Type | None) -> ir.Expr:
    """Report what cannot be checked, once, and define its names so that their uses stay quiet."""
    if type(node) in _UNSUPPORTED:
        keyword = tree.Node(node.start, min(node.end, node.start + 80))
        context.unsupported(next(iter(tree.defined_names(node)), keyword), _UNSUPPORTED[type(node)])
    elif type(node) in _MISPLACED:
        context.report(Code.SYNTAX, node.name if isinstance(node, tree.Function) else node, _MISPLACED[type(node)])
    for name in tree.defined_names(node):
        context.define(name, UNKNOWN, ir.Role.BINDING, mutable=True)
    context.emit(ir.Unparsed(context.span(node)))
    return context.invalid(node)


def _check_member(context: Context, node: tree.Member | tree.Generic, expected: Type | None) -> ir.Expr:
    type_ = context.check(node.base).type
    if type_ is UNKNOWN:
        return context.invalid(node)
    if isinstance(node, tree.Generic):
        return context.fail(Code.TYPE_MISMATCH, node, f"`{type_}` takes no type arguments")
    name = node.name.text
    hint = f"write `{name}(…)`" if name in BUILTINS else "in a range, write `a: :b`" * isinstance(type_, Integer)
    return context.fail(Code.UNKNOWN_NAME, node.name, f"`{type_}` has no member `{name}`", hint)


RULES: dict[type[tree.Node], Rule] = {
    **dict.fromkeys((*_UNSUPPORTED, *_MISPLACED, tree.Broken), _check_unusable),
    tree.Number: literals.check_number,
    tree.Text: literals.check_text,
    tree.Boolean: literals.check_boolean,
    tree.TupleOf: literals.check_tuple,
    tree.Group: lambda context, node, expected: context.check(node.inner, expected),
    tree.Name: places.check_read,
    tree.Index: places.check_read,
    tree.Borrow: places.check_borrow,
    tree.Member: _check_member,
    tree.Generic: _check_member,
    tree.Unary: operators.check_unary,
    tree.Binary: operators.check_binary,
    tree.Call: calls.check_call,
    tree.Apply: calls.check_call,
    tree.Let: bindings.check_let,
    tree.Assign: bindings.check_assign,
    tree.Block: control.check_block,
    tree.If: control.check_if,
    tree.While: control.check_while,
    tree.For: control.check_for,
    tree.Jump: control.check_jump,
    tree.Return: control.check_return,
    tree.Attributed: _check_attributed,
}
