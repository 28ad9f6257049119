"""The cells of a picture, against NumPy's own views."""

import random
from itertools import pairwise

import numpy
import pytest

from cases import PATH
from engines import open_text
from nadya.ide.body_facts import body_facts
from nadya.ide.ownership.pictures import Grid
from nadya.regions.elements import boxes_of, common
from nadya.semantics.bodies import Script


def random_view(choose, array):
    """Nadya text for a view of `t`, and the same view of the array."""
    text = "&t"
    for _ in range(choose.randint(1, 4)):
        extent, action = len(array), choose.choice(["slice", "slice", "row", "transpose", "group", "flatten"])
        if action == "slice":
            first, last = choose.randrange(extent), choose.randrange(extent)
            step = choose.choice([1, 1, 2, 3, 7]) * (1 if first <= last else -1)
            stop = last + (1 if step > 0 else -1)
            text, array = f"&({text})[{first}:{stop}:{step}]", array[first : stop if stop >= 0 else None : step]
        elif action == "row" and array.ndim > 1:
            text, array = f"&({text})[{extent // 2}]", array[extent // 2]
        elif action == "transpose":
            text, array = f"transpose({text})", array.T
        elif action == "group" and extent % 4 == 0:
            text, array = f"group({text}, 4)", array.reshape(extent // 4, 4, *array.shape[1:])
        elif action == "flatten" and array.flags.c_contiguous and array.size < 500:
            text, array = f"reshape({text}, ({array.size},))", array.reshape(-1)
    return text, array


def cells_of(grid, elements):
    marked = numpy.zeros(grid.shape, bool)
    marked.flat[list(elements)] = True
    rows = marked.reshape(-1, grid.shape[-1])
    blocks = [[rows[a:b, c:d] for c, d in pairwise(grid.column_edges)] for a, b in pairwise(grid.row_edges)]
    return [[int(block.any()) + int(block.all()) for block in row] for row in blocks]


@pytest.mark.parametrize("shape", [(12,), (200,), (8, 12), (40, 100), (4, 12, 8)], ids=str)
def test_views_and_what_two_have_in_common(shape):
    choose, whole = random.Random(str(shape)), numpy.arange(numpy.prod(shape)).reshape(shape)
    for _ in range(30):
        (first, ours), (second, theirs) = random_view(choose, whole), random_view(choose, whole)
        workspace = open_text(f"let t = tensor({shape}, 0)\nlet a = {first}\nlet b = {second}")
        assert workspace.reports(PATH) == []
        _, a, b = (
            known.origin and known.origin.view
            for known in body_facts(workspace.database, Script(PATH)).shapes.bindings.values()
        )
        grid = Grid(shape)
        assert grid.cover(boxes_of(a)) == cells_of(grid, ours.flat), first
        if (shared := common(boxes_of(a), boxes_of(b))) is not None:
            assert grid.cover(shared) == cells_of(grid, set(ours.flat) & set(theirs.flat)), (first, second)
