"""A program's text with each splice replaced by what it generates."""

from collections.abc import Iterable, Iterator, Sequence

from nadya.analysis.constants import evaluated
from nadya.diagnostics.model import Item
from nadya.interpreter.text import write_constant
from nadya.ir.code import Generated, QuoteForm, quoted
from nadya.ir.frozen import constant_of
from nadya.ir.types import Literal, write_arguments
from nadya.query.engine import Database
from nadya.semantics.keys import Purpose, Thunk
from nadya.semantics.sites import node_at
from nadya.semantics.sources import item_text
from nadya.syntax import tree

# A quote that is only a gap, which gives what fills it any brackets that an operand needs.
_AS_OPERAND = QuoteForm(None, ("", ""), (0,), frozenset({0}), is_atom=True, is_block=False, names=())

Texts = dict[tuple[int, int], dict[str, None]]
"""What each splice generates, by its offsets."""


def spliced_text(database: Database, items: Sequence[Item], reached: Iterable[object]) -> str:
    """A template is listed once for each instance that generates code."""
    found: dict[Item, dict[str, Texts]] = {}
    for thunk in reached:
        if isinstance(thunk, Thunk) and thunk.purpose is Purpose.SPLICE and isinstance(item := thunk.site.source, Item):
            node, value = node_at(database, thunk.site)[0], evaluated(database, thunk).value
            arguments = write_arguments(tuple(argument for _, argument in thunk.surroundings.arguments))
            if value and isinstance(node, tree.Splice | tree.Quote):
                texts = found.setdefault(item, {}).setdefault(arguments, {})
                texts.setdefault((node.start, node.end), {})[_as_text(value)] = None
    return "".join(
        f"// For {arguments}:\n" * bool(arguments) + "".join(_replaced(item_text(database, item), texts))
        for item in items
        for arguments, texts in found.get(item, {"": {}}).items()
    )


def _as_text(value: Literal) -> str:
    constant = constant_of(value)
    if isinstance(constant, Generated):
        constant = quoted(_AS_OPERAND, 0, ((value.type, constant),))
    return write_constant(value.type, constant)


def _replaced(text: str, texts: Texts) -> Iterator[str]:
    """A splice in a closure may generate several things, and then stays."""
    done = 0
    for (start, end), generated in sorted(texts.items()):
        if start >= done and len(generated) == 1:
            line = text[text.rfind("\n", 0, start) + 1 : start]
            margin = line[: len(line) - len(line.lstrip())]
            yield text[done:start] + next(iter(generated)).replace("\n", "\n" + margin)
            done = end
    yield text[done:].removesuffix("\n") + "\n"
