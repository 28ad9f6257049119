"""What hovers say of a template's or a closure's instances, of what a closure captures, and of a splice's code."""

from itertools import islice

from nadya.analysis.checks import first_instance
from nadya.analysis.constants import evaluated
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Span
from nadya.files import is_core
from nadya.ide.bodies import bodies_in
from nadya.ide.examples import instances_at, instances_used_by, sites_used_by
from nadya.ide.markdown import code_block, prose
from nadya.ide.names.symbols import Cursor
from nadya.ir.code import Generated
from nadya.ir.frozen import constant_of
from nadya.ir.types import STRING, Closure, Literal, Type, write_arguments
from nadya.semantics.bodies import outcome_of
from nadya.semantics.keys import Application, Thunk, code_of
from nadya.semantics.signatures import signature_of
from nadya.semantics.sites import expansion_of, node_at, site_of
from nadya.semantics.sources import Instance, nodes_at
from nadya.semantics.templates import header_of
from nadya.syntax import tree

_MOST_INSTANCES, _MOST_EXPANSIONS, _MOST_LINES, _MOST_CHARACTERS = 8, 3, 60, 100_000


def describe_template(workspace: Workspace, declared: Instance, path: str) -> list[str]:
    """Those that its own file uses, and the one at the cursor."""
    database, header = workspace.database, header_of(workspace.database, declared)
    if not (header and first_instance(database, declared).is_generic):
        return []
    used = [
        key
        for file in dict.fromkeys([path, declared.item.path])
        if not is_core(file)
        for key in instances_used_by(database, file).get(declared.item, ())
    ]
    is_type = signature_of(database, first_instance(database, declared)._replace(ranks=())).is_constructor
    chosen = [
        key._replace(arguments=key.arguments[: len(header.template)], ranks=()) if is_type else key
        for key in used
        if is_type or key.member == declared.member
    ]
    texts = [write_instance(header.name, key) for key in chosen]
    return _listed(texts) if texts or not is_type else []


def write_instance(name: str, instance: Instance) -> str:
    ranks = f" for rank {' and '.join(map(str, instance.ranks))}" * bool(instance.ranks)
    return name + write_arguments(instance.arguments) + ranks


def describe_closure(workspace: Workspace, closure: Closure, path: str) -> list[str]:
    database, site = workspace.database, code_of(closure).site
    files = [file for file in dict.fromkeys([path, node_at(database, site)[1].path]) if not is_core(file)]
    used = [
        key for file in files for key in sites_used_by(database, file).get(site, ()) if isinstance(key, Application)
    ]
    texts = [f"({', '.join(map(str, key.arguments))}) -> {outcome_of(database, key).result or 'never'}" for key in used]
    given = [prose([f"It has been given {closure.given} of its {len(code_of(closure).declared)} arguments."])] * bool(
        closure.given
    )
    return [*given, *_describe_captures(closure), *_listed(texts)]


def _describe_captures(closure: Closure) -> list[str]:
    captures = code_of(closure).surroundings.captures
    groups = {
        "Each call borrows {} exclusively.": [v.name for v in closure.variables if v.is_changed],
        "Each call reads {} where it lies.": [v.name for v in closure.variables if not v.is_changed],
        "It holds a copy of {}.": [capture.name for capture in captures if isinstance(capture.means, Type)],
    }
    sentences = [text.format(" and ".join(f"`{name}`" for name in names)) for text, names in groups.items() if names]
    return [prose([" ".join(sentences)])] if sentences else []


def _listed(texts: list[str]) -> list[str]:
    texts = list(dict.fromkeys(texts))
    more = [f"And {len(texts) - _MOST_INSTANCES} more."] * (len(texts) > _MOST_INSTANCES)
    if not texts:
        return ["Nothing here uses it, so only mistakes in its names are reported."]
    return ["Instances:", code_block("\n".join(texts[:_MOST_INSTANCES]), "nadya"), *more]


def describe_splice(workspace: Workspace, cursor: Cursor) -> tuple[Span | None, list[str]]:
    """The one around the cursor. A splice in a quote only fills a gap, so it does not count."""
    database, (item, offset) = workspace.database, cursor
    staged = [node for node in nodes_at(database, item, offset) if isinstance(node, tree.Splice | tree.Quote)]
    if not (staged and isinstance(splice := staged[0], tree.Splice)):
        return None, []
    site = site_of(database, item, splice)
    shown = [key for key in bodies_in(database, item) if isinstance(key, Thunk) and key.site == site]
    texts: dict[str, Thunk] = {}
    for thunk in [key for key in instances_at(database, site) or shown if isinstance(key, Thunk)]:
        if len(texts) <= _MOST_EXPANSIONS and (value := evaluated(database, thunk).value):
            texts.setdefault(_as_text(value), thunk)
    paragraphs: list[str] = []
    for text, thunk in islice(texts.items(), _MOST_EXPANSIONS):
        arguments = write_arguments(tuple([argument for _, argument in thunk.surroundings.arguments]))
        paragraphs += (
            prose([f"For `{arguments}`, this splice generates:" if arguments else "This splice generates:"]),
            code_block(text, "nadya"),
            *_describe_renamed(workspace, thunk),
        )
    return Span(item, splice.start, splice.end), paragraphs + ["Other instances generate other code."] * (
        len(texts) > _MOST_EXPANSIONS
    )


def _describe_renamed(workspace: Workspace, thunk: Thunk) -> list[str]:
    """The text shows names as they are written, and so can show one name for two bindings."""
    expansion = expansion_of(workspace.database, thunk)
    nodes = tree.descendants(expansion.root) if expansion else ()
    names = sorted({node.text.partition("'")[0] for node in nodes if isinstance(node, tree.Name) and "'" in node.text})
    return [prose([f"There is more than one `{name}` here; each quote means its own." for name in names])] * bool(names)


def _as_text(value: Literal) -> str:
    from nadya.interpreter.text import write_constant  # Computing the value has loaded it.

    constant = constant_of(value)
    if isinstance(constant, Generated) and constant.size > _MOST_CHARACTERS:
        return f"// About {constant.size:,} characters."
    if value.type.owns_memory and value.type is not STRING:
        return f"// A constant of type {value.type}."
    lines = [line for line in write_constant(value.type, constant).split("\n") if line.strip() != "()"] or ["()"]
    return "\n".join(
        lines[:_MOST_LINES] + [f"// And {len(lines) - _MOST_LINES} more lines."] * (len(lines) > _MOST_LINES)
    )
