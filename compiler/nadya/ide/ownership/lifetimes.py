"""Lifetimes in words: how long a binding lives, and what a function does with its borrows."""

from nadya.analysis.summaries import has_summary, summary_of
from nadya.analysis.workspace import Workspace
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.borrow_sites import sites_of
from nadya.ownership.lifetimes import Lifetime
from nadya.ownership.loans import Source
from nadya.query.engine import Database
from nadya.semantics.bodies import body_of
from nadya.semantics.sources import Instance


def describe_lifetime(workspace: Workspace, local: ir.Local, lifetime: Lifetime) -> str:
    first = workspace.locate(local.span).line
    fate = "dropped" if local.type.holds_drop else "freed" if local.type.owns_memory else ""
    if lifetime.end is None:
        return f"Lives on line {first} only, since nothing uses it." + f" It is {fate} at once." * bool(fate)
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
    return f"Lives from line {first} to line {last}, {reason}." + f" Then it is {fate}." * bool(fate)


def describe_summary(database: Database, instance: Instance) -> list[str]:
    """A sentence for each inferred relation."""
    if not has_summary(database, instance):
        return []
    summary, function = summary_of(database, instance), body_of(database, instance).function

    def name(source: Source) -> str:
        local = function.parameters[source.parameter]
        return _name_site(ir.whole(local), sites_of(local.type)[source.site].path)

    def names(sources: frozenset[Source]) -> str:
        return " and ".join(dict.fromkeys(map(name, sorted(sources))))

    sentences = []
    if len(set(summary.result)) == 1 and summary.result[0]:
        sentences.append(f"The result borrows from {names(summary.result[0])}.")
    elif len(set(summary.result)) > 1:
        result = ir.whole(ir.Local("result", function.result.type, ir.Role.BINDING, function.span))
        for site, sources in zip(sites_of(result.type), summary.result):
            subject = _name_site(result, site.path).replace("the elements", "Each element")
            sentences += [f"{subject} borrows from {names(sources)}."] * bool(sources)
    for kept, sources in summary.keeps:
        sentences.append(f"After the call, {name(kept)} may borrow from {names(sources - {kept})}.")
    return list(dict.fromkeys(sentences))


def _name_site(whole: ir.Place, path: ir.Path) -> str:
    if ir.ANY_SLOT in path:
        return f"the elements of `{build.follow(whole, path[: path.index(ir.ANY_SLOT)])}`"
    return f"`{build.follow(whole, path)}`"
