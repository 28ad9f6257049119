"""Calls a function, method or constructor: checks its arguments, and from them chooses its instance."""

from collections.abc import Sequence
from typing import NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Span
from nadya.files import is_core
from nadya.ir import build
from nadya.ir import nodes as ir
from nadya.ir.types import NEVER, UNIT, UNKNOWN, Reference, Struct, Tuple, Type, Union, destructor_of, target_of
from nadya.semantics.builtin_calls import give_up, give_up_on_count
from nadya.semantics.context import DISCARDED, Context
from nadya.semantics.extents import expect_arguments, expect_declared, names_used, written_extents
from nadya.semantics.float_widths import Declared
from nadya.semantics.literals import literal_kind
from nadya.semantics.name_scope import AT_RUN_TIME, FieldName, Mention
from nadya.semantics.ordering import Mark, hold, hold_indices, mark
from nadya.semantics.places import borrow_place, check_borrow, listing_fields
from nadya.semantics.signatures import Parameter, Passing, Signature, open_ranks_of, signature_of, with_ranks_of
from nadya.semantics.sources import Instance
from nadya.semantics.suggestions import similar_names
from nadya.semantics.templates import Header, Inference
from nadya.semantics.type_scope import wrong_count
from nadya.semantics.values import coerce, dereference, own, place_of, unpack
from nadya.semantics.variables import borrow_variables
from nadya.syntax import tree


class Callee(NamedTuple):
    instance: Instance
    """With the arguments of a method's struct, if those are known."""
    header: Header
    name: Span
    receiver: ir.Read | None


def call_declared(
    context: Context,
    node: tree.Node,
    callee: Callee,
    types: Sequence[tree.Node],
    nodes: Sequence[tree.Node],
    expected: Type | None,
) -> ir.Expr:
    call = _Call(context, callee, context.span(node))
    result = call.check(node, types, nodes, expected)
    context.mentions.append(Mention(callee.name, call.instance))
    if isinstance(struct := result.type, Struct) and call.signature.is_constructor:
        labels = [part.name for part in nodes if isinstance(part, tree.Named) and part.name.text in struct.info.fields]
        context.mentions += [
            Mention(context.span(n), FieldName(struct, struct.info.fields.index(n.text))) for n in labels
        ]
    return result


