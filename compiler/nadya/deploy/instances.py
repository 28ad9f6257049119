"""The instance that `--function NAME -a '{ARGUMENTS}'` asks for."""

from nadya.analysis.checks import Findings, gather
from nadya.analysis.marked import function_named
from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Diagnostic
from nadya.errors import Refusal
from nadya.ir.types import UNKNOWN, Argument
from nadya.semantics.bodies import ENVIRONMENT
from nadya.semantics.context import Context
from nadya.semantics.sources import Instance, declaration_of, file_items, parsed
from nadya.semantics.templates import Header
from nadya.syntax import tree


def requested_instance(workspace: Workspace, path: str, name: str, written: str | None) -> Instance:
    """The file gains a last item, so that the arguments mean what they would mean there."""
    database = workspace.database
    item, header = function_named(database, path, name)
    text = (written or "").strip()
    text = text[1:-1].strip() if text.startswith("{") and text.endswith("}") else text
    if not (text and header.template):
        if text or header.template:
            raise _wrong_count(header)
        return Instance(item)
    items = len(file_items(database, path))
    workspace.set_text(path, f"{workspace.text(path)}\nfun _requested() {{ f</{text}/> }}\n")
    holder, *others = file_items(database, path)[items:]
    match declaration_of(database, holder):
        case [tree.Function(body=tree.Block(statements=[tree.Generic(base=tree.Name(), arguments=nodes)])), *_] if (
            not others and not parsed(database, holder).diagnostics
        ):
            return Instance(item, "", _evaluate(Context(database, holder, ENVIRONMENT), header, list(nodes), text))
    raise Refusal(f"""`-a` takes types and values, as in -a '{{f32, 4, "name"}}', and not {written}""")


def _evaluate(context: Context, header: Header, nodes: list[tree.Node], text: str) -> tuple[Argument, ...]:
    if len(nodes) != len(header.template):
        raise _wrong_count(header)
    bound: dict[str, Argument] = {}
    for parameter, node in zip(header.template, nodes):
        bound[parameter.name] = context.template_argument(header, parameter, node, bound)
    findings = Findings(tuple(context.diagnostics), tuple(context.thunks.items()))
    found: tuple[Diagnostic, ...] = gather(context.database, context.item.path, [findings]).diagnostics
    errors = [diagnostic.message for diagnostic in found if diagnostic.code.severity == "error"]
    if errors or UNKNOWN in bound.values():
        raise Refusal(f"in the template arguments {{{text}}}: {errors[0] if errors else 'one has no value'}")
    return tuple(bound.values())


def _wrong_count(header: Header) -> Refusal:
    names = ", ".join(parameter.name for parameter in header.template)
    return Refusal(
        f"`{header.name}` " + (f"needs -a '{{{names}}}'" if names else "is no template, so it takes no `-a`")
    )
