"""Guesses, from the tokens around them, what the names in a statement with a syntax error are."""

from bisect import bisect_left
from contextlib import ExitStack

from nadya.ide.names.scopes import Scopes
from nadya.ide.names.symbols import CALLED, Kind, Occurrence, Role
from nadya.syntax import tree
from nadya.syntax.foreign_words import BINDING_WORDS, FUNCTION_WORDS
from nadya.syntax.layout import BLOCK_CLOSERS, BLOCK_OPENERS, CLOSERS, OPENERS
from nadya.syntax.tokens import Token

_DECLARED = {"fun": Kind.FUNCTION, "struct": Kind.STRUCT, "type": Kind.UNION}
_HEADERS = frozenset({"let", "fun", "template", "attr", "module", "for", "lambda"})
_NOTHING = Token("", "", 0, 0)


def index_broken(scopes: Scopes, node: tree.Broken, all_tokens: list[Token]) -> None:
    first, stop = (bisect_left(all_tokens, offset, key=lambda token: token.start) for offset in (node.start, node.end))
    tokens = all_tokens[first:stop]
    is_let = not tokens or tokens[0].text in ("let", "mut", *BINDING_WORDS)
    if node.names and not is_let and scopes.is_top_level:
        scopes.index.declaration_end = node.end
    with scopes.scope(node.end):
        _Guesser(scopes, node, tokens, is_let).run()
    for name in node.names if is_let else ():
        scopes.define(name, Kind.VARIABLE, node, node.end + 1, any(token.kind == "mut" for token in tokens[1:2]))


class _Guesser:
    def __init__(self, scopes: Scopes, node: tree.Broken, tokens: list[Token], is_let: bool) -> None:
        self.scopes, self.node, self.is_let = scopes, node, is_let
        self.own_names = {name.start for name in node.names}
        self.tokens = [_NOTHING, *tokens, _NOTHING]
        self.header = ""
        self.in_type = self.is_struct = False
        self.depth = self.type_depth = 0
        self.blocks: list[ExitStack] = []
        self.path: Occurrence | None = None
        """The name that a `.` here would follow."""
        self.outer_paths: list[Occurrence | None] = []

    def run(self) -> None:
        for before, token, after in zip(self.tokens, self.tokens[1:], self.tokens[2:]):
            if token.kind == "NAME":
                self.path = self._name(before, token, after)
            else:
                self._punctuation(token)
        while self.blocks:
            self.blocks.pop().close()

    def _punctuation(self, token: Token) -> None:
        kind = token.kind
        if kind in _HEADERS:
            self.header, self.in_type = kind, False
        elif kind in ("=", "_NEWLINE", "from", "as") or kind in BLOCK_OPENERS or (kind, self.header) == ("]", "attr"):
            self.header, self.in_type = "", False
        elif kind in (":", "->"):
            self.in_type = self.header in ("let", "fun", "template", "lambda") or self._is_among_fields
            self.type_depth = self.depth
        elif kind == "," and self.depth <= self.type_depth:
            self.in_type = False
        if kind in BLOCK_OPENERS:
            self.blocks.append(ExitStack())
            self.blocks[-1].enter_context(self.scopes.scope(self.node.end))
        elif kind in BLOCK_CLOSERS and self.blocks:
            self.blocks.pop().close()
        self.depth += (kind in OPENERS) - (kind in CLOSERS)
        if kind in OPENERS:
            self.outer_paths.append(self.path)
        outer = self.outer_paths.pop() if kind in CLOSERS and self.outer_paths else None
        self.path = self.path if kind in (".", "::") else outer if kind in ("_CLOSE_ANGLE", "/>") else None

    @property
    def _is_among_fields(self) -> bool:
        return self.is_struct and len(self.blocks) == 1 and not self.header

    def _name(self, before: Token, token: Token, after: Token) -> Occurrence | None:
        scopes, whole = self.scopes, tree.Node(token.start, token.end)
        if token.start in self.own_names:
            self.is_struct = before.kind == "struct"
            self.header = "fun" if before.text in FUNCTION_WORDS else self.header
            if not self.is_let:
                scopes.declare(token, _DECLARED.get(before.kind, Kind.FUNCTION), self.node)
        elif self.header == "module":
            return scopes.note(token, Role.IMPORT, self.path)
        elif self._binds_extent(before, token, after):
            scopes.define_extent(token, token.end)
        elif before.kind in (".", "::") or self.in_type or not (self.header or self._is_among_fields):
            return self._use(before, token, after)
        elif self._is_among_fields or (before.kind == "fun" and self.is_struct):
            scopes.declare(token, Kind.METHOD if self.header else Kind.FIELD, whole)
        elif self.header == "attr":
            return scopes.note(token, Role.ATTRIBUTE) if before.kind != ":" else self._use(before, token, after)
        elif self.header == "for" and before.kind not in ("(", "for"):
            return self._use(before, token, after)
        else:
            kind = {"fun": Kind.PARAMETER, "template": Kind.TYPE_PARAMETER}.get(self.header, Kind.VARIABLE)
            scopes.define(token, kind, whole, token.end, before.kind == "mut").is_used = True
        return None

    def _binds_extent(self, before: Token, token: Token, after: Token) -> bool:
        is_alone = before.kind in ("(", ",") and after.kind in (")", ",", "")
        return self.header == "fun" and self.in_type and is_alone and token.text not in self.scopes.visible

    def _use(self, before: Token, token: Token, after: Token) -> Occurrence:
        if before.kind in (".", "::"):
            occurrence = self.scopes.note(token, Role.MEMBER, self.path)
        else:
            is_type = self.in_type and before.kind in (":", "->", "&", "mut", "*", "_OPEN_ANGLE")
            occurrence = self.scopes.use(token, Role.TYPE if is_type else Role.VALUE)
        occurrence.marks |= CALLED * (after.kind == "_CALL")
        return occurrence