class _Call:
    def __init__(self, context: Context, callee: Callee, span: Span) -> None:
        self.context, self.callee, self.header, self.span = context, callee, callee.header, span
        self.inference = Inference(callee.header)
        self.inference.bound.update(zip([p.name for p in self.header.template], callee.instance.arguments))
        self.values: dict[int, tuple[ir.Expr, Mark]] = {}
        """By the position of the parameter, in the order of the text."""

    @property
    def instance(self) -> Instance:
        """As far as it is known."""
        instance = self.callee.instance
        return instance._replace(arguments=self.inference.arguments) if self.header.template else instance

    @property
    def signature(self) -> Signature:
        return signature_of(self.context.database, self.instance)

    @property
    def _is_case(self) -> bool:
        return bool(self.instance.member) and self.signature.is_constructor

    def check(
        self, node: tree.Node, types: Sequence[tree.Node], nodes: Sequence[tree.Node], expected: Type | None
    ) -> ir.Expr:
        context = self.context
        if self.callee.instance.member == "drop":
            context.report(Code.TYPE_MISMATCH, self.span, "`drop` cannot be called; it runs after the last use")
            return give_up(context, self.span, nodes)
        written = self._match(node, nodes) if self._take_explicit(types) else None
        if isinstance(written, str):
            return give_up_on_count(context, self.span, nodes, written)
        if written is None:
            return give_up(context, self.span, nodes)
        if self.callee.receiver:
            self.values[0] = self._receiver(self.callee.receiver), mark(context)
        if self.header.template and expected and expected not in (UNKNOWN, DISCARDED):
            hint = Inference(self.header)
            hint.learn(self.header.result, expected)
            if self._is_case:
                self.inference.bound = hint.bound | self.inference.bound
        else:
            hint = None
        # As among operands, a literal takes its type from the others, and then from what the result should be.
        literals = {at: part for at, part in written.items() if self.header.template and literal_kind(context, part)}
        for position, part in written.items():
            if position not in literals:
                self._check_argument(position, part)
        self.inference.bound = (hint.bound if hint else {}) | self.inference.bound
        for position, part in sorted(literals.items(), key=lambda item: -literal_kind(context, item[1])):
            self._check_argument(position, part)
        return self._finish() if self._is_decided() else context.invalid(self.span)

    def _take_explicit(self, types: Sequence[tree.Node]) -> bool:
        bound = self.inference.bound
        free = self.header.template[len(self.callee.instance.arguments) :] if types else ()
        if len(types) > len(free):
            message = wrong_count(self.header.name, [len(free)], len(types), "type argument")
            self.context.report(Code.TYPE_MISMATCH, self.span, message)
            return False
        for parameter, written in zip(free, types):
            bound[parameter.name] = self.context.template_argument(self.header, parameter, written, bound)
        return True

    def _match(self, node: tree.Node, nodes: Sequence[tree.Node]) -> dict[int, tree.Node] | str | None:
        """The text of each argument, or what is wrong with their number, or None after another error."""
        context, names, first = self.context, self.header.names, int(bool(self.callee.receiver))
        signature, count = self.signature, len(names) - first
        if self._is_case:
            nodes = self._spread_payload(nodes, count)
        elif signature.is_constructor and is_core(self.instance.item.path) and not is_core(context.item.path):
            context.report(Code.TYPE_MISMATCH, self.span, "a vector is made by `new`, `zeros`, `ones` or `filled`")
            return None
        if signature.is_constructor and not self._is_case and any(type(part) is tree.Named for part in nodes):
            return self._match_fields(nodes)
        if len(nodes) == count - 1 and signature.default is not None:
            nodes = [*nodes, tree.Number(node.end, node.end, str(signature.default))]
        if len(nodes) != count:
            return wrong_count(signature.name, [count], len(nodes), "argument")
        return dict(enumerate(nodes, first))

    def _spread_payload(self, nodes: Sequence[tree.Node], count: int) -> Sequence[tree.Node]:
        """`Box pair` is `Box (pair[0], pair[1])`."""
        if len(nodes) != 1 or count < 2:
            return nodes
        value = dereference(self.context, self.context.check(nodes[0]))
        parts = (
            unpack(self.context, value)
            if isinstance(value.type, Tuple)
            else [value] * (count if value.type is UNKNOWN else 1)
        )
        return [checked(nodes[0], part) for part in parts]

    def _match_fields(self, nodes: Sequence[tree.Node]) -> dict[int, tree.Node] | None:
        context, names, struct = self.context, self.header.names, self.header.name
        written: dict[int, tree.Node] = {}
        for position, node in enumerate(nodes):
            if isinstance(node, tree.Named) and node.name.text not in names:
                meant = similar_names(node.name.text, names)
                context.report_unknown(
                    node.name, f"`{struct}` has no field `{node.name.text}`", meant, listing_fields(names)
                )
                return None
            position = names.index(node.name.text) if isinstance(node, tree.Named) else position
            if position in written or position >= len(names):
                message = (
                    f"the field `{names[position]}` is given twice"
                    if position in written
                    else "no field is left for this"
                )
                context.report(Code.DUPLICATE_NAME, node, message)
                return None
            written[position] = node.value or node if isinstance(node, tree.Named) else node
        if missing := [f"`{name}`" for position, name in enumerate(names) if position not in written]:
            context.report(Code.TYPE_MISMATCH, self.span, f"`{struct}` also needs {' and '.join(missing)}")
        return None if missing else written

    def _receiver(self, receiver: ir.Read) -> ir.Expr:
        context, wanted = self.context, self.signature.parameters[0].type
        if not isinstance(wanted, Reference):
            return self._kept(0, self.signature.parameters[0], receiver)
        local = receiver.place.local
        local.mutable = local.mutable or (local.role is ir.Role.TEMPORARY and not receiver.place.is_indirect)
        return borrow_place(context, receiver.place, receiver.span, wanted.exclusive)

    def _check_argument(self, position: int, node: tree.Node) -> None:
        context, parameter, written = self.context, self.signature.parameters[position], tree.ungrouped(node)
        expected = None if self.header.template and parameter.type is UNKNOWN else parameter.type
        if parameter.passing is Passing.EXCLUSIVE and isinstance(written, tree.Borrow):
            value = check_borrow(context, written, expected, as_exclusive=True)
        else:
            value = context.check(node, expected)
        if self.header.template:
            # A borrow reads as its target, unless it is written as one, fills a field, or is the caller's own `T`.
            stays = isinstance(written, tree.Borrow) or self.signature.is_constructor
            type_ = value.type if stays or value.type in context.arguments.values() else target_of(value.type)
            self.inference.learn(self.header.patterns[position], type_, written_extents(context, value))
            parameter = self.signature.parameters[position]
        self.values[position] = self._kept(position, parameter, value), mark(context)

    def _kept(self, position: int, parameter: Parameter, value: ir.Expr) -> ir.Expr:
        """As the parameter takes it. Doing so again changes nothing."""
        if parameter.type is UNKNOWN:
            return value
        wanted = with_ranks_of(parameter.type, value.type)
        value = value if type(wanted) is Reference else dereference(self.context, value)
        value = coerce(self.context, value, wanted, Declared(self.callee.instance, position))
        return value if parameter.passing is Passing.LENT else own(self.context, value)

    def _is_decided(self) -> bool:
        bound = self.inference.bound
        has_errors = any(value.type is UNKNOWN for value, _ in self.values.values()) or UNKNOWN in bound.values()
        for parameter in self.header.template:
            if (
                (self._is_case or parameter.name in self.inference.left_empty)
                and parameter.type is None
                and not has_errors
            ):
                bound.setdefault(parameter.name, NEVER)
            if parameter.name in self.inference.extent_names and not self.signature.is_constructor:
                bound.setdefault(parameter.name, AT_RUN_TIME)
            if parameter.name not in bound and not has_errors:
                message = f"nothing here says what `{parameter.name}` of `{self.header.name}` is"
                if given := [f"`{value.type}`" for value, _ in self.values.values()]:
                    message += f", with arguments of type {' and '.join(given)}"
                hint = f"write `{self.header.name}<{', '.join(p.name for p in self.header.template)}>(…)`"
                self.context.report(Code.TYPE_MISMATCH, self.span, message, hint)
                return False
        return UNKNOWN not in self.inference.arguments

    def _finish(self) -> ir.Expr:
        context, span, signature, instance = self.context, self.span, self.signature, self.instance
        parameters = signature.parameters
        held = dict(zip(self.values, hold_arguments(context, list(self.values.values()))))
        values = [self._kept(at, p, held[at]) if self.header.template else held[at] for at, p in enumerate(parameters)]
        if ranks := tuple([rank for p, value in zip(parameters, values) for rank in open_ranks_of(p.type, value.type)]):
            signature, instance = signature.with_ranks(ranks), instance._replace(ranks=ranks)
        if any(type_ is UNKNOWN for type_ in (signature.result, *[p.type for p in parameters])) and instance.arguments:
            self._blame_arguments(instance)
        if any(UNKNOWN in (value.type, parameter.type) for value, parameter in zip(values, parameters)):
            invalid = context.bind(ir.Invalid(signature.result, span))
            context.origins[invalid.place.local] = Instance(instance.item, instance.member)
            return invalid
        hidden = [] if signature.is_constructor else borrow_variables(context, instance.variables, values, span)
        if any(value.type is UNKNOWN for value in hidden):
            return context.bind(ir.Invalid(signature.result, span))
        exclusive = {value.place.local for value in (*values, *hidden) if type(value) is ir.Borrow and value.exclusive}
        arguments = [
            lend(context, value, exclusive) if parameter.passing is Passing.LENT else own(context, value)
            for parameter, value in zip(parameters, values)
        ]
        return emit_call(context, instance, signature, arguments, span, hidden)

    def _blame_arguments(self, instance: Instance) -> None:
        """The signature has a mistake, which only checking this instance may show."""
        if self.signature.is_constructor:
            self.context.instantiate(instance._replace(member=""), tree.Node(self.span.start, self.span.end))
        else:
            self.context.calls.setdefault(instance, self.span)


def checked(node: tree.Node, value: ir.Expr) -> tree.Node:
    """Stands for a node that has been checked already."""
    return tree.Value(node.start, node.end, value)


def make_case(context: Context, union: Union, case: int, parts: Sequence[ir.Expr], span: Span) -> ir.Expr:
    type_ = union.payloads[case]
    if type_ is None:
        return ir.MakeCase(union, span, case, None)
    payload = context.bind(parts[0] if len(parts) == 1 else ir.MakeTuple(type_, span, parts))
    return context.bind(ir.MakeCase(union, span, case, ir.Move(type_, span, payload.place)))


def emit_call(
    context: Context,
    instance: Instance,
    signature: Signature,
    arguments: list[ir.Expr],
    span: Span,
    hidden: Sequence[ir.Expr] = (),
) -> ir.Expr:
    """Call with arguments that have the parameters' types, checking the extents that the signature names."""
    sizes: dict[str, ir.Local] = {}
    if signature.result_shapes or any(parameter.shapes for parameter in signature.parameters):
        used = names_used(signature)
        pairs = zip(signature.parameters, arguments)
        arguments = [_pinned(context, value) if p.shapes or p.name in used else value for p, value in pairs]
        places = [build.read(a.place, a.span) if isinstance(a, ir.Borrow | ir.Move) else a for a in arguments]
        sizes = expect_arguments(context, signature, places, assumed=False)
    if signature.is_constructor:
        context.destroys = context.destroys or signature.result.holds_drop
        if isinstance(signature.result, Union) and signature.case is not None:
            return make_case(context, signature.result, signature.case, arguments, span)
        if destructor_of(signature.result):  # No call is written where its `drop` runs, so none could lend them.
            context.require_in_scope(signature.result, span, ())
        is_valid = isinstance(signature.result, Struct)
        return ir.MakeTuple(signature.result, span, arguments) if is_valid else context.invalid(span)
    result = build.temporary(signature.result, span)
    context.calls.setdefault(instance, span)
    if signature.result is UNIT:
        context.origins[result] = Instance(instance.item, instance.member)
    lent = [at for at, p in enumerate(signature.parameters) if p.passing is Passing.LENT and not p.type.holds_exclusive]
    context.emit(ir.Call(span, result, instance, signature.name, [*arguments, *hidden], frozenset(lent)))
    expect_declared(context, ir.whole(result), signature.result_shapes, sizes, "the result", span, assumed=True)
    return build.read(result, span)


