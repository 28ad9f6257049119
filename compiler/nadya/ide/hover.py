"""What a name or an expression is: its type and shape, where a subview lies, and how long a binding lives."""

from contextlib import suppress
from typing import NamedTuple

from nadya.analysis.checks import at_rank_one, reached_from
from nadya.analysis.reach import TooManyInstances
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Location, Span
from nadya.files import is_core
from nadya.ide.bodies import Key, body_at
from nadya.ide.body_facts import BodyFacts, body_facts, expression_types
from nadya.ide.documentation import comment_of_line, describe_declaration, written_as
from nadya.ide.fast_math import describe_scope
from nadya.ide.instances import describe_closure, describe_splice, describe_template
from nadya.ide.loops import describe_loop
from nadya.ide.markdown import code_block, join_paragraphs, prose
from nadya.ide.names.resolution import Resolver, binding_of, module_file
from nadya.ide.names.symbols import CALLED, Cursor, Kind, Occurrence, Symbol
from nadya.ide.ownership.lifetimes import describe_lifetime, describe_summary
from nadya.ide.ownership.pictures import draw
from nadya.ide.ownership.subviews import describe_subview, is_located, origin_of, write_type
from nadya.ir import nodes as ir
from nadya.ir.types import UNIT, UNKNOWN, Closure, Reference, Tensor, Type, write_arguments
from nadya.query.engine import Database
from nadya.regions.symbolic import NO_FACTS, Facts, Value
from nadya.semantics.keys import Application
from nadya.semantics.name_scope import FieldName, Target
from nadya.semantics.sources import GlobalName, Instance, item_text, nodes_at
from nadya.semantics.type_scope import declared_type
from nadya.shapes.knowledge import Known
from nadya.shapes.state import UNNAMED
from nadya.syntax import tree
from nadya.syntax.tokens import tokenize


class Hover(NamedTuple):
    location: Location
    markdown: str


def hover(workspace: Workspace, cursor: Cursor) -> Hover | None:
    resolver, key = Resolver(workspace.database, cursor.item), body_at(workspace.database, cursor)
    name = resolver.index.at(cursor.offset)
    span, paragraphs = None, list[str]()
    with suppress(TooManyInstances):
        span, paragraphs = describe_scope(workspace, key, cursor)
        if key and not span:
            span, paragraphs = describe_loop(workspace, key, cursor)
        # Just after a name, the cursor is on what follows if that is an expression's bracket.
        if key and not span and (name is None or _opens_bracket(workspace.database, cursor)):
            span, paragraphs = _describe_expression(workspace, key, cursor)
        if name and not paragraphs:
            span, paragraphs = name.span(cursor.item), _describe_name(workspace, resolver, key, name)
        splice, generated = describe_splice(workspace, cursor)
        span, paragraphs = span if paragraphs else splice, paragraphs + generated
    return Hover(workspace.locate(span), join_paragraphs(paragraphs)) if span and paragraphs else None


def _opens_bracket(database: Database, cursor: Cursor) -> bool:
    return item_text(database, cursor.item)[cursor.offset : cursor.offset + 1] == "["


def _describe_name(workspace: Workspace, resolver: Resolver, key: Key | None, name: Occurrence) -> list[str]:
    database, symbol, target = workspace.database, resolver.symbol(name), resolver.target(name)
    if symbol is None:
        return []
    if written := written_as(database, symbol):
        result = (
            _describe_result(database, key, Cursor(resolver.item, name.start)) if key and name.marks & CALLED else []
        )
        return [
            *describe_declaration(written),
            *_describe_instance(workspace, symbol, target, resolver.item.path),
            *result,
        ]
    if file := module_file(database, symbol):
        return ["A module of the core library." if is_core(file) else prose([f"The module in {file}."])]
    if isinstance(target, ir.Local) and target.type is not UNKNOWN and key and (facts := body_facts(database, key)):
        paragraphs = _describe_local(workspace, facts, target, name.span(resolver.item), symbol)
        if isinstance(key, Instance) and key.ranks:
            paragraphs.append(f"The function takes any rank; this is for rank {' and '.join(map(str, key.ranks))}.")
        return paragraphs + _which_instance(key)
    if isinstance(target, FieldName):
        struct, position = target
        return [code_block(f"{struct}.{name.text}: {struct.items[position]}", "nadya"), *_comment(database, symbol)]
    binding = binding_of(database, symbol)
    if binding and symbol.span and symbol.kind in (Kind.FIELD, Kind.TYPE_PARAMETER):
        written_text = item_text(database, symbol.span.item)[binding.start : binding.end]
        return [code_block(written_text, "nadya"), *(_comment(database, symbol) or [f"A {symbol.kind.value}."])]
    return []


