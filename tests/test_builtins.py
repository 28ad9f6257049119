"""The built-ins whose code depends on the size or the layout of a tensor, on both sides of each such choice."""

import numpy as np
import pytest

import nadya
from allocations import Allocations
from engines import checked_program, open_text, run_everywhere, run_natively
from nest_checks import TARGETS, Subject
from nest_inputs import bits_of


def in_layouts(array):
    return [array, np.asfortranarray(array), np.repeat(array, 2, -1)[..., ::2]]


@pytest.mark.parametrize(
    ("type_", "dtype", "shapes"),
    [
        ("f32", np.float32, [(1,), (2049,), (40_001,)]),
        ("f64", np.float64, [(3, 5), (67, 613)]),
        ("i8", np.int8, [(9, 31, 37)]),
    ],
)
def test_extremes_of_a_whole_tensor(type_, dtype, shapes):
    text = f"fun f(t : tensor<{type_}>) -> idx * {type_} {{ (argMax(t), reduceMax(t)) }}"
    f, rng = nadya.loads(text, threads=3).f, np.random.default_rng(0)
    is_float = type_[0] == "f"
    for shape in shapes:
        size = np.prod(shape)
        cases = [np.full(size, -np.inf if is_float else -128), np.arange(size) * 100 // size, np.full(size, -0.0)]
        cases[-1][-1] = 0.0
        for special in [[127], [127, 127], *[[np.inf, np.nan], [np.nan, np.nan, np.inf]] * is_float] * 4:
            cases.append(rng.integers(-99, 99, size).astype(float))
            cases[-1][rng.choice([0, size - 1, *rng.integers(0, size, 4)], len(special))] = special
        for case in cases:
            for array in in_layouts(case.astype(dtype).reshape(shape))[:2]:
                np.testing.assert_equal(np.add(f(array), 0), np.add((array.argmax(), array.max()), 0))
    with pytest.raises(nadya.RunError, match="argMax of no elements"):
        f(np.zeros((*shapes[0][1:], 0), dtype))


def test_extremes_of_short_and_long_rows():
    f = nadya.loads("fun f(t : tensor<f32, 2>) -> tensor<f32, 1> { reduceMax(t, 1) }").f
    for length in 3, 31, 32, 100:
        rows = np.random.default_rng(length).normal(0, 1, (35, length)).astype(np.float32)
        rows[1, -1], rows[2], rows[3] = np.nan, -0.0, -0.0
        rows[3, length // 2] = 0.0
        expected = np.concatenate([rows[:3].max(1), [0], rows[4:].max(1)])
        assert bits_of(f(rows)) == bits_of(expected)


def test_any_and_all_find_one_element_anywhere():
    f = nadya.loads("fun f(t : tensor<i32>) -> bool * bool { (any(t > 0), all(t < 1)) }").f
    for shape in (50_001,), (3, 16_667):
        values = np.zeros(shape, np.int32)
        assert f(values) == f(values[:0]) == (False, True)
        for position in 0, 16_383, 16_384, 49_152, 50_000:
            values.flat[position] = 1
            assert f(values) == (True, False)
            values.flat[position] = 0


def test_column_major_operands_may_be_broadcast():
    f = nadya.loads("fun f(a : tensor<u8, 2>, b : tensor<u8, 2>) -> tensor<u8, 2> { a - b }").f
    a, b = map(np.asfortranarray, np.random.default_rng(0).integers(0, 99, (2, 67, 35), np.uint8))
    for other in b, b[:1], b[:, :1]:
        assert np.array_equal(f(a, other), a - other)


def test_operands_that_are_transposed_in_the_text_may_be_broadcast():
    subject = Subject(
        "fun f(a : tensor<f32, 2>, b : tensor<f32, 2>) -> tensor<f32, 2> * idx { (transpose(a) - transpose(b), 0) }"
    )
    run, (a, b) = subject.compiled(3), np.random.default_rng(0).normal(0, 1, (2, 67, 35)).astype(np.float32)
    for other in b, b[:1], b[:, :1].copy(), b[:1, :1]:
        assert np.array_equal(run([a, other])[0], (a - other).T)


@pytest.mark.parametrize("target", [name for name in ("host", "AVX2") if name in TARGETS])
def test_thin_products_have_the_bits_of_plain_loops(target):
    subject = Subject("fun f(a : tensor<f32, 2>, b : tensor<f32, 2>) -> tensor<f32, 2> * idx { (matmul(a, b) + 1, 0) }")
    plain, optimised, rng = subject.compiled(0), subject.compiled(3, TARGETS[target]), np.random.default_rng(0)
    for rows, depth, columns in (
        (0, 3, 3),
        (5, 0, 3),
        (9, 3, 0),
        (7, 3, 3),
        (19, 32, 7),
        (19, 33, 7),
        (8, 2, 70),
        (30_001, 3, 3),
    ):
        a, b = (rng.normal(0, 1, shape).astype(np.float32) for shape in ((rows, depth), (depth, columns)))
        a[-1:, -1:] = np.nan
        for operands in zip(in_layouts(a), in_layouts(b)):
            assert bits_of(optimised(operands, 3)[0]) == bits_of(plain(operands)[0])


def test_replace_exchanges_the_memory_of_owned_tensors():
    text = """struct Grid { now : tensor<f32, 1>, next : tensor<f32, 1> }
let mut grid = Grid(tensor((3000,), 1.0f), tensor((3000,), 0.0f))
for (_ from 0 to STEPS) {
    grid.next <- grid.now + 1
    grid.next <- replace(&mut grid.now, move(grid.next))
}
let row = &mut grid.now[:2]
print((replace(row, grid.next[:2]), grid.now[0], grid.now[2]))
print(replace(&mut grid.now, grid.next[:size(grid.next) - cast<idx>(grid.now[2])]))"""

    def allocations_for(steps):
        workspace, allocations = open_text(text.replace("STEPS", steps)), Allocations()
        run_natively(workspace, checked_program(workspace), 0, allocations)
        return allocations.count

    outcome = run_everywhere(text.replace("STEPS", "3"))
    assert outcome.output == "(tensor((2,),{4.000000,4.000000}),3.000000,4.000000)\n"
    assert outcome.failure[3] == "cannot store shape (2996,) in shape (3000,)"
    assert allocations_for("3") == allocations_for("30")
