"""The LALR(1) tables that lark computes from grammars/nadya.lark, saved beside the grammar.

Importing lark and loading a parser takes longer than compiling a small program, so lark runs only when the
saved tables do not match the grammar. The build hook runs this file, which therefore imports nothing of ours.
"""

import contextlib
import marshal
import os
import zlib
from typing import Any, NamedTuple

END = "$END"
ABSENT = -1

_FORMAT = b"1"


class Tables(NamedTuple):
    actions: list[dict[str, int]]
    """For each state and symbol: the next state, or `~rule` to reduce."""
    rules: list[tuple[str, int, str, tuple[int, ...]]]
    """The symbol made, how many it is made from, the alias, and which of them are kept (or ABSENT)."""
    start: int
    accept: int


def load_tables() -> Tables:
    folder = _grammar_folder()
    with open(os.path.join(folder, "nadya.lark"), "rb") as file:
        grammar = file.read()
    path = os.path.join(folder, "nadya.tables")
    stamp = zlib.crc32(_FORMAT + grammar)
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(path, "rb") as file:
        saved_stamp, saved = marshal.loads(file.read())
        if saved_stamp == stamp:
            return Tables(*saved)
    tables = _analyse(grammar.decode())
    with contextlib.suppress(OSError):
        with open(f"{path}.{os.getpid()}", "wb") as out:
            out.write(marshal.dumps((stamp, tuple(tables))))
        os.replace(out.name, path)
    return tables


def _grammar_folder() -> str:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    in_wheel = os.path.join(package, "grammars")
    return in_wheel if os.path.isdir(in_wheel) else os.path.join(package, os.pardir, os.pardir, "grammars")


def _analyse(grammar: str) -> Tables:
    from sys import intern

    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark: Any = Lark(grammar, parser="lalr", lexer="basic")
    table = lark.parser.parser.parser.parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    # Rule names get a prefix, since some are also keywords.
    spelling |= {rule.origin.name: f"<{rule.origin.name}>" for rule in lark.rules}
    actions = [
        {
            intern(str(spelling.get(symbol, symbol))): target if action is Shift else ~numbers[target]
            for symbol, (action, target) in sorted(table.states[state].items())
        }
        for state in range(len(table.states))
    ]
    silent = {rule.origin for rule in lark.rules if all(getattr(s, "filter_out", False) for s in rule.expansion)}
    silent -= {rule.origin for rule in lark.rules if not rule.origin.name.startswith("_")}
    rules = [
        (intern(spelling[rule.origin.name]), len(rule.expansion), str(rule.alias or ""), _kept(rule, silent))
        for rule in lark.rules
    ]
    return Tables(actions, rules, table.start_states["start"], table.end_states["start"])


def _kept(rule: Any, silent: set[Any]) -> tuple[int, ...]:
    kept = []
    symbols = enumerate(rule.expansion)
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            kept.append(ABSENT)
            continue
        position, symbol = next(symbols)
        if not (symbol.filter_out if symbol.is_term else symbol in silent):
            kept.append(position)
    return tuple(kept)
