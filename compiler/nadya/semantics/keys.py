"""The keys of the bodies that no declaration names: closures, compile-time expressions and derived functions.

None holds a tree or an offset, so most edits leave them equal.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from nadya.diagnostics.model import Diagnostic, Item
from nadya.ir.fast_math import FastScope
from nadya.ir.types import (
    Argument,
    Closure,
    Literal,
    Type,
    Union,
    Variable,
    closure_of,
    depth_of,
    tuple_of,
)
from nadya.query.engine import Database, Input
from nadya.semantics.sources import GlobalName, Instance


class Site(NamedTuple):
    """A node of an item, or of what a splice generates."""

    source: "Item | Thunk"
    number: int


Meaning: TypeAlias = Literal | Variable | GlobalName | Type
"""A type stands for a copy, which the closure holds."""


HostName: TypeAlias = tuple[str, int]


class Capture(NamedTuple):
    """How a name from around a closure or a compile-time expression gets inside."""

    name: str
    module: str
    """The file whose top-level binding it is, if it is reached by a path."""
    means: Meaning
    is_top_level: bool
    host: HostName | None = None
    """What captured code calls it."""
    is_hidden: bool = False
    """Only that code names it."""


class Sight(Enum):
    """Which top-level `let`s a body sees."""

    CONSTANTS = auto()
    EARLIER_CONSTANTS = auto()
    LOCALS = auto()


class Surroundings(NamedTuple):
    arguments: tuple[tuple[str, Argument], ...]
    struct: Instance | None
    sight: Sight
    position: Item | None
    """The top-level statement that it is in."""
    captures: tuple[Capture, ...]


class Purpose(Enum):
    """Why an expression is computed at compile time. Each value completes "this is …"."""

    SPLICE = "in a splice"
    ARGUMENT = "a template argument, a type or the value of an attribute"
    USES_CODE = "part of an expression that uses `Code` or a `Type`"
    PRINTS_CODE = "part of a value that holds `Code` or a `Type`"


class Thunk(NamedTuple):
    """An expression that is computed at compile time."""

    site: Site
    surroundings: Surroundings
    expected: Type | None
    purpose: Purpose


class Outcome(NamedTuple):
    """All that checking a call knows of a closure's body."""

    result: Type | None
    """None if it never returns."""
    is_staged: bool = False
    wanted: tuple[Type, ...] = ()
    """The number types that its mistakes mention. A literal among the arguments might have been meant as one."""
    widened: tuple[tuple[Variable, Type], ...] = ()
    endless: Diagnostic | None = None


class ClosureCode(NamedTuple):
    name: str
    site: Site
    """A lambda, a `let` with parameters, or the name of a function."""
    depth: int
    surroundings: Surroundings
    declared: tuple[Type | None, ...]
    """For each parameter."""
    scope: FastScope | None
    is_generator: bool
    """Its code names run-time locals, so it exists only at compile time."""
    assumed: "tuple[tuple[Application, Type | None], ...]" = ()
    """Inside a `let rec`, the results of the instances that are being checked. So no query needs its own result."""


class Application(NamedTuple):
    """A closure with the types of its arguments: the unit that is checked and compiled."""

    closure: Closure
    arguments: tuple[Type, ...]

    @property
    def code(self) -> ClosureCode:
        return code_of(self.closure)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple_of((self.closure, *self.arguments)).variables


class Derived(NamedTuple):
    """The function that compares two unions of a type, or converts a recursive one to a wider."""

    union: Union
    wider: Union | None = None


CalleeKey: TypeAlias = Instance | Application | Derived


def closure_type(code: ClosureCode, given: tuple[Type, ...] = ()) -> Closure:
    meanings = [capture.means for capture in code.surroundings.captures]
    named = [means for means in meanings if isinstance(means, Variable)]
    inner = [means.type for means in meanings if isinstance(means, Variable | Literal)]
    variables = [*named, *(variable for type_ in inner for variable in type_.variables)]
    depth = max([code.depth, *(1 + depth_of(type_) for type_ in given)])
    copies = [(name, means) for name, _, means, *_ in code.surroundings.captures if isinstance(means, Type)]
    holds_unknown = any(type_.holds_unknown for type_ in inner)
    closure = closure_of(code.name, code, copies, given, depth, variables, code.is_generator, holds_unknown)
    assert isinstance(closure, Closure)
    return closure


def site_of_key(key: Application | Thunk) -> Site:
    return key.code.site if isinstance(key, Application) else key.site


def code_of(closure: Closure) -> ClosureCode:
    assert isinstance(closure.code, ClosureCode)
    return closure.code


@Input
def evaluator(database: Database, _: None) -> Callable[[Database, Thunk], Literal | None]:
    """The workspace sets it, since the interpreter lies above the checker. None means that there is no value."""
    raise NotImplementedError("there is no workspace")


class Endless(Exception):
    """A closure asks for ever new instances. It ends the check of each closure on the way there."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic
