"""The state of checking one body: its names, its diagnostics and the IR built so far."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item, Note, Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.fast_math import FastScope
from nadya.ir.types import (
    LATER_NAME,
    UNIT,
    UNKNOWN,
    Argument,
    Basic,
    Float,
    Frozen,
    Literal,
    Type,
    Union,
    Variable,
    element_of,
    numbers_in,
)
from nadya.query.engine import Database
from nadya.records import record
from nadya.semantics.host_names import Hosts
from nadya.semantics.keys import Application, CalleeKey, Capture, Outcome, Purpose, Sight, Site
from nadya.semantics.lessons import Lessons, identity_of
from nadya.semantics.name_scope import Mention
from nadya.semantics.signatures import Signature
from nadya.semantics.sources import GlobalName, Instance
from nadya.semantics.spelling import literal
from nadya.semantics.type_scope import TypeScope
from nadya.syntax import tree

DISCARDED = Basic(False, False, False, 1, "(discarded)")
"""As an expected type: nothing uses the value."""

Rule: TypeAlias = Callable[["Context", Any, Type | None], ir.Expr]


class ConstantType(NamedTuple):
    type: Type
    integer: int | None
    """Its value, if that is an integer or bool literal."""


class Environment(NamedTuple):
    """What the checking of expressions is handed, so that its modules need not import one another in a ring."""

    rules: Mapping[type[tree.Node], Rule]
    constant_type: Callable[[Database, GlobalName], ConstantType]
    builtins: Mapping[str, Any]
    core_builtins: Mapping[str, Any]
    known_value: Callable[["Context", ir.Expr], int | float | str | None]
    names_for: Callable[["Context", Site], tuple[Capture, ...]]
    fold: Rule
    widen: Callable[["Context", ir.Expr, Union], ir.Expr]
    function_value: Callable[["Context", tree.Node], ir.Expr | None]
    spliced: Callable[["Context", tree.Node], AbstractContextManager[tree.Node | ir.Expr]]
    outcome_of: Callable[[Database, Application], Outcome]


@record
class Branch:
    """A block whose value has yet to be given a type and a home."""

    statements: list[ir.Statement]
    reachable: bool
    value: ir.Expr


class Context(TypeScope):
    def __init__(
        self, database: Database, item: Item, environment: Environment, lessons: Lessons | None = None
    ) -> None:
        super().__init__(database, item)
        self.environment, self._rules = environment, environment.rules
        self.lessons = lessons or Lessons()
        self.calls: dict[CalleeKey, Span] = {}
        self.closures: list[Application] = []
        """For each that is defined here, the instance that needs no call."""
        self.values: dict[ir.Local, Literal] = {}
        """The constants that have no name at the top level."""
        self.constants: dict[GlobalName, ir.Local] = {}
        self.moves: list[tuple[ir.Local, Span]] = []
        self.types: dict[Span, Type] | None = None
        """That of each expression, if an editor asks."""

        self.signature: Signature | None = None
        self.exported_name: str | None = None
        self.result = build.temporary(UNIT, Span(item, 0, 0))
        self.sizes: dict[str, ir.Local] = {}
        """The values, on entry, of the names in the signature's extents."""
        self.application: Application | None = None
        self.returned: list[Type] = []
        """By each `return` of a closure."""
        self.itself: tuple[ir.Local, list[ir.Place]] | None = None
        """The name of a `let rec` in its body, and where its copies are."""
        self.tail_calls: set[tree.Node] = set()
        self.wanted: list[Type] = []
        self.widened: list[tuple[Variable, Type]] = []
        """With `wanted`, as in Outcome."""
        self.variables: dict[tuple[str, int], ir.Local] = {}
        self.variable_of: dict[ir.Local, Variable] = {}

        self.purpose: Purpose | None = None
        """Set in a thunk."""
        self.is_run_time = False
        """So it may hold no `Code` or `Type`. Other bodies leave that to their callers."""
        self.stagings = 0
        """How many such values are not yet part of an expression of another type."""
        self.staged_users: list[tree.Node] = []
        """Those expressions."""
        self.hosts: Hosts = {}
        self.foldable: dict[ir.Local, tree.Node] = {}
        """The `let` of each value that could be computed at compile time, should a splice need it."""
        self.top_level: set[ir.Local] = set()
        """The top-level bindings among the locals, and what stands for them in a closure or thunk."""
        self.top_level_lets: dict[tuple[Item, str], ir.Local] = {}

        self.block: list[ir.Statement] = []
        self.reachable = True
        self.effects = self.mutations = 0
        self.loops_with_break: list[bool] = []
        self.parallel_loop: int | None = None
        """Of the innermost one around this point, how many locals were in scope before it."""
        self.fast_scope: FastScope | None = None
        self.has_scopes = False
        self.destroys = False
        """A value with a `drop` has appeared, so it matters where statements end."""

        self.module_names: dict[str, dict[str, ir.Local]] = {}
        """In a script, the top-level bindings of each module whose statements have run."""
        self._shadowed: list[tuple[str, ir.Local | None]] = []
        self.in_scope: dict[ir.Local, int] = {}
        """Hidden ones too, each with the number of those before it."""
        self.literals: dict[ir.Local, int | float | str] = {}
        """Immutable bindings whose values are known, and so may stand where a literal must."""
        self.extents: dict[ir.Local, tuple[int | None, ...]] = {}
        """Those that the text spells out for a tensor, which may imply a template's arguments."""
        self.literal_kinds: dict[tree.Node, int] = {}

        self.aliases: dict[ir.Local, tree.Node] = {}
        """Each `let mut r = &x`, with its `&x`."""
        self.stored_unknowns: dict[str, Span] = {}
        """The first store to each name that is not defined. It was meant as a `let`, so later uses are no mistakes."""
        self.origins: dict[ir.Local, Span | Instance] = {}
        """What gave a local a type that may not be meant: a literal with no suffix, a list, or a `fun` with no `->`.

        A call that has an error is no statement, so its callee is here too.
        """
        self.definitions: dict[ir.Local, ir.Let | ir.Call] = {}
        self.declared_types: dict[ir.Local, Span] = {}
        """Where a local's type is written. Like `definitions`, it only serves to trace an error back."""

    @property
    def is_constant(self) -> bool:
        """It is a statement of the script, checked again on its own to be computed at compile time."""
        return self.sight is Sight.EARLIER_CONSTANTS and not (self.application or self.purpose)

    def check(self, node: tree.Node, expected: Type | None = None) -> ir.Expr:
        """`expected` guides literals only; the caller checks the type that it gets."""
        stagings = self.stagings
        value = (self.environment.fold if node in self.lessons.folded else self._rules[type(node)])(
            self, node, expected
        )
        if value.type.is_staged:
            self.stagings += 1
        elif self.stagings != stagings:
            self.stagings = stagings
            self.staged_users.append(node)
            if type(node) is tree.Let and not node.mutable:
                self.foldable |= {self.names[n.text]: node for n in tree.defined_names(node) if n.text in self.names}
        if self.types is not None:
            self.types[self.span(node)] = value.type
        return value

    def traced(self, node: tree.Node, place: ir.Place | None) -> ir.Place | None:
        if self.types is not None and place:
            self.types[self.span(node)] = place.type
        return place

    def scope_for(self, operand: ir.Expr) -> FastScope | None:
        """That of an operation on this operand, here."""
        return self.fast_scope if self.fast_scope and type(element_of(operand.type)) is Float else None

    def unit(self, node: tree.Node) -> ir.Expr:
        return ir.MakeTuple(UNIT, self.span(node), ()) if self.reachable else self.invalid(node)

    # Diagnostics

    def invalid(self, where: tree.Node | Span) -> ir.Expr:
        return ir.Invalid(UNKNOWN, self.span_of(where))

    def fail(self, code: Code, where: tree.Node | Span, message: str, hint: str = "") -> ir.Expr:
        self.report(code, where, message, hint)
        return self.invalid(where)

    def note_mismatch(self, *types: Type) -> None:
        self.wanted += [number for type_ in types for number in numbers_in(type_)]

    # Names

    def local_literal(self, node: tree.Node) -> Argument | None:
        if isinstance(node, tree.Name) and (local := self.names[node.text]).type is not LATER_NAME:
            self.mentions.append(Mention(self.span(node), local))
            return UNKNOWN if local.type is UNKNOWN else self.known_value_of(local)
        if not (isinstance(node, tree.Call) and tree.path_text(node.callee) == "rank"):
            return None
        value = self.branch(lambda: self.check(node)).value
        known = self.environment.known_value(self, value)
        return UNKNOWN if value.type is UNKNOWN else None if known is None else literal(value.type, known)

    def known_value_of(self, local: ir.Local) -> Literal | None:
        return literal(local.type, self.literals[local]) if local in self.literals else self.values.get(local)

    def names_for(self, site: Site) -> tuple[Capture, ...]:
        return self.environment.names_for(self, site)

    def local_for(self, value: Literal, name: str, span: Span) -> ir.Local:
        """One that holds a compile-time value."""
        if isinstance(value.value, Frozen):
            self.values[local := ir.Local(name, value.type, ir.Role.CONSTANT, span)] = value
            return local
        local = ir.Local(name, value.type, ir.Role.BINDING, span, mutable=value.type is UNKNOWN)
        if value.type is not UNKNOWN:
            self.literals[local] = value.value
            self.emit(ir.Let(span, local, ir.Const(value.type, span, value.value)))
        return local

    def lift(self, value: Literal, span: Span) -> ir.Expr:
        if isinstance(value.value, Frozen):
            return build.read(self.local_for(value, "", span), span)
        return ir.Const(value.type, span, value.value)

    def define(self, name: tree.Name, type_: Type, role: ir.Role, mutable: bool = False) -> ir.Local:
        return self.introduce(ir.Local(name.text, type_, role, self.span(name), mutable))

    def introduce(self, local: ir.Local) -> ir.Local:
        """At the name that defines it."""
        self.mentions.append(Mention(local.span, local))
        self.bring_into_scope(local)
        return local

    def bring_into_scope(self, local: ir.Local, name: str = "") -> None:
        """`name` is for one that the text does not call by its own."""
        if (name := name or local.name) != "_":
            self.in_scope[local] = len(self._shadowed)
            self._shadowed.append((name, self.names.get(name)))
            self.names[name] = local

    @contextmanager
    def scope(self) -> Iterator[None]:
        depth = len(self._shadowed)
        yield
        while len(self._shadowed) > depth:
            name, outer = self._shadowed.pop()
            self.in_scope.popitem()
            if outer:
                self.names[name] = outer
            else:
                del self.names[name]

    def require_in_scope(self, type_: Type, span: Span, known: Container[ir.Local | None] | None = None) -> bool:
        """A closure cannot outlive a variable. If that never changes, the closure gets a copy instead."""
        reported = len(self.diagnostics)
        for variable in type_.variables:
            local = self.variables.get(variable[:2])
            if local in (self.in_scope if known is None else known):
                continue
            if local and not local.mutable and local.role is not ir.Role.CAPTURED:
                self.lessons.add(self.lessons.copied, identity_of(local))
            name, hint = f"`{variable.name}`", "define it further out, or keep it in a struct with a method"
            related = (Note(local.span, f"{name} is defined here"),) if local else ()
            self.report(Code.DANGLING_BORROW, span, f"this closure outlives {name}, which it borrows", hint, related)
        return len(self.diagnostics) == reported

    # Statements

    def emit(self, statement: ir.Statement) -> None:
        if not self.reachable:
            return
        self.block.append(statement)
        kind = type(statement)
        if type(statement) is ir.Let:
            self.definitions[statement.local] = statement
        elif type(statement) is ir.Call:
            self.definitions[statement.result] = statement
        self.destroys = self.destroys or walk.destroyed_type(statement).holds_drop
        if kind in _MUTATING or _takes_exclusively(statement):
            self.mutations += 1
            self.effects += 1
        elif kind in _OBSERVABLE:
            self.effects += 1
            self.reachable = kind is ir.Call or kind is ir.Print or kind is ir.Foreign

    def settle(self, span: Span) -> None:
        if self.destroys and not (self.block and type(self.block[-1]) is ir.Settle):
            self.emit(ir.Settle(span))

    def bind(self, value: ir.Expr) -> ir.Read:
        """Compute a value here and now, into a temporary."""
        local = build.temporary(value.type, value.span)
        self.emit(ir.Let(value.span, local, value))
        return build.read(local, value.span)

    def branch(self, fill: Callable[[], ir.Expr]) -> Branch:
        """Check into a new block with its own scope, which the caller then emits."""
        outer, reachable = self.block, self.reachable
        self.block = []
        with self.scope():
            value = fill()
        if value.type.variables:
            self.require_in_scope(value.type, value.span)
        branch = Branch(self.block, self.reachable, value)
        self.block, self.reachable = outer, reachable
        return branch

    @contextmanager
    def reopen(self, branch: Branch) -> Iterator[None]:
        outer = self.block, self.reachable
        self.block, self.reachable = branch.statements, branch.reachable
        yield
        self.block, self.reachable = outer


_MUTATING = frozenset({ir.Assign, ir.Store, ir.Resize, ir.Accumulate, ir.Settle})
_OBSERVABLE = frozenset({ir.Call, ir.Foreign, ir.Print, ir.Fail, ir.Break, ir.Continue, ir.Return})


def _takes_exclusively(statement: ir.Statement) -> bool:
    if type(statement) is ir.Let:
        value = statement.value
        return value.type.holds_exclusive or (
            type(value) is ir.Move and value.place.local.role is not ir.Role.TEMPORARY
        )
    return isinstance(statement, ir.Call | ir.Foreign) and any(
        argument.type.holds_exclusive for argument in statement.arguments
    )
