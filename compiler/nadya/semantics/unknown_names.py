"""What to say of a name that means nothing here."""

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span, respelling
from nadya.ir.types import SCALARS, UNKNOWN
from nadya.semantics import foreign_names
from nadya.semantics.context import Context
from nadya.semantics.definitions import Kind, definition_of, modules_in_scope
from nadya.semantics.name_scope import NAMED_TYPES
from nadya.semantics.sources import PRELUDE_NAMES, GlobalName, Instance, item_text
from nadya.semantics.suggestions import similar_names
from nadya.semantics.templates import SELF, header_of
from nadya.syntax import tree
from nadya.syntax.foreign_words import FOREIGN_WORDS, Advice
from nadya.syntax.messages import SCOPE_HINT

_TRUTHS = ("true", "false")
_ADVICE = {
    **FOREIGN_WORDS,
    **foreign_names.VALUES,
    "drop": Advice("a value is destroyed after its last use, with no call"),
    **dict.fromkeys(("opt", "noopt"), Advice(SCOPE_HINT)),
}
_CORE_MODULES = {"core": "Vector", "Vector": "Vector", "random": "Random as random", "time": "Time as time"}


def report_unknown_name(context: Context, name: str, span: Span) -> None:
    imported = ["::".join(path) for path in modules_in_scope(context.database, context.item.path) if path[0] == name]
    following = item_text(context.database, span.item)[span.end : span.end + 80]
    message = f"`{name}` is not defined here"
    if is_stored := following.lstrip(" ").startswith("<-"):
        context.stored_unknowns.setdefault(name, span)
    if name in context.arguments:
        if context.arguments[name] is not UNKNOWN:
            context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a type, not a value")
    elif name in NAMED_TYPES:
        _report_type(context, name, span, following)
    elif name in imported:
        context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a module, not a value")
    elif context.is_lost(name):
        return
    elif name in context.stored_unknowns and not is_stored:
        context.report_unknown(span, message, [], "", context.stored_unknowns[name])
    elif imported:
        context.report_unknown(span, message, [], "the modules imported under it are `" + "`, `".join(imported) + "`")
    elif meant := _qualified(context, name):
        context.report_unknown(span, message, meant)
    elif name in _CORE_MODULES:
        hint = f"import the module first, as in `module core::{_CORE_MODULES[name]}`"
        context.report(Code.UNKNOWN_NAME, span, message, hint, cause="core" if name == "Vector" else name)
    elif name == SELF and context.struct and context.signature:
        hint, cause = "make `&self` or `&mut self` the first parameter", (context.struct.item, context.signature.name)
        context.report(Code.UNKNOWN_NAME, span, message, hint, cause=cause)
    elif name == "f" and following.startswith('"'):
        context.report_advice(span, "there are no f-strings", foreign_names.VALUES["format"])
    elif name in _ADVICE and not is_stored:
        context.report_advice(span, message, _ADVICE[name])
    else:
        modules = [path[0] for path in modules_in_scope(context.database, context.item.path)]
        builtins = () if following.lstrip(" ")[:1] in ")],+-*/\n" else context.environment.builtins
        meant = context.similar(name, context.item.path, context.names, builtins, modules, _TRUTHS, PRELUDE_NAMES)
        hint = f"`<-` only stores; define it with `let mut {name} = …`" * is_stored
        context.report_unknown(span, message, meant, hint, context.stored_unknowns.get(name))


def report_unknown_member(context: Context, name: tree.Name, message: str, members: list[str], hint: str = "") -> None:
    """`hint` is for when nothing better is known."""
    if context.is_lost(name.text):
        return
    meant = similar_names(name.text, members) or [member for member in members if name.text[:3] == member]
    if not meant and name.text in foreign_names.MEMBERS:
        context.report_advice(name, message, foreign_names.MEMBERS[name.text])
    else:
        context.report_unknown(name, message, meant, hint)


def _report_type(context: Context, name: str, span: Span, following: str) -> None:
    hint, is_scalar = f"`rtType({name})` is a value", name in SCALARS
    if is_scalar and following.startswith("::"):
        hint = f"write `maxOf<{name}>()`, `minOf<{name}>()`, `inf<{name}>()` or a plain call such as `sqrt(x)`"
    elif is_scalar and following.startswith(("(", ")")):
        hint = f"convert with `cast<{name}>(x)`; {hint}"
    fixes = (respelling(span, f"cast<{name}>"),) * (is_scalar and following.startswith("("))
    context.report(Code.TYPE_MISMATCH, span, f"`{name}` is a type, not a value", hint, (), fixes)


def _qualified(context: Context, name: str) -> list[str]:
    """The ways to reach something of this very name."""
    database, struct, paths = context.database, context.struct, []
    if struct and (header := header_of(database, Instance(struct.item))):
        method = header_of(database, Instance(struct.item, name))
        if method or name in header.names:
            paths.append(f"{'Self::' if method and method.names[:1] != (SELF,) else 'self.'}{name}")
    for path, file in modules_in_scope(database, context.item.path).items():
        if path[-1] == name:
            paths.append("::".join(path))
        elif file and definition_of(database, GlobalName(file, name)).kind is not Kind.NOTHING:
            paths.append("::".join((*path, name)))
    return paths
