"""`!{ … }`. A quote is checked once it is spliced; here its names get their meanings, and its gaps their values."""

from collections.abc import Hashable, Iterable
from itertools import islice

from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.code import QuoteForm
from nadya.ir.operations import Staging
from nadya.ir.types import CODE, IDX, LATER_NAME, TYPE, UNKNOWN, Type
from nadya.ir.unions import closures_of
from nadya.semantics.context import Context
from nadya.semantics.control import check_sequence
from nadya.semantics.definitions import LETS, Kind
from nadya.semantics.expansion import DECLARED, UNBOUND, TopLevelLet
from nadya.semantics.keys import Sight, Site
from nadya.semantics.names import constant_local, earlier_let, hides_builtin, look_up, versioned
from nadya.semantics.places import place_of_local
from nadya.semantics.sites import quote_scoping
from nadya.semantics.sources import GlobalName, item_text
from nadya.semantics.spelling import as_literal
from nadya.semantics.splices import can_be_constant
from nadya.semantics.values import dereference, own
from nadya.syntax import tree
from nadya.syntax.scoping import Gap, Use, scoping_of

_ATOMS = (
    tree.Name,
    tree.Number,
    tree.Text,
    tree.Boolean,
    tree.Call,
    tree.Index,
    tree.Member,
    tree.Group,
    tree.TupleOf,
    tree.ListOf,
    tree.Block,
)


def check_quote(context: Context, node: tree.Quote, expected: Type | None) -> ir.Expr:
    site, span = context.site(node), context.span(node)
    scoping = quote_scoping(context.database, site)
    stamp = context.bind(ir.Stage(IDX, span, Staging.STAMP, ()))
    values = [_check_gap(context, gap, number, stamp) for number, gap in enumerate(scoping.gaps)]
    gaps: dict[tree.Node, int] = {gap.splice: number for number, gap in enumerate(scoping.gaps)}
    uses: dict[str, list[Use]] = {}
    for use in scoping.free:
        uses.setdefault(use.name.text, []).append(use)
    names: dict[str, Hashable] = {}
    for name, its_uses in uses.items():
        names[name] = meaning = _meaning(context, name, its_uses)
        if isinstance(meaning, ir.Expr):
            names[name] = len(values)
            values.append(_held(context, meaning))
            is_named_well = context.names.get(name) in context.top_level and meaning.type is not CODE
            gaps |= {use.name: len(values) - 1 for use in its_uses if not (is_named_well or closures_of(meaning.type))}
    if any(value.type is UNKNOWN for value in values):
        return ir.Invalid(CODE, span)
    return context.bind(ir.Stage(CODE, span, Staging.QUOTE, [stamp, *values], _form(context, node, site, gaps, names)))


def _check_gap(context: Context, gap: Gap, number: int, stamp: ir.Expr) -> ir.Expr:
    """There, each binding of the quote is a value that stands for its name."""
    splice, span = gap.splice, context.span(gap.splice)
    with context.scope():
        for name in sorted(gap.visible.intersection(use.name.text for use in scoping_of(splice).free)):
            context.bring_into_scope(local := ir.Local(name, LATER_NAME, ir.Role.BINDING, span))
            context.emit(ir.Let(span, local, ir.Stage(LATER_NAME, span, Staging.NAME, [stamp], (name, number))))
        value = check_sequence(context, tree.Block(splice.start, splice.end, splice.statements), None)
        return _held(context, own(context, dereference(context, value)))


def _held(context: Context, value: ir.Expr) -> ir.Expr:
    return context.bind(value) if can_be_constant(context, value) else context.invalid(value.span)


def _meaning(context: Context, name: str, uses: list[Use]) -> Hashable:
    """An expression is a compile-time value, which the generated code gets as a constant."""
    span, local = context.span(uses[0].name), context.names.get(name)
    if local and not local.type.is_staged and context.is_run_time:
        return UNBOUND  # This is only checked for its type. The same text is checked again as compile-time code.
    if local:
        place = place_of_local(context, local)
        return own(context, build.read(build.target(place), span)) if place else context.invalid(span)
    type_ = context.own_type() if name == "Self" and context.struct else context.arguments.get(name)
    if isinstance(type_, Type):
        return context.invalid(span) if type_ is UNKNOWN else context.lift(as_literal(TYPE, type_), span)
    sees_lets = context.sight is Sight.LOCALS and not context.is_run_time
    definition = context.definition(name, Sight.EARLIER_CONSTANTS) if sees_lets else look_up(context, name)
    if definition.kind not in LETS and (sees_lets or context.sight is Sight.EARLIER_CONSTANTS):
        definition = earlier_let(context, name) or definition
    is_builtin = name in context.environment.builtins and any(use.is_called for use in uses)
    if definition.kind in LETS and (not is_builtin or hides_builtin(context, name, definition)):
        whole = GlobalName((definition.item or context.item).path, name)
        constant = versioned(context, whole, definition)
        if constant and context.environment.constant_type(context.database, constant).type.is_staged:
            return own(context, build.read(constant_local(context, constant, span), span))
        return TopLevelLet(whole, definition)
    is_module = any(path[0] == name for path in context.modules) and any(use.members for use in uses)
    return DECLARED if definition.kind is not Kind.NOTHING or is_builtin or is_module else UNBOUND


def _form(
    context: Context, node: tree.Quote, site: Site, gaps: dict[tree.Node, int], names: dict[str, Hashable]
) -> QuoteForm:
    text, statements = item_text(context.database, context.item), node.statements
    start, end = (statements[0].start, statements[-1].end) if statements else (node.start, node.start)
    in_order = sorted(gaps, key=lambda gap: gap.start)
    edges = [start, *(edge for gap in in_order for edge in (gap.start, gap.end)), end]
    line = text[text.rfind("\n", 0, start) + 1 : start]
    margin = "\n" + line[: len(line) - len(line.lstrip())]
    pieces = tuple(text[first:stop].replace(margin, "\n") for first, stop in zip(edges[::2], edges[1::2]))
    operands = {operand for part in tree.descendants(node) for operand in _operands(part)}
    is_block = len(statements) > 1 or any(map(tree.defined_names, statements))
    return QuoteForm(
        site,
        pieces if statements else ("()",),
        tuple([gaps[gap] for gap in in_order]),
        frozenset(at for at, gap in enumerate(in_order) if gap in operands),
        is_atom=not is_block and all(isinstance(statement, _ATOMS) for statement in statements),
        is_block=is_block,
        names=tuple(names.items()),
    )


def _operands(node: tree.Node) -> Iterable[tree.Node]:
    if isinstance(node, tree.Unary | tree.Binary | tree.Borrow | tree.Apply):
        return tree.children(node)
    return islice(tree.children(node), isinstance(node, tree.Member | tree.Index | tree.Call))
