"""A tensor as a grid of a bounded size. The columns are its last axis, and the rows run through all the others."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import prod

from nadya.ide.markdown import code_block
from nadya.regions.elements import Box, boxes_of, count_before
from nadya.regions.samples import sample
from nadya.regions.symbolic import Facts
from nadya.regions.views import View, known_shape

NONE, SOME, ALL = range(3)

_MOST_ROWS, _MOST_COLUMNS = 16, 32
_MOST_ELEMENTS = 1 << 62
_MARKS = "·◧■"


class Grid:
    def __init__(self, shape: tuple[int, ...]) -> None:
        """It must be drawable."""
        self.shape = shape
        self.row_edges, self.column_edges = _edges(prod(shape[:-1]), _MOST_ROWS), _edges(shape[-1], _MOST_COLUMNS)

    @staticmethod
    def of(view: View) -> "Grid | None":
        shape = known_shape(view.root_shape)
        return Grid(shape) if shape and min(shape) > 0 and prod(shape) < _MOST_ELEMENTS else None

    def cover(self, boxes: Sequence[Box]) -> list[list[int]]:
        """For each cell, whether the boxes hold NONE, SOME or ALL of its elements."""
        counts = [[0] * (len(self.column_edges) - 1) for _ in self.row_edges[1:]]
        for box in boxes:
            rows = _per_cell(box[:-1], self.shape[:-1], self.row_edges) if box[:-1] else [(0, 1)]
            columns = _per_cell(box[-1:], self.shape[-1:], self.column_edges)
            for row, in_row in rows:
                for column, in_column in columns:
                    counts[row][column] += in_row * in_column
        heights, widths = ([stop - start for start, stop in pairwise(e)] for e in (self.row_edges, self.column_edges))
        return [
            [ALL if count == height * width else SOME if count else NONE for count, width in zip(row, widths)]
            for row, height in zip(counts, heights)
        ]

    def notes(self, chosen: Sequence[tuple[str, int]]) -> list[str]:
        """Sentences that say how to read it."""
        height, width = self.row_edges[1], self.column_edges[1]
        size = f"{height:,} by {width:,}" if len(self.shape) > 1 else f"{width:,}"
        values = ", ".join(f"`{name} = {value}`" for name, value in chosen)
        return [
            *[f"Drawn for {values}."] * bool(chosen),
            *[f"The rows run through the first {len(self.shape) - 1} axes."] * (len(self.shape) > 2),
            *[f"Each cell stands for up to {size} elements."] * (height * width > 1),
        ]


@lru_cache(maxsize=16)
def draw(view: View, facts: Facts) -> Sequence[str]:
    """Paragraphs of Markdown."""
    example = sample([view], facts)
    grid = example and Grid.of(example.views[0])
    boxes = example and grid and boxes_of(example.views[0])
    if not (example and grid and boxes):
        return []
    cells = grid.cover(boxes)
    notes = grid.notes(example.chosen) + [f"{_MARKS[SOME]} is some of them."] * any(SOME in row for row in cells)
    picture = code_block("\n".join(" ".join(_MARKS[cell] for cell in row) for row in cells))
    return [picture, " ".join(notes)] if notes else [picture]


def _edges(extent: int, most: int) -> list[int]:
    return [*range(0, extent, -(-extent // most)), extent]


def _per_cell(box: Box, shape: Sequence[int], edges: list[int]) -> list[tuple[int, int]]:
    """The cells along one side of the grid that a box reaches, with the number of its elements in each."""
    first, last = (sum(axis[end] * prod(shape[at + 1 :]) for at, axis in enumerate(box)) // edges[1] for end in (0, -1))
    before = [count_before(box, shape, edge) for edge in edges[first : last + 2]]
    return [(cell, stop - start) for cell, (start, stop) in enumerate(pairwise(before), first)]
