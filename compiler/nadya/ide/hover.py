"""What a name is: its type and shape, where a subview lies, and how long it lives."""

from itertools import chain
from typing import NamedTuple

from nadya.analysis.checks import file_findings, first_instance, result_borrows_from, shapes_of, summaries_for
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Item, Location, Span
from nadya.ide.documentation import builtin_descriptions, comment_above, describe_function
from nadya.ide.markdown import code_block
from nadya.ide.subviews import describe_subview, write_type
from nadya.ir import nodes as ir
from nadya.ir.types import UNKNOWN, Reference, Tensor, target_of
from nadya.ownership.accesses import Access
from nadya.ownership.flow import Flow
from nadya.ownership.lifetimes import Lifetime, lifetime_of
from nadya.ownership.loans import Loans
from nadya.query.engine import Database, Query
from nadya.records import record
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.context import Mention
from nadya.semantics.signatures import Instance, signature_of
from nadya.semantics.sources import GlobalName, declared_function, item_text, script_statements
from nadya.shapes.knowledge import KnownTensor, Shapes


class Hover(NamedTuple):
    location: Location
    markdown: str


@record
class HoverFacts:
    mentions: dict[Item, list[Mention]]
    shapes: Shapes
    loans: Loans
    varying_uses: dict[ir.Local, list[Access]]
    """The accesses of each local whose shape or origin may differ from one to the next."""
    top_level: frozenset[ir.Local]
    has_holes: bool
    lifetimes: dict[ir.Local, Lifetime]
    """Filled as they are asked for."""


@Query
def hover_facts(database: Database, key: Instance | Script) -> HoverFacts:
    body = body_of(database, key)
    mentions: dict[Item, list[Mention]] = {}
    for mention in body.mentions:
        mentions.setdefault(mention.span.item, []).append(mention)
    loans = Loans(Flow(body.function, database.poll), summaries_for(database, body))
    shapes = shapes_of(database, body)
    varying_uses: dict[ir.Local, list[Access]] = {}
    for access in chain.from_iterable(loans.flow.accesses):
        if access.place.local.mutable and access.place in shapes.uses:
            varying_uses.setdefault(access.place.local, []).append(access)
    return HoverFacts(mentions, shapes, loans, varying_uses, body.top_level, not body.is_complete, {})


def hover(workspace: Workspace, item: Item, offset: int) -> Hover | None:
    signature = signature_of(workspace.database, item)
    found = _hover_in(workspace, first_instance(item, signature.open_ranks), item, offset) if signature else None
    if not found and script_statements(workspace.database, item):
        return _hover_in(workspace, Script(item.path), item, offset)
    return found


def _hover_in(workspace: Workspace, key: Instance | Script, item: Item, offset: int) -> Hover | None:
    facts = hover_facts(workspace.database, key)
    touching = [mention for mention in facts.mentions.get(item, ()) if mention.span.start <= offset <= mention.span.end]
    if not touching:
        return None
    span, target = max(touching, key=lambda mention: mention.span.start)
    if isinstance(target, str):
        paragraphs = builtin_descriptions()[target]
    elif isinstance(target, Item):
        paragraphs = _describe_function(workspace.database, target)
    elif target.type is UNKNOWN:
        return None
    else:
        paragraphs = _describe_local(workspace, facts, target, span)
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
        if names := [f"`{signature.parameters[position].name}`" for position in sorted(positions)]:
            paragraphs.append(f"The result borrows from {' and '.join(names)}.")
    return paragraphs


def _describe_local(workspace: Workspace, facts: HoverFacts, local: ir.Local, mention: Span) -> list[str]:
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
    if local not in facts.loans.flow.definitions:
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
        facts.lifetimes[local] = lifetime_of(local, facts.loans)
    lifetime = facts.lifetimes[local]
    caveat = " Uses in statements with errors are not counted." * facts.has_holes
    return [*paragraphs, _describe_lifetime(workspace, local, lifetime) + locked * bool(lifetime.end) + caveat]


def _is_constant(database: Database, facts: HoverFacts, local: ir.Local) -> bool:
    name = GlobalName(local.span.item.path, local.name)
    is_top_level = local in facts.top_level and not local.mutable
    return local.role is ir.Role.CONSTANT or (is_top_level and name in file_findings(database, name.path).constants)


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
