"""What a name is: its type and shape, where a subview lies, and how long it lives."""

from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from nadya.analysis.checks import at_rank_one, file_findings
from nadya.analysis.constants import shapes_of
from nadya.analysis.reach import TooManyInstances
from nadya.analysis.summaries import summaries_for
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.files import is_core
from nadya.ide.documentation import builtin_descriptions, comment_above, describe_declaration
from nadya.ide.examples import example_of
from nadya.ide.lifetimes import describe_lifetime, describe_summary
from nadya.ide.markdown import code_block, prose
from nadya.ide.subviews import describe_subview, write_type
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Reference, Tensor, target_of, write_arguments
from nadya.ownership.accesses import Access
from nadya.ownership.lifetimes import Lifetime, lifetime_of
from nadya.ownership.lives import Lives
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.name_scope import FieldName, Mention, ModuleName
from nadya.semantics.sources import GlobalName, Instance, declaration_of, item_text, script_statements
from nadya.shapes.knowledge import KnownTensor, Shapes
from nadya.syntax import tree


class Hover(NamedTuple):
    location: Location
    markdown: str


@record
class BodyFacts:
    mentions: dict[Item, list[Mention]]
    shapes: Shapes
    lives: Lives
    varying_uses: dict[ir.Local, list[Access]]
    """The accesses of each local whose shape or origin may differ from one to the next."""
    top_level: frozenset[ir.Local]
    has_holes: bool
    lifetimes: dict[ir.Local, Lifetime]
    """Filled as they are asked for."""


@Query
def body_facts(database: Database, key: Instance | Script) -> BodyFacts:
    body = body_of(database, key)
    mentions: dict[Item, list[Mention]] = {}
    for mention in body.mentions:
        mentions.setdefault(mention.span.item, []).append(mention)
    lives = Lives(body.function, summaries_for(database, body.calls), database.poll)
    shapes = shapes_of(database, body)
    varying_uses: dict[ir.Local, list[Access]] = {}
    for access in chain.from_iterable(lives.flow.accesses):
        if access.place.local.mutable and access.place in shapes.uses:
            varying_uses.setdefault(access.place.local, []).append(access)
    return BodyFacts(mentions, shapes, lives, varying_uses, body.top_level, not body.is_complete, {})


def hover(workspace: Workspace, item: Item, offset: int) -> Hover | None:
    database = workspace.database
    with suppress(TooManyInstances):
        if declaration := declaration_of(database, item):
            methods = [
                method.node.name.text for method in declaration.methods if method.start <= offset <= method.node.end
            ]
            if found := _hover_in(
                workspace, example_of(database, Instance(item, next(iter(methods), ""))), item, offset
            ):
                return found
        if script_statements(database, item):
            return _hover_in(workspace, Script(item.path), item, offset)
    return None


def _hover_in(workspace: Workspace, key: Instance | Script, item: Item, offset: int) -> Hover | None:
    database = workspace.database
    facts = body_facts(database, key)
    touching = [mention for mention in facts.mentions.get(item, ()) if mention.span.start <= offset <= mention.span.end]
    if not touching:
        return None
    span, target = max(touching, key=lambda mention: (mention.span.start, -mention.span.end))
    if isinstance(target, str):
        paragraphs = builtin_descriptions()[target]
    elif isinstance(target, Instance):
        paragraphs = _describe_declaration(database, target)
    elif isinstance(target, FieldName):
        paragraphs = _describe_field(database, target)
    elif isinstance(target, ModuleName):
        paragraphs = [
            "A module of the core library." if is_core(target.path) else prose([f"The module in {target.path}."])
        ]
    elif target.type is UNKNOWN:
        return None
    else:
        paragraphs = _describe_local(workspace, facts, target, span)
        if isinstance(key, Instance) and key.ranks:
            paragraphs.append(f"The function takes any rank; this is for rank {' and '.join(map(str, key.ranks))}.")
        paragraphs += _which_instance(key) if isinstance(key, Instance) else []
    # A line break is enough next to a code block, but two paragraphs of prose need an empty line.
    text = paragraphs[0]
    for paragraph in paragraphs[1:]:
        text += ("\n" if text.endswith("```") else "\n\n") + paragraph
    return Hover(workspace.locate(span), text)


def _which_instance(instance: Instance) -> list[str]:
    is_chosen = instance.arguments and UNKNOWN not in instance.arguments
    return [prose([f"This is for the instance `{write_arguments(instance.arguments)}`."])] if is_chosen else []


def _describe_declaration(database: Database, instance: Instance) -> list[str]:
    declaration = declaration_of(database, instance.item, instance.member)
    assert declaration, "a mention is of a declaration"
    paragraphs = describe_declaration(declaration, item_text(database, instance.item))
    if isinstance(declaration.node, tree.Function):
        paragraphs += describe_summary(database, instance if instance.ranks else at_rank_one(database, instance))
    elif any(method.node.name.text == "drop" for method in declaration.methods):
        paragraphs.append("It has a `drop`, so it can be moved and not copied.")
    return paragraphs + _which_instance(instance)


def _describe_field(database: Database, field: FieldName) -> list[str]:
    struct, position = field
    declaration, text = declaration_of(database, struct.info.item), item_text(database, struct.info.item)
    assert declaration, "a struct has a declaration"
    start = declaration.fields[position].start
    comment = [] if text[text.rfind("\n", 0, start) + 1 : start].strip() else comment_above(text, start)
    return [code_block(f"{struct}.{struct.info.fields[position]}: {struct.items[position]}", "nadya"), *comment]


def _describe_local(workspace: Workspace, facts: BodyFacts, local: ir.Local, mention: Span) -> list[str]:
    first = facts.shapes.bindings.get(local)
    uses = facts.varying_uses.get(local, [])
    here = [use for use in uses if use.span.item is mention.item and use.span.start <= mention.start < use.span.end]
    known = facts.shapes.uses[max(here, key=lambda use: use.span.start).place] if here else first
    type_ = target_of(local.type) if local.role is ir.Role.LENT else local.type
    heading = f"{'mut ' * local.mutable}{local.name}: {write_type(type_, known, local.name)}"
    paragraphs = [code_block(heading, "nadya")]
    if local.role is ir.Role.BINDING:
        paragraphs += _comment_of_binding(item_text(workspace.database, local.span.item), local.span)
    if _is_constant(workspace.database, facts, local):
        return [*paragraphs, "A constant, computed at compile time. It lives for the whole run."]
    if local not in facts.lives.flow.definitions or local.span.item.path != mention.item.path:
        return paragraphs
    locked = ""
    if isinstance(type_, Reference) and isinstance(type_.target, Tensor):
        origin = known.origin if isinstance(known, KnownTensor) else None
        paragraphs.append(describe_subview(local.name, type_, origin))
        is_pointed_once = not any(use.replaces_cells for use in uses)
        if origin and origin.name and (origin.is_static or origin.name != local.name) and is_pointed_once:
            how = "are locked" if type_.exclusive else "cannot change"
            locked = f" Until then these elements of `{origin.name}` {how}."
    elif local.role is ir.Role.LENT:
        paragraphs.append("Read-only, and lent by the caller for the call.")
    if local not in facts.lifetimes:
        facts.lifetimes[local] = lifetime_of(local, facts.lives)
    lifetime = facts.lifetimes[local]
    caveat = " Uses in statements with errors are not counted." * facts.has_holes
    return [*paragraphs, describe_lifetime(workspace, local, lifetime) + locked * bool(lifetime.end) + caveat]


def _is_constant(database: Database, facts: BodyFacts, local: ir.Local) -> bool:
    name = GlobalName(local.span.item.path, local.name)
    is_top_level = local in facts.top_level and not local.mutable
    return local.role is ir.Role.CONSTANT or (is_top_level and name in file_findings(database, name.path).reached)


def _comment_of_binding(text: str, name: Span) -> list[str]:
    is_let = text[text.rfind("\n", 0, name.start) + 1 : name.start].lstrip().startswith("let")
    return comment_above(text, name.start) if is_let else []