def _comment(database: Database, symbol: Symbol) -> list[str]:
    binding = binding_of(database, symbol) if symbol.kind in (Kind.FIELD, Kind.VARIABLE) else None
    return comment_of_line(item_text(database, symbol.span.item), binding.start) if binding and symbol.span else []


def _which_instance(key: Key) -> list[str]:
    if isinstance(key, Application) and UNKNOWN not in key.arguments:
        return [prose([f"This is for the closure's instance `({', '.join(map(str, key.arguments))})`."])]
    arguments = key.arguments if isinstance(key, Instance) and UNKNOWN not in key.arguments else ()
    return [prose([f"This is for the instance `{write_arguments(arguments)}`."])] if arguments else []


def _describe_instance(workspace: Workspace, symbol: Symbol, target: Target | None, path: str) -> list[str]:
    database = workspace.database
    if isinstance(target, ir.Local) and isinstance(closure := ir.written_type(target), Closure):
        return describe_closure(workspace, closure, path)
    if not isinstance(target, Instance) or symbol.span is None:
        return []
    if symbol.kind in (Kind.UNION, Kind.CASE):
        is_known = UNKNOWN not in target.arguments and symbol.kind is Kind.CASE
        union = declared_type(database, target._replace(member="")).type if is_known else UNKNOWN
        return [prose([f"A case of `{union}`."])] * (union is not UNKNOWN)
    instances = describe_template(workspace, Instance(target.item, target.member), path)
    if symbol.kind is Kind.STRUCT:
        has_drop = any(member.symbol.name == "drop" for member in Resolver(database, symbol.span.item).index.members)
        return ["It has a `drop`, so it can be moved and not copied."] * has_drop + _which_instance(target) + instances
    ranked = target if target.ranks else at_rank_one(database, target)
    return describe_summary(database, ranked) + _which_instance(target) + instances


def _describe_local(workspace: Workspace, facts: BodyFacts, local: ir.Local, at: Span, symbol: Symbol) -> list[str]:
    known, type_ = _known_at(facts, local, at), ir.written_type(local)
    heading = f"{'mut ' * local.mutable}{local.name}: {write_type(type_, known, local.name)}"
    paragraphs = [code_block(heading, "nadya"), *_comment(workspace.database, symbol)]
    if isinstance(type_, Closure):
        paragraphs += describe_closure(workspace, type_, at.item.path)
    if local.role is ir.Role.CAPTURED or (facts.body.outcome and local.span == facts.body.function.span):
        return [*paragraphs, "The closure captures it."]
    if type_.is_staged:
        return [*paragraphs, "It exists only at compile time."]
    if _is_constant(workspace.database, facts, local):
        return [*paragraphs, "A constant, computed at compile time. It lives for the whole run."]
    if isinstance(type_, Closure) and not type_.items:
        return paragraphs  # It holds nothing that could live or die.
    if local not in facts.lives.flow.definitions or local.span.item.path != at.item.path:
        return paragraphs
    paragraphs += _describe_subview(local.name, type_, known, facts.shapes.binding_facts.get(local, NO_FACTS))
    paragraphs += ["Read-only, and lent by the caller for the call."] * (local.role is ir.Role.LENT)
    paragraphs += ["Read-only: it points into what is matched."] * (local.role is ir.Role.MATCHED)
    lifetime, origin = facts.lifetimes.of(local), origin_of(known)
    sentences = describe_lifetime(workspace, local, lifetime)
    is_locked = origin and origin.name and (origin.is_static or origin.name != local.name)
    if origin and is_locked and isinstance(type_, Reference) and lifetime.end and not facts.is_repointed(local):
        how = "are locked" if type_.exclusive else "cannot change"
        sentences += f" Until then these elements of `{origin.name}` {how}."
    return [*paragraphs, sentences + " Uses in statements with errors are not counted." * facts.has_holes]


