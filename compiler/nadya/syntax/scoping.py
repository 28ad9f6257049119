"""Which names a piece of text defines, and which it takes from around it: for closures, quotes and splices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from nadya.records import record
from nadya.syntax import tree


@record
class Use:
    """Of a name that the text does not define."""

    name: tree.Name
    members: tuple[str, ...]
    """Those that follow it."""
    is_called: bool
    is_written: bool
    is_quoted: bool
    lent_to: tree.Node | None
    """The callee, if this stands after the `&` of an argument."""
    is_spliced: bool
    """It is in a splice that is in no quote."""
    is_generated: bool
    """It is in a quote in such a splice, where the generator may do anything to it."""
    is_repointed: bool
    """As in `r <- &x`."""
    may_be_type: bool
    """It is in an annotation or among template arguments, and is neither called nor followed by a member."""


@record
class Gap:
    """A splice of the quote that is being read."""

    splice: tree.Splice
    visible: frozenset[str]
    """The quote's own names there."""


@record
class Scoping:
    free: list[Use]
    bound: set[tree.Name]
    """The names that it defines, and their uses."""
    gaps: list[Gap]


def scoping_of(node: tree.Node, keeps_gaps: bool = False) -> Scoping:
    """With `keeps_gaps`, the node is a quote, and its splices are not read."""
    reader = _Reader(keeps_gaps)
    reader.visit(node)
    return reader.found


def is_variable_pattern(node: tree.Node) -> TypeGuard[tree.Name]:
    return isinstance(node, tree.Name) and not node.text[0].isupper()


def pattern_names(node: tree.Node) -> list[tree.Name]:
    return [node] if is_variable_pattern(node) else [name for part in subpatterns(node) for name in pattern_names(part)]


def subpatterns(node: tree.Node) -> list[tree.Node]:
    """The name of a case is none."""
    parts = [] if isinstance(node, tree.Member) else list(tree.children(node))
    return parts[isinstance(node, tree.Call | tree.Apply) :]


class _Reader:
    def __init__(self, keeps_gaps: bool) -> None:
        self.found, self._keeps_gaps = Scoping([], set(), []), keeps_gaps
        self._defined: list[str] = []
        self._counts = Counter[str]()
        self._open_quotes = 0
        self._is_spliced = self._is_in_type = False
        self._repointed: set[tree.Node] = set()

    def visit(self, node: tree.Node | None) -> None:
        match node:
            case tree.Name() | tree.Member() | tree.Index() | tree.Generic():
                self._place(node)
            case tree.Splice() if self._keeps_gaps and self._open_quotes == 1:
                self.found.gaps.append(Gap(node, frozenset(self._defined)))
            case tree.Quote() | tree.Splice():
                outer = self._open_quotes, self._is_spliced
                self._open_quotes += 1 if isinstance(node, tree.Quote) else -1
                self._is_spliced |= self._open_quotes < 0
                self._scope([], *node.statements)
                self._open_quotes, self._is_spliced = outer
            case tree.Block() | tree.Generated():
                self._scope([], *node.statements)
            case tree.Call() | tree.Apply():
                self._call(*tree.callee_and_arguments(node))
            case tree.Assign():
                self._repointed.update([node.target] * isinstance(node.value, tree.Borrow))
                self._place(node.target, is_written=True)
                self.visit(node.value)
            case tree.Borrow():
                self._place(node.operand, is_written=bool(node.mutable))
            case tree.Let():
                self._let(node)
            case tree.LetFunction() | tree.Lambda():
                self._closure(node)
            case tree.If() | tree.While():
                for part in tree.children(node):
                    self._scope([], part)
            case tree.For():
                self._scope([], node.first, node.stop, node.step)
                self._scope([node.variable], node.body)
            case tree.Arm():
                self._scope([name for pattern in node.patterns for name in pattern_names(pattern)], node.body)
            case tree.Binder():
                self._types(node.type)
            case tree.Named(value=inner) | tree.FastMath(body=inner):
                self.visit(inner)
            case tree.Broken() | tree.Function() | tree.Struct() | tree.Union() | tree.Module() | tree.Template():
                self._define(tree.defined_names(node))
            case tree.Node():
                for part in tree.children(node):
                    self.visit(part)

    def _define(self, names: Iterable[tree.Name]) -> None:
        for name in [name for name in names if name.text != "_"]:
            self.found.bound.add(name)
            self._defined.append(name.text)
            self._counts[name.text] += 1

    def _scope(self, names: Iterable[tree.Name], *nodes: tree.Node | None) -> None:
        depth = len(self._defined)
        self._define(names)
        for node in nodes:
            self.visit(node)
        self._counts.subtract(self._defined[depth:])
        del self._defined[depth:]

    def _types(self, *nodes: tree.Node | None) -> None:
        outer, self._is_in_type = self._is_in_type, True
        self._scope([], *nodes)
        self._is_in_type = outer

    def _let(self, node: tree.Let) -> None:
        for value in node.values:
            if node.mutable and isinstance(borrow := tree.ungrouped(value), tree.Borrow):
                self._place(borrow.operand, is_written=True)
            else:
                self._scope([], value)
        self._scope([], *node.binders)
        self._define(tree.defined_names(node))

    def _closure(self, node: tree.LetFunction | tree.Lambda) -> None:
        names = [
            name
            for part in node.parameters
            for name in ([part] if isinstance(part, tree.Name) else tree.defined_names(part))
        ]
        self._scope([], *[part for part in node.parameters if not isinstance(part, tree.Name)])
        own = [node.name] if isinstance(node, tree.LetFunction) else []
        self._scope([*own * (isinstance(node, tree.LetFunction) and bool(node.recursive)), *names], node.body)
        self._define(own)

    def _call(self, callee: tree.Node, arguments: Sequence[tree.Node]) -> None:
        self._place(callee, is_called=True)
        for argument in arguments:
            if isinstance(borrow := tree.ungrouped(argument), tree.Borrow) and not borrow.mutable:
                self._place(borrow.operand, lent_to=callee)
            else:
                self.visit(argument)

    def _place(
        self, node: tree.Node, is_called: bool = False, is_written: bool = False, lent_to: tree.Node | None = None
    ) -> None:
        members: list[str] = []
        while isinstance(node := tree.ungrouped(node), tree.Member | tree.Index | tree.Generic):
            if isinstance(node, tree.Generic):
                self._types(*node.arguments)
            else:
                members.insert(0, node.name.text if isinstance(node, tree.Member) else "")
                self._scope([], *(node.axes if isinstance(node, tree.Index) else ()))
            node = node.base
        if not isinstance(node, tree.Name):
            self.visit(node)
        elif self._counts[node.text]:
            self.found.bound.add(node)
        elif node.text != "_":
            stage = self._open_quotes > 0, lent_to, self._is_spliced, self._is_spliced and self._open_quotes >= 0
            roles = node in self._repointed, self._is_in_type and not (is_called or members)
            self.found.free.append(Use(node, tuple(members), is_called, is_written, *stage, *roles))
