"""Reads a pattern against a type, tests a value for it, and gives its variables their values."""

from collections.abc import Iterable, Iterator, Sequence

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import NEVER, UNKNOWN, Float, Integer, Reference, Tuple, Type, Union, target_of
from nadya.ir.unions import CONS, EMPTY, element_of_list, is_inhabited, is_named_union
from nadya.records import record
from nadya.semantics.context import Context
from nadya.semantics.name_scope import Mention
from nadya.semantics.names import find_case
from nadya.semantics.operators import apply
from nadya.semantics.sources import Instance
from nadya.semantics.suggestions import similar_names
from nadya.semantics.values import convert, mixes_with_idx, own
from nadya.syntax import tree
from nadya.syntax.scoping import is_variable_pattern, subpatterns


@record
class Pattern:
    type: Type
    """Through any borrow."""
    choice: int | ir.Const | None = None
    """A case, or a literal. With neither, it fits every value if its parts do."""
    parts: Sequence["Pattern"] = ()
    """The items of a tuple, or the payload of a case."""
    name: tree.Name | None = None

    def all(self) -> Iterator["Pattern"]:
        yield self
        for part in self.parts:
            yield from part.all()

    @property
    def is_possible(self) -> bool:
        return all(is_inhabited(part.type) for part in self.all())


def read_pattern(context: Context, node: tree.Node, type_: Type) -> Pattern:
    """Its type is UNKNOWN where it has a mistake."""
    node, type_ = tree.ungrouped(node), target_of(type_)
    is_case = isinstance(type_, Union) and tree.path_text(node) in type_.info.cases
    if is_variable_pattern(node) and not is_case:
        return Pattern(type_, name=None if node.text == "_" else node)
    if type_ is NEVER:
        return Pattern(type_)
    match node:
        case tree.TupleOf() if isinstance(type_, Tuple) and len(type_.items) == len(node.items):
            return Pattern(type_, None, [read_pattern(context, *pair) for pair in zip(node.items, type_.items)])
        case tree.TupleOf():
            return _mistaken(context, node, type_, f"a tuple of {len(node.items)} values")
        case tree.ListOf() | tree.Binary():
            return _read_list(context, node, type_)
        case tree.Number() | tree.Text() | tree.Boolean() | tree.Unary():
            value = context.check(node, type_)
            fits = isinstance(value, ir.Const) and (value.type is type_ or mixes_with_idx(value.type, type_))
            value = convert(value, type_) if fits else value
            if fits and isinstance(value, ir.Const):
                return Pattern(type_, value)
            is_suffixed = type(value.type) is type(type_) and isinstance(type_, Integer | Float)
            what = "" if value.type is UNKNOWN else f"a `{value.type}`"
            return _mistaken(context, node, type_, what, "leave out its suffix" * is_suffixed)
    return _read_case(context, node, type_)


def _read_list(context: Context, node: tree.ListOf | tree.Binary, type_: Type) -> Pattern:
    if not (isinstance(type_, Union) and type_.info.is_list):
        return _mistaken(context, node, type_, "a list")
    heads = [
        read_pattern(context, head, element_of_list(type_))
        for head in (node.items if isinstance(node, tree.ListOf) else [node.left])
    ]
    pattern = Pattern(type_, EMPTY) if isinstance(node, tree.ListOf) else read_pattern(context, node.right, type_)
    for head in reversed(heads):
        pattern = Pattern(type_, CONS, [Pattern(ir.type_after(ir.Payload(CONS), type_), None, [head, pattern])])
    return pattern


def _read_case(context: Context, node: tree.Node, type_: Type) -> Pattern:
    """The subject's union is asked first, so a case of another module needs no path here."""
    path, arguments = tree.callee_and_arguments(node) if isinstance(node, tree.Call | tree.Apply) else (node, ())
    name = path.name if isinstance(path, tree.Member) else path
    assert isinstance(name, tree.Name)
    item = type_.info.item if isinstance(type_, Union) else None
    if not (isinstance(type_, Union) and name.text in type_.info.cases and path is name):
        found = find_case(context, path)
        if found is None and (type_ is not UNKNOWN or not (context.modules or context.is_lost(name.text))):
            meant = similar_names(name.text, type_.info.cases if is_named_union(type_) else ())
            hint = "a variable in a pattern starts with a small letter" * (path is node)
            context.report_unknown(name, f"there is no case `{tree.path_text(path)}`", meant, hint)
        if not (found and found.item is item and isinstance(type_, Union)):
            return _mistaken(context, node, type_, f"the case `{name.text}`" if found else "")
    assert item
    context.mentions.append(Mention(context.span(name), Instance(item, name.text, type_.info.arguments)))
    case = type_.info.cases.index(name.text)
    payload = type_.payloads[case]
    if bool(payload) != bool(arguments):
        message = (
            f"`{name.text}` holds `{payload}`, so it needs a pattern for that"
            if payload
            else f"`{name.text}` holds nothing"
        )
        context.report(Code.TYPE_MISMATCH, node, message, f"write `{name.text}{' _' * bool(payload)}`")
        return _mistaken(context, node, type_, "")
    inner = arguments[0] if len(arguments) == 1 else tree.TupleOf(node.start, node.end, arguments)
    return Pattern(type_, case, [read_pattern(context, inner, payload)] if payload else ())


def _mistaken(context: Context, node: tree.Node, type_: Type, what: str, hint: str = "") -> Pattern:
    if what and type_ is not UNKNOWN:
        context.note_mismatch(type_)
        context.report(Code.TYPE_MISMATCH, node, f"this pattern is {what}, but what is matched is `{type_}`", hint)
    return Pattern(UNKNOWN, None, [read_pattern(context, part, UNKNOWN) for part in subpatterns(node)])


def conditions_for(context: Context, pattern: Pattern, place: ir.Place, span: Span) -> list[ir.Expr]:
    """Each may be tested only if those before it hold."""
    place = build.target(place)
    if isinstance(pattern.choice, ir.Const):
        return [apply(context, Op.EQ, [build.read(place, span), pattern.choice], span)]
    own = [] if pattern.choice is None else [build.is_case(place, pattern.choice, span)]
    return own + [test for pair in _with_places(pattern, place) for test in conditions_for(context, *pair, span)]


def _with_places(pattern: Pattern, place: ir.Place) -> Iterable[tuple[Pattern, ir.Place]]:
    if not pattern.parts:
        return ()
    return zip(
        pattern.parts,
        [build.payload(place, pattern.choice)] if isinstance(pattern.choice, int) else build.fields_of(place),
    )


def bind_pattern(context: Context, pattern: Pattern, place: ir.Place) -> None:
    """A temporary is taken apart, so that the variables own their values. Anything else stays where it is."""
    names = [part.name for part in pattern.all() if part.name]
    is_owned = place.local.role is ir.Role.TEMPORARY and place.is_owned and not isinstance(place.type, Reference)
    if pattern.name and is_owned:
        value = own(context, build.read(place, span := context.span(pattern.name)))
        context.emit(ir.Let(span, context.define(pattern.name, place.type, ir.Role.BINDING), value))
    elif pattern.name:
        bind_in_place(context, pattern.name, place)
    elif names and is_owned and isinstance(pattern.choice, int):
        payload = ir.Unwrap(build.payload(place, pattern.choice).type, context.span(names[0]), place, pattern.choice)
        bind_pattern(context, pattern.parts[0], context.bind(payload).place)
    else:
        for pair in _with_places(pattern, build.target(place)) if names else ():
            bind_pattern(context, *pair)


def bind_in_place(context: Context, name: tree.Name, place: ir.Place) -> None:
    """As a read-only parameter: what is small is copied, and an exclusive borrow is reborrowed if it can be."""
    span, type_, role = context.span(name), place.type, ir.Role.BINDING
    value: ir.Expr = build.read(place, span)
    if isinstance(type_, Reference) and type_.exclusive and place.is_behind_shared_borrow:
        value = build.borrow(build.target(place), span)
    elif type_.owns_memory or (type_.holds_exclusive and place.is_behind_shared_borrow):
        value, role = build.borrow(place, span), ir.Role.MATCHED
    value = own(context, value)
    context.emit(ir.Let(span, context.define(name, value.type, role), value))