def _known_at(facts: BodyFacts, local: ir.Local, at: Span) -> Known:
    """The shape or origin of a mutable local may differ from one use to the next."""
    uses = [use for use in facts.accesses.get(local, ()) if use.place in facts.shapes.uses] if local.mutable else []
    here = [use for use in uses if use.span.item is at.item and use.span.start <= at.start < use.span.end]
    return (
        facts.shapes.uses[max(here, key=lambda use: use.span.start).place] if here else facts.shapes.bindings.get(local)
    )


def _is_constant(database: Database, facts: BodyFacts, local: ir.Local) -> bool:
    name = GlobalName(local.span.item.path, local.name)
    is_top_level = local in facts.body.top_level and not local.mutable
    return local.role is ir.Role.CONSTANT or (is_top_level and name in reached_from(database, name.path))


def _describe_subview(name: str, type_: Type, known: Known, facts: Facts) -> list[str]:
    if not (isinstance(type_, Reference) and isinstance(type_.target, Tensor)):
        return []
    origin = origin_of(known)
    return [
        describe_subview(name, type_, origin),
        *(draw(origin.view, facts) if origin and is_located(name, origin) else []),
    ]


def _describe_expression(workspace: Workspace, key: Key, cursor: Cursor) -> tuple[Span | None, list[str]]:
    database, (item, offset) = workspace.database, cursor
    nodes = nodes_at(database, item, offset)
    nodes = [node for node in nodes if offset < node.end] or nodes
    if not nodes or not _is_on_own_token(item_text(database, item), nodes[-1], offset):
        return None, []
    types = expression_types(database, key)
    for node in reversed(nodes):
        span = Span(item, node.start, node.end)
        type_, known = types.get(span, (UNKNOWN, None))
        if type_ not in (UNKNOWN, UNIT):
            value = str(known) if isinstance(known, Value) and not isinstance(node, tree.Number) else UNNAMED
            paragraphs = [code_block(write_type(type_, known, ""), "nadya")]
            is_news = UNNAMED not in value and value != item_text(database, item)[node.start : node.end]
            paragraphs += [prose([f"Its value is `{value}`."])] * is_news
            paragraphs += describe_closure(workspace, type_, item.path) if isinstance(type_, Closure) else []
            return span, [*paragraphs, *_describe_subview("this", type_, known, NO_FACTS), *_which_instance(key)]
        if span in types or isinstance(node, tree.Block | tree.Binder | tree.Function | tree.Broken):
            break
    return None, []


def _is_on_own_token(text: str, node: tree.Node, offset: int) -> bool:
    """Not on a space or a comment. `node` is the innermost at the offset."""
    first = max([node.start, *(child.end for child in tree.children(node) if child.end <= offset)])
    stop = min([node.end, *(child.start for child in tree.children(node) if child.start > offset)])
    return any(token.start <= offset - first < token.end + (stop == offset) for token in tokenize(text[first:stop]))


def _describe_result(database: Database, key: Key, callee: Cursor) -> list[str]:
    """Only where it says more than the signature does."""
    nodes = nodes_at(database, callee.item, callee.offset)
    for call in [node for node in nodes if isinstance(node, tree.Call)][-1:]:
        type_, known = expression_types(database, key).get(Span(callee.item, call.start, call.end), (UNKNOWN, None))
        if (text := write_type(type_, known, "")) != str(type_):
            return [prose([f"This call gives `{text}`."])]
    return []
