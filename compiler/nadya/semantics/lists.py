"""`[a;b;c]` and `h;t`."""

import re

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item, Span
from nadya.ir import nodes as ir
from nadya.ir.types import NEVER, UNKNOWN, Reference, Type, Union, target_of
from nadya.ir.unions import CONS, EMPTY, element_of_list
from nadya.semantics.arguments import Callee, call_declared, make_case
from nadya.semantics.builtin_calls import give_up
from nadya.semantics.context import DISCARDED, Context
from nadya.semantics.definitions import definition_of
from nadya.semantics.literals import literals_last
from nadya.semantics.sources import PRELUDE, GlobalName, Instance
from nadya.semantics.spelling import as_literal
from nadya.semantics.templates import header_of
from nadya.semantics.values import coerce, common_type, dereference, fits, own
from nadya.syntax import tree
from nadya.syntax.messages import SEMICOLON_HINT

_LONGEST_BUILT = 16
"""A longer list of literals is data, as a table is."""
_IS_NO_LIST = re.compile(r"expected `List<.*`, found `(?!List<)")


def check_list(context: Context, node: tree.ListOf, expected: Type | None) -> ir.Expr:
    span, wanted = context.span(node), expected and target_of(expected)
    guide = element_of_list(wanted) if isinstance(wanted, Union) and wanted.info.is_list else NEVER
    element, values = guide, dict[tree.Node, ir.Expr]()
    for item in sorted(node.items, key=lambda item: literals_last(context, item)):
        value = context.check(item, None if element is NEVER else element)
        if not (guide is NEVER or isinstance(guide, Reference)):
            value = dereference(context, value)
        values[item] = value if isinstance(value, ir.Const) else context.bind(own(context, value))
        joined = value.type if element is NEVER else common_type(context, element, value.type)
        element = element if joined is None or (element is guide and fits(value.type, guide)) else joined
    items = [own(context, coerce(context, values[item], element)) for item in node.items]
    list_ = context.instantiate(Instance(_list_item(context), "", (element,)), node)
    if not isinstance(list_, Union) or any(item.type is UNKNOWN for item in items):
        return context.invalid(span)
    if len(items) > _LONGEST_BUILT and all(isinstance(item, ir.Const) for item in items):
        return context.lift(as_literal(list_, _as_data(items)), span)
    result = make_case(context, list_, EMPTY, (), span)
    for head in reversed(items):
        result = make_case(context, list_, CONS, [head, own(context, result)], span)
    return result


def _as_data(items: list[ir.Expr]) -> ir.CaseData:
    data = ir.CaseData(EMPTY, None)
    for item in reversed(items):
        assert isinstance(item, ir.Const)
        data = ir.CaseData(CONS, (item.value, data))
    return data


def check_cons(context: Context, node: tree.Binary, expected: Type | None) -> ir.Expr:
    if expected is DISCARDED:
        give_up(context, context.span(node), _joined(node))
        return context.fail(Code.SYNTAX, node, "nothing uses this list", SEMICOLON_HINT)
    case, reported = Instance(_list_item(context), "_Cons"), len(context.diagnostics)
    header = header_of(context.database, case)
    assert header
    callee = Callee(case, header, Span(context.item, node.operator.start, node.operator.end), None)
    value = call_declared(context, node, callee, (), [node.left, node.right], expected)
    context.mentions.pop()
    for at, found in enumerate(context.diagnostics[reported:], reported):
        if found.span == context.span(node.right) and _IS_NO_LIST.match(found.message):
            context.diagnostics[at] = found._replace(hint=SEMICOLON_HINT)
    is_two_statements = any(found.hint == SEMICOLON_HINT for found in context.diagnostics[reported:])
    return context.invalid(node) if is_two_statements else value


def _joined(node: tree.Node) -> list[tree.Node]:
    parts = []
    while isinstance(node, tree.Binary) and node.operator.kind == ";":
        parts.append(node.left)
        node = node.right
    return [*parts, node]


def _list_item(context: Context) -> Item:
    item = definition_of(context.database, GlobalName(PRELUDE, "List")).item
    assert item
    return item
