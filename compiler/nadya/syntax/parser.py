"""Runs lark's LALR(1) tables over an item's tokens, building the tree and recovering statement by statement."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Item, Span, internal_error
from nadya.limits import MAX_BRACKET_DEPTH, MAX_TOKENS, MAX_TREE_DEPTH
from nadya.syntax import tree
from nadya.syntax.brackets import find_unclosed, unpaired_among
from nadya.syntax.layout import lay_out
from nadya.syntax.messages import explain_unexpected
from nadya.syntax.recovery import broken_statement, depth_change, statement_end
from nadya.syntax.tables import ABSENT, END, Tables, load_tables
from nadya.syntax.tokens import Token, has_more_tokens_than, tokenize

_START_OF_LONG_ITEM = 1_000
"""Enough to find the name that it defines."""


class Parsed(NamedTuple):
    statements: tuple[tree.Node, ...]
    diagnostics: tuple[Diagnostic, ...]


def parse_or_report(item: Item, text: str) -> Parsed:
    """A fault of the parser spoils only this item."""
    try:
        return parse(item, text)
    except Exception as error:
        return Parsed((), (internal_error(error, item),))


def parse(item: Item, text: str) -> Parsed:
    if has_more_tokens_than(text, MAX_TOKENS):
        hint = "split it, or keep data in a `.npy` file and read it with `core.IO`'s `loadNpy`"
        start = tokenize(text[:_START_OF_LONG_ITEM]) or [Token("BAD", "", 0, 0)]
        return _past_limit(item, start, f"an item has at most {MAX_TOKENS:,} tokens", hint)
    tokens = tokenize(text)
    unclosed, nesting = find_unclosed(tokens)
    if nesting > MAX_BRACKET_DEPTH:
        return _past_limit(item, tokens, f"brackets nest more than {MAX_BRACKET_DEPTH} deep")
    parser = _Parser(item, text, lay_out(tokens, unclosed), unclosed)
    root = parser.run()
    if len(tokens) > MAX_TREE_DEPTH and _depth(root) > MAX_TREE_DEPTH:
        return _past_limit(item, tokens, f"more than {MAX_TREE_DEPTH} operations are nested or chained")
    if not parser.diagnostics:
        for brace in sorted(unclosed, key=lambda token: token.start)[-1:]:
            span = Span(item, brace.start, brace.end)
            parser.diagnostics.append(Diagnostic(Code.SYNTAX, span, f"expected a `}}` to close this `{brace.text}`"))
    return Parsed(tuple(root.statements), tuple(parser.diagnostics))


class _Parser:
    def __init__(self, item: Item, text: str, tokens: list[Token], unclosed: set[Token]) -> None:
        end = tokens[-1].end if tokens else 0
        self.item, self.text, self.unclosed = item, text, unclosed
        self.tokens = [*tokens, Token(END, "", end, end)]
        self.tables, self.rules = _grammar()
        self.states = [self.tables.start]
        self.values: list[Any] = []
        self.first_tokens: list[int] = []
        self.diagnostics: list[Diagnostic] = []
        self._resumed_at = -1

    def run(self) -> tree.Block:
        tokens, states, values, first_tokens = self.tokens, self.states, self.values, self.first_tokens
        actions, rules, accept, shortcuts = self.tables.actions, self.rules, self.tables.accept, _shortcuts
        position, state = 0, states[-1]
        kind = tokens[0].kind
        while state != accept:
            action = actions[state].get(kind)
            if action is None:
                position = self._recover(position)
                state, kind = states[-1], tokens[position].kind
            elif action >= 0:
                state = action
                states.append(state)
                values.append(tokens[position])
                first_tokens.append(position)
                position += 1
                kind = tokens[position].kind
            elif (rule := rules[~action]) is None:
                key = states[-2], state, kind
                state = states[-1] = shortcuts.get(key) or shortcuts.setdefault(key, self._pass_through(*key))
            else:
                symbol, length, build, kept = rule
                if length == 0:
                    states.append(state)
                    values.append(None)
                    first_tokens.append(position)
                parts = values[-(length or 1) :]
                if length > 1:
                    del states[1 - length :], values[1 - length :], first_tokens[1 - length :]
                parts.append(None)  # What ABSENT picks.
                if build is None:
                    values[-1] = parts[kept[0]]
                else:
                    start, end = tokens[first_tokens[-1]].start, tokens[position - 1].end
                    values[-1] = build(start, end, *[parts[index] for index in kept])
                state = states[-1] = actions[states[-2]][symbol]
        root: tree.Block = values[-1]
        return root

    def _pass_through(self, below: int, state: int, kind: str) -> int:
        """The state after a run of rules that only pass a value on, as an operand does up the precedence levels."""
        actions = self.tables.actions
        while (action := actions[state].get(kind, 0)) < 0 and self.rules[~action] is None:
            state = actions[below][self.tables.rules[~action][0]]
        return state

    def _recover(self, position: int) -> int:
        """Report the token, put a Broken node in place of its statement, and say where to go on."""
        actions = self.tables.actions
        expected = {kind for kind in actions[self.states[-1]] if kind[0] + kind[-1] != "<>" and self._accepts(kind)}
        first, closed_blocks = position, 0
        # A block that has ended, but is not yet reduced, is no place for a statement.
        while closed_blocks or "BROKEN" not in actions[self.states[-1]]:
            self.states.pop()
            popped, first = self.values.pop(), self.first_tokens.pop()
            if isinstance(popped, Token):
                closed_blocks = max(0, closed_blocks - depth_change(popped))
        end = statement_end(self.tokens, first, position)
        if end <= self._resumed_at:
            raise AssertionError("error recovery made no progress")
        self._resumed_at = end
        statement, unpaired = self.tokens[first : position + 1], unpaired_among(self.tokens[first:end], self.unclosed)
        self.diagnostics.append(explain_unexpected(self.item, self.text, statement, expected, unpaired))
        skipped = self.tokens[first:end] or [self.tokens[position]]
        self.states.append(actions[self.states[-1]]["BROKEN"])
        self.values.append(broken_statement(skipped))
        self.first_tokens.append(first)
        return end

    def _accepts(self, kind: str) -> bool:
        """LALR tables may reduce on a token that they then refuse, so follow the reductions through."""
        states = self.states.copy()
        while (action := self.tables.actions[states[-1]].get(kind)) is not None:
            if action >= 0:
                return True
            symbol, length, _, _ = self.tables.rules[~action]
            del states[len(states) - length :]
            states.append(self.tables.actions[states[-1]][symbol])
            if states[-1] == self.tables.accept:
                return True
        return False


_Build = Callable[..., Any]
_shortcuts: dict[tuple[int, int, str], int] = {}


@cache
def _grammar() -> tuple[Tables, list[tuple[str, int, _Build | None, tuple[int, ...]] | None]]:
    """A rule that only passes its one symbol on is None."""
    tables = load_tables()
    return tables, [
        (symbol, length, _builder(alias, kept), kept)
        if alias
        else (symbol, length, None, kept or (ABSENT,))
        if length != 1
        else None
        for symbol, length, alias, kept in tables.rules
    ]


def _builder(alias: str, kept: tuple[int, ...]) -> _Build:
    if alias in _SPECIAL_BUILDERS:
        return _SPECIAL_BUILDERS[alias]
    node: type[tree.Node] = getattr(tree, alias.title().replace("_", ""))
    if ABSENT not in kept:
        return node
    # A list that the text leaves out is empty, not None.
    lists = [str(field).startswith("collections.abc.Sequence") for field in node.__annotations__.values()]
    if not any(lists):
        return node
    return lambda start, end, *parts: node(start, end, *[p or [] if is_list else p for p, is_list in zip(parts, lists)])


def _append(_start: int, _end: int, items: list[Any], item: Any) -> list[Any]:
    items.append(item)
    return items


_SPECIAL_BUILDERS: dict[str, _Build] = {
    "first": lambda _start, _end, item: [item],
    "pair": lambda _start, _end, first, second: [first, second],
    "append": _append,
    "name": lambda start, end, token: tree.Name(start, end, token.text),
    "number": lambda start, end, token: tree.Number(start, end, token.text),
    "text": lambda start, end, token: tree.Text(start, end, token.text),
    "boolean": lambda start, end, token: tree.Boolean(start, end, token.text),
    "unit": lambda start, end: tree.TupleOf(start, end, []),
    "exclusive_receiver": lambda start, end, ampersand, mut, name: tree.Parameter(
        start, end, mut, ampersand, name, None
    ),
}


def _depth(root: tree.Node) -> int:
    level, depth = [root], 0
    while level:
        level = [child for node in level for child in tree.children(node)]
        depth += 1
    return depth


def _past_limit(item: Item, tokens: list[Token], message: str, hint: str = "name the parts with `let`") -> Parsed:
    first = tokens[0]
    problem = Diagnostic(Code.LIMIT, Span(item, first.start, first.end), message, hint=hint)
    return Parsed((broken_statement(tokens),), (problem,))
