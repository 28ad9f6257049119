"""What a name is: its type and shape, where a subview lies, and how long it lives."""

from typing import NamedTuple

from nadya.analysis.checks import first_instance, result_borrows_from, shapes_of, summaries_for
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.documentation import builtin_descriptions, comment_above, describe_function
from nadya.ide.markdown import code_block
from nadya.ide.subviews import describe_subview, write_type
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Reference, Tensor, target_of
from nadya.ownership.flow import Flow
from nadya.ownership.lifetimes import Lifetime, lifetime_of
from nadya.ownership.loans import Loans
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.context import Mention
from nadya.semantics.signatures import Instance, signature_of
from nadya.semantics.sources import declared_function, item_text, script_statements
from nadya.shapes.knowledge import KnownTensor, Shapes


class Hover(NamedTuple):
    location: Location
    markdown: str


@record
class HoverFacts:
    mentions: dict[Item, list[Mention]]
    shapes: Shapes
    loans: Loans
    lifetimes: dict[ir.Local, Lifetime]
    """Filled as they are asked for."""


@Query
def hover_facts(database: Database, key: Instance | Script) -> HoverFacts:
    body = body_of(database, key)
    mentions: dict[Item, list[Mention]] = {}
    for mention in body.mentions:
        mentions.setdefault(mention.span.item, []).append(mention)
    loans = Loans(Flow(body.function, database.poll), summaries_for(database, body))
    return HoverFacts(mentions, shapes_of(database, body), loans, {})


def bodies_in(database: Database, item: Item) -> list[Instance | Script]:
    signature = signature_of(database, item)
    keys: list[Instance | Script] = [first_instance(item, signature.open_ranks)] if signature else []
    return [*keys, Script(item.path)] if script_statements(database, item) else keys


def hover(workspace: Workspace, key: Instance | Script, item: Item, offset: int) -> Hover | None:
    facts = hover_facts(workspace.database, key)
    touching = [mention for mention in facts.mentions.get(item, ()) if mention.span.start <= offset <= mention.span.end]
    if not touching:
        return None
    span, target = max(touching, key=lambda mention: mention.span.start)
    if isinstance(target, str):
        paragraphs = builtin_descriptions()[target]
    elif isinstance(target, Item):
        paragraphs = _describe_function(workspace.database, target)
    else:
        paragraphs = _describe_local(workspace, facts, target)
        if isinstance(key, Instance) and key.ranks:
            paragraphs.append("The function takes any rank; this is for rank 1.")
    # A line break is enough next to a code block, but two paragraphs of prose need an empty line.
    text = paragraphs[0]
    for paragraph in paragraphs[1:]:
        text += ("\n" if text.endswith("```") else "\n\n") + paragraph
    return Hover(workspace.locate(span), text)


def _describe_function(database: Database, item: Item) -> list[str]:
    node, signature = declared_function(database, item), signature_of(database, item)
    assert node and signature
    paragraphs = describe_function(node, item_text(database, item))
    if signature.result.holds_borrow:
        positions = result_borrows_from(database, first_instance(item, signature.open_ranks))
        names = [f"`{signature.parameters[position].name}`" for position in sorted(positions or ())]
        if positions is None:
            paragraphs.append("It is recursive, so its result is taken to borrow from every borrowed argument.")
        elif names:
            paragraphs.append(f"The result borrows from {' and '.join(names)}.")
    return paragraphs


def _describe_local(workspace: Workspace, facts: HoverFacts, local: ir.Local) -> list[str]:
    known = facts.shapes.bindings.get(local)
    type_ = target_of(local.type) if local.role is ir.Role.LENT else local.type
    paragraphs = [code_block(f"{'mut ' * local.mutable}{local.name}: {write_type(type_, known, local.name)}", "nadya")]
    if local.role is ir.Role.CONSTANT:
        return [*paragraphs, "A constant, computed at compile time. It lives for the whole run."]
    if local.role is ir.Role.BINDING and local.span.item in facts.mentions:
        paragraphs += _comment_of_binding(item_text(workspace.database, local.span.item), local.span)
    if type_ is UNKNOWN or local not in facts.loans.flow.definitions:
        return paragraphs
    locked = ""
    if isinstance(type_, Reference) and isinstance(type_.target, Tensor):
        origin = known.origin if isinstance(known, KnownTensor) else None
        paragraphs.append(describe_subview(local.name, type_, origin))
        if origin and origin.name and (origin.is_static or origin.name != local.name):
            how = "are locked" if type_.exclusive else "cannot change"
            locked = f" Until then these elements of `{origin.name}` {how}."
    elif local.role is ir.Role.LENT:
        paragraphs.append("Read-only, and lent by the caller for the call.")
    if local not in facts.lifetimes:
        facts.lifetimes[local] = lifetime_of(local, facts.loans)
    lifetime = facts.lifetimes[local]
    return [*paragraphs, _describe_lifetime(workspace, local, lifetime) + locked * bool(lifetime.end)]


def _comment_of_binding(text: str, name: Span) -> list[str]:
    is_let = text[text.rfind("\n", 0, name.start) + 1 : name.start].lstrip().startswith("let")
    return comment_above(text, name.start) if is_let else []


def _describe_lifetime(workspace: Workspace, local: ir.Local, lifetime: Lifetime) -> str:
    first = workspace.locate(local.span).line
    is_freed = local.type.owns_memory
    if lifetime.end is None:
        return f"Lives on line {first} only, since nothing uses it." + " It is freed at once." * is_freed
    last = workspace.locate(lifetime.end).end_line
    user = "it" if lifetime.last_user in ("", local.name) else f"`{lifetime.last_user}`"
    if lifetime.is_returned:
        return f"Lives from line {first} to line {last}, and then on in the result."
    if lifetime.loop:
        last, reason = workspace.locate(lifetime.loop).end_line, f"where the loop ends that uses {user} on line {last}"
    elif lifetime.is_moved:
        return f"Lives from line {first} to line {last}, where it is moved."
    else:
        reason = f"where {user} is last used"
    return f"Lives from line {first} to line {last}, {reason}." + " Then it is freed." * is_freed
