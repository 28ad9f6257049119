"""The state of checking one body: its names, its diagnostics and the IR built so far."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Item, Span
from nadya.ir import build, walk
from nadya.ir import nodes as ir
from nadya.ir.fast_math import FastScope
from nadya.ir.types import UNIT, UNKNOWN, Argument, Basic, Float, Type, element_of
from nadya.query.engine import Database
from nadya.records import record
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


@record
class Branch:
    """A block whose value has yet to be given a type and a home."""

    statements: list[ir.Statement]
    reachable: bool
    value: ir.Expr


class Context(TypeScope):
    def __init__(self, database: Database, item: Item, environment: Environment) -> None:
        super().__init__(database, item)
        self.environment, self._rules = environment, environment.rules
        self.calls: dict[Instance, Span] = {}
        self.constants: dict[GlobalName, ir.Local] = {}
        self.moves: list[tuple[ir.Local, Span]] = []
        self.types: dict[Span, Type] | None = None
        """That of each expression, if an editor asks."""

        self.signature: Signature | None = None
        self.result = build.temporary(UNIT, Span(item, 0, 0))
        self.sizes: dict[str, ir.Local] = {}
        """The values, on entry, of the names in the signature's extents."""
        self.is_script = False

        self.block: list[ir.Statement] = []
        self.reachable = True
        self.effects = self.mutations = 0
        self.loops_with_break: list[bool] = []
        self.parallel_loop: Span | None = None
        """The innermost one around this point."""
        self.fast_scope: FastScope | None = None
        self.has_scopes = False
        self.destroys = False
        """A value with a `drop` has appeared, so it matters where statements end."""

        self.module_names: dict[str, dict[str, ir.Local]] = {}
        """In a script, the top-level bindings of each module whose statements have run."""
        self._shadowed: list[tuple[str, ir.Local | None]] = []
        self.literals: dict[ir.Local, int | float | str] = {}
        """Immutable bindings whose values are known, and so may stand where a literal must."""
        self.extents: dict[ir.Local, tuple[int | None, ...]] = {}
        """Those that the text spells out for a tensor, which may imply a template's arguments."""
        self.literal_kinds: dict[tree.Node, int] = {}

        self.aliases: dict[ir.Local, tree.Node] = {}
        """Each `let mut r = &x`, with its `&x`."""
        self.exclusive_aliases: set[tree.Node] = set()
        """Those that are stored through. Finding another one means checking the body again."""

    def check(self, node: tree.Node, expected: Type | None = None) -> ir.Expr:
        """`expected` guides literals only; the caller checks the type that it gets."""
        value = self._rules[type(node)](self, node, expected)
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
        return ir.Invalid(UNKNOWN, where if isinstance(where, Span) else self.span(where))

    def fail(self, code: Code, where: tree.Node | Span, message: str, hint: str = "") -> ir.Expr:
        self.report(code, where, message, hint)
        return self.invalid(where)

    def unsupported(self, where: tree.Node | Span, subject: str) -> ir.Expr:
        """`subject` ends in "is" or "are"."""
        return self.fail(Code.UNSUPPORTED, where, f"{subject} not supported yet")

    # Names

    def local_literal(self, node: tree.Node) -> Argument | None:
        value = self.branch(lambda: self.check(node)).value
        known = self.environment.known_value(self, value)
        return UNKNOWN if value.type is UNKNOWN else None if known is None else literal(value.type, known)

    def define(self, name: tree.Name, type_: Type, role: ir.Role, mutable: bool = False) -> ir.Local:
        local = ir.Local(name.text, type_, role, self.span(name), mutable)
        self.mentions.append(Mention(local.span, local))
        self.bring_into_scope(local)
        return local

    def bring_into_scope(self, local: ir.Local) -> None:
        if local.name != "_":
            self._shadowed.append((local.name, self.names.get(local.name)))
            self.names[local.name] = local

    @contextmanager
    def scope(self) -> Iterator[None]:
        depth = len(self._shadowed)
        yield
        while len(self._shadowed) > depth:
            name, outer = self._shadowed.pop()
            if outer:
                self.names[name] = outer
            else:
                del self.names[name]

    # Statements

    def emit(self, statement: ir.Statement) -> None:
        if not self.reachable:
            return
        self.block.append(statement)
        kind = type(statement)
        self.destroys = self.destroys or walk.destroyed_type(statement).holds_drop
        if kind in _MUTATING or _takes_exclusively(statement):
            self.mutations += 1
            self.effects += 1
        elif kind in _OBSERVABLE:
            self.effects += 1
            self.reachable = kind is ir.Call or kind is ir.Print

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
_OBSERVABLE = frozenset({ir.Call, ir.Print, ir.Fail, ir.Break, ir.Continue, ir.Return})


def _takes_exclusively(statement: ir.Statement) -> bool:
    if type(statement) is ir.Let:
        value = statement.value
        return value.type.holds_exclusive or (
            type(value) is ir.Move and value.place.local.role is not ir.Role.TEMPORARY
        )
    return type(statement) is ir.Call and any(argument.type.holds_exclusive for argument in statement.arguments)