def hold_arguments(context: Context, marked: Sequence[tuple[ir.Expr, Mark]]) -> list[ir.Expr]:
    """From right to left, as `hold` must."""
    return [_hold_argument(context, *pair) for pair in reversed(marked)][::-1]


def _hold_argument(context: Context, value: ir.Expr, since: Mark) -> ir.Expr:
    if type(value) is ir.Borrow and value.exclusive:  # Its loan starts at the call.
        return build.borrow(hold_indices(context, value.place, since), value.span, exclusive=True)
    return value if value.type.holds_exclusive and _is_settled(value) else hold(context, value, since)


def _is_settled(value: ir.Expr) -> bool:
    """A copy of an immutable binding can wait for the call, and so leave its borrows to the later arguments."""
    if isinstance(value, ir.MakeTuple):
        return all(map(_is_settled, value.items))
    if not isinstance(value, ir.Read | ir.Duplicate | ir.Borrow) or value.place.is_view:
        return False
    local, steps = value.place.local, value.place.steps[: -1 if type(value) is ir.Borrow else None]
    return not (local.mutable or local.role is ir.Role.TEMPORARY or ir.DEREF in steps or value.place.may_be_absent)


def lend(context: Context, value: ir.Expr, borrowed_exclusively: set[ir.Local]) -> ir.Expr:
    """`t[ranges]` is a copy, though one is made only where the callee could tell."""
    if type(value) is ir.Read and value.place.is_view and value.place.local in borrowed_exclusively:
        value = context.bind(value)
    return build.borrow(place_of(context, value), value.span)


def _pinned(context: Context, value: ir.Expr) -> ir.Expr:
    """An argument in a form whose place can be looked at before the call."""
    if type(value) is ir.Borrow:
        return build.borrow(hold_indices(context, value.place), value.span, value.exclusive)
    if isinstance(value, ir.Read | ir.Move) and not value.place.is_view:
        return value
    return own(context, context.bind(value))
