"""The lines of a text, in blocks that its versions share, so that an edit takes no longer in a long file."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

_LINES_IN_BLOCK = 256


class _Block(NamedTuple):
    lines: list[str]
    text: str


class Lines:
    """There is at least one, and none holds a line end."""

    def __init__(self, blocks: list[_Block]) -> None:
        self._blocks = blocks
        self._starts = [0, *accumulate([len(block.lines) for block in blocks])]

    @staticmethod
    def of(lines: list[str]) -> "Lines":
        return Lines(_in_blocks(lines))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> str:
        block = self._block_of(number)
        return self._blocks[block].lines[number - self._starts[block]]

    @property
    def text(self) -> str:
        return "\n".join([block.text for block in self._blocks])

    def replacing(self, first: int, last: int, lines: list[str]) -> "Lines":
        low, high = self._block_of(first), self._block_of(last)
        before = self._blocks[low].lines[: first - self._starts[low]]
        after = self._blocks[high].lines[last + 1 - self._starts[high] :]
        return Lines([*self._blocks[:low], *_in_blocks(before + lines + after), *self._blocks[high + 1 :]])

    def _block_of(self, number: int) -> int:
        return bisect_right(self._starts, number) - 1


def _in_blocks(lines: list[str]) -> list[_Block]:
    size = -(-len(lines) // max(1, len(lines) // _LINES_IN_BLOCK))
    runs = [lines[start : start + size] for start in range(0, len(lines), size)]
    return [_Block(run, "\n".join(run)) for run in runs]
